/* Independent trees. Threads take whole trees, or if those are too few, share each one's features. */
#include "tree/grower.h"

enum { DRAWS_BETWEEN_POLLS = 1 << 20 };

fm_status fm_draw_sample(fm_context *context, uint64_t seed, const double *weights, int64_t rows, int64_t draws,
                         double *scratch, double *counts) {
    fm_random random = fm_random_stream(seed, UINT64_MAX);
    bool even = true;
    double total = 0, *ends = scratch;
    int64_t last = 0;
    for (int64_t row = 0; row < rows; row++)
        even &= weights[row] == *weights, ends[row] = total += weights[row], last = weights[row] > 0 ? row : last;
    fm_clear(counts, rows);
    for (; draws > 0; draws -= DRAWS_BETWEEN_POLLS) {
        int64_t run = fm_min(draws, DRAWS_BETWEEN_POLLS);
        for (; run > 0 && even; run--) counts[fm_random_below(&random, rows)]++;
        for (; run > 0; run--) {
            double point = total * fm_random_share(&random);
            int64_t row = 0; /* the first that ends after the point */
            for (int64_t left = last + 1; left > 1; left -= left / 2)
                row += ends[row + left / 2 - 1] <= point ? left / 2 : 0;
            counts[row]++;
        }
        if (draws > DRAWS_BETWEEN_POLLS) FM_TRY(fm_poll(context));
    }
    return FM_OK;
}

/* `totals` has room for each class, and `factors` for each row. */
static void balance_classes(const fm_tree_task *task, double *totals, double *factors, double *weights) {
    int64_t rows = task->table->rows, outputs = task->shape.outputs;
    for (int64_t row = 0; row < rows; row++) factors[row] = 1;
    for (const double *y = task->y; y < task->y + outputs; y++) {
        double whole = 0, present = 0;
        fm_clear(totals, task->shape.classes);
        for (int64_t row = 0; row < rows; row++) totals[(int64_t)y[row * outputs]] += weights[row];
        for (int64_t c = 0; c < task->shape.classes; c++) whole += totals[c], present += totals[c] > 0;
        for (int64_t row = 0; row < rows; row++)
            if (weights[row] > 0) factors[row] *= whole / present / totals[(int64_t)y[row * outputs]];
    }
    for (int64_t row = 0; row < rows; row++) weights[row] *= factors[row];
}

typedef struct {
    fm_context *context;
    const fm_tree_task *task;
    const fm_forest_plan *plan;
    fm_tree *trees;
    fm_grower *growers;
    double *samples; /* for each worker */
    int helpers;     /* for each tree */
    _Atomic int64_t grown;
} planting;

static fm_status grow_one(void *state, int64_t index, int worker) {
    planting *job = state;
    const fm_tree_task *task = job->task;
    fm_grower *grower = &job->growers[worker];
    if (index > 0 && fm_out_of_time(job->context)) return FM_OK;
    if (!grower->context) FM_TRY(fm_open_grower(grower, job->context, task, job->helpers));
    double *sample = job->samples + worker * task->table->rows;
    if (job->plan->draws)
        FM_TRY(fm_draw_sample(job->context, job->plan->seeds[index], task->weights, task->table->rows, job->plan->draws,
                              grower->benches->gains, sample));
    if (job->plan->balances) balance_classes(task, grower->benches->left, grower->benches->gains, sample);
    FM_TRY(
        fm_grow_tree(grower, job->plan->draws ? sample : task->weights, job->plan->seeds[index], &job->trees[index]));
    fm_report_progress(job->context, (double)++job->grown / (double)job->plan->count);
    return FM_OK;
}

fm_status fm_grow_forest(fm_context *context, const fm_tree_task *task, const fm_forest_plan *plan, fm_tree *trees) {
    fm_arena arena = {0};
    int threads = task->settings.splitter == FM_CALLERS_TEST
                      ? 1
                      : fm_plan_workers(context, fm_tree_work(task) * (double)plan->count);
    int workers = 2 * plan->count > threads + 1 ? (int)fm_min(threads, plan->count) : 1;
    planting job = {context,
                    task,
                    plan,
                    trees,
                    FM_TAKE_ZEROED(&arena, fm_grower, workers),
                    FM_TAKE(&arena, double, workers * task->table->rows),
                    .helpers = workers == 1 ? threads : 1};
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_parallel_for(context, workers, plan->count, grow_one, &job);
    for (int worker = 0; job.growers && worker < workers; worker++) fm_close_grower(&job.growers[worker]);
    fm_arena_free(&arena);
    return status;
}
