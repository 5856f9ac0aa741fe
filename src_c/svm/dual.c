#include "svm/dual.h"

fm_dual fm_dual_new(fm_dual_form form, int64_t count, fm_arena *arena) {
    fm_dual dual = {form, count, fm_round_up(count, FM_ROW_PADDING),
                    .multipliers = FM_TAKE(arena, fm_multiplier, count)};
    dual.residuals = FM_TAKE_ZEROED(arena, double, dual.padded);
    for (int side = 0; side < form.sides; side++) {
        dual.rising[side] = FM_TAKE(arena, double, dual.padded);
        dual.falling[side] = FM_TAKE(arena, double, dual.padded);
        for (int64_t i = count; i < dual.padded && !arena->failed; i++)
            dual.rising[side][i] = -INFINITY, dual.falling[side][i] = INFINITY;
    }
    return dual;
}

fm_status fm_dual_extremes(const fm_dual *dual, fm_extremes *extremes) {
    extremes->gap = 0;
    for (int side = 0; side < dual->form.sides; side++) {
        extremes->top[side] = fm_compute()->greatest_score(dual->residuals, dual->rising[side], dual->padded, 1);
        extremes->bottom[side] = -fm_compute()->greatest_score(dual->residuals, dual->falling[side], dual->padded, -1);
        extremes->gap = fm_larger(extremes->gap, extremes->top[side] - extremes->bottom[side]);
    }
    return isfinite(extremes->gap) ? FM_OK : FM_OVERFLOW;
}

double fm_extremes_middle(const fm_extremes *extremes, int side) {
    double top = extremes->top[side], bottom = extremes->bottom[side];
    if (isinf(top)) return isinf(bottom) ? 0 : bottom;
    return isinf(bottom) ? top : top / 2 + bottom / 2;
}

double fm_dual_level(const fm_dual *dual, const fm_extremes *extremes, int side) {
    double sum = 0, free_rows = 0;
    for (int64_t i = 0; i < dual->count; i++)
        if (fm_dual_is_free(dual, i, side)) sum += dual->residuals[i] + dual->rising[side][i], free_rows++;
    return free_rows > 0 ? sum / free_rows : fm_extremes_middle(extremes, side);
}

/* Subtracts the nonzero changes, with their signs alternating so that the partial sums, and their errors, stay small.
 */
static fm_status subtract_changes(fm_kernel_rows *rows, const int64_t *positions, const double *changes, int64_t count,
                                  int64_t columns, fm_workspace *workspace, double *residuals) {
    int64_t *listed = FM_TAKE(workspace->arena, int64_t, count), length = 0;
    double *amounts = FM_TAKE(workspace->arena, double, count);
    if (workspace->arena->failed) return FM_NO_MEMORY;
    for (int64_t next[2] = {0, 0}, sign = 0; next[0] < count || next[1] < count; sign = !sign) {
        int64_t i = next[sign];
        while (i < count && !(sign ? changes[i] < 0 : changes[i] > 0)) i++;
        if (i < count) listed[length] = positions ? positions[i] : i, amounts[length++] = changes[i];
        next[sign] = i + 1;
    }
    return rows->subtract(rows, listed, amounts, length, columns, workspace, residuals);
}

fm_status fm_dual_move(fm_dual *dual, fm_kernel_rows *rows, const int64_t *positions, const fm_multiplier *multipliers,
                       int64_t count, fm_workspace *workspace, int64_t *moved) {
    fm_workspace bookmark = fm_workspace_bookmark(workspace);
    double *changes = FM_TAKE(workspace->arena, double, count);
    if (!changes) return FM_NO_MEMORY;
    *moved = 0;
    for (int64_t i = 0; i < count; i++) {
        const fm_multiplier *old = &dual->multipliers[positions[i]];
        changes[i] = fm_coefficient(&multipliers[i]) - fm_coefficient(old);
        if (multipliers[i].positive == old->positive && multipliers[i].negative == old->negative) continue;
        fm_dual_set(dual, positions[i], multipliers[i]);
        ++*moved;
    }
    FM_TRY(subtract_changes(rows, positions, changes, count, dual->count, workspace, dual->residuals));
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}

fm_status fm_subtract_coefficients(fm_kernel_rows *rows, const fm_multiplier *multipliers, int64_t columns,
                                   fm_workspace *workspace, double *residuals) {
    fm_workspace bookmark = fm_workspace_bookmark(workspace);
    double *coefficients = FM_TAKE(workspace->arena, double, rows->count);
    if (!coefficients) return FM_NO_MEMORY;
    for (int64_t i = 0; i < rows->count; i++) coefficients[i] = fm_coefficient(&multipliers[i]);
    FM_TRY(subtract_changes(rows, NULL, coefficients, rows->count, columns, workspace, residuals));
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}
