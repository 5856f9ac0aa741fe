/* Predicts in blocks of samples. Single precision goes first where it may, and double takes the samples in doubt. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "svm/machine.h"
#include "svm/voting.h"

enum {
    BLOCK_SAMPLES = 4 * FM_TILE_HEIGHT, /* enough to repay reading the support vectors */
    BLOCK_SUMS = 1 << 16,               /* with many classes, fewer samples, so that their sums stay in cache */
};

/* Past this error in an output, too few samples would be clear of doubt to repay single precision. */
static const double HOPELESS_ERROR = 0.1;

struct fm_svm_predictor {
    fm_svm_model model;
    int64_t outputs;
    double largest_norm;               /* of any output's coefficients */
    _Atomic(fm_machine *) machines[2]; /* double and single, each built when it is first needed */
    double sizes[];                    /* each output's sum of absolute coefficients */
};

typedef struct {
    fm_svm_predictor *predictor;
    const fm_samples *samples;
    fm_prediction prediction;
    void *out;
    const fm_machine *single; /* NULL to use double alone */
    int64_t block;
    fm_arena *scratch;
} prediction_job;

/* From values[group][line] to one for each output. */
static void collect_outputs(const fm_svm_model *model, const double *values, const double *bases, double *outputs) {
    for (int64_t line = 0; model->groups == 1 && line < model->lines; line++)
        outputs[line] = values[line] + bases[line];
    for (int64_t i = 0; i < model->groups; i++)
        for (int64_t j = i + 1; j < model->groups; j++)
            *outputs++ = values[i * model->lines + j - 1] + values[j * model->lines + i] + *bases++;
}

static void measure_coefficients(fm_svm_predictor *predictor, double *scratch) {
    const fm_svm_model *model = &predictor->model;
    double *zeros = scratch, *values = scratch + predictor->outputs;
    for (int power = 2; power > 0; power--) {
        for (int64_t group = 0; group < model->groups; group++)
            for (int64_t line = 0; line < model->lines; line++) {
                const double *coefficients = model->coefficients + line * model->count;
                double sum = 0;
                for (int64_t i = model->group_starts[group]; i < model->group_starts[group + 1]; i++)
                    sum += power == 2 ? coefficients[i] * coefficients[i] : fabs(coefficients[i]);
                values[group * model->lines + line] = sum;
            }
        collect_outputs(model, values, zeros, predictor->sizes);
        if (power == 2)
            predictor->largest_norm = sqrt(predictor->sizes[fm_winner(predictor->sizes, predictor->outputs)]);
    }
}

fm_svm_predictor *fm_svm_predictor_new(const fm_svm_model *model) {
    int64_t outputs = model->groups == 1 ? model->lines : fm_pair_count(model->groups);
    fm_svm_predictor *predictor = calloc(1, sizeof *predictor + (size_t)outputs * sizeof(double));
    double *scratch = calloc((size_t)(outputs + model->groups * model->lines), sizeof(double));
    if (predictor && scratch) {
        predictor->model = *model, predictor->outputs = outputs;
        measure_coefficients(predictor, scratch);
    } else {
        free(predictor), predictor = NULL;
    }
    free(scratch);
    return predictor;
}

void fm_svm_predictor_free(fm_svm_predictor *predictor) {
    for (int single = 0; predictor && single < 2; single++) fm_machine_free(predictor->machines[single]);
    free(predictor);
}

static const fm_machine *machine_for(fm_svm_predictor *predictor, bool single) {
    fm_machine *machine = predictor->machines[single], *earlier = NULL;
    if (machine) return machine;
    machine = single ? fm_machine_new_f32(&predictor->model) : fm_machine_new_f64(&predictor->model);
    if (atomic_compare_exchange_strong(&predictor->machines[single], &earlier, machine)) return machine;
    fm_machine_free(machine);
    return earlier;
}

fm_status fm_svm_lay_out(fm_svm_predictor *predictor) {
    return machine_for(predictor, false) && machine_for(predictor, true) ? FM_OK : FM_NO_MEMORY;
}

static bool wants_winners(fm_prediction prediction) {
    return prediction == FM_VOTE_WINNERS || prediction == FM_SCORE_WINNERS;
}

static bool is_in_doubt(const prediction_job *job, const double *outputs, double rounding, double *scratch) {
    const fm_svm_predictor *predictor = job->predictor;
    if (!wants_winners(job->prediction) && !(rounding * predictor->largest_norm <= predictor->model.tolerance))
        return true;
    bool by_score = job->prediction == FM_SCORE_WINNERS || job->prediction == FM_PROBABILITIES_BY_SCORE;
    return predictor->model.classes &&
           fm_vote_is_in_doubt(outputs, predictor->sizes, rounding, predictor->model.classes, by_score, scratch);
}

static void write_sample(const prediction_job *job, int64_t sample, double *outputs, double *scratch) {
    const fm_svm_model *model = &job->predictor->model;
    int64_t classes = model->classes, count = job->predictor->outputs;
    if (job->prediction == FM_OUTPUTS) {
        memcpy((double *)job->out + sample * count, outputs, (size_t)count * sizeof *outputs);
        return;
    }
    if (classes == 2) outputs[0] = -outputs[0];
    bool by_votes = job->prediction == FM_VOTE_WINNERS || job->prediction == FM_PROBABILITIES;
    double *votes = wants_winners(job->prediction) ? scratch + classes : (double *)job->out + sample * classes;
    fm_count_votes(outputs, classes, by_votes ? NULL : scratch, votes);
    if (wants_winners(job->prediction))
        ((int64_t *)job->out)[sample] = fm_winner(votes, classes);
    else if (job->prediction != FM_CLASS_SCORES)
        fm_class_probabilities(model, outputs, fm_winner(votes, classes), scratch, votes);
}

/* Writes the samples that the machine can settle, and leaves the others at the front of `ids`. */
static fm_status settle(const prediction_job *job, const fm_machine *machine, int64_t *ids, int64_t *count,
                        fm_arena *arena) {
    const fm_svm_predictor *predictor = job->predictor;
    const fm_svm_model *model = &predictor->model;
    int64_t stride = model->groups * model->lines, unsettled = 0;
    double *sums = FM_TAKE(arena, double, *count *stride), *rounding = FM_TAKE(arena, double, *count);
    double *outputs = FM_TAKE(arena, double, predictor->outputs);
    double *scratch = FM_TAKE(arena, double, model->classes *(model->classes + 1));
    if (!machine || arena->failed) return FM_NO_MEMORY;
    if (!machine->sum) return FM_OVERFLOW;
    FM_TRY(machine->sum(machine, job->samples, ids, *count, arena, sums, rounding));

    for (int64_t i = 0; i < *count; i++) {
        collect_outputs(model, sums + i * stride, model->intercepts, outputs);
        bool finite = true;
        for (int64_t j = 0; j < predictor->outputs; j++) finite &= fabs(outputs[j]) <= DBL_MAX;
        if (!finite || (machine == job->single && is_in_doubt(job, outputs, rounding[i], scratch)))
            ids[unsettled++] = ids[i];
        else
            write_sample(job, ids[i], outputs, scratch);
    }
    *count = unsettled;
    return unsettled ? FM_OVERFLOW : FM_OK;
}

static fm_status predict_block(void *state, int64_t block, int worker) {
    const prediction_job *job = state;
    int64_t ids[BLOCK_SAMPLES], count = fm_min(job->block, job->samples->sources->rows - block * job->block);
    for (int64_t i = 0; i < count; i++) ids[i] = block * job->block + i;
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    fm_status status = job->single ? settle(job, job->single, ids, &count, arena) : FM_OVERFLOW;
    if (status != FM_OVERFLOW) return status;
    arena->top = (fm_arena_mark){0};
    return settle(job, machine_for(job->predictor, false), ids, &count, arena);
}

fm_status fm_svm_predict(fm_context *context, fm_svm_predictor *predictor, const fm_samples *samples,
                         fm_prediction prediction, void *out) {
    const fm_svm_model *model = &predictor->model;
    int64_t rows = samples->sources->rows;
    bool single = wants_winners(prediction) || samples->sources->dtype == FM_FLOAT32;
    const fm_machine *machine = machine_for(predictor, single);
    if (!machine) return FM_NO_MEMORY;
    prediction_job job = {predictor, samples, prediction, out,
                          .single =
                              single && machine->rounding * predictor->largest_norm < HOPELESS_ERROR ? machine : NULL};

    int workers = fm_kernel_is_threadable(model->kernel) ? fm_plan_workers(context, machine->cost * (double)rows) : 1;
    int64_t fitting = fm_max(1, BLOCK_SUMS / (model->groups * model->lines));
    job.block = fm_min(fm_min(BLOCK_SAMPLES, fitting > FM_TILE_HEIGHT ? fitting - fitting % FM_TILE_HEIGHT : fitting),
                       fm_max(1, fm_ceil_divide(rows, workers)));
    fm_arena arena = fm_arena_within(context->loan);
    job.scratch = workers > 1 ? fm_arena_spawn(&arena, workers) : &arena;
    fm_status status = arena.failed
                           ? FM_NO_MEMORY
                           : fm_parallel_for(context, workers, fm_ceil_divide(rows, job.block), predict_block, &job);
    fm_arena_free(&arena);
    return status;
}
