/* Crammer and Singer's multi-class machine, by descent on one row's dual variables at a time (Keerthi, Sundararajan,
 * Chang, Hsieh and Lin). They sum to zero; the row's own class has its cost for a cap, and the others have zero. */
#include <string.h>

#include "linear/methods.h"

typedef struct {
    fm_linear_problem *problem;
    int64_t classes;
    double *variables; /* [row][class] */
    bool *set_aside;   /* [row][class] */
    double *gradients; /* of one row's classes in play */
    int64_t *in_play;
    /* A sparse row finds all its classes' weights in the same cache lines if they are held [feature][class]. */
    bool interleaved;
    double *weights, *intercepts;
    int32_t *spread_features;
} descent;

static double *weights_of(const descent *d, int64_t class) {
    return d->weights + (d->interleaved ? class : class * d->problem->features);
}

/* The row as it indexes any one class's weights. */
static fm_row spread(const descent *d, fm_row row) {
    if (!d->interleaved) return row;
    for (int32_t k = 0; k < row.length; k++) d->spread_features[k] = row.features[k] * (int32_t)d->classes;
    row.features = d->spread_features;
    return row;
}

/* The level at which min(0, level - demand), summed over the classes, is -total. Demands under it drop out in turn. */
static double water_level(const double *demands, int64_t count, double total) {
    for (double level = -INFINITY;;) {
        double sum = 0, above = 0;
        for (int64_t c = 0; c < count; c++)
            if (demands[c] > level) sum += demands[c], above++;
        double next = (sum - total) / above;
        if (!(next > level) || above == 0) return level;
        level = next;
    }
}

/* Returns the row's violation. */
static double take_turn(const descent *d, int64_t i) {
    const fm_linear_problem *problem = d->problem;
    fm_row row = problem->rows[i];
    double constant = problem->settings->constant_feature;
    int64_t own = (int64_t)problem->task->targets[i], count = 0;
    double cost = problem->task->costs[i] * problem->task->class_factors[own], norm = fm_squared_norm(problem, &row);
    double *variables = d->variables + i * d->classes, *gradients = d->gradients, lowest = INFINITY,
           highest = -INFINITY;
    bool *set_aside = d->set_aside + i * d->classes;
    for (int64_t c = 0; c < d->classes; c++) d->in_play[count] = c, count += !set_aside[c];
    if (cost == 0 || norm == 0 || count < 2) return 0;
    row = spread(d, row);

    for (int64_t k = 0; k < count; k++) {
        int64_t c = d->in_play[k];
        double gradient =
            fm_compute()->row_dot(&row, weights_of(d, c), NULL) + constant * d->intercepts[c] + (c != own);
        if (variables[c] < (c == own ? cost : 0)) lowest = fm_smaller(lowest, gradient);
        highest = fm_larger(highest, gradient);
        gradients[k] = gradient;
    }
    for (int64_t k = 0; k < count; k++) {
        int64_t c = d->in_play[k];
        double room = (c == own ? cost : 0) - variables[c];
        set_aside[c] = room == 0 && gradients[k] < lowest;
        gradients[k] = gradients[k] / norm + room; /* now the demand */
    }
    if (!(highest > lowest)) return 0;

    double level = water_level(gradients, count, cost);
    for (int64_t k = 0; k < count; k++) {
        int64_t c = d->in_play[k];
        double moved = (c == own ? cost : 0) + fm_smaller(0, level - gradients[k]);
        if (moved == variables[c]) continue;
        fm_compute()->row_add(&row, moved - variables[c], weights_of(d, c));
        d->intercepts[c] += (moved - variables[c]) * constant;
        variables[c] = moved;
    }
    return highest - lowest;
}

static fm_status descend(const descent *d) {
    fm_linear_problem *problem = d->problem;
    int64_t count = problem->samples, *order = FM_TAKE(problem->arena, int64_t, count);
    if (problem->arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) order[i] = i;

    /* Each time the violation halves, everything that was set aside comes back. */
    double tolerance = problem->settings->tolerance, review_at = 1;
    for (bool whole = true;;) {
        fm_shuffle(&problem->random, order, count);
        double worst = 0;
        for (int64_t turn = 0; turn < count; turn++) {
            if (turn % (FM_POLL_ROWS / 16) == 0) FM_TRY(fm_poll(problem->context));
            worst = fm_larger(worst, take_turn(d, order[turn]));
        }
        if (!fm_finish_pass(problem, worst / tolerance) || (worst <= tolerance && whole)) return FM_OK;
        if ((whole = worst <= fm_larger(review_at, tolerance))) {
            memset(d->set_aside, 0, (size_t)(count * d->classes) * sizeof(bool));
            review_at /= 2;
        }
    }
}

fm_status fm_crammer_singer(fm_linear_problem *problem) {
    fm_arena *arena = problem->arena;
    int64_t classes = problem->task->classes, features = problem->features;
    descent d = {
        .problem = problem,
        .classes = classes,
        .variables = FM_TAKE_ZEROED(arena, double, problem->samples *classes),
        .set_aside = FM_TAKE_ZEROED(arena, bool, problem->samples *classes),
        .gradients = FM_TAKE(arena, double, classes),
        .in_play = FM_TAKE(arena, int64_t, classes),
        .interleaved = problem->rows->features && features * classes <= INT32_MAX,
        .weights = FM_TAKE_ZEROED(arena, double, features *classes),
        .intercepts = FM_TAKE_ZEROED(arena, double, classes),
        .spread_features = FM_TAKE(arena, int32_t, features),
    };
    FM_TRY(descend(&d));
    for (int64_t c = 0; c < classes; c++) {
        double *out = problem->weights + c * (features + 1);
        for (int64_t j = 0; j < features; j++) out[j] = weights_of(&d, c)[d.interleaved ? j * classes : j];
        out[features] = d.intercepts[c];
    }
    return FM_OK;
}
