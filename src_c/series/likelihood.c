#include "series/likelihood.h"

#include <math.h>

/* A variance under this is rounding. With it, a series that is predicted exactly has a finite likelihood. */
static const double LEAST_VARIANCE = 1e-30, HALF_LOG_2_PI_E = 1.4189385332046727;

/* Of (1 - B)^d (1 - B^period)^D, negated and from lag 1. They start as zeros. */
static const double *find_weights(const fm_arima *model, int64_t lags, double *polynomial) {
    *polynomial = -1;
    for (int64_t k = 0; k < model->plain.differences + model->seasonal.differences; k++)
        for (int64_t j = lags, lag = k < model->plain.differences ? 1 : model->period; j >= lag; j--)
            polynomial[j] -= polynomial[j - lag];
    return polynomial + 1;
}

static void difference(const fm_series *series, double *out) {
    for (int64_t t = 0; t < series->length; t++) out[t] = t < series->lags ? NAN : series->levels[t];
    for (int64_t j = 0; j < series->lags; j++)
        for (int64_t t = series->lags; t < series->length && series->weights[j] != 0; t++)
            out[t] -= series->weights[j] * series->levels[t - 1 - j];
}

fm_status fm_open_record(const fm_arima *model, double mean, fm_arena *arena, fm_record *out) {
    int64_t first = 0, lags = model->plain.differences + model->seasonal.differences * model->period;
    while (lags && isnan(model->values[first])) first++;
    int64_t length = model->length - first, known = 0;
    double *levels = FM_TAKE(arena, double, length), *differences = FM_TAKE(arena, double, length);
    double *weights = FM_TAKE_ZEROED(arena, double, lags + 1), low = INFINITY, high = -INFINITY, largest = 0;
    if (arena->failed) return FM_NO_MEMORY;
    *out = (fm_record){model,
                       {levels, differences, find_weights(model, lags, weights), length, lags, 0},
                       first,
                       .origin = lags ? model->values[first] : 0};
    for (int64_t t = 0; t < length; t++)
        if (!isnan(levels[t] = model->values[first + t] - out->origin))
            known++, out->known_end = t + 1, largest = fm_larger(fabs(levels[t]), largest);
    difference(&out->series, differences);
    for (int64_t t = lags; t < length; t++)
        low = fm_smaller(differences[t], low), high = fm_larger(differences[t], high);
    if (low > high) low = -largest, high = largest; /* no difference is known */
    double centre = isnan(mean) ? low / 2 + high / 2 : mean, reach = fm_larger(high - centre, centre - low);
    if (!isfinite(reach + largest)) return FM_OVERFLOW;
    out->scale = ldexp(1, ilogb(reach > 0 ? reach : centre != 0 ? centre : 1)), out->has_gaps = known < out->known_end;
    double base = lags ? 0 : (out->origin = centre);
    for (int64_t t = 0; t < length; t++)
        levels[t] = (levels[t] - base) / out->scale, differences[t] = (differences[t] - base) / out->scale;
    out->series.centre = (centre - base) / out->scale;
    return FM_OK;
}

fm_arma_filter fm_open_filter(const fm_record *record, bool is_conditional, fm_arena *arena) {
    const fm_arima *model = record->model;
    int64_t ar_lags = model->plain.ar + model->seasonal.ar * model->period, lanes = fm_compute()->lanes;
    int64_t ma_lags = model->plain.ma + model->seasonal.ma * model->period, order = fm_max(ar_lags, ma_lags + 1);
    int64_t size = order + record->series.lags;
    int64_t matrix = record->has_gaps || record->known_end < record->series.length ? size * size * lanes : 0;
    return (fm_arma_filter){record->series,
                            order,
                            size,
                            ar_lags,
                            ma_lags,
                            FM_TAKE(arena, double, (order + 1) * lanes),
                            FM_TAKE(arena, double, (order + 1) * lanes),
                            FM_TAKE(arena, double, FM_FILTER_VECTORS *(size + 2) * lanes),
                            FM_TAKE(arena, double, matrix),
                            FM_TAKE(arena, double, record->has_gaps ? matrix : 0),
                            is_conditional,
                            .starts_tracking = record->has_gaps};
}

/* Adds the product of 1 + sign plain(B) and 1 + sign seasonal(B^period), less 1 and times the sign, from lag 1. */
static void expand(const double *plain, int64_t count, const double *seasonal, int64_t seasons, int64_t period,
                   double sign, double *out) {
    int64_t lanes = fm_compute()->lanes;
    for (int64_t i = 0; i < count; i++) out[i * lanes] += plain[i];
    for (int64_t s = 0; s < seasons; s++) {
        double *own = out + ((s + 1) * period - 1) * lanes;
        *own += seasonal[s];
        for (int64_t i = 0; i < count; i++) own[(i + 1) * lanes] += sign * seasonal[s] * plain[i];
    }
}

/* On as many of the points as there are lanes. */
static fm_status run_filter(fm_context *context, const fm_arima *model, fm_arma_filter *filter, const double *points,
                            int64_t count) {
    int64_t lanes = fm_compute()->lanes;
    fm_clear(filter->ar, (filter->order + 1) * lanes), fm_clear(filter->ma, (filter->order + 1) * lanes);
    for (int64_t lane = 0; lane < lanes; lane++) {
        const double *ar = points + fm_min(lane, count - 1) * (fm_count_coefficients(model) + 1),
                     *ma = ar + model->plain.ar;
        const double *seasonal_ar = ma + model->plain.ma, *seasonal_ma = seasonal_ar + model->seasonal.ar;
        expand(ar, model->plain.ar, seasonal_ar, model->seasonal.ar, model->period, -1, filter->ar + lane);
        expand(ma, model->plain.ma, seasonal_ma, model->seasonal.ma, model->period, 1, filter->ma + lanes + lane);
        filter->ma[lane] = 1;
    }
    do {
        FM_TRY(fm_poll(context));
        fm_compute()->run_arma_filter(filter);
    } while (filter->time < filter->series.length);
    return FM_OK;
}

static fm_verdict judge(const fm_arma_filter *filter, int64_t lane, double mean) {
    const fm_filter_sums *sums = &filter->sums;
    double cross = sums->errors_by_shifts[lane], shifts = sums->shifts[lane], count = (double)fm_max(1, sums->count);
    double rise = !isnan(mean) ? mean - filter->series.centre : shifts > 0 ? -cross / shifts : 0;
    double variance = fm_larger(LEAST_VARIANCE, (sums->errors[lane] + rise * (2 * cross + rise * shifts)) / count);
    double cost = log(variance) + sums->log_variances[lane] / count;
    return (fm_verdict){cost / 2, variance, filter->series.centre + rise, sums->count};
}

fm_status fm_judge_points(fm_context *context, const fm_arima *model, const fm_arma_filter *filter,
                          const double *points, int64_t count, fm_verdict *out) {
    int64_t width = fm_count_coefficients(model) + 1, lanes = fm_compute()->lanes;
    for (int64_t first = 0; first < count; first += lanes) {
        fm_arma_filter run = *filter;
        FM_TRY(run_filter(context, model, &run, points + first * width, count - first));
        for (int64_t k = first; k < fm_min(count, first + lanes); k++)
            out[k] = judge(&run, k - first, points[(k + 1) * width - 1]);
    }
    return FM_OK;
}

fm_arima_score fm_score_of(const fm_record *record, fm_verdict verdict) {
    return (fm_arima_score){-(double)verdict.count * (verdict.cost + log(record->scale) + HALF_LOG_2_PI_E),
                            sqrt(verdict.variance) * record->scale, verdict.count};
}

static fm_status score(fm_context *context, const fm_arima *model, const double *points, int64_t count, fm_arena *arena,
                       fm_arima_score *out) {
    int64_t width = fm_count_coefficients(model) + 1;
    fm_record record;
    FM_TRY(fm_open_record(model, points[width - 1], arena, &record));
    record.series.length = record.known_end;
    fm_arma_filter filter = fm_open_filter(&record, false, arena);
    double *scaled = FM_TAKE(arena, double, count *width);
    fm_verdict *verdicts = FM_TAKE(arena, fm_verdict, count);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t k = 0; k < count * width; k++)
        scaled[k] = k % width < width - 1 ? points[k] : (points[k] - fm_base_of(&record)) / record.scale;
    FM_TRY(fm_judge_points(context, model, &filter, scaled, count, verdicts));
    for (int64_t k = 0; k < count; k++) out[k] = fm_score_of(&record, verdicts[k]);
    return FM_OK;
}

fm_status fm_score_arima(fm_context *context, const fm_arima *model, const double *points, int64_t count,
                         fm_arima_score *out) {
    fm_arena arena = {0};
    fm_status status = score(context, model, points, count, &arena, out);
    fm_arena_free(&arena);
    return status;
}

static fm_status predict(fm_context *context, const fm_arima *model, const double *point, bool is_exact,
                         fm_arena *arena, double *predictions, double *variances) {
    fm_record record;
    FM_TRY(fm_open_record(model, point[fm_count_coefficients(model)], arena, &record));
    fm_arma_filter filter = fm_open_filter(&record, false, arena);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t t = 0; t < record.first + record.series.lags; t++) predictions[t] = NAN, variances[t] = INFINITY;
    filter.predictions = predictions + record.first, filter.variances = variances + record.first;
    filter.starts_tracking |= is_exact && record.known_end < record.series.length;
    FM_TRY(run_filter(context, model, &filter, point, 1));
    for (int64_t t = 0; t < model->length; t++) predictions[t] = predictions[t] * record.scale + record.origin;
    return FM_OK;
}

fm_status fm_predict_arima(fm_context *context, const fm_arima *model, const double *point, bool is_exact,
                           double *predictions, double *variances) {
    fm_arena arena = {0};
    fm_status status = predict(context, model, point, is_exact, &arena, predictions, variances);
    fm_arena_free(&arena);
    return status;
}
