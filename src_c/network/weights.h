/* Where a layer's weights lie in a parameter vector, in the layout that its products want. Padding is always zero. */
#ifndef FM_WEIGHTS_H
#define FM_WEIGHTS_H

#include "product/product.h"

/* The matrix is cut into panels of FM_PANEL columns, each [rows][width] and a whole number of vectors wide. Or, if it
 * is `transposed`, it is [columns][padded_rows]. */
typedef struct {
    int64_t rows, columns;
    bool transposed;
    int64_t padded_rows, padded_columns;
    int64_t start, bias_start;
} fm_weights;

static inline fm_weights fm_panels(const fm_compute_table *compute, int64_t rows, int64_t columns) {
    return (fm_weights){rows, columns, .padded_rows = fm_round_up(rows, compute->lanes),
                        .padded_columns = fm_round_up(columns, compute->lanes)};
}

static inline int64_t fm_weights_size(const fm_weights *weights) {
    return weights->transposed ? weights->columns * weights->padded_rows : weights->rows * weights->padded_columns;
}

/* Of the panel that begins at `column`. */
static inline int64_t fm_panel_width(const fm_weights *weights, int64_t column) {
    return fm_min(FM_PANEL, weights->padded_columns - column);
}

static inline int64_t fm_panel_row(const fm_weights *weights, int64_t column, int64_t row) {
    return weights->start + column * weights->rows + row * fm_panel_width(weights, column);
}

/* sums = (or +=) the sum of some rows, added in order. */
static inline void fm_sum_rows(const fm_compute_table *compute, const fm_real *values, int64_t rows, int64_t columns,
                               int64_t stride, fm_real *sums, bool accumulate) {
    static const fm_real one = 1, *const ones = &one;
    compute->multiply(&(fm_tile){.a = &ones,
                                 .b = values,
                                 .b_stride = stride,
                                 .c = sums,
                                 .rows = 1,
                                 .columns = columns,
                                 .depth = rows,
                                 .accumulate = accumulate});
}

#define fm_multiply_by_panels FM_TYPED(fm_multiply_by_panels)
#define fm_multiply_into_panels FM_TYPED(fm_multiply_into_panels)
#define fm_transpose_band FM_TYPED(fm_transpose_band)
#define fm_copy_matrix FM_TYPED(fm_copy_matrix)
#define fm_copy_weights FM_TYPED(fm_copy_weights)

/* From the plain matrix and biases to the vector if `packing`, and otherwise back. Tells whether all are finite. */
bool fm_copy_weights(const fm_compute_table *compute, const fm_weights *weights, fm_real *vector, fm_real *matrix,
                     fm_real *biases, bool packing);

/* The same for a matrix in panels alone, whose plain rows are `stride` apart. */
bool fm_copy_matrix(const fm_compute_table *compute, const fm_weights *weights, fm_real *vector, fm_real *matrix,
                    int64_t stride, bool packing);

/* A band is the rows of a matrix in panels that begin at `first`, and that the other operand's shape calls for. Grids
 * have up to FM_MAX_ROWS rows, and those that match the panels' columns are padded as they are. */

/* out = left band */
void fm_multiply_by_panels(const fm_compute_table *compute, fm_grid left, const fm_weights *weights,
                           const fm_real *vector, int64_t first, fm_grid out);
/* band = (or +=) left' right */
void fm_multiply_into_panels(const fm_compute_table *compute, fm_grid left, fm_grid right, const fm_weights *weights,
                             fm_real *vector, int64_t first, bool accumulate);
void fm_transpose_band(const fm_compute_table *compute, const fm_weights *from, const fm_real *from_vector,
                       int64_t from_first, const fm_weights *to, fm_real *to_vector, int64_t to_first);

#endif
