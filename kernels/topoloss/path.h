/* The path that a loop's cycle must cross.
 *
 * A loop is born when its birth pixel cuts the pixels still to come in two: the room round its death pixel, and an
 * older room. A path joins the two through the birth pixel, and every cycle that parts its ends must cross it, at a
 * pixel of the birth's value. Those in a row with the birth pixel are the loop's own gap; the others are gaps of other
 * loops, and are barred. */
#ifndef TOPO_TOPOLOSS_PATH_H
#define TOPO_TOPOLOSS_PATH_H

#include "topoloss/search.h"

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

#endif
