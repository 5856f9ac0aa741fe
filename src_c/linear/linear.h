/* Linear models that want each row's output inside an interval: beyond the margin, or within the tube.
 *
 *     minimise  penalty(w) + the sum of cost * (the output's distance from its interval)^(1 or 2)
 *
 * The intercept is the weight of one more feature, which is constant, and is penalised like the others. */
#ifndef FM_LINEAR_H
#define FM_LINEAR_H

#include "runtime/runtime.h"

typedef enum {
    FM_DUAL_DESCENT,
    FM_NEWTON,         /* squared loss only */
    FM_EITHER_METHOD,  /* whichever of those two suits the data */
    FM_L1_DESCENT,     /* squared hinge with an L1 penalty. The task's matrix is the transpose */
    FM_CRAMMER_SINGER, /* all classes in one problem */
} fm_linear_method;

typedef struct {
    fm_linear_method method;
    bool squared_loss;
    double epsilon, tolerance;
    double constant_feature; /* 0 for no intercept */
    int64_t max_passes;
    uint64_t seed;
} fm_linear_settings;

typedef struct {
    const fm_matrix *matrix;
    const double *costs;   /* of each sample; 0 leaves it out */
    const double *targets; /* real targets, or class numbers */
    /* 0 for regression. Each class is set against the rest, with its factor on its own rows. Of two classes, only the
     * second is, and both factors count. */
    int64_t classes;
    const double *class_factors;
} fm_linear_task;

typedef struct {
    int64_t passes;
    double shortfall; /* the stopping measure over its threshold: at most 1 on convergence */
} fm_linear_report;

/* weights[output][features + 1] starts as zeros, and there is a report for each output. The f32 build is for float32
 * data; both compute in double. */
fm_status fm_linear_train_f32(fm_context *context, const fm_linear_settings *settings, const fm_linear_task *task,
                              int64_t outputs, double *weights, fm_linear_report *reports);
fm_status fm_linear_train_f64(fm_context *context, const fm_linear_settings *settings, const fm_linear_task *task,
                              int64_t outputs, double *weights, fm_linear_report *reports);

#endif
