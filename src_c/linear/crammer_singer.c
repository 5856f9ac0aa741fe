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
} descent;

static double *weights_of(const descent *d, int64_t class) {
    return d->problem->weights + class * (d->problem->features + 1);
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
    const fm_row *row = &problem->rows[i];
    int64_t own = (int64_t)problem->task->targets[i], count = 0;
    double cost = problem->task->costs[i] * problem->task->class_factors[own], norm = fm_squared_norm(problem, row);
    double *variables = d->variables + i * d->classes, *gradients = d->gradients, lowest = INFINITY,
           highest = -INFINITY;
    bool *set_aside = d->set_aside + i * d->classes;
    for (int64_t c = 0; c < d->classes; c++) d->in_play[count] = c, count += !set_aside[c];
    if (cost == 0 || norm == 0 || count < 2) return 0;

    for (int64_t k = 0; k < count; k++) {
        int64_t c = d->in_play[k];
        double gradient = fm_output(problem, row, weights_of(d, c)) + (c != own);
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
        if (moved != variables[c]) fm_add_row(problem, row, moved - variables[c], weights_of(d, c));
        variables[c] = moved;
    }
    return highest - lowest;
}

fm_status fm_crammer_singer(fm_linear_problem *problem) {
    fm_arena *arena = problem->arena;
    int64_t classes = problem->task->classes, count = problem->samples, *order = FM_TAKE(arena, int64_t, count);
    descent d = {problem,
                 classes,
                 FM_TAKE_ZEROED(arena, double, count *classes),
                 FM_TAKE_ZEROED(arena, bool, count *classes),
                 FM_TAKE(arena, double, classes),
                 FM_TAKE(arena, int64_t, classes)};
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) order[i] = i;

    /* Each time the violation halves, everything that was set aside comes back. */
    double tolerance = problem->settings->tolerance, review_at = 1;
    for (bool whole = true;;) {
        fm_shuffle(&problem->random, order, count);
        double worst = 0;
        for (int64_t turn = 0; turn < count; turn++) {
            if (turn % (FM_POLL_ROWS / 16) == 0) FM_TRY(fm_poll(problem->context));
            worst = fm_larger(worst, take_turn(&d, order[turn]));
        }
        if (!fm_finish_pass(problem, worst / tolerance) || (worst <= tolerance && whole)) return FM_OK;
        if ((whole = worst <= fm_larger(review_at, tolerance))) {
            memset(d.set_aside, 0, (size_t)(count * classes) * sizeof(bool));
            review_at /= 2;
        }
    }
}
