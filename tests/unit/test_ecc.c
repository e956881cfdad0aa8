#include <math.h>

#include "tests/unit/support.h"
#include "topo/ecc.h"
#include "topo/values.h"

typedef struct {
    topo_array values, mask;
    topo_ecc_options options;
} example;

/* Whether the voxel has entered when the filtration reaches a key or, if `threshold` is not NaN, that number. */
static bool has_entered(const example *input, int64_t voxel, uint64_t key, double threshold) {
    if (input->mask.data && !((const uint8_t *)input->mask.data)[voxel])
        return false;
    const bool rising = input->options.filtration == TOPO_SUBLEVEL;
    const topo_dtype dtype = input->values.dtype;
    if (isnan(threshold)) {
        const uint64_t own = topo_key_at(input->values.data, dtype, voxel);
        return rising ? own <= key : own >= key;
    }
    const long double value = dtype == TOPO_U64   ? (long double)((const uint64_t *)input->values.data)[voxel]
                              : dtype == TOPO_I64 ? (long double)((const int64_t *)input->values.data)[voxel]
                                                  : topo_double_at(input->values.data, dtype, voxel);
    return rising ? value <= threshold : value >= threshold;
}

/* Counts every cell of the complex. Cell coordinates are doubled: odd ones lie on voxels, even ones between. */
static int64_t count_cells(const example *input, int64_t item, uint64_t key, double threshold) {
    const topo_grid grid = topo_array_grid(&input->values);
    const int64_t side[3] = {input->options.batch ? 1 : grid.nz, grid.ny, grid.nx};
    const bool top_cells = input->options.construction == TOPO_CONSTRUCTION_T;
    int64_t euler = 0;
    for (int64_t cell = 0; cell < (2 * side[0] + 1) * (2 * side[1] + 1) * (2 * side[2] + 1); cell++) {
        const int64_t x = cell % (2 * side[2] + 1), y = cell / (2 * side[2] + 1) % (2 * side[1] + 1);
        const int64_t z = cell / (2 * side[2] + 1) / (2 * side[1] + 1);
        bool any = false, all = true;
        for (int64_t vz = (z + 1) / 2 - 1; vz <= z / 2; vz++)
            for (int64_t vy = (y + 1) / 2 - 1; vy <= y / 2; vy++)
                for (int64_t vx = (x + 1) / 2 - 1; vx <= x / 2; vx++) {
                    const bool in = vz >= 0 && vz < side[0] && vy >= 0 && vy < side[1] && vx >= 0 && vx < side[2] &&
                                    has_entered(input, ((item + vz) * side[1] + vy) * side[2] + vx, key, threshold);
                    any |= in;
                    all &= in;
                }
        const int64_t on_voxels = z % 2 + y % 2 + x % 2, dimension = top_cells ? on_voxels : 3 - on_voxels;
        euler += (top_cells ? any : all) ? 1 - 2 * (dimension % 2) : 0;
    }
    return euler;
}

static topo_status compute(topo_run *run, const example *input, topo_nonfinite nonfinite, topo_ecc_curve *curve) {
    topo_source values = topo_source_of_array(&input->values), mask = topo_source_of_array(&input->mask);
    const topo_image image = {.values = &values, .mask = input->mask.data ? &mask : NULL, .nonfinite = nonfinite};
    TOPO_TRY(topo_ecc(run, &image, &input->options, curve));
    if (input->options.batch)
        topo_array_to_host(run, &curve->item);
    topo_array_to_host(run, &curve->threshold);
    return topo_array_to_host(run, &curve->euler);
}

/* The first key of the image that comes after `key` in the filtration, or the very first. */
static bool next_key(const example *input, bool started, uint64_t *key) {
    const uint64_t flip = input->options.filtration == TOPO_SUPERLEVEL ? UINT64_MAX : 0, last = *key ^ flip;
    bool found = false;
    for (int64_t i = 0; i < topo_array_count(&input->values); i++) {
        const uint64_t place = topo_key_at(input->values.data, input->values.dtype, i) ^ flip;
        if ((!started || place > last) && (!found || place < (*key ^ flip))) {
            *key = place ^ flip;
            found = true;
        }
    }
    return found;
}

static void check_row(const example *input, const topo_ecc_curve *curve, int64_t row, int64_t item, int64_t euler) {
    ck_assert_int_lt(row, curve->euler.shape[0]);
    ck_assert_int_eq(((const int64_t *)curve->euler.data)[row], euler);
    if (input->options.batch)
        ck_assert_int_eq(((const int32_t *)curve->item.data)[row], item);
}

static void check_against_cells(topo_run *run, const example *input) {
    topo_ecc_curve curve;
    assert_ok(run, compute(run, input, TOPO_NONFINITE_REFUSE, &curve));
    int64_t row = 0;
    for (int64_t item = 0; item < (input->options.batch ? input->values.shape[0] : 1); item++) {
        for (int64_t i = 0; i < input->options.threshold_count; i++) {
            check_row(input, &curve, row, item, count_cells(input, item, 0, input->options.thresholds[i]));
            ck_assert_double_eq(((const double *)curve.threshold.data)[row++], input->options.thresholds[i]);
        }
        uint64_t key = 0;
        int64_t before = 0;
        for (bool started = false; !input->options.threshold_count && next_key(input, started, &key); started = true) {
            const int64_t euler = count_cells(input, item, key, NAN);
            if (euler != before) {
                check_row(input, &curve, row, item, euler);
                ck_assert_uint_eq(topo_key_at(curve.threshold.data, input->values.dtype, row++), key);
            }
            before = euler;
        }
    }
    ck_assert_int_eq(curve.euler.shape[0], row);
}

static example random_example(topo_run *run, topo_dtype dtype, int ndim, const int64_t *shape, int distinct) {
    example input = {.values = random_array(run, dtype, ndim, shape, distinct)};
    input.options.construction = random_below(2) ? TOPO_CONSTRUCTION_T : TOPO_CONSTRUCTION_V;
    input.options.filtration = random_below(2) ? TOPO_SUBLEVEL : TOPO_SUPERLEVEL;
    input.options.batch = ndim == 3 && random_below(4) == 0;
    const int64_t count = topo_array_count(&input.values);
    if (random_below(3) == 0) {
        assert_ok(run, topo_array_alloc(run, TOPO_HOST, TOPO_U8, ndim, shape, &input.mask));
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)input.mask.data)[i] = (uint8_t)random_below(5);
    }
    if (random_below(3) == 0) {
        input.options.threshold_count = 1 + random_below(6);
        double *thresholds = topo_alloc(run, TOPO_HOST, input.options.threshold_count, sizeof *thresholds);
        for (int64_t i = 0; i < input.options.threshold_count; i++) {
            const double nudges[] = {0, 0, 0.5, -0.5, 1e300, -1e300};
            thresholds[i] =
                topo_double_at(input.values.data, dtype, random_below(count)) / (1 + (double)random_below(2));
            thresholds[i] += fabs(thresholds[i]) < 1e300 ? nudges[random_below(6)] : 0;
        }
        input.options.thresholds = thresholds;
    }
    return input;
}

START_TEST(curves_equal_cell_counts) {
    topo_run *run = test_run();
    for (int trial = 0; trial < 24; trial++) {
        const int64_t shape[3] = {1 + random_below(trial % 4 ? 5 : 19), 1 + random_below(6), 1 + random_below(9)};
        const int ndim = 2 + (int)random_below(2);
        const example input = random_example(run, (topo_dtype)_i, ndim, shape + 3 - ndim, 1 + (int)random_below(9));
        check_against_cells(run, &input);
        topo_run_reset(run);
    }
}
END_TEST

START_TEST(images_of_many_patches_equal_cell_counts) {
    topo_run *run = test_run();
    for (int trial = 0; trial < 3; trial++) {
        const int64_t shape[3] = {1 + random_below(4), 6 + random_below(9), 29 + random_below(34)};
        const example input = random_example(run, (topo_dtype)_i, 3, shape, 4);
        check_against_cells(run, &input);
    }
}
END_TEST

START_TEST(evenly_spaced_thresholds_equal_cell_counts) {
    topo_run *run = test_run();
    example input = random_example(run, _i % 2 ? TOPO_I16 : TOPO_F32, 2, (const int64_t[]){9, 11}, 1);
    input.options.filtration = _i / 2 ? TOPO_SUPERLEVEL : TOPO_SUBLEVEL;
    double thresholds[41];
    for (int i = 0; i < 41; i++)
        thresholds[i] = 0.7 * (i - 20);
    for (int i = 0; i < 99; i++) {
        uint64_t key; /* on a threshold or just beside it, also past both ends */
        topo_key_at_most(input.values.dtype, 0.7 * (double)(random_below(47) - 23), &key);
        topo_store_key(input.values.data, input.values.dtype, i, key + (uint64_t)random_below(2));
    }
    input.options.thresholds = thresholds;
    input.options.threshold_count = 41;
    check_against_cells(run, &input);
}
END_TEST

START_TEST(rows_of_packed_bytes_equal_cell_counts) {
    topo_run *run = test_run();
    for (int trial = 0; trial < 60; trial++) {
        const int64_t shape[3] = {1 + random_below(5), 1 + random_below(5), 16 * (1 + random_below(3))};
        const int ndim = 2 + (int)random_below(2);
        const example input = random_example(run, trial % 2 ? TOPO_U8 : TOPO_I8, ndim, shape + 3 - ndim, 6);
        check_against_cells(run, &input);
        topo_run_reset(run);
    }
}
END_TEST

START_TEST(a_small_budget_gives_the_same_curve) {
    static const int64_t shapes[][3] = {{90, 32, 48}, {3, 300, 160}, {1, 3, 40000}, {1, 900, 160}};
    topo_run *run = test_run(), *small = test_run_with_budget((size_t)(topo_key_bits(_i) == 16 ? 1200 : 300) << 10);
    for (int trial = 0; trial < 4; trial++) {
        const example input = random_example(run, (topo_dtype)_i, 3, shapes[trial], 12);
        topo_ecc_curve whole, streamed;
        assert_ok(run, compute(run, &input, TOPO_NONFINITE_REFUSE, &whole));
        assert_ok(small, compute(small, &input, TOPO_NONFINITE_REFUSE, &streamed));
        ck_assert_int_eq(streamed.euler.shape[0], whole.euler.shape[0]);
        ck_assert_mem_eq(streamed.euler.data, whole.euler.data, topo_array_bytes(&whole.euler));
        ck_assert_mem_eq(streamed.threshold.data, whole.threshold.data, topo_array_bytes(&whole.threshold));
        topo_run_reset(run);
        topo_run_reset(small);
    }
}
END_TEST

START_TEST(an_exact_curve_past_the_budget_suggests_bins) {
    const example input = {.values = random_array(test_run(), TOPO_F64, 2, (const int64_t[]){300, 300}, 90000)};
    topo_run *small = test_run_with_budget(300 << 10);
    topo_ecc_curve curve;
    ck_assert_int_eq(compute(small, &input, TOPO_NONFINITE_REFUSE, &curve), TOPO_TOO_LARGE);
    ck_assert_ptr_nonnull(strstr(topo_run_message(small), "bins"));
}
END_TEST

START_TEST(nan_is_refused_or_a_hole_and_the_zeros_are_one_value) {
    topo_run *run = test_run();
    float ring[] = {0.0F, -0.0F, 0.0F, -0.0F, NAN, -0.0F, 0.0F, 1.0F, 0.0F};
    const example input = {.values = {ring, TOPO_F32, TOPO_HOST, 2, {3, 3}}};
    topo_ecc_curve curve;
    ck_assert_int_eq(compute(run, &input, TOPO_NONFINITE_REFUSE, &curve), TOPO_INVALID);
    topo_run_reset(run);
    assert_ok(run, compute(run, &input, TOPO_NONFINITE_MASK, &curve));
    ck_assert_int_eq(curve.euler.shape[0], 2);
    ck_assert_mem_eq(curve.threshold.data, ((const float[]){0, 1}), 2 * sizeof(float));
    ck_assert_mem_eq(curve.euler.data, ((const int64_t[]){1, 0}), 2 * sizeof(int64_t));
}
END_TEST

START_TEST(a_cancelled_run_stops) {
    topo_run *run = test_run();
    const example input = {.values = random_array(run, TOPO_U8, 2, (const int64_t[]){4, 4}, 3)};
    topo_ecc_curve curve;
    topo_run_cancel(run);
    ck_assert_int_eq(compute(run, &input, TOPO_NONFINITE_REFUSE, &curve), TOPO_CANCELLED);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, curves_equal_cell_counts, 0, TOPO_DTYPE_COUNT);
    tcase_add_loop_test(tests, images_of_many_patches_equal_cell_counts, 0, TOPO_DTYPE_COUNT);
    tcase_add_loop_test(tests, evenly_spaced_thresholds_equal_cell_counts, 0, 4);
    tcase_add_test(tests, rows_of_packed_bytes_equal_cell_counts);
    tcase_add_loop_test(tests, a_small_budget_gives_the_same_curve, 0, TOPO_DTYPE_COUNT);
    tcase_add_test(tests, an_exact_curve_past_the_budget_suggests_bins);
    tcase_add_test(tests, nan_is_refused_or_a_hole_and_the_zeros_are_one_value);
    tcase_add_test(tests, a_cancelled_run_stops);
}
