/* The whole matrix product, on the tile product. */
#ifndef FM_PRODUCT_H
#define FM_PRODUCT_H

#include "runtime/runtime.h"

/* out = a b. The operands are dense, with any strides, and of the function's own type; out is C-contiguous. */
fm_status fm_matmul_f32(fm_context *context, const fm_matrix *a, const fm_matrix *b, float *out);
fm_status fm_matmul_f64(fm_context *context, const fm_matrix *a, const fm_matrix *b, double *out);

#endif
