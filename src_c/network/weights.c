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

bool fm_copy_matrix(const fm_compute_table *compute, const fm_weights *weights, fm_real *vector, fm_real *matrix,
                    int64_t stride, bool packing) {
    bool finite = true;
    for (int64_t i = 0; i < weights->rows; i += BAND_ROWS)
        for (int64_t j = 0; j < weights->columns; j += FM_PANEL) {
            int64_t rows = fm_min(BAND_ROWS, weights->rows - i), width = fm_min(FM_PANEL, weights->columns - j);
            fm_grid packed = {vector + fm_panel_row(weights, j, i), rows, width, fm_panel_width(weights, j)};
            finite &= copy_grid(compute, packed, (fm_grid){matrix + i * stride + j, rows, width, stride}, packing);
        }
    return finite;
}

bool fm_copy_weights(const fm_compute_table *compute, const fm_weights *weights, fm_real *vector, fm_real *matrix,
                     fm_real *biases, bool packing) {
    int64_t columns = weights->columns;
    bool finite = weights->transposed ? copy_transposed(weights, vector, matrix, packing)
                                      : fm_copy_matrix(compute, weights, vector, matrix, columns, packing);
    fm_grid packed = {vector + weights->bias_start, 1, columns, 0};
    return copy_grid(compute, packed, (fm_grid){biases, 1, columns, 0}, packing) && finite;
}

void fm_multiply_by_panels(const fm_compute_table *compute, fm_grid left, const fm_weights *weights,
                           const fm_real *vector, int64_t first, fm_grid out) {
    const fm_real *rows[FM_MAX_ROWS];
    fm_point_at(rows, left.values, left.rows, left.stride);
    for (int64_t column = 0; column < weights->columns; column += FM_PANEL)
        compute->multiply(&(fm_tile){
            .a = rows,
            .a_step = 1,
            .b = vector + fm_panel_row(weights, column, first),
            .b_stride = fm_panel_width(weights, column),
            .c = out.values + column,
            .c_stride = out.stride,
            .rows = left.rows,
            .columns = fm_panel_width(weights, column),
            .depth = left.columns,
        });
}

void fm_multiply_into_panels(const fm_compute_table *compute, fm_grid left, fm_grid right, const fm_weights *weights,
                             fm_real *vector, int64_t first, bool accumulate) {
    const fm_real *columns[FM_MAX_ROWS];
    for (int64_t done = 0; done < left.columns; done += FM_MAX_ROWS) {
        int64_t count = fm_min(FM_MAX_ROWS, left.columns - done);
        fm_point_at(columns, left.values + done, count, 1);
        for (int64_t column = 0; column < weights->columns; column += FM_PANEL)
            compute->multiply(&(fm_tile){
                .a = columns,
                .a_step = left.stride,
                .b = right.values + column,
                .b_stride = right.stride,
                .c = vector + fm_panel_row(weights, column, first + done),
                .c_stride = fm_panel_width(weights, column),
                .rows = count,
                .columns = fm_panel_width(weights, column),
                .depth = left.rows,
                .accumulate = accumulate,
            });
    }
}

void fm_transpose_band(const fm_compute_table *compute, const fm_weights *from, const fm_real *from_vector,
                       int64_t from_first, const fm_weights *to, fm_real *to_vector, int64_t to_first) {
    for (int64_t j = 0; j < from->columns; j += FM_PANEL)
        for (int64_t i = 0; i < to->columns; i += FM_PANEL) {
            const fm_real *rows[FM_PANEL], *start = from_vector + fm_panel_row(from, j, from_first + i);
            int64_t count = fm_min(FM_PANEL, to->columns - i);
            fm_grid out = {to_vector + fm_panel_row(to, i, to_first + j), fm_min(FM_PANEL, from->columns - j), count,
                           fm_panel_width(to, i)};
            compute->transpose(fm_point_at(rows, start, count, fm_panel_width(from, j)), count, &out);
        }
}
