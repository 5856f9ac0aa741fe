/* AdaBoost's rounds. */
#include "tree/grower.h"

/* Replaces each prediction with its loss, from 0 to 1. Returns their weighted mean. */
static double find_losses(const fm_booster *booster, double *values) {
    double largest = 0, error = 0, whole = 0;
    for (int64_t i = 0; i < booster->rows; i++) {
        values[i] = booster->loss == FM_BOOST_CLASSES ? values[i] != booster->y[i] : fabs(values[i] - booster->y[i]);
        largest = fm_larger(largest, booster->weights[i] > 0 ? values[i] : 0);
    }
    for (int64_t i = 0; i < booster->rows && largest > 0; i++) {
        double loss = fm_smaller(1, values[i] / largest);
        values[i] = booster->loss == FM_BOOST_SQUARE        ? loss * loss
                    : booster->loss == FM_BOOST_EXPONENTIAL ? 1 - exp(-loss)
                                                            : loss;
        error += booster->weights[i] * values[i], whole += booster->weights[i];
    }
    return largest > 0 ? error / whole : 0;
}

/* Good rows lose weight, where the usual formula has bad ones gain it, so that no rate overflows. */
static void reweigh(const fm_booster *booster, double say, double *losses) {
    double *weights = booster->weights, total = 0, worst = booster->loss == FM_BOOST_EXPONENTIAL ? 1 - exp(-1) : 1;
    double factors[] = {exp(-say), 1};
    for (int64_t i = 0; i < booster->rows; i++)
        total += losses[i] =
            weights[i] * (booster->loss == FM_BOOST_CLASSES ? factors[losses[i] > 0] : exp(say * (losses[i] - worst)));
    for (int64_t i = 0; i < booster->rows; i++)
        weights[i] = weights[i] > 0 ? fm_larger(DBL_EPSILON, losses[i] / total) : 0;
}

fm_round_report fm_boost_once(const fm_booster *booster, double *predicted) {
    double error = find_losses(booster, predicted), rivals = (double)fm_max(1, booster->classes - 1);
    if (error <= 0) return (fm_round_report){0, 1, FM_PERFECT};
    if (!(error < rivals / (rivals + 1))) return (fm_round_report){error, 0, FM_NO_BETTER_THAN_CHANCE};
    double say = booster->rate * (log((1 - error) / error) + log(rivals));
    reweigh(booster, say, predicted);
    return (fm_round_report){error, say, FM_USEFUL};
}

typedef struct {
    fm_grower grower;
    const fm_forest_plan *plan;
    const fm_booster *booster;
    const fm_matrix *X;
    fm_tree *trees;
    fm_round_report *reports;
    double *sample, *predicted;
    int64_t *classes;
} boosting;

static fm_status predict_rows(boosting *job, const fm_tree *tree) {
    fm_forest alone = {tree,          1, &(double){1}, 1, job->grower.node.task->shape, .is_plain = !tree->test_length,
                       .branching = 1};
    if (!alone.shape.classes)
        return fm_forest_predict(job->grower.context, &alone, job->X, FM_MEAN_VALUES, job->predicted);
    FM_TRY(fm_forest_predict(job->grower.context, &alone, job->X, FM_BEST_CLASSES, job->classes));
    for (int64_t i = 0; i < job->booster->rows; i++) job->predicted[i] = (double)job->classes[i];
    return FM_OK;
}

static fm_status run_rounds(void *state) {
    boosting *job = state;
    const fm_booster *booster = job->booster;
    for (int64_t round = 0; round < job->plan->count && !(round && fm_out_of_time(job->grower.context)); round++) {
        uint64_t seed = job->plan->seeds[round];
        if (job->plan->draws)
            FM_TRY(fm_draw_sample(job->grower.context, seed, booster->weights, booster->rows, job->plan->draws,
                                  job->predicted, job->sample));
        FM_TRY(fm_grow_tree(&job->grower, job->plan->draws ? job->sample : booster->weights, seed, &job->trees[round]));
        FM_TRY(predict_rows(job, &job->trees[round]));
        if ((job->reports[round] = fm_boost_once(booster, job->predicted)).verdict != FM_USEFUL) break;
        fm_report_progress(job->grower.context, (double)(round + 1) / (double)job->plan->count);
        FM_TRY(fm_poll(job->grower.context));
    }
    return FM_OK;
}

fm_status fm_boost_trees(fm_context *context, const fm_tree_task *task, const fm_forest_plan *plan,
                         const fm_booster *booster, const fm_matrix *X, fm_tree *trees, fm_round_report *reports) {
    boosting job = {.plan = plan, booster, X, trees, reports};
    int workers = fm_plan_workers(context, fm_tree_work(task) * (double)plan->count);
    fm_status status = fm_open_grower(&job.grower, context, task, workers);
    fm_arena *arena = &job.grower.arena;
    job.sample = FM_TAKE(arena, double, booster->rows), job.predicted = FM_TAKE(arena, double, booster->rows);
    job.classes = FM_TAKE(arena, int64_t, booster->rows);
    if (status == FM_OK) status = arena->failed ? FM_NO_MEMORY : fm_with_team(context, workers, run_rounds, &job);
    fm_close_grower(&job.grower);
    return status;
}
