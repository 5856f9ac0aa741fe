/* The one dual problem that every support vector machine comes down to. With coefficients b = positive - negative:
 *
 *     minimise  b'Kb / 2 - targets'b + epsilon sum(positive + negative)
 *     with each part between 0 and its cap, and sum(b) held fixed.
 *
 * A row's residual is targets - Kb. Its rising score is what raising b gains for each unit, and its falling score is
 * what lowering b costs. The KKT gap is the best rising score less the least falling score. */
#ifndef FM_MULTIPLIER_H
#define FM_MULTIPLIER_H

#include <math.h>

typedef struct {
    double positive, negative;
    double positive_cap, negative_cap;
} fm_multiplier;

typedef struct {
    double epsilon;
    /* 2 holds the sums of the positive parts (side 0) and the negative parts (side 1) fixed apart, as nu-SVMs need. */
    int sides;
} fm_dual_form;

static inline double fm_coefficient(const fm_multiplier *m) { return m->positive - m->negative; }

/* With one side, a coefficient passes through zero: one part empties before the other fills. */
static inline int fm_rising_part(const fm_multiplier *m, fm_dual_form form, int side) {
    return form.sides == 2 ? side : m->negative > 0;
}

static inline int fm_falling_part(const fm_multiplier *m, fm_dual_form form, int side) {
    return form.sides == 2 ? side : !(m->positive > 0);
}

static inline double fm_room_to_rise(const fm_multiplier *m, int part) {
    return part ? m->negative : m->positive_cap - m->positive;
}

static inline double fm_room_to_fall(const fm_multiplier *m, int part) {
    return part ? m->negative_cap - m->negative : m->positive;
}

/* A score less the residual. Infinite where the move is barred, so that searches need no branch. */
static inline double fm_rising_offset(const fm_multiplier *m, fm_dual_form form, int side) {
    int part = fm_rising_part(m, form, side);
    return fm_room_to_rise(m, part) > 0 ? (part ? form.epsilon : -form.epsilon) : -INFINITY;
}

static inline double fm_falling_offset(const fm_multiplier *m, fm_dual_form form, int side) {
    int part = fm_falling_part(m, form, side);
    return fm_room_to_fall(m, part) > 0 ? (part ? form.epsilon : -form.epsilon) : INFINITY;
}

/* Moves a part by `step`, and onto its bound if no more than rounding would be left. */
static inline double fm_move_part(double part, double step, double cap) {
    double moved = part + step, dust = 1e-13 * (part + fabs(step));
    return step > 0 ? (moved >= cap - dust ? cap : moved) : (moved <= dust ? 0 : moved);
}

static inline void fm_move_coefficient(fm_multiplier *m, int part, double step) {
    if (part)
        m->negative = fm_move_part(m->negative, -step, m->negative_cap);
    else
        m->positive = fm_move_part(m->positive, step, m->positive_cap);
}

#endif
