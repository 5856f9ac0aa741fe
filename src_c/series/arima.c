/* A likelihood with both AR and MA terms has several hills, so a fit climbs from several starts. */
#include <math.h>

#include "series/climb.h"

enum {
    PILOT_LENGTH = 1 << 14,
    COSTLY_TRACKING = 1 << 20, /* entries of the covariance matrix in a pass */
    CLIMB_WORK = 4000,         /* in multiply-adds, for each value and coefficient */
};

static const double FAR = 7, FIRST_BRINK = 3, BRINK_STEP = 2; /* positions of an AR term */

/* The first two partial autocorrelations of the AR and of the MA polynomial. The hills lie where roots of the two all
 * but cancel: near 1, near -1, or as a pair at some angle. */
static const struct {
    double ar[2], ma[2];
} STARTS[] = {
    {{0, 0}, {0, 0}},
    {{0.95, 0}, {0.8, 0}},
    {{-0.9, 0}, {-0.8, 0}},
    {{0.7, 0}, {-0.5, 0}},
    {{0.85, -0.9}, {0.85, -0.7}},
    {{0, -0.9}, {0, -0.7}},
    {{-0.7, -0.9}, {-0.7, -0.7}},
};
enum { FIRST_ORDER_STARTS = 4, ALL_STARTS = sizeof STARTS / sizeof *STARTS };

static int64_t count_starts(const fm_arima *model) {
    if (model->plain.ar > 1 && model->plain.ma > 1) return ALL_STARTS;
    bool is_mixed = (model->plain.ar && model->plain.ma) || (model->seasonal.ar && model->seasonal.ma);
    return is_mixed || model->plain.ma > 1 ? FIRST_ORDER_STARTS : 1;
}

/* Returns the end of that part of the position. */
static double *place_start(fm_orders orders, int64_t start, double *position) {
    for (int64_t k = 0; k < orders.ar; k++) *position++ = k < 2 ? atanh(STARTS[start].ar[k]) : 0;
    for (int64_t k = 0; k < orders.ma; k++) *position++ = k < 2 ? asin(STARTS[start].ma[k]) : 0;
    return position;
}

typedef struct {
    fm_context *context;
    const fm_arima_fit *fit;
    fm_record record;
    fm_climber *climbers;
    fm_arena *scratch;
} expedition;

/* So near the unit circle, rounding hides the slope. A climb that overshoots to there is brought back for another. */
static fm_status climb_fully(fm_context *context, const fm_arima_fit *fit, const fm_record *record, fm_arena *arena,
                             fm_climber *climber) {
    int64_t size = fm_count_coefficients(&fit->model);
    fm_climber again = {.position = FM_TAKE(arena, double, size)};
    FM_TRY(fm_climb(context, fit, record, arena, climber));
    for (double brink = FIRST_BRINK; brink < FAR; brink += BRINK_STEP) {
        bool is_beyond = false;
        for (int64_t k = 0; k < size; k++) {
            bool is_far = fabs(climber->position[k]) >= FAR;
            again.position[k] = is_far ? copysign(brink, climber->position[k]) : climber->position[k],
            is_beyond |= is_far;
        }
        if (!is_beyond) break;
        again.steps = climber->steps;
        FM_TRY(fm_climb(context, fit, record, arena, &again));
        if (!(again.cost < climber->cost)) continue;
        double *position = memcpy(climber->position, again.position, (size_t)size * sizeof *position);
        *climber = again, climber->position = position;
    }
    return FM_OK;
}

static fm_status climb_from(void *state, int64_t start, int worker) {
    const expedition *job = state;
    const fm_arima *model = &job->fit->model;
    fm_orders seasonal = model->seasonal;
    place_start(seasonal, seasonal.ar && seasonal.ma ? start : 0,
                place_start(model->plain, start, job->climbers[start].position));
    job->scratch[worker].top = (fm_arena_mark){0};
    return climb_fully(job->context, job->fit, &job->record, &job->scratch[worker], &job->climbers[start]);
}

/* A cheaper record on which to choose the hill: the start of a long one, or the differences with a few gaps filled. */
static fm_record pilot_of(const fm_record *record, fm_arena *arena) {
    fm_record pilot = *record;
    fm_series *series = &pilot.series;
    int64_t length = series->length > 2 * PILOT_LENGTH ? PILOT_LENGTH : series->length, gaps = 0;
    for (int64_t t = series->lags; t < length; t++) gaps += isnan(series->differences[t]);
    if (4 * (gaps + series->lags) > length) return pilot;
    pilot.known_end = series->length = length;
    int64_t size = series->lags + record->model->period;
    if (!record->has_gaps || size * size * length < COSTLY_TRACKING) return pilot;
    double *filled = FM_TAKE(arena, double, length);
    for (int64_t t = 0; t < length && filled; t++)
        filled[t] = isnan(series->differences[t]) ? series->centre : series->differences[t];
    series->differences = filled, pilot.has_gaps = false;
    return pilot;
}

static double work_of(const fm_arima *model) {
    return CLIMB_WORK * (double)model->length * (double)(count_starts(model) * fm_count_coefficients(model));
}

static fm_status report(fm_context *context, const fm_record *record, const fm_climber *best, fm_arena *arena,
                        fm_arima_fit *fit) {
    fm_arma_filter filter = fm_open_filter(record, fit->is_conditional, arena);
    if (arena->failed) return FM_NO_MEMORY;
    double *mean = fit->point + fm_count_coefficients(&fit->model);
    fm_verdict own, exact;
    fm_place_point(fit, best->position, fit->point);
    FM_TRY(fm_judge_points(context, &fit->model, &filter, fit->point, 1, &own));
    *mean = own.mean, exact = own, filter.is_conditional = false;
    if (fit->is_conditional) FM_TRY(fm_judge_points(context, &fit->model, &filter, fit->point, 1, &exact));
    exact.variance = own.variance, *mean = *mean * record->scale + fm_base_of(record);
    fit->score = fm_score_of(record, exact), fit->steps = best->steps, fit->shortfall = best->shortfall;
    return isfinite(own.cost) ? FM_OK : FM_OVERFLOW;
}

static fm_status fit_one(fm_context *context, fm_arima_fit *fit, fm_arena *arena) {
    int64_t size = fm_count_coefficients(&fit->model), starts = count_starts(&fit->model);
    int workers = (int)fm_min(starts, fm_plan_workers(context, work_of(&fit->model)));
    fm_record record;
    FM_TRY(fm_open_record(&fit->model, fit->fits_mean ? NAN : 0, arena, &record));
    record.series.length = record.known_end;
    /* With every other value missing, zero is a stationary point. */
    if (record.has_gaps && fit->model.plain.ar) starts = fm_max(starts, 2);
    fm_climber climbers[ALL_STARTS], *best = climbers;
    for (int64_t k = 0; k < starts; k++) climbers[k] = (fm_climber){.position = FM_TAKE(arena, double, size)};
    expedition job = {context, fit, pilot_of(&record, arena), climbers, fm_arena_spawn(arena, workers)};
    if (arena->failed) return FM_NO_MEMORY;
    if (size) FM_TRY(fm_parallel_for(context, workers, starts, climb_from, &job));
    for (int64_t k = 1; k < starts; k++)
        if (climbers[k].cost < best->cost - 1e-9) best = &climbers[k]; /* so that rounding chooses nothing */
    /* On the whole record. It ends at once if the pilot was that. */
    if (size) FM_TRY(climb_fully(context, fit, &record, arena, best));
    return report(context, &record, best, arena, fit);
}

typedef struct {
    fm_context *context;
    fm_arima_fit *fits;
    int64_t count;
} batch;

static fm_status fit_next(void *state, int64_t index, int worker) {
    const batch *job = state;
    (void)worker;
    fm_arena arena = {0};
    fm_report_progress(job->context, (double)index / (double)job->count);
    fm_status status = fit_one(job->context, &job->fits[index], &arena);
    fm_arena_free(&arena);
    return status;
}

fm_status fm_fit_arimas(fm_context *context, fm_arima_fit *fits, int64_t count) {
    double work = 0;
    for (int64_t k = 0; k < count; k++) work += work_of(&fits[k].model);
    return fm_parallel_for(context, fm_plan_workers(context, work), count, fit_next, &(batch){context, fits, count});
}
