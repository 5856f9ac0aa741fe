/* The next variable is the one with the smallest product, or in later trials the one that joins the fewest pairs, with
 * some chance mixed in. A better order is sought only while that is cheap beside the products that it might save. */
#include <math.h>
#include <string.h>

#include "belief/factor.h"

enum {
    MOST_TRIALS = 24,
    TRIAL_COST = 4000, /* for each variable, in entries of a product, and several times over */
};

static const double HOPELESS = 1e18; /* entries */

typedef struct {
    int64_t *near, count, room;
    int64_t stamp;
    int64_t leaf; /* in the tournament, or 0 if it is kept or gone */
} node;

typedef struct {
    double cost;
    int64_t variable;
} entrant;

typedef struct {
    const int64_t *sizes;
    node *nodes;
    entrant *tournament; /* each is the cheaper of the two at twice its place */
    int64_t stamp, trial;
    fm_random random;
    fm_arena *arena;
} graph;

static void mark_around(graph *g, int64_t variable) {
    node *own = g->nodes + variable;
    own->stamp = ++g->stamp;
    for (int64_t k = 0; k < own->count; k++) g->nodes[own->near[k]].stamp = g->stamp;
}

/* Makes them all neighbours of the variable, though not it of them. */
static void link_to(graph *g, int64_t variable, const int64_t *others, int64_t count) {
    node *own = g->nodes + variable;
    if (own->count + count > own->room) {
        int64_t *larger = FM_TAKE(g->arena, int64_t, own->room = 2 * (own->count + count));
        if (!larger) return;
        own->near = own->count ? memcpy(larger, own->near, (size_t)own->count * sizeof *larger) : larger;
    }
    mark_around(g, variable);
    for (int64_t k = 0; k < count; k++)
        if (g->nodes[others[k]].stamp != g->stamp) own->near[own->count++] = others[k];
}

static double product_size(const graph *g, int64_t variable) {
    const node *own = g->nodes + variable;
    double size = (double)g->sizes[variable];
    for (int64_t k = 0; k < own->count && size < HOPELESS; k++) size *= (double)g->sizes[own->near[k]];
    return size;
}

static double cost_of(graph *g, int64_t variable) {
    const node *own = g->nodes + variable;
    double size = product_size(g, variable), fill = 0;
    if (!g->trial || size >= HOPELESS) return size;
    for (int64_t i = 1; i < own->count; i++) {
        mark_around(g, own->near[i]);
        for (int64_t j = 0; j < i; j++)
            if (g->nodes[own->near[j]].stamp != g->stamp)
                fill += (double)g->sizes[own->near[i]] * (double)g->sizes[own->near[j]];
    }
    double noise = g->trial > 1 ? 1 + 2 * fm_random_share(&g->random) : 1;
    return noise * (g->trial % 3 || !fill ? fill : size) - 1 / size;
}

static void enter(graph *g, int64_t variable, double cost) {
    int64_t at = g->nodes[variable].leaf;
    for (g->tournament[at] = (entrant){cost, variable}; at > 1; at /= 2)
        g->tournament[at / 2] =
            g->tournament[g->tournament[at & ~1].cost <= g->tournament[at | 1].cost ? at & ~1 : at | 1];
}

static void take_out(graph *g, int64_t variable) {
    node *own = g->nodes + variable;
    enter(g, variable, INFINITY);
    for (int64_t k = 0; k < own->count; k++) {
        node *other = g->nodes + own->near[k];
        int64_t at = 0;
        while (other->near[at] != variable) at++;
        other->near[at] = other->near[--other->count];
        link_to(g, own->near[k], own->near, own->count);
    }
    for (int64_t k = 0; k < own->count && !g->arena->failed; k++)
        if (g->nodes[own->near[k]].leaf) enter(g, own->near[k], cost_of(g, own->near[k]));
}

/* Reorders `order`, but gives up once there are `limit` entries. */
static fm_status try_order(fm_context *context, graph *g, const fm_factor *factors, int64_t *order, int64_t count,
                           double limit, double *entries) {
    for (; factors; factors = factors->next) {
        int64_t variables[FM_MOST_AXES];
        for (int64_t k = 0; k < factors->count; k++) variables[k] = factors->axes[k].variable;
        for (int64_t k = 0; k < factors->count; k++) link_to(g, variables[k], variables, factors->count);
    }
    if (g->arena->failed) return FM_NO_MEMORY;
    for (int64_t k = 0; k < 2 * count; k++) g->tournament[k].cost = INFINITY;
    for (int64_t k = 0; k < count; k++) g->nodes[order[k]].leaf = count + k, enter(g, order[k], cost_of(g, order[k]));
    for (int64_t k = 0; k < count && (*entries += product_size(g, g->tournament[1].variable)) < limit; k++) {
        take_out(g, order[k] = g->tournament[1].variable);
        if (g->arena->failed) return FM_NO_MEMORY;
        if (k % 64 == 63) FM_TRY(fm_poll(context));
    }
    return FM_OK;
}

fm_status fm_order_variables(fm_context *context, const fm_belief_network *network, const fm_factor *factors,
                             int64_t *order, int64_t count, fm_arena *arena, double *entries) {
    fm_arena_mark mark = arena->top;
    *entries = HOPELESS;
    for (int64_t trial = 0; trial < MOST_TRIALS && *entries > (double)(trial * count * TRIAL_COST); trial++) {
        graph g = {network->sizes, FM_TAKE_ZEROED(arena, node, network->count),    FM_TAKE(arena, entrant, 2 * count),
                   .trial = trial, .random = fm_random_stream(0, (uint64_t)trial), .arena = arena};
        int64_t *tried_order = FM_TAKE(arena, int64_t, count);
        if (arena->failed) return FM_NO_MEMORY;
        double found = 0;
        memcpy(tried_order, order, (size_t)count * sizeof *order);
        FM_TRY(try_order(context, &g, factors, tried_order, count, *entries, &found));
        if (found < *entries) *entries = found, memcpy(order, tried_order, (size_t)count * sizeof *order);
        arena->top = mark;
    }
    return FM_OK;
}
