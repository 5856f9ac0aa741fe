/* A whole kernel matrix. */
#include <string.h>

#include "covariance/covariance.h"

/* A task's rows: enough to repay packing the panels that it meets, if they could not be kept. */
enum { BAND_ROWS = 4 * FM_TILE_HEIGHT };

typedef struct {
    fm_evaluator evaluator;
    fm_points left, right;
    bool square;
    double *out;
    fm_arena *scratch;
} gram_job;

typedef struct {
    double *out;
    int64_t stride;
} band_output;

static void store_tile(void *state, const fm_kernel_tile *tile) {
    const band_output *band = state;
    for (int64_t i = 0; i < tile->rows; i++)
        memcpy(band->out + (tile->first_row + i) * band->stride + tile->first_column, tile->values + i * FM_PANEL,
               (size_t)tile->columns * sizeof(double));
}

static fm_status fill_band(void *state, int64_t band, int worker) {
    const gram_job *job = state;
    fm_arena *scratch = &job->scratch[worker];
    scratch->top = (fm_arena_mark){0};
    int64_t first = band * BAND_ROWS, count = fm_min(BAND_ROWS, job->left.count - first);
    fm_points rows = fm_points_select(&job->evaluator, &job->left, NULL, first, count, scratch);
    FM_TRY(fm_points_convert(&job->evaluator, &rows, scratch));
    band_output output = {job->out + first * job->right.count, job->right.count};
    fm_kernel_block block = {&rows,      &job->right,     0, job->right.count, job->square ? rows.ids : NULL,
                             store_tile, .state = &output};
    return fm_evaluate(&job->evaluator, &block, scratch);
}

static fm_status fill_matrix(fm_context *context, const fm_kernel *kernel, gram_job *job, fm_arena *arena) {
    FM_TRY(fm_evaluator_open(&job->evaluator, kernel, &job->right, arena));
    if (job->left.count > BAND_ROWS) FM_TRY(fm_points_pack(&job->evaluator, &job->right, arena));

    double work = job->evaluator.cost * (double)job->left.count * (double)job->right.count;
    int workers = fm_kernel_is_threadable(kernel) ? fm_plan_workers(context, work) : 1;
    if (!(job->scratch = fm_arena_spawn(arena, workers))) return FM_NO_MEMORY;
    return fm_parallel_for(context, workers, fm_ceil_divide(job->left.count, BAND_ROWS), fill_band, job);
}

fm_status fm_gram_f64(fm_context *context, const fm_kernel *kernel, const fm_samples *left, const fm_samples *right,
                      double *out) {
    fm_arena arena = {0};
    gram_job job = {.left = fm_all_points(left, &arena), .square = !right, .out = out};
    job.right = right ? fm_all_points(right, &arena) : job.left;
    fm_status status = fill_matrix(context, kernel, &job, &arena);
    fm_arena_free(&arena);
    return status;
}
