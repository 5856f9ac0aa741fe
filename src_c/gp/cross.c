/* The gradient of a weighted sum of a whole kernel matrix. A task is a band of the left samples, so that no two add to
 * the same sample's gradient. */
#include "gp/gp.h"
#include "product/product.h"

enum { TASKS = 32, LEAST_ROWS = 8 };

typedef struct {
    fm_context *context;
    fm_evaluator evaluator;
    fm_points left, right;
    bool square;
    const fm_matrix *weights;
    int64_t task_rows, gradient_size;
    double *gradients; /* for each task */
    double **inputs;
    fm_arena *scratch;
} cross_job;

typedef struct {
    const fm_matrix *weights;
    int64_t first;
} band_weights;

static void weigh_tile(void *state, const fm_kernel_tile *tile) {
    const band_weights *band = state;
    fm_block_of block = {band->weights, band->first + tile->first_row, tile->rows, tile->first_column, tile->columns};
    fm_read_panel(block, tile->values);
}

static fm_status visit_band(void *state, int64_t task, int worker) {
    const cross_job *job = state;
    fm_arena *scratch = &job->scratch[worker];
    scratch->top = (fm_arena_mark){0};
    band_weights band = {job->weights, task * job->task_rows};
    int64_t count = fm_min(job->task_rows, job->left.count - band.first);
    fm_points rows = fm_points_select(&job->evaluator, &job->left, NULL, band.first, count, scratch);
    FM_TRY(fm_points_convert(&job->evaluator, &rows, scratch));
    fm_gradient gradient = {job->gradients + task * job->gradient_size, job->inputs};
    fm_kernel_block block = {&rows,      &job->right, 0,        job->right.count, job->square ? rows.ids : NULL,
                             weigh_tile, &band,       &gradient};
    return fm_evaluate(&job->evaluator, &block, scratch);
}

static fm_status visit_bands(cross_job *job, const fm_kernel *kernel, double *out, fm_arena *arena) {
    FM_TRY(fm_evaluator_open(&job->evaluator, kernel, &job->right, arena));
    job->task_rows = fm_min(FM_TILE_HEIGHT, fm_round_up(fm_ceil_divide(job->left.count, TASKS), LEAST_ROWS));
    int64_t tasks = fm_ceil_divide(job->left.count, job->task_rows),
            count = fm_count_parameters(kernel, job->left.samples);
    if (tasks > 1) FM_TRY(fm_points_pack(&job->evaluator, &job->right, arena));
    int workers =
        fm_plan_workers(job->context, 2 * job->evaluator.cost * (double)job->left.count * (double)job->right.count);
    job->gradient_size = fm_round_up(count, FM_ALIGNMENT / sizeof(double));
    job->gradients = FM_TAKE_ZEROED(arena, double, tasks * job->gradient_size);
    job->scratch = fm_arena_spawn(arena, workers);
    if (arena->failed) return FM_NO_MEMORY;
    FM_TRY(fm_parallel_for(job->context, workers, tasks, visit_band, job));
    for (int64_t task = 0; task < tasks; task++)
        for (int64_t i = 0; i < count; i++) out[i] += job->gradients[task * job->gradient_size + i];
    return FM_OK;
}

fm_status fm_gp_cross_gradient(fm_context *context, const fm_kernel *kernel, const fm_samples *left,
                               const fm_samples *right, const fm_matrix *weights, const fm_gradient *out) {
    fm_arena arena = {0};
    cross_job job = {context, .left = fm_all_points(left, &arena), .square = !right, .weights = weights,
                     .inputs = out->inputs};
    job.right = right ? fm_all_points(right, &arena) : job.left;
    fm_status status = visit_bands(&job, kernel, out->parameters, &arena);
    fm_arena_free(&arena);
    return status;
}
