/* Shares a task's problems, memory and threads out, and chooses each problem's precision. */
#include <stdatomic.h>

#include "svm/audit.h"

enum {
    SMALL_PROBLEM = 4000, /* rows. Threads gain more from separate problems this small than from sharing one */
    EASY_STEPS_FOR_EACH_ROW = 20,
    STEPS_FOR_ANY_PROBLEM = 20000000,
    STEPS_FOR_EACH_ROW = 20000,
};

/* What a row's multiplier, scores and lists take, at all levels of shrinking together. */
static const double VECTOR_BYTES = 200;

/* Of a user's limit. The rest is for blocks, tiles and partly used huge pages. */
static const double BUDGETED_SHARE = 0.88;

/* Below the first size, nobody asks how much memory is free. The default budget is this share of it, to a limit. */
static const double MODEST_BUDGET = 200e6, SHARE_OF_FREE_MEMORY = 0.25, LARGEST_BUDGET = 8e9;

/* Threads that share one problem meet in every round, so it must be this much larger to repay them. */
static const double SHARING_PENALTY = 30;

/* Single precision is tried if one full coefficient's rounding is within this many tolerances. */
static const double HOPEFUL_ROUNDING = 2;

/* A pair of classes, or all the rows. A worker keeps it, with its cached values, for the pair's next variant. */
typedef struct {
    fm_workspace workspace, empty;
    int64_t pair, classes[2];
    int64_t *positions; /* in the task */
    int64_t count, first_count;
    fm_kernel_rows *rows;
    bool single;
    fm_workspace before_rows;
} worker_state;

typedef struct {
    fm_context *context;
    const fm_svm_settings *settings;
    const fm_svm_task *task;
    const fm_svm_solution *solution;
    fm_arena *arena;
    int threads;
    fm_kernel_rows *all_rows;
    bool single;
    worker_state *workers;
    int64_t problems;
    _Atomic int64_t finished;
} training;

static fm_status load_pair(const training *t, worker_state *w, int64_t pair) {
    const fm_svm_task *task = t->task;
    fm_workspace_rewind(&w->workspace, &w->empty);
    int64_t first = 0, rest = pair;
    while (task->classes > 1 && rest >= task->classes - 1 - first) rest -= task->classes - 1 - first++;
    w->pair = pair, w->classes[0] = first, w->classes[1] = first + 1 + rest;

    const int64_t *starts = task->class_starts, second = w->classes[1];
    w->first_count = starts[first + 1] - starts[first];
    w->count = w->first_count + (task->classes > 1 ? starts[second + 1] - starts[second] : 0);
    if (!(w->positions = FM_TAKE(w->workspace.arena, int64_t, w->count))) return FM_NO_MEMORY;
    for (int64_t i = 0; i < w->count; i++)
        w->positions[i] = i < w->first_count ? starts[first] + i : starts[second] + i - w->first_count;
    w->rows = NULL;
    w->before_rows = fm_workspace_bookmark(&w->workspace);
    return FM_OK;
}

/* Replaces the worker's rows, unless they have this precision already. */
static fm_status load_rows(const training *t, worker_state *w, bool single) {
    if (w->rows && w->single == single) return FM_OK;
    fm_workspace_rewind(&w->workspace, &w->before_rows);
    fm_kernel_rows *all_rows = t->all_rows;
    if (single != t->single)
        FM_TRY(fm_kernel_rows_open_f64(t->task->kernel, t->task->samples, t->task->ids, t->task->count,
                                       w->workspace.arena, &all_rows));
    w->single = single;
    return all_rows->narrow(all_rows, w->positions, w->count, &w->workspace, &w->rows);
}

/* Where a row of the pair has its values in the solution's arrays. */
static int64_t place_of(const fm_svm_task *task, const worker_state *w, int64_t variant, int64_t row) {
    int64_t line = row < w->first_count ? w->classes[1] - 1 : w->classes[0];
    return (variant * fm_max(1, task->classes - 1) + line) * task->count + w->positions[row];
}

static fm_status set_up(const training *t, const worker_state *w, int64_t variant, fm_problem *problem) {
    const fm_svm_task *task = t->task;
    for (int64_t i = 0; i < w->count; i++) {
        int64_t at = variant * task->count + w->positions[i];
        double target = task->targets ? task->targets[at] : i < w->first_count ? 1 : -1;
        fm_problem_set_row(problem, i, target, task->weights[at],
                           t->solution->coefficients[place_of(task, w, variant, i)]);
    }
    return fm_problem_make_feasible(problem);
}

static fm_status solve_in_single(const training *t, worker_state *w, fm_problem *problem, fm_solver *solver,
                                 bool *settled) {
    FM_TRY(load_rows(t, w, true));
    FM_TRY(fm_problem_solve(problem, solver, w->rows));
    *settled = solver->outcome == FM_TIME_LIMIT || solver->outcome == FM_STEP_LIMIT;
    if (solver->outcome != FM_CONVERGED) return FM_OK;
    return fm_audit(problem, t->task, t->all_rows, w->positions, &w->workspace, settled);
}

static fm_status train_problem(void *state, int64_t index, int worker) {
    training *t = state;
    const fm_svm_task *task = t->task;
    worker_state *w = &t->workers[worker];
    int64_t pair = index / task->variants, variant = index % task->variants, max_steps = t->settings->max_steps;
    if (w->pair != pair) FM_TRY(load_pair(t, w, pair));

    /* The problem outlives a change of rows, so it cannot be stacked on them. */
    fm_arena *own_arena = w->workspace.arena + 1;
    own_arena->top = (fm_arena_mark){0};
    fm_problem problem = fm_problem_new(t->settings, w->count, own_arena);
    if (own_arena->failed) return FM_NO_MEMORY;
    FM_TRY(set_up(t, w, variant, &problem));
    fm_solver solver = {
        .workspace = &w->workspace,
        .shrinking = t->settings->shrinking,
        .tour = !isinf(t->context->deadline),
        .reports_progress = t->problems == 1,
        .easy_steps = EASY_STEPS_FOR_EACH_ROW * w->count,
        .max_steps = max_steps >= 0 ? max_steps : STEPS_FOR_ANY_PROBLEM + STEPS_FOR_EACH_ROW * w->count,
    };

    bool settled = false;
    fm_status status = t->single ? solve_in_single(t, w, &problem, &solver, &settled) : FM_OK;
    FM_TRY(status == FM_OVERFLOW ? set_up(t, w, variant, &problem) : status);
    if (!settled) {
        FM_TRY(load_rows(t, w, false));
        FM_TRY(fm_problem_solve(&problem, &solver, w->rows));
        /* Very many updates make even double-precision residuals drift. */
        if (solver.outcome == FM_CONVERGED && solver.steps > solver.easy_steps)
            FM_TRY(fm_problem_solve(&problem, &solver, w->rows));
    }

    fm_svm_report report = fm_problem_report(&problem, &solver);
    t->solution->reports[variant * fm_pair_count(task->classes) + pair] = report;
    for (int64_t i = 0; i < w->count; i++) {
        int64_t place = place_of(task, w, variant, i);
        t->solution->coefficients[place] = fm_problem_coefficient(&problem, i);
        if (t->solution->decisions) t->solution->decisions[place] = fm_problem_decision(&problem, i) + report.intercept;
    }
    fm_report_progress(t->context, (double)++t->finished / (double)t->problems);
    return isfinite(report.intercept + report.objective) ? FM_OK : FM_OVERFLOW;
}

static bool single_may_do(const training *t) {
    const fm_svm_settings *settings = t->settings;
    double weight = 0,
           C = settings->formulation == FM_NU_SVC || settings->formulation == FM_ONE_CLASS ? 1 : settings->C;
    for (int64_t i = 0; i < t->task->variants * t->task->count; i++) weight += t->task->weights[i];
    weight /= (double)(t->task->variants * t->task->count);
    return t->all_rows->rounding * C * weight <= HOPEFUL_ROUNDING * settings->tolerance;
}

static fm_status survey_rows(training *t, fm_workspace *workspace) {
    const fm_svm_task *task = t->task;
    double budget = workspace->budget;
    FM_TRY(fm_kernel_rows_open_f32(task->kernel, task->samples, task->ids, task->count, t->arena, &t->all_rows));
    fm_status status = t->all_rows->survey(t->all_rows, workspace);
    if (status != FM_OK && status != FM_OVERFLOW) return status;
    if ((t->single = status == FM_OK && single_may_do(t))) return FM_OK;

    fm_arena_free(t->arena);
    workspace->budget = budget;
    FM_TRY(fm_kernel_rows_open_f64(task->kernel, task->samples, task->ids, task->count, t->arena, &t->all_rows));
    return t->all_rows->survey(t->all_rows, workspace);
}

static double typical_rows(const fm_svm_task *task) {
    return (double)task->count * fm_smaller(1, 2 / (double)task->classes);
}

static double choose_budget(const training *t) {
    if (t->settings->cache_bytes > 0) return BUDGETED_SHARE * t->settings->cache_bytes;
    double rows = typical_rows(t->task), stored = fm_matrix_stored(t->task->samples->sources);
    if (4 * sizeof(double) * (stored + rows * rows * t->threads) <= MODEST_BUDGET) return MODEST_BUDGET;
    return fm_smaller(SHARE_OF_FREE_MEMORY * fm_free_memory(), LARGEST_BUDGET);
}

static fm_status train_all(void *state) {
    training *t = state;
    double rows = typical_rows(t->task);
    bool apart = t->problems >= (rows < SMALL_PROBLEM ? t->threads : 2 * t->threads);
    int workers = apart ? t->threads : 1;

    fm_arena *arena = t->arena + 1, *scratch = fm_arena_spawn(arena, t->threads),
             *own = fm_arena_spawn(arena, 2 * workers);
    t->workers = FM_TAKE(arena, worker_state, workers);
    if (arena->failed) return FM_NO_MEMORY;
    double budget = fm_larger(0, choose_budget(t) - VECTOR_BYTES * rows * workers);
    fm_workspace whole = {t->context, t->arena, .scratch = scratch, .workers = t->threads, .budget = budget};
    FM_TRY(survey_rows(t, &whole));

    for (int i = 0; i < workers; i++) {
        fm_workspace share = {t->context, own + 2 * i, .scratch = scratch + i, .workers = t->threads / workers,
                              .budget = whole.budget / workers};
        t->workers[i] = (worker_state){share, share, .pair = -1};
    }
    return fm_parallel_for(t->context, workers, t->problems, train_problem, t);
}

fm_status fm_svm_train(fm_context *context, const fm_svm_settings *settings, const fm_svm_task *task,
                       const fm_svm_solution *solution) {
    fm_arena arenas[2] = {0}; /* for the surveyed rows, and for all else */
    training t = {context, settings, task, solution, arenas, .problems = task->variants * fm_pair_count(task->classes)};
    double rows = typical_rows(task),
           depth = fm_matrix_stored(task->samples->sources) / (double)task->samples->sources->rows;
    double work = (double)t.problems * rows * rows * (depth + 100);
    if (t.problems == 1) work /= SHARING_PENALTY;
    t.threads = fm_kernel_is_threadable(task->kernel) ? fm_plan_workers(context, work) : 1;
    fm_status status = fm_with_team(context, t.threads, train_all, &t);
    fm_arena_free(&arenas[0]);
    fm_arena_free(&arenas[1]);
    return status;
}
