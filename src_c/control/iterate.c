/* In a sweep, one action gains on another by at most the discounted spread of the last changes. So an action that
 * trails is not computed again until those spreads add up to its gap, and the values are the same as if it were. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "compute/compute.h"
#include "control/control.h"

enum {
    BLOCK_ENTRIES = 16384, /* of the matrices, in a task */
    ENTRY_WORK = 30,       /* in multiply-adds, as it comes from memory */
    LINE = FM_ALIGNMENT / sizeof(double),
};

typedef struct {
    double least_change, greatest_change, largest_value;
} extremes;

typedef struct {
    fm_context *context;
    const fm_process *process;
    fm_iteration *iteration;
    double *values, *next;
    double drift;   /* the sum of the discounted spreads */
    double *due;    /* for each state and action, the drift at which it could be the best */
    double *worths; /* for each worker and action */
    extremes *found;
    int64_t block, blocks;
    int workers;
} sweeper;

static inline double expected_value(const fm_matrix *chances, int64_t state, const double *values) {
    if (!fm_matrix_is_sparse(chances)) {
        fm_row row = {(const double *)fm_matrix_row_start(chances, state), .length = (int32_t)chances->columns};
        return fm_compute()->row_dot(&row, values, NULL);
    }
    double sum = 0;
    int64_t end = fm_matrix_index(chances, chances->indptr, state + 1);
    for (int64_t k = fm_matrix_index(chances, chances->indptr, state); k < end; k++)
        sum += ((const double *)chances->values)[k] * values[fm_matrix_index(chances, chances->indices, k)];
    return sum;
}

static void widen(extremes *found, extremes more) {
    found->least_change = fm_smaller(found->least_change, more.least_change);
    found->greatest_change = fm_larger(found->greatest_change, more.greatest_change);
    found->largest_value = fm_larger(found->largest_value, more.largest_value);
}

static fm_status sweep_block(void *job, int64_t index, int worker) {
    const sweeper s = *(sweeper *)job;
    const fm_process process = *s.process;
    double *worths = s.worths + worker * (process.actions + LINE);
    extremes found = {INFINITY, -INFINITY, 0};
    for (int64_t state = index * s.block; state < fm_min(process.states, (index + 1) * s.block); state++) {
        const double *rewards = process.rewards + state * process.actions;
        double *due = s.due + state * process.actions;
        for (int64_t a = 0; a < process.actions; a++)
            worths[a] = due[a] > s.drift
                            ? -INFINITY
                            : rewards[a] + process.discount * expected_value(process.transitions + a, state, s.values);
        int64_t action = s.iteration->policy[state] = fm_winner(worths, process.actions);
        double best = s.next[state] = worths[action], change = best - s.values[state];
        for (int64_t a = 0; a < process.actions; a++) due[a] = due[a] > s.drift ? due[a] : s.drift + (best - worths[a]);
        widen(&found, (extremes){change, change, fabs(best)});
    }
    s.found[index] = found;
    return FM_OK;
}

static fm_status sweep_until_settled(void *job) {
    sweeper *s = job;
    fm_iteration *iteration = s->iteration;
    for (int64_t sweeps = 1;; sweeps++) {
        FM_TRY(fm_deal_out(s->context, s->workers, s->blocks, sweep_block, s));
        extremes all = *s->found;
        for (int64_t k = 1; k < s->blocks; k++) widen(&all, s->found[k]);
        double spread = all.greatest_change - all.least_change, *old = s->values;
        if (!isfinite(spread + all.largest_value)) return FM_OVERFLOW;
        s->values = s->next, s->next = old, s->drift += s->process->discount * spread;
        iteration->least_change = all.least_change, iteration->greatest_change = all.greatest_change;
        if (spread <= fm_larger(iteration->enough, 4 * DBL_EPSILON * all.largest_value) ||
            sweeps >= iteration->sweeps || fm_out_of_time(s->context)) {
            iteration->sweeps = sweeps;
            return FM_OK;
        }
    }
}

fm_status fm_iterate_values(fm_context *context, const fm_process *process, fm_iteration *iteration) {
    fm_arena arena = {0};
    double entries = 0;
    for (int64_t a = 0; a < process->actions; a++) entries += fm_matrix_stored(process->transitions + a);
    sweeper s = {context, process, iteration, iteration->values, .next = FM_TAKE(&arena, double, process->states)};
    s.block = 1 + (int64_t)(BLOCK_ENTRIES * (double)process->states / fm_larger(1, entries));
    s.blocks = fm_ceil_divide(process->states, s.block);
    s.workers = (int)fm_min(s.blocks, fm_plan_workers(context, 10 * ENTRY_WORK * entries));
    s.due = FM_TAKE_ZEROED(&arena, double, (process->states * process->actions));
    s.worths = FM_TAKE(&arena, double, (process->actions + LINE) * s.workers);
    s.found = FM_TAKE(&arena, extremes, s.blocks);
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_with_team(context, s.workers, sweep_until_settled, &s);
    memmove(iteration->values, s.values, (size_t)process->states * sizeof(double));
    fm_arena_free(&arena);
    return status;
}
