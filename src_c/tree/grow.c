/* The one growing loop. Nodes wait on a stack, or if the leaves are limited, in a heap with the best split first. */
#include <stdlib.h>

#include "tree/grower.h"

enum { ROWS_BETWEEN_POLLS = 1 << 12 };

static bool is_best_first(const fm_grower *grower) { return grower->node.task->settings.max_leaves > 0; }

static fm_status push(fm_grower *grower, const fm_bud *bud) {
    if (!fm_reserve_bud(grower)) return FM_NO_MEMORY;
    int64_t at = grower->bud_count++;
    for (; is_best_first(grower) && at > 0 && grower->buds[(at - 1) / 2].priority < bud->priority; at = (at - 1) / 2)
        grower->buds[at] = grower->buds[(at - 1) / 2];
    grower->buds[at] = *bud;
    return FM_OK;
}

static fm_bud pop(fm_grower *grower) {
    fm_bud *buds = grower->buds, last = buds[--grower->bud_count];
    if (!is_best_first(grower)) return last;
    fm_bud best = *buds;
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < grower->bud_count; at = child) {
        child += child + 1 < grower->bud_count && buds[child + 1].priority > buds[child].priority;
        if (buds[child].priority <= last.priority) break;
        buds[at] = buds[child];
    }
    buds[at] = last;
    return best;
}

fm_status fm_add_bud(fm_grower *grower, fm_bud bud) {
    bud.depth++, bud.priority = INFINITY, bud.split.gain = -1;
    return push(grower, &bud);
}

void fm_open_bud(fm_grower *grower, const fm_bud *bud, double *values) {
    fm_growing_node *node = &grower->node;
    node->id = bud->id, node->rows = bud->rows, node->count = bud->count, node->low = bud->low, node->high = bud->high;
    fm_open_node(node, bud->shares, grower->benches, values);
}

typedef struct {
    fm_grower *grower;
    const fm_splitter_steps *splitter;
    int64_t leaves;
    bool is_late;
} growth;

static bool may_add_leaf(const growth *job) {
    return !job->is_late && (!is_best_first(job->grower) || job->leaves < job->grower->node.task->settings.max_leaves);
}

/* Describes the node, and looks for a split that is worth making. */
static fm_status examine(const growth *job, fm_bud *bud) {
    fm_grower *grower = job->grower;
    const fm_growing_node *node = &grower->node;
    const fm_tree_settings *settings = &node->task->settings;
    fm_open_bud(grower, bud, grower->draft.values + bud->id * fm_value_count(node->task->shape));
    fm_draft_node *described = &grower->draft.nodes[bud->id];
    described->count = bud->count, described->weight = node->weight, described->impurity = node->impurity;
    if (!(node->ceiling > 0) || bud->count < settings->min_split || bud->depth >= settings->max_depth ||
        node->weight < 2 * node->min_weight || !may_add_leaf(job))
        return FM_OK;
    FM_TRY(job->splitter->find(grower, bud));
    bud->priority = fm_smaller(DBL_MAX, bud->split.gain * node->unit);
    if ((bud->split.gain + fm_tolerance(node)) * node->unit < settings->min_decrease * grower->whole_weight)
        bud->split.gain = -1;
    return FM_OK;
}

static fm_status tend(growth *job, fm_bud *bud) {
    fm_grower *grower = job->grower;
    if (bud->priority == INFINITY) {
        FM_TRY(examine(job, bud));
        if (bud->split.gain >= 0 && is_best_first(grower)) {
            bud->constants = 0; /* other nodes will have moved them */
            return push(grower, bud);
        }
    }
    if (bud->split.gain < 0 || !may_add_leaf(job)) return FM_OK;
    fm_draft_node *node = &grower->draft.nodes[bud->id];
    node->kind = bud->split.kind, node->feature = bud->split.feature, node->threshold = bud->split.threshold;
    job->leaves++;
    return job->splitter->divide(grower, bud);
}

static fm_status grow(void *state) {
    growth *job = state;
    fm_grower *grower = job->grower;
    for (int64_t unpolled = 0; grower->bud_count;) {
        fm_bud bud = pop(grower);
        fm_status status = tend(job, &bud);
        free(bud.shares);
        FM_TRY(status);
        if ((unpolled += bud.count) < ROWS_BETWEEN_POLLS) continue;
        unpolled = 0, job->is_late = fm_out_of_time(grower->context);
        FM_TRY(fm_poll(grower->context));
    }
    return FM_OK;
}

static fm_status prune_by_complexity(fm_draft *draft, double cost_of_a_leaf) {
    double *costs = malloc((size_t)draft->count * sizeof *costs);
    if (!costs) return FM_NO_MEMORY;
    for (int64_t id = 0; id < draft->count; id++)
        costs[id] = draft->nodes[id].impurity * draft->nodes[id].weight / draft->nodes->weight + cost_of_a_leaf;
    fm_prune(draft, costs);
    free(costs);
    return FM_OK;
}

fm_status fm_grow_tree(fm_grower *grower, const double *weights, uint64_t seed, fm_tree *out) {
    const fm_tree_task *task = grower->node.task;
    const fm_tree_settings *settings = &task->settings;
    bool is_binary = settings->splitter <= FM_RANDOM_CUT;
    growth job = {grower,
                  is_binary                               ? &fm_binary_splitter
                  : settings->splitter == FM_CALLERS_TEST ? &fm_callers_splitter
                                                          : &fm_multiway_splitter,
                  .leaves = 1};
    FM_TRY(fm_add_bud(grower, fm_plant(grower, weights, seed)));
    FM_TRY(fm_with_team(grower->context, grower->workers, grow, &job));
    if (settings->complexity_cost > 0) FM_TRY(prune_by_complexity(&grower->draft, settings->complexity_cost));
    return fm_pack_tree(&grower->draft, task->shape,
                        !is_binary || settings->monotonic || settings->criterion == FM_BY_ABSOLUTES, out);
}
