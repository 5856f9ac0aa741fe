/* The gradient is a forward difference, whose points share the filter's pass as lanes. */
#include "series/climb.h"

#include <math.h>

enum { MOST_TRIALS = 20 };

/* The difference moves the optimum by half of itself. */
static const double DIFFERENCE = 0x1p-23, LEAST_PROMISE = 1e-12;
static const double FARTHEST = 10; /* leaves an AR root 4e-9 from the unit circle */
/* Past this position, rounding can swamp the difference, so a climb that stalls goes on with wider ones. */
static const double NEAR_UNIT_ROOT = 4, WIDEST_DIFFERENCE = 0x1p-11, WIDENING = 16;
static const double LONGEST_MOVE = 1, SUFFICIENT_DECREASE = 1e-4, STILL_STEEP = 0.9;

/* Levinson's recursion, from the partial autocorrelations. */
static void place_polynomial(const double *position, int64_t count, bool is_ar, double *out) {
    for (int64_t k = 0; k < count; k++) {
        out[k] = is_ar ? tanh(fm_clamp(position[k], -FARTHEST, FARTHEST)) : sin(position[k]);
        for (int64_t i = 0, j = k - 1; i <= j; i++, j--) {
            double low = out[i], high = out[j];
            out[i] = low - out[k] * high, out[j] = high - out[k] * low;
        }
    }
    for (int64_t k = 0; k < count && !is_ar; k++) out[k] = 0 - out[k];
}

void fm_place_point(const fm_arima_fit *fit, const double *position, double *point) {
    const fm_arima *model = &fit->model;
    const int64_t counts[] = {model->plain.ar, model->plain.ma, model->seasonal.ar, model->seasonal.ma};
    for (int part = 0; part < 4; position += counts[part], point += counts[part++])
        place_polynomial(position, counts[part], part % 2 == 0, point);
    *point = fit->fits_mean ? NAN : 0;
}

typedef struct {
    double *position, *gradient, cost;
} foothold;

typedef struct {
    fm_context *context;
    const fm_arima_fit *fit;
    fm_arma_filter filter;
    int64_t size;
    double *points, *inverse, *direction, *scratch;
    fm_verdict *verdicts;
    foothold here, next, trial;
    double difference;
} ascent;

static double dot(const ascent *a, const double *x, const double *y) {
    return fm_compute()->row_dot(&(fm_row){x, .length = (int32_t)a->size}, y, NULL);
}

static fm_status survey(const ascent *a, foothold *at) {
    for (int64_t k = 0; k <= a->size; k++) {
        for (int64_t i = 0; i < a->size; i++) a->scratch[i] = at->position[i] + (i + 1 == k ? a->difference : 0);
        fm_place_point(a->fit, a->scratch, a->points + k * (a->size + 1));
    }
    FM_TRY(fm_judge_points(a->context, &a->fit->model, &a->filter, a->points, a->size + 1, a->verdicts));
    for (int64_t k = 0; k < a->size; k++)
        at->gradient[k] = (a->verdicts[k + 1].cost - a->verdicts->cost) / a->difference;
    at->cost = isfinite(a->verdicts->cost + dot(a, at->gradient, at->gradient)) ? a->verdicts->cost : INFINITY;
    return FM_OK;
}

static void swap(foothold *first, foothold *second) {
    foothold kept = *first;
    *first = *second, *second = kept;
}

/* For Wolfe's weak conditions. `next` is no lower than `here` if it finds nothing. */
static fm_status search_line(ascent *a, double promised) {
    double reach = sqrt(dot(a, a->direction, a->direction)), longest = LONGEST_MOVE / reach;
    double length = fm_smaller(1, longest);
    bool has_shortened = false;
    a->next.cost = a->here.cost;
    for (int trial = 0; trial < MOST_TRIALS && length * reach > DIFFERENCE; trial++) {
        for (int64_t i = 0; i < a->size; i++) a->trial.position[i] = a->here.position[i] + length * a->direction[i];
        FM_TRY(survey(a, &a->trial));
        double rise = a->trial.cost - a->here.cost, hoped = length * promised;
        if (rise <= -SUFFICIENT_DECREASE * hoped && a->trial.cost < a->next.cost) {
            swap(&a->next, &a->trial);
            if (has_shortened || length >= longest || dot(a, a->next.gradient, a->direction) > -STILL_STEEP * promised)
                break;
            length = fm_smaller(4 * length, longest);
        } else if (a->next.cost < a->here.cost) {
            break;
        } else {
            length *= fm_clamp(hoped / (2 * (rise + hoped)), 0.1, 0.5), has_shortened = true; /* a parabola's lowest */
        }
    }
    return FM_OK;
}

static void update_inverse(const ascent *a) {
    double *step = a->direction, *change = a->trial.gradient, *image = a->scratch;
    for (int64_t i = 0; i < a->size; i++)
        step[i] = a->next.position[i] - a->here.position[i], change[i] = a->next.gradient[i] - a->here.gradient[i];
    double curvature = dot(a, step, change);
    if (!(curvature > 0)) return;
    for (int64_t i = 0; i < a->size; i++) image[i] = dot(a, a->inverse + i * a->size, change);
    double weight = 1 + dot(a, change, image) / curvature;
    for (int64_t i = 0; i < a->size; i++)
        for (int64_t j = 0; j < a->size; j++)
            a->inverse[i * a->size + j] +=
                (weight * step[i] * step[j] - image[i] * step[j] - step[i] * image[j]) / curvature;
}

static fm_status start_afresh(ascent *a) {
    for (int64_t k = 0; k < a->size * a->size; k++) a->inverse[k] = k % (a->size + 1) == 0;
    return survey(a, &a->here);
}

static bool can_widen(const ascent *a) {
    bool is_near = false;
    for (int64_t i = 0; i < a->size; i++) is_near |= fabs(a->here.position[i]) > NEAR_UNIT_ROOT;
    return is_near && a->difference < WIDEST_DIFFERENCE;
}

static foothold take_foothold(int64_t size, fm_arena *arena) {
    return (foothold){FM_TAKE(arena, double, size), FM_TAKE(arena, double, size), INFINITY};
}

fm_status fm_climb(fm_context *context, const fm_arima_fit *fit, const fm_record *record, fm_arena *arena,
                   fm_climber *climber) {
    int64_t size = fm_count_coefficients(&fit->model);
    ascent a = {context,
                fit,
                fm_open_filter(record, fit->is_conditional, arena),
                size,
                FM_TAKE(arena, double, (size + 1) * (size + 1)),
                FM_TAKE_ZEROED(arena, double, size *size),
                FM_TAKE(arena, double, size),
                FM_TAKE(arena, double, size),
                FM_TAKE(arena, fm_verdict, size + 1),
                take_foothold(size, arena),
                take_foothold(size, arena),
                take_foothold(size, arena),
                DIFFERENCE};
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < size; i++) a.here.position[i] = climber->position[i];
    FM_TRY(start_afresh(&a));
    for (climber->shortfall = 0; a.here.cost < INFINITY; climber->steps++) {
        for (int64_t i = 0; i < size; i++) a.direction[i] = -dot(&a, a.inverse + i * size, a.here.gradient);
        double promised = -dot(&a, a.here.gradient, a.direction);
        if (!(promised > LEAST_PROMISE)) break;
        if (climber->steps >= fit->max_steps || fm_out_of_time(context)) {
            climber->shortfall = sqrt(dot(&a, a.here.gradient, a.here.gradient));
            break;
        }
        FM_TRY(search_line(&a, promised));
        if (a.next.cost < a.here.cost) {
            update_inverse(&a), swap(&a.here, &a.next);
            continue;
        }
        if (!can_widen(&a)) break;
        double reached = a.here.cost;
        a.difference *= WIDENING;
        FM_TRY(start_afresh(&a));
        if (a.here.cost < INFINITY) continue;
        a.here.cost = reached;
        break;
    }
    memcpy(climber->position, a.here.position, (size_t)size * sizeof(double)), climber->cost = a.here.cost;
    return FM_OK;
}
