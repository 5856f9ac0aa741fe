/* What the inner loops of linear models and neighbour searches work on. */
#ifndef FM_STATISTICS_H
#define FM_STATISTICS_H

#include "compute/neural.h"

/* Rows, each with a factor and a group. */
typedef struct {
    const double *const *rows;
    int64_t count, columns;
    const double *factors; /* NULL for ones */
    const int64_t *groups; /* NULL for one */
    const double *centres; /* of each group, `centre_stride` apart; may be NULL */
    int64_t centre_stride;
} fm_grouped_rows;

/* Each group's sums, as [groups][columns]. */
typedef struct {
    double *sums, *squares; /* the second may be NULL */
    double threshold;       /* unless it is NaN, a value counts as 1 if it is over this, and otherwise as 0 */
} fm_group_sums;

typedef struct {
    double low, high;
} fm_extent;

/* A bit for each of a panel's columns. */
typedef struct {
    int64_t row;
    uint64_t columns;
} fm_marked_row;

#endif
