/* A block's weighted sums, as out[rows][outputs], for weights[outputs][terms]. */
#ifndef FM_GLM_SUMS_H
#define FM_GLM_SUMS_H

#include "glm/glm.h"

/* The weights are doubles that lie side by side along one axis. */
void fm_sum_dense_rows(const fm_matrix *weights, const double *intercepts, const double *const *rows, bool are_floats,
                       int64_t count, double *out);
void fm_sum_sparse_rows(const fm_matrix *weights, const double *intercepts, const fm_row *rows, int64_t count,
                        double *out);

#endif
