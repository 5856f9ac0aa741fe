/* Products of lagged signals, made a block of samples at a time so that no long matrix of them exists. */
#include "series/terms.h"

#include "moments/moments.h"

enum { BLOCK = 128, STRIDE = BLOCK + 8, BLOCKS_IN_A_TASK = 64, TERM_WORK = 20 };

void fm_fill_terms(const fm_lag_table *table, int64_t first, int64_t count, double *out, int64_t stride) {
    for (int64_t k = 0; k < table->count; k++) {
        fm_lag_term term = table->terms[k];
        double *restrict own = out + k * stride;
        int64_t start = first - term.lag, low = fm_min(count, fm_max(0, -start));
        int64_t high = fm_max(low, fm_min(count, table->length - start));
        if (term.channel < 0) {
            for (int64_t i = 0; i < count; i++) own[i] = 1;
        } else {
            if (high - low < count) fm_clear(own, count);
            if (low < high)
                memcpy(own + low, table->channels + (term.channel * table->length + start + low),
                       (size_t)(high - low) * sizeof *own);
        }
        if (term.earlier < 0) continue;
        for (int64_t i = 0; i < count; i++) own[i] *= out[term.earlier * stride + i];
    }
}

typedef struct {
    const fm_lag_table *table;
    const double *weights;
    double *out, *blocks;
} evaluation;

static fm_status evaluate_run(void *state, int64_t task, int worker) {
    const evaluation *job = state;
    const fm_lag_table *table = job->table;
    int64_t t = table->first + task * BLOCKS_IN_A_TASK * BLOCK,
            end = fm_min(table->length, t + BLOCKS_IN_A_TASK * BLOCK);
    for (; t < end; t += BLOCK) {
        int64_t count = fm_min(BLOCK, end - t);
        if (!job->weights) {
            fm_fill_terms(table, t, count, job->out + t - table->first, table->length - table->first);
            continue;
        }
        double *block = job->blocks + worker * table->count * STRIDE;
        fm_fill_terms(table, t, count, block, STRIDE);
        fm_compute()->multiply(
            &(fm_tile){&job->weights, 1, block, STRIDE, job->out + t, 0, 1, count, .depth = table->count});
    }
    return FM_OK;
}

fm_status fm_evaluate_terms(fm_context *context, const fm_lag_table *table, const double *weights, double *out) {
    fm_arena arena = {0};
    int64_t samples = table->length - table->first;
    int workers = fm_plan_workers(context, TERM_WORK * (double)samples * (double)table->count);
    evaluation job = {table, weights, out, FM_TAKE(&arena, double, weights ? workers * table->count * STRIDE : 0)};
    fm_status status =
        arena.failed
            ? FM_NO_MEMORY
            : fm_parallel_for(context, workers, fm_ceil_divide(samples, BLOCKS_IN_A_TASK * BLOCK), evaluate_run, &job);
    fm_arena_free(&arena);
    return status;
}

typedef struct {
    const fm_lag_table *table;
    fm_term_filter filter;
    int64_t stride;
    double *past; /* the last rows out of the feedback */
} multiplication;

/* `rows` has room before it for the past. */
static void filter_rows(const multiplication *job, double *rows, int64_t first, int64_t count) {
    fm_term_filter filter = job->filter;
    int64_t order = filter.feedback.order, stride = job->stride;
    size_t bytes = (size_t)(order * stride) * sizeof *rows;
    memcpy(rows - order * stride, job->past, bytes);
    fm_compute()->feed_back_rows(&(fm_grid){rows, count, filter.count, stride}, filter.feedback.coefficients, order);
    memcpy(job->past, rows + (count - order) * stride, bytes);
    for (int64_t i = 0; i < count && filter.gains; i++)
        for (int64_t k = 0; k < filter.count; k++) rows[i * stride + k] *= filter.gains[first + i];
}

static fm_status add_products(const void *state, fm_summand summand) {
    const multiplication *job = state;
    const fm_compute_table *compute = fm_compute();
    int64_t terms = job->table->count, first = job->table->first + summand.first, order = job->filter.feedback.order;
    double *columns = FM_TAKE(summand.arena, double, terms *STRIDE);
    double *rows = FM_TAKE(summand.arena, double, (order + summand.count) * job->stride);
    const double **starts = FM_TAKE(summand.arena, const double *, terms);
    if (summand.arena->failed) return FM_NO_MEMORY;
    rows += order * job->stride;
    fm_fill_terms(job->table, first, summand.count, columns, STRIDE);
    compute->transpose(fm_point_at(starts, columns, terms, STRIDE), terms,
                       &(fm_grid){rows, summand.count, terms, job->stride});
    if (job->filter.count) filter_rows(job, rows, first, summand.count);
    compute->add_product(&(fm_tile){fm_point_at(starts, rows, terms, 1), job->stride, rows, job->stride, summand.sums,
                                    job->stride, terms, fm_round_up(terms, compute->lanes), summand.count, .sign = 1,
                                    .upper = true});
    return FM_OK;
}

fm_status fm_multiply_terms(fm_context *context, const fm_lag_table *table, fm_term_filter filter, double *out) {
    fm_arena arena = {0};
    int64_t terms = table->count, stride = (fm_ceil_divide(terms, FM_SUM_LANES) | 1) * FM_SUM_LANES;
    multiplication job = {table, filter, stride, FM_TAKE_ZEROED(&arena, double, filter.feedback.order *stride)};
    double work = filter.feedback.order ? 0 : (double)(terms * (terms + TERM_WORK)), *totals;
    fm_summation sum = {table->length - table->first, BLOCK, 1, terms * stride, work, add_products, &job};
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_sum_over_rows(context, &sum, &arena, &totals);
    for (int64_t i = 0; i < terms && status == FM_OK; i++)
        for (int64_t j = i; j < terms; j++) out[i * terms + j] = out[j * terms + i] = totals[i * stride + j];
    fm_arena_free(&arena);
    return status;
}
