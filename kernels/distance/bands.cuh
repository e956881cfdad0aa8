/* Solving the voxels between anchors, and with that a whole pass. */
#ifndef TOPO_DISTANCE_BANDS_CUH
#define TOPO_DISTANCE_BANDS_CUH

#include "distance/anchors.cuh"

/* `sink(place, voxel, cost, winner)` takes each result. */
template <bool WINNERS, typename Cost, typename Source, typename Sink>
static __global__ void __launch_bounds__(LINE_BLOCK) band_kernel(line_pass<Cost> pass, Source source, Sink sink) {
    line_place place;
    if (!locate_item(pass, pass.bands, int64_t{blockIdx.x} * LINE_BLOCK + threadIdx.x, &place))
        return;
    const candidate_range range = range_between(pass, place, place.part, place.part + 1);
    const int start = place.part * BAND;
    source.move_to(pass, place);
    Cost best[BAND];
    uint32_t winners[BAND];
#pragma unroll
    for (int i = 0; i < BAND; i++) {
        best[i] = costs<Cost>::NONE;
        winners[i] = NO_SITE;
    }
    /* Where trying a candidate is dear, it pays to pass over those without a site, and with winners also those that
     * the first beats on the whole band. */
    constexpr bool DEAR = WINNERS || costs<Cost>::WIDE;
    const int widest_gap = max(range.first - start, start + BAND - 1 - range.first);
    const Cost bound = WINNERS ? source[range.first] + costs<Cost>::of_gap(pass.weight, widest_gap) : 0;
    for_batches<!DEAR>(pass, source, range, [&](int first, const Cost *own) {
        Cost of_gap[BAND + CANDIDATES_AT_ONCE - 1];
        costs<Cost>::of_gaps(pass.weight, first - start - (BAND - 1), of_gap);
#pragma unroll
        for (int c = 0; c < CANDIDATES_AT_ONCE; c++) {
            if ((WINNERS && own[c] > bound) || (DEAR && own[c] >= costs<Cost>::NONE))
                continue;
#pragma unroll
            for (int i = 0; i < BAND; i++) {
                const Cost cost = own[c] + of_gap[c - i + BAND - 1];
                if (WINNERS && cost < best[i])
                    winners[i] = first + c;
                best[i] = cost < best[i] ? cost : best[i];
            }
        }
    });
    const int64_t first_voxel = (place.group * pass.length + start) * pass.width + place.line;
    const int count = pass.length - start;
    if (!WINNERS && count >= BAND && !pass.skip_sites) { /* the usual case, without a branch at each voxel */
#pragma unroll
        for (int i = 0; i < BAND; i++)
            sink(place, first_voxel + i * pass.width, best[i], NO_SITE);
        return;
    }
#pragma unroll
    for (int i = 0; i < BAND; i++)
        if (i < count && (best[i] != 0 || !pass.skip_sites))
            sink(place, first_voxel + i * pass.width, best[i], winners[i]);
}

template <bool WINNERS, typename Cost, typename Source, typename Sink>
static topo_status solve_lines(topo_run *run, line_pass<Cost> pass, Source source, Sink sink) {
    pass.bands = static_cast<int>(topo_ceil_div(pass.length, BAND));
    pass.winners = static_cast<uint32_t *>(
        topo_alloc(run, TOPO_DEVICE, pass.bands > 1 ? pass.groups * pass.bands * pass.width : 0, sizeof(uint32_t)));
    pass.cancel_word = topo_cancel_word(run);
    TOPO_TRY(solve_anchors(run, pass, source));
    TOPO_LAUNCH(run, (band_kernel<WINNERS, Cost, Source, Sink>), blocks_for(pass, pass.bands, LINE_BLOCK), LINE_BLOCK,
                0, pass, source, sink);
    topo_free(run, pass.winners);
    return stop_if_cut_short(run, pass.length);
}

#endif
