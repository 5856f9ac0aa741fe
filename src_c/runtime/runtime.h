/* What every algorithm stands on: status codes, threads, polling, memory, random numbers and the matrix view.
 * Only this folder touches OpenMP or the operating system. */
#ifndef FM_RUNTIME_H
#define FM_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/arena.h"
#include "runtime/context.h"
#include "runtime/matrix.h"
#include "runtime/random.h"
#include "runtime/real.h"
#include "runtime/system.h"

static inline int64_t fm_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fm_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t fm_ceil_divide(int64_t count, int64_t size) { return (count + size - 1) / size; }
static inline int64_t fm_round_up(int64_t count, int64_t size) { return fm_ceil_divide(count, size) * size; }

/* The size of the fewest equal parts that are no larger than `most`. */
static inline int64_t fm_even_part(int64_t count, int64_t most) {
    return fm_ceil_divide(count, fm_ceil_divide(count, most));
}

/* The greatest that is at most `limit`, and at least 1. */
static inline int64_t fm_power_of_two_below(double limit) {
    int64_t power = 1;
    while (2 * power <= limit) power *= 2;
    return power;
}

/* Unlike fmin and fmax, these are one instruction. */
static inline double fm_smaller(double a, double b) { return a < b ? a : b; }
static inline double fm_larger(double a, double b) { return a > b ? a : b; }
static inline double fm_clamp(double x, double low, double high) { return fm_smaller(high, fm_larger(low, x)); }

/* The place of the first of the greatest. */
static inline int64_t fm_winner(const double *values, int64_t count) {
    int64_t winner = 0;
    double greatest = *values;
    for (int64_t i = 1; i < count; i++)
        winner = values[i] > greatest ? i : winner, greatest = fm_larger(values[i], greatest);
    return winner;
}

#endif
