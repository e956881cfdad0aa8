#include "prepare/derived.h"

#include "core/portable.h"

#define USUAL_SCRATCH ((int64_t)256 << 20)

topo_dtype topo_float_type(topo_dtype dtype) {
    return topo_dtype_size(dtype) <= 2 || dtype == TOPO_F32 ? TOPO_F32 : TOPO_F64;
}

static topo_box box_to_hold(const derived_source *self, const topo_run *run, const topo_box *box) {
    const topo_box whole = topo_whole_box(self->from->grid);
    if (self->kind->takes_whole && topo_source_has_view(run, self->from, &whole))
        return whole;
    return self->kind->reach ? self->kind->reach(self, box) : *box;
}

static double bytes_to_borrow(const derived_source *self, const topo_run *run, const topo_box *box) {
    const topo_box held = box_to_hold(self, run, box);
    const int64_t copy = topo_source_has_view(run, self->from, &held) ? 0 : topo_voxel_size(self->from);
    return (double)topo_box_count(&held) * (double)(copy + self->scratch);
}

static topo_status fill_box(const derived_source *self, topo_run *run, const topo_box *box, void *to) {
    const topo_box held = box_to_hold(self, run, box);
    if (topo_box_count(&held) == 0)
        return topo_fill(run, to, 0, (size_t)(topo_box_count(box) * topo_voxel_size(&self->source)));
    const void *from;
    void *borrowed = NULL;
    if (!topo_source_has_view(run, self->from, &held))
        borrowed = topo_alloc(run, TOPO_DEVICE, topo_box_count(&held), (size_t)topo_voxel_size(self->from));
    TOPO_TRY(topo_source_view(run, self->from, &held, borrowed, &from));
    TOPO_TRY(topo_stage(run, self->kind->stage, 0));
    TOPO_TRY(self->kind->fill(self, run, &held, from, box, to));
    topo_free(run, borrowed);
    return topo_run_status(run);
}

/* Cuts the box into two that follow each other in memory, if it would borrow too much. Cutting through the grain or
 * within a filter's reach repeats work, so that is done only when memory is short. */
static bool halve(const derived_source *self, const topo_run *run, const topo_box *box, topo_box halves[2]) {
    const double needed = bytes_to_borrow(self, run, box), room = (double)topo_room(run, TOPO_DEVICE);
    const int axis = box->size[0] > 1 ? 0 : box->size[1] > 1 ? 1 : 2;
    const bool short_of_memory = needed > room / 2;
    if (box->size[axis] == 1 || (needed <= USUAL_SCRATCH && needed <= room / 8))
        return false;
    const int64_t grain = topo_max(self->source.grain[axis], 1), start = box->start[axis];
    const int64_t middle = start + box->size[axis] / 2, nearest = (middle + grain / 2) / grain * grain;
    const bool on_grain = nearest > start && nearest < start + box->size[axis];
    halves[0] = halves[1] = *box;
    halves[1].start[axis] = on_grain ? nearest : middle;
    halves[0].size[axis] = halves[1].start[axis] - start;
    halves[1].size[axis] -= halves[0].size[axis];
    const double together = bytes_to_borrow(self, run, &halves[0]) + bytes_to_borrow(self, run, &halves[1]);
    return short_of_memory ? together < 1.9 * needed : on_grain && together < 1.2 * needed;
}

static topo_status read_derived(topo_source *source, topo_run *run, const topo_box *box, void *to) {
    const derived_source *self = (const derived_source *)source;
    topo_box halves[2];
    if (!halve(self, run, box, halves))
        return fill_box(self, run, box, to);
    TOPO_TRY(read_derived(source, run, &halves[0], to));
    return read_derived(source, run, &halves[1], (char *)to + topo_box_count(&halves[0]) * topo_voxel_size(source));
}

void *topo_derive(topo_run *run, topo_source **source, const derived_kind *kind) {
    derived_source *self = topo_alloc_zeroed(run, TOPO_HOST, 1, kind->size);
    if (!self)
        return NULL;
    *self = (derived_source){.source = **source, .kind = kind, .from = *source};
    self->source.space = TOPO_DEVICE;
    self->source.resident = NULL;
    self->source.read = read_derived;
    *source = &self->source;
    return self;
}
