/* One machine to train: each formulation's way into the common dual problem, and back out. */
#ifndef FM_PROBLEM_H
#define FM_PROBLEM_H

#include "svm/solver.h"

typedef struct {
    const fm_svm_settings *settings;
    fm_dual dual;
    double *targets;
    double scale; /* a nu-SVC or a hard margin is solved for coefficients this many times the usual ones */
    double least_margin;
    fm_extremes extremes;
} fm_problem;

/* Check the arena afterwards. */
fm_problem fm_problem_new(const fm_svm_settings *settings, int64_t count, fm_arena *arena);

/* In a classifier, the target is +1 or -1. `start` is the row's first coefficient. */
void fm_problem_set_row(fm_problem *problem, int64_t row, double target, double weight, double start);

/* Call it when every row is set. */
fm_status fm_problem_make_feasible(fm_problem *problem);

/* Computes the residuals afresh from `rows`, and goes on from the current multipliers. */
fm_status fm_problem_solve(fm_problem *problem, fm_solver *solver, fm_kernel_rows *rows);

/* The KKT gap that the problem was solved to, in its own units. */
double fm_problem_tolerance(const fm_problem *problem);

fm_svm_report fm_problem_report(const fm_problem *problem, const fm_solver *solver);

static inline double fm_problem_coefficient(const fm_problem *problem, int64_t row) {
    return fm_coefficient(&problem->dual.multipliers[row]) / problem->scale;
}

/* Without the intercept. */
static inline double fm_problem_decision(const fm_problem *problem, int64_t row) {
    return (problem->targets[row] - problem->dual.residuals[row]) / problem->scale;
}

#endif
