/* A block on its way through the evaluator. */
#ifndef FM_WALK_H
#define FM_WALK_H

#include "covariance/leaf.h"

#define fm_differentiate_tile FM_TYPED(fm_differentiate_tile)

/* One term's values in the tile at hand. */
typedef struct {
    fm_operand result;
    fm_real *room;     /* for a tile of them. Unless there is a gradient to find, terms share it */
    fm_real *constant; /* a row that serves for every row */
    fm_real *argument; /* for the gradient: a tile of what a profile was applied to */
    int first_operand; /* of a sum or a product. The last is the term before */
    int leaf;
    int64_t column_scales; /* their place in a gradient */
} fm_node;

typedef struct {
    const fm_evaluator *evaluator;
    const fm_kernel_block *block;
    fm_node *nodes;
    fm_operand zeros, ones;
    fm_leaf_rows *lefts;
    fm_leaf_panel *panels;
    bool *meets_diagonal; /* for each panel of the block */
    fm_self selves[FM_TILE_HEIGHT + 1];
    fm_kernel_tile tile;
    const double *strip; /* what the callback gave for the columns from strip_first to strip_end */
    int64_t strip_first, strip_end;
    double *features; /* for the gradient: a sum for each of a leaf's */
} fm_walk;

/* Once the terms have run, and the tile holds their weights. It spoils both. */
void fm_differentiate_tile(const fm_walk *walk);

#endif
