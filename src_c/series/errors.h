/* A plant's errors and their slopes. */
#ifndef FM_SERIES_ERRORS_H
#define FM_SERIES_ERRORS_H

#include "series/series.h"

typedef struct {
    fm_context *context;
    const fm_plant *plant;
    double *errors, *beside; /* the two channels that are written */
    double *weights, *scratch, *products, *gains;
    fm_feedback feedback;

    /* Of half the sum of squares. `outer` is Gauss and Newton's Hessian, and `hessian` may be NULL. */
    double *descent, *outer, *hessian;
} fm_errors;

/* Check the arena afterwards. */
fm_errors fm_open_errors(fm_context *context, const fm_plant *plant, fm_arena *arena);

/* `point` is the parameters, and then 1 and -1. The sum is infinite where the predictor is unstable. */
fm_status fm_square_errors(fm_errors *errors, const double *point, double *squares);

/* At the point that the squares were last found for. */
fm_status fm_find_slopes(fm_errors *errors, const double *point);

#endif
