/* One row of data against a vector of weights: the step of every coordinate and Newton method on linear models. */
#include "compute/level.h"

enum {
    SPARSE_SUMS = 4,      /* independent sums, to hide the latency of addition */
    STRIDE = 8,           /* a cache line of doubles */
    FETCHED_VALUES = 256, /* the hardware follows a longer row by itself */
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

FM_INLINE void fetch(fm_row row, int64_t k) {
    __builtin_prefetch(row.values + k);
    if (row.features) __builtin_prefetch(row.features + k);
}

/* The next row is asked for a line at a time, because a burst of requests would stall until the first were met. */
FM_INLINE double sparse_dot(fm_row row, const double *vector, fm_row next) {
    double sums[SPARSE_SUMS] = {0};
    int64_t k = 0;
    for (; k + STRIDE <= row.length; k += STRIDE) {
        if (next.length) fetch(next, fm_min(k, next.length));
        FM_UNROLL
        for (int i = 0; i < STRIDE; i++) sums[i % SPARSE_SUMS] += row.values[k + i] * vector[row.features[k + i]];
    }
    for (int64_t ahead = k; ahead < fm_min(next.length, k + FETCHED_VALUES); ahead += STRIDE) fetch(next, ahead);
    for (; k < row.length; k++) sums[0] += row.values[k] * vector[row.features[k]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

double FM_LOOP(row_dot)(const fm_row *row, const double *vector, const fm_row *next) {
    if (row->features) return sparse_dot(*row, vector, next ? *next : (fm_row){0});
    for (int64_t k = 0; next && k < fm_min(next->length, FETCHED_VALUES); k += STRIDE) fetch(*next, k);
    if (row->length >= WIDTH) return dense_dot(row->values, vector, row->length);
    double sum = 0;
    for (int64_t k = 0; k < row->length; k++) sum += row->values[k] * vector[k];
    return sum;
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
