/* One row of data against a vector of weights: the step of every coordinate and Newton method on linear models. */
#include "compute/level.h"

enum {
    SPARSE_SUMS = 4, /* independent sums, to hide the latency of addition */
    WIDTH = FM_VECTOR_BYTES / sizeof(double),
};

typedef double wide_vector __attribute__((vector_size(FM_VECTOR_BYTES)));
typedef int64_t wide_bits __attribute__((vector_size(FM_VECTOR_BYTES)));
typedef fm_real narrow_vector __attribute__((vector_size(WIDTH * sizeof(fm_real))));

FM_INLINE wide_vector products(const fm_real *values, const double *vector) {
    narrow_vector left;
    wide_vector right;
    memcpy(&left, values, sizeof left);
    memcpy(&right, vector, sizeof right);
    return __builtin_convertvector(left, wide_vector) * right;
}

/* For at least WIDTH values. The last vector ends with the row, and drops the lanes that were already counted. */
static double dense_dot(const fm_real *values, const double *vector, int64_t length) {
    static const int64_t ramp[] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};
    wide_bits uncounted;
    memcpy(&uncounted, ramp + 8 - WIDTH + length % WIDTH, sizeof uncounted);
    wide_vector sums[2] = {
        {0}, (wide_vector)((wide_bits)products(values + length - WIDTH, vector + length - WIDTH) & uncounted)};
    int64_t k = 0;
    for (; k + 2 * WIDTH <= length; k += 2 * WIDTH)
        sums[0] += products(values + k, vector + k), sums[1] += products(values + k + WIDTH, vector + k + WIDTH);
    if (k + WIDTH <= length) sums[0] += products(values + k, vector + k);
    sums[0] += sums[1];
    double sum = 0;
    for (int lane = 0; lane < WIDTH; lane += 2) sum += sums[0][lane] + sums[0][lane + 1];
    return sum;
}

double FM_LOOP(row_dot)(const fm_row *row, const double *vector) {
    if (!row->features && row->length >= WIDTH) return dense_dot(row->values, vector, row->length);
    double sums[SPARSE_SUMS] = {0};
    int64_t k = 0;
    for (; !row->features && k < row->length; k++) sums[0] += row->values[k] * vector[k];
    for (; k + SPARSE_SUMS <= row->length; k += SPARSE_SUMS) {
        FM_UNROLL
        for (int i = 0; i < SPARSE_SUMS; i++) sums[i] += row->values[k + i] * vector[row->features[k + i]];
    }
    for (; k < row->length; k++) sums[0] += row->values[k] * vector[row->features[k]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void FM_LOOP(row_add)(const fm_row *row, double scale, double *restrict vector) {
    const fm_real *values = row->values;
    const int32_t *features = row->features;
    int64_t length = row->length;
    if (features)
        for (int64_t k = 0; k < length; k++) vector[features[k]] += scale * values[k];
    else
        for (int64_t k = 0; k < length; k++) vector[k] += scale * values[k];
}
