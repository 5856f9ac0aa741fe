#include "network/weights.h"

#include <math.h>

/* Few enough plain rows to stay in cache while each panel takes its part of them. */
enum { BAND_ROWS = 16 };

static bool copy_grid(const fm_compute_table *compute, fm_grid packed, fm_grid plain, bool packing) {
    const fm_real *rows[BAND_ROWS];
    fm_grid from = packing ? plain : packed;
    return compute->gather_rows(fm_point_at(rows, from.values, from.rows, from.stride), packing ? &packed : &plain);
}

static bool copy_transposed(const fm_weights *weights, fm_real *vector, fm_real *matrix, bool packing) {
    bool finite = true;
    for (int64_t j = 0; j < weights->columns; j++)
        for (int64_t i = 0; i < weights->rows; i++) {
            fm_real *packed = vector + weights->start + j * weights->padded_rows + i;
            fm_real *plain = matrix + i * weights->columns + j;
            finite &= isfinite(packing ? (*packed = *plain) : (*plain = *packed)) != 0;
        }
    return finite;
}

bool fm_copy_weights(const fm_compute_table *compute, const fm_weights *weights, fm_real *vector, fm_real *matrix,
                     fm_real *biases, bool packing) {
    int64_t columns = weights->columns;
    bool finite = copy_grid(compute, (fm_grid){vector + weights->bias_start, 1, columns, 0},
                            (fm_grid){biases, 1, columns, 0}, packing);
    if (weights->transposed) return copy_transposed(weights, vector, matrix, packing) && finite;
    for (int64_t i = 0; i < weights->rows; i += BAND_ROWS)
        for (int64_t j = 0; j < columns; j += FM_PANEL) {
            int64_t rows = fm_min(BAND_ROWS, weights->rows - i), width = fm_min(FM_PANEL, columns - j);
            fm_grid packed = {vector + fm_panel_row(weights, j, i), rows, width, fm_panel_width(weights, j)};
            finite &= copy_grid(compute, packed, (fm_grid){matrix + i * columns + j, rows, width, columns}, packing);
        }
    return finite;
}
