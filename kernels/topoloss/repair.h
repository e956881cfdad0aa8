/* The cheapest way to close a loop, for one team of threads.
 *
 * From each pixel of the loop's gap, a search that pays 1 for background and nothing for structure looks for the
 * cheapest way back that goes round just one end of the loop's path.
 *
 * Loops that are born at the same distance could all find the same cycle, so each first claims its path, and no cycle
 * crosses the path of a loop whose birth pixel comes later. So every cycle parts two rooms for the first time. */
#ifndef TOPO_TOPOLOSS_REPAIR_H
#define TOPO_TOPOLOSS_REPAIR_H

#include "core/backend.h"
#include "topo/cubical.h"
#include "topoloss/path.h"

/* Pointers are to device memory. */
typedef struct {
    const float *maps;
    int64_t height, width;
    topo_cubical_bars bars;
    const uint32_t *late_bars;
    int64_t late_count;
    bool claiming;    /* the first of two passes */
    uint64_t *claims; /* for each pixel, the highest claim_of the loops whose paths have it at their birth's value */
    uint8_t *repair;
    uint32_t *failed; /* set if a birth pixel parts no two rooms, or a search is cancelled */
    const uint32_t *cancel_word;
} repair_job;

TOPO_STEP(topo_repair_loops, const repair_job *job);

/* What a team works in: the counters, and five words a pixel. The hops come first, and must be 0 before it starts. */
TOPO_HD size_t repair_scratch_size(const repair_job *job) {
    return (size_t)topo_ceil_div((int64_t)sizeof(search_counters) + 20 * job->height * job->width, 64) * 64;
}

/* As many of the teams wanted as there is memory for. */
static inline int affordable_teams(const topo_run *run, const repair_job *job, int64_t wanted) {
    const int64_t room = topo_min((int64_t)topo_room(run, TOPO_DEVICE) / 2, (int64_t)4 << 30);
    return (int)topo_max(topo_min(wanted, room / (int64_t)repair_scratch_size(job)), 1);
}

/* Of loops born at one distance, the later has the higher claim. Two may share even their birth pixel. */
TOPO_HD uint64_t claim_of(const loop_search *search) {
    return (uint64_t)~search->birth_pixel << 4 | (uint64_t)(search->own_side << 2 | search->elder_side);
}

TOPO_HD bool is_usable(const loop_search *search, uint32_t pixel) {
    const float distance = search->map[pixel];
    return distance < search->birth || pixel == search->birth_pixel ||
           (distance == search->birth && search->claims[pixel] <= claim_of(search));
}

/* A pixel has a side nearer to the structure, so it parts three rooms at most. If the path of a later loop joins two
 * of them, this loop's cycle keeps to the side of it on which the third lies. */
TOPO_HD uint32_t closed_directions(const loop_search *search) {
    const uint64_t claim = search->claims[search->birth_pixel];
    const int one = (int)(claim >> 2 & 3), other = (int)(claim & 3);
    const int third = search->own_side == one || search->own_side == other ? search->elder_side : search->own_side;
    const int bend_y = step_y(one) + step_y(other), bend_x = step_x(one) + step_x(other);
    uint32_t closed = 0;
    for (int direction = 0; direction < 8 && claim != claim_of(search); direction++) {
        const int y = step_y(direction), x = step_x(direction);
        const bool beyond = bend_y ? y == bend_y && x == bend_x : y * step_y(third) + x * step_x(third) < 0;
        closed |= (uint32_t)beyond << direction;
    }
    return closed;
}

TOPO_HD bool is_closed(const loop_search *search, uint32_t from, uint32_t to, int direction) {
    const int back = direction ^ (direction < 4 ? 1 : 3);
    return (from == search->birth_pixel && search->closed >> direction & 1) ||
           (to == search->birth_pixel && search->closed >> back & 1);
}

/* The state that a step leads to. It changes parity on crossing the ray that runs left from an end, just below it. */
TOPO_HD uint32_t step_from(const loop_search *search, uint32_t state, int direction) {
    const int row = row_of(search, state / 2), column = (int)(state / 2) - row * search->width;
    const uint32_t next = neighbour_of(search, row, column, direction);
    if (next == OUTSIDE || (search->closed && is_closed(search, state / 2, next, direction)))
        return OUTSIDE;
    const bool rises = step_y(direction) < 0;
    const int y = row - rises, x = column + (rises ? step_x(direction) : 0); /* the step's upper end */
    const bool first = y == search->end_y[0] && x < search->end_x[0],
               second = y == search->end_y[1] && x < search->end_x[1];
    return 2 * next + ((state & 1) ^ (step_y(direction) != 0 && first != second));
}

/* A search never enters a state that has a hop, nor goes back through one with the highest. */
TEAM_FUNCTION void set_barred_hops(const loop_search *search, uint32_t hop) {
    FOR_TEAM(uint32_t, k, 2 * search->crossing_count) {
        if (search->crossings[k / 2] & BARRED)
            search->hops[2 * (search->crossings[k / 2] & ~BARRED) + k % 2] = hop;
    }
    team_sync();
}

/* Visits the structure, or the background up to the birth, next to the queued states from `first` up to `end`. */
TEAM_FUNCTION void spread(const loop_search *search, uint32_t first, uint32_t end, bool into_background, uint32_t hop) {
    FOR_TEAM(int64_t, k, 8 * (int64_t)(end - first)) {
        const uint32_t next = step_from(search, search->queue[first + k / 8], (int)(k % 8));
        if (next != OUTSIDE && (search->map[next / 2] > 0) == into_background && is_usable(search, next / 2))
            visit(search, next, hop);
    }
}

/* Searches both ways round at once, level by level of cost, until a pixel is reached with both parities. Gives the
 * cycle's cost and that pixel, in one word; NOT_FOUND if it would cost `bound` or more. */
TEAM_FUNCTION uint64_t cheapest_cycle(loop_search *search, uint32_t source, uint32_t bound) {
    start_at(search, source);
    for (uint32_t level = 1, level_first = 0, first = 0, end = 1, hop = 2; 2 * level - 1 < bound && may_go_on(search);
         hop++) {
        const bool pays = first == end;
        spread(search, pays ? level_first : first, end, pays, hop);
        first = end;
        end = queued_by_all(search);
        level += pays;
        level_first = pays ? first : level_first;
        FOR_TEAM(uint32_t, k, end - first) {
            const uint32_t state = search->queue[first + k], other_hop = hop_of(search, state ^ 1);
            const uint64_t cost = 2 * level - (!pays ? 1 : other_hop == hop ? 2 : 3);
            if (other_hop != 0)
                topo_atomic_min_u64(&search->counters->found, cost << 32 | state / 2);
        }
        const uint64_t found = found_by_all(search);
        if (found != NOT_FOUND || (pays && first == end))
            return found >> 32 < bound ? found : NOT_FOUND;
    }
    return NOT_FOUND;
}

/* Goes to the neighbouring state that was reached first, which is on a cheapest way back, until the start. */
TEAM_FUNCTION void mark_way_back(const loop_search *search, uint32_t state, uint8_t *repair) {
    for (uint32_t least = hop_of(search, state);;) {
        if (search->map[state / 2] > 0)
            repair[state / 2] = 1;
        if (least == 1)
            return;
        const uint32_t from = state;
        for (int direction = 0; direction < 8; direction++) {
            const uint32_t next = step_from(search, from, direction), hop = next == OUTSIDE ? 0 : hop_of(search, next);
            state = hop != 0 && hop < least ? next : state;
            least = hop != 0 && hop < least ? hop : least;
        }
    }
}

TEAM_FUNCTION uint32_t best_crossing(loop_search *search) {
    uint32_t bound = UINT32_MAX, best = search->birth_pixel;
    for (uint32_t k = 0; search->gap_length > 1 && k < search->crossing_count && !search->cancelled; k++) {
        const uint32_t crossing = search->crossings[k];
        if (crossing & BARRED || !is_usable(search, crossing))
            continue;
        const uint64_t found = cheapest_cycle(search, crossing, bound);
        forget_search(search);
        bound = found == NOT_FOUND ? bound : (uint32_t)(found >> 32);
        best = found == NOT_FOUND ? best : crossing;
    }
    return best;
}

TEAM_FUNCTION void claim_path(const loop_search *search) {
    FOR_TEAM(uint32_t, k, search->crossing_count)
        topo_atomic_max_u64(&search->claims[search->crossings[k] & ~BARRED], claim_of(search));
    team_sync();
}

TEAM_FUNCTION bool mark_cheapest_cycle(loop_search *search, uint8_t *repair) {
    search->closed = closed_directions(search);
    set_barred_hops(search, UINT32_MAX);
    const uint64_t found = cheapest_cycle(search, best_crossing(search), UINT32_MAX);
    FOR_TEAM(uint32_t, parity, found == NOT_FOUND ? 0U : 2U)
        mark_way_back(search, 2 * (uint32_t)found + parity, repair);
    forget_search(search);
    set_barred_hops(search, 0);
    return found != NOT_FOUND;
}

TEAM_FUNCTION void repair_loop(const repair_job *job, void *memory, int64_t bar) {
    const int64_t pixels = job->height * job->width, first_pixel = job->bars.item[bar] * pixels;
    uint32_t *scratch = (uint32_t *)((search_counters *)memory + 1);
    loop_search search = {.map = job->maps + first_pixel,
                          .claims = job->claims + first_pixel,
                          .height = (int)job->height,
                          .width = (int)job->width,
                          .birth_pixel = (uint32_t)(job->bars.birth_voxel[bar] - first_pixel),
                          .death_pixel = (uint32_t)(job->bars.death_voxel[bar] - first_pixel),
                          .birth = (float)job->bars.birth[bar],
                          .hops = scratch,
                          .queue = scratch + 2 * pixels,
                          .crossings = scratch + 4 * pixels,
                          .counters = (search_counters *)memory,
                          .end_y = {-1, -1},
                          .end_x = {-1, -1},
                          .cancel_word = job->cancel_word};
    const bool has_path = find_path(&search);
    if (has_path && job->claiming)
        claim_path(&search);
    else if (!has_path || !mark_cheapest_cycle(&search, job->repair + first_pixel))
        topo_atomic_store_u32(job->failed, 1);
}

#endif
