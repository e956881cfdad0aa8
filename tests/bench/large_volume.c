/* Checks curves, labels, regions, distances and nearest sites on a volume of more than 2^32 voxels, made on the device.
 *
 *     bench-large_volume cuda|cpu [NZ NY NX]
 *
 * The volume is a lattice of solid cubes between background walls, so each voxel's answers follow from its position. */
#include <inttypes.h>

#include "core/portable.h"
#include "program.h"
#include "topo/distance.h"
#include "topo/ecc.h"
#include "topo/label.h"

#define PERIOD 13 /* a wall, and then a cube's side */
#define SAMPLED_PLANES 6

static topo_status make_lattice(topo_run *run, topo_grid grid, topo_array *image) {
    const int64_t plane_size = grid.ny * grid.nx;
    uint8_t *plane = topo_alloc(run, TOPO_HOST, plane_size, 1);
    uint8_t *pattern = topo_alloc(run, TOPO_DEVICE, plane_size, 1);
    TOPO_TRY(topo_array_alloc(run, TOPO_DEVICE, TOPO_U8, 3, (int64_t[]){grid.nz, grid.ny, grid.nx}, image));
    for (int64_t i = 0; i < plane_size; i++)
        plane[i] = i / grid.nx % PERIOD && i % grid.nx % PERIOD;
    topo_upload(run, pattern, plane, (size_t)plane_size);
    topo_fill(run, image->data, 0, topo_array_bytes(image));
    for (int64_t z = 0; z < grid.nz; z++)
        if (z % PERIOD)
            topo_copy(run, (uint8_t *)image->data + z * plane_size, pattern, (size_t)plane_size);
    return topo_wait(run);
}

static int64_t cubes_along(int64_t side) {
    return topo_ceil_div(side - 1, PERIOD);
}

typedef struct {
    int64_t label, distance, nearest;
} answers;

static answers expected_at(topo_grid grid, int64_t voxel) {
    const int64_t sides[3] = {grid.nz, grid.ny, grid.nx}, strides[3] = {grid.ny * grid.nx, grid.nx, 1};
    answers expected = {0, INT64_MAX, 0};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t at = voxel / strides[axis] % sides[axis];
        expected.label = expected.label * cubes_along(sides[axis]) + at / PERIOD;
        for (int64_t wall = at - at % PERIOD; wall <= at + PERIOD && wall < sides[axis]; wall += PERIOD) {
            const int64_t distance = llabs(wall - at), site = voxel + (wall - at) * strides[axis];
            if (distance < expected.distance || (distance == expected.distance && site < expected.nearest))
                expected = (answers){expected.label, distance, site};
        }
    }
    expected.label = expected.distance ? expected.label + 1 : 0;
    return expected;
}

typedef enum { LABELS, DISTANCES, NEAREST } map_kind;

/* Compares planes from the first to the last, and frees the map. */
static topo_status check_map(topo_run *run, const topo_array *map, map_kind kind) {
    const topo_grid grid = topo_array_grid(map);
    const int64_t plane_size = grid.ny * grid.nx;
    const size_t bytes = (size_t)plane_size * topo_dtype_size(map->dtype);
    void *plane = topo_alloc(run, TOPO_HOST, 1, bytes);
    for (int64_t sample = 0; sample < SAMPLED_PLANES; sample++) {
        const int64_t z = sample * (grid.nz - 1) / (SAMPLED_PLANES - 1);
        TOPO_TRY(topo_download(run, plane, (char *)map->data + (size_t)z * bytes, bytes));
#pragma omp parallel for
        for (int64_t i = 0; i < plane_size; i++) {
            const answers all = expected_at(grid, z * plane_size + i);
            const int64_t expected = kind == LABELS ? all.label : kind == DISTANCES ? all.distance : all.nearest;
            if (topo_double_at(plane, map->dtype, i) != (double)expected)
                topo_fail(run, TOPO_INTERNAL, "voxel %" PRId64 " has %g, not %" PRId64, z * plane_size + i,
                          topo_double_at(plane, map->dtype, i), expected);
        }
    }
    topo_free(run, map->data);
    return topo_run_status(run);
}

static topo_status check_regions(topo_run *run, const topo_components *components, topo_grid grid) {
    topo_regions regions;
    TOPO_TRY(topo_components_measure(run, components, 1, NULL, &regions));
    TOPO_TRY(topo_array_to_host(run, &regions.voxels));
    int64_t missing = (grid.nz - topo_ceil_div(grid.nz, PERIOD)) * (grid.ny - topo_ceil_div(grid.ny, PERIOD)) *
                      (grid.nx - topo_ceil_div(grid.nx, PERIOD));
    for (int64_t row = 0; row < components->count; row++)
        missing -= ((const int64_t *)regions.voxels.data)[row];
    if (missing || components->count != cubes_along(grid.nz) * cubes_along(grid.ny) * cubes_along(grid.nx))
        return topo_fail(run, TOPO_INTERNAL, "%" PRId64 " regions miss %" PRId64 " voxels", components->count, missing);
    return TOPO_OK;
}

/* The cubes alone have the Euler characteristic of as many points. A mask makes the GPU take its general kernel. */
static topo_status check_curve(topo_run *run, const topo_array *values, bool masked) {
    topo_source source = topo_source_of_array(values);
    const topo_image image = {.values = &source, .mask = masked ? &source : NULL};
    const int64_t cubes = cubes_along(source.grid.nz) * cubes_along(source.grid.ny) * cubes_along(source.grid.nx);
    topo_ecc_curve curve;
    TOPO_TRY(topo_ecc(run, &image, &(topo_ecc_options){.filtration = TOPO_SUPERLEVEL}, &curve));
    TOPO_TRY(topo_array_to_host(run, &curve.euler));
    const int64_t euler = curve.euler.shape[0] ? *(const int64_t *)curve.euler.data : 0;
    if (euler != cubes)
        return topo_fail(run, TOPO_INTERNAL, "the curve starts at %" PRId64 ", not %" PRId64, euler, cubes);
    return TOPO_OK;
}

static topo_status check_all(topo_run *run, topo_grid grid) {
    topo_slab slab = {0};
    topo_bitmap bitmap;
    topo_components components;
    topo_array labels, distance, nearest;
    TOPO_TRY(make_lattice(run, grid, &slab.values));
    TOPO_TRY(check_curve(run, &slab.values, false));
    TOPO_TRY(check_curve(run, &slab.values, true));
    TOPO_TRY(topo_bitmap_pack(run, &slab, topo_foreground_nonzero(TOPO_U8), &bitmap));
    TOPO_TRY(topo_components_find(run, &bitmap, &(topo_label_options){0}, &components));
    TOPO_TRY(topo_components_paint(run, &components, &labels));
    TOPO_TRY(check_map(run, &labels, LABELS));
    TOPO_TRY(check_regions(run, &components, grid));
    topo_components_free(run, &components);
    topo_free(run, slab.values.data);

    const topo_distance_options options = {.spacing = {1, 1, 1}};
    TOPO_TRY(topo_distance(run, &bitmap, &options, &distance, NULL));
    TOPO_TRY(check_map(run, &distance, DISTANCES));
    puts("curves, labels, regions and distances are right");
    TOPO_TRY(topo_distance(run, &bitmap, &options, NULL, &nearest));
    return check_map(run, &nearest, NEAREST);
}

static topo_status check_and_report(topo_run *run, char **sides) {
    topo_grid grid = {1627, 1631, 1632};
    if (sides[0])
        grid = (topo_grid){strtoll(sides[0], NULL, 10), strtoll(sides[1], NULL, 10), strtoll(sides[2], NULL, 10)};
    const int64_t voxels = topo_shape_count(3, (int64_t[]){grid.nz, grid.ny, grid.nx});
    if (topo_min(grid.nz, topo_min(grid.ny, grid.nx)) < 2 || voxels < 0)
        return topo_fail(run, TOPO_INVALID, "the sides must be 2 or more, and their product must fit 64 bits");
    TOPO_TRY(check_all(run, grid));
    printf("%" PRId64 " voxels on %s: all right; peak %.1f GiB\n", voxels, topo_run_facts(run)->name,
           (double)topo_run_peak(run, TOPO_DEVICE) / 0x1p30);
    return TOPO_OK;
}

int main(int argc, char **argv) {
    if ((argc == 2 || argc == 5) && (strcmp(argv[1], "cuda") == 0 || strcmp(argv[1], "cpu") == 0))
        return run_program(strcmp(argv[1], "cuda") == 0 ? TOPO_CUDA : TOPO_CPU, check_and_report, argv + 2);
    fputs("usage: bench-large_volume cuda|cpu [NZ NY NX]\n", stderr);
    return 2;
}
