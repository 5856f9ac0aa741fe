/* Prediction takes a few panels of new points at a time: their kernel values become the right-hand sides of a solve. */
#include "gp/gp.h"

struct fm_gp_predictor {
    fm_arena arena;
    fm_evaluator evaluator;
    fm_points points; /* converted and packed */
    fm_gp_posterior posterior;
    bool stationary;
    double prior_variance; /* if so */
};

static fm_status prepare(fm_gp_predictor *predictor, const fm_kernel *kernel, const fm_samples *samples) {
    fm_arena *arena = &predictor->arena;
    predictor->points = fm_all_points(samples, arena);
    FM_TRY(fm_evaluator_open(&predictor->evaluator, kernel, &predictor->points, arena));
    FM_TRY(fm_points_convert(&predictor->evaluator, &predictor->points, arena));
    FM_TRY(fm_points_pack(&predictor->evaluator, &predictor->points, arena));
    fm_points first = fm_points_select(&predictor->evaluator, &predictor->points, NULL, 0, 1, arena);
    predictor->stationary = fm_is_stationary(kernel);
    return arena->failed ? FM_NO_MEMORY
                         : fm_find_diagonal(&predictor->evaluator, &first, true, &predictor->prior_variance, arena);
}

fm_status fm_gp_predictor_new(const fm_kernel *kernel, const fm_samples *samples, const fm_gp_posterior *posterior,
                              fm_gp_predictor **out) {
    fm_arena arena = {0};
    if (!(*out = FM_TAKE(&arena, fm_gp_predictor, 1))) return FM_NO_MEMORY;
    **out = (fm_gp_predictor){arena, .posterior = *posterior};
    return prepare(*out, kernel, samples);
}

void fm_gp_predictor_free(fm_gp_predictor *predictor) {
    if (!predictor) return;
    fm_arena arena = predictor->arena; /* the predictor is inside it */
    fm_arena_free(&arena);
}

typedef struct {
    fm_context *context;
    const fm_gp_predictor *predictor;
    const fm_samples *samples;
    fm_gp_predictions out;
    int64_t task_points;
    fm_arena *scratch;
} prediction;

/* The new points are the tile's rows if the sides lie in rows, and otherwise its columns. The sums are the same. */
typedef struct {
    const fm_gp_posterior *posterior;
    fm_sides sides; /* its values are NULL if only the means are wanted */
    double *means;  /* [point][target] in rows, and otherwise [target][point], padded to whole panels */
} batch;

static void take_rows(void *state, const fm_kernel_tile *tile) {
    const batch *b = state;
    const fm_gp_posterior *posterior = b->posterior;
    const double *rows[FM_TILE_HEIGHT];
    fm_compute()->multiply(&(fm_tile){fm_point_at(rows, tile->values, tile->rows, FM_PANEL), 1,
                                      posterior->weights + tile->first_column * posterior->targets, posterior->targets,
                                      b->means, posterior->targets, tile->rows, posterior->targets, tile->columns,
                                      .accumulate = true});
    for (int64_t i = 0; b->sides.values && i < tile->rows; i++) {
        double *out = memcpy(fm_side_entry(&b->sides, tile->first_column, i), rows[i], FM_PANEL * sizeof *out);
        for (int64_t j = 0; posterior->scales && j < tile->columns; j++)
            out[j] *= posterior->scales[tile->first_column + j];
    }
}

static void take_columns(void *state, const fm_kernel_tile *tile) {
    const batch *b = state;
    const fm_gp_posterior *posterior = b->posterior;
    int64_t targets = posterior->targets, stride = fm_round_up(b->sides.count, FM_PANEL);
    for (int64_t first = 0; first < targets; first += FM_TILE_HEIGHT) {
        const double *columns[FM_TILE_HEIGHT];
        int64_t count = fm_min(FM_TILE_HEIGHT, targets - first);
        fm_point_at(columns, posterior->weights + tile->first_row * targets + first, count, 1);
        fm_compute()->multiply(&(fm_tile){columns, targets, tile->values, FM_PANEL,
                                          b->means + first * stride + tile->first_column, stride, count, FM_PANEL,
                                          tile->rows, .accumulate = true});
    }
    if (!b->sides.values) return;
    double *out = fm_side_entry(&b->sides, tile->first_row, tile->first_column);
    if (posterior->scales)
        fm_compute()->scale_tile(tile->values, posterior->scales + tile->first_row, NULL, tile->rows, out);
    else
        memcpy(out, tile->values, (size_t)(tile->rows * FM_PANEL) * sizeof *out);
}

static fm_status find_means(const fm_gp_predictor *predictor, fm_points *points, batch *b, double *out,
                            fm_arena *scratch) {
    int64_t count = points->count, targets = b->posterior->targets, stride = fm_round_up(count, FM_PANEL);
    b->means = FM_TAKE_ZEROED(scratch, double, targets *stride);
    FM_TRY(fm_points_convert(&predictor->evaluator, points, scratch));
    fm_kernel_block rows = {points, &predictor->points, 0, predictor->points.count, NULL, take_rows, .state = b};
    fm_kernel_block columns = {&predictor->points, points, 0, count, NULL, take_columns, .state = b};
    FM_TRY(fm_evaluate(&predictor->evaluator, b->sides.in_rows ? &rows : &columns, scratch));
    for (int64_t i = 0; i < count; i++)
        for (int64_t t = 0; t < targets; t++) {
            double mean = b->means[b->sides.in_rows ? i * targets + t : t * stride + i];
            if (!isfinite(mean)) return FM_OVERFLOW;
            if (out) out[i * targets + t] = mean;
        }
    return FM_OK;
}

static void add_squares(const fm_sides *sides, int64_t size, double sign, double *out) {
    for (int64_t first = 0; first < sides->count; first += sides->in_rows ? 1 : FM_PANEL) {
        double sums[FM_PANEL];
        fm_compute()->sum_squares(fm_side_entry(sides, 0, first), size, sides->in_rows ? 1 : FM_PANEL, sums);
        for (int64_t j = 0; j < (sides->in_rows ? 1 : fm_min(FM_PANEL, sides->count - first)); j++)
            out[first + j] += sign * sums[j];
    }
}

static fm_status find_variances(const prediction *job, const fm_points *points, const fm_sides *sides, double *out,
                                fm_arena *scratch) {
    const fm_gp_predictor *predictor = job->predictor;
    for (int64_t i = 0; i < points->count; i++) out[i] = predictor->prior_variance;
    if (!predictor->stationary) FM_TRY(fm_find_diagonal(&predictor->evaluator, points, true, out, scratch));
    add_squares(sides, predictor->points.count, -1, out);
    if (predictor->posterior.doubt.values) {
        FM_TRY(fm_solve_sides_f64(job->context, predictor->posterior.doubt, sides, FM_DOWNWARDS));
        add_squares(sides, predictor->points.count, 1, out);
    }
    for (int64_t i = 0; i < points->count; i++) {
        if (!isfinite(out[i])) return FM_OVERFLOW;
        out[i] = fm_larger(0, out[i]);
    }
    return FM_OK;
}

static fm_status predict_batch(void *state, int64_t task, int worker) {
    const prediction *job = state;
    const fm_gp_predictor *predictor = job->predictor;
    fm_arena *scratch = &job->scratch[worker];
    scratch->top = (fm_arena_mark){0};
    int64_t first = task * job->task_points, size = predictor->points.count;
    fm_points points =
        fm_run_of_points(job->samples, first, fm_min(job->task_points, job->samples->sources->rows - first), scratch);
    bool solves = job->out.variances || job->out.whitened;
    batch b = {&predictor->posterior, .sides = fm_take_sides_f64(scratch, points.count, solves ? size : 0)};
    if (!solves) b.sides.values = NULL;
    double *means = job->out.means ? job->out.means + first * b.posterior->targets : NULL;
    FM_TRY(find_means(predictor, &points, &b, means, scratch));
    if (!solves) return FM_OK;

    FM_TRY(fm_solve_sides_f64(job->context, b.posterior->factor, &b.sides, FM_DOWNWARDS));
    fm_matrix whitened = {(char *)job->out.whitened,   FM_FLOAT64,     size,
                          job->samples->sources->rows, sizeof(double), .value_stride = size * (int64_t)sizeof(double)};
    if (job->out.whitened) fm_move_sides_f64(&b.sides, &whitened, first, false);
    return job->out.variances ? find_variances(job, &points, &b.sides, job->out.variances + first, scratch) : FM_OK;
}

fm_status fm_gp_predict(fm_context *context, const fm_gp_predictor *predictor, const fm_samples *points,
                        const fm_gp_predictions *out) {
    int64_t count = points->sources->rows, size = predictor->points.count,
            solved = out->variances || out->whitened ? size : 0;
    double work = (double)count * (double)size *
                  (predictor->evaluator.cost + (double)(solved + 2 * predictor->posterior.targets));
    int workers = fm_plan_workers(context, work);
    fm_arena arena = fm_arena_within(context->loan);
    prediction job = {context,
                      predictor,
                      points,
                      *out,
                      solved ? fm_sides_per_task_f64(count, solved, workers) : FM_PANEL,
                      workers > 1 ? fm_arena_spawn(&arena, workers) : &arena};
    int64_t tasks = fm_ceil_divide(count, job.task_points);
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_parallel_for(context, workers, tasks, predict_batch, &job);
    fm_arena_free(&arena);
    return status;
}
