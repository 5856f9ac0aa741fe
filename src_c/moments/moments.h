/* Weighted sums over the rows of a matrix, in double precision, with the same bits on any number of threads. */
#ifndef FM_MOMENTS_H
#define FM_MOMENTS_H

#include "compute/compute.h"

typedef struct {
    const fm_matrix *X;
    const double *weights; /* NULL for ones */
    const int64_t *groups; /* NULL for one */
    int64_t group_count;
    const double *centres; /* to take from each group's rows; may be NULL */
    bool in_floats; /* whether a scatter's products are. Only for dense floats with no weights, groups or extras */
} fm_weighted_rows;

/* Sparse rows are taken from no centre. */
fm_status fm_sum_groups(fm_context *context, const fm_weighted_rows *rows, fm_group_sums out, bool *has_negatives);

/* Each group's weight, means and variances, which are zero if it is empty. Those of sparse rows lose digits where the
 * mean is far from zero. */
fm_status fm_group_moments(fm_context *context, fm_weighted_rows rows, double *weights, double *means,
                           double *variances);

/* The weighted sum of u u', where u is a row and its `extras` less their centre, and then 1. The centres are needed,
 * and are as long as that. `out` is the whole square matrix. */
fm_status fm_scatter(fm_context *context, const fm_weighted_rows *rows, const double *extras, int64_t extra_count,
                     double *out);

/* The means of one group and the scatter about them, as above but without the 1. Returns their whole weight too. */
fm_status fm_find_moments(fm_context *context, fm_weighted_rows rows, const double *extras, int64_t extra_count,
                          double *means, double *scatter, double *weight);

/* Copies each row to out[rows][columns], negated if need be to make its largest entry positive. */
void fm_steady_signs(const fm_matrix *directions, double *out);

/* Rows as doubles: in place if they can be, and otherwise in its own memory. */
typedef struct {
    const double **rows;
    int64_t step; /* from one dense row to the next */
    fm_row *sparse_rows;
    fm_grid buffer;
    double *scratch;
    int32_t *features;
} fm_block;

/* For up to FM_MAX_ROWS. Neither promises that the values are finite. The first takes `centre` from them, if that is
 * not NULL, and writes out the zeros of sparse rows. */
fm_status fm_view_dense_rows(const fm_matrix *X, int64_t first, int64_t count, const double *centre, fm_arena *arena,
                             fm_block *out);
fm_status fm_view_sparse_rows(const fm_matrix *X, int64_t first, int64_t count, fm_arena *arena, fm_block *out);

/* As many rows of so many values as stay in the first-level cache, within reason. Columns are read in longer runs. */
int64_t fm_block_height(const fm_matrix *X, double width);

/* Why a result from these rows is not finite. */
fm_status fm_blame_rows(const fm_matrix *X, int64_t first, int64_t count);

/* Rows to add to `sums`, and memory that is given back afterwards. */
typedef struct {
    int64_t first, count, part, parts;
    double *sums;
    fm_arena *arena;
} fm_summand;

/* Each block of rows is given to each part, and parts add to different sums. They are fewer than `parts` if that keeps
 * the threads busy. */
typedef struct {
    int64_t rows, block_rows, parts, size;
    double row_work; /* with 0, the blocks come in order, on one thread */
    fm_status (*add)(const void *state, fm_summand block);
    const void *state;
} fm_summation;

/* The `size` totals are in the arena. */
fm_status fm_sum_over_rows(fm_context *context, const fm_summation *job, fm_arena *arena, double **totals);

/* Reading a value from memory takes as long as this many multiply-adds. */
enum { FM_READING_WORK = 40 };

#endif
