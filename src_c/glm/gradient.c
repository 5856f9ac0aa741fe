/* A loss and its gradient in one pass: each block is still in the cache when its deltas are known. */
#include "glm/sums.h"

enum { FEW_OUTPUTS = 3, LOSS_WORK = 200 };

typedef struct {
    const fm_objective *objective;
    fm_matrix weights;
    const double *intercepts;
    const fm_evaluation *out;
} evaluation;

static double squared_loss(const fm_objective *objective, int64_t first, int64_t count, const double *scores,
                           double *deltas) {
    double loss = 0;
    for (int64_t i = 0, k = 0; i < count; i++)
        for (int64_t o = 0; o < objective->outputs; o++, k++) {
            double error =
                scores[k] -
                (o < objective->target_count ? objective->targets[(first + i) * objective->target_count + o] : 0);
            loss += (deltas[k] = objective->weights[first + i] * error) * error;
        }
    return loss / 2;
}

static double log_loss(const fm_objective *objective, int64_t first, int64_t count, double *scores, double *deltas) {
    const double *weights = objective->weights + first;
    int64_t outputs = objective->outputs;
    if (outputs > 1)
        return fm_compute()->softmax_loss(&(fm_grid){scores, count, outputs, outputs}, objective->labels + first,
                                          weights, deltas);
    for (int64_t i = 0; i < count; i++) deltas[i] = (double)objective->labels[first + i];
    return fm_compute()->pointwise_loss(FM_LOG_LOSS, FM_LOGISTIC, count, scores, deltas, weights, deltas);
}

/* Each class adds p (1 - p), and the size of its delta is the weight times one of those two. */
static void find_curvatures(const double *deltas, const double *weights, int64_t count, int64_t outputs, double *out) {
    for (int64_t i = 0; i < count; i++, deltas += outputs) {
        double sum = 0;
        for (int64_t o = 0; o < outputs; o++) sum += fabs(deltas[o]) * (weights[i] - fabs(deltas[o]));
        out[i] = fm_larger(0, sum) / fm_larger(DBL_MIN, weights[i]);
    }
}

static void add_sparse_gradient(const fm_row *rows, int64_t count, int64_t outputs, const double *deltas,
                                double *gradient) {
    for (int64_t i = 0; i < count; i++, deltas += outputs) {
        if (outputs == 1 && rows[i].length) fm_compute()->row_add(&rows[i], *deltas, gradient);
        for (int32_t k = 0; k < rows[i].length && outputs > 1; k++) {
            double *restrict sums = gradient + rows[i].features[k] * outputs, value = rows[i].values[k];
            for (int64_t o = 0; o < outputs; o++) sums[o] += value * deltas[o];
        }
    }
}

/* The gradient of dense rows is gathered as [outputs][features], whose long side fills the lanes. */
static void add_dense_gradient(const fm_block *block, int64_t count, const fm_matrix *weights, const double *deltas,
                               const double **starts, double *gradient) {
    int64_t outputs = weights->rows, features = weights->columns;
    if (outputs == 1)
        fm_compute()->add_scaled_rows(&(fm_grouped_rows){block->rows, count, features, .factors = deltas},
                                      block->buffer.values ? 0 : 8 * count * block->step, gradient);
    else
        fm_compute()->multiply(&(fm_tile){fm_point_at(starts, deltas, outputs, 1), outputs, *block->rows, block->step,
                                          gradient, features, outputs, features, count, .accumulate = true});
}

static fm_status add_block(const void *state, fm_summand summand) {
    const evaluation *job = state;
    const fm_objective *objective = job->objective;
    int64_t outputs = objective->outputs, first = summand.first, count = summand.count;
    fm_block block;
    FM_TRY(fm_matrix_is_sparse(objective->X)
               ? fm_view_sparse_rows(objective->X, first, count, summand.arena, &block)
               : fm_view_dense_rows(objective->X, first, count, objective->centre, summand.arena, &block));
    double *scores = FM_TAKE(summand.arena, double, 2 * count * outputs);
    const double **starts = FM_TAKE(summand.arena, const double *, outputs);
    if (summand.arena->failed) return FM_NO_MEMORY;
    double *deltas = job->out->deltas ? job->out->deltas + first * outputs : scores + count * outputs;
    double *last = summand.sums + objective->X->columns * outputs; /* the intercepts' gradient, and then the loss */

    block.sparse_rows ? fm_sum_sparse_rows(&job->weights, job->intercepts, block.sparse_rows, count, scores)
                      : fm_sum_dense_rows(&job->weights, job->intercepts, block.rows, false, count, scores);
    last[outputs] += objective->labels ? log_loss(objective, first, count, scores, deltas)
                                       : squared_loss(objective, first, count, scores, deltas);
    if (!isfinite(last[outputs]) && fm_blame_rows(objective->X, first, count) == FM_NOT_FINITE) return FM_NOT_FINITE;
    if (job->out->curvatures)
        find_curvatures(deltas, objective->weights + first, count, outputs, job->out->curvatures + first);
    block.sparse_rows ? add_sparse_gradient(block.sparse_rows, count, outputs, deltas, summand.sums)
                      : add_dense_gradient(&block, count, &job->weights, deltas, starts, summand.sums);
    if (outputs == 1) *last += fm_compute()->moments(deltas, count, 0).sum;
    for (int64_t i = 0; i < count && outputs > 1; i++)
        for (int64_t o = 0; o < outputs; o++) last[o] += deltas[i * outputs + o];
    return FM_OK;
}

static void transpose(const double *from, int64_t rows, int64_t columns, double *to) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) to[j * rows + i] = from[i * columns + j];
}

fm_status fm_evaluate_objective(fm_context *context, const fm_objective *objective, const double *parameters,
                                fm_evaluation *out) {
    fm_arena arena = {0};
    const fm_matrix *X = objective->X;
    int64_t outputs = objective->outputs, size = X->columns * outputs;
    bool sparse = fm_matrix_is_sparse(X);
    evaluation job = {objective,
                      {(const char *)parameters, FM_FLOAT64, outputs, X->columns, 8, .value_stride = 8 * outputs},
                      parameters + size,
                      out};
    if (!sparse && outputs > 1 && outputs <= FEW_OUTPUTS) {
        transpose(parameters, X->columns, outputs, out->gradient);
        job.weights = fm_packed_matrix(out->gradient, FM_FLOAT64, outputs, X->columns);
    }
    double width = fm_matrix_stored(X) / (double)X->rows, *totals;
    fm_summation sum = {X->rows,
                        fm_block_height(X, width + (double)outputs),
                        1,
                        size + outputs + 1,
                        width * (double)(FM_READING_WORK + 4 * outputs) * (sparse ? 3 : 1) +
                            (double)(LOSS_WORK * outputs),
                        add_block,
                        &job};
    fm_status status = fm_sum_over_rows(context, &sum, &arena, &totals);
    if (status == FM_OK) {
        memcpy(out->gradient, totals, (size_t)(size + outputs) * sizeof *totals), out->loss = totals[size + outputs];
        if (!sparse) transpose(totals, outputs, X->columns, out->gradient);
        if (objective->l2 > 0) {
            out->loss += objective->l2 / 2 * fm_compute()->moments(parameters, size, 0).squares;
            for (int64_t k = 0; k < size; k++) out->gradient[k] += objective->l2 * parameters[k];
        }
    }
    fm_arena_free(&arena);
    return status;
}
