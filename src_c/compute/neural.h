/* What the inner loops of a neural network work on. */
#ifndef FM_NEURAL_H
#define FM_NEURAL_H

#include "runtime/runtime.h"

typedef enum { FM_IDENTITY, FM_LOGISTIC, FM_TANH, FM_RELU, FM_EXP, FM_SOFTMAX } fm_activation;

/* The squared error, halved, follows any activation but softmax. The log loss follows the logistic function or softmax,
 * and the Poisson deviance, halved, follows exp. */
typedef enum { FM_SQUARED_ERROR, FM_LOG_LOSS, FM_POISSON } fm_loss;

/* Rows of values. Where a loop takes a second array, that has the same stride. */
typedef struct {
    fm_real *values;
    int64_t rows, columns, stride;
} fm_grid;

/* scales * values + offsets + other_scales * others, with a scale and an offset for each column. */
typedef struct {
    const fm_real *values, *scales;
    const fm_real *offsets, *others, *other_scales; /* may be NULL */
    bool rectify;
    int64_t value_stride; /* if it is not the result's */
} fm_scaling;

typedef enum { FM_PLAIN_DESCENT, FM_MOMENTUM, FM_NESTEROV, FM_ADAM } fm_optimiser;

/* One step of an optimiser on g = gradient + penalty * w. Adam's moments are decaying sums of g and g^2, not means, so
 * the difference belongs in `rate` and `epsilon`. It first multiplies w by `shrink`. */
typedef struct {
    fm_optimiser optimiser;
    fm_real rate, penalty, shrink, epsilon;
    fm_real first_decay, second_decay; /* momentum is the first */
} fm_update;

/* A run of parameters, with the optimiser's state for it. Its count is a multiple of the table's `lanes`. */
typedef struct {
    fm_real *values, *first_moments, *second_moments;
    int64_t count;
} fm_span;

#endif
