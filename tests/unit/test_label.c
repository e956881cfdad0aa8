#include <math.h>

#include "tests/unit/label_reference.h"
#include "tests/unit/support.h"
#include "topo/label.h"
#include "topo/values.h"

static const int connectivities[2][3] = {{4, 8}, {6, 18, 26}};

static topo_array random_image(topo_run *run, topo_dtype dtype, int ndim, int distinct) {
    const int64_t nx = random_below(3) ? 1 + random_below(100) : 32 * (1 + random_below(3));
    const int64_t shape[3] = {1 + random_below(7), 1 + random_below(ndim == 2 ? 40 : 9), nx};
    return random_array(run, dtype, ndim, shape + 3 - ndim, distinct);
}

/* Runs of random length, so that some span whole words. */
static uint8_t *random_flags(topo_run *run, int64_t count, double density) {
    uint8_t *flags = topo_alloc(run, TOPO_HOST, count, 1);
    const int64_t stickiness = random_below(3) ? 1 : 1 + random_below(40);
    for (int64_t i = 0; i < count; i++)
        flags[i] = i && random_below(stickiness) ? flags[i - 1] : random_unit() < density;
    return flags;
}

static topo_slab slab_of(topo_run *run, topo_array image, uint8_t *inside) {
    topo_array flags = topo_vector(inside, TOPO_U8, TOPO_HOST, inside ? topo_array_count(&image) : 0);
    assert_ok(run, topo_array_to_device(run, &image));
    assert_ok(run, topo_array_to_device(run, &flags));
    return (topo_slab){.values = image, .inside = inside ? flags.data : NULL};
}

static const void *on_host(topo_run *run, topo_array array) {
    assert_ok(run, topo_array_to_host(run, &array));
    return array.data;
}

typedef struct {
    topo_array image;
    topo_components components;
    uint32_t *expected;
} labelled;

/* Labels a random foreground, and checks the map against a flood fill. */
static labelled label_randomly(topo_run *run, int ndim, bool by_value, int64_t min_size) {
    labelled made = {.image =
                         random_image(run, (topo_dtype)random_below(TOPO_DTYPE_COUNT), ndim, 1 + (int)random_below(3))};
    const int64_t voxels = topo_array_count(&made.image);
    const int reach = 1 + (int)random_below(ndim);
    uint8_t *foreground = random_flags(run, voxels, random_below(8) ? pow(random_unit(), ndim - 1) : random_below(2));
    const topo_slab slab = slab_of(run, made.image, foreground);
    const topo_label_options options = {connectivities[ndim - 2][reach - 1], by_value ? &slab.values : NULL, min_size};
    topo_bitmap bitmap;
    topo_array labels;
    assert_ok(run, topo_bitmap_pack(run, &slab, (topo_foreground){1, 0, false}, &bitmap));
    assert_ok(run, topo_components_find(run, &bitmap, &options, &made.components));
    assert_ok(run, topo_components_paint(run, &made.components, &labels));
    made.expected = topo_alloc(run, TOPO_HOST, voxels, sizeof *made.expected);
    ck_assert_int_eq(made.components.count, flood_fill(bitmap.grid, foreground, by_value ? &made.image : NULL, reach,
                                                       min_size, made.expected));
    ck_assert_mem_eq(on_host(run, labels), made.expected, topo_array_bytes(&labels));
    return made;
}

START_TEST(labels_equal_a_flood_fill) {
    topo_run *run = test_run();
    for (int trial = 0; trial < 60; trial++) {
        label_randomly(run, 2 + _i % 2, _i / 2, trial % 3 ? 1 : 2 + random_below(12));
        topo_run_reset(run);
    }
}

START_TEST(the_bitmap_follows_the_rule_and_the_mask) {
    topo_run *run = test_run();
    const topo_dtype dtype = (topo_dtype)_i;
    for (int trial = 0; trial < 12; trial++) {
        const topo_array image = random_image(run, dtype, 2 + trial % 2, 6);
        const int64_t voxels = topo_array_count(&image);
        memset(image.data, 0, topo_array_bytes(&image) / (size_t)voxels * (size_t)(voxels / 4));
        uint8_t *inside = trial % 3 ? NULL : random_flags(run, voxels, 0.7);
        const double threshold = trial % 4 == 1 ? -1e30 : 200 * random_unit() - 100;
        topo_foreground rule = trial % 4 ? topo_foreground_above(dtype, threshold) : topo_foreground_nonzero(dtype);
        rule.invert = random_below(2);
        const topo_slab slab = slab_of(run, image, inside);
        topo_bitmap bitmap;
        assert_ok(run, topo_bitmap_pack(run, &slab, rule, &bitmap));
        const int64_t word_count = voxels / bitmap.grid.nx * bitmap.row_words;
        uint32_t *expected = topo_alloc_zeroed(run, TOPO_HOST, word_count, sizeof *expected);
        for (int64_t i = 0; i < voxels; i++) {
            const double value = topo_double_at(image.data, dtype, i);
            const int64_t x = i % bitmap.grid.nx;
            if ((trial % 4 ? value > threshold : value != 0) != rule.invert && (!inside || inside[i]))
                expected[i / bitmap.grid.nx * bitmap.row_words + x / 32] |= 1U << x % 32;
        }
        ck_assert_mem_eq(on_host(run, topo_vector(bitmap.words, TOPO_U32, TOPO_DEVICE, word_count)), expected,
                         (size_t)word_count * sizeof *expected);
    }
}

START_TEST(no_split_beats_otsus) {
    topo_run *run = test_run();
    const topo_array image = random_array(run, (topo_dtype)_i, 2, (int64_t[]){23, 50}, 2 + (int)random_below(30));
    const int64_t voxels = topo_array_count(&image);
    uint8_t *inside = random_flags(run, voxels, 0.8);
    inside[0] = 1;
    const topo_slab slab = slab_of(run, image, inside);
    topo_foreground rule;
    assert_ok(run, topo_foreground_otsu(run, &slab, &rule));
    const long double found = split_variance(&image, inside, rule.last_key);
    bool occurs = false;
    for (int64_t i = 0; i < voxels; i++) {
        const uint64_t key = topo_key_at(image.data, image.dtype, i);
        occurs |= inside[i] && key == rule.last_key;
        if (i < 200)
            ck_assert(split_variance(&image, inside, key) <= found * (1 + 1e-12L));
    }
    ck_assert(occurs);
}

START_TEST(otsu_takes_the_lower_of_two_equal_splits) {
    topo_run *run = test_run();
    int32_t values[] = {7, 9, 11, 11, 9, 7};
    uint8_t nothing[6] = {0};
    const topo_array image = {values, TOPO_I32, TOPO_HOST, 2, {2, 3}};
    topo_slab slab = slab_of(run, image, NULL);
    topo_foreground rule;
    assert_ok(run, topo_foreground_otsu(run, &slab, &rule));
    ck_assert(topo_double_of_key(TOPO_I32, rule.last_key) == 7);
    slab = slab_of(run, image, nothing);
    ck_assert_int_eq(topo_foreground_otsu(run, &slab, &rule), TOPO_INVALID);
}

static void check_region(const labelled *made, const topo_regions *regions, const float *intensity, int64_t row) {
    const topo_array *image = &made->image;
    int64_t voxels = 0, samples = 0, low[3] = {INT64_MAX, INT64_MAX, INT64_MAX}, high[3] = {0}, sum[3] = {0};
    double total = 0;
    float minimum = NAN, maximum = NAN;
    for (int64_t i = 0; i < topo_array_count(image); i++) {
        if (made->expected[i] != row + 1)
            continue;
        voxels++;
        for (int64_t axis = image->ndim - 1, rest = i; axis >= 0; rest /= image->shape[axis--]) {
            const int64_t at = rest % image->shape[axis];
            sum[axis] += at;
            low[axis] = at < low[axis] ? at : low[axis];
            high[axis] = at > high[axis] ? at : high[axis];
        }
        samples += !isnan(intensity[i]);
        total += isnan(intensity[i]) ? 0 : intensity[i];
        minimum = fminf(minimum, intensity[i]);
        maximum = fmaxf(maximum, intensity[i]);
    }
    ck_assert_int_eq(((uint32_t *)regions->label.data)[row], row + 1);
    ck_assert_int_eq(((int64_t *)regions->voxels.data)[row], voxels);
    ck_assert(((double *)regions->volume.data)[row] == 0.75 * (double)voxels);
    for (int axis = 0; axis < image->ndim; axis++) {
        ck_assert_int_eq(((int64_t *)regions->low[axis].data)[row], low[axis]);
        ck_assert_int_eq(((int64_t *)regions->high[axis].data)[row], high[axis]);
        ck_assert(((double *)regions->centroid[axis].data)[row] == (double)sum[axis] / (double)voxels);
    }
    const double found[3] = {((double *)regions->mean.data)[row], ((float *)regions->minimum.data)[row],
                             ((float *)regions->maximum.data)[row]};
    if (samples)
        ck_assert(found[0] == total / (double)samples && found[1] == minimum && found[2] == maximum);
    else
        ck_assert(isnan(found[0]) && isnan(found[1]) && isnan(found[2]));
}

START_TEST(regions_equal_sums_over_voxels) {
    topo_run *run = test_run();
    const labelled made = label_randomly(run, 2 + _i % 2, _i % 3 == 0, 1 + _i % 5 / 3);
    topo_array intensity;
    assert_ok(run, topo_array_alloc(run, TOPO_HOST, TOPO_F32, made.image.ndim, made.image.shape, &intensity));
    float *values = intensity.data;
    uint8_t *inside = random_flags(run, topo_array_count(&intensity), 0.8);
    for (int64_t i = 0; i < topo_array_count(&intensity); i++)
        values[i] = inside[i] ? (float)(random_below(2000) - 1000) / 4 : NAN;
    topo_regions regions;
    const topo_slab slab = slab_of(run, intensity, inside);
    assert_ok(run, topo_components_measure(run, &made.components, 0.75, &slab, &regions));
    topo_array *columns[] = {
        &regions.label, &regions.voxels, &regions.volume, &regions.mean, &regions.minimum, &regions.maximum, NULL};
    for (size_t i = 0; columns[i]; i++)
        topo_array_to_host(run, columns[i]);
    for (int axis = 0; axis < made.image.ndim; axis++) {
        topo_array_to_host(run, &regions.low[axis]);
        topo_array_to_host(run, &regions.high[axis]);
        assert_ok(run, topo_array_to_host(run, &regions.centroid[axis]));
    }
    ck_assert_int_eq(regions.label.shape[0], made.components.count);
    for (int64_t row = 0; row < made.components.count; row++)
        check_region(&made, &regions, values, row);
}

/* Large enough for threads to race, in flat, deep, wide and tall shapes. Densities are near those at which components
 * span the image; with values, runs are too many for a GPU block's shared memory. */
static const struct {
    int64_t shape[3];
    int reach;
    double density;
    bool by_value;
} races[] = {
    {{1, 900, 700}, 1, 0.6}, {{1, 900, 700}, 2, 0.42}, {{1, 500, 700}, 2, 0.95, true}, {{60, 70, 99}, 1, 0.32},
    {{60, 70, 99}, 2, 0.14}, {{90, 70, 99}, 3, 0.1},   {{1, 5, 70001}, 2, 0.6},        {{1, 70001, 5}, 2, 0.8},
};

START_TEST(racing_threads_give_the_same_labels) {
    topo_run *run = test_run();
    const int ndim = races[_i].shape[0] > 1 ? 3 : 2, reach = races[_i].reach;
    topo_array image, labels;
    assert_ok(run, topo_array_alloc(run, TOPO_HOST, TOPO_U8, ndim, races[_i].shape + 3 - ndim, &image));
    const int64_t voxels = topo_array_count(&image);
    for (int64_t i = 0; i < voxels; i++)
        ((uint8_t *)image.data)[i] = random_unit() < races[_i].density ? (uint8_t)(1 + random_below(2)) : 0;
    const topo_slab slab = slab_of(run, image, NULL);
    const topo_label_options options = {connectivities[ndim - 2][reach - 1], races[_i].by_value ? &slab.values : NULL,
                                        .labels = &labels};
    topo_bitmap bitmap;
    topo_components components;
    assert_ok(run, topo_bitmap_pack(run, &slab, topo_foreground_nonzero(TOPO_U8), &bitmap));
    assert_ok(run, topo_components_find(run, &bitmap, &options, &components));
    uint32_t *expected = topo_alloc(run, TOPO_HOST, voxels, sizeof *expected);
    ck_assert_int_eq(components.count,
                     flood_fill(bitmap.grid, image.data, options.values ? &image : NULL, reach, 1, expected));
    ck_assert(memcmp(on_host(run, labels), expected, topo_array_bytes(&labels)) == 0);
}

START_TEST(a_connectivity_of_the_other_dimension_is_refused) {
    topo_run *run = test_run();
    const topo_slab slab = slab_of(run, random_image(run, TOPO_U8, _i, 2), NULL);
    topo_bitmap bitmap;
    topo_components components;
    assert_ok(run, topo_bitmap_pack(run, &slab, topo_foreground_nonzero(TOPO_U8), &bitmap));
    const topo_label_options options = {.connectivity = _i == 2 ? 26 : 8};
    ck_assert_int_eq(topo_components_find(run, &bitmap, &options, &components), TOPO_INVALID);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, labels_equal_a_flood_fill, 0, 4);
    tcase_add_loop_test(tests, the_bitmap_follows_the_rule_and_the_mask, 0, TOPO_DTYPE_COUNT);
    tcase_add_loop_test(tests, no_split_beats_otsus, 0, TOPO_DTYPE_COUNT);
    tcase_add_test(tests, otsu_takes_the_lower_of_two_equal_splits);
    tcase_add_loop_test(tests, regions_equal_sums_over_voxels, 0, 30);
    tcase_add_loop_test(tests, racing_threads_give_the_same_labels, 0, sizeof races / sizeof *races);
    tcase_add_loop_test(tests, a_connectivity_of_the_other_dimension_is_refused, 2, 4);
}
