/* A tree in two forms: a draft that is easy to change, and a packed one that is small, and quick to walk. */
#ifndef FM_TREE_MODEL_H
#define FM_TREE_MODEL_H

#include "runtime/runtime.h"

/* These numbers are stored. A gap is NaN, and takes the last branch unless the kind says otherwise. */
typedef enum {
    FM_NO_TEST,
    FM_CUT, /* the first branch is for values up to the threshold */
    FM_CUT_GAPS_FIRST,
    FM_SUBSET, /* the payload is the sorted codes that do not go with the gaps */
    FM_SUBSET_GAPS_FIRST,
    FM_SPREAD_CUT,  /* the payload is the threshold. Here and next, a gap goes down every branch, by their weights */
    FM_EACH_VALUE,  /* the payload is the branches' codes, sorted. One more branch may follow, for all other codes */
    FM_LINEAR_TEST, /* the payload is a threshold, and then terms whose sum is cut at it */
    FM_CUSTOM_TEST, /* only the caller knows it, so the core stops here */
} fm_test_kind;

/* A term is its weight times x - centre; or with a code of 0 or more, times (x == code) - centre. A gap adds nothing.
 */
enum { FM_TERM_FEATURE, FM_TERM_CODE, FM_TERM_CENTRE, FM_TERM_WEIGHT, FM_TERM_SIZE };

typedef struct {
    int64_t features, outputs;
    int64_t classes; /* the most that an output has; 0 for regression */
} fm_tree_shape;

/* Of a node's values: each output's mean or median, or its classes' shares. */
static inline int64_t fm_value_count(fm_tree_shape shape) { return shape.outputs * fm_max(1, shape.classes); }

typedef struct {
    double threshold, impurity, weight;
    int64_t count, payload, payload_length;
    int32_t kind, feature, first_child, next_sibling; /* 0 for no such node */
} fm_draft_node;

/* A node comes after its parent. Those below a leaf are ignored. */
typedef struct {
    fm_draft_node *nodes;
    double *values, *payloads;
    int64_t count, payload_count;
} fm_draft;

#define FM_FOR_EACH_CHILD(child, nodes, parent)                                                                        \
    for (int32_t child = (parent)->first_child; child; child = (nodes)[child].next_sibling)

/* A cut's first child is the next node, and its second is `skip` after that. A leaf is a cut that always leads back to
 * itself: its feature and its skip are -1, and walkers keep infinity before each row. */
typedef struct {
    union {
        double value; /* a threshold; the place of another test's record; or a leaf's one value */
        struct {
            int32_t row; /* of a leaf's several values, or -1 if the winner has them all */
            int32_t winner;
        };
    };
    int32_t feature, skip;
} fm_tree_node;

/* A record in `tests` is these two counts, the children, their shares of the weight, and the payload. */
enum { FM_RECORD_BRANCHES, FM_RECORD_LENGTH, FM_RECORD_CHILDREN };

/* The nodes are in preorder. What an inner node's leaves add up to is not held. */
typedef struct {
    fm_tree_node *nodes;
    uint8_t *kinds;
    double *impurities;
    int32_t *leaf_counts;
    double *leaf_weights, *values, *tests;
    double *inner; /* each inner node's count and values, where they are not its leaves' sum and mean; or NULL */
    int64_t count, leaves, value_rows, test_length;
    void *memory; /* to free, if the core made it */
} fm_tree;

static inline bool fm_is_cut(int kind) { return kind == FM_CUT || kind == FM_CUT_GAPS_FIRST; }

static inline bool fm_has_one_value(fm_tree_shape shape) { return shape.outputs == 1 && !shape.classes; }

static inline const double *fm_record_of(const fm_tree *tree, int64_t node) {
    return tree->tests + (int64_t)tree->nodes[node].value;
}

static inline const double *fm_payload_of(const double *record) {
    return record + FM_RECORD_CHILDREN + 2 * (int64_t)record[FM_RECORD_BRANCHES];
}

static inline int64_t fm_count_branches(const fm_tree *tree, int64_t node) {
    int kind = tree->kinds[node];
    return kind == FM_NO_TEST ? 0 : fm_is_cut(kind) ? 2 : (int64_t)fm_record_of(tree, node)[FM_RECORD_BRANCHES];
}

static inline int64_t fm_child_of(const fm_tree *tree, int64_t node, int64_t branch) {
    if (fm_is_cut(tree->kinds[node])) return node + 1 + branch * tree->nodes[node].skip;
    return (int64_t)fm_record_of(tree, node)[FM_RECORD_CHILDREN + branch];
}

/* The place of the last of some rising values that is not over `limit`, or else 0. */
static inline int64_t fm_last_at_most(const double *values, int64_t count, double limit) {
    int64_t low = 0;
    for (int64_t left = count; left > 1; left -= left / 2) low += values[low + left / 2] <= limit ? left / 2 : 0;
    return low;
}

/* Its place among sorted codes, or `count` if it is not there. */
static inline int64_t fm_find_code(const double *codes, int64_t count, double code) {
    int64_t place = fm_last_at_most(codes, count, code);
    return count && codes[place] == code ? place : count;
}

fm_status fm_pack_tree(const fm_draft *draft, fm_tree_shape shape, bool keeps_inner, fm_tree *out);

/* Into room for as many nodes and values, in the same order. The payloads are the tree's own tests. */
void fm_unpack_tree(const fm_tree *tree, fm_tree_shape shape, fm_draft *out);

/* Whether it is safe to walk and to unpack, given arrays of the stated lengths. `ends` is scratch for each node. */
bool fm_is_sound_tree(const fm_tree *tree, fm_tree_shape shape, int32_t *ends);

#endif
