/* One output's problem, and the methods that solve it. They stop no sooner than by LIBLINEAR's measures, so `tolerance`
 * means what it does there. */
#ifndef FM_METHODS_H
#define FM_METHODS_H

#include "compute/compute.h"
#include "linear/linear.h"

#define fm_dual_descent FM_TYPED(fm_dual_descent)
#define fm_newton FM_TYPED(fm_newton)
#define fm_l1_descent FM_TYPED(fm_l1_descent)
#define fm_crammer_singer FM_TYPED(fm_crammer_singer)

typedef struct {
    double low, high, cost;
} fm_goal;

typedef struct {
    fm_context *context;
    const fm_linear_settings *settings;
    const fm_linear_task *task;
    const fm_row *rows; /* of the task's matrix */
    int64_t samples, features;
    const fm_goal *goals;
    double balance; /* the smaller class's share of the samples, or 1 in regression */
    fm_random random;
    fm_arena *arena;
    double *weights;
    fm_linear_report *report;
} fm_linear_problem;

fm_status fm_dual_descent(fm_linear_problem *problem);
fm_status fm_newton(fm_linear_problem *problem);
fm_status fm_l1_descent(fm_linear_problem *problem);
fm_status fm_crammer_singer(fm_linear_problem *problem);

/* Negative below the interval, positive above it, and 0 inside. */
static inline double fm_excess(const fm_goal *goal, double output) {
    return output - fm_clamp(output, goal->low, goal->high);
}

static inline double fm_output(const fm_linear_problem *problem, const fm_row *row, const double *weights,
                               const fm_row *next) {
    return fm_compute()->row_dot(row, weights, next) + problem->settings->constant_feature * weights[problem->features];
}

static inline void fm_add_row(const fm_linear_problem *problem, const fm_row *row, double scale, double *weights) {
    fm_compute()->row_add(row, scale, weights);
    weights[problem->features] += scale * problem->settings->constant_feature;
}

/* With the constant feature. */
static inline double fm_squared_norm(const fm_linear_problem *problem, const fm_row *row) {
    return row->squared_norm + problem->settings->constant_feature * problem->settings->constant_feature;
}

/* Counts a pass, and says whether another may follow. */
static inline bool fm_finish_pass(fm_linear_problem *problem, double shortfall) {
    problem->report->shortfall = shortfall;
    return ++problem->report->passes < problem->settings->max_passes && !fm_out_of_time(problem->context);
}

/* Long loops over rows poll this often. */
enum { FM_POLL_ROWS = 4096 };

#endif
