/* Curves of few levels: the changes are summed into a histogram on the device, and accumulated on the host. */
#include <math.h>
#include <stdlib.h>

#include "ecc/sweep.h"

#define MOST_PRIVATE_BINS ((int64_t)1 << 17)

/* The last place in the filtration that a threshold lets in; false if it lets in none. */
static bool threshold_limit(const ecc_scale *scale, double threshold, uint64_t *limit) {
    const bool exists = scale->flip ? topo_key_at_least(scale->dtype, threshold, limit)
                                    : topo_key_at_most(scale->dtype, threshold, limit);
    if (exists)
        *limit ^= scale->flip;
    return exists;
}

static int compare_limits(const void *one, const void *other) {
    const uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

/* Gives the scale its limits, on the host. */
static topo_status bin_by_thresholds(topo_run *run, const topo_ecc_options *options, ecc_scale *scale) {
    uint64_t *limits = topo_alloc(run, TOPO_HOST, options->threshold_count, sizeof *limits);
    if (!limits)
        return topo_run_status(run);
    double lowest = INFINITY, highest = -INFINITY;
    for (int64_t i = 0; i < options->threshold_count; i++) {
        if (threshold_limit(scale, options->thresholds[i], &limits[scale->limit_count])) {
            scale->limit_count++;
            lowest = fmin(lowest, options->thresholds[i]);
            highest = fmax(highest, options->thresholds[i]);
        }
    }
    scale->first_threshold = (float)(scale->flip ? highest : lowest);
    scale->bins_per_unit = (float)((scale->limit_count - 1) / (scale->flip ? lowest - highest : highest - lowest));
    qsort(limits, (size_t)scale->limit_count, sizeof *limits, compare_limits);
    scale->binned = true;
    scale->limits = limits;
    return TOPO_OK;
}

static topo_status count_levels(topo_run *run, const ecc_tile *tile, void *histogram) {
    return TOPO_ON_BACKEND(ecc_count_changes, run, tile, histogram);
}

/* Whether the kernel on packed bytes can take every tile. */
static bool suits_bytes(const topo_run *run, const ecc_sweep *sweep) {
    const topo_source *source = sweep->image->values;
    const bool aligned = source->space != TOPO_DEVICE || (uintptr_t)source->resident % 16 == 0;
    return topo_on_gpu(run) && topo_key_bits(source->dtype) == 8 && !sweep->image->mask && !sweep->options->batch &&
           source->grid.nx % 16 == 0 && sweep->tiling.side[2] == source->grid.nx && aligned;
}

#ifdef TOPO_WITH_CUDA
static topo_status count_bytes(topo_run *run, const ecc_tile *tile, void *histogram) {
    return ecc_count_bytes_cuda(run, tile, histogram);
}
#else
#define count_bytes NULL
#endif

/* The whole image is one solid box, so its changes sum to 1. */
static void infer_last_bin(const ecc_histogram *histogram) {
    uint64_t last = 1;
    for (int64_t bin = 0; bin < histogram->bins - 1; bin++)
        last -= histogram->counts[bin];
    histogram->counts[histogram->bins - 1] = last;
}

/* Adds the other copies to the first. */
static void merge_copies(const ecc_histogram *histogram) {
    const int64_t size = histogram->items * histogram->bins;
    for (int64_t copy = 1; copy < histogram->copies; copy++)
        for (int64_t i = 0; i < size; i++)
            histogram->counts[i] += histogram->counts[copy * size + i];
}

/* Leaves in `histogram`, on the host, the change at each level. */
static topo_status measure(topo_run *run, ecc_sweep sweep, ecc_histogram *histogram) {
    const topo_box whole = topo_whole_box(sweep.image->values->grid);
    const int64_t size = histogram->items * histogram->bins;
    const int threads = topo_threads_for(run, topo_box_count(&whole));
    const bool affords_copies = (size_t)(size * threads) * sizeof(uint64_t) <= topo_room(run, TOPO_DEVICE) / 4;
    histogram->copies = !topo_on_gpu(run) && size <= MOST_PRIVATE_BINS && affords_copies ? threads : 1;
    topo_array counts = topo_vector(topo_alloc_zeroed(run, TOPO_DEVICE, size * histogram->copies, sizeof(uint64_t)),
                                    TOPO_U64, TOPO_DEVICE, size * histogram->copies);
    histogram->counts = counts.data;
    topo_array limits = topo_vector((void *)sweep.scale.limits, TOPO_U64, TOPO_HOST, sweep.scale.limit_count);
    TOPO_TRY(sweep.scale.binned ? topo_array_to_device(run, &limits) : topo_run_status(run));
    sweep.scale.limits = limits.data;

    ecc_plan_sweep(run, &sweep, 0);
    const bool on_bytes = suits_bytes(run, &sweep);
    TOPO_TRY(ecc_run_sweep(run, &sweep, on_bytes ? count_bytes : count_levels, histogram));
    TOPO_TRY(topo_array_to_host(run, &counts));
    histogram->counts = counts.data;
    merge_copies(histogram);
    if (on_bytes)
        infer_last_bin(histogram);
    return TOPO_OK;
}

static topo_status rows_at_thresholds(topo_run *run, const topo_ecc_options *options, const ecc_scale *scale,
                                      const ecc_histogram *changes, topo_ecc_curve *curve) {
    const int64_t count = options->threshold_count;
    int64_t *bins = topo_alloc(run, TOPO_HOST, count, sizeof *bins);
    TOPO_TRY(ecc_alloc_curve(run, TOPO_HOST, options->batch, TOPO_F64, changes->items * count, curve));
    for (int64_t i = 0; i < count; i++) {
        uint64_t limit;
        bins[i] = !threshold_limit(scale, options->thresholds[i], &limit) ? -1
                  : scale->binned ? (int64_t)ecc_bin(scale->limits, scale->limit_count, limit)
                                  : (int64_t)limit;
    }
    for (int64_t item = 0, row = 0; item < changes->items; item++) {
        uint64_t *euler = changes->counts + item * changes->bins;
        for (int64_t bin = 1, end = changes->bins; bin < end; bin++)
            euler[bin] += euler[bin - 1];
        for (int64_t i = 0; i < count; i++, row++) {
            if (options->batch)
                ((int32_t *)curve->item.data)[row] = (int32_t)item;
            ((double *)curve->threshold.data)[row] = options->thresholds[i];
            ((uint64_t *)curve->euler.data)[row] = bins[i] < 0 ? 0 : euler[bins[i]];
        }
    }
    return TOPO_OK;
}

static topo_status rows_at_changes(topo_run *run, bool batch, const ecc_scale *scale, ecc_histogram changes,
                                   topo_ecc_curve *curve) {
    int64_t rows = 0;
    for (int64_t i = 0; i < changes.items * changes.bins; i++)
        rows += changes.counts[i] != 0;
    TOPO_TRY(ecc_alloc_curve(run, TOPO_HOST, batch, scale->dtype, rows, curve));
    for (int64_t item = 0, row = 0; item < changes.items; item++) {
        uint64_t euler = 0;
        for (int64_t bin = 0; bin < changes.bins && row < rows; bin++) {
            const uint64_t change = changes.counts[item * changes.bins + bin];
            if (!change)
                continue;
            euler += change;
            if (batch)
                ((int32_t *)curve->item.data)[row] = (int32_t)item;
            topo_store_key(curve->threshold.data, scale->dtype, row, (uint64_t)bin ^ scale->flip);
            ((uint64_t *)curve->euler.data)[row++] = euler;
        }
    }
    return TOPO_OK;
}

topo_status ecc_by_histogram(topo_run *run, const topo_image *image, const topo_ecc_options *options,
                             topo_ecc_curve *curve) {
    topo_memory_hint(run, "use fewer bins or thresholds, or a smaller batch");
    ecc_sweep sweep = {image, options, ecc_plain_scale(image, options), sizeof(ecc_level4)};
    ecc_scale *scale = &sweep.scale;
    /* One 8-bit image is counted by value whatever the thresholds, since that is the fastest kernel. */
    if (options->threshold_count && (topo_key_bits(scale->dtype) > 8 || options->batch))
        TOPO_TRY(bin_by_thresholds(run, options, scale));
    ecc_histogram changes = {.items = ecc_item_count(image, options),
                             .bins = scale->binned ? topo_max(scale->limit_count, 1)
                                                   : (int64_t)topo_highest_key(scale->dtype) + 1};
    TOPO_TRY(measure(run, sweep, &changes));
    return options->threshold_count ? rows_at_thresholds(run, options, scale, &changes, curve)
                                    : rows_at_changes(run, options->batch, scale, changes, curve);
}
