#include "glm/sums.h"

void fm_sum_dense_rows(const fm_matrix *weights, const double *intercepts, const double *const *rows, bool are_floats,
                       int64_t count, double *out) {
    int64_t outputs = weights->rows;
    fm_tile tile = {rows,
                    1,
                    (const double *)weights->values,
                    weights->value_stride / 8,
                    out,
                    outputs,
                    count,
                    outputs,
                    weights->columns,
                    .bias = intercepts,
                    .a_floats = are_floats};
    if (weights->value_stride != 8) {
        fm_compute()->multiply(&tile);
        return;
    }
    tile.b_stride = weights->row_stride / 8;
    fm_compute()->multiply_transposed(&tile);
}

#define ADD_ROW(type, step)                                                                                            \
    for (int32_t k = 0; k < row.length; k++) {                                                                         \
        const char *column = weights->values + row.features[k] * weights->value_stride;                                \
        for (int64_t o = 0; o < outputs; o++) sums[o] += row.values[k] * *(const type *)(column + o * (step));         \
    }

static void add_row(const fm_matrix *weights, fm_row row, double *restrict sums) {
    int64_t outputs = weights->rows;
    if (weights->dtype == FM_FLOAT32)
        ADD_ROW(float, weights->row_stride)
    else if (weights->row_stride == 8)
        fm_compute()->add_table_rows(&row, (const double *)weights->values, weights->value_stride / 8, outputs, sums);
    else
        ADD_ROW(double, weights->row_stride)
}

static double dot(fm_row row, const double *weights) {
    enum { SHORT_ROW = 16 }; /* does not repay a call */
    if (row.length > SHORT_ROW) return fm_compute()->row_dot(&row, weights, NULL);
    double sum = 0;
    for (int32_t k = 0; k < row.length; k++) sum += row.values[k] * weights[row.features[k]];
    return sum;
}

void fm_sum_sparse_rows(const fm_matrix *weights, const double *intercepts, const fm_row *rows, int64_t count,
                        double *out) {
    if (weights->rows == 1 && fm_matrix_is_packed(weights, FM_FLOAT64)) {
        for (int64_t i = 0; i < count; i++) out[i] = *intercepts + dot(rows[i], (const double *)weights->values);
        return;
    }
    for (int64_t i = 0; i < count; i++, out += weights->rows) {
        for (int64_t o = 0; o < weights->rows; o++) out[o] = intercepts[o];
        add_row(weights, rows[i], out);
    }
}
