#include <math.h>

#include "tests/unit/support.h"
#include "topo/distance.h"

/* Their squared ratios are short in binary, so the reference finds ties exactly; the last is not. */
static const double spacings[][3] = {{1, 1, 1}, {2, 0.5, 0.5}, {0.5, 0.75, 1.25}, {4096, 1, 8192}, {3.3, 0.7, 0.41}};
#define SPACING_COUNT ((int)(sizeof spacings / sizeof *spacings))

typedef struct {
    int64_t site; /* -1 for none */
    double distance;
} nearest_site;

static double distance_between(topo_grid grid, const double spacing[3], int64_t one, int64_t other) {
    const int64_t dz = one / grid.nx / grid.ny - other / grid.nx / grid.ny;
    const int64_t dy = one / grid.nx % grid.ny - other / grid.nx % grid.ny, dx = one % grid.nx - other % grid.nx;
    const double z = spacing[0] * (double)dz, y = spacing[1] * (double)dy, x = spacing[2] * (double)dx;
    return sqrt(z * z + y * y + x * x);
}

static nearest_site search_all(topo_grid grid, const double spacing[3], const uint8_t *image, bool value,
                               int64_t voxel) {
    nearest_site best = {-1, INFINITY};
    for (int64_t site = 0; site < grid.nz * grid.ny * grid.nx; site++) {
        const double distance = (image[site] != 0) == value ? distance_between(grid, spacing, voxel, site) : INFINITY;
        if (distance < best.distance)
            best = (nearest_site){site, distance};
    }
    return best;
}

/* Long enough along one axis for several words, several levels of anchors, or searches that anchors share. */
static topo_array random_mask(topo_run *run, int ndim) {
    int64_t shape[3] = {1 + random_below(4), 1 + random_below(5), 1 + random_below(6)};
    shape[2 - random_below(ndim)] = 1 + random_below(random_below(4) ? 70 : random_below(2) ? 300 : 1800);
    shape[2 - random_below(ndim)] += random_below(3) ? 0 : 14;
    topo_array mask;
    assert_ok(run, topo_array_alloc(run, TOPO_HOST, TOPO_U8, ndim, shape + 3 - ndim, &mask));
    const double density = pow(0.002, random_unit());
    const bool rare = random_below(2);
    for (int64_t i = 0; i < topo_array_count(&mask); i++)
        ((uint8_t *)mask.data)[i] = (random_unit() < density) == rare;
    return mask;
}

static void transform(topo_run *run, topo_array mask, const topo_distance_options *options, topo_array *distance,
                      topo_array *nearest) {
    topo_bitmap bitmap;
    assert_ok(run, topo_array_to_device(run, &mask));
    assert_ok(run, topo_bitmap_pack(run, &(topo_slab){.values = mask}, topo_foreground_nonzero(TOPO_U8), &bitmap));
    assert_ok(run, topo_distance(run, &bitmap, options, distance, nearest));
    assert_ok(run, topo_array_to_host(run, distance));
    if (nearest)
        assert_ok(run, topo_array_to_host(run, nearest));
}

static bool is_close(double found, double expected) {
    return expected == 0 ? found == 0 && !signbit(found)
                         : found == expected || (isfinite(expected) && fabs(found - expected) <= 3e-7 * fabs(expected));
}

static void check_against_search(topo_run *run, int ndim, bool batch, int spacing_index) {
    const topo_array mask = random_mask(run, ndim);
    const double *spacing = spacings[spacing_index];
    const int axes = batch ? 2 : ndim;
    topo_distance_options options = {.to = (topo_distance_target)random_below(3), .batch = batch};
    for (int axis = 0; axis < axes; axis++)
        options.spacing[axis] = spacing[3 - axes + axis];
    topo_array distance, nearest = {0};
    transform(run, mask, &options, &distance, random_below(2) ? &nearest : NULL);

    topo_grid grid = topo_array_grid(&mask);
    grid.nz = batch ? 1 : grid.nz;
    const int64_t size = grid.nz * grid.ny * grid.nx, voxels = topo_array_count(&mask);
    for (int64_t i = 0; i < voxels; i += 1 + random_below(1 + voxels / 150)) {
        const uint8_t *image = (const uint8_t *)mask.data + i / size * size;
        const bool negative = options.to == TOPO_TO_OTHER_SIDE && image[i % size];
        const bool value = options.to != TOPO_TO_BACKGROUND && !negative;
        const nearest_site expected = search_all(grid, spacing, image, value, i % size);
        ck_assert(is_close(((float *)distance.data)[i], negative ? -expected.distance : expected.distance));
        if (nearest.data)
            ck_assert_uint_eq(((uint32_t *)nearest.data)[i], (uint32_t)expected.site);
    }
}

START_TEST(distances_and_sites_equal_a_full_search) {
    topo_run *run = test_run();
    for (int trial = 0; trial < 16; trial++) {
        check_against_search(run, _i % 3 ? 3 : 2, _i % 3 == 2, _i / 3);
        topo_run_reset(run);
    }
}

/* Squares past 2^32, rows longer than a warp's worth of words, and searches so long that they look for a cancel. */
START_TEST(long_lines_stay_exact) {
    topo_run *run = test_run();
    const int64_t shapes[3][3] = {{1, 2, 100001}, {1, 100001, 2}, {100001, 1, 2}};
    topo_array mask, distance, nearest;
    assert_ok(run, topo_array_alloc(run, TOPO_HOST, TOPO_U8, 3, shapes[_i], &mask));
    const int64_t voxels = topo_array_count(&mask), sites[2] = {3, 170000};
    memset(mask.data, 1, (size_t)voxels);
    ((uint8_t *)mask.data)[sites[0]] = ((uint8_t *)mask.data)[sites[1]] = 0;
    transform(run, mask, &(topo_distance_options){.spacing = {1, 1, 1}}, &distance, &nearest);
    int64_t wrong = 0;
    for (int64_t i = 0; i < voxels; i++) {
        const double first = distance_between(topo_array_grid(&mask), spacings[0], i, sites[0]);
        const double second = distance_between(topo_array_grid(&mask), spacings[0], i, sites[1]);
        wrong += ((float *)distance.data)[i] != (float)fmin(first, second) ||
                 ((uint32_t *)nearest.data)[i] != sites[second < first];
    }
    ck_assert_int_eq(wrong, 0);
}

static topo_status draw_diagram(topo_run *run, float *values, topo_site_names names, topo_array *labels) {
    topo_slab slab = {.values = {values, TOPO_F32, TOPO_HOST, 2, {2, 7}}};
    TOPO_TRY(topo_array_to_device(run, &slab.values));
    TOPO_TRY(topo_voronoi(run, &slab, names, spacings[0], labels, NULL));
    return topo_array_to_host(run, labels);
}

START_TEST(sites_are_named_three_ways) {
    topo_run *run = test_run();
    float values[] = {9, 0, 0, 0, 0, 5, 0, /**/ 0, 4, 0, 0, 0, 0, 0};
    const uint32_t expected[3][14] = {
        [TOPO_SITES_VALUES] = {9, 9, 4, 5, 5, 5, 5, /**/ 9, 4, 4, 4, 5, 5, 5},
        [TOPO_SITES_COMPONENTS] = {1, 1, 1, 2, 2, 2, 2, /**/ 1, 1, 1, 1, 2, 2, 2},
        [TOPO_SITES_VOXELS] = {1, 1, 3, 2, 2, 2, 2, /**/ 1, 3, 3, 3, 2, 2, 2},
    };
    topo_array labels;
    assert_ok(run, draw_diagram(run, values, (topo_site_names)_i, &labels));
    ck_assert_mem_eq(labels.data, expected[_i], sizeof expected[_i]);
}

START_TEST(a_diagram_needs_a_site_with_a_label) {
    const float unfit[] = {0, -1, 1.5F, 0x1p32F};
    float values[14] = {[8] = unfit[_i]};
    topo_array labels;
    ck_assert_int_eq(draw_diagram(test_run(), values, TOPO_SITES_VALUES, &labels), TOPO_INVALID);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, distances_and_sites_equal_a_full_search, 0, 3 * SPACING_COUNT);
    tcase_add_loop_test(tests, long_lines_stay_exact, 0, 3);
    tcase_add_loop_test(tests, sites_are_named_three_ways, 0, 3);
    tcase_add_loop_test(tests, a_diagram_needs_a_site_with_a_label, 0, 4);
}
