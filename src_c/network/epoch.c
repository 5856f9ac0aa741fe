/* The training loop. */
#include <math.h>

#include "network/trainer.h"

typedef struct {
    fm_trainer *trainer;
    const fm_epoch *epoch; /* NULL only evaluates */
    fm_epoch_report *outcome;
} run;

static fm_tally add_tallies(const fm_trainer *trainer, int64_t rows) {
    fm_tally sums = {0};
    for (int64_t i = 0; i < trainer->shares && i * trainer->share_rows < rows; i++)
        sums.loss += trainer->tallies[i].loss;
    for (int64_t i = 0; i < trainer->slices; i++) {
        sums.weight_squares += trainer->tallies[i].weight_squares;
        sums.gradient_squares += trainer->tallies[i].gradient_squares;
    }
    return sums;
}

/* The rule for the step that comes after `done` of the epoch's rows. */
static fm_update rule_for(const fm_training *training, const fm_epoch *epoch, int64_t step, double done) {
    double rate = epoch->rate;
    if (epoch->end_angle > 0)
        rate *= (1 + cos(epoch->first_angle + done * (epoch->end_angle - epoch->first_angle))) / 2;
    double shrink = 1 - rate * training->weight_decay, steps = (double)step + 1, epsilon = training->epsilon;
    double first = training->first_decay, second = training->second_decay;
    if (training->optimiser == FM_ADAM) {
        rate *= (1 - first) / (1 - pow(first, steps)) * sqrt((1 - pow(second, steps)) / (1 - second));
        epsilon /= sqrt(1 - second);
    }
    return (fm_update){
        .optimiser = training->optimiser,
        .rate = (fm_real)rate,
        .shrink = (fm_real)shrink,
        .epsilon = (fm_real)epsilon,
        .first_decay = (fm_real)first,
        .second_decay = (fm_real)second,
    };
}

/* Takes the next `rows` rows as a batch, and adds them to the outcome. */
static fm_status run_batch(const run *job, int64_t rows) {
    fm_trainer *trainer = job->trainer;
    fm_epoch_report *outcome = job->outcome;
    const fm_training *training = &trainer->training;
    int64_t total = trainer->examples.inputs.count, step = job->epoch ? job->epoch->steps + outcome->steps : 0;
    double divisor = (double)rows * trainer->examples.mean_weight, done = (double)outcome->rows / (double)total;
    fm_update rule = job->epoch ? rule_for(training, job->epoch, step, done) : (fm_update){0};
    rule.penalty = (fm_real)(training->penalty / divisor);
    fm_lesson last = job->epoch && isinf(training->max_gradient_norm) ? FM_UPDATE : FM_MEASURE;

    FM_TRY(fm_prepare_layers(trainer));
    for (int64_t first = 0; first < rows; first += trainer->pass_rows) {
        int64_t start = outcome->rows + first, count = fm_min(trainer->pass_rows, rows - first);
        trainer->pass = (fm_pass){trainer->order + start, count, first, divisor, job->epoch, step};
        FM_TRY(fm_poll(trainer->context));
        FM_TRY(fm_run_pass(trainer));
        FM_TRY(fm_learn(trainer, first + count < rows ? FM_GATHER : last, &rule, 1));
    }
    fm_tally sums = add_tallies(trainer, rows);
    if (job->epoch && last == FM_MEASURE) {
        rule.penalty = 0;
        FM_TRY(fm_learn(trainer, FM_APPLY, &rule,
                        fm_smaller(training->max_gradient_norm / sqrt(sums.gradient_squares), 1)));
    }
    outcome->loss += sums.loss * (double)rows;
    if (training->penalty > 0) outcome->penalty += training->penalty / 2 * sums.weight_squares / divisor * (double)rows;
    outcome->rows += rows, outcome->steps++;
    return !job->epoch || isfinite(sums.loss + sums.weight_squares + sums.gradient_squares) ? FM_OK : FM_OVERFLOW;
}

static fm_status run_batches(void *state) {
    const run *job = state;
    fm_trainer *trainer = job->trainer;
    const fm_epoch *epoch = job->epoch;
    int64_t total = trainer->examples.inputs.count;
    do {
        FM_TRY(run_batch(job, epoch ? fm_min(trainer->training.batch_size, total - job->outcome->rows) : total));
        double done = (double)job->outcome->rows / (double)total;
        if (epoch)
            fm_report_progress(trainer->context,
                               epoch->first_progress + done * (epoch->end_progress - epoch->first_progress));
    } while (job->outcome->rows < total && !fm_out_of_time(trainer->context));
    return fm_prepare_layers(trainer); /* so that the network can predict */
}

static fm_status run_with_team(fm_context *context, run job) {
    fm_trainer *trainer = job.trainer;
    fm_selection inputs = trainer->examples.inputs;
    for (int64_t i = 0; i < inputs.count; i++) trainer->order[i] = inputs.rows ? inputs.rows[i] : i;
    if (job.epoch && trainer->training.shuffle && trainer->training.batch_size < inputs.count) {
        fm_random random = fm_random_stream(trainer->training.seed, (uint64_t)job.epoch->number);
        fm_shuffle(&random, trainer->order, inputs.count);
    }
    double steps = (double)inputs.count / (double)trainer->pass_rows;
    int workers = fm_plan_workers(context, steps * trainer->step_work);
    trainer->context = context;
    FM_TRY(fm_ready_workers(
        trainer, (int)fm_min(workers, trainer->has_wide ? fm_max(trainer->shares, trainer->slices) : trainer->shares)));

    *job.outcome = (fm_epoch_report){0};
    FM_TRY(fm_with_team(context, trainer->workers, run_batches, &job));
    job.outcome->loss /= (double)job.outcome->rows;
    job.outcome->penalty /= (double)job.outcome->rows;
    return FM_OK;
}

fm_status fm_train_epoch(fm_context *context, fm_trainer *trainer, const fm_epoch *epoch, fm_epoch_report *outcome) {
    return run_with_team(context, (run){trainer, epoch, outcome});
}

fm_status fm_evaluate_all(fm_context *context, fm_trainer *trainer, fm_epoch_report *outcome) {
    return run_with_team(context, (run){trainer, NULL, outcome});
}
