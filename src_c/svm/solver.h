/* SMO by decomposition: blocks of rows solved in cache, inside ever narrower sets of rows that may still move. */
#ifndef FM_SOLVER_H
#define FM_SOLVER_H

#include "svm/dual.h"

typedef struct {
    fm_workspace *workspace;
    bool shrinking;
    bool tour; /* see working_set.h */
    bool reports_progress;
    int64_t steps, max_steps;
    int64_t easy_steps; /* a problem that takes more is ill-conditioned */
    double credit;      /* SMO's work since then, in multiply-adds, less what Newton's method has had */
    fm_outcome outcome;
} fm_solver;

/* Moves the multipliers until the KKT gap is within `tolerance`, or else sets the solver's outcome. Either way the
 * residuals are up to date, and `extremes` describes them. */
fm_status fm_solve(fm_solver *solver, fm_dual *dual, fm_kernel_rows *rows, double tolerance, fm_extremes *extremes);

#endif
