#include <math.h>
#include <string.h>

#include "runtime/runtime.h"

#define CONVERT_FROM(type)                                                                                             \
    if (picks)                                                                                                         \
        for (int64_t i = 0; i < count; i++) out[i] = (double)*(const type *)(start + picks[i] * stride);               \
    else if (stride == sizeof(type))                                                                                   \
        for (int64_t i = 0; i < count; i++) out[i] = (double)((const type *)start)[i];                                 \
    else                                                                                                               \
        for (int64_t i = 0; i < count; i++) out[i] = (double)*(const type *)(start + i * stride);                      \
    break

/* Not every compiler has a type for these. */
static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? (1024 + fraction) * 0x1p-25 * (double)(INT64_C(1) << exponent)
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}

static void convert(const fm_matrix *matrix, const char *start, const int64_t *picks, int64_t count, double *out) {
    int64_t stride = matrix->value_stride;
    switch (matrix->dtype) {
    case FM_FLOAT64: CONVERT_FROM(double);
    case FM_FLOAT32: CONVERT_FROM(float);
    case FM_FLOAT16:
        for (int64_t i = 0; i < count; i++)
            out[i] = from_half(*(const uint16_t *)(start + (picks ? picks[i] : i) * stride));
        break;
    case FM_INT64: CONVERT_FROM(int64_t);
    case FM_INT32: CONVERT_FROM(int32_t);
    case FM_INT16: CONVERT_FROM(int16_t);
    case FM_INT8: CONVERT_FROM(int8_t);
    case FM_UINT64: CONVERT_FROM(uint64_t);
    case FM_UINT32: CONVERT_FROM(uint32_t);
    case FM_UINT16: CONVERT_FROM(uint16_t);
    case FM_UINT8: CONVERT_FROM(uint8_t);
    }
}

/* In one pass over all the rows, which has no branch for their ends. */
#define SURVEY_INDICES(type)                                                                                           \
    for (const type *at = matrix->indices, *last = at + end - 1, limit = (type)matrix->columns; at < last; at++)       \
    falls += at[1] <= at[0], outside |= (at[1] < 0) | (at[1] >= limit)

fm_csr_form fm_matrix_csr_form(const fm_matrix *matrix, int64_t stored) {
    int64_t end = fm_matrix_index(matrix, matrix->indptr, matrix->rows), falls = 0;
    if (fm_matrix_index(matrix, matrix->indptr, 0) != 0 || end < 0 || end > stored) return FM_CSR_MALFORMED;
    for (int64_t row = 0, start = 0, next; row < matrix->rows; row++, start = next) {
        next = fm_matrix_index(matrix, matrix->indptr, row + 1);
        if (next < start || next > end) return FM_CSR_MALFORMED;
        if (start == 0 || start == end) continue;
        /* The columns may fall where a row begins. */
        falls -= (next > start) & (fm_matrix_index(matrix, matrix->indices, start) <=
                                   fm_matrix_index(matrix, matrix->indices, start - 1));
    }
    if (end == 0) return FM_CSR_CANONICAL;
    int outside = (uint64_t)fm_matrix_index(matrix, matrix->indices, 0) >= (uint64_t)matrix->columns;
    if (matrix->long_indices)
        SURVEY_INDICES(int64_t);
    else
        SURVEY_INDICES(int32_t);
    return outside ? FM_CSR_MALFORMED : falls ? FM_CSR_UNSORTED : FM_CSR_CANONICAL;
}

const double *fm_matrix_row_values(const fm_matrix *matrix, int64_t row, double *scratch) {
    const char *start = fm_matrix_row_start(matrix, row);
    if (fm_matrix_is_packed(matrix, FM_FLOAT64)) return (const double *)start;
    convert(matrix, start, NULL, fm_matrix_row_length(matrix, row), scratch);
    return scratch;
}

void fm_matrix_row_columns(const fm_matrix *matrix, int64_t row, int32_t *out) {
    int64_t start = fm_matrix_index(matrix, matrix->indptr, row), length = fm_matrix_row_length(matrix, row);
    for (int64_t i = 0; i < length; i++) out[i] = (int32_t)fm_matrix_index(matrix, matrix->indices, start + i);
}

/* The first position from `low` to `high` whose column is not before `column`. */
static int64_t find_column(const fm_matrix *matrix, int64_t low, int64_t high, int64_t column) {
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (fm_matrix_index(matrix, matrix->indices, middle) < column)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void fm_matrix_gather(const fm_matrix *matrix, int64_t row, const int64_t *columns, int64_t count, double *out) {
    if (!fm_matrix_is_sparse(matrix)) {
        convert(matrix, fm_matrix_row_start(matrix, row), columns, count, out);
        return;
    }
    int64_t start = fm_matrix_index(matrix, matrix->indptr, row), end = start + fm_matrix_row_length(matrix, row);
    memset(out, 0, (size_t)count * sizeof *out);
    if (columns) {
        for (int64_t i = 0; i < count; i++) {
            int64_t at = find_column(matrix, start, end, columns[i]);
            if (at < end && fm_matrix_index(matrix, matrix->indices, at) == columns[i])
                convert(matrix, matrix->values + at * matrix->value_stride, NULL, 1, &out[i]);
        }
        return;
    }
    /* Convert to the front, then spread from the back: no value moves to the left. */
    int64_t length = find_column(matrix, start, end, count) - start;
    convert(matrix, fm_matrix_row_start(matrix, row), NULL, length, out);
    for (int64_t i = length - 1; i >= 0; i--) {
        double value = out[i];
        out[i] = 0;
        out[fm_matrix_index(matrix, matrix->indices, start + i)] = value;
    }
}
