/* One row of data against a vector of weights: the step of every coordinate and Newton method on linear models. */
#include "compute/level.h"

/* Independent sums, to hide the latency of addition. The dense loop's are a vector's lanes. */
enum { SPARSE_SUMS = 4, DENSE_SUMS = 2 * FM_VECTOR_BYTES / sizeof(double) };

typedef double wide_vector __attribute__((vector_size(FM_VECTOR_BYTES)));
typedef fm_real narrow_vector __attribute__((vector_size(DENSE_SUMS / 2 * sizeof(fm_real))));

static double dense_dot(const fm_real *values, const double *vector, int64_t length) {
    wide_vector sums[2] = {0};
    int64_t k = 0;
    while (k + DENSE_SUMS <= length) {
        FM_UNROLL
        for (int half = 0; half < 2; half++, k += DENSE_SUMS / 2) {
            narrow_vector left;
            wide_vector right;
            memcpy(&left, values + k, sizeof left);
            memcpy(&right, vector + k, sizeof right);
            sums[half] += __builtin_convertvector(left, wide_vector) * right;
        }
    }
    double sum = 0, tail = 0;
    for (; k < length; k++) tail += values[k] * vector[k];
    sums[0] += sums[1];
    for (int lane = 0; lane < DENSE_SUMS / 2; lane += 2) sum += sums[0][lane] + sums[0][lane + 1];
    return sum + tail;
}

double FM_LOOP(row_dot)(const fm_row *row, const double *vector) {
    if (!row->features) return dense_dot(row->values, vector, row->length);
    double sums[SPARSE_SUMS] = {0};
    int64_t k = 0;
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
