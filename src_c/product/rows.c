/* From rows of the caller's matrix, whatever its form, to finite values of this precision. */
#include "product/product.h"

/* The sum of squares is the quick test, but it can overflow. */
static bool convert(const double *values, double scale, int64_t count, fm_real *out) {
    if (isfinite(fm_compute()->convert_doubles(values, NULL, scale, count, out))) return true;
    for (int64_t k = 0; k < count; k++)
        if (!isfinite(out[k])) return false;
    return true;
}

static bool is_run_down_columns(const fm_matrix *matrix, const int64_t *rows, int64_t count) {
    bool run = count > 1 && matrix->row_stride == sizeof(fm_real) && matrix->dtype == FM_REAL_DTYPE;
    for (int64_t i = 1; run && i < count; i++) run = rows[i] == rows[0] + i;
    return run;
}

/* Neighbouring rows of a column-major matrix, as a data frame's is. */
static void read_columns(const fm_matrix *matrix, int64_t row, fm_grid out) {
    const fm_real *starts[FM_MAX_ROWS];
    for (int64_t first = 0; first < out.columns; first += FM_MAX_ROWS) {
        fm_grid part = {out.values + first, out.rows, fm_min(FM_MAX_ROWS, out.columns - first), out.stride};
        for (int64_t j = 0; j < part.columns; j++) starts[j] = fm_entry(matrix, row, first + j);
        fm_compute()->transpose(starts, part.columns, &part);
    }
}

fm_status fm_read_rows(const fm_matrix *matrix, double scale, const int64_t *rows, fm_grid out, double *scratch) {
    const fm_compute_table *compute = fm_compute();
    const fm_real *starts[FM_MAX_ROWS];
    if (!fm_matrix_is_sparse(matrix) && fm_matrix_is_packed(matrix, FM_REAL_DTYPE)) {
        for (int64_t i = 0; i < out.rows; i++) starts[i] = (const fm_real *)fm_matrix_row_start(matrix, rows[i]);
        return compute->gather_rows(starts, &out) ? FM_OK : FM_NOT_FINITE;
    }
    if (out.stride % compute->lanes == 0 && is_run_down_columns(matrix, rows, out.rows)) {
        read_columns(matrix, rows[0], out);
        return compute->gather_rows(fm_point_at(starts, out.values, out.rows, out.stride), &out) ? FM_OK
                                                                                                 : FM_NOT_FINITE;
    }
    if (!fm_matrix_is_sparse(matrix) && fm_matrix_is_packed(matrix, FM_FLOAT32)) {
        const float *floats[FM_MAX_ROWS];
        for (int64_t i = 0; i < out.rows; i++) floats[i] = (const float *)fm_matrix_row_start(matrix, rows[i]);
        return compute->widen_rows(floats, &out) ? FM_OK : FM_NOT_FINITE;
    }
    for (int64_t i = 0; i < out.rows; i++) {
        fm_matrix_gather(matrix, rows[i], NULL, out.columns, scratch);
        if (!convert(scratch, scale, out.columns, out.values + i * out.stride)) return FM_NOT_FINITE;
    }
    return FM_OK;
}

fm_status fm_read_run_with_gaps(const fm_matrix *matrix, int64_t first, fm_grid out, double *scratch, bool *has_gaps) {
    int64_t rows[FM_MAX_ROWS];
    for (int64_t i = 0; i < FM_MAX_ROWS && i < fm_max(1, out.rows); i++) rows[i] = first + i;
    fm_status status = fm_read_rows(matrix, 1, rows, out, scratch);
    if (status == FM_OK || !has_gaps) return status;
    bool infinite = false;
    for (int64_t i = 0; i < out.rows; i++) {
        fm_matrix_gather(matrix, first + i, NULL, out.columns, scratch);
        fm_real *row = out.values + i * out.stride;
        for (int64_t j = 0; j < out.columns; j++) row[j] = (fm_real)scratch[j], infinite |= fabs(row[j]) == INFINITY;
    }
    *has_gaps = true;
    return infinite ? FM_NOT_FINITE : FM_OK;
}

fm_status fm_read_sparse_row(const fm_matrix *matrix, double scale, int64_t row, fm_real *values, int32_t *features,
                             double *scratch, fm_row *out) {
    *out = (fm_row){values, features, (int32_t)fm_matrix_row_length(matrix, row), 0};
    fm_matrix_row_columns(matrix, row, features);
    return convert(fm_matrix_row_values(matrix, row, scratch), scale, out->length, values) ? FM_OK : FM_NOT_FINITE;
}
