#include <math.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "rips/stages.h"
#include "tests/unit/rips_reference.h"
#include "tests/unit/support.h"

static const topo_rips_options plain = {.max_dim = 1, .modulus = 2, .threshold = INFINITY, .ratio = 1};

/* Any mixture of the paths that large inputs take. */
static rips_tuning random_tuning(void) {
    return (rips_tuning){.most_points_without_tree = random_below(2) ? 0 : INT32_MAX,
                         .most_points_without_forest = INT32_MAX,
                         .matrix_entries_per_edge = random_below(2) ? 0 : INT32_MAX,
                         .least_window = random_below(2) ? 1 + random_below(20) : 1000,
                         .least_part = random_below(2) ? 1 + random_below(8) : 1000,
                         .first_room = random_below(2) ? 1 : 1000,
                         .bars_sorted_at_once = 1 + random_below(40),
                         .slice_ms = random_below(2) ? 0 : 50,
                         .work_weight = random_below(4) ? 1 : 1 << 20};
}

static topo_rips_result barcode(topo_rips_input input, topo_rips_options options, rips_tuning tuning) {
    topo_rips_result result;
    assert_ok(test_run(), rips_with_tuning(test_run(), &input, 1, &options, &tuning, &result));
    return result;
}

static void assert_same_bars(topo_rips_result ours, topo_rips_result expected) {
    ck_assert_int_eq(ours.count, expected.count);
    for (int64_t i = 0; i < ours.count; i++) {
        const topo_rips_bar a = ours.bars[i], b = expected.bars[i];
        if (a.dim != b.dim || a.birth != b.birth || a.death != b.death)
            ck_abort_msg("bar %d is %d [%g, %g), not %d [%g, %g)", (int)i, a.dim, a.birth, a.death, b.dim, b.birth,
                         b.death);
    }
}

static void assert_located(topo_rips_result result, const float *matrix, int count) {
    for (const topo_rips_bar *bar = result.bars; bar < result.bars + result.count; bar++) {
        const int32_t *birth = bar->birth_edge, *death = bar->death_edge;
        if (bar->dim == 0 ? birth[0] != -1 : matrix[birth[0] * count + birth[1]] != bar->birth)
            ck_abort_msg("the birth of a bar is not its edge's length");
        if (isinf(bar->death) ? death[0] != -1 : matrix[death[0] * count + death[1]] != bar->death)
            ck_abort_msg("the death of a bar is not its edge's length");
    }
}

static float *new_matrix(int count) {
    return topo_alloc_zeroed(test_run(), TOPO_HOST, (int64_t)count * count, sizeof(float));
}

/* With ties, zeros and missing edges. Half have one long edge at each point, which makes spheres. */
static float *random_matrix(int count) {
    float *matrix = new_matrix(count);
    const int64_t distinct = random_below(2) ? 2 + random_below(8) : 100000;
    const bool gaps = random_below(4) == 0, spheres = random_below(2);
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++) {
            const float length = (float)(random_below(distinct) + (spheres && i / 2 == j / 2 ? distinct : 0));
            matrix[i * count + j] = matrix[j * count + i] = gaps && random_below(6) == 0 ? INFINITY : length;
        }
    }
    return matrix;
}

static topo_rips_input as_triangle(const float *matrix, int count) {
    float *lengths = new_matrix(count), *next = lengths;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            *next++ = matrix[i * count + j];
    return (topo_rips_input){TOPO_RIPS_TRIANGLE, count, .lengths = lengths};
}

/* Every entry of the matrix: loops, and each edge twice. */
static topo_rips_input as_edges(const float *matrix, int count) {
    uint32_t *ends = topo_alloc(test_run(), TOPO_HOST, (int64_t)count * count, 2 * sizeof *ends);
    for (int64_t entry = 0; entry < (int64_t)count * count; entry++) {
        ends[2 * entry] = (uint32_t)(entry / count);
        ends[2 * entry + 1] = (uint32_t)(entry % count);
    }
    return (topo_rips_input){TOPO_RIPS_EDGES, count, .lengths = matrix, .edge_count = (int64_t)count * count, ends};
}

static topo_rips_input random_points(int count, int dimensions, bool on_lattice) {
    double *coordinates = topo_alloc(test_run(), TOPO_HOST, (int64_t)count * dimensions, sizeof *coordinates);
    for (int i = 0; i < count * dimensions; i++)
        coordinates[i] = on_lattice ? 1 + (double)random_below(6) : random_unit() - 0.5;
    return (topo_rips_input){TOPO_RIPS_POINTS, count, dimensions, coordinates};
}

static float *distances_of(topo_rips_input points, topo_metric metric) {
    float *matrix = new_matrix((int)points.count);
    for (int64_t entry = 0; entry < points.count * points.count; entry++) {
        const double *a = points.coordinates + entry / points.count * points.dimensions;
        const double *b = points.coordinates + entry % points.count * points.dimensions;
        double squares = 0, sum = 0, largest = 0;
        for (int64_t axis = 0; axis < points.dimensions; axis++) {
            squares += (a[axis] - b[axis]) * (a[axis] - b[axis]);
            sum += fabs(a[axis] - b[axis]);
            largest = fmax(largest, fabs(a[axis] - b[axis]));
        }
        matrix[entry] = (float)(metric == TOPO_EUCLIDEAN ? sqrt(squares) : metric == TOPO_MANHATTAN ? sum : largest);
    }
    return matrix;
}

START_TEST(random_matrices_match_a_plain_reduction) {
    static const int most_points[] = {64, 22, 15, 12, 11, 12}, primes[] = {2, 3, 5, 251};
    topo_rips_options options = plain;
    options.max_dim = _i % 6;
    options.modulus = primes[random_below(4)];
    const int count = most_points[options.max_dim] - (int)random_below(random_below(4) ? 2 : 11);
    const float *matrix = random_matrix(count);
    if (random_below(3) == 0)
        options.threshold = matrix[random_below((int64_t)count * count)];
    const topo_rips_result expected = reference_rips(test_run(), matrix, count, &options);
    const topo_rips_result ours =
        barcode(random_below(2) ? as_triangle(matrix, count) : as_edges(matrix, count), options, random_tuning());
    assert_same_bars(ours, expected);
    assert_located(ours, matrix, count);
    ck_assert_int_eq(ours.conflicting_edges, 0);
}
END_TEST

START_TEST(points_give_the_bars_of_their_distances) {
    const int count = 33 + (int)random_below(100);
    const topo_rips_input points = random_points(count, 1 + (int)random_below(4), random_below(2));
    topo_rips_options options = plain;
    options.metric = (topo_metric)(_i % 3);
    const float *matrix = distances_of(points, options.metric);
    options.threshold = _i % 4 ? matrix[random_below((int64_t)count * count)] / 2 : 1000;
    const topo_rips_result ours = barcode(points, options, random_tuning());
    assert_same_bars(ours, barcode(as_triangle(matrix, count), options, rips_default_tuning));
    assert_located(ours, matrix, count);
}
END_TEST

/* On a lattice many edges tie, and many points are copies. */
START_TEST(a_forest_gives_the_components_of_all_distances) {
    const int count = 1 + (int)random_below(300);
    const topo_rips_input points = random_points(count, 1 + (int)random_below(4), _i % 2);
    topo_rips_options options = plain;
    options.max_dim = 0;
    options.metric = (topo_metric)(_i % 3);
    const float *matrix = distances_of(points, options.metric);
    options.threshold = _i % 4 < 2 ? INFINITY : matrix[random_below((int64_t)count * count)] / 4;
    rips_tuning tuning = random_tuning();
    tuning.most_points_without_forest = 0;
    const topo_rips_result ours = barcode(points, options, tuning);
    assert_same_bars(ours, barcode(as_triangle(matrix, count), options, rips_default_tuning));
    assert_located(ours, matrix, count);
}
END_TEST

START_TEST(components_and_copies_take_memory_that_follows_the_points) {
    enum { COUNT = 3000 };
    topo_rips_options options = plain;
    options.max_dim = _i;
    const topo_rips_input points = random_points(COUNT, 2, _i);
    topo_run *run = test_run_with_budget(2 << 20); /* a ninth of the distances */
    topo_rips_result result;
    assert_ok(run, topo_rips(run, &points, 1, &options, &result));
    ck_assert_int_eq(result.count, _i ? 6 * 6 + 5 * 5 : COUNT);
}
END_TEST

/* Too large for the reference, but large enough for long lunes and for threads that contend. */
START_TEST(the_order_of_points_and_the_path_taken_change_no_bar) {
    enum { COUNT = 44 };
    const float *matrix = _i % 2 ? random_matrix(COUNT) : distances_of(random_points(COUNT, 12, true), TOPO_MANHATTAN);
    float *reversed = new_matrix(COUNT);
    for (int entry = 0; entry < COUNT * COUNT; entry++)
        reversed[entry] = matrix[COUNT * COUNT - 1 - entry];
    topo_rips_options options = plain;
    options.max_dim = 2;
    options.modulus = _i < 2 ? 2 : 7;
    rips_tuning tuning = random_tuning();
    tuning.work_weight = 1 << 20;
    const topo_rips_result ours = barcode(as_edges(reversed, COUNT), options, tuning);
    assert_same_bars(ours, barcode(as_triangle(matrix, COUNT), options, rips_default_tuning));
    ck_assert_int_eq(ours.bars[ours.count - 1].dim, 2);
}
END_TEST

START_TEST(a_cross_polytope_is_a_sphere_of_any_dimension) {
    const int count = 32;
    float *matrix = new_matrix(count);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            matrix[i * count + j] = i == j ? 0 : i / 2 == j / 2 ? 2 : 1;
    topo_rips_options options = plain;
    options.max_dim = 100;
    const topo_rips_result result = barcode(as_triangle(matrix, count), options, rips_default_tuning);
    ck_assert_int_eq(result.count, count + 1);
    const topo_rips_bar sphere = result.bars[count];
    ck_assert(sphere.dim == count / 2 - 1 && sphere.birth == 1 && sphere.death == 2);
}
END_TEST

START_TEST(cosine_distance_ignores_length) {
    const double coordinates[] = {1e-200, 0, 0, 3, -1e200, 0, 0, -0.5, 0, 7};
    topo_rips_options options = plain;
    options.metric = TOPO_COSINE;
    const topo_rips_result result =
        barcode((topo_rips_input){TOPO_RIPS_POINTS, 5, 2, coordinates}, options, rips_default_tuning);
    topo_rips_bar expected[] = {{0, 0, 0, INFINITY}, {0, 0, 0, 1}, {0, 0, 0, 1}, {0, 0, 0, 1}, {0, 1, 1, 2}};
    assert_same_bars(result, (topo_rips_result){expected, 5});
}
END_TEST

START_TEST(a_subsample_takes_the_farthest_points) {
    const double line[] = {0, 1, 10, 4, 5, 6, 10};
    const topo_rips_input points = {TOPO_RIPS_POINTS, 7, 1, line};
    const float *matrix = distances_of(points, TOPO_EUCLIDEAN);
    topo_rips_options options = plain;
    options.subsample = 4; /* 0, 10, 5 and 1 */
    const topo_rips_result result = barcode(_i ? points : as_triangle(matrix, 7), options, rips_default_tuning);
    topo_rips_bar expected[] = {{0, 0, 0, INFINITY}, {0, 0, 0, 5}, {0, 0, 0, 4}, {0, 0, 0, 1}};
    assert_same_bars(result, (topo_rips_result){expected, 4});
    assert_located(result, matrix, 7);
    ck_assert_float_eq(result.cover_radius, 1);
}
END_TEST

START_TEST(filters_apply_to_each_input_and_dimension) {
    const topo_rips_input inputs[] = {random_points(60, 3, false), random_points(1, 2, false),
                                      random_points(50, 4, false)};
    topo_rips_options options = plain;
    options.min_persistence = 0.02;
    options.ratio = 1.1;
    options.top = 5;
    topo_rips_result ours;
    assert_ok(test_run(), topo_rips(test_run(), inputs, 3, &options, &ours));
    int64_t next = 0;
    for (int item = 0; item < 3; item++) {
        const topo_rips_result all = barcode(inputs[item], plain, rips_default_tuning);
        int kept[2] = {0};
        for (const topo_rips_bar *bar = all.bars; bar < all.bars + all.count; bar++) {
            if ((double)bar->death - bar->birth <= 0.02 || bar->death <= 1.1 * bar->birth || kept[bar->dim]++ >= 5)
                continue;
            ck_assert_int_lt(next, ours.count);
            ck_assert(ours.bars[next].item == item && ours.bars[next].death == bar->death);
            next++;
        }
    }
    ck_assert_int_eq(next, ours.count);
}
END_TEST

START_TEST(joined_inputs_keep_their_own_bars) {
    enum { INPUTS = 12 };
    topo_rips_input inputs[INPUTS];
    const float *matrices[INPUTS];
    for (int item = 0; item < INPUTS; item++) {
        const int count = 1 + (int)random_below(24);
        const topo_rips_input points = random_points(count, 1 + item % 5, random_below(2));
        matrices[item] = item % 3 ? distances_of(points, TOPO_EUCLIDEAN) : random_matrix(count);
        inputs[item] = item % 3 ? points : as_triangle(matrices[item], count);
    }
    topo_rips_options options = plain;
    options.max_dim = 2;
    options.subsample = _i % 2 ? 15 : 0;
    options.top = _i / 2 % 2 ? 3 : 0;
    options.threshold = _i / 4 ? 2.5F : INFINITY;
    if (options.subsample == 0) /* which parts the others in two */
        inputs[6] = as_edges(matrices[6], (int)inputs[6].count);
    rips_tuning tuning = random_tuning();
    tuning.least_joined = 2;
    topo_rips_result all;
    assert_ok(test_run(), rips_with_tuning(test_run(), inputs, INPUTS, &options, &tuning, &all));
    topo_rips_result own = {all.bars};
    for (int item = 0; item < INPUTS; item++) {
        const topo_rips_result alone = barcode(inputs[item], options, rips_default_tuning);
        own = (topo_rips_result){own.bars + own.count, .cover_radius = fmaxf(own.cover_radius, alone.cover_radius)};
        while (own.bars + own.count < all.bars + all.count && own.bars[own.count].item == item)
            own.count++;
        assert_same_bars(own, alone);
        assert_located(own, matrices[item], (int)inputs[item].count);
    }
    ck_assert(own.bars + own.count == all.bars + all.count && own.cover_radius == all.cover_radius);
}
END_TEST

START_TEST(the_shortest_of_repeated_edges_counts) {
    const uint32_t ends[] = {0, 1, 1, 0, 0, 1, 2, 2};
    const float lengths[] = {3, 2, 4, 1};
    const topo_rips_result result = barcode(
        (topo_rips_input){TOPO_RIPS_EDGES, 3, .lengths = lengths, .edge_count = 4, ends}, plain, rips_default_tuning);
    topo_rips_bar expected[] = {{0, 0, 0, INFINITY}, {0, 0, 0, INFINITY}, {0, 0, 0, 2}};
    assert_same_bars(result, (topo_rips_result){expected, 3});
    ck_assert_int_eq(result.conflicting_edges, 1);
}
END_TEST

START_TEST(one_length_among_many_repeats_is_noticed) {
    enum { COUNT = 200 };
    uint32_t ends[COUNT][2];
    float lengths[COUNT];
    for (int i = 0; i < COUNT; i++) {
        ends[i][0] = 0;
        ends[i][1] = 1 + (uint32_t)i % 2;
        lengths[i] = i % 2 ? 5 : i % 4 ? 0.0F : -0.0F;
    }
    lengths[2 * random_below(COUNT / 2) + 1] = _i ? 4 : 6;
    const topo_rips_input input = {TOPO_RIPS_EDGES, 3, .lengths = lengths, .edge_count = COUNT, (const uint32_t *)ends};
    const topo_rips_result result = barcode(input, plain, rips_default_tuning);
    topo_rips_bar expected[] = {{0, 0, 0, INFINITY}, {0, 0, 0, _i ? 4 : 5}};
    assert_same_bars(result, (topo_rips_result){expected, 2});
    ck_assert_int_eq(result.conflicting_edges, 1);
}
END_TEST

/* Two hubs share a ring of leaves, which the edge between them fills. */
START_TEST(the_lune_of_two_hubs_may_be_long) {
    enum { LEAVES = 300, EDGES = 3 * LEAVES + 1 };
    uint32_t ends[EDGES][2] = {{LEAVES, LEAVES + 1}};
    float lengths[EDGES] = {3};
    for (uint32_t leaf = 0, edge = 1; leaf < LEAVES; leaf++) {
        for (uint32_t kind = 0; kind < 3; kind++, edge++) {
            ends[edge][0] = leaf;
            ends[edge][1] = kind < 2 ? LEAVES + kind : (leaf + 1) % LEAVES;
            lengths[edge] = kind < 2 ? 2 : 1;
        }
    }
    topo_rips_options options = plain;
    options.max_dim = 2 + _i;
    options.top = 1;
    rips_tuning tuning = random_tuning();
    tuning.matrix_entries_per_edge = 0;
    const topo_rips_input input = {TOPO_RIPS_EDGES, LEAVES + 2, .lengths = lengths, .edge_count = EDGES,
                                   (const uint32_t *)ends};
    topo_rips_bar expected[] = {{0, 0, 0, INFINITY}, {0, 1, 1, 2}, {0, 2, 2, 3}};
    assert_same_bars(barcode(input, options, tuning), (topo_rips_result){expected, 3});
}
END_TEST

START_TEST(a_threshold_makes_memory_follow_the_edges) {
    enum { COUNT = 5000 };
    topo_run *run = test_run_with_budget(4 << 20); /* a twelfth of the distances */
    double *circle = topo_alloc(run, TOPO_HOST, COUNT, 2 * sizeof *circle);
    for (int64_t i = 0; i < COUNT; i++) {
        circle[2 * i] = cos(2 * M_PI * (double)i / COUNT);
        circle[2 * i + 1] = sin(2 * M_PI * (double)i / COUNT);
    }
    const topo_rips_input points = {TOPO_RIPS_POINTS, COUNT, 2, circle};
    topo_rips_options options = plain;
    options.threshold = (float)(5 * M_PI / COUNT);
    topo_rips_result result;
    assert_ok(run, topo_rips(run, &points, 1, &options, &result));
    ck_assert_int_eq(result.count, COUNT + 1);
    ck_assert(result.bars[COUNT].dim == 1 && isinf(result.bars[COUNT].death));
    ck_assert_int_eq(topo_rips(run, &points, 1, &plain, &result), TOPO_TOO_LARGE);
    ck_assert_ptr_nonnull(strstr(topo_run_message(run), "subsample"));
}
END_TEST

START_TEST(any_budget_gives_the_bars_or_a_refusal) {
    const topo_rips_input input = as_triangle(random_matrix(24), 24);
    topo_rips_options options = plain;
    options.max_dim = 2;
    const rips_tuning tuning = random_tuning();
    topo_run *run = test_run_with_budget((size_t)1000 << _i);
    topo_rips_result result;
    const topo_status status = rips_with_tuning(run, &input, 1, &options, &tuning, &result);
    if (status == TOPO_OK)
        assert_same_bars(result, barcode(input, options, rips_default_tuning));
    else
        ck_assert((status == TOPO_NO_MEMORY || status == TOPO_TOO_LARGE) && _i < 9);
}
END_TEST

static void *cancel_soon(void *run) {
    usleep(50000);
    topo_run_cancel(run);
    return NULL;
}

START_TEST(an_endless_search_can_be_cancelled) {
    const topo_rips_input input = as_triangle(random_matrix(200), 200);
    topo_rips_options options = plain;
    options.max_dim = 11;
    rips_tuning tuning = rips_default_tuning;
    tuning.slice_ms = 1;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, cancel_soon, test_run()), 0);
    topo_rips_result result;
    const topo_status status = rips_with_tuning(test_run(), &input, 1, &options, &tuning, &result);
    pthread_join(thread, NULL);
    ck_assert_int_eq(status, TOPO_CANCELLED);
}
END_TEST

START_TEST(wrong_input_is_refused_by_name) {
    const struct {
        topo_rips_input input;
        topo_metric metric;
        const char *word;
    } cases[] = {
        {{TOPO_RIPS_POINTS, 0, 1}, .word = "empty"},
        {{TOPO_RIPS_POINTS, 2, 1, (double[]){0, NAN}}, .word = "finite"},
        {{TOPO_RIPS_POINTS, 2, 1, (double[]){0, 1e39}}, .word = "far apart"},
        {{TOPO_RIPS_POINTS, 2, 1, (double[]){1, 0}}, TOPO_COSINE, "zero"},
        {{TOPO_RIPS_TRIANGLE, 2, .lengths = (float[]){-1}}, .word = "negative"},
        {{TOPO_RIPS_EDGES, 2, .lengths = (float[]){1}, .edge_count = 1, (uint32_t[]){0, 2}}, .word = "not there"},
    };
    topo_rips_options options = plain;
    options.metric = cases[_i].metric;
    topo_rips_result result;
    ck_assert_int_eq(topo_rips(test_run(), &cases[_i].input, 1, &options, &result), TOPO_INVALID);
    ck_assert_ptr_nonnull(strstr(topo_run_message(test_run()), cases[_i].word));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, random_matrices_match_a_plain_reduction, 0, 180);
    tcase_add_loop_test(tests, points_give_the_bars_of_their_distances, 0, 24);
    tcase_add_loop_test(tests, a_forest_gives_the_components_of_all_distances, 0, 12);
    tcase_add_loop_test(tests, components_and_copies_take_memory_that_follows_the_points, 0, 2);
    tcase_add_loop_test(tests, the_order_of_points_and_the_path_taken_change_no_bar, 0, 4);
    tcase_add_test(tests, a_cross_polytope_is_a_sphere_of_any_dimension);
    tcase_add_test(tests, cosine_distance_ignores_length);
    tcase_add_loop_test(tests, a_subsample_takes_the_farthest_points, 0, 2);
    tcase_add_test(tests, filters_apply_to_each_input_and_dimension);
    tcase_add_loop_test(tests, joined_inputs_keep_their_own_bars, 0, 8);
    tcase_add_test(tests, the_shortest_of_repeated_edges_counts);
    tcase_add_loop_test(tests, one_length_among_many_repeats_is_noticed, 0, 2);
    tcase_add_loop_test(tests, the_lune_of_two_hubs_may_be_long, 0, 2);
    tcase_add_test(tests, a_threshold_makes_memory_follow_the_edges);
    tcase_add_loop_test(tests, any_budget_gives_the_bars_or_a_refusal, 0, 10);
    tcase_add_test(tests, an_endless_search_can_be_cancelled);
    tcase_add_loop_test(tests, wrong_input_is_refused_by_name, 0, 6);
}
