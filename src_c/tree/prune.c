#include <math.h>

#include "tree/tree.h"

void fm_prune(fm_draft *draft, double *costs) {
    for (int64_t id = draft->count - 1; id >= 0; id--) {
        fm_draft_node *node = &draft->nodes[id];
        if (node->kind == FM_NO_TEST) continue;
        double below = 0;
        FM_FOR_EACH_CHILD(child, draft->nodes, node) below += costs[child];
        /* A tie goes to the leaf, whichever way the sum has rounded. */
        if (costs[id] <= below * (1 + 8 * DBL_EPSILON))
            node->kind = FM_NO_TEST;
        else
            costs[id] = below;
    }
}

/* What is left of a node's subtree, and its weakest link. */
typedef struct {
    double impurity, leaves, least_cost;
    int32_t parent, weakest;
} subtree;

static subtree as_leaf(const fm_draft *draft, int32_t id, int32_t parent) {
    return (subtree){draft->nodes[id].impurity * draft->nodes[id].weight / draft->nodes->weight, 1, INFINITY, parent,
                     id};
}

static void add_up(const fm_draft *draft, int32_t id, subtree *subtrees) {
    subtree leaf = as_leaf(draft, id, subtrees[id].parent), sum = {0, 0, INFINITY, leaf.parent, id};
    FM_FOR_EACH_CHILD(child, draft->nodes, &draft->nodes[id]) {
        subtree *part = &subtrees[child];
        sum.impurity += part->impurity, sum.leaves += part->leaves, part->parent = id;
        if (part->least_cost < sum.least_cost) sum.least_cost = part->least_cost, sum.weakest = part->weakest;
    }
    double cost = (leaf.impurity - sum.impurity) / (sum.leaves - 1);
    if (!(cost > sum.least_cost)) sum.least_cost = cost, sum.weakest = id;
    subtrees[id] = sum;
}

int64_t fm_find_pruning_path(const fm_draft *draft, double *costs, double *impurities) {
    fm_arena arena = {0};
    subtree *subtrees = FM_TAKE(&arena, subtree, draft->count);
    if (!subtrees) return 0;
    for (int32_t id = (int32_t)draft->count - 1; id >= 0; id--) {
        subtrees[id] = as_leaf(draft, id, -1);
        if (draft->nodes[id].kind != FM_NO_TEST) add_up(draft, id, subtrees);
    }
    int64_t steps = 1;
    for (*costs = 0, *impurities = subtrees->impurity; subtrees->leaves > 1; impurities[steps++] = subtrees->impurity) {
        int32_t id = subtrees->weakest;
        costs[steps] = fm_larger(subtrees->least_cost, costs[steps - 1]);
        subtrees[id] = as_leaf(draft, id, subtrees[id].parent);
        while ((id = subtrees[id].parent) >= 0) add_up(draft, id, subtrees);
    }
    fm_arena_free(&arena);
    return steps;
}
