/* What the scatter matrices of both precisions share. */
#ifndef FM_MOMENTS_SCATTER_H
#define FM_MOMENTS_SCATTER_H

#include "moments/moments.h"

enum { FM_SCATTER_BAND = 192 }; /* rows of the result that one task makes */

typedef struct {
    const fm_weighted_rows *rows;
    const double *extras;
    int64_t extra_count, size, stride;
    int64_t depth; /* rows in one product */
} fm_scattering;

/* The next block's rows, if they lie together. Wide ones would crowd this block out of the cache. */
static inline fm_region fm_rows_after(const fm_matrix *X, fm_summand summand) {
    int64_t first = summand.first + summand.count, count = fm_min(summand.count, X->rows - first);
    if (X->columns >= FM_SCATTER_BAND || !count || fm_matrix_is_sparse(X) ||
        X->row_stride != X->columns * X->value_stride)
        return (fm_region){0};
    return (fm_region){fm_matrix_row_start(X, first), fm_max(0, count * X->row_stride)};
}

/* Adds the products of a band of the block's columns with themselves and all that follow, to the band's rows of sums.
 */
static inline void fm_add_band_products(fm_grid block, int64_t top, fm_real *sums, fm_region ahead) {
    const fm_compute_table *compute = fm_compute();
    const fm_real *columns[FM_SCATTER_BAND];
    int64_t height = fm_min(FM_SCATTER_BAND, block.columns - top);
    compute->add_product(&(fm_tile){fm_point_at(columns, block.values + top, height, 1), block.stride,
                                    block.values + top, block.stride, sums + top, block.stride, height,
                                    fm_round_up(block.columns - top, compute->lanes), block.rows, .ahead = ahead,
                                    .sign = 1, .upper = true});
}

/* For one group of dense floats, with no weights or extras, about a centre that floats can hold. */
fm_status fm_scatter_floats(const void *scattering, fm_summand summand);

#endif
