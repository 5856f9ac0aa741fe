/* Levenberg and Marquardt's damping, of Newton's steps or else of Gauss and Newton's. */
#include <math.h>

#include "cholesky/cholesky.h"
#include "series/errors.h"

/* In noise variances, which puts the parameters within a thousandth of their standard errors. */
static const double LEAST_GAIN = 1e-6;
static const double ROUNDING = 1e-28; /* a mean square, of signals that are near 1 */
static const double LEAST_DAMPING = 1e-12, FIRST_DAMPING = 1e-5;

typedef struct {
    fm_errors errors;
    fm_triangle factor;
    double *point, *moved, *step, *added;
    double damping;
} searcher;

/* `promised` is twice what the step would gain, or NaN if no Hessian is definite. */
static fm_status find_step(fm_context *context, const searcher *own, double *promised) {
    const fm_errors *slopes = &own->errors;
    int64_t size = own->factor.size, definite = 0;
    for (int64_t i = 0; i < size; i++) own->added[i] = own->damping * slopes->outer[i * (size + 1)] + ROUNDING;
    for (int is_outer = !slopes->hessian; is_outer < 2 && definite < size; is_outer++) {
        fm_matrix matrix = fm_packed_matrix(is_outer ? slopes->outer : slopes->hessian, FM_FLOAT64, size, size);
        fm_status loaded = fm_cholesky_f64.load(context, own->factor, &matrix, NULL);
        if (loaded == FM_NOT_FINITE) continue;
        FM_TRY(loaded);
        fm_cholesky_f64.visit_diagonal(own->factor, own->added, 1, NULL);
        FM_TRY(fm_cholesky_f64.factorise(context, own->factor, &definite));
    }
    *promised = NAN;
    if (definite < size) return FM_OK;
    fm_matrix step =
        fm_packed_matrix(memcpy(own->step, slopes->descent, (size_t)size * sizeof *own->step), FM_FLOAT64, size, 1);
    fm_status solved = fm_cholesky_f64.solve(context, own->factor, &step, FM_DOWNWARDS + FM_UPWARDS);
    if (solved == FM_OK)
        *promised = fm_compute()->row_dot(&(fm_row){own->step, .length = (int32_t)size}, slopes->descent, NULL);
    return solved == FM_NOT_FINITE || solved == FM_OVERFLOW ? FM_OK : solved;
}

/* Damps the step until it lowers the squares. Unless it has `moved`, the search is over. */
static fm_status take_step(fm_context *context, searcher *own, bool is_allowed, fm_plant_outcome *out, bool *moved) {
    const fm_lag_table *table = &own->errors.plant->columns;
    double samples = (double)(table->length - table->first), variance = out->squares / samples, promised, trial;
    FM_TRY(fm_find_slopes(&own->errors, own->point));
    for (*moved = false; own->damping <= 1 / ROUNDING; own->damping = fm_larger(FIRST_DAMPING, 10 * own->damping)) {
        FM_TRY(find_step(context, own, &promised));
        if (isnan(promised)) continue;
        if (promised <= LEAST_GAIN * variance + ROUNDING * samples) break;
        if (!is_allowed || fm_out_of_time(context)) return out->gain = promised / variance, FM_OK;
        for (int64_t i = 0; i < own->factor.size; i++) own->moved[i] = own->point[i] + own->step[i];
        FM_TRY(fm_square_errors(&own->errors, own->moved, &trial));
        if (!(trial < out->squares)) continue;
        memcpy(own->point, own->moved, (size_t)own->factor.size * sizeof *own->point);
        out->squares = trial, out->steps++, own->damping = fm_larger(LEAST_DAMPING, own->damping / 10), *moved = true;
        break;
    }
    return FM_OK;
}

static fm_status descend(fm_context *context, searcher *own, int64_t max_steps, fm_plant_outcome *out) {
    FM_TRY(fm_square_errors(&own->errors, own->point, &out->squares));
    if (isnan(out->squares)) out->squares = INFINITY;
    for (bool goes_on = max_steps && out->squares < INFINITY; goes_on;) {
        FM_TRY(take_step(context, own, out->steps < max_steps, out, &goes_on));
        fm_report_progress(context, (double)out->steps / (double)max_steps);
        FM_TRY(fm_poll(context));
    }
    return FM_OK;
}

fm_status fm_search_plant(fm_context *context, const fm_plant *plant, int64_t max_steps, double *parameters,
                          fm_plant_outcome *out) {
    fm_arena arena = {0};
    int64_t size = plant->size;
    searcher own = {fm_open_errors(context, plant, &arena),
                    {FM_TAKE_ZEROED(&arena, double, fm_triangle_room(size, FM_PANEL)), size},
                    FM_TAKE(&arena, double, size + 2),
                    FM_TAKE(&arena, double, size + 2),
                    FM_TAKE(&arena, double, size),
                    FM_TAKE(&arena, double, size),
                    LEAST_DAMPING};
    fm_status status = FM_NO_MEMORY;
    *out = (fm_plant_outcome){0};
    if (!arena.failed) {
        memcpy(own.point, parameters, (size_t)size * sizeof *parameters);
        own.point[size] = own.moved[size] = 1, own.point[size + 1] = own.moved[size + 1] = -1;
        status = descend(context, &own, max_steps, out);
        memcpy(parameters, own.point, (size_t)size * sizeof *parameters);
    }
    fm_arena_free(&arena);
    return status;
}
