/* An ARIMA model's series, made ready for the filter, and its likelihood at any points. */
#ifndef FM_SERIES_LIKELIHOOD_H
#define FM_SERIES_LIKELIHOOD_H

#include "series/series.h"

/* The levels are (values[first + t] - origin) / scale, and the differences are then at most about 1. */
typedef struct {
    const fm_arima *model;
    fm_series series;
    int64_t first, known_end;
    double origin, scale;
    bool has_gaps; /* before the last known level */
} fm_record;

/* What was taken from the differences. */
static inline double fm_base_of(const fm_record *record) { return record->series.lags ? 0 : record->origin; }

/* Its centre is `mean`, or if that is NaN the middle of the differences. */
fm_status fm_open_record(const fm_arima *model, double mean, fm_arena *arena, fm_record *out);

/* With room for the record. Check the arena afterwards. */
fm_arma_filter fm_open_filter(const fm_record *record, bool is_conditional, fm_arena *arena);

/* `cost` falls as the likelihood rises, and is for each value. All are in the record's units. */
typedef struct {
    double cost, variance, mean;
    int64_t count;
} fm_verdict;

/* A point's mean is in the record's units, or NaN for the best. */
fm_status fm_judge_points(fm_context *context, const fm_arima *model, const fm_arma_filter *filter,
                          const double *points, int64_t count, fm_verdict *out);

fm_arima_score fm_score_of(const fm_record *record, fm_verdict verdict);

#endif
