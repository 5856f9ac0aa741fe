/* Stored trees are checked before anything walks them. */
#include <math.h>

#include "tree/model.h"

static bool is_whole_below(double value, int64_t limit) {
    return value >= 0 && value < (double)limit && value == floor(value);
}

static bool is_sound_leaf(const fm_tree *tree, fm_tree_shape shape, fm_tree_node leaf) {
    if (leaf.feature != -1 || leaf.skip != -1 || !isfinite(leaf.value)) return false;
    return fm_has_one_value(shape) || (leaf.winner >= 0 && leaf.winner < fm_max(1, shape.classes) &&
                                       leaf.row < tree->value_rows && leaf.row >= (shape.outputs == 1 ? -1 : 0));
}

static bool is_sound_record(const fm_tree *tree, fm_tree_shape shape, int64_t id) {
    if (!is_whole_below(tree->nodes[id].value, tree->test_length - 1)) return false;
    const double *record = fm_record_of(tree, id);
    int64_t room = tree->tests + tree->test_length - record - FM_RECORD_CHILDREN;
    if (!is_whole_below(record[FM_RECORD_BRANCHES], room / 2 + 1)) return false;
    int64_t branches = (int64_t)record[FM_RECORD_BRANCHES];
    if (branches < 2 || !is_whole_below(record[FM_RECORD_LENGTH], room - 2 * branches + 1)) return false;
    int64_t length = (int64_t)record[FM_RECORD_LENGTH];
    for (int64_t branch = 0; branch < branches; branch++)
        if (!is_whole_below(record[FM_RECORD_CHILDREN + branch], tree->count)) return false;
    switch (tree->kinds[id]) {
    case FM_SUBSET:
    case FM_SUBSET_GAPS_FIRST: return branches == 2;
    case FM_SPREAD_CUT: return branches == 2 && length == 1;
    case FM_EACH_VALUE: return branches == length || branches == length + 1;
    case FM_CUSTOM_TEST: return length == 1;
    case FM_LINEAR_TEST:
        for (int64_t term = 1; term < length; term += FM_TERM_SIZE)
            if (!is_whole_below(fm_payload_of(record)[term + FM_TERM_FEATURE], shape.features)) return false;
        return branches == 2 && length % FM_TERM_SIZE == 1;
    default: return false;
    }
}

/* Each branch must begin where the last one ends, so that no node has two parents. */
bool fm_is_sound_tree(const fm_tree *tree, fm_tree_shape shape, int32_t *ends) {
    int64_t leaves = 0;
    for (int64_t id = tree->count - 1; id >= 0; id--) {
        fm_tree_node node = tree->nodes[id];
        int64_t end = id + 1;
        if (tree->kinds[id] == FM_NO_TEST) {
            if (!is_sound_leaf(tree, shape, node)) return false;
            leaves++;
        } else if (node.feature < 0 || node.feature >= shape.features ||
                   !(fm_is_cut(tree->kinds[id]) || is_sound_record(tree, shape, id))) {
            return false;
        }
        for (int64_t branch = 0, branches = fm_count_branches(tree, id); branch < branches; branch++, end = ends[end])
            if (end >= tree->count || fm_child_of(tree, id, branch) != end) return false;
        ends[id] = (int32_t)end;
    }
    return tree->count > 0 && *ends == tree->count && leaves == tree->leaves;
}
