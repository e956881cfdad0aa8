/* Checks a request, and runs the stages that complex.h describes. */
#include <inttypes.h>
#include <math.h>

#include "cubical/complex.h"

/* Keys, critical cells and one side's descent; and with loops, the other side's and the flows. */
#define LEAST_BYTES_PER_SITE 12
#define LOOP_BYTES_PER_SITE 16

/* A volume one voxel thick has the bars of the 2D image that it is, with its voxels in the same order. */
static topo_grid without_thin_axis(topo_grid shape) {
    if (shape.nx == 1)
        return (topo_grid){1, shape.nz, shape.ny};
    return shape.ny == 1 ? (topo_grid){1, shape.nz, shape.nx} : shape;
}

static topo_status plan_lattice(topo_run *run, topo_grid shape, bool batch, lattice *grid) {
    if (shape.nz < 1 || shape.ny < 1 || shape.nx < 1)
        return topo_fail(run, TOPO_INVALID, "the image has no voxels");
    shape = batch ? shape : without_thin_axis(shape);
    const int dims = batch || shape.nz == 1 ? 2 : 3;
    const double row = (double)shape.nx + 1, plane = row * ((double)shape.ny + 1);
    const double origin = 1 + row + (dims == 3 ? plane : 0);
    const double sites =
        (double)shape.nz * plane + 2 * origin - row - 1; /* the last voxel has a margin as the first has */
    if (sites > (double)TOPO_CUBICAL_MOST_VOXELS)
        return topo_fail(run, TOPO_TOO_LARGE,
                         "the image has %.0f voxels with its border, and the limit is %" PRId64
                         " however much memory there is: use crop or resample",
                         sites, TOPO_CUBICAL_MOST_VOXELS);
    *grid = (lattice){.dims = dims,
                      .nx = (uint32_t)shape.nx,
                      .ny = (uint32_t)shape.ny,
                      .row = (uint32_t)row,
                      .plane = (uint32_t)plane,
                      .origin = (uint32_t)origin,
                      .voxels = shape.nz * shape.ny * shape.nx,
                      .sites = (int64_t)sites};
    return TOPO_OK;
}

static topo_status plan(topo_run *run, topo_grid shape, morse_complex *morse) {
    if (!(morse->options.min_persistence >= 0) || morse->options.top < 0)
        return topo_fail(run, TOPO_INVALID, "min_persistence and top may not be negative");
    TOPO_TRY(plan_lattice(run, shape, morse->options.batch, &morse->grid));
    topo_memory_hint(run, "use crop, resample or pyramid_level for fewer voxels, or smooth to leave fewer bars");
    const int bytes = LEAST_BYTES_PER_SITE + (wants_loops(morse) ? LOOP_BYTES_PER_SITE : 0);
    return topo_expect(run, TOPO_DEVICE, (double)morse->grid.sites * bytes);
}

topo_status topo_cubical_check(topo_run *run, topo_grid shape, const topo_cubical_options *options) {
    return plan(run, shape, &(morse_complex){.options = *options});
}

static topo_status merge(topo_run *run, const morse_complex *morse, side *graph) {
    uint32_t *descent = graph->descent;
    if (!descent)
        return TOPO_OK;
    if (morse->keeps_gradient && graph == &morse->near && wants_loops(morse)) {
        graph->ends = DEVICE_ARRAY(run, uint32_t, 2 * graph->link_count);
        graph->descent = DEVICE_ARRAY(run, uint32_t, morse->grid.sites);
        TOPO_TRY(topo_copy(run, graph->descent, descent, (size_t)morse->grid.sites * sizeof *descent));
    }
    TOPO_TRY(cubical_merge_side(run, morse, graph));
    if (!morse->keeps_gradient || graph->descent != descent)
        topo_free(run, graph->descent);
    graph->descent = morse->keeps_gradient ? descent : NULL;
    return TOPO_OK;
}

static topo_status run_stages(topo_run *run, morse_complex *morse) {
    TOPO_TRY(topo_stage(run, "gradient", 0.05));
    TOPO_TRY(cubical_make_keys(run, morse));
    TOPO_TRY(cubical_find_criticals(run, morse));
    if (!morse->keeps_gradient) {
        topo_free(run, morse->keys);
        morse->keys = NULL;
    }
    TOPO_TRY(topo_stage(run, "merge near side", 0.3));
    TOPO_TRY(merge(run, morse, &morse->near));
    TOPO_TRY(topo_stage(run, "merge far side", 0.4));
    TOPO_TRY(merge(run, morse, &morse->far));
    if (!wants_loops(morse))
        return TOPO_OK;
    TOPO_TRY(topo_stage(run, "mark flows", 0.5));
    return cubical_pair_loops(run, morse);
}

topo_status cubical_pair(topo_run *run, morse_complex *morse) {
    const topo_array *image = &morse->slab.values;
    if (image->ndim != 3 && (image->ndim != 2 || morse->options.batch))
        return topo_fail(run, TOPO_INVALID, "an image has 2 or 3 axes, and a batch has 3; this has %d", image->ndim);
    TOPO_TRY(plan(run, topo_array_grid(image), morse));
    morse->near.dual = morse->options.construction == TOPO_CONSTRUCTION_T;
    morse->far.dual = !morse->near.dual;
    const morse_complex planned = *morse;
    const uint64_t mark = topo_mark(run);
    TOPO_TRY(run_stages(run, morse));
    if (morse->tangled) {
        topo_release(run, mark, NULL, 0);
        *morse = planned;
        morse->dissects = true;
        TOPO_TRY(run_stages(run, morse));
    }
    return topo_stage(run, "list bars", 0.85);
}

topo_status topo_cubical(topo_run *run, const topo_slab *slab, const topo_cubical_options *options,
                         topo_cubical_bars *bars) {
    const uint64_t mark = topo_mark(run);
    morse_complex morse = {.slab = *slab, .options = *options, .limits = CUBICAL_USUAL_LIMITS};
    TOPO_TRY(cubical_pair(run, &morse));
    TOPO_TRY(cubical_list_bars(run, &morse, bars, NULL));
    const void *kept[] = {bars->item, bars->dim, bars->birth, bars->death, bars->birth_voxel, bars->death_voxel};
    topo_release(run, mark, kept, sizeof kept / sizeof *kept);
    return topo_run_status(run);
}
