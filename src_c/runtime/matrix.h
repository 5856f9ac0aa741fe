/* A read-only view of the caller's matrix, as it is: dense with any strides, or CSR with either index width. */
#ifndef FM_MATRIX_H
#define FM_MATRIX_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    FM_FLOAT64,
    FM_FLOAT32,
    FM_FLOAT16,
    FM_INT64,
    FM_INT32,
    FM_INT16,
    FM_INT8,
    FM_UINT64,
    FM_UINT32,
    FM_UINT16,
    FM_UINT8,
} fm_dtype;

typedef struct {
    const char *values;
    fm_dtype dtype;
    int64_t rows, columns;
    int64_t row_stride, value_stride; /* in bytes */
    const void *indptr, *indices;     /* NULL when dense */
    bool long_indices;
} fm_matrix;

typedef enum { FM_CSR_CANONICAL, FM_CSR_UNSORTED, FM_CSR_MALFORMED } fm_csr_form;

/* Everything else here needs a canonical matrix: columns that rise along each row, within `stored` values. */
fm_csr_form fm_matrix_csr_form(const fm_matrix *matrix, int64_t stored);

static inline bool fm_matrix_is_sparse(const fm_matrix *matrix) { return matrix->indptr != 0; }

static inline int64_t fm_matrix_index(const fm_matrix *matrix, const void *array, int64_t at) {
    return matrix->long_indices ? ((const int64_t *)array)[at] : ((const int32_t *)array)[at];
}

/* How many values a row stores, and where the first of them is. */
static inline int64_t fm_matrix_row_length(const fm_matrix *matrix, int64_t row) {
    if (!fm_matrix_is_sparse(matrix)) return matrix->columns;
    return fm_matrix_index(matrix, matrix->indptr, row + 1) - fm_matrix_index(matrix, matrix->indptr, row);
}

static inline const char *fm_matrix_row_start(const fm_matrix *matrix, int64_t row) {
    if (!fm_matrix_is_sparse(matrix)) return matrix->values + row * matrix->row_stride;
    return matrix->values + fm_matrix_index(matrix, matrix->indptr, row) * matrix->value_stride;
}

static inline double fm_matrix_stored(const fm_matrix *matrix) {
    if (!fm_matrix_is_sparse(matrix)) return (double)matrix->rows * (double)matrix->columns;
    return (double)(fm_matrix_index(matrix, matrix->indptr, matrix->rows) - fm_matrix_index(matrix, matrix->indptr, 0));
}

static inline fm_matrix fm_matrix_rows(const fm_matrix *matrix, int64_t first, int64_t count) {
    fm_matrix run = *matrix;
    run.rows = count;
    if (fm_matrix_is_sparse(matrix))
        run.indptr = (const char *)matrix->indptr + first * (matrix->long_indices ? 8 : 4);
    else
        run.values += first * matrix->row_stride;
    return run;
}

/* In bytes. */
static inline int64_t fm_dtype_size(fm_dtype dtype) {
    return 8 >> (dtype - (dtype >= FM_UINT64 ? FM_UINT64 : dtype >= FM_INT64 ? FM_INT64 : FM_FLOAT64));
}

/* Rows that lie one after another. */
static inline fm_matrix fm_packed_matrix(const void *values, fm_dtype dtype, int64_t rows, int64_t columns) {
    return (fm_matrix){
        values, dtype, rows, columns, columns * fm_dtype_size(dtype), .value_stride = fm_dtype_size(dtype)};
}

/* Whether a row's stored values lie side by side as `dtype`, which is one of the two float types. */
static inline bool fm_matrix_is_packed(const fm_matrix *matrix, fm_dtype dtype) {
    return matrix->dtype == dtype && matrix->value_stride == (dtype == FM_FLOAT64 ? 8 : 4);
}

/* The values that a row stores: in place if they are doubles side by side, or else converted into `scratch`. */
const double *fm_matrix_row_values(const fm_matrix *matrix, int64_t row, double *scratch);

/* The columns of the values that a sparse row stores. */
void fm_matrix_row_columns(const fm_matrix *matrix, int64_t row, int32_t *out);

/* A row's values in the given columns, zeros included. NULL means the first `count` columns. */
void fm_matrix_gather(const fm_matrix *matrix, int64_t row, const int64_t *columns, int64_t count, double *out);

#endif
