/* The cheapest way to close a loop, for one team of threads.
 *
 * A loop is born when its birth pixel cuts the pixels still to come in two: the room round its death pixel, and an
 * older room. A path joins the two through the birth pixel, and every cycle that parts its ends must cross it, at a
 * pixel of the birth's value. Those in a row with the birth pixel are the loop's own gap; the others are gaps of other
 * loops, and are barred. From each pixel of the gap, a search that pays 1 for background and nothing for structure
 * looks for the cheapest way back that goes round just one end.
 *
 * Loops that are born at the same distance could all find the same cycle. So each first claims its path, and no cycle
 * crosses the path of a loop whose birth pixel comes later. Every cycle then parts two rooms that no earlier one has.
 */
#ifndef TOPO_TOPOLOSS_REPAIR_H
#define TOPO_TOPOLOSS_REPAIR_H

#include "core/backend.h"
#include "core/team.h"
#include "topo/cubical.h"

#define OUTSIDE UINT32_MAX
#define NOT_FOUND UINT64_MAX
#define BARRED 0x80000000U
#define HOPS_PER_LOOK 512 /* at the cancel word */

typedef struct {
    uint64_t found;
    uint32_t queued, cancelled;
} search_counters;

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

/* A search visits states: twice a pixel, plus how often the way there went round the ends, mod 2. */
typedef struct {
    const float *map;
    uint64_t *claims;
    int height, width;
    uint32_t birth_pixel, death_pixel;
    float birth;
    uint32_t *hops; /* for each state, the hop that reached it, from 1 */
    uint32_t *queue;
    uint32_t *crossings; /* the path's pixels of the birth's value, some with the bit BARRED */
    search_counters *counters;
    int end_y[2], end_x[2]; /* -1 for an end outside the image */
    uint32_t crossing_count, gap_length;
    int own_side, elder_side; /* the directions in which the path leaves the birth pixel */
    uint32_t closed;          /* those in which the cycle may not, as bits */
    const uint32_t *cancel_word;
    uint32_t hops_made; /* in all of this loop's searches */
    bool cancelled;
} loop_search;

/* Directions 0 to 3 cross a side, and 4 to 7 a corner. */
TOPO_HD int step_y(int direction) {
    return (0x22001120 >> 4 * direction & 3) - 1;
}

TOPO_HD int step_x(int direction) {
    return (0x20202011 >> 4 * direction & 3) - 1;
}

TOPO_HD uint32_t neighbour_of(const loop_search *search, int y, int x, int direction) {
    y += step_y(direction);
    x += step_x(direction);
    return y < 0 || y >= search->height || x < 0 || x >= search->width ? OUTSIDE : (uint32_t)(y * search->width + x);
}

TOPO_HD int row_of(const loop_search *search, uint32_t pixel) {
    return (int)(pixel / (uint32_t)search->width);
}

TOPO_HD uint32_t neighbour(const loop_search *search, uint32_t pixel, int direction) {
    const int y = row_of(search, pixel);
    return neighbour_of(search, y, (int)pixel - y * search->width, direction);
}

TOPO_HD bool on_border(const loop_search *search, uint32_t pixel) {
    const int y = row_of(search, pixel), x = (int)pixel - y * search->width;
    return y == 0 || y == search->height - 1 || x == 0 || x == search->width - 1;
}

/* The order in which topo_cubical lets pixels in. */
TOPO_HD bool comes_after(const loop_search *search, uint32_t pixel, uint32_t other) {
    return search->map[pixel] > search->map[other] || (search->map[pixel] == search->map[other] && pixel < other);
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

TEAM_FUNCTION void visit(const loop_search *search, uint32_t state, uint32_t hop) {
    if (team_claim(&search->hops[state], hop))
        search->queue[team_next_slot(&search->counters->queued)] = state;
}

TEAM_FUNCTION uint32_t hop_of(const loop_search *search, uint32_t state) {
    return topo_atomic_load_u32(&search->hops[state]);
}

/* These two alternate, so each counter is read before anyone can change it again. */
TEAM_FUNCTION uint32_t queued_by_all(const loop_search *search) {
    team_sync();
    return topo_atomic_load_u32(&search->counters->queued);
}

TEAM_FUNCTION uint64_t found_by_all(const loop_search *search) {
    team_sync();
    return topo_atomic_load_u64(&search->counters->found);
}

/* Called before each hop. The whole team gets one answer. */
TEAM_FUNCTION bool may_go_on(loop_search *search) {
    if (++search->hops_made % HOPS_PER_LOOK == 0) {
        if (team_rank() == 0)
            search->counters->cancelled = topo_atomic_load_u32(search->cancel_word);
        team_sync();
        search->cancelled = topo_atomic_load_u32(&search->counters->cancelled) != 0;
    }
    return !search->cancelled;
}

TEAM_FUNCTION void forget_search(const loop_search *search) {
    const uint32_t queued = queued_by_all(search);
    FOR_TEAM(uint32_t, slot, queued)
        search->hops[search->queue[slot]] = 0;
    team_sync();
}

TEAM_FUNCTION void start_at(const loop_search *search, uint32_t pixel) {
    if (team_rank() == 0) {
        search->counters->found = NOT_FOUND;
        search->counters->queued = 1;
        search->queue[0] = 2 * pixel;
        search->hops[2 * (size_t)pixel] = 1;
    }
    team_sync();
}

/* Spreads over the pixels that come after the birth, to the nearest that is the death pixel, comes after it, or lies on
 * the border. In a younger room there is none. */
TEAM_FUNCTION uint64_t flood(loop_search *search, uint32_t start) {
    start_at(search, start);
    for (uint32_t first = 0, end = 1, hop = 2; first < end && may_go_on(search); hop++) {
        FOR_TEAM(uint32_t, k, end - first) {
            const uint32_t pixel = search->queue[first + k] / 2;
            if (on_border(search, pixel) || !comes_after(search, search->death_pixel, pixel))
                topo_atomic_min_u64(&search->counters->found, pixel);
        }
        const uint64_t found = found_by_all(search);
        if (found != NOT_FOUND)
            return found;
        FOR_TEAM(int64_t, k, 4 * (int64_t)(end - first)) {
            const uint32_t next = neighbour(search, search->queue[first + k / 4] / 2, (int)(k % 4));
            if (comes_after(search, next, search->birth_pixel))
                visit(search, 2 * next, hop);
        }
        first = end;
        end = queued_by_all(search);
    }
    return NOT_FOUND;
}

/* One step toward a flood's start, keeping away from the structure. OUTSIDE at the start. */
TEAM_FUNCTION uint32_t upstream(const loop_search *search, uint32_t pixel, uint32_t hop) {
    uint32_t best = OUTSIDE;
    for (int direction = 0; direction < 4; direction++) {
        const uint32_t next = neighbour(search, pixel, direction);
        if (next != OUTSIDE && hop > 1 && hop_of(search, 2 * next) == hop - 1 &&
            (best == OUTSIDE || search->map[next] > search->map[best]))
            best = next;
    }
    return best;
}

/* Takes the flood's way to `end` as one half of the path. */
TEAM_FUNCTION void follow_flood(loop_search *search, bool is_elder, uint32_t end) {
    const int y = on_border(search, end) ? -1 : (int)end / search->width, x = (int)end % search->width;
    search->end_y[0] = is_elder ? search->end_y[0] : y;
    search->end_x[0] = is_elder ? search->end_x[0] : x;
    search->end_y[1] = is_elder ? y : search->end_y[1];
    search->end_x[1] = is_elder ? x : search->end_x[1];
    uint32_t gap_start = search->crossing_count;
    for (uint32_t pixel = end, hop = hop_of(search, 2 * end); pixel != OUTSIDE;
         pixel = upstream(search, pixel, hop--)) {
        if (search->map[pixel] == search->birth) {
            if (team_rank() == 0)
                search->crossings[search->crossing_count] = pixel;
            search->crossing_count++;
            continue;
        }
        for (; gap_start < search->crossing_count; gap_start++)
            if (team_rank() == 0)
                search->crossings[gap_start] |= BARRED;
    }
    search->gap_length += search->crossing_count - gap_start;
}

/* False if the birth pixel does not part the death pixel from an older room. */
TEAM_FUNCTION bool find_path(loop_search *search) {
    if (team_rank() == 0)
        search->crossings[0] = search->birth_pixel;
    search->crossing_count = search->gap_length = 1;
    bool has_own = false, has_elder = on_border(search, search->birth_pixel);
    for (int direction = 0; direction < 4 && !(has_own && has_elder); direction++) {
        const uint32_t next = neighbour(search, search->birth_pixel, direction);
        if (next == OUTSIDE || !comes_after(search, next, search->birth_pixel))
            continue;
        const uint64_t end = flood(search, next);
        const bool is_own = end == search->death_pixel, is_elder = !is_own && end != NOT_FOUND;
        if ((is_own && !has_own) || (is_elder && !has_elder))
            follow_flood(search, is_elder, (uint32_t)end);
        search->own_side = is_own && !has_own ? direction : search->own_side;
        search->elder_side = is_elder && !has_elder ? direction : search->elder_side;
        has_own |= is_own;
        has_elder |= is_elder;
        forget_search(search);
    }
    return has_own && has_elder;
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
