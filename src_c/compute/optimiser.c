/* The optimisers' steps on a run of parameters. */
#include "compute/level.h"

FM_INLINE double update(fm_optimiser optimiser, bool shrinks, const fm_update *rule, const fm_real *gradient,
                        fm_span span) {
    fm_vector rate = fm_splat(rule->rate), penalty = fm_splat(rule->penalty), shrink = fm_splat(rule->shrink);
    fm_vector first_decay = fm_splat(rule->first_decay), second_decay = fm_splat(rule->second_decay);
    fm_vector epsilon = fm_splat(rule->epsilon), squares = fm_splat(0);
    for (int64_t i = 0; i < span.count; i += FM_LANES) {
        fm_vector w = fm_load(span.values + i), g = fm_fma(penalty, w, fm_load(gradient + i));
        squares = fm_fma(w, w, squares);
        if (optimiser == FM_PLAIN_DESCENT) {
            w = fm_fma(-rate, g, w);
        } else if (optimiser == FM_ADAM) {
            fm_vector first = fm_fma(first_decay, fm_load(span.first_moments + i), g);
            fm_vector second = fm_fma(second_decay, fm_load(span.second_moments + i), fm_fma(g, g, fm_splat(FM_TINY)));
            fm_store(span.first_moments + i, first);
            fm_store(span.second_moments + i, second);
            w = fm_fma(-2 * rate, first / fm_twice_root_plus(second, 2 * epsilon), shrinks ? w * shrink : w);
        } else {
            fm_vector push = -rate * g, velocity = fm_fma(first_decay, fm_load(span.first_moments + i), push);
            fm_store(span.first_moments + i, velocity);
            w += optimiser == FM_NESTEROV ? fm_fma(first_decay, velocity, push) : velocity;
        }
        fm_store(span.values + i, w);
    }
    return fm_sum_lanes(squares);
}

double FM_LOOP(update)(const fm_update *rule, const fm_real *gradient, const fm_span *span) {
    switch (rule->optimiser) {
    case FM_PLAIN_DESCENT: return update(FM_PLAIN_DESCENT, false, rule, gradient, *span);
    case FM_MOMENTUM: return update(FM_MOMENTUM, false, rule, gradient, *span);
    case FM_NESTEROV: return update(FM_NESTEROV, false, rule, gradient, *span);
    default:
        return rule->shrink == 1 ? update(FM_ADAM, false, rule, gradient, *span)
                                 : update(FM_ADAM, true, rule, gradient, *span);
    }
}

void FM_LOOP(blend)(fm_real *restrict sum, fm_real kept, const fm_real *restrict values, fm_real added, int64_t count) {
    for (int64_t i = 0; i < count; i++) sum[i] = kept * sum[i] + added * values[i];
}
