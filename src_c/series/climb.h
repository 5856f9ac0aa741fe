/* BFGS on an ARIMA model's likelihood. */
#ifndef FM_SERIES_CLIMB_H
#define FM_SERIES_CLIMB_H

#include "series/likelihood.h"

/* A position has a free number for each coefficient. Its tanh is a partial autocorrelation of an AR polynomial, and its
 * sine one of an MA polynomial, whose best is often on the edge. */
typedef struct {
    double *position;
    double cost, shortfall;
    int64_t steps;
} fm_climber;

/* Also sets the point's mean to what the fit asks for. */
void fm_place_point(const fm_arima_fit *fit, const double *position, double *point);

fm_status fm_climb(fm_context *context, const fm_arima_fit *fit, const fm_record *record, fm_arena *arena,
                   fm_climber *climber);

#endif
