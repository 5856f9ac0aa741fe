/* Whether a solution found with single-precision kernel values holds in double precision. */
#ifndef FM_AUDIT_H
#define FM_AUDIT_H

#include "svm/problem.h"

/* The problem's rows are at `positions` in the task and in `surveyed`. */
fm_status fm_audit(const fm_problem *problem, const fm_svm_task *task, const fm_kernel_rows *surveyed,
                   const int64_t *positions, fm_workspace *workspace, bool *sound);

#endif
