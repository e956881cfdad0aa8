/* A loss on the loops of generated masks against those of real ones, after TopoGAN (Wang, Liu, Samaras and Chen).
 *
 * A mask's barcode is the dimension-1 sublevel barcode of the distance to its structure, under construction T. The
 * loss is the transport between the two sets of barcodes under TOPO_BIRTHS. Maps and bars stay on the device. */
#ifndef TOPO_TOPOLOSS_H
#define TOPO_TOPOLOSS_H

#include "topo/compare.h"
#include "topo/foreground.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    topo_bitmap structure; /* masks along z */
    double spacing[2];     /* y, x */
} topo_mask_stack;

/* The loss is `statistics->transport`. The arrays are allocated on the device, in the shape of `generated`; either
 * pointer may be NULL.
 *
 * `repair` (uint8) marks, for each loop that the plan matches to an earlier-born real loop, the background pixels of a
 * cycle that is complete at its birth and has the fewest of them; no two loops share one. `gradient` (float32) is the
 * derivative of the loss by the distance maps. */
topo_status topo_loop_loss(topo_run *run, const topo_mask_stack *generated, const topo_mask_stack *real,
                           double min_persistence, topo_set_statistics *statistics, topo_array *repair,
                           topo_array *gradient);

#ifdef __cplusplus
}
#endif
#endif
