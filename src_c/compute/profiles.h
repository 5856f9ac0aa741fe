/* What the inner loops of the covariance evaluator work on. */
#ifndef FM_PROFILES_H
#define FM_PROFILES_H

#include "runtime/runtime.h"

/* The step from a product or a distance, u, to a kernel's value. In the Matern kernels, r is the root of u. */
typedef enum {
    FM_POLYNOMIAL,         /* (u + offset)^exponent */
    FM_SIGMOID,            /* tanh(u + offset) */
    FM_EXPONENTIAL,        /* 2^-u, which is one multiplication less than exp(-u) */
    FM_MATERN_1_2,         /* exp(-r) */
    FM_MATERN_3_2,         /* (1 + r) exp(-r) */
    FM_MATERN_5_2,         /* (1 + r + r^2 / 3) exp(-r) */
    FM_RATIONAL_QUADRATIC, /* (1 + u)^-exponent */
    FM_EXP_SINE_SQUARED,   /* exp(-exponent sin(pi r)^2) */
} fm_profile_kind;

typedef struct {
    fm_profile_kind kind;
    double offset, exponent;
} fm_profile;

/* The gradient of a weighted sum of a profile's values, in the logarithms of a factor on u and of its two constants. */
typedef struct {
    double of_argument, of_offset, of_exponent;
} fm_profile_sums;

/* A tile of FM_PANEL columns. With a stride of 0, its rows are all the same. */
typedef struct {
    const fm_real *values;
    int64_t stride;
} fm_operand;

typedef enum { FM_SQUARED_DIFFERENCE, FM_DIFFERENCE, FM_SIGN_OF_DIFFERENCE, FM_RIGHT_VALUE } fm_comparison;

/* out[k] = the sum over i and j of weights[i][j] times a comparison of rows[i][k] with panel[k][j]. */
typedef struct {
    const fm_real *weights;
    const fm_real *const *rows;
    int64_t count;
    const fm_real *panel;
    int64_t depth;
    double *out;
} fm_weighing;

#endif
