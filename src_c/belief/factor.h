/* Tables over some variables, their products, and the order in which to take the variables out. */
#ifndef FM_FACTOR_H
#define FM_FACTOR_H

#include "belief/belief.h"

/* Each axis has at least two values, so no factor with more could fit in memory. */
enum { FM_MOST_AXES = 64 };

typedef struct {
    int64_t variable, size, stride;
} fm_axis;

typedef struct fm_factor {
    const double *values;
    fm_axis *axes; /* by falling stride */
    int64_t count, entries;
    double least, greatest; /* of the entries above 0, or bounds on them */
    struct fm_factor *next;
    int64_t arrival; /* in its bucket, which settles a tie the same way with any library's sort */
} fm_factor;

/* Logarithms are several times slower, but can't underflow. */
typedef enum { FM_SUM_OF_PRODUCTS, FM_SUM_IN_LOGS, FM_GREATEST_IN_LOGS } fm_algebra;

/* Along an axis that it lacks, a factor stays the same. */
static inline int64_t fm_stride_of(const fm_factor *factor, int64_t variable) {
    for (int64_t k = 0; k < factor->count; k++)
        if (factor->axes[k].variable == variable) return factor->axes[k].stride;
    return 0;
}

/* The product times `gain`, reduced over `variable`, which has `size` values. For none, those are -1 and 1. */
fm_status fm_multiply_factors(fm_context *context, fm_algebra algebra, const fm_factor *small, const fm_factor *large,
                              int64_t variable, int64_t size, double gain, fm_arena *arena, fm_factor *out);

/* Orders the `count` variables in `order`, which are all those of the listed factors that are not to be kept. Says how
 * many entries the products will have in all. */
fm_status fm_order_variables(fm_context *context, const fm_belief_network *network, const fm_factor *factors,
                             int64_t *order, int64_t count, fm_arena *arena, double *entries);

#endif
