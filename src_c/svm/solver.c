#include "svm/solver.h"
#include "svm/face.h"
#include "svm/working_set.h"

enum {
    STEPS_FOR_EACH_ROW = 10, /* of a block, before the rows outside it have their say */
    WHOLE_SET_STEPS = 20000, /* of a block that leaves no row out, before Newton's method and polling have theirs */
    FEWEST_TO_SHRINK = 256,
    STEP_OVERHEAD = 200, /* a step costs two multiply-adds for each row of its block, and for this many more */
};

/* How far the gap is narrowed before the rows left out are heard from: by a block, by a block that leaves none out
 * (which is all that its single-precision scores allow), and by the active rows. */
static const double BLOCK_REDUCTION = 0.1, WHOLE_SET_REDUCTION = 1e-3, ACTIVE_REDUCTION = 0.003;

/* Active rows repay a matrix of their own when they are no more than this share. */
static const double ACTIVE_SHARE = 0.3;

static fm_status solve_working_set(fm_solver *solver, fm_dual *dual, fm_kernel_rows *rows, fm_working_set *set,
                                   const fm_extremes *extremes, double tolerance, int64_t *moved) {
    fm_working_set_choose(set, dual, extremes);
    fm_workspace bookmark = fm_workspace_bookmark(solver->workspace);
    fm_multiplier *multipliers = FM_TAKE(solver->workspace->arena, fm_multiplier, set->count);
    double *residuals = FM_TAKE(solver->workspace->arena, double, set->count);
    if (solver->workspace->arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < set->count; i++)
        multipliers[i] = dual->multipliers[set->positions[i]], residuals[i] = dual->residuals[set->positions[i]];

    bool whole = set->count == dual->count;
    fm_smo_block block = {
        .count = set->count,
        .multipliers = multipliers,
        .residuals = residuals,
        .form = dual->form,
        .gap = extremes->gap,
        .tolerance = fm_larger((whole ? WHOLE_SET_REDUCTION : BLOCK_REDUCTION) * extremes->gap, tolerance / 2),
        .max_steps =
            fm_min(whole ? WHOLE_SET_STEPS : STEPS_FOR_EACH_ROW * set->count, solver->max_steps - solver->steps),
    };
    for (int side = 0; side < dual->form.sides; side++) block.centres[side] = fm_extremes_middle(extremes, side);
    int64_t steps;
    FM_TRY(rows->solve_block(rows, set->positions, &block, solver->workspace, &steps));
    solver->steps += steps;
    if (solver->steps > solver->easy_steps) solver->credit += (double)(2 * steps * (set->count + STEP_OVERHEAD));
    fm_working_set_review(set, dual, multipliers);
    FM_TRY(fm_dual_move(dual, rows, set->positions, multipliers, set->count, solver->workspace, moved));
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
    int64_t most = (int64_t)(ACTIVE_SHARE * (double)dual->count);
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
        tolerance = fm_larger(tolerance, ACTIVE_REDUCTION * extremes->gap);
        FM_TRY(fm_solve(solver, &active, active_rows, tolerance, &(fm_extremes){0}));
        FM_TRY(fm_dual_move(dual, rows, positions, active.multipliers, count, workspace, moved));
    }
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}

fm_status fm_solve(fm_solver *solver, fm_dual *dual, fm_kernel_rows *rows, double tolerance, fm_extremes *extremes) {
    fm_workspace *workspace = solver->workspace, bookmark = fm_workspace_bookmark(workspace);
    fm_working_set set = fm_working_set_new(dual, solver->tour, workspace->arena);
    if (workspace->arena->failed) return FM_NO_MEMORY;
    bool reports_progress = solver->reports_progress, started = solver->outcome == FM_CONVERGED;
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
            fm_report_progress(workspace->context,
                               log(first_gap / fm_larger(extremes->gap, tolerance)) / log(first_gap / tolerance));
        FM_TRY(fm_poll(workspace->context));
    }
    if (extremes->gap <= tolerance && started) solver->outcome = FM_CONVERGED;
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}
