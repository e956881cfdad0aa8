/* Repairs against a search from every pixel, on random masks. */
#include <math.h>

#include "tests/unit/support.h"
#include "topo/topoloss.h"

#define SIDE 13
#define PIXELS (SIDE * SIDE)
#define FAR 1000
#define ROOM 16
#define GRID (5 * ROOM + 1)

static topo_mask_stack stack_of(topo_run *run, const uint8_t *pixels, int64_t side) {
    topo_slab slab = {.values = {(void *)pixels, TOPO_U8, TOPO_HOST, 2, {side, side}}};
    topo_mask_stack stack = {.spacing = {1, 1}};
    assert_ok(run, topo_array_to_device(run, &slab.values));
    assert_ok(run, topo_bitmap_pack(run, &slab, topo_foreground_nonzero(TOPO_U8), &stack.structure));
    return stack;
}

static void squared_distances(const uint8_t *mask, int *squares) {
    for (int p = 0; p < PIXELS; p++) {
        squares[p] = FAR;
        for (int q = 0; q < PIXELS; q++) {
            const int dy = p / SIDE - q / SIDE, dx = p % SIDE - q % SIDE;
            squares[p] = mask[q] && dy * dy + dx * dx < squares[p] ? dy * dy + dx * dx : squares[p];
        }
    }
}

/* Marks the pixels above `level` that are joined to (y, x), and tells whether they reach the outside. */
static bool leaks(const int *values, int level, bool *seen, int y, int x) {
    if (y < 0 || y >= SIDE || x < 0 || x >= SIDE)
        return true;
    if (seen[y * SIDE + x] || values[y * SIDE + x] <= level)
        return false;
    seen[y * SIDE + x] = true;
    bool outside = false;
    for (int k = 0; k < 4; k++)
        outside |= leaks(values, level, seen, y + (k == 0) - (k == 1), x + (k == 2) - (k == 3));
    return outside;
}

/* Counts the holes in the pixels up to `wall` that hold one above `level`, and gives such a pixel of the last. */
static int count_holes(const int *values, int wall, int level, int *inside) {
    bool seen[PIXELS] = {0};
    int holes = 0;
    for (int p = 0; p < PIXELS; p++) {
        if (!seen[p] && values[p] > level && !leaks(values, wall, seen, p / SIDE, p % SIDE)) {
            holes++;
            *inside = p;
        }
    }
    return holes;
}

/* The fewest background pixels of a walk from `start` round `centre` an odd number of times, by Bellman and Ford. */
static int cheapest_round_trip(const int *squares, int level, int centre, int start) {
    int cost[PIXELS][2];
    for (int p = 0; p < PIXELS; p++)
        cost[p][0] = cost[p][1] = FAR;
    cost[start][0] = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (int k = 0; k < 18 * PIXELS; k++) {
            const int p = k / 18, odd = k % 2, y = p / SIDE + k % 18 / 6 - 1, x = p % SIDE + k % 6 / 2 - 1,
                      q = y * SIDE + x;
            if (y < 0 || y >= SIDE || x < 0 || x >= SIDE || squares[q] > level)
                continue;
            const bool crosses =
                (x < centre % SIDE) != (p % SIDE < centre % SIDE) && (x < centre % SIDE ? p : q) < centre;
            if (cost[p][odd] + (squares[q] > 0) < cost[q][odd ^ crosses]) {
                cost[q][odd ^ crosses] = cost[p][odd] + (squares[q] > 0);
                changed = true;
            }
        }
    }
    return cost[start][1];
}

/* A thick ring with pieces missing, which at no level has two holes. Gives the level at which it closes. */
static int draw_broken_ring(uint8_t *mask, int *squares, int *centre) {
    for (;;) {
        const double outer = 4.5 + 2 * random_unit(), inner = outer - 0.8 - random_unit(),
                     kept = 0.4 + 0.5 * random_unit();
        for (int p = 0; p < PIXELS; p++) {
            const int y = p / SIDE - SIDE / 2, x = p % SIDE - SIDE / 2;
            mask[p] = hypot(y, x) > inner && hypot(y, x) < outer && random_unit() < kept;
        }
        squared_distances(mask, squares);
        int birth = -1, most = 0, inside;
        for (int level = 0; level < 50; level++) {
            const int holes = count_holes(squares, level, level, birth < 0 ? centre : &inside);
            birth = birth < 0 && holes ? level : birth;
            most = holes > most ? holes : most;
        }
        bool seen[PIXELS] = {0};
        if (birth > 0 && most == 1 && !leaks(squares, birth, seen, SIDE / 2, SIDE / 2) && seen[*centre])
            return birth;
    }
}

/* Against a grid of rooms so large and many that every broken loop is matched to one. Gives the loss too. */
static const uint8_t *repair_of(const uint8_t *mask, double *loss) {
    topo_run *run = test_run();
    uint8_t grid[GRID * GRID];
    for (int p = 0; p < GRID * GRID; p++)
        grid[p] = p / GRID % ROOM == 0 || p % GRID % ROOM == 0;
    const topo_mask_stack generated = stack_of(run, mask, SIDE), real = stack_of(run, grid, GRID);
    topo_set_statistics statistics;
    topo_array repair;
    assert_ok(run, topo_loop_loss(run, &generated, &real, 0, &statistics, &repair, NULL));
    assert_ok(run, topo_array_to_host(run, &repair));
    *loss = statistics.transport;
    return repair.data;
}

START_TEST(a_repair_closes_its_loop_with_the_fewest_pixels) {
    uint8_t mask[PIXELS];
    int squares[PIXELS], open[PIXELS], centre = 0, fewest = FAR, used = 0;
    const int birth = draw_broken_ring(mask, squares, &centre);
    double loss;
    const uint8_t *repair = repair_of(mask, &loss);
    const double unmatched_rooms = 24 * ROOM / 4.0;
    ck_assert_double_eq_tol(loss, sqrt(birth) + unmatched_rooms, 1e-6);
    for (int p = 0; p < PIXELS; p++) {
        const uint8_t added = repair[p];
        ck_assert(!added || (squares[p] > 0 && squares[p] <= birth));
        used += added;
        open[p] = !mask[p] && !added;
        const int cost = squares[p] == birth ? cheapest_round_trip(squares, birth, centre, p) : FAR;
        fewest = cost < fewest ? cost : fewest;
    }
    bool seen[PIXELS] = {0};
    ck_assert(!leaks(open, 0, seen, centre / SIDE, centre % SIDE) && seen[centre]);
    ck_assert_int_eq(used, fewest);
}
END_TEST

/* Among scattered pixels most births tie. Every hole that the distances have at some level must be walled in. */
START_TEST(every_loop_gets_a_room_of_its_own) {
    uint8_t mask[PIXELS];
    int squares[PIXELS], repaired[PIXELS], inside;
    const double density = 0.08 + 0.25 * random_unit();
    for (int p = 0; p < PIXELS; p++)
        mask[p] = random_unit() < density;
    squared_distances(mask, squares);
    double loss;
    const uint8_t *repair = repair_of(mask, &loss);
    for (int level = 1; level < ROOM * ROOM / 16; level++) {
        for (int p = 0; p < PIXELS; p++)
            repaired[p] = repair[p] && squares[p] <= level ? 0 : squares[p];
        ck_assert_int_eq(count_holes(repaired, 0, level, &inside), count_holes(squares, level, level, &inside));
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_loop_gets_a_room_of_its_own, 0, 60);
    tcase_add_loop_test(tests, a_repair_closes_its_loop_with_the_fewest_pixels, 0, 40);
}
