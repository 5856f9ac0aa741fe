/* Searches for weights that need no gradient. A neuron's incoming weights and its bias are one gene. */
#include <math.h>
#include <stdlib.h>

#include "network/network.h"

static const fm_engine *const engine = &fm_engine_f64;

enum { TOURNAMENT_SIZE = 3, LEAST_MOVES = 50 }; /* the second is at each temperature */

static const double FINAL_TEMPERATURE = 1e-3; /* as a share of the first */
static const double WANTED_ACCEPTANCE = 0.3, LONGEST_STEP = 3;

typedef struct {
    int64_t start, stride, count;
} gene;

typedef struct {
    fm_network *network;
    double *outputs;
} judge;

typedef struct {
    fm_context *context;
    fm_weight_search *job;
    gene *genes;
    int64_t gene_count, size, outputs;
    judge *judges;

    double *parents, *children, *errors, *child_errors;
    double *chances; /* their running sums */
    int64_t generation, best;
} search;

static fm_status measure(const search *s, int worker, double *genome, double *error) {
    const fm_weight_search *job = s->job;
    judge own = s->judges[worker];
    for (int64_t layer = 0; layer < job->count; layer++) {
        fm_weight_shape shape = engine->shape(own.network, layer);
        engine->copy(own.network, FM_PARAMETERS, layer, genome, genome + shape.rows * shape.columns, true);
        genome += (shape.rows + 1) * shape.columns;
    }
    fm_status status = engine->predict(s->context, own.network, job->inputs, FM_UNITS, own.outputs);
    double sum = 0;
    for (int64_t i = 0, k = 0; i < job->inputs.count && status == FM_OK; i++)
        for (; k < (i + 1) * s->outputs; k++)
            sum += job->weights[i] * (own.outputs[k] - job->targets[k]) * (own.outputs[k] - job->targets[k]);
    *error = status == FM_OK && sum < INFINITY ? fm_larger(sum, DBL_MIN) : INFINITY;
    return status == FM_OVERFLOW ? FM_OK : status;
}

/* The gene moves by about that length. */
static void mutate(double *genome, gene moved, double length, fm_random *random) {
    double bound = length * sqrt(3 / (double)moved.count);
    for (int64_t k = 0; k < moved.count; k++)
        genome[moved.start + k * moved.stride] += bound * (2 * fm_random_share(random) - 1);
}

static void copy_gene(double *to, const double *from, gene copied) {
    for (int64_t k = 0, at = copied.start; k < copied.count; k++, at += copied.stride) to[at] = from[at];
}

static bool goes_on(const search *s, double least_error) {
    fm_weight_search *job = s->job;
    job->curve[job->rounds++] = least_error;
    fm_report_progress(s->context, (double)job->rounds / (double)job->max_rounds);
    return job->rounds < job->max_rounds && least_error > job->enough && !fm_out_of_time(s->context);
}

/* Metropolis's rule on the error's logarithm, so that a temperature means the same in any units. */
static fm_status anneal(const search *s) {
    fm_weight_search *job = s->job;
    fm_random random = fm_random_stream(job->seed, 0);
    size_t bytes = (size_t)s->size * sizeof(double);
    double *present = memcpy(s->parents, job->genome, bytes), *trial = memcpy(s->children, job->genome, bytes);
    double error, least, *lengths = s->chances;
    FM_TRY(measure(s, 0, present, &error));
    for (int64_t k = 0; k < s->gene_count; k++) lengths[k] = job->mutation_scale;
    least = error;
    do {
        double temperature = job->temperature * pow(FINAL_TEMPERATURE, (double)job->rounds / (double)job->max_rounds),
               moved;
        for (int64_t move = 0; move < fm_max(LEAST_MOVES, s->gene_count) && !fm_out_of_time(s->context); move++) {
            int64_t k = move % s->gene_count;
            mutate(trial, s->genes[k], lengths[k], &random);
            FM_TRY(measure(s, 0, trial, &moved));
            FM_TRY(fm_poll(s->context));
            bool accepts = log(moved / error) < -temperature * log(1 - fm_random_share(&random));
            accepts ? copy_gene(present, trial, s->genes[k]) : copy_gene(trial, present, s->genes[k]);
            lengths[k] =
                fm_smaller(lengths[k] * exp((accepts - WANTED_ACCEPTANCE) / 4), LONGEST_STEP * job->mutation_scale);
            if (accepts && (error = moved) < least) least = error, memcpy(job->genome, present, bytes);
        }
    } while (goes_on(s, least));
    return FM_OK;
}

static int ascending(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static int64_t count_below(const double *sorted, int64_t count, double value) {
    int64_t below = 0;
    while (below < count) {
        int64_t middle = (below + count) / 2;
        if (sorted[middle] < value)
            below = middle + 1;
        else
            count = middle;
    }
    return below;
}

static const double *choose_parent(const search *s, fm_random *random) {
    int64_t population = s->job->population, chosen = 0;
    if (s->job->selection == FM_TOURNAMENT) {
        for (int k = 0; k < TOURNAMENT_SIZE; k++) {
            int64_t rival = fm_random_below(random, population);
            if (!k || s->errors[rival] < s->errors[chosen]) chosen = rival;
        }
    } else {
        chosen = count_below(s->chances, population, fm_random_share(random) * s->chances[population - 1]);
    }
    return s->parents + chosen * s->size;
}

/* The first child is the best parent unchanged. Mutations are of all sizes, so that the search can both leap and
 * settle. */
static fm_status breed(void *state, int64_t index, int worker) {
    const search *s = state;
    const fm_weight_search *job = s->job;
    fm_random random = fm_random_stream(job->seed, (uint64_t)(s->generation * job->population + index));
    const double *first = !s->generation ? job->genome
                          : index        ? choose_parent(s, &random)
                                         : s->parents + s->best * s->size;
    double *child = memcpy(s->children + index * s->size, first, (size_t)s->size * sizeof *child);
    if (s->generation && index && fm_random_share(&random) < job->crossover_rate) {
        const double *second = choose_parent(s, &random);
        for (int64_t k = 0; k < s->gene_count; k++)
            if (fm_random_bits(&random) & 1) copy_gene(child, second, s->genes[k]);
    }
    double length =
        job->mutation_scale * (s->generation ? 3 * pow(100, -fm_random_share(&random)) : fm_random_share(&random));
    for (int64_t k = 0; k < s->gene_count && index; k++)
        if (!s->generation || fm_random_share(&random) < job->mutation_rate)
            mutate(child, s->genes[k], length, &random);
    return measure(s, worker, child, &s->child_errors[index]);
}

static void weigh_parents(search *s) {
    int64_t population = s->job->population;
    s->best = 0;
    for (int64_t i = 1; i < population; i++)
        if (s->errors[i] < s->errors[s->best]) s->best = i;
    bool by_rank = s->job->selection == FM_RANK;
    double *sorted = s->child_errors; /* free until the next children */
    if (by_rank)
        qsort(memcpy(sorted, s->errors, (size_t)population * sizeof *sorted), (size_t)population, sizeof *sorted,
              ascending);
    for (int64_t i = 0; i < population; i++) {
        double chance = s->errors[i] == INFINITY ? 0 : s->errors[s->best] / s->errors[i];
        if (by_rank) chance = (double)(population - count_below(sorted, population, s->errors[i]));
        s->chances[i] = (i ? s->chances[i - 1] : 0) + chance;
    }
}

static fm_status evolve(search *s, int workers) {
    do {
        FM_TRY(fm_parallel_for(s->context, workers, s->job->population, breed, s));
        double *old = s->parents, *old_errors = s->errors;
        s->parents = s->children, s->errors = s->child_errors, s->children = old, s->child_errors = old_errors;
        weigh_parents(s), s->generation++;
    } while (goes_on(s, s->errors[s->best]));
    memcpy(s->job->genome, s->parents + s->best * s->size, (size_t)s->size * sizeof(double));
    return FM_OK;
}

static void find_genes(search *s, fm_arena *arena) {
    const fm_weight_search *job = s->job;
    for (int64_t layer = 0; layer < job->count; layer++) s->gene_count += job->layers[layer].output.channels;
    if (!(s->genes = FM_TAKE(arena, gene, s->gene_count))) return;
    gene *next = s->genes;
    for (int64_t layer = 0, inputs = job->inputs.matrix->columns; layer < job->count; layer++, inputs = s->outputs) {
        s->outputs = job->layers[layer].output.channels;
        for (int64_t unit = 0; unit < s->outputs; unit++) *next++ = (gene){s->size + unit, s->outputs, inputs + 1};
        s->size += (inputs + 1) * s->outputs;
    }
}

fm_status fm_search_weights(fm_context *context, fm_weight_search *job) {
    fm_arena arena = {0};
    search s = {context, .job = job};
    find_genes(&s, &arena);
    int64_t population = fm_max(1, job->population);
    double work = 2 * (double)(population * s.size) * (double)job->inputs.count;
    int workers = (int)fm_min(population, fm_plan_workers(context, work));
    s.parents = FM_TAKE(&arena, double, population *s.size), s.children = FM_TAKE(&arena, double, population *s.size);
    s.errors = FM_TAKE(&arena, double, population), s.child_errors = FM_TAKE(&arena, double, population);
    s.chances = FM_TAKE(&arena, double, fm_max(population, s.gene_count)),
    s.judges = FM_TAKE_ZEROED(&arena, judge, workers);
    for (judge *own = s.judges; !arena.failed && own < s.judges + workers; own++) {
        own->outputs = FM_TAKE(&arena, double, job->inputs.count *s.outputs);
        own->network = engine->new_network(job->layers, job->count, (fm_shape){1, 1, job->inputs.matrix->columns}, 0);
        arena.failed |= !own->network;
    }
    job->rounds = 0;
    fm_status status = arena.failed ? FM_NO_MEMORY : job->population ? evolve(&s, workers) : anneal(&s);
    for (int worker = 0; worker < workers && s.judges; worker++) engine->free_network(s.judges[worker].network);
    fm_arena_free(&arena);
    return status;
}
