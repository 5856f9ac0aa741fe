#ifndef FM_CLOUD_H
#define FM_CLOUD_H

#include "cluster/cluster.h"
#include "glm/glm.h"
#include "neighbours/neighbours.h"

enum { FM_MOST_TRIALS = 16 }; /* for one seed, unless more are asked for */

struct fm_cloud {
    fm_arena arena;
    fm_matrix X;
    const double *weights;
    const double *centres;
    int64_t count;
    fm_assigner *assigner; /* for dense rows */
    fm_scorer scorer;      /* for sparse ones: x c - |c|^2 / 2 */
    double *turned, *intercepts;
    int64_t *winners;
};

/* `squared_moves` are since the last call, or NULL if the centres are new. */
void fm_aim_cloud(fm_cloud *cloud, const double *centres, int64_t count, const double *squared_moves);

/* After a move, the labels must be those of the last call. */
fm_status fm_find_labels(fm_context *context, fm_cloud *cloud, int32_t *labels);
fm_status fm_find_squares(fm_context *context, const fm_cloud *cloud, const int32_t *labels, double *squares);

/* Of some rows' distances from each centre, as out[centres][count], to about 1%. */
fm_status fm_estimate_cloud(fm_context *context, const fm_cloud *cloud, int64_t first, int64_t count, fm_arena *arena,
                            double *out);

#endif
