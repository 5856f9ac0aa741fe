/* One pass over the units both moves them for one row and measures them against the next. */
#include <math.h>

#include "neurons/neurons.h"

enum { POLL_WORK = 1 << 20, ROWS_AHEAD = 4 };

static const double NARROWEST = 0.01, HALF_LOG2_E = 0.7213475204444817;

static float *weight_at(const fm_map_step *step, int64_t unit, int64_t feature) {
    return step->panels + (unit / FM_PANEL * step->features + feature) * FM_PANEL + unit % FM_PANEL;
}

static fm_status train(fm_context *context, const fm_matrix *X, fm_map *map, fm_arena *arena) {
    const fm_compute_table *compute = fm_compute();
    int64_t features = X->columns, padded = fm_round_up(map->units, FM_PANEL),
            *order = FM_TAKE(arena, int64_t, X->rows);
    float *places = FM_TAKE_ZEROED(arena, float, 2 * padded), *rows = FM_TAKE_ZEROED(arena, float, 2 * features);
    double *scratch = FM_TAKE(arena, double, features), steps = (double)X->rows * (double)map->passes;
    fm_map_step step = {
        FM_TAKE_ZEROED(arena, float, padded *features), places, places + padded, map->units, features, .next = rows};
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t unit = 0; unit < map->units; unit++) {
        places[unit] = (float)map->places[2 * unit], places[padded + unit] = (float)map->places[2 * unit + 1];
        for (int64_t k = 0; k < features; k++)
            *weight_at(&step, unit, k) = (float)((map->weights[unit * features + k] - map->centre[k]) * map->scale);
    }
    for (int64_t i = 0; i < X->rows; i++) order[i] = i;
    fm_random random = fm_random_stream(map->seed, 0);
    int64_t t = 0, interval = 1 + POLL_WORK / (padded * features);
    for (int64_t i = 0; (double)t < steps; t++, i = i + 1 < X->rows ? i + 1 : 0) {
        if (!i) fm_shuffle(&random, order, X->rows);
        if (t % interval == interval - 1) {
            fm_report_progress(context, (double)t / steps);
            FM_TRY(fm_poll(context));
            if (fm_out_of_time(context)) break;
        }
        __builtin_prefetch(fm_matrix_row_start(X, order[fm_min(i + ROWS_AHEAD, X->rows - 1)]));
        float *row = rows + (t + 1) % 2 * features;
        compute->convert_doubles(fm_matrix_row_values(X, order[i], scratch), map->centre, map->scale, features, row);
        step.last = step.next, step.next = row, step.winner = compute->step_map(&step);
        double done = (double)t / fm_larger(1, steps - 1),
               radius = fm_larger(NARROWEST, fm_map_radius(map->schedule, done));
        step.rate = (float)(map->schedule.first_rate + done * (map->schedule.last_rate - map->schedule.first_rate));
        step.steepness = (float)(HALF_LOG2_E / (radius * radius));
    }
    step.last = step.next, compute->step_map(&step), map->passes = t / X->rows;
    for (int64_t unit = 0; unit < map->units; unit++)
        for (int64_t k = 0; k < features; k++)
            map->weights[unit * features + k] = *weight_at(&step, unit, k) / map->scale + map->centre[k];
    return FM_OK;
}

fm_status fm_train_map(fm_context *context, const fm_matrix *X, fm_map *map) {
    fm_arena arena = {0};
    fm_status status = train(context, X, map, &arena);
    fm_arena_free(&arena);
    return status;
}
