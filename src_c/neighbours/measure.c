/* The exact key between a dense query and a point. */
#include "neighbours/index.h"

enum { PARTIAL_SUMS = 4 };

static inline __attribute__((always_inline)) double add_up(bool is_manhattan, const double *a, const double *b,
                                                           int64_t count, double scale) {
    double sums[PARTIAL_SUMS] = {0};
    int64_t j = 0;
    for (; j + PARTIAL_SUMS <= count; j += PARTIAL_SUMS)
        for (int k = 0; k < PARTIAL_SUMS; k++) {
            double difference = (a[j + k] - b[j + k]) * scale;
            sums[k] += is_manhattan ? fabs(difference) : difference * difference;
        }
    for (; j < count; j++) {
        double difference = (a[j] - b[j]) * scale;
        *sums += is_manhattan ? fabs(difference) : difference * difference;
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

static double minkowski(const double *a, const double *b, int64_t count, double power) {
    double longest = 0, sum = 0;
    for (int64_t j = 0; j < count; j++) longest = fm_larger(longest, fabs(a[j] - b[j]));
    if (power == INFINITY || longest == 0) return longest;
    for (int64_t j = 0; j < count; j++) sum += pow(fabs(a[j] - b[j]) / longest, power);
    return longest * pow(sum, 1 / power);
}

static bool is_zero(const double *values, int64_t count) {
    while (count && values[count - 1] == 0) count--;
    return count == 0;
}

double fm_exact_key(const fm_index *index, const double *row, int64_t point, double *scratch) {
    const double *other = fm_matrix_row_values(&index->points, point, scratch);
    int64_t count = index->points.columns;
    if (fm_is_manhattan(index)) return add_up(true, row, other, count, index->scale);
    if (index->metric.is_cosine && (is_zero(row, count) || is_zero(other, count))) return 1;
    if (index->metric.power == 2) return add_up(false, row, other, count, index->scale) / 2;
    double distance = minkowski(row, other, count, index->metric.power) * index->scale;
    return distance * distance / 2;
}
