/* Where a layer's weights lie in a parameter vector, in the layout that its products want. Padding is always zero. */
#ifndef FM_WEIGHTS_H
#define FM_WEIGHTS_H

#include "compute/compute.h"

/* The matrix is cut into panels of FM_PANEL columns, each [rows][width] and a whole number of vectors wide. Or, if it
 * is `transposed`, it is [columns][padded_rows]. */
typedef struct {
    int64_t rows, columns;
    bool transposed;
    int64_t padded_rows, padded_columns;
    int64_t start, bias_start;
} fm_weights;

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

#define fm_copy_weights FM_TYPED(fm_copy_weights)

/* From the plain matrix and biases to the vector if `packing`, and otherwise back. Tells whether all are finite. */
bool fm_copy_weights(const fm_compute_table *compute, const fm_weights *weights, fm_real *vector, fm_real *matrix,
                     fm_real *biases, bool packing);

#endif
