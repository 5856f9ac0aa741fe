/* Lloyd's iteration. Each cluster's sums are kept, so only the rows that change cluster are read again. */
#include "cluster/cloud.h"

enum { BLOCK_ROWS = 512 };

/* A cluster's sums are its weight, its number of rows that have any, and then its rows less its `origins`. */
enum { WEIGHT, MEMBERS, VALUES };

typedef struct {
    fm_context *context;
    fm_cloud *cloud;
    fm_lloyd *run;
    int32_t *counted; /* the cluster that each row is in the sums of, or -1 */
    double *origins;  /* zeros for sparse rows */
    double *sums, *squared_moves;
    fm_arena arena;
} iteration;

static void add_row(const iteration *job, fm_row row, int32_t label, double weight, double *restrict sums) {
    int64_t features = job->cloud->X.columns;
    const double *origin = job->origins + label * features;
    sums += label * (VALUES + features), sums[WEIGHT] += weight, sums[MEMBERS] += weight > 0 ? 1 : -1;
    for (int32_t k = 0; k < row.length && row.features; k++) sums[VALUES + row.features[k]] += weight * row.values[k];
    for (int32_t j = 0; j < row.length && !row.features; j++) sums[VALUES + j] += weight * (row.values[j] - origin[j]);
}

static fm_status move_row(const iteration *job, int64_t i, int32_t label, double *sums, fm_arena *arena) {
    const fm_matrix *X = &job->cloud->X;
    double weight = job->cloud->weights[i];
    fm_arena_mark mark = arena->top;
    fm_row row = {.length = (int32_t)fm_matrix_row_length(X, i)};
    double *room = FM_TAKE(arena, double, row.length);
    int32_t *features = fm_matrix_is_sparse(X) ? FM_TAKE(arena, int32_t, row.length) : NULL;
    if (arena->failed) return FM_NO_MEMORY;
    if (features) fm_matrix_row_columns(X, i, features);
    row.values = fm_matrix_row_values(X, i, room), row.features = features;
    if (weight > 0 && job->counted[i] >= 0) add_row(job, row, job->counted[i], -weight, sums);
    if (weight > 0) add_row(job, row, label, weight, sums);
    job->counted[i] = label, arena->top = mark;
    return FM_OK;
}

static fm_status move_rows(const void *state, fm_summand block) {
    const iteration *job = state;
    for (int64_t i = block.first; i < block.first + block.count; i++)
        if (job->run->labels[i] != job->counted[i])
            FM_TRY(move_row(job, i, job->run->labels[i], block.sums, block.arena));
    return FM_OK;
}

static fm_status update_sums(iteration *job, int64_t changes) {
    const fm_matrix *X = &job->cloud->X;
    double rows = (double)X->rows, *totals;
    fm_summation sum = {X->rows,
                        BLOCK_ROWS,
                        1,
                        job->run->count * (VALUES + X->columns),
                        10 + 3 * FM_READING_WORK * (10 + fm_matrix_stored(X) / rows) * (double)changes / rows,
                        move_rows,
                        job};
    fm_arena arena = {0};
    fm_status status = fm_sum_over_rows(job->context, &sum, &arena, &totals);
    for (int64_t k = 0; k < sum.size && status == FM_OK; k++) job->sums[k] += totals[k];
    fm_arena_free(&arena);
    return status;
}

/* Each empty cluster takes the row that is farthest from its centre, unless all are on theirs. */
static fm_status fill_empty_clusters(iteration *job) {
    int64_t rows = job->cloud->X.rows, width = VALUES + job->cloud->X.columns;
    double *squares = NULL;
    for (int32_t c = 0; c < job->run->count; c++) {
        if (job->sums[c * width + MEMBERS] > 0) continue;
        if (!squares) FM_TRY(fm_find_squares(job->context, job->cloud, job->run->labels, squares = job->run->squares));
        for (int64_t i = 0; i < rows; i++)
            squares[i] *= job->cloud->weights[i] > 0 && job->sums[job->counted[i] * width + MEMBERS] > 1;
        int64_t farthest = fm_winner(squares, rows);
        if (!(squares[farthest] > 0)) break;
        fm_clear(job->sums + c * width, width), squares[farthest] = 0;
        FM_TRY(move_row(job, farthest, c, job->sums, &job->arena));
    }
    return FM_OK;
}

/* Returns the sum of their squared moves. */
static double move_centres(const iteration *job) {
    int64_t features = job->cloud->X.columns;
    double total = 0;
    for (int64_t c = 0; c < job->run->count; c++) {
        const double *sums = job->sums + c * (VALUES + features);
        double *centre = job->run->centres + c * features, squares = 0;
        for (int64_t j = 0; j < features && sums[MEMBERS] > 0 && sums[WEIGHT] > 0; j++) {
            double mean = job->origins[c * features + j] + sums[VALUES + j] / sums[WEIGHT];
            squares += (mean - centre[j]) * (mean - centre[j]), centre[j] = mean;
        }
        total += job->squared_moves[c] = squares;
    }
    return total;
}

static fm_status iterate(void *state) {
    iteration *job = state;
    fm_lloyd *run = job->run;
    FM_TRY(fm_label_rows(job->context, job->cloud, run->centres, run->count, run->labels, NULL));
    for (run->steps = 1;; run->steps++) {
        int64_t changes = 0;
        for (int64_t i = 0; i < job->cloud->X.rows; i++) changes += run->labels[i] != job->counted[i];
        if ((run->is_settled = changes == 0)) break;
        FM_TRY(update_sums(job, changes));
        FM_TRY(fill_empty_clusters(job));
        double moved = move_centres(job);
        if (!isfinite(moved)) return FM_OVERFLOW;
        fm_aim_cloud(job->cloud, run->centres, run->count, job->squared_moves);
        FM_TRY(fm_find_labels(job->context, job->cloud, run->labels));
        if ((run->is_settled = moved <= run->tolerance) || run->steps >= run->max_steps || fm_out_of_time(job->context))
            break;
        fm_report_progress(job->context, (double)run->steps / (double)run->max_steps);
        FM_TRY(fm_poll(job->context));
    }
    return fm_find_squares(job->context, job->cloud, run->labels, run->squares);
}

fm_status fm_run_lloyd(fm_context *context, fm_cloud *cloud, fm_lloyd *run) {
    iteration job = {context, cloud, .run = run};
    int64_t rows = cloud->X.rows, size = run->count * cloud->X.columns;
    job.counted = FM_TAKE(&job.arena, int32_t, rows), job.origins = FM_TAKE_ZEROED(&job.arena, double, size);
    job.sums = FM_TAKE_ZEROED(&job.arena, double, size + VALUES * run->count),
    job.squared_moves = FM_TAKE(&job.arena, double, run->count);
    fm_status status = FM_NO_MEMORY;
    if (!job.arena.failed) {
        memset(job.counted, -1, (size_t)rows * sizeof *job.counted);
        if (cloud->assigner) memcpy(job.origins, run->centres, (size_t)size * sizeof *job.origins);
        double work = (fm_matrix_stored(&cloud->X) * (double)(16 + run->count) + 200 * (double)rows) *
                      (double)fm_min(5, run->max_steps);
        status = fm_with_team(context, fm_plan_workers(context, work), iterate, &job);
    }
    fm_arena_free(&job.arena);
    return status;
}
