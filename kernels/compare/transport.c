/* Exact transport between two uniform sets, by the network simplex method in whole units of mass. It is serial, and
 * small beside the matchings that give its costs, so it runs on the host.
 *
 * At first all mass takes a detour through a root, at a penalty above any finite plan's prices. What still does at the
 * end has no finite way to go. */
#include <float.h>
#include <math.h>

#include "compare/pairs.h"

/* A row, a column or the root. Mass flows from rows and into columns, and only on the arcs of the tree. */
typedef struct node {
    double price, rounding; /* the second bounds the error of the first */
    int penalties;          /* the rest of the price, kept apart so that it costs no precision */
    int depth;
    int64_t flow; /* on the arc to the parent */
    double cost;  /* of that arc */
    struct node *parent, *first_child, *next, *previous;
} node;

typedef struct {
    int64_t row_count, column_count;
    const double *costs;
    double penalty;
    node *rows, *columns, *root; /* in this order in one array */
} network;

typedef struct {
    node *row, *column;
    double cost, gain;
} arc;

static void attach(node *child, node *parent, int64_t flow, double cost) {
    *child = (node){
        .flow = flow, .cost = cost, .parent = parent, .first_child = child->first_child, .next = parent->first_child};
    if (child->next)
        child->next->previous = child;
    parent->first_child = child;
}

static void detach(const node *child) {
    *(child->previous ? &child->previous->next : &child->parent->first_child) = child->next;
    if (child->next)
        child->next->previous = child->previous;
}

/* Depth first; NULL after the last node below `top`. */
static node *following(const node *at, const node *top) {
    if (at->first_child)
        return at->first_child;
    while (at != top && !at->next)
        at = at->parent;
    return at == top ? NULL : at->next;
}

/* The prices at the ends of a tree's arc add up to its cost. */
static void price_subtree(node *top) {
    for (node *at = top; at; at = following(at, top)) {
        at->price = at->cost - at->parent->price;
        at->rounding = at->parent->rounding + 4 * DBL_EPSILON * fabs(at->price);
        at->penalties = -at->parent->penalties;
        at->depth = at->parent->depth + 1;
    }
}

/* A gain that rounding could explain does not count, so the method cannot circle. */
static void find_better_arc(const network *net, int64_t row, arc *best) {
    node *from = &net->rows[row];
    const double *costs = net->costs + row * net->column_count;
    for (int64_t column = 0; column < net->column_count; column++) {
        node *to = &net->columns[column];
        const double gain = from->price + to->price - costs[column] + (from->penalties + to->penalties) * net->penalty;
        if (gain > best->gain && gain > from->rounding + to->rounding)
            *best = (arc){from, to, costs[column], gain};
    }
}

static node *common_ancestor(node *one, node *other) {
    while (one != other) {
        if (one->depth > other->depth)
            one = one->parent;
        else
            other = other->parent;
    }
    return one;
}

/* Whether mass sent over an arc comes off the arc from `at` to its parent, on the way up from this end of it. */
static bool is_drained(const network *net, const node *at, const node *end) {
    return (at < net->columns) == (end < net->columns);
}

/* Sends mass round the cycle that `added` closes, and swaps it for an arc that runs dry. Of those it takes the last
 * from the cycle's top on, which keeps swaps that move no mass from repeating (Cunningham's rule). */
static void pivot(const network *net, arc added) {
    node *const ends[2] = {added.row, added.column}, *top = common_ancestor(added.row, added.column), *dry = NULL;
    int64_t amount = INT64_MAX;
    int cut = 0;
    for (int side = 0; side < 2; side++) {
        for (node *at = ends[side]; at != top; at = at->parent) {
            if (is_drained(net, at, ends[side]) && (at->flow < amount || (at->flow == amount && side == 1))) {
                amount = at->flow;
                dry = at;
                cut = side;
            }
        }
    }
    for (int side = 0; side < 2; side++)
        for (node *at = ends[side]; at != top; at = at->parent)
            at->flow += is_drained(net, at, ends[side]) ? -amount : amount;
    node above = {.flow = amount, .cost = added.cost};
    for (node *at = ends[cut], *parent = ends[!cut]; parent != dry; parent = at, at = above.parent) {
        const node old = *at;
        detach(at);
        attach(at, parent, above.flow, above.cost);
        above = old;
    }
    price_subtree(ends[cut]);
}

static void start_with_detours(network *net) {
    double dearest = DBL_MIN;
    for (int64_t k = 0; k < net->row_count * net->column_count; k++)
        dearest = net->costs[k] > dearest && isfinite(net->costs[k]) ? net->costs[k] : dearest;
    net->penalty = 4 * dearest * (double)(net->row_count + net->column_count);
    for (node *at = net->rows; at < net->root; at++) {
        attach(at, net->root, at < net->columns ? net->column_count : net->row_count, 0);
        at->penalties = at >= net->columns;
        at->depth = 1;
    }
}

/* Takes the best arc of a few rows at a time, until a whole round of them has none. */
static topo_status improve_until_optimal(topo_run *run, const network *net) {
    const int64_t rows_at_once = 1 + (int64_t)sqrt((double)net->row_count / (double)net->column_count);
    for (int64_t row = 0, in_vain = 0; in_vain < net->row_count;) {
        TOPO_TRY(topo_stage(run, "transport", 0));
        arc best = {0};
        for (int64_t k = 0; k < rows_at_once; k++, row = (row + 1) % net->row_count)
            find_better_arc(net, row, &best);
        in_vain = best.row ? 0 : in_vain + rows_at_once;
        if (best.row)
            pivot(net, best);
    }
    return TOPO_OK;
}

topo_status topo_uniform_transport(topo_run *run, int64_t rows, int64_t columns, topo_set_statistics *statistics) {
    statistics->plan = topo_alloc_zeroed(run, TOPO_HOST, rows * columns, sizeof *statistics->plan);
    statistics->plan_total = rows * columns;
    node *nodes = topo_alloc_zeroed(run, TOPO_HOST, rows + columns + 1, sizeof *nodes);
    TOPO_TRY(topo_run_status(run));
    network net = {rows, columns, statistics->distances, 0, nodes, nodes + rows, nodes + rows + columns};
    start_with_detours(&net);
    TOPO_TRY(improve_until_optimal(run, &net));
    statistics->transport = 0;
    for (const node *at = nodes; at < net.root; at++) {
        const node *row = at < net.columns ? at : at->parent, *column = at < net.columns ? at->parent : at;
        if (at->parent != net.root)
            statistics->plan[(row - net.rows) * columns + (column - net.columns)] = (int32_t)at->flow;
        if (at->flow > 0)
            statistics->transport += at->parent == net.root ? INFINITY : (double)at->flow * at->cost;
    }
    statistics->transport /= (double)statistics->plan_total;
    topo_free(run, nodes);
    return TOPO_OK;
}
