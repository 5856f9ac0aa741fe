/* k-means, and hierarchical clustering. */
#ifndef FM_CLUSTER_H
#define FM_CLUSTER_H

#include "runtime/runtime.h"

/* Weighted rows, ready to be measured against up to so many centres again and again. Free it even if this fails. */
typedef struct fm_cloud fm_cloud;
fm_status fm_cloud_new(fm_context *context, const fm_matrix *X, const double *weights, int64_t most_centres,
                       bool is_reused, fm_cloud **out);
void fm_cloud_free(fm_cloud *cloud);

/* Each row's nearest of centres[count][features], and the earliest of those that tie. `squares` may be NULL. */
fm_status fm_label_rows(fm_context *context, fm_cloud *cloud, const double *centres, int64_t count, int32_t *labels,
                        double *squares);

/* Greedy k-means++: each is the best of `trials` rows that are drawn by their squared distances from those before. They
 * may be as many as the cloud's most centres, and 0 is the usual few. */
fm_status fm_seed_centres(fm_context *context, fm_cloud *cloud, uint64_t seed, int64_t count, int64_t trials,
                          int64_t *rows);

typedef struct {
    double *centres;
    int64_t count, max_steps;
    double tolerance; /* of the sum of the centres' squared moves */
    int32_t *labels;
    double *squares; /* of each row's distance from its centre */
    int64_t steps;
    bool is_settled;
} fm_lloyd;

/* Moves the centres to the means of their rows until they settle. One that has no rows takes the farthest. */
fm_status fm_run_lloyd(fm_context *context, fm_cloud *cloud, fm_lloyd *run);

typedef enum { FM_SINGLE_LINKAGE, FM_COMPLETE_LINKAGE, FM_AVERAGE_LINKAGE, FM_WARD_LINKAGE } fm_linkage;
typedef enum { FM_EUCLIDEAN_ROWS, FM_HALF_SQUARED_ROWS, FM_MANHATTAN_ROWS, FM_GIVEN_DISTANCES } fm_separation;

/* A row of SciPy's linkage matrix. */
typedef struct {
    double first, second, height, size;
} fm_merge;

/* X is dense and finite. Of given distances, only those above the diagonal are read. Ward's needs Euclidean rows. */
fm_status fm_link_rows(fm_context *context, const fm_matrix *X, fm_separation separation, fm_linkage linkage,
                       fm_merge *merges);

#endif
