/* Finding the anchors' winners, coarse to fine. */
#ifndef TOPO_DISTANCE_ANCHORS_CUH
#define TOPO_DISTANCE_ANCHORS_CUH

#include "distance/lines.cuh"

constexpr int PROBES_AT_ONCE = 4;
constexpr int ANCHOR_RADIX = 8;
constexpr int SIBLINGS = ANCHOR_RADIX - 1; /* the anchors between two of the coarser level */

/* In lines and ranges no longer than these, each anchor finishes its search alone. */
constexpr int SHORT_LINE = 1024;
constexpr int SHORT_RANGE = 64;

constexpr uint32_t NOT_NEARBY = NO_SITE - 1;

/* Searches outwards from `at`, until the gap alone costs more than the best so far or `radius` is passed. */
template <typename Cost, typename Source>
static __device__ uint32_t search_nearby(const Source &source, Cost weight, int at, candidate_range range, int radius) {
    if (range.first > range.last)
        return NO_SITE;
    int winner = min(max(at, range.first), range.last);
    Cost best = source[winner] + costs<Cost>::of_gap(weight, at - winner);
    for (int below = winner - 1, above = winner + 1;; below -= PROBES_AT_ONCE, above += PROBES_AT_ONCE) {
        if (below >= range.first && costs<Cost>::of_gap(weight, at - below) > best)
            range.first = below + 1;
        if (above <= range.last && costs<Cost>::of_gap(weight, above - at) >= best)
            range.last = above - 1;
        if (below < range.first && above > range.last)
            return best < costs<Cost>::NONE ? winner : NO_SITE;
        if (above - below > 2 * radius)
            return NOT_NEARBY;
        Cost lower[PROBES_AT_ONCE], higher[PROBES_AT_ONCE];
#pragma unroll
        for (int i = 0; i < PROBES_AT_ONCE; i++) {
            lower[i] = source[max(below - i, range.first)];
            higher[i] = source[min(above + i, range.last)];
        }
#pragma unroll
        for (int i = 0; i < PROBES_AT_ONCE; i++) {
            const int low = max(below - i, range.first), high = min(above + i, range.last);
            const Cost low_cost = lower[i] + costs<Cost>::of_gap(weight, at - low);
            const Cost high_cost = higher[i] + costs<Cost>::of_gap(weight, at - high);
            if (low_cost <= best) {
                best = low_cost;
                winner = low;
            }
            if (high_cost < best) {
                best = high_cost;
                winner = high;
            }
        }
    }
}

/* Gives the batch of `range` that holds the winner of this warp's anchor. The block's warps each read a share of the
 * range, and try it on all the siblings, which start at `first_anchor` and lie `apart`. */
template <typename Cost, typename Source>
static __device__ candidate_range search_together(const line_pass<Cost> &pass, const Source &source, int first_anchor,
                                                  int apart, candidate_range range) {
    __shared__ Cost least[SIBLINGS][SIBLINGS][GPU_WARP];
    __shared__ int batches[SIBLINGS][SIBLINGS][GPU_WARP];
    const int lane = warp_lane(), warp = threadIdx.x / GPU_WARP;
    const int share = ((range.last - range.first) / (SIBLINGS * CANDIDATES_AT_ONCE) + 1) * CANDIDATES_AT_ONCE;
    const int start = range.first + warp * share;
    Cost best[SIBLINGS];
    int batch[SIBLINGS] = {};
#pragma unroll
    for (Cost &cost : best)
        cost = costs<Cost>::NONE;
    for_batches<false>(pass, source, {start, min(start + share - 1, range.last)}, [&](int first, const Cost *own) {
#pragma unroll
        for (int i = 0; i < SIBLINGS; i++) {
            Cost lowest = best[i];
#pragma unroll
            for (int c = 0; c < CANDIDATES_AT_ONCE; c++)
                lowest = min(lowest, own[c] + costs<Cost>::of_gap(pass.weight, first - first_anchor - i * apart + c));
            batch[i] = lowest < best[i] ? first : batch[i];
            best[i] = lowest;
        }
    });
#pragma unroll
    for (int i = 0; i < SIBLINGS; i++) {
        least[i][warp][lane] = best[i];
        batches[i][warp][lane] = batch[i];
    }
    __syncthreads();
    int finder = 0;
    for (int other = 1; other < SIBLINGS; other++)
        finder = least[warp][other][lane] < least[warp][finder][lane] ? other : finder;
    const int first = batches[warp][finder][lane];
    return {first,
            least[warp][finder][lane] < costs<Cost>::NONE ? min(first + CANDIDATES_AT_ONCE - 1, range.last) : -1};
}

template <typename Cost>
static __device__ uint32_t &winner_of(const line_pass<Cost> &pass, line_place place, int anchor) {
    return pass.winners[(place.group * pass.bands + anchor) * pass.width + place.line];
}

/* Takes the `count` anchors at every `stride` bands that the coarser level has left. A search gives up when it has
 * cost a fair part of what searching together would. */
template <typename Cost, typename Source>
static __global__ void __launch_bounds__(LINE_BLOCK)
    near_anchor_kernel(line_pass<Cost> pass, Source source, int stride, int count) {
    line_place place;
    if (!locate_item(pass, count, int64_t{blockIdx.x} * LINE_BLOCK + threadIdx.x, &place))
        return;
    const int before = place.part / SIBLINGS * ANCHOR_RADIX * stride;
    const int anchor = before + (place.part % SIBLINGS + 1) * stride;
    const candidate_range range = range_between(pass, place, before, before + ANCHOR_RADIX * stride);
    const int span = range.last - range.first;
    const int radius = pass.length <= SHORT_LINE || span <= SHORT_RANGE ? span : min(12 + span / 32, SHORT_LINE);
    source.move_to(pass, place);
    winner_of(pass, place, anchor) = search_nearby(source, pass.weight, anchor * BAND, range, radius);
}

/* Solves the anchors that gave up. A block takes one interval of the coarser level in 32 lines, and each of its warps
 * one anchor. */
template <typename Cost, typename Source>
static __global__ void TOPO_LAUNCH_BOUNDS(SIBLINGS *GPU_WARP, costs<Cost>::WIDE ? 3 : 5)
    far_anchor_kernel(line_pass<Cost> pass, Source source, int stride, int intervals) {
    line_place place;
    const bool exists = locate_item(pass, intervals, int64_t{blockIdx.x} * GPU_WARP + warp_lane(), &place);
    const int before = exists ? place.part * ANCHOR_RADIX * stride : 0;
    const int anchor = before + (static_cast<int>(threadIdx.x) / GPU_WARP + 1) * stride;
    const bool unsolved = exists && anchor < pass.bands && winner_of(pass, place, anchor) == NOT_NEARBY;
    if (!__syncthreads_or(unsolved))
        return;
    const candidate_range range =
        exists ? range_between(pass, place, before, before + ANCHOR_RADIX * stride) : candidate_range{0, -1};
    source.move_to(pass, place);
    const candidate_range batch = search_together(pass, source, (before + stride) * BAND, stride * BAND, range);
    if (unsolved)
        winner_of(pass, place, anchor) = search_nearby(source, pass.weight, anchor * BAND, batch, CANDIDATES_AT_ONCE);
}

template <typename Cost, typename Source>
static topo_status solve_anchors(topo_run *run, const line_pass<Cost> &pass, Source source) {
    int stride = 1;
    while (stride * ANCHOR_RADIX < pass.bands)
        stride *= ANCHOR_RADIX;
    for (; stride > 0; stride /= ANCHOR_RADIX) {
        const int on_grid = (pass.bands - 1) / stride, count = on_grid - on_grid / ANCHOR_RADIX;
        const int intervals = static_cast<int>(topo_ceil_div(count, SIBLINGS));
        TOPO_LAUNCH(run, (near_anchor_kernel<Cost, Source>), blocks_for(pass, count, LINE_BLOCK), LINE_BLOCK, 0, pass,
                    source, stride, count);
        if (pass.length > SHORT_LINE)
            TOPO_LAUNCH(run, (far_anchor_kernel<Cost, Source>), blocks_for(pass, intervals, GPU_WARP),
                        SIBLINGS * GPU_WARP, 0, pass, source, stride, intervals);
        TOPO_TRY(stop_if_cut_short(run, pass.length));
    }
    return TOPO_OK;
}

#endif
