/* A unit that turns adds its row of the weights to every field, so a sweep costs little once few do. */
#include <math.h>

#include "neurons/neurons.h"

enum { SWEEP_WORK = 200 }; /* for each unit, in multiply-adds */

static const double FINAL_TEMPERATURE = 0.01; /* as a share of the first */

typedef struct {
    fm_context *context;
    const fm_hopfield *network;
    double *states, *fields;
    int64_t *orders; /* for each worker */
    _Atomic int64_t unsettled;
} settling;

/* By Metropolis's rule, which at a temperature of 0 never raises the energy. Returns whether any unit turned. */
static bool sweep(const fm_hopfield *network, double *state, double *fields, int64_t *order, double temperature,
                  fm_random *random) {
    bool has_turned = false;
    fm_shuffle(random, order, network->units);
    for (int64_t k = 0; k < network->units; k++) {
        int64_t unit = order[k];
        double rise = 2 * state[unit] * fields[unit];
        double allowed = temperature > 0 ? -temperature * log(1 - fm_random_share(random)) : -network->tolerance;
        if (state[unit] != 0 && rise >= allowed) continue;
        double turned = state[unit] != 0 ? -state[unit] : fields[unit] < 0 ? -1 : 1;
        fm_row weights = {network->weights + unit * network->units, .length = (int32_t)network->units};
        fm_compute()->row_add(&weights, turned - state[unit], fields);
        state[unit] = turned, has_turned = true;
    }
    return has_turned;
}

static fm_status settle(void *state, int64_t index, int worker) {
    settling *job = state;
    const fm_hopfield *network = job->network;
    int64_t units = network->units, *order = job->orders + worker * units, hot = network->hot_sweeps;
    /* A recall does not depend on the rows beside it. */
    fm_random random = fm_random_stream(network->seed, hot ? (uint64_t)index : 0);
    for (int64_t k = 0; k < units; k++) order[k] = k;
    for (int64_t k = 0; k - hot < network->max_sweeps; k++) {
        double temperature = k < hot ? network->temperature * pow(FINAL_TEMPERATURE, (double)k / (double)hot) : 0;
        if (!sweep(network, job->states + index * units, job->fields + index * units, order, temperature, &random) &&
            k >= hot)
            return FM_OK;
        FM_TRY(fm_poll(job->context));
    }
    job->unsettled++;
    return FM_OK;
}

fm_status fm_settle_states(fm_context *context, const fm_hopfield *network, double *states, double *fields,
                           int64_t count, int64_t *unsettled) {
    fm_arena arena = {0};
    double units = (double)network->units;
    int workers =
        fm_plan_workers(context, (double)count * units * (units + SWEEP_WORK) * (1 + (double)network->hot_sweeps));
    settling job = {context, network, states, fields, FM_TAKE(&arena, int64_t, workers * network->units), 0};
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_parallel_for(context, workers, count, settle, &job);
    *unsettled = job.unsettled;
    fm_arena_free(&arena);
    return status;
}
