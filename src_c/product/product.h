/* The whole matrix product, on the tile product, and the reading of matrices for either. */
#ifndef FM_PRODUCT_H
#define FM_PRODUCT_H

#include "compute/compute.h"

/* out = a b. The operands are dense, with any strides, and of the function's own type; out is C-contiguous. */
fm_status fm_matmul_f32(fm_context *context, const fm_matrix *a, const fm_matrix *b, float *out);
fm_status fm_matmul_f64(fm_context *context, const fm_matrix *a, const fm_matrix *b, double *out);

/* The rest is built for each precision. */
#define fm_read_rows FM_TYPED(fm_read_rows)
#define fm_read_run_with_gaps FM_TYPED(fm_read_run_with_gaps)
#define fm_read_sparse_row FM_TYPED(fm_read_sparse_row)
#define fm_read_panel FM_TYPED(fm_read_panel)
#define fm_write_panel FM_TYPED(fm_write_panel)

/* The most rows that are read, or given to a layer, at once. */
enum { FM_MAX_ROWS = 512 };

/* Both take doubles for a row of the matrix as `scratch`, and fail if a value is not finite. Integers are read times
 * `scale`, which is 1 for floats. The second makes `out` a view of the two arrays that it fills. */
fm_status fm_read_rows(const fm_matrix *matrix, double scale, const int64_t *rows, fm_grid out, double *scratch);
fm_status fm_read_sparse_row(const fm_matrix *matrix, double scale, int64_t row, fm_real *values, int32_t *features,
                             double *scratch, fm_row *out);

/* As fm_read_rows for a run of rows, but NaN sets `has_gaps` and only infinity fails. With that NULL, both fail. */
fm_status fm_read_run_with_gaps(const fm_matrix *matrix, int64_t first, fm_grid out, double *scratch, bool *has_gaps);

/* From here on, matrices are dense and of this precision. */
static inline fm_real *fm_entry(const fm_matrix *matrix, int64_t row, int64_t column) {
    return (fm_real *)(matrix->values + row * matrix->row_stride + column * matrix->value_stride);
}

static inline fm_matrix fm_transposed(const fm_matrix *matrix) {
    return (fm_matrix){matrix->values, matrix->dtype,        matrix->columns,
                       matrix->rows,   matrix->value_stride, .value_stride = matrix->row_stride};
}

/* At most FM_PANEL wide. */
typedef struct {
    const fm_matrix *matrix;
    int64_t row, height, column, width;
} fm_block_of;

/* Into panel[height][FM_PANEL], with zeros in the other columns. */
void fm_read_panel(fm_block_of block, fm_real *panel);
/* A NULL panel is all zeros. */
void fm_write_panel(fm_block_of block, const fm_real *panel);

#endif
