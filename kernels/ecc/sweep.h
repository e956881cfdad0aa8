/* Streaming an image through the kernels, tile by tile. */
#ifndef TOPO_ECC_SWEEP_H
#define TOPO_ECC_SWEEP_H

#include "ecc/tile.h"
#include "topo/ecc.h"

typedef struct {
    const topo_image *image;
    const topo_ecc_options *options;
    ecc_scale scale;
    int level_size;
    topo_tiling tiling;
} ecc_sweep;

/* A scale without bins. */
ecc_scale ecc_plain_scale(const topo_image *image, const topo_ecc_options *options);

int64_t ecc_item_count(const topo_image *image, const topo_ecc_options *options);

/* Chooses the sweep's tiling, within half the memory that is left, of which the visitor takes `visitor_cost` bytes
 * for each voxel of a tile. */
void ecc_plan_sweep(const topo_run *run, ecc_sweep *sweep, size_t visitor_cost);

/* Called with each tile, on the lane that the tile is queued on. */
typedef topo_status (*ecc_visitor)(topo_run *run, const ecc_tile *tile, void *context);

topo_status ecc_run_sweep(topo_run *run, const ecc_sweep *sweep, ecc_visitor visit, void *context);

/* The two ways to a curve: a histogram of few levels, or a sorted list of changes. */
topo_status ecc_by_histogram(topo_run *run, const topo_image *image, const topo_ecc_options *options,
                             topo_ecc_curve *curve);
topo_status ecc_by_sorting(topo_run *run, const topo_image *image, const topo_ecc_options *options,
                           topo_ecc_curve *curve);

/* Uninitialised columns. */
topo_status ecc_alloc_curve(topo_run *run, topo_space space, bool batch, topo_dtype dtype, int64_t rows,
                            topo_ecc_curve *curve);

#endif
