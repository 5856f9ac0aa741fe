/* Elementary functions on vectors, good to a few units in the last place. NaN comes through all of them. */
#ifndef FM_MATHS_H
#define FM_MATHS_H

#include <math.h>

#include "simd/vector.h"

#define FM_MANTISSA_BITS FM_BY_PRECISION(23, 52)
#define FM_EXPONENT_BIAS FM_BY_PRECISION(127, 1023)
#define FM_LOG2_E ((fm_real)1.4426950408889634)
#define FM_LN_2 ((fm_real)0.6931471805599453)
#define FM_PI ((fm_real)3.141592653589793)

/* Adding this leaves a number's nearest integer in the low bits of the sum. */
#define FM_ROUNDER FM_BY_PRECISION(0x1.8p23f, 0x1.8p52)

/* For magnitudes below a third of FM_ROUNDER. */
FM_INLINE fm_vector fm_round(fm_vector v) { return (v + FM_ROUNDER) - FM_ROUNDER; }

/* (2^f - 1) / f for |f| <= 1/2: a fit on Chebyshev nodes. */
FM_INLINE fm_vector fm_exp2_slope(fm_vector f) {
#ifdef FM_SINGLE
    static const fm_real coefficients[] = {1.54531629e-4f, 1.33908634e-3f, 9.61808256e-3f,
                                           5.55035711e-2f, 2.40226508e-1f, 6.93147188e-1f};
#else
    static const fm_real coefficients[] = {7.041923263577725e-09,  1.020852183362834e-07, 1.3215629590371928e-06,
                                           1.5252658206764617e-05, 0.0001540353004830873, 0.0013333558228392813,
                                           0.0096181291079336,     0.05550410866446,      0.2402265069590925,
                                           0.6931471805599497};
#endif
    fm_vector sum = fm_splat(coefficients[0]);
    FM_UNROLL
    for (size_t i = 1; i < sizeof coefficients / sizeof *coefficients; i++)
        sum = fm_fma(sum, f, fm_splat(coefficients[i]));
    return sum;
}

/* Returns 2^n and stores f, where x = n + f and n is an integer. Beyond the exponent's range, 2^n is 0 or infinity. */
FM_INLINE fm_vector fm_split_exp2(fm_vector x, fm_vector *fraction) {
    x = fm_lesser(fm_splat(FM_EXPONENT_BIAS + 1), fm_greater(fm_splat(-FM_EXPONENT_BIAS), x));
    fm_vector biased = x + (FM_ROUNDER + FM_EXPONENT_BIAS);
    *fraction = x - (biased - (FM_ROUNDER + FM_EXPONENT_BIAS));
    return (fm_vector)(((fm_bits)biased & (2 * FM_EXPONENT_BIAS + 1)) << FM_MANTISSA_BITS);
}

FM_INLINE fm_vector fm_exp2(fm_vector x) {
#if defined(__AVX512F__)
    fm_vector f = FM_X86(reduce)(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return FM_X86(scalef)(fm_fma(fm_exp2_slope(f), f, fm_splat(1)), x - f);
#else
    fm_vector f, power = fm_split_exp2(x, &f);
    return fm_fma(fm_exp2_slope(f), f, fm_splat(1)) * power;
#endif
}

/* e^-x. The relative error grows with |x|, as does the effect of rounding x itself. */
FM_INLINE fm_vector fm_decay(fm_vector x) { return fm_exp2(x * -FM_LOG2_E); }

/* 2 sqrt(x) + offset, for a positive, finite x. AVX-512's root takes as long as 40 multiplications, so there Newton's
 * steps refine an estimate, and the factor and the offset come free. */
FM_INLINE fm_vector fm_twice_root_plus(fm_vector x, fm_vector offset) {
#if defined(__AVX512F__)
    fm_vector inverse = FM_X86(rsqrt14)(x);
#    ifndef FM_SINGLE
    inverse = inverse / 2 * fm_fma(-x * inverse, inverse, fm_splat(3));
#    endif
    fm_vector root = x * inverse;
    return fm_fma(root, fm_fma(-root, inverse, fm_splat(3)), offset);
#else
    return fm_fma(fm_sqrt(x), fm_splat(2), offset);
#endif
}

/* Near zero, good to 40 units in the last place. */
FM_INLINE fm_vector fm_tanh(fm_vector x) {
    /* With m = e^(-2|x|) - 1, formed without cancellation, tanh|x| = -m / (m + 2). */
    fm_vector f, power = fm_split_exp2(fm_abs(x) * (-2 * FM_LOG2_E), &f);
    fm_vector m = fm_fma(fm_exp2_slope(f) * f, power, power - 1);
    return (fm_vector)((fm_bits)fm_abs(m / (m + 2)) | ((fm_bits)x & fm_sign_bit()));
}

FM_INLINE fm_vector fm_log(fm_vector x) {
    /* x = 2^n m with m near 1, and log m = 2 (s + s^3 / 3 + s^5 / 5 + ...) with s = (m - 1) / (m + 1). */
    fm_bits root_half = (fm_bits)fm_splat((fm_real)0.7071067811865476);
    fm_bits offset = (fm_bits)fm_abs(x) - root_half;
    fm_vector m = (fm_vector)((offset & (((fm_lane_bits)1 << FM_MANTISSA_BITS) - 1)) + root_half);
    fm_vector n = __builtin_convertvector(offset >> FM_MANTISSA_BITS, fm_vector);
    fm_vector s = (m - 1) / (m + 1), series = fm_splat(0);
    FM_UNROLL
    for (int power = FM_BY_PRECISION(9, 19); power > 0; power -= 2)
        series = fm_fma(series, s * s, fm_splat((fm_real)2 / (fm_real)power));
    fm_vector regular = fm_fma(n, fm_splat(FM_LN_2), s * series);
    fm_vector irregular = fm_select(x == 0, fm_splat(-INFINITY), fm_select(x < 0, fm_splat(NAN), x));
    return fm_select((x > 0) & (x < INFINITY), regular, irregular);
}

/* log(1 + x) for x >= 0. The second term puts back what rounding the sum lost. */
FM_INLINE fm_vector fm_log1p(fm_vector x) {
    fm_vector sum = 1 + x;
    return fm_log(sum) + fm_select(x < 1, (x - (sum - 1)) / sum, fm_splat(0));
}

/* sin(pi x), for |x| <= 1/2. */
FM_INLINE fm_vector fm_sin_pi(fm_vector x) {
    fm_vector angle = x * FM_PI, series = fm_splat(1);
    FM_UNROLL
    for (int n = FM_BY_PRECISION(12, 20); n > 0; n -= 2)
        series = fm_fma(series, angle * angle * ((fm_real)-1 / (fm_real)(n * (n + 1))), fm_splat(1));
    return angle * series;
}

/* sin(pi x)^2 */
FM_INLINE fm_vector fm_sin_pi_squared(fm_vector x) {
    fm_vector sine = fm_sin_pi(x - fm_round(x));
    return sine * sine;
}

#endif
