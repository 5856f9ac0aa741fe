/* Kernel values from a tile of products or distances, while it is in the first-level cache. */
#include "compute/level.h"

/* Up to here a whole exponent is multiplied out, which is exact for small cases and right for a negative base. */
static const double LARGEST_WHOLE_EXPONENT = 1 << 30;

typedef struct {
    fm_real offset, exponent;
    bool whole;
} profile_constants;

FM_INLINE fm_vector power(fm_vector base, profile_constants constants) {
    if (!constants.whole) return fm_decay(fm_log(base) * -constants.exponent);
    fm_vector result = fm_splat(1);
    for (int bits = (int)fabs(constants.exponent); bits; bits /= 2, base *= base)
        if (bits % 2) result *= base;
    return constants.exponent < 0 ? 1 / result : result;
}

FM_INLINE fm_vector kernel_value(fm_profile_kind kind, profile_constants constants, fm_vector u) {
    switch (kind) {
    case FM_POLYNOMIAL: return power(u + constants.offset, constants);
    case FM_SIGMOID: return fm_tanh(u + constants.offset);
    case FM_EXPONENTIAL: return fm_exp2(-u);
    case FM_MATERN_1_2: return fm_decay(fm_sqrt(u));
    case FM_MATERN_3_2: return (1 + fm_sqrt(u)) * fm_decay(fm_sqrt(u));
    case FM_MATERN_5_2: return fm_fma(u, fm_splat((fm_real)1 / 3), 1 + fm_sqrt(u)) * fm_decay(fm_sqrt(u));
    case FM_RATIONAL_QUADRATIC: return fm_decay(fm_log1p(u) * constants.exponent);
    case FM_EXP_SINE_SQUARED: return fm_decay(fm_sin_pi_squared(fm_sqrt(u)) * constants.exponent);
    }
    __builtin_unreachable();
}

FM_INLINE void apply(fm_profile_kind kind, profile_constants constants, fm_real *tile, int64_t count,
                     const fm_row *rows, const fm_real *column_norms) {
    if (!column_norms) {
        for (int64_t at = 0; at < count * FM_PANEL; at += FM_LANES)
            fm_store(tile + at, kernel_value(kind, constants, fm_load(tile + at)));
        return;
    }
    for (int64_t i = 0; i < count; i++, tile += FM_PANEL) {
        fm_real row_norm = rows[i].squared_norm;
        FM_UNROLL
        for (int j = 0; j < FM_PANEL; j += FM_LANES) {
            /* The distance is formed negated, as the commonest profile wants it. */
            fm_vector negated = fm_fma(fm_load(tile + j), fm_splat(2), -row_norm - fm_load(column_norms + j));
            fm_store(tile + j, kernel_value(kind, constants, -fm_lesser(fm_splat(0), negated)));
        }
    }
}

/* The slope in u, and in the exponent's logarithm where that is a hyperparameter. */
typedef struct {
    fm_vector slope, of_exponent;
} derivatives;

/* Where a slope is infinite, u is 0, and so is every difference that it goes on to multiply. */
FM_INLINE derivatives differentiate(fm_profile_kind kind, profile_constants constants, fm_vector u, fm_vector value) {
    fm_real exponent = constants.exponent;
    fm_vector zero = fm_splat(0), r = kind >= FM_MATERN_1_2 && kind != FM_RATIONAL_QUADRATIC ? fm_sqrt(u) : zero;
    switch (kind) {
    case FM_POLYNOMIAL: {
        fm_vector base = u + constants.offset;
        constants.exponent -= 1;
        fm_vector slope = exponent * power(base, constants);
        return (derivatives){exponent < 1 ? fm_select(base == 0, zero, slope) : slope, zero};
    }
    case FM_SIGMOID: return (derivatives){1 - value * value, zero};
    case FM_EXPONENTIAL: return (derivatives){-FM_LN_2 * value, zero};
    case FM_MATERN_1_2: return (derivatives){fm_where_positive(r, value / (-2 * r)), zero};
    case FM_MATERN_3_2: return (derivatives){value / (-2 - 2 * r), zero};
    case FM_MATERN_5_2: return (derivatives){value * (1 + r) / (-6 - 6 * r - 2 * u), zero};
    case FM_RATIONAL_QUADRATIC: return (derivatives){-exponent * value / (1 + u), -exponent * value * fm_log1p(u)};
    case FM_EXP_SINE_SQUARED: {
        fm_vector phase = r - fm_round(r), sine = fm_sin_pi(phase), cosine = fm_sin_pi((fm_real)0.5 - fm_abs(phase));
        fm_vector common = -exponent * value * sine;
        return (derivatives){fm_where_positive(r, FM_PI * common * cosine / r), common * sine};
    }
    }
    __builtin_unreachable();
}

FM_INLINE fm_profile_sums pass_back(fm_profile_kind kind, profile_constants constants, fm_real *tile,
                                    const fm_real *values, const fm_real *weights, int64_t count) {
    fm_vector of_argument = {0}, of_offset = {0}, of_exponent = {0};
    for (int64_t at = 0; at < count * FM_PANEL; at += FM_LANES) {
        fm_vector u = fm_load(tile + at), weight = fm_load(weights + at);
        derivatives found = differentiate(kind, constants, u, fm_load(values + at));
        /* Padding has no weight, and may have no finite slope. */
        fm_vector passed =
            kind == FM_POLYNOMIAL ? fm_select(weight == 0, weight, weight * found.slope) : weight * found.slope;
        fm_store(tile + at, passed);
        of_argument = fm_fma(passed, u, of_argument);
        if (kind <= FM_SIGMOID) of_offset += passed;
        if (kind >= FM_RATIONAL_QUADRATIC) of_exponent = fm_fma(weight, found.of_exponent, of_exponent);
    }
    return (fm_profile_sums){fm_sum_lanes(of_argument), constants.offset * fm_sum_lanes(of_offset),
                             fm_sum_lanes(of_exponent)};
}

static profile_constants constants_of(const fm_profile *profile) {
    bool whole = fabs(profile->exponent) <= LARGEST_WHOLE_EXPONENT && profile->exponent == (int)profile->exponent;
    return (profile_constants){(fm_real)profile->offset, (fm_real)profile->exponent, whole};
}

/* Each kind gets loops of its own. */
#define EACH_KIND(f)                                                                                                   \
    f(FM_POLYNOMIAL) f(FM_SIGMOID) f(FM_EXPONENTIAL) f(FM_MATERN_1_2) f(FM_MATERN_3_2) f(FM_MATERN_5_2)                \
        f(FM_RATIONAL_QUADRATIC) f(FM_EXP_SINE_SQUARED)
#define APPLY(kind)                                                                                                    \
    case kind: apply(kind, constants_of(profile), tile, count, rows, column_norms); break;
#define PASS_BACK(kind)                                                                                                \
    case kind: return pass_back(kind, constants_of(profile), tile, values, weights, count);

void FM_LOOP(apply_profile)(const fm_profile *profile, fm_real *tile, int64_t count, const fm_row *rows,
                            const fm_real *column_norms) {
    switch (profile->kind) { EACH_KIND(APPLY) }
}

fm_profile_sums FM_LOOP(differentiate_profile)(const fm_profile *profile, fm_real *tile, const fm_real *values,
                                               const fm_real *weights, int64_t count) {
    switch (profile->kind) { EACH_KIND(PASS_BACK) }
    __builtin_unreachable();
}
