/* Models of values in time: ARIMA for one series, and difference equations for a plant's input and output. */
#ifndef FM_SERIES_H
#define FM_SERIES_H

#include "compute/compute.h"

typedef struct {
    int64_t ar, differences, ma;
} fm_orders;

/* Gaps are NaN, and there are more other values than differencing takes. */
typedef struct {
    const double *values;
    int64_t length;
    fm_orders plain, seasonal;
    int64_t period;
} fm_arima;

/* A point is the coefficients (plain AR and MA, then seasonal AR and MA), and then the mean of the differences. */
static inline int64_t fm_count_coefficients(const fm_arima *model) {
    return model->plain.ar + model->plain.ma + model->seasonal.ar + model->seasonal.ma;
}

/* With the shocks' standard deviation at its best. The likelihood is NaN if the process is not stationary. */
typedef struct {
    double log_likelihood, deviation;
    int64_t count; /* of the values that it is the likelihood of */
} fm_arima_score;

fm_status fm_score_arima(fm_context *context, const fm_arima *model, const double *points, int64_t count,
                         fm_arima_score *out);

/* Each value from those before it, or NaN if they say nothing of it. The variances are in units of the shocks'. Unless
 * `is_exact`, those after the last known value mean nothing. */
fm_status fm_predict_arima(fm_context *context, const fm_arima *model, const double *point, bool is_exact,
                           double *predictions, double *variances);

typedef struct {
    fm_arima model;
    bool fits_mean, is_conditional; /* the second is least squares, given the first values */
    int64_t max_steps;

    double *point;
    fm_arima_score score;
    int64_t steps;
    double shortfall; /* the gradient that is left, or 0 on convergence */
} fm_arima_fit;

/* Each is stationary, and invertible or on the edge of it. */
fm_status fm_fit_arimas(fm_context *context, fm_arima_fit *fits, int64_t count);

/* Rescales each of channels[count][length] in place, exactly, to at most 1 about its middle or else about zero. */
typedef struct {
    double centre, scale, low, high;
} fm_channel;

fm_status fm_standardise(double *channels, int64_t count, int64_t length, bool centres, fm_channel *out);

/* A term is an earlier one times a channel's value `lag` samples ago, which is zero outside the record. Either factor
 * is 1 if its number is -1. */
typedef struct {
    int64_t earlier, channel, lag;
} fm_lag_term;

/* The terms of the samples from `first` on. */
typedef struct {
    const double *channels;
    int64_t length, first;
    const fm_lag_term *terms;
    int64_t count;
} fm_lag_table;

/* x[t] -= the sum, for j below `order`, of coefficients[j] x[t - 1 - j]. */
typedef struct {
    const double *coefficients;
    int64_t order;
} fm_feedback;

/* Whether a pulse dies away. `scratch` has room for the order. */
bool fm_is_stable(fm_feedback feedback, double *scratch);

/* In place, from `first` on. Values before the start are zeros. */
fm_status fm_feed_back(fm_context *context, fm_feedback feedback, double *values, int64_t step, int64_t first,
                       int64_t length);

/* out[t] = the weighted sum of sample t's terms; or with no weights, out[term][t - first] = each term. */
fm_status fm_evaluate_terms(fm_context *context, const fm_lag_table *table, const double *weights, double *out);

/* The first `count` terms each go through the feedback, from rest, and are then multiplied by any gains[t]. */
typedef struct {
    fm_feedback feedback;
    const double *gains;
    int64_t count;
} fm_term_filter;

/* out[terms][terms] = the sums of their products. */
fm_status fm_multiply_terms(fm_context *context, const fm_lag_table *table, fm_term_filter filter, double *out);

/* A plant's errors as a function of `size` parameters. Its columns are the terms whose filtered values are the slopes,
 * and then the errors, which are written to channel `spare`. The channel after that is written too. */
typedef struct {
    fm_lag_table columns;
    int64_t spare, size;
    int64_t order, filtered; /* of the feedback, and how many columns go through it */
    /* For e = (y - the weighted terms) / C(q), the weights and then C's coefficients are each the product of two
     * numbers, from the parameters and then 1 and -1. If the errors' adjoint has `order` more columns, steps are
     * Newton's. With NULL it is Wiener's model: the feedback's weights, the forcing terms' and a polynomial of the
     * result. */
    const int64_t *factors;
} fm_plant;

typedef struct {
    double squares; /* infinite if the start is unstable */
    int64_t steps;
    double gain; /* that is left, in noise variances; or 0 on convergence */
} fm_plant_outcome;

/* Lowers the errors' sum of squares, by damped steps. With no steps allowed, it only writes the channels. */
fm_status fm_search_plant(fm_context *context, const fm_plant *plant, int64_t max_steps, double *parameters,
                          fm_plant_outcome *out);

struct fastml_function;

/* Fills in channel 0, which the terms may read at lags of 1 or more, from a function of them. It stops before a value
 * that is not finite, and `reached` is where. */
fm_status fm_run_freely(fm_context *context, const fm_lag_table *table, const struct fastml_function *function,
                        int64_t *reached);

/* y[t] = the parameters times the terms, which are the table's and then the last `noise_order` errors. y is channel 0.
 */
typedef struct {
    int64_t noise_order;
    double forgetting;
    bool filters; /* the gradient through the noise polynomial, as maximum likelihood does */
} fm_recursion;

/* Of the state, which starts as zeros, and begins with the parameters and then the errors' variance. */
int64_t fm_recursion_size(int64_t terms, int64_t noise_order);

/* Learns from each sample in turn. errors[samples] are those before each, and `history`, which may be NULL, has the
 * parameters after each. */
fm_status fm_run_recursion(fm_context *context, const fm_lag_table *table, fm_recursion recursion, double *state,
                           double *errors, double *history);

#endif
