/* A nu-SVC finds the nearest points of the two classes' reduced hulls, and a hard margin those of their full hulls.
 * Either is a C-SVC once it is divided by half the distance between its two sides' levels. */
#include <string.h>

#include "svm/problem.h"
#include "svm/working_set.h"

/* Shares of the first residuals under which a margin counts as none. A hard margin is followed until it is lost in
 * rounding, and a nu-SVC's only as far as any useful C would go. */
static const double LEAST_HARD_MARGIN = 1e-12, LEAST_NU_MARGIN = 1e-7;

/* How much tighter each pass is, while the margin is not yet known. */
static const double PASS_REDUCTION = 0.03;

enum {
    STAGE_ROWS = 96, /* few, so that costly rows cannot carry a stage far past a time limit */
    GAUGED_ROWS = 8,
};

static bool has_own_scale(fm_formulation formulation) {
    return formulation == FM_NU_SVC || formulation == FM_HARD_MARGIN;
}

/* Whether the multipliers must have a given sum, and so cannot start from zero. */
static bool is_poured(fm_formulation formulation) { return formulation != FM_C_SVC && formulation != FM_EPSILON_SVR; }

fm_problem fm_problem_new(const fm_svm_settings *settings, int64_t count, fm_arena *arena) {
    fm_formulation formulation = settings->formulation;
    fm_dual_form form = {formulation == FM_EPSILON_SVR ? settings->epsilon : 0,
                         has_own_scale(formulation) || formulation == FM_NU_SVR ? 2 : 1};
    return (fm_problem){settings, fm_dual_new(form, count, arena), FM_TAKE(arena, double, count), .scale = 1};
}

void fm_problem_set_row(fm_problem *problem, int64_t row, double target, double weight, double start) {
    fm_formulation formulation = problem->settings->formulation;
    bool regression = formulation == FM_EPSILON_SVR || formulation == FM_NU_SVR;
    double cap =
        weight == 0 || formulation == FM_NU_SVC || formulation == FM_ONE_CLASS ? weight : weight * problem->settings->C;
    double positive_cap = regression || target > 0 ? cap : 0, negative_cap = regression || target < 0 ? cap : 0;
    problem->targets[row] = regression || formulation == FM_C_SVC ? target : 0;
    fm_dual_set(&problem->dual, row,
                (fm_multiplier){fm_move_part(0, start, positive_cap), fm_move_part(0, -start, negative_cap),
                                positive_cap, negative_cap});
}

/* Fills scattered rows to their caps until one part of the multipliers sums to `total`. */
static void pour(fm_dual *dual, int part, double total) {
    int64_t stride = fm_scattering_stride(dual->count);
    for (int64_t i = 0, row = 0; i < dual->count && total > 0; i++, row = (row + stride) % dual->count) {
        fm_multiplier m = dual->multipliers[row];
        double amount = fm_move_part(0, total, part ? m.negative_cap : m.positive_cap);
        *(part ? &m.negative : &m.positive) = amount;
        fm_dual_set(dual, row, m);
        total = fm_move_part(total, -amount, INFINITY);
    }
}

fm_status fm_problem_make_feasible(fm_problem *problem) {
    fm_dual *dual = &problem->dual;
    fm_formulation formulation = problem->settings->formulation;
    if (!is_poured(formulation)) return FM_OK;
    double positive = 0, negative = 0, nu = problem->settings->nu;
    for (int64_t i = 0; i < dual->count; i++)
        positive += dual->multipliers[i].positive_cap, negative += dual->multipliers[i].negative_cap;

    double total = formulation == FM_HARD_MARGIN ? 1
                   : formulation == FM_ONE_CLASS ? nu * positive
                   : formulation == FM_NU_SVR    ? nu * positive / 2
                                                 : nu * (positive + negative) / 2;
    /* A fold may hold too little of a class for a nu that suits the whole set. */
    if (formulation != FM_ONE_CLASS) total = fm_smaller(total, fm_smaller(positive, negative));
    for (int part = 0; part < dual->form.sides; part++) pour(dual, part, total);
    return isfinite(total) ? FM_OK : FM_OVERFLOW;
}

double fm_problem_tolerance(const fm_problem *problem) {
    return problem->settings->tolerance * fm_smaller(1, problem->scale);
}

static double level(const fm_problem *problem, int side) {
    return fm_dual_level(&problem->dual, &problem->extremes, side);
}

static fm_status raise_least_margin(fm_problem *problem, fm_kernel_rows *rows, fm_workspace *workspace) {
    const fm_dual *dual = &problem->dual;
    int64_t count = fm_min(GAUGED_ROWS, dual->count), positions[GAUGED_ROWS] = {0};
    double values[GAUGED_ROWS * GAUGED_ROWS], kernel_size = 0, total = 0, largest_residual = 0;
    for (int64_t i = 0; i < count; i++) positions[i] = i * dual->count / count;
    FM_TRY(rows->copy_block(rows, positions, count, workspace, values));
    for (int64_t i = 0; i < count * count; i++) kernel_size = fm_larger(kernel_size, fabs(values[i]));
    for (int64_t i = 0; i < dual->count; i++)
        total += dual->multipliers[i].positive,
            largest_residual = fm_larger(largest_residual, fabs(dual->residuals[i]));

    /* The start may have no margin itself, and residuals that are only rounding. */
    double share = problem->settings->formulation == FM_NU_SVC ? LEAST_NU_MARGIN : LEAST_HARD_MARGIN;
    double least = fm_larger(share * largest_residual, 4 * DBL_EPSILON * kernel_size * total);
    problem->least_margin = fm_larger(problem->least_margin, least);
    return FM_OK;
}

/* The tolerance is relative to the margin, which only comes out as the gap closes. */
static fm_status solve_to_scale(fm_problem *problem, fm_solver *solver, fm_kernel_rows *rows) {
    FM_TRY(raise_least_margin(problem, rows, solver->workspace));
    double least_margin = problem->least_margin;
    FM_TRY(fm_dual_extremes(&problem->dual, &problem->extremes));
    for (;;) {
        double margin = (level(problem, 1) - level(problem, 0)) / 2, gap = problem->extremes.gap;
        problem->scale = margin > least_margin ? margin : gap > least_margin ? gap : 1;
        if (solver->outcome == FM_CONVERGED && margin <= least_margin && gap <= least_margin)
            solver->outcome = FM_NO_MARGIN;
        if (solver->outcome != FM_CONVERGED || (margin > least_margin && gap <= fm_problem_tolerance(problem)))
            return FM_OK;
        double tolerance = margin > gap ? 0.9 * fm_problem_tolerance(problem) : PASS_REDUCTION * gap;
        FM_TRY(fm_solve(solver, &problem->dual, rows, tolerance, &problem->extremes));
    }
}

/* A poured start has so many support vectors that its residuals alone can outlast a time limit. An even sample of
 * them makes much the same model, so they enter by such samples for as long as there is time. */
static fm_status enter_in_stages(fm_dual *dual, fm_solver *solver, fm_kernel_rows *rows) {
    fm_workspace *workspace = solver->workspace, bookmark = fm_workspace_bookmark(workspace);
    int64_t stages = fm_ceil_divide(dual->count, STAGE_ROWS), listed = 0;
    int64_t *positions = FM_TAKE(workspace->arena, int64_t, dual->count);
    fm_multiplier *poured = FM_TAKE(workspace->arena, fm_multiplier, dual->count);
    if (workspace->arena->failed) return FM_NO_MEMORY;
    for (int64_t stage = 0; stage < stages; stage++)
        for (int64_t row = stage; row < dual->count; row += stages) {
            fm_multiplier m = poured[listed] = dual->multipliers[positions[listed] = row];
            fm_dual_set(dual, row, (fm_multiplier){0, 0, m.positive_cap, m.negative_cap});
            listed++;
        }
    for (int64_t first = 0, count; first < dual->count && solver->outcome == FM_CONVERGED; first += count) {
        count = fm_min(STAGE_ROWS + first / 4, dual->count - first);
        FM_TRY(fm_dual_move(dual, rows, positions + first, poured + first, count, workspace, &(int64_t){0}));
        if (first + count < dual->count && fm_out_of_time(workspace->context)) solver->outcome = FM_TIME_LIMIT;
    }
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}

fm_status fm_problem_solve(fm_problem *problem, fm_solver *solver, fm_kernel_rows *rows) {
    fm_dual *dual = &problem->dual;
    memset(dual->residuals, 0, (size_t)dual->padded * sizeof *dual->residuals);
    memcpy(dual->residuals, problem->targets, (size_t)dual->count * sizeof *dual->residuals);
    solver->outcome = FM_CONVERGED;
    if (solver->tour && is_poured(problem->settings->formulation))
        FM_TRY(enter_in_stages(dual, solver, rows));
    else
        FM_TRY(fm_subtract_coefficients(rows, dual->multipliers, dual->count, solver->workspace, dual->residuals));
    if (has_own_scale(problem->settings->formulation)) return solve_to_scale(problem, solver, rows);
    return fm_solve(solver, dual, rows, problem->settings->tolerance, &problem->extremes);
}

fm_svm_report fm_problem_report(const fm_problem *problem, const fm_solver *solver) {
    const fm_dual *dual = &problem->dual;
    double squared_norm = 0, linear = 0, size = 0;
    for (int64_t i = 0; i < dual->count; i++) {
        double coefficient = fm_problem_coefficient(problem, i);
        squared_norm += coefficient * fm_problem_decision(problem, i);
        linear += coefficient * problem->targets[i];
        size += fabs(coefficient);
    }
    linear += has_own_scale(problem->settings->formulation) ? size : -dual->form.epsilon * size;
    return (fm_svm_report){
        .intercept = (level(problem, 0) / 2 + level(problem, dual->form.sides - 1) / 2) / problem->scale,
        .objective = linear - squared_norm / 2,
        .kkt_gap = problem->extremes.gap / problem->scale,
        .squared_norm = squared_norm,
        .steps = solver->steps,
        .outcome = solver->outcome,
    };
}
