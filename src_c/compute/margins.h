/* What lets k-means skip the rows whose nearest centre can't have changed. */
#ifndef FM_MARGINS_H
#define FM_MARGINS_H

#include "runtime/runtime.h"

/* Centre j is in group j % FM_GROUPS. A row's margin for a group is how much farther its other centres were than the
 * row's own, plus how far that and the group had drifted by then. */
enum { FM_GROUPS = 16 };

/* How far each centre has moved in all, and the sum of the longest of each group's moves. */
typedef struct {
    const fm_real *own;
    fm_real groups[FM_GROUPS];
} fm_drifts;

/* Keys are half squared distances. A row's lower bound for a centre is its value in the tile plus (1 - doubt) times its
 * size, and the key is at most twice the doubt of both their sizes more. */
typedef struct {
    const fm_real *tile, *row_sizes, *centre_sizes;
    int64_t rows, stride; /* which is whole groups */
    fm_real doubt;
    const fm_drifts *drifts;
    const int32_t *places; /* of each row's label and margins */
    int32_t *labels;       /* become -1 where the bounds do not settle it */
    fm_real *margins;      /* may be NULL */
} fm_ranking;

#endif
