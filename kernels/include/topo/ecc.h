/* Euler characteristic curves of 2D and 3D images. The image is streamed, so it may be larger than device memory. */
#ifndef TOPO_ECC_H
#define TOPO_ECC_H

#include "topo/image.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TOPO_ECC_MOST_ITEMS ((int64_t)1 << 24)

typedef struct {
    topo_construction construction;
    topo_filtration filtration;
    bool batch; /* z counts separate 2D images */
    /* Fewer than 2^23, on the host, in any order. With none the curve is exact: a row for each value at which it
     * changes. */
    const double *thresholds;
    int64_t threshold_count;
} topo_ecc_options;

/* Equally long columns, ordered by item and then as the filtration or the thresholds are. Each says whether it is on
 * the host or the device. */
typedef struct {
    topo_array item;      /* int32; only for a batch */
    topo_array threshold; /* of the image's type if the curve is exact, else float64 */
    topo_array euler;     /* int64 */
} topo_ecc_curve;

topo_status topo_ecc(topo_run *run, const topo_image *image, const topo_ecc_options *options, topo_ecc_curve *curve);

#ifdef __cplusplus
}
#endif
#endif
