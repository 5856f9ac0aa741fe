/* Reads the rows once, and poses each output's problem on them. */
#include <stdatomic.h>

#include "covariance/covariance.h"
#include "linear/methods.h"

/* Dual descent needs passes in proportion to cost * |row|^2. Up to here it is sooner than Newton's method, unless there
 * are very many rows for each feature. */
static const double EASY_DUAL = 4, TALL_DATA = 100;

/* Of one stored value over a whole fit, in single-precision multiply-adds. */
static const double VALUE_WORK = 1000;

typedef struct {
    fm_linear_problem common;
    int64_t outputs;
    fm_arena *arenas;
    _Atomic int64_t finished;
} training;

/* Returns the balance. */
static double set_goals(const training *t, int64_t output, fm_goal *goals) {
    const fm_linear_task *task = t->common.task;
    double epsilon = t->common.settings->epsilon, totals[2] = {0};
    int64_t chosen = task->classes == 2 ? 1 : output;
    for (int64_t i = 0; i < t->common.samples; i++) {
        double target = task->targets[i], cost = task->costs[i];
        bool inside = target == (double)chosen;
        if (!task->classes)
            goals[i] = (fm_goal){target - epsilon, target + epsilon, cost};
        else if (inside)
            goals[i] = (fm_goal){1, INFINITY, cost * task->class_factors[chosen]};
        else
            goals[i] = (fm_goal){-INFINITY, -1, task->classes == 2 ? cost * task->class_factors[0] : cost};
        totals[inside] += cost;
    }
    if (!task->classes) return 1;
    return fm_larger(fm_smaller(totals[0], totals[1]) / (totals[0] + totals[1]), 1 / (double)t->common.samples);
}

static bool dual_is_easy(const fm_linear_problem *problem) {
    double total = 0, counted = 0;
    for (int64_t i = 0; i < problem->samples; i++)
        if (problem->goals[i].cost > 0)
            total += problem->goals[i].cost * fm_squared_norm(problem, &problem->rows[i]), counted++;
    double features = (double)problem->features;
    return counted < features || (total <= EASY_DUAL * counted && counted < TALL_DATA * features);
}

static fm_status train_output(void *state, int64_t output, int worker) {
    training *t = state;
    fm_linear_problem problem = t->common;
    problem.arena = &t->arenas[worker];
    problem.arena->top = (fm_arena_mark){0};
    problem.weights += output * (problem.features + 1), problem.report += output;
    problem.random = fm_random_stream(problem.settings->seed, (uint64_t)output);
    fm_goal *goals = FM_TAKE(problem.arena, fm_goal, problem.samples);
    if (!goals) return FM_NO_MEMORY;
    problem.balance = set_goals(t, output, goals), problem.goals = goals;

    switch (problem.settings->method) {
    case FM_DUAL_DESCENT: FM_TRY(fm_dual_descent(&problem)); break;
    case FM_NEWTON: FM_TRY(fm_newton(&problem)); break;
    case FM_EITHER_METHOD: FM_TRY(dual_is_easy(&problem) ? fm_dual_descent(&problem) : fm_newton(&problem)); break;
    case FM_L1_DESCENT: FM_TRY(fm_l1_descent(&problem)); break;
    case FM_CRAMMER_SINGER: FM_TRY(fm_crammer_singer(&problem)); break;
    }
    fm_report_progress(problem.context, (double)++t->finished / (double)t->outputs);
    return FM_OK;
}

/* The rows as the linear kernel sees them: in place if they can be, and without their zeros if that is most of them. */
static fm_status read_rows(const fm_matrix *matrix, fm_arena *arena, const fm_row **rows) {
    int64_t *ids = FM_TAKE(arena, int64_t, matrix->rows);
    if (!ids) return FM_NO_MEMORY;
    for (int64_t i = 0; i < matrix->rows; i++) ids[i] = i;
    fm_term product = {FM_LEAF, .measure = FM_DOT, .scale = 1};
    fm_points points = {&(fm_samples){.sources = matrix}, ids, .count = matrix->rows};
    fm_evaluator evaluator;
    FM_TRY(fm_evaluator_open(&evaluator, &(fm_kernel){&product, .count = 1}, &points, arena));
    FM_TRY(fm_points_convert(&evaluator, &points, arena));
    *rows = points.rows;
    return FM_OK;
}

static fm_status train_all(training *t, fm_arena *arena) {
    const fm_matrix *matrix = t->common.task->matrix;
    FM_TRY(read_rows(matrix, arena, &t->common.rows));
    int workers = fm_plan_workers(t->common.context, VALUE_WORK * fm_matrix_stored(matrix) * (double)t->outputs);
    if (!(t->arenas = fm_arena_spawn(arena, workers))) return FM_NO_MEMORY;
    return fm_parallel_for(t->common.context, workers, t->outputs, train_output, t);
}

fm_status FM_TYPED(fm_linear_train)(fm_context *context, const fm_linear_settings *settings, const fm_linear_task *task,
                                    int64_t outputs, double *weights, fm_linear_report *reports) {
    bool transposed = settings->method == FM_L1_DESCENT;
    training t = {
        .common = {context, settings, task, .samples = transposed ? task->matrix->columns : task->matrix->rows,
                   .features = transposed ? task->matrix->rows : task->matrix->columns, .weights = weights,
                   .report = reports},
        .outputs = settings->method == FM_CRAMMER_SINGER ? 1 : outputs,
    };
    for (int64_t output = 0; output < outputs; output++) reports[output] = (fm_linear_report){0};
    fm_arena arena = {0};
    fm_status status = train_all(&t, &arena);
    fm_arena_free(&arena);
    return status;
}
