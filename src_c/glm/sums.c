#include "glm/sums.h"

void fm_sum_dense_rows(const fm_matrix *weights, const double *intercepts, const double *const *rows, int64_t count,
                       double *out) {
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
                    .bias = intercepts};
    if (weights->value_stride != 8) {
        fm_compute()->multiply(&tile);
        return;
    }
    tile.b_stride = weights->row_stride / 8;
    fm_compute()->multiply_transposed(&tile);
    for (int64_t o = 0; o < outputs; o++)
        for (int64_t i = 0; i < count; i++) out[i * outputs + o] += intercepts[o];
}

#define ADD_ROW(type, step)                                                                                            \
    for (int32_t k = 0; k < row.length; k++) {                                                                         \
        const char *column = weights->values + row.features[k] * weights->value_stride;                                \
        for (int64_t o = 0; o < outputs; o++) sums[o] += row.values[k] * *(const type *)(column + o * (step));         \
    }

static void add_row(const fm_matrix *weights, fm_row row, double *restrict sums) {
    int64_t outputs = weights->rows;
    if (outputs == 1 && fm_matrix_is_packed(weights, FM_FLOAT64))
        *sums += row.length ? fm_compute()->row_dot(&row, (const double *)weights->values, NULL) : 0;
    else if (weights->dtype == FM_FLOAT32)
        ADD_ROW(float, weights->row_stride)
    else if (weights->row_stride == 8)
        fm_compute()->add_table_rows(&row, (const double *)weights->values, weights->value_stride / 8, outputs, sums);
    else
        ADD_ROW(double, weights->row_stride)
}

void fm_sum_sparse_rows(const fm_matrix *weights, const double *intercepts, const fm_row *rows, int64_t count,
                        double *out) {
    for (int64_t i = 0; i < count; i++, out += weights->rows) {
        for (int64_t o = 0; o < weights->rows; o++) out[o] = intercepts[o];
        add_row(weights, rows[i], out);
    }
}
