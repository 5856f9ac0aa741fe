/* One thread's means to grow trees, and the splitters that its loop calls. */
#ifndef FM_GROWER_H
#define FM_GROWER_H

#include "tree/scan.h"
#include "tree/survey.h"

/* A node that has yet to be divided. */
typedef struct {
    int32_t *rows;
    double *shares; /* if not NULL, the rows' weights here. The rows are then in the same allocation */
    int64_t count, depth;
    int64_t constants; /* how many of the grower's features, from the first, are known to be so here */
    double low, high;
    double priority; /* its split's decrease of impurity, or infinity until that is known */
    int32_t id;
    fm_split split;
} fm_bud;

typedef struct {
    fm_context *context;
    fm_arena arena;
    int workers;
    fm_bench *benches;
    fm_growing_node node;
    const double *weights;
    uint64_t seed;
    double whole_weight;

    int32_t *rows, *features, *branches;
    fm_split *splits; /* scratch for each feature */
    fm_column_score *scores;
    double *x_log_x;
    int64_t tests_made;

    fm_draft draft;
    fm_bud *buds;
    int64_t bud_count, node_room, payload_room, bud_room;
} fm_grower;

/* `workers` share each large node's features. Close it even if this fails. */
fm_status fm_open_grower(fm_grower *grower, fm_context *context, const fm_tree_task *task, int workers);
void fm_close_grower(fm_grower *grower);

/* The multiply-adds that a tree is worth. */
double fm_tree_work(const fm_tree_task *task);

/* Starts a tree on the rows that have any weight, and returns its root. */
fm_bud fm_plant(fm_grower *grower, const double *weights, uint64_t seed);
fm_status fm_grow_tree(fm_grower *grower, const double *weights, uint64_t seed, fm_tree *out);

/* Both return NULL if memory runs out. The first adds nodes as the children of `parent`, and the second gives one its
 * payload. */
fm_draft_node *fm_add_children(fm_grower *grower, int32_t parent, int64_t count);
double *fm_add_payload(fm_grower *grower, int32_t id, int64_t length);
bool fm_reserve_bud(fm_grower *grower);

/* Takes a child that is still as deep as its parent. */
fm_status fm_add_bud(fm_grower *grower, fm_bud bud);

/* Makes the bud the node in hand. */
void fm_open_bud(fm_grower *grower, const fm_bud *bud, double *values);

/* Whether so many of the node's features are worth sharing, and are too long to go without a poll. */
static inline bool fm_is_large(const fm_growing_node *node, int64_t features) {
    return node->count * features >= 16384;
}

/* A splitter finds a split for the node in hand, and later gives its children their rows. */
typedef struct {
    fm_status (*find)(fm_grower *grower, fm_bud *bud);
    fm_status (*divide)(fm_grower *grower, const fm_bud *bud);
} fm_splitter_steps;

extern const fm_splitter_steps fm_binary_splitter, fm_multiway_splitter, fm_callers_splitter;

/* The best split on one feature. Only its gain is found unless that is over `to_beat`. */
fm_split fm_find_cut(const fm_grower *grower, int32_t feature, double to_beat, const fm_bench *bench);
fm_split fm_find_random_cut(const fm_grower *grower, int32_t feature, const fm_bench *bench);

/* With `codes`, it also writes the payload there, and its length. */
fm_split fm_find_subset(const fm_grower *grower, int32_t feature, const fm_bench *bench, double *codes,
                        int64_t *length);

/* The gain of sending the bench's entries of rank 0 one way, and those of rank 1 the other. */
double fm_gain_of_sides(const fm_growing_node *node, const fm_bench *bench);

#endif
