/* The kernel matrix of the training samples, and the gradient of a weighted sum of it. Each visits half the matrix, and
 * a task is a panel. */
#include "gp/gp.h"

typedef struct {
    fm_evaluator evaluator;
    fm_points points;
    fm_triangle triangle;
    const fm_gp_weights *weights; /* NULL to fill the triangle */
    double *gradients;            /* for each task */
    int64_t gradient_size;
    fm_arena *scratch;
} triangle_job;

typedef struct {
    const triangle_job *job;
    double *factor;          /* the panel of weights->right, doubled */
    double scales[FM_PANEL]; /* likewise, and negated */
    bool finite;
} panel_job;

static void store_tile(void *state, const fm_kernel_tile *tile) {
    panel_job *panel = state;
    const double *values = tile->values;
    fm_grid out = {fm_triangle_row(panel->job->triangle, tile->first_row, tile->first_column), 1, tile->rows * FM_PANEL,
                   0};
    panel->finite &= fm_compute()->gather_rows(&values, &out);
}

/* An entry above the diagonal counts for its mirror image too. */
static void weigh_tile(void *state, const fm_kernel_tile *tile) {
    const panel_job *panel = state;
    const fm_gp_weights *weights = panel->job->weights;
    fm_compute()->scale_tile(fm_triangle_row(weights->inverse, tile->first_row, tile->first_column),
                             weights->scales + tile->first_row, panel->scales, tile->rows, tile->values);
    const double *rows[FM_TILE_HEIGHT];
    fm_tile product = fm_panel_product(panel->factor, tile->rows, tile->values);
    product.a = fm_point_at(rows, weights->left + tile->first_row * weights->rank, tile->rows, weights->rank);
    product.depth = weights->rank, product.accumulate = true;
    fm_compute()->multiply(&product);
    for (int64_t i = fm_max(0, tile->first_column - tile->first_row); i < tile->rows; i++) {
        int64_t diagonal = tile->first_row + i - tile->first_column;
        fm_clear(tile->values + i * FM_PANEL, diagonal);
        tile->values[i * FM_PANEL + diagonal] /= 2;
    }
}

static void prepare_weights(panel_job *panel, int64_t first, int64_t end) {
    const fm_gp_weights *weights = panel->job->weights;
    for (int64_t j = first; j < end; j++) {
        panel->scales[j - first] = -2 * weights->scales[j];
        for (int64_t k = 0; k < weights->rank; k++)
            panel->factor[k * FM_PANEL + j - first] = 2 * weights->right[j * weights->rank + k];
    }
}

/* The longest panels go first. */
static fm_status visit_panel(void *state, int64_t task, int worker) {
    const triangle_job *job = state;
    fm_arena *scratch = &job->scratch[worker];
    scratch->top = (fm_arena_mark){0};
    int64_t size = job->points.count, first = (fm_ceil_divide(size, FM_PANEL) - 1 - task) * FM_PANEL;
    int64_t end = fm_min(size, first + FM_PANEL);
    fm_points above = fm_points_select(&job->evaluator, &job->points, NULL, 0, end, scratch);
    panel_job panel = {job, FM_TAKE_ZEROED(scratch, double, job->weights ? job->weights->rank * FM_PANEL : 0),
                       .finite = true};
    if (scratch->failed) return FM_NO_MEMORY;

    fm_kernel_block block = {&above, &job->points, first, end, above.ids, store_tile, .state = &panel};
    fm_gradient gradient = {0};
    if (job->weights) {
        prepare_weights(&panel, first, end);
        gradient.parameters = job->gradients + task * job->gradient_size;
        block.sink = weigh_tile, block.gradient = &gradient;
    } else {
        fm_clear(fm_triangle_row(job->triangle, end, first), (first + FM_PANEL - end) * FM_PANEL);
    }
    FM_TRY(fm_evaluate(&job->evaluator, &block, scratch));
    return panel.finite ? FM_OK : FM_OVERFLOW;
}

static fm_status visit_panels(fm_context *context, const fm_kernel *kernel, triangle_job *job, fm_arena *arena) {
    FM_TRY(fm_evaluator_open(&job->evaluator, kernel, &job->points, arena));
    FM_TRY(fm_points_convert(&job->evaluator, &job->points, arena));
    double work = job->evaluator.cost * (double)job->points.count * (double)job->points.count / (job->weights ? 1 : 2);
    int workers = fm_plan_workers(context, work);
    if (!(job->scratch = fm_arena_spawn(arena, workers))) return FM_NO_MEMORY;
    return fm_parallel_for(context, workers, fm_ceil_divide(job->points.count, FM_PANEL), visit_panel, job);
}

fm_status fm_gp_fill(fm_context *context, const fm_kernel *kernel, const fm_samples *samples, fm_triangle out) {
    fm_arena arena = {0};
    triangle_job job = {.points = fm_all_points(samples, &arena), .triangle = out};
    fm_status status = visit_panels(context, kernel, &job, &arena);
    fm_arena_free(&arena);
    return status;
}

fm_status fm_gp_gradient(fm_context *context, const fm_kernel *kernel, const fm_samples *samples,
                         const fm_gp_weights *weights, double *out) {
    fm_arena arena = {0};
    triangle_job job = {.points = fm_all_points(samples, &arena), .weights = weights};
    int64_t tasks = fm_ceil_divide(job.points.count, FM_PANEL), count = fm_count_parameters(kernel, samples);
    job.gradient_size = fm_round_up(count, FM_ALIGNMENT / sizeof(double));
    job.gradients = FM_TAKE_ZEROED(&arena, double, tasks *job.gradient_size);
    fm_status status = visit_panels(context, kernel, &job, &arena);
    for (int64_t task = 0; status == FM_OK && task < tasks; task++)
        for (int64_t i = 0; i < count; i++) out[i] += job.gradients[task * job.gradient_size + i];
    fm_arena_free(&arena);
    return status;
}
