/* Cascade-correlation's units, and the pool of candidates for the next. A candidate is a column of every product. */
#include <math.h>

#include "moments/moments.h"
#include "neurons/neurons.h"

enum { BLOCK_ROWS = 64, TANH_WORK = 60 };

/* Rprop's. Each weight has its own step, which grows while its slope keeps its sign. */
static const double FIRST_STEP = 0.05, GROWTH = 1.2, SHRINKAGE = 0.5, LONGEST_STEP = 2;

typedef struct {
    fm_grid values;
    const double *weights;
    int64_t first;
} extension;

static fm_status extend_block(void *state, int64_t block, int worker) {
    const extension *job = state;
    (void)worker;
    const double *rows[BLOCK_ROWS];
    int64_t stride = job->values.stride, count = fm_min(BLOCK_ROWS, job->values.rows - block * BLOCK_ROWS);
    double *values = job->values.values + block * BLOCK_ROWS * stride, sums[BLOCK_ROWS];
    fm_point_at(rows, values, count, stride);
    for (int64_t column = job->first; column < job->values.columns; column++) {
        const double *weights = job->weights + (column - job->first) * stride;
        fm_compute()->multiply_transposed(&(fm_tile){rows, 1, weights, stride, sums, 1, count, 1, .depth = column});
        fm_compute()->activate(FM_TANH, &(fm_grid){sums, 1, count, count});
        for (int64_t i = 0; i < count; i++) values[i * stride + column] = sums[i];
    }
    return FM_OK;
}

fm_status fm_extend_cascade(fm_context *context, fm_grid values, const double *weights, int64_t first) {
    double work = 2 * (double)values.rows * (double)((values.columns - first) * (values.columns + TANH_WORK));
    return fm_parallel_for(context, fm_plan_workers(context, work), fm_ceil_divide(values.rows, BLOCK_ROWS),
                           extend_block, &(extension){values, weights, first});
}

typedef struct {
    fm_context *context;
    const fm_candidates *pool;
    double *signs; /* [outputs][count], of the last pass's products, so that one pass gives the slopes too */
    double *steps, *last_slopes;
} climb;

/* out = (or +=) a b, or a' b. b and out have a column for each candidate. */
static void multiply(fm_grid a, bool is_turned, const double *b, int64_t count, const double **starts, double *out) {
    int64_t rows = is_turned ? a.columns : a.rows;
    fm_compute()->multiply(&(fm_tile){fm_point_at(starts, a.values, rows, is_turned ? 1 : a.stride),
                                      is_turned ? a.stride : 1, b, count, out, count, rows, count,
                                      is_turned ? a.rows : a.columns, .accumulate = is_turned});
}

static fm_grid rows_of(fm_grid grid, fm_summand block) {
    return (fm_grid){grid.values + block.first * grid.stride, block.count, grid.columns, grid.stride};
}

/* The sums are the slopes, and then the products with the errors. */
static fm_status add_block(const void *state, fm_summand block) {
    const climb *job = state;
    const fm_candidates *pool = job->pool;
    fm_grid values = rows_of(pool->values, block), errors = rows_of(pool->errors, block);
    int64_t count = pool->count;
    double *outputs = FM_TAKE(block.arena, double, 2 * block.count * count);
    const double **starts = FM_TAKE(block.arena, const double *, block.count + values.columns + errors.columns);
    if (block.arena->failed) return FM_NO_MEMORY;
    double *deltas = outputs + block.count * count;
    multiply(values, false, pool->weights, count, starts, outputs);
    fm_compute()->activate(FM_TANH, &(fm_grid){outputs, block.count, count, count});
    multiply(errors, true, outputs, count, starts, block.sums + values.columns * count);
    multiply(errors, false, job->signs, count, starts, deltas);
    fm_compute()->differentiate(FM_TANH, &(fm_grid){deltas, block.count, count, count}, outputs);
    multiply(values, true, deltas, count, starts, block.sums);
    return FM_OK;
}

static void step_weights(const climb *job, const double *slopes) {
    const fm_candidates *pool = job->pool;
    for (int64_t k = 0; k < pool->values.columns * pool->count; k++) {
        double slope = slopes[k] - (k < pool->count ? 0 : pool->decay * pool->weights[k]),
               trend = slope * job->last_slopes[k];
        job->steps[k] = fm_smaller(LONGEST_STEP, job->steps[k] * (trend > 0 ? GROWTH : trend < 0 ? SHRINKAGE : 1));
        job->last_slopes[k] = trend < 0 ? 0 : slope;
        pool->weights[k] += job->steps[k] * ((job->last_slopes[k] > 0) - (job->last_slopes[k] < 0));
    }
}

static double row_work(const fm_candidates *pool) {
    return 4 * (double)(pool->count * (pool->values.columns + pool->errors.columns + TANH_WORK));
}

static fm_status run_epochs(void *state) {
    const climb *job = state;
    const fm_candidates *pool = job->pool;
    int64_t count = pool->count, size = pool->values.columns * count, products = pool->errors.columns * count;
    fm_summation sum = {pool->values.rows, BLOCK_ROWS, 1, size + products, row_work(pool), add_block, job};
    for (int64_t epoch = 0, is_last = false; !is_last; epoch++) {
        fm_arena arena = {0};
        double *totals;
        fm_status status = fm_sum_over_rows(job->context, &sum, &arena, &totals);
        is_last = epoch > pool->epochs || fm_out_of_time(job->context);
        fm_clear(pool->scores, count);
        for (int64_t k = 0; k < products && status == FM_OK; k++)
            job->signs[k] = copysign(1, totals[size + k]), pool->scores[k % count] += fabs(totals[size + k]);
        if (status == FM_OK && epoch && !is_last) step_weights(job, totals);
        fm_arena_free(&arena);
        FM_TRY(status == FM_OK ? fm_poll(job->context) : status);
    }
    for (int64_t k = count; k < size; k++)
        pool->scores[k % count] -= pool->decay / 2 * pool->weights[k] * pool->weights[k];
    return FM_OK;
}

fm_status fm_train_candidates(fm_context *context, const fm_candidates *pool) {
    fm_arena arena = {0};
    int64_t size = pool->values.columns * pool->count;
    climb job = {context, pool, FM_TAKE_ZEROED(&arena, double, pool->errors.columns * pool->count),
                 FM_TAKE(&arena, double, size), FM_TAKE_ZEROED(&arena, double, size)};
    for (int64_t k = 0; k < size && !arena.failed; k++) job.steps[k] = FIRST_STEP;
    int workers = fm_plan_workers(context, row_work(pool) * (double)pool->values.rows);
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_with_team(context, workers, run_epochs, &job);
    fm_arena_free(&arena);
    return status;
}
