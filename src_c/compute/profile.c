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

/* Each kind gets loops of its own. */
#define CASE(kind)                                                                                                     \
    case kind: apply(kind, constants, tile, count, rows, column_norms); break

void FM_LOOP(apply_profile)(const fm_profile *profile, fm_real *tile, int64_t count, const fm_row *rows,
                            const fm_real *column_norms) {
    bool whole = fabs(profile->exponent) <= LARGEST_WHOLE_EXPONENT && profile->exponent == (int)profile->exponent;
    profile_constants constants = {(fm_real)profile->offset, (fm_real)profile->exponent, whole};
    switch (profile->kind) {
        CASE(FM_POLYNOMIAL);
        CASE(FM_SIGMOID);
        CASE(FM_EXPONENTIAL);
        CASE(FM_MATERN_1_2);
        CASE(FM_MATERN_3_2);
        CASE(FM_MATERN_5_2);
        CASE(FM_RATIONAL_QUADRATIC);
        CASE(FM_EXP_SINE_SQUARED);
    }
}
