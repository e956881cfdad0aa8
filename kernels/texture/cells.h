/* Counting a matrix, and handing on its nonzero cells.
 *
 * A team counts into a dense matrix of its own, and leaves it zeroed. It finds the nonzero cells by scanning the matrix
 * or, if there are fewer pairs than cells, by walking the pairs again; so a small region costs little at any N. */
#ifndef TOPO_TEXTURE_CELLS_H
#define TOPO_TEXTURE_CELLS_H

#include "texture/formulas.h"
#include "texture/packs.h"
#include "texture/regions.h"

typedef enum { TO_FEATURES, TO_DENSE, TO_LIST, TO_TOTALS } cell_goal;

/* Cells in no order, keyed by ((row * offsets + offset) * N + i - 1) * N + j - 1. `length` counts on past `capacity`.
 */
typedef struct {
    uint64_t *keys, *counts, *length;
    uint64_t capacity;
} cell_list;

/* Integer sums, so that the order of the cells does not change a bit of the result. */
typedef struct {
    uint64_t largest, whole_bits, fractional_bits;
    double squares; /* exact wherever the order varies */
} cell_sums;

#define BIT_FRACTIONS 0x1p39

/* One thread's part in one matrix. */
typedef struct {
    cell_goal goal;
    int levels, list_levels;
    bool symmetric;
    uint32_t *cells;
    uint64_t *margins; /* for TO_FEATURES */
    uint64_t *matrix;  /* for TO_DENSE, full; for TO_TOTALS, laid out as `cells` */
    cell_list list;
    uint64_t list_matrix; /* row * offsets + offset */
    cell_sums sums;
} cell_sink;

TOPO_HD void add_to_margins(cell_sink *sink, int i, int j, uint64_t pairs) {
    const int levels = sink->levels;
    long_counter_add(sink->margins + margin_start(OF_FIRST, levels) + i, pairs);
    long_counter_add(sink->margins + margin_start(sink->symmetric ? OF_FIRST : OF_SECOND, levels) + j, pairs);
    long_counter_add(sink->margins + margin_start(OF_SUM, levels) + i + j, pairs);
    long_counter_add(sink->margins + margin_start(OF_GAP, levels) + greatest_int(i - j, j - i), pairs);
}

TOPO_HD void add_to_sums(cell_sums *sums, uint64_t count, int copies) {
    const double bits = copies * count_bits((double)count), whole = floor(bits);
    sums->largest = count > sums->largest ? count : sums->largest;
    sums->squares += copies * (double)count * (double)count;
    sums->whole_bits += (uint64_t)(int64_t)whole;
    sums->fractional_bits += (uint64_t)(int64_t)((bits - whole) * BIT_FRACTIONS);
}

/* Takes the number of pairs with levels i and j: if symmetric, in either order. */
TOPO_HD void sink_cell(cell_sink *sink, int i, int j, uint64_t pairs) {
    const uint64_t count = sink->symmetric && i == j ? 2 * pairs : pairs;
    const int copies = sink->symmetric && i != j ? 2 : 1;
    if (sink->goal == TO_FEATURES) {
        add_to_margins(sink, i, j, pairs);
        add_to_sums(&sink->sums, count, copies);
    } else if (sink->goal == TO_TOTALS) {
        topo_atomic_add_u64(sink->matrix + cell_of(i, j, sink->levels, sink->symmetric), pairs);
    } else {
        const int side = sink->list_levels;
        const uint64_t place = sink->goal == TO_LIST ? topo_atomic_add_u64(sink->list.length, (uint64_t)copies) : 0;
        for (int copy = 0; copy < copies; copy++) {
            const int cell = copy ? (j - 1) * side + i - 1 : (i - 1) * side + j - 1;
            if (sink->goal == TO_DENSE) {
                sink->matrix[cell] = count;
            } else if (place + copy < sink->list.capacity) {
                sink->list.keys[place + copy] = sink->list_matrix * side * side + cell;
                sink->list.counts[place + copy] = count;
            }
        }
    }
}

TOPO_HD void sink_cell_at(cell_sink *sink, int cell, uint64_t pairs) {
    int i, j;
    levels_of_cell(cell, sink->levels, sink->symmetric, &i, &j);
    if (i && j)
        sink_cell(sink, i, j, pairs);
}

typedef enum { COUNT_SYMMETRIC, COUNT_ORDERED, COLLECT } pair_action;

SPECIALISED void visit_pair(cell_sink *sink, pair_action action, int i, int j) {
    if (least_int(i, j) == 0)
        return;
    if (action != COLLECT) {
        counter_add(sink->cells + cell_of(i, j, sink->levels, action == COUNT_SYMMETRIC), 1);
        return;
    }
    const uint32_t pairs = counter_take(sink->cells + cell_of(i, j, sink->levels, sink->symmetric));
    if (pairs)
        sink_cell(sink, i, j, pairs);
}

SPECIALISED void walk_box(cell_sink *sink, pair_action action, const level_box *of, const region *starts,
                          int64_t step) {
    const int width = (int)(starts->to[2] - starts->from[2]), lane_bits = lane_bits_for(width);
    const int64_t height = starts->to[1] - starts->from[1];
    for (int64_t z = starts->from[0]; width > 0 && z < starts->to[0]; z++) {
        const int64_t corner = box_index(&of->box, z, starts->from[1], starts->from[2]);
#ifdef __CUDA_ARCH__
        if (action != COLLECT) {
            count_packs(sink->cells, sink->levels, action == COUNT_SYMMETRIC, of, corner, width, (int)height, step);
            continue;
        }
#endif
        for (int64_t y = team_rank() >> lane_bits; y < height; y += team_size() >> lane_bits) {
            const uint16_t *first = of->levels + corner + y * of->box.size[2];
            for (int x = team_rank() & ((1 << lane_bits) - 1); x < width; x += 1 << lane_bits)
                visit_pair(sink, action, first[x], first[x + step]);
        }
    }
}

SPECIALISED void walk_list(cell_sink *sink, pair_action action, const region_set *set, const region *starts,
                           int64_t step) {
    const uint32_t ny = (uint32_t)set->of.box.size[1], nx = (uint32_t)set->of.box.size[2];
    for (int64_t entry = starts->first + team_rank(); entry < starts->end; entry += team_size()) {
        const uint32_t voxel = set->lists.voxels[entry], line = voxel / nx;
        const int64_t z = line / ny, y = line % ny, x = voxel % nx;
        if (z < starts->from[0] || z >= starts->to[0] || y < starts->from[1] || y >= starts->to[1] ||
            x < starts->from[2] || x >= starts->to[2])
            continue;
        const int j = set->of.levels[voxel + step];
        if (j && set->lists.owners[voxel + step] == starts->row)
            visit_pair(sink, action, set->of.levels[voxel], j);
    }
}

/* Visits one of `parts` of an offset's pairs in a region. */
SPECIALISED void walk_pairs(cell_sink *sink, pair_action action, const region_set *set, const region *of,
                            topo_offset offset, int64_t part, int64_t parts) {
    region starts = pair_starts(of, offset);
    if (starts.from[0] == starts.to[0] || starts.from[1] == starts.to[1] || starts.from[2] == starts.to[2])
        return;
    if (parts > 1)
        starts = region_part(set, &starts, part, parts);
    const int64_t step = box_index(&set->of.box, offset.step[0], offset.step[1], offset.step[2]);
    if (set->per == TOPO_PER_LABEL)
        walk_list(sink, action, set, &starts, step);
    else
        walk_box(sink, action, &set->of, &starts, step);
}

/* Counts one matrix from these offsets and gives its cells to the sink. The whole team calls it. */
SPECIALISED void count_matrix(cell_sink *sink, const region_set *set, const region *of, const topo_offset *offsets,
                              int offset_count, int64_t part, int64_t parts) {
    const int cells = matrix_cells(sink->levels, sink->symmetric);
    for (int k = 0; k < offset_count; k++) {
        if (sink->symmetric)
            walk_pairs(sink, COUNT_SYMMETRIC, set, of, offsets[k], part, parts);
        else
            walk_pairs(sink, COUNT_ORDERED, set, of, offsets[k], part, parts);
    }
    team_sync();
    if (region_voxels(set, of) * offset_count * 2 < cells * parts) {
        for (int k = 0; k < offset_count; k++)
            walk_pairs(sink, COLLECT, set, of, offsets[k], part, parts);
    } else {
        for (int cell = team_rank(); cell < cells; cell += team_size()) {
            const uint32_t pairs = counter_read(sink->cells + cell);
            if (pairs) {
                sink->cells[cell] = 0;
                sink_cell_at(sink, cell, pairs);
            }
        }
    }
    team_sync();
}

#endif
