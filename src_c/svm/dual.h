/* The state of the dual problem (see compute/multiplier.h) on a set of rows. */
#ifndef FM_DUAL_H
#define FM_DUAL_H

#include "svm/kernel_rows.h"
#include "svm/svm.h"

typedef struct {
    fm_dual_form form;
    int64_t count, padded;
    fm_multiplier *multipliers;
    double *residuals;
    double *rising[2], *falling[2]; /* each side's score offsets */
} fm_dual;

/* Each side's best rising score and least falling score. They are infinite where no row can move that way. */
typedef struct {
    double top[2], bottom[2];
    double gap;
} fm_extremes;

/* Check the arena afterwards. Then set every row with fm_dual_set, and its residual. */
fm_dual fm_dual_new(fm_dual_form form, int64_t count, fm_arena *arena);

static inline void fm_dual_set(fm_dual *dual, int64_t row, fm_multiplier multiplier) {
    dual->multipliers[row] = multiplier;
    for (int side = 0; side < dual->form.sides; side++) {
        dual->rising[side][row] = fm_rising_offset(&multiplier, dual->form, side);
        dual->falling[side][row] = fm_falling_offset(&multiplier, dual->form, side);
    }
}

/* Whether a part of the row's multiplier is strictly between its bounds. */
static inline bool fm_dual_is_free(const fm_dual *dual, int64_t row, int side) {
    const fm_multiplier *m = &dual->multipliers[row];
    bool positive = m->positive > 0 && m->positive < m->positive_cap;
    bool negative = m->negative > 0 && m->negative < m->negative_cap;
    return dual->form.sides == 1 ? positive || negative : side ? negative : positive;
}

/* Fails if a residual has overflowed. */
fm_status fm_dual_extremes(const fm_dual *dual, fm_extremes *extremes);
double fm_extremes_middle(const fm_extremes *extremes, int side);

/* The score that a side's free rows share at the optimum: the intercept, if there is one side. */
double fm_dual_level(const fm_dual *dual, const fm_extremes *extremes, int side);

/* Takes the given multipliers for the rows at `positions`, and updates every residual. Counts the rows that moved. */
fm_status fm_dual_move(fm_dual *dual, fm_kernel_rows *rows, const int64_t *positions, const fm_multiplier *multipliers,
                       int64_t count, fm_workspace *workspace, int64_t *moved);

/* Subtracts the current coefficients' share from the first `columns` residuals. */
fm_status fm_subtract_coefficients(fm_kernel_rows *rows, const fm_multiplier *multipliers, int64_t columns,
                                   fm_workspace *workspace, double *residuals);

#endif
