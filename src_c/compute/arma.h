/* The Kalman filter of an ARIMA process. Each lane of a vector has its own coefficients, so one pass over a series
 * gives the likelihood at several points. */
#ifndef FM_ARMA_H
#define FM_ARMA_H

#include "runtime/runtime.h"

enum { FM_MOST_LANES = 8, FM_FILTER_VECTORS = 7 };

/* levels[t] = differences[t] + the sum, for j below `lags`, of weights[j] levels[t - 1 - j]. What is unknown is NaN.
 * The differences, less `centre`, are an ARMA process whose shocks have a variance of 1. */
typedef struct {
    const double *levels, *differences, *weights;
    int64_t length, lags;
    double centre;
} fm_series;

typedef enum {
    FM_FILTER_NEW,
    FM_FILTER_SETTLING, /* with no gaps, the state's covariance changes by a matrix of rank one, and is never formed */
    FM_FILTER_STEADY,   /* it has stopped changing */
    FM_FILTER_TRACKING, /* it is held in full, because of gaps */
} fm_filter_phase;

/* Raising the centre by 1 would add a "shift" to each error. The products are over the errors' variances. */
typedef struct {
    double errors[FM_MOST_LANES], errors_by_shifts[FM_MOST_LANES], shifts[FM_MOST_LANES], log_variances[FM_MOST_LANES];
    int64_t count;
} fm_filter_sums;

/* The state is `order` values of the ARMA process, and then the last `lags` levels: `size` in all. Each entry of these
 * arrays is a whole vector. */
typedef struct {
    fm_series series;
    int64_t order, size, ar_lags, ma_lags;
    double *ar, *ma;                 /* [order + 1], from lag 1 and from lag 0, and padded with zeros */
    double *vectors;                 /* [FM_FILTER_VECTORS][size + 2] */
    double *covariance, *diffuse;    /* [size][size], if any level is unknown */
    bool is_conditional;             /* on the first values, with no shocks before them */
    bool starts_tracking;            /* it must if a gap comes before a level, or if a gap's variance is wanted */
    double *predictions, *variances; /* of each level, in the first lane; may be NULL */

    /* These start as zeros. */
    fm_filter_phase phase;
    int64_t time, unsure_levels, diffuse_levels, run; /* the last is of known levels */
    fm_filter_sums sums;
} fm_arma_filter;

#endif
