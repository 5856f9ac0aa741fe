#include "svm/audit.h"

enum { PROBES = 32 };

/* Shares of the tolerance. The gap may grow by two residuals' errors, and the worst row is likely not a probe. */
static const double SAFE_ESTIMATE = 0.25, SAFE_ERROR = 0.12;

/* The most remote row from each stretch of the problem. */
static void choose_probes(const double *remoteness, const int64_t *positions, int64_t count, int64_t probes,
                          int64_t *chosen) {
    for (int64_t p = 0; p < probes; p++) {
        chosen[p] = p * count / probes;
        for (int64_t i = chosen[p]; i < (p + 1) * count / probes; i++)
            if (remoteness[positions[i]] > remoteness[positions[chosen[p]]]) chosen[p] = i;
    }
}

fm_status fm_audit(const fm_problem *problem, const fm_svm_task *task, const fm_kernel_rows *surveyed,
                   const int64_t *positions, fm_workspace *workspace, bool *sound) {
    const fm_dual *dual = &problem->dual;
    double squares = 0, tolerance = fm_problem_tolerance(problem);
    for (int64_t i = 0; i < dual->count; i++) squares += pow(fm_coefficient(&dual->multipliers[i]), 2);
    if ((*sound = surveyed->rounding * sqrt(squares) <= SAFE_ESTIMATE * tolerance)) return FM_OK;

    /* A set of the probes and then the other support vectors, whose first residuals are computed afresh. */
    fm_workspace bookmark = fm_workspace_bookmark(workspace);
    int64_t probes = fm_min(PROBES, dual->count), chosen[PROBES], count = probes;
    int64_t *ids = FM_TAKE(workspace->arena, int64_t, dual->count);
    fm_multiplier *multipliers = FM_TAKE(workspace->arena, fm_multiplier, dual->count);
    if (workspace->arena->failed) return FM_NO_MEMORY;
    choose_probes(surveyed->remoteness, positions, dual->count, probes, chosen);
    for (int64_t i = 0, p = 0; i < dual->count; i++) {
        bool is_probe = p < probes && chosen[p] == i;
        if (!is_probe && fm_coefficient(&dual->multipliers[i]) == 0) continue;
        int64_t place = is_probe ? p++ : count++;
        ids[place] = task->ids[positions[i]], multipliers[place] = dual->multipliers[i];
    }
    double errors[FM_ROW_PADDING] = {0};
    for (int64_t p = 0; p < probes; p++) errors[p] = problem->targets[chosen[p]] - dual->residuals[chosen[p]];
    fm_kernel_rows *rows;
    FM_TRY(fm_kernel_rows_open_f64(task->kernel, task->samples, ids, count, workspace->arena, &rows));
    FM_TRY(fm_subtract_coefficients(rows, multipliers, probes, workspace, errors));

    *sound = true;
    for (int64_t p = 0; p < probes; p++) *sound &= fabs(errors[p]) <= SAFE_ERROR * tolerance;
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}
