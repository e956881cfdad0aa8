/* One tile of the image on its way through the kernels, and the steps that each backend has for it. */
#ifndef TOPO_ECC_TILE_H
#define TOPO_ECC_TILE_H

#include "core/backend.h"
#include "ecc/cell.h"
#include "topo/image.h"

/* How values become levels. */
typedef struct {
    topo_dtype dtype;
    uint64_t flip; /* xored with a key, it gives the place in the filtration */
    /* If binned, a level counts the ascending `limits` that lie before the value's place; past all, it never enters. */
    bool binned;
    const uint64_t *limits;
    int limit_count;
    float first_threshold, bins_per_unit; /* to guess a bin from, since thresholds are mostly evenly spaced */
} ecc_scale;

/* Sides are along z, y, x, and hold fewer than 2^31 voxels in all. */
typedef struct {
    ecc_scale scale;
    bool is_3d;
    int is_v;
    const void *values;    /* the slab: the tile with its neighbours, where the image has any */
    const uint8_t *inside; /* of the slab, or NULL */
    int slab[3];           /* its sides */
    int start[3], side[3]; /* the tile within it */
    int64_t first_item;    /* the item of the tile's first plane */
    bool is_batch;
    int level_size;
    void *levels; /* on the CPU: the tile's levels with a border of one voxel, in z only if is_3d */
} ecc_tile;

TOPO_HD int ecc_border(const ecc_tile *tile, int axis) {
    return axis > 0 || tile->is_3d;
}

TOPO_HD int64_t ecc_item(const ecc_tile *tile, int64_t z) {
    return tile->is_batch ? tile->first_item + z : 0;
}

/* The index of the first limit that is at least `place`, or all ones. */
TOPO_HD uint32_t ecc_bin(const uint64_t *limits, int count, uint64_t place) {
    int first = 0;
    for (int length = count; length > 1; length -= length / 2)
        first += limits[first + length / 2 - 1] < place ? length / 2 : 0;
    return count > 0 && limits[first] >= place ? (uint32_t)first : UINT32_MAX;
}

#define ECC_WRONG_GUESS (UINT32_MAX - 1)

/* The same without a search, for the place of `value`; or ECC_WRONG_GUESS. It has no branch, so that the loads of
 * several guesses overlap. */
TOPO_HD uint32_t ecc_guess_bin(const ecc_scale *scale, uint64_t place, float value) {
    const int count = scale->limit_count;
    const float estimate = (value - scale->first_threshold) * scale->bins_per_unit + 0.999F;
    const int guess = estimate >= (float)count ? count : estimate > 0 ? (int)estimate : 0;
    const uint64_t below = scale->limits[guess - (guess > 0)], above = scale->limits[guess < count ? guess : 0];
    const bool is_wrong = ((guess > 0) & (below >= place)) | ((guess < count) & (above < place));
    return is_wrong ? ECC_WRONG_GUESS : guess < count ? (uint32_t)guess : UINT32_MAX;
}

TOPO_HD uint32_t ecc_mend_guess(const ecc_scale *scale, uint64_t place, uint32_t guess) {
    return guess == ECC_WRONG_GUESS ? ecc_bin(scale->limits, scale->limit_count, place) : guess;
}

/* With one more for voxels that never enter, they fit the mantissa of a float. */
#define ECC_MOST_BINS ((1 << 23) - 1)

/* Changes summed by item and level. Each of `copies` holds items x bins, in two's complement. */
typedef struct {
    uint64_t *counts;
    int64_t items, bins;
    int copies; /* one for each thread, or one that all share */
} ecc_histogram;

/* Changes listed one by one. A tag is an item, above a change in two's complement. */
typedef struct {
    uint64_t *places, *tags;
    uint64_t *count; /* on the device */
} ecc_change_list;

#define ECC_CHANGE_BITS 40

TOPO_HD uint64_t ecc_tag(uint64_t item, uint64_t change) {
    return item << ECC_CHANGE_BITS | (change & (((uint64_t)1 << ECC_CHANGE_BITS) - 1));
}

TOPO_HD uint64_t ecc_tag_item(uint64_t tag) {
    return tag >> ECC_CHANGE_BITS;
}

TOPO_HD uint64_t ecc_tag_change(uint64_t tag) {
    const uint64_t sign = (uint64_t)1 << (ECC_CHANGE_BITS - 1);
    return (ecc_tag(0, tag) ^ sign) - sign;
}

/* For levels of 4 bytes. */
TOPO_STEP(ecc_count_changes, const ecc_tile *tile, const ecc_histogram *histogram);

/* The list has room for every voxel of the tile. */
TOPO_STEP(ecc_list_changes, const ecc_tile *tile, const ecc_change_list *list);

#ifdef __cplusplus
extern "C" {
#endif

void ecc_fill_levels_cpu(const topo_run *run, const ecc_tile *tile);

/* Counts 8-bit values four at a time, for one unmasked image in whole rows aligned to 16 bytes. It
 * leaves nonsense in the last bin, which the caller finds from the total. */
topo_status ecc_count_bytes_cuda(topo_run *run, const ecc_tile *tile, const ecc_histogram *histogram);

#ifdef __cplusplus
}
#endif
#endif
