/* Models whose outputs are weighted sums of terms: their predictions, and the passes and sweeps that fit them. */
#ifndef FM_GLM_H
#define FM_GLM_H

#include "cholesky/cholesky.h"
#include "moments/moments.h"

/* What is weighted. These numbers are stored, as the links' are. */
typedef enum {
    FM_PLAIN_TERMS,      /* the features, less the `centres` if there are any */
    FM_BINARISED_TERMS,  /* whether each is over the threshold */
    FM_DISTANCE_TERMS,   /* each output has centres, and takes away the squares of the weighted differences from them */
    FM_CATEGORY_TERMS,   /* feature j with the value v is term table[j] + v, if that comes before table[j + 1] */
    FM_POLYNOMIAL_TERMS, /* products of Chebyshev polynomials of (x - centre) * scale */
    FM_WHITENED_TERMS,   /* as distances, but each output's weights are an upper triangular matrix, which multiplies the
                            differences */
} fm_terms;

/* A polynomial term is an earlier one, or 1 if that is -1, times one feature's polynomial. */
enum { FM_EARLIER_TERM, FM_TERMS_FEATURE, FM_TERMS_DEGREE, FM_TERM_FIELDS };

typedef enum {
    FM_IDENTITY_LINK,
    FM_LOG_LINK,
    FM_LOGIT_LINK,
    FM_PROBIT_LINK,
    FM_CLOGLOG_LINK,
    FM_INVERSE_LINK,
    FM_SQRT_LINK,
} fm_link;

typedef struct {
    fm_terms terms;
    int64_t features;
    fm_matrix weights, intercepts; /* [outputs][terms] and [1][outputs], of either float type, read at each call */
    const double *centres, *scales;
    const int64_t *table;
    int64_t degree;
    double threshold;
    fm_link link;
    bool is_two_sided; /* its one score stands for two classes, and is positive for the second */
} fm_scorer;

typedef enum {
    FM_SCORES,
    FM_LINKED_MEANS,
    FM_TOP_CLASS, /* int64_t */
    FM_CLASS_CHANCES,
    FM_LOG_CHANCES,
    FM_CLIPPED_SHARES, /* of the scores that are positive */
    FM_TERM_VALUES,
    FM_LOG_TOTAL, /* of the exponentials of the scores */
    FM_CHANCES_AND_LOG_TOTAL,
} fm_score_output;

int64_t fm_score_width(const fm_scorer *scorer, fm_score_output output);
fm_status fm_score_rows(fm_context *context, const fm_scorer *scorer, const fm_matrix *X, fm_score_output output,
                        fm_dtype dtype, void *out);

/* From linear predictors to means, in place. */
void fm_invert_link(fm_link link, double *values, int64_t count);

/* The sum of each row's weight times its loss. With labels that is the log loss, logistic for one output and softmax
 * for more. Otherwise it is half the squared error, and outputs beyond the targets aim at zero. */
typedef struct {
    const fm_matrix *X;
    const double *centre, *weights; /* the first may be NULL, and must be for sparse rows */
    const int64_t *labels;
    const double *targets;
    int64_t target_count, outputs;
    double l2; /* times half the squares of all but the intercepts is added */
} fm_objective;

typedef struct {
    double loss;
    double *gradient;   /* laid out as the parameters */
    double *deltas;     /* [rows][outputs]: the gradient in the scores; may be NULL */
    double *curvatures; /* the trace of each row's Hessian in its scores, for the log loss; may be NULL */
} fm_evaluation;

/* parameters[features + 1][outputs] end with the intercepts. The loss is not finite if the scores overflow. */
fm_status fm_evaluate_objective(fm_context *context, const fm_objective *objective, const double *parameters,
                                fm_evaluation *out);

enum { FM_REMEMBERED_STEPS = 10 };

/* L-BFGS on such parameters. It starts from `scale` times the inverse of a stand-in for the Hessian, which is for the
 * columns less their `offsets`: a factor of the whole, or of one output's block, or else the inverse of its diagonal.
 */
typedef struct {
    int64_t features, outputs;
    const double *offsets, *inverse_diagonal;
    fm_triangle factor;
    double scale;
    double *pairs; /* [FM_REMEMBERED_STEPS + 1][a step, and the gradient's change][parameters] */
    double inverse_curvatures[FM_REMEMBERED_STEPS + 1];
    int64_t count, next; /* of the pairs in that ring, and its free place */
} fm_memory;

typedef struct {
    const double *parameters, *gradient;
} fm_point;

/* Unless the step shows no curvature. With `rescales`, the stand-in is made to match it. */
fm_status fm_remember_step(fm_context *context, fm_memory *memory, fm_point from, fm_point to, bool rescales);

/* Also gives the fall that the slope promises along it, and the gradient's largest part. */
fm_status fm_find_direction(fm_context *context, const fm_memory *memory, const double *gradient, double *direction,
                            double *promised, double *steepest);

/* Minimise |y - A w|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2, given either A'A, or the columns of A as the rows of a matrix.
 * Sparse columns stand for themselves less their `offsets` times the `unit` vector, to which that and y are normal. */
typedef struct {
    int64_t features;
    const double *gram;
    const fm_matrix *columns;
    const double *offsets, *unit; /* may be NULL */
    const double *target;         /* A'y with the Gram matrix, and otherwise y */
    double target_squares;
} fm_lasso_problem;

typedef struct {
    double l1, l2, step_tolerance, gap_tolerance;
    int64_t max_rounds;
    bool positive;
} fm_lasso_settings;

typedef struct {
    int64_t rounds;
    double gap;
} fm_lasso_report;

/* Solves with each of the settings in turn, from the last solution. `solutions`, [count][features], begins with a
 * start. */
fm_status fm_lasso_path(fm_context *context, const fm_lasso_problem *problem, const fm_lasso_settings *settings,
                        int64_t count, double *solutions, fm_lasso_report *reports);

/* One pass of a perceptron's or an Adaline's rule over some rows. */
typedef struct {
    bool is_perceptron, fits_intercept, shuffles;
    double l1, l2;
    uint64_t seed;
} fm_online_settings;

/* One class against the others. `loss` becomes the weighted mean of the rows' losses just before their steps. */
typedef struct {
    int64_t label, output;
    double rate, own_factor, others_factor, loss;
} fm_online_unit;

typedef struct {
    const fm_matrix *X;
    const int64_t *rows, *labels;
    const double *weights;
    int64_t count;
} fm_online_lesson;

/* parameters[outputs][features + 1] end with the intercepts. */
fm_status fm_online_epoch(fm_context *context, const fm_online_settings *settings, const fm_online_lesson *lesson,
                          fm_online_unit *units, int64_t count, double *parameters);

#endif
