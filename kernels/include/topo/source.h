/* A source fills any box of an image on request. Readers give one, preparation steps wrap one, and streaming
 * operations pull slabs or tiles from one. */
#ifndef TOPO_SOURCE_H
#define TOPO_SOURCE_H

#include "topo/array.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Along z, y, x. In 2D, z starts at 0 and has size 1. */
typedef struct {
    int64_t start[3], size[3];
} topo_box;

typedef struct topo_source topo_source;

/* Embed it first in a larger struct to give `read` some state. */
struct topo_source {
    topo_dtype dtype;
    int ndim;         /* 2 or 3 */
    topo_grid grid;   /* no side is 0 */
    int channels;     /* interleaved, after x; operations take sources with 1 */
    topo_space space; /* where `resident` lies, or where `read` writes */
    int64_t grain[3]; /* boxes aligned to this decode nothing twice; 0 means any */

    /* Either the whole image in C order, aligned for its type ... */
    const void *resident;
    /* ... or a way to write a box of it, densely, to `to`. Called by one thread at a time; it may use all cores. */
    topo_status (*read)(topo_source *source, topo_run *run, const topo_box *box, void *to);
};

topo_source topo_source_of_array(const topo_array *image);

/* In bytes, over all channels; 0 for no source. */
int64_t topo_voxel_size(const topo_source *source);

topo_box topo_whole_box(topo_grid grid);
int64_t topo_box_count(const topo_box *box);

/* Describes a box of the source whose voxels lie densely at `data`, on the device. */
topo_array topo_box_array(const topo_source *source, const topo_box *box, const void *data);

/* Where a box already lies densely, in the source's own space; NULL if it does not. */
const void *topo_source_box_in_place(const topo_source *source, const topo_box *box);

/* Writes a box, densely, to `to` in `space`. Device memory is written in the order of the current lane. */
topo_status topo_source_read(topo_run *run, topo_source *source, const topo_box *box, topo_space space, void *to);

/* Whether topo_source_view can give this box on the device without a copy. */
bool topo_source_has_view(const topo_run *run, const topo_source *source, const topo_box *box);

/* Gives a box on the device: a pointer into the source if it can, else `spare`, filled. Do not write to it. A pointer
 * into the source is aligned only for its type, and nothing past its end may be read. */
topo_status topo_source_view(topo_run *run, topo_source *source, const topo_box *box, void *spare, const void **view);

/* The whole image on the device, as a view. Several channels make a last axis. */
topo_status topo_source_load(topo_run *run, topo_source *source, topo_array *image);

/* Boxes that cover an image, in raster order. */
typedef struct {
    topo_grid grid;
    int64_t side[3];
    int64_t count;
} topo_tiling;

/* Boxes of at most `voxels`, each contiguous in C order. */
topo_tiling topo_tiling_plan(const topo_source *source, int64_t voxels);
topo_box topo_tiling_box(const topo_tiling *tiling, int64_t index);

#ifdef __cplusplus
}
#endif
#endif
