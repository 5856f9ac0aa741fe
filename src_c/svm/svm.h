/* Support vector machines: training, prediction and probabilities. */
#ifndef FM_SVM_H
#define FM_SVM_H

#include "covariance/covariance.h"

typedef enum { FM_C_SVC, FM_NU_SVC, FM_HARD_MARGIN, FM_EPSILON_SVR, FM_NU_SVR, FM_ONE_CLASS } fm_formulation;

typedef enum { FM_CONVERGED, FM_STEP_LIMIT, FM_STALLED, FM_NO_MARGIN, FM_TIME_LIMIT } fm_outcome;

typedef struct {
    fm_formulation formulation;
    double C, nu, epsilon, tolerance;
    int64_t max_steps; /* for each problem; negative for a limit that only a hopeless problem meets */
    bool shrinking;
    double cache_bytes; /* all memory but a few vectors; 0 to choose it from what is free */
} fm_svm_settings;

/* One problem for each variant and each pair of classes. Variants are folds or targets: they share the rows, and so
 * the kernel's values. */
typedef struct {
    const fm_kernel *kernel;
    const fm_samples *samples;
    const int64_t *ids; /* the rows that take part, class by class */
    int64_t count;
    const int64_t *class_starts; /* classes + 1 of them. Without labels, there is one class */
    int64_t classes, variants;
    const double *weights; /* [variant][count]; a row of weight 0 is left out, but still gets a decision value */
    const double *targets; /* [variant][count], for regression */
} fm_svm_task;

typedef struct {
    double intercept, objective, kkt_gap, squared_norm; /* the last is |w|^2 */
    int64_t steps, outcome;
} fm_svm_report;

/* Arrays of rows are [variant][max(1, classes - 1)][count]. A row of class i has its value against class j on line
 * j - (j > i), as in LIBSVM. The earlier class of a pair is its positive one. */
typedef struct {
    double *coefficients;   /* on entry, zeros, or a feasible start for C-SVC and epsilon-SVR */
    double *decisions;      /* may be NULL */
    fm_svm_report *reports; /* [variant][pair] */
} fm_svm_solution;

static inline int64_t fm_pair_count(int64_t classes) { return fm_max(1, classes * (classes - 1) / 2); }

fm_status fm_svm_train(fm_context *context, const fm_svm_settings *settings, const fm_svm_task *task,
                       const fm_svm_solution *solution);

/* Platt's sigmoid for each pair, from held-out decisions [classes - 1][count] and the first variant's weights:
 * P(earlier class) = 1 / (1 + exp(slope * decision + offset)). */
fm_status fm_svm_fit_sigmoids(fm_context *context, const fm_svm_task *task, const double *decisions, double *slopes,
                              double *offsets);

/* A trained model. The predictor keeps these pointers. */
typedef struct {
    const fm_kernel *kernel;
    const fm_samples *samples;
    const int64_t *ids; /* of the support vectors */
    int64_t count;
    const double *coefficients; /* [lines][count] */
    int64_t lines;
    /* With one group, each line is an output. With more, the groups are classes, and the outputs their pairs. */
    const int64_t *group_starts;
    int64_t groups;
    const double *intercepts; /* of each output */
    /* That the outputs vote for, or 0. A positive output favours a pair's earlier class; of two classes, the later. */
    int64_t classes;
    const double *slopes, *offsets;
    double tolerance; /* the error that single precision may add to an output for float32 samples */
    bool as_libsvm;   /* its probabilities, which are converged less far, and may disagree with the votes */
} fm_svm_model;

typedef enum {
    FM_OUTPUTS,       /* double [rows][outputs] */
    FM_VOTE_WINNERS,  /* int64_t [rows] */
    FM_CLASS_SCORES,  /* double [rows][classes]: votes, with ties broken by the sum of decisions */
    FM_SCORE_WINNERS, /* int64_t [rows] */
    FM_PROBABILITIES, /* double [rows][classes], greatest for the winner by votes */
    FM_PROBABILITIES_BY_SCORE,
} fm_prediction;

/* A fraction of a vote, which rises with a class's confidence and can't make up for a whole one. */
static inline double fm_tie_breaker(double confidence) { return confidence / (3 * (fabs(confidence) + 1)); }

/* Any number of threads may use one predictor at once. */
typedef struct fm_svm_predictor fm_svm_predictor;

fm_svm_predictor *fm_svm_predictor_new(const fm_svm_model *model);
void fm_svm_predictor_free(fm_svm_predictor *predictor);
/* Does for both precisions what the first prediction in each would. */
fm_status fm_svm_lay_out(fm_svm_predictor *predictor);
fm_status fm_svm_predict(fm_context *context, fm_svm_predictor *predictor, const fm_samples *samples,
                         fm_prediction prediction, void *out);

#endif
