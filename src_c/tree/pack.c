/* Between a tree's two forms. Parents come before their children in both, so passes over the nodes replace recursion.
 */
#include <math.h>
#include <stdlib.h>

#include "tree/model.h"

/* First of a node's subtree, and then of all that comes before it in preorder. */
typedef struct {
    int64_t nodes, leaves, value_rows, test_length;
} tally;

static void add_tally(tally *sum, tally more) {
    sum->nodes += more.nodes, sum->leaves += more.leaves;
    sum->value_rows += more.value_rows, sum->test_length += more.test_length;
}

/* The node as it is packed, but for the places of other things. Returns what it takes by itself. */
static tally describe(const fm_draft *draft, fm_tree_shape shape, int64_t id, fm_tree_node *out) {
    const fm_draft_node *node = &draft->nodes[id];
    const double *values = draft->values + id * fm_value_count(shape);
    *out = (fm_tree_node){.value = node->threshold, .feature = node->feature};
    if (fm_is_cut(node->kind)) return (tally){.nodes = 1};
    if (node->kind != FM_NO_TEST) {
        int64_t length = FM_RECORD_CHILDREN + node->payload_length;
        FM_FOR_EACH_CHILD(child, draft->nodes, node) length += 2;
        return (tally){.nodes = 1, .test_length = length};
    }
    *out = (fm_tree_node){.value = *values, .feature = -1, .skip = -1};
    if (fm_has_one_value(shape)) return (tally){.nodes = 1, .leaves = 1};
    out->winner = (int32_t)fm_winner(values, shape.classes);
    out->row = shape.outputs == 1 && values[out->winner] == 1 ? -1 : 0;
    return (tally){1, 1, .value_rows = out->row + 1};
}

static bool make_room(fm_tree *tree, tally size, int64_t width, bool keeps_inner) {
    int64_t inner = keeps_inner ? (size.nodes - size.leaves) * (1 + width) : 0;
    int64_t doubles = 3 * size.nodes + size.leaves + size.value_rows * width + size.test_length + inner;
    *tree = (fm_tree){.count = size.nodes, size.leaves, size.value_rows, size.test_length};
    if (!(tree->nodes = tree->memory = malloc((size_t)(8 * doubles + 4 * size.leaves + size.nodes)))) return false;
    tree->impurities = (double *)(tree->nodes + size.nodes), tree->leaf_weights = tree->impurities + size.nodes;
    tree->values = tree->leaf_weights + size.leaves, tree->tests = tree->values + size.value_rows * width;
    tree->inner = keeps_inner ? tree->tests + size.test_length : NULL;
    tree->leaf_counts = (int32_t *)(tree->tests + size.test_length + inner);
    tree->kinds = (uint8_t *)(tree->leaf_counts + size.leaves);
    return true;
}

static void write_record(const fm_draft *draft, const fm_draft_node *node, const tally *places, double *record) {
    int64_t branches = 0, branch = 0;
    double weight = 0, *children = record + FM_RECORD_CHILDREN;
    FM_FOR_EACH_CHILD(child, draft->nodes, node)
    children[branches++] = (double)places[child].nodes, weight += draft->nodes[child].weight;
    FM_FOR_EACH_CHILD(child, draft->nodes, node) children[branches + branch++] = draft->nodes[child].weight / weight;
    record[FM_RECORD_BRANCHES] = (double)branches, record[FM_RECORD_LENGTH] = (double)node->payload_length;
    for (int64_t k = 0; k < node->payload_length; k++) children[2 * branches + k] = draft->payloads[node->payload + k];
}

/* Its children's tallies become their places. */
static void write_node(const fm_draft *draft, fm_tree_shape shape, int64_t id, tally *places, fm_tree *tree) {
    const fm_draft_node *node = &draft->nodes[id];
    int64_t width = fm_value_count(shape);
    tally at = places[id], next = at;
    fm_tree_node *packed = &tree->nodes[at.nodes];
    tally own = describe(draft, shape, id, packed);
    tree->kinds[at.nodes] = (uint8_t)node->kind, tree->impurities[at.nodes] = node->impurity;
    double *values = own.value_rows ? tree->values + at.value_rows * width : NULL;
    if (own.leaves) {
        tree->leaf_counts[at.leaves] = (int32_t)node->count, tree->leaf_weights[at.leaves] = node->weight;
        if (values) packed->row = (int32_t)at.value_rows;
    } else {
        add_tally(&next, own);
        FM_FOR_EACH_CHILD(child, draft->nodes, node) {
            tally size = places[child];
            packed->skip = (int32_t)(next.nodes - at.nodes - 1);
            places[child] = next, add_tally(&next, size);
        }
        if (own.test_length)
            packed->value = (double)at.test_length, write_record(draft, node, places, tree->tests + at.test_length);
        if (tree->inner) values = tree->inner + (at.nodes - at.leaves) * (1 + width), *values++ = (double)node->count;
    }
    if (values) memcpy(values, draft->values + id * width, (size_t)width * sizeof *values);
}

fm_status fm_pack_tree(const fm_draft *draft, fm_tree_shape shape, bool keeps_inner, fm_tree *out) {
    tally *tallies = malloc((size_t)draft->count * (sizeof *tallies + 1));
    if (!tallies) return FM_NO_MEMORY;
    bool *reached = memset(tallies + draft->count, 0, (size_t)draft->count);
    for (int64_t id = draft->count - 1; id >= 0; id--) {
        tallies[id] = describe(draft, shape, id, &(fm_tree_node){0});
        if (draft->nodes[id].kind != FM_NO_TEST)
            FM_FOR_EACH_CHILD(child, draft->nodes, &draft->nodes[id]) add_tally(&tallies[id], tallies[child]);
    }
    *reached = make_room(out, *tallies, fm_value_count(shape), keeps_inner);
    *tallies = (tally){0};
    for (int64_t id = 0; id < draft->count; id++) {
        if (!reached[id]) continue;
        write_node(draft, shape, id, tallies, out);
        if (draft->nodes[id].kind != FM_NO_TEST)
            FM_FOR_EACH_CHILD(child, draft->nodes, &draft->nodes[id]) reached[child] = true;
    }
    free(tallies);
    return out->memory ? FM_OK : FM_NO_MEMORY;
}

static void unpack_leaf(const fm_tree *tree, fm_tree_shape shape, fm_tree_node leaf, double *values) {
    int64_t width = fm_value_count(shape);
    if (fm_has_one_value(shape))
        *values = leaf.value;
    else if (leaf.row < 0)
        values[leaf.winner] = 1;
    else
        memcpy(values, tree->values + leaf.row * width, (size_t)width * sizeof *values);
}

static void gather_children(const fm_tree *tree, int64_t width, int64_t id, fm_draft *out) {
    fm_draft_node *node = &out->nodes[id];
    for (int64_t branch = fm_count_branches(tree, id) - 1; branch >= 0; branch--) {
        fm_draft_node *child = &out->nodes[fm_child_of(tree, id, branch)];
        child->next_sibling = node->first_child, node->first_child = (int32_t)(child - out->nodes);
        node->count += child->count, node->weight += child->weight;
    }
    /* As steps from the first child's values, which keeps the digits of targets that have a large offset. */
    double *values = out->values + id * width;
    const double *first = values + width;
    FM_FOR_EACH_CHILD(child, out->nodes, node)
    for (int64_t k = 0; k < width; k++)
        values[k] += out->nodes[child].weight / node->weight * (out->values[child * width + k] - first[k]);
    for (int64_t k = 0; k < width; k++) values[k] += first[k];
}

void fm_unpack_tree(const fm_tree *tree, fm_tree_shape shape, fm_draft *out) {
    int64_t width = fm_value_count(shape), leaves = tree->leaves;
    out->count = tree->count, out->payloads = tree->tests, out->payload_count = tree->test_length;
    for (int64_t id = tree->count - 1; id >= 0; id--) {
        fm_draft_node *node = &out->nodes[id];
        double *values = out->values + id * width;
        *node = (fm_draft_node){tree->nodes[id].value, tree->impurities[id], .kind = tree->kinds[id],
                                tree->nodes[id].feature};
        fm_clear(values, width);
        if (node->kind == FM_NO_TEST) {
            node->count = tree->leaf_counts[--leaves], node->weight = tree->leaf_weights[leaves];
            unpack_leaf(tree, shape, tree->nodes[id], values);
            continue;
        }
        gather_children(tree, width, id, out);
        if (tree->inner) {
            const double *kept = tree->inner + (id - leaves) * (1 + width);
            node->count = (int64_t)fm_clamp(*kept, 0, INT32_MAX),
            memcpy(values, kept + 1, (size_t)width * sizeof *values);
        }
        if (fm_is_cut(node->kind)) continue;
        const double *record = fm_record_of(tree, id), *payload = fm_payload_of(record);
        node->payload = payload - tree->tests, node->payload_length = (int64_t)record[FM_RECORD_LENGTH];
        node->threshold = node->kind == FM_SPREAD_CUT || node->kind >= FM_LINEAR_TEST ? *payload : NAN;
    }
}
