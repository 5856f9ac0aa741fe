#include <stdlib.h>
#include <stdio.h>
#include "svm/face.h"
#include "svm/solver.h"
#include "svm/working_set.h"

#define TUNE(name, value) ({ static double v = -1; if (v < 0) v = getenv(name) ? atof(getenv(name)) : value; v; })

enum {
    MOST_BLOCK_STEPS = 100000, /* a few tens of milliseconds, so that polls keep coming */
};
#define FEWEST_TO_SHRINK TUNE("FEWEST", 256)
#define BLOCK_REDUCTION TUNE("BLOCK", 0.1)
#define NARROW_REDUCTION TUNE("NARROW", 0.003)
#define NARROW_SHARE TUNE("SHARE", 0.3)
static const double GREATEST_BLOCK_REDUCTION = 1e-3;

static fm_status solve_working_set(fm_solver *solver, fm_dual *dual, fm_kernel_rows *rows, fm_working_set *set,
                                   const fm_extremes *extremes, double tolerance, int64_t *moved) {
    fm_working_set_choose(set, dual, extremes);
    fm_workspace bookmark = fm_workspace_bookmark(solver->workspace);
    fm_multiplier *multipliers = FM_TAKE(solver->workspace->arena, fm_multiplier, set->count);
    double *residuals = FM_TAKE(solver->workspace->arena, double, set->count);
    if (solver->workspace->arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < set->count; i++)
        multipliers[i] = dual->multipliers[set->positions[i]], residuals[i] = dual->residuals[set->positions[i]];

    double reduction = set->count == dual->count ? GREATEST_BLOCK_REDUCTION : BLOCK_REDUCTION;
    fm_smo_block block = {
        .count = set->count,
        .multipliers = multipliers,
        .residuals = residuals,
        .form = dual->form,
        .gap = extremes->gap,
        .tolerance = fm_larger(reduction * extremes->gap, tolerance * TUNE("INNER", 0.5)),
        .max_steps = fm_min(set->count == dual->count ? MOST_BLOCK_STEPS : set->count * TUNE("STEPS", 10), solver->max_steps - solver->steps),
    };
    for (int side = 0; side < dual->form.sides; side++) block.centres[side] = fm_extremes_middle(extremes, side);
    int64_t steps;
    FM_TRY(rows->solve_block(rows, set->positions, &block, solver->workspace, &steps));
    solver->steps += steps;
    if (solver->steps > solver->easy_steps * TUNE("EASY", 1)) solver->credit += (double)(steps * (set->count + 200)) * TUNE("CREDIT", 2);
    fm_working_set_review(set, dual, multipliers);
    FM_TRY(fm_dual_move(dual, rows, set->positions, multipliers, set->count, solver->workspace, moved));
    if (TUNE("TRACE", 0)) printf("n %ld gap %.4f set %ld kept %ld steps %ld moved %ld\n", dual->count, extremes->gap, set->count, set->kept, steps, *moved);
    fm_workspace_rewind(solver->workspace, &bookmark);
    return FM_OK;
}

/* Lists the rows that some other row could pair with, unless there are more than `most`. */
static int64_t list_active_rows(const fm_dual *dual, const fm_extremes *extremes, int64_t most, int64_t *positions) {
    int64_t count = 0;
    for (int64_t i = 0; i < dual->count && count <= most; i++) {
        bool active = false;
        for (int side = 0; side < dual->form.sides; side++)
            active |= (dual->residuals[i] + dual->rising[side][i] >= extremes->bottom[side]) |
                      (dual->residuals[i] + dual->falling[side][i] <= extremes->top[side]);
        positions[count] = i;
        count += active;
    }
    return count <= most ? count : 0;
}

/* Shrinking: solves the active rows as a problem of their own, then tells the others of the net change, once. */
static fm_status solve_active_rows(fm_solver *solver, fm_dual *dual, fm_kernel_rows *rows, const fm_extremes *extremes,
                                   double tolerance, int64_t *moved) {
    fm_workspace *workspace = solver->workspace, bookmark = fm_workspace_bookmark(workspace);
    int64_t most = (int64_t)(NARROW_SHARE * (double)dual->count);
    int64_t *positions = FM_TAKE(workspace->arena, int64_t, most + 1);
    if (!positions) return FM_NO_MEMORY;
    int64_t count = list_active_rows(dual, extremes, most, positions);
    if (count > 0) {
        fm_dual active = fm_dual_new(dual->form, count, workspace->arena);
        fm_kernel_rows *active_rows;
        FM_TRY(rows->narrow(rows, positions, count, workspace, &active_rows));
        for (int64_t i = 0; i < count; i++) {
            fm_dual_set(&active, i, dual->multipliers[positions[i]]);
            active.residuals[i] = dual->residuals[positions[i]];
        }
        tolerance = fm_larger(tolerance, NARROW_REDUCTION * extremes->gap);
        FM_TRY(fm_solve(solver, &active, active_rows, tolerance, &(fm_extremes){0}));
        FM_TRY(fm_dual_move(dual, rows, positions, active.multipliers, count, workspace, moved));
    if (TUNE("TRACE", 0)) printf("back to %ld moved %ld\n", dual->count, *moved);
    }
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}

fm_status fm_solve(fm_solver *solver, fm_dual *dual, fm_kernel_rows *rows, double tolerance, fm_extremes *extremes) {
    fm_workspace *workspace = solver->workspace, bookmark = fm_workspace_bookmark(workspace);
    fm_working_set set = fm_working_set_new(dual, solver->tour, workspace->arena);
    if (workspace->arena->failed) return FM_NO_MEMORY;
    bool reports_progress = solver->reports_progress;
    solver->tour = solver->reports_progress = false; /* narrower sets do neither */

    FM_TRY(fm_dual_extremes(dual, extremes));
    for (double first_gap = extremes->gap; extremes->gap > tolerance && solver->outcome == FM_CONVERGED;) {
        int64_t moved = 0;
        bool touring = set.toured < dual->count;
        if (solver->shrinking && dual->count >= FEWEST_TO_SHRINK && !touring)
            FM_TRY(solve_active_rows(solver, dual, rows, extremes, tolerance, &moved));
        if (!moved) FM_TRY(solve_working_set(solver, dual, rows, &set, extremes, tolerance, &moved));
        if (solver->credit > 0) FM_TRY(fm_descend_face(dual, rows, workspace, &solver->credit));
        FM_TRY(fm_dual_extremes(dual, extremes));

        if (!moved && !touring) solver->outcome = FM_STALLED;
        if (solver->steps >= solver->max_steps) solver->outcome = FM_STEP_LIMIT;
        if (fm_out_of_time(workspace->context)) solver->outcome = FM_TIME_LIMIT;
        if (reports_progress)
            fm_report_progress(workspace->context, log(first_gap / fm_larger(extremes->gap, tolerance)) / log(first_gap / tolerance));
        FM_TRY(fm_poll(workspace->context));
    }
    if (extremes->gap <= tolerance) solver->outcome = FM_CONVERGED;
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}
