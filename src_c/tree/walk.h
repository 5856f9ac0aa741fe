/* Rows on their way down trees. */
#ifndef FM_TREE_WALK_H
#define FM_TREE_WALK_H

#include "tree/tree.h"

/* Some rows as doubles, each with infinity before it. */
typedef struct {
    double *values, *scratch;
    int32_t *features;
    int64_t stride, first, count;
    bool has_gaps;
} fm_walkers;

/* With room for so many rows. Check the arena afterwards. */
fm_walkers fm_open_walkers(const fm_matrix *X, int64_t room, fm_arena *arena);

/* Replaces the rows that they held. Fails on infinity. */
fm_status fm_read_walkers(fm_walkers *walkers, const fm_matrix *X, int64_t first, int64_t count);

/* Replaces each of the forest's categories with its code, and any other value in such a column with a gap. */
void fm_look_up_codes(fm_walkers *walkers, const fm_forest *forest);

/* So many walks go in step, to hide each other's waits for memory. */
enum { FM_WALKS = 12 };

/* Through trees of cuts: the leaf that each row comes to in its tree. */
void fm_walk_in_step(const fm_tree *const trees[FM_WALKS], const double *const rows[FM_WALKS], bool has_gaps,
                     const fm_tree_node *leaves[FM_WALKS]);

/* Through any tree, one node at a time. `waiting` has room for the forest's branching. */
typedef struct {
    const fm_tree *tree;
    const double *row;
    fm_visit *waiting;
    int64_t count;
} fm_tree_walk;

static inline fm_tree_walk fm_start_walk(const fm_tree *tree, const double *row, fm_visit *waiting) {
    *waiting = (fm_visit){.share = 1};
    return (fm_tree_walk){tree, row, waiting, 1};
}

/* The next node in preorder, while the walk's count is not 0. */
fm_visit fm_next_visit(fm_tree_walk *walk);

#endif
