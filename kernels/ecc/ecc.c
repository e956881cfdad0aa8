#include "ecc/sweep.h"

#define ALWAYS_AFFORDABLE_BINS ((int64_t)1 << 16)

topo_status ecc_alloc_curve(topo_run *run, topo_space space, bool batch, topo_dtype dtype, int64_t rows,
                            topo_ecc_curve *curve) {
    *curve = (topo_ecc_curve){0};
    if (batch)
        topo_array_alloc(run, space, TOPO_I32, 1, &rows, &curve->item);
    topo_array_alloc(run, space, dtype, 1, &rows, &curve->threshold);
    return topo_array_alloc(run, space, TOPO_I64, 1, &rows, &curve->euler);
}

/* Whether a bin for each value of each item costs less than the voxels do. */
static bool suits_histogram(const topo_run *run, const topo_image *image, const topo_ecc_options *options) {
    const int bits = topo_key_bits(image->values->dtype);
    if (bits > 16)
        return false;
    const topo_box whole = topo_whole_box(image->values->grid);
    const int64_t bins = ecc_item_count(image, options) << bits;
    return bins <= topo_max(ALWAYS_AFFORDABLE_BINS, topo_box_count(&whole)) &&
           (size_t)bins * sizeof(uint64_t) <= topo_room(run, TOPO_DEVICE) / 2;
}

topo_status topo_ecc(topo_run *run, const topo_image *image, const topo_ecc_options *options, topo_ecc_curve *curve) {
    if (image->values->channels != 1)
        return topo_fail(run, TOPO_INVALID, "ecc needs an image with one channel");
    if (ecc_item_count(image, options) > TOPO_ECC_MOST_ITEMS)
        return topo_fail(run, TOPO_TOO_LARGE, "a batch holds at most %ld images; split it", TOPO_ECC_MOST_ITEMS);
    if (options->threshold_count > ECC_MOST_BINS)
        return topo_fail(run, TOPO_TOO_LARGE, "there may be at most %d thresholds", ECC_MOST_BINS);
    for (int64_t i = 0; i < options->threshold_count; i++)
        if (options->thresholds[i] != options->thresholds[i])
            return topo_fail(run, TOPO_INVALID, "a threshold is NaN");
    const uint64_t mark = topo_mark(run);
    TOPO_TRY(options->threshold_count || suits_histogram(run, image, options)
                 ? ecc_by_histogram(run, image, options, curve)
                 : ecc_by_sorting(run, image, options, curve));
    topo_release(run, mark, (const void *[]){curve->item.data, curve->threshold.data, curve->euler.data}, 3);
    return topo_run_status(run);
}
