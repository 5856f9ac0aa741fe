/* Blocks of rows become terms, then scores, and then what was asked for. */
#include "glm/sums.h"
#include "glm/terms.h"
#include "product/product.h"

enum {
    FEW_OUTPUTS = 4,  /* would leave most of a tile's lanes empty */
    FOLDING_WORK = 6, /* to sum a dot product's lanes, in vector operations */
    FEW_ROWS = 16,    /* do not repay turning the weights round */
    BLOCKS_IN_TASK = 16,
};

typedef struct {
    const fm_scorer *scorer;
    const fm_matrix *X;
    fm_score_output output;
    fm_dtype dtype;
    char *out;
    int64_t block_rows;
    fm_matrix weights;
    double *intercepts;
    fm_arena *scratch;
    bool reads_floats; /* in place */
} scoring;

int64_t fm_score_width(const fm_scorer *scorer, fm_score_output output) {
    int64_t outputs = scorer->weights.rows;
    if (output == FM_TERM_VALUES) return scorer->weights.columns;
    if (output == FM_CHANCES_AND_LOG_TOTAL) return outputs + 1;
    return output == FM_TOP_CLASS || output == FM_LOG_TOTAL ? 1
           : output <= FM_LINKED_MEANS                      ? outputs
                                                            : outputs + scorer->is_two_sided;
}

static void activate(fm_activation kind, double *values, int64_t rows, int64_t columns) {
    fm_compute()->activate(kind, &(fm_grid){values, rows, columns, columns});
}

void fm_invert_link(fm_link link, double *values, int64_t count) {
    if (link == FM_LOG_LINK || link == FM_CLOGLOG_LINK) activate(FM_EXP, values, 1, count);
    if (link == FM_LOGIT_LINK) activate(FM_LOGISTIC, values, 1, count);
    for (double *x = values; x < values + count && link > FM_LOGIT_LINK; x++)
        *x = link == FM_PROBIT_LINK    ? erfc(-*x / sqrt(2)) / 2
             : link == FM_CLOGLOG_LINK ? -expm1(-*x)
             : link == FM_INVERSE_LINK ? 1 / *x
                                       : *x * *x;
}

static void share_out(double *scores, int64_t classes) {
    double total = 0;
    int64_t winner = fm_winner(scores, classes);
    for (int64_t c = 0; c < classes; c++) total += scores[c] = fm_larger(0, scores[c]);
    for (int64_t c = 0; c < classes; c++) scores[c] = total > 0 ? scores[c] / total : c == winner;
}

/* `spare` is as large as the scores. */
static void take_log_chances(double *scores, int64_t count, int64_t classes, double *spare) {
    activate(FM_SOFTMAX, memcpy(spare, scores, (size_t)(count * classes) * sizeof *spare), count, classes);
    for (int64_t i = 0; i < count; i++, scores += classes, spare += classes) {
        int64_t winner = fm_winner(scores, classes);
        double top = scores[winner], log_chance = log(spare[winner]);
        for (int64_t c = 0; c < classes; c++) scores[c] = (scores[c] - top) + log_chance;
    }
}

/* The scores have room for as many more, and for a value for each row. */
static void take_log_totals(double *scores, int64_t count, int64_t outputs, bool keeps_chances) {
    double *chances = scores + count * (outputs + 1), *totals = chances + count * outputs;
    activate(FM_SOFTMAX, memcpy(chances, scores, (size_t)(count * outputs) * sizeof *scores), count, outputs);
    for (int64_t i = 0; i < count; i++) {
        int64_t winner = i * outputs + fm_winner(scores + i * outputs, outputs);
        totals[i] = scores[winner] - log(chances[winner]);
    }
    for (int64_t i = 0; i < count; *scores++ = totals[i++])
        for (int64_t o = 0; o < outputs && keeps_chances; o++) *scores++ = *chances++;
}

/* The scores have room for twice the result. */
static void finish(const scoring *job, double *scores, int64_t count) {
    int64_t outputs = job->weights.rows, width = fm_score_width(job->scorer, job->output);
    if (job->output >= FM_LOG_TOTAL) {
        take_log_totals(scores, count, outputs, job->output == FM_CHANCES_AND_LOG_TOTAL);
        return;
    }
    for (int64_t i = count - 1; i >= 0 && width > outputs; i--)
        scores[2 * i + 1] = scores[i], scores[2 * i] = job->output == FM_CLASS_CHANCES ? -scores[i] : 0;
    if (job->output == FM_LINKED_MEANS) fm_invert_link(job->scorer->link, scores, count * width);
    if (job->output == FM_CLASS_CHANCES) activate(width > outputs ? FM_LOGISTIC : FM_SOFTMAX, scores, count, width);
    if (job->output == FM_LOG_CHANCES) take_log_chances(scores, count, width, scores + count * width);
    for (int64_t i = 0; i < count && job->output == FM_CLIPPED_SHARES; i++) share_out(scores + i * width, width);
}

static void write_values(const double *values, int64_t count, fm_dtype dtype, void *out) {
    if (dtype == FM_FLOAT64) memcpy(out, values, (size_t)count * sizeof *values);
    for (int64_t k = 0; k < count && dtype == FM_FLOAT32; k++) ((float *)out)[k] = (float)values[k];
}

static fm_status whiten_and_square(const scoring *job, const double *const *rows, int64_t count, fm_arena *arena,
                                   double *squares) {
    const fm_compute_table *compute = fm_compute();
    int64_t features = job->scorer->features, stride = fm_round_up(features, FM_SUM_LANES), outputs = job->weights.rows;
    double *centred = FM_TAKE(arena, double, 2 * count * stride), *zeros = FM_TAKE_ZEROED(arena, double, 2 * features);
    const double **starts = FM_TAKE(arena, const double *, 2 * count);
    if (arena->failed) return FM_NO_MEMORY;
    double *whitened = centred + count * stride, *ones = zeros + features;
    for (int64_t j = 0; j < features; j++) ones[j] = 1;
    fm_point_at(starts, centred, 2 * count, stride);
    for (int64_t o = 0; o < outputs; o++) {
        compute->centre_rows(&(fm_grouped_rows){rows, count, features, .centres = job->scorer->centres + o * features},
                             &(fm_grid){centred, .stride = stride});
        /* The matrix is zero below its diagonal, so its first columns are short. */
        for (int64_t j = 0; j < features; j += FM_PANEL) {
            int64_t end = fm_min(features, j + FM_PANEL);
            compute->multiply(&(fm_tile){starts, 1, fm_entry(&job->weights, o, j), features, whitened + j, stride,
                                         count, end - j, .depth = end});
        }
        compute->scaled_distances(
            &(fm_tile){starts + count, 1, ones, 1, squares + o, outputs, count, 1, .depth = features}, zeros);
    }
    return FM_OK;
}

static fm_status find_scores(const scoring *job, const fm_block *terms, int64_t count, fm_arena *arena,
                             double *scores) {
    const fm_matrix *weights = &job->weights;
    int64_t outputs = weights->rows;
    if (terms->sparse_rows)
        fm_sum_sparse_rows(weights, job->intercepts, terms->sparse_rows, count, scores);
    else if (job->scorer->terms == FM_WHITENED_TERMS)
        FM_TRY(whiten_and_square(job, terms->rows, count, arena, scores));
    else if (job->scorer->terms == FM_DISTANCE_TERMS)
        fm_compute()->scaled_distances(&(fm_tile){terms->rows, 1, (const double *)weights->values,
                                                  weights->row_stride / 8, scores, outputs, count, outputs,
                                                  .depth = weights->columns},
                                       job->scorer->centres);
    else
        fm_sum_dense_rows(weights, job->intercepts, terms->rows, job->reads_floats, count, scores);
    for (int64_t i = 0; i < count && fm_has_own_centres(job->scorer); i++)
        for (int64_t o = 0; o < outputs; o++) scores[i * outputs + o] = job->intercepts[o] - scores[i * outputs + o];
    return FM_OK;
}

static fm_status point_at_floats(const fm_matrix *X, int64_t first, int64_t count, fm_arena *arena, fm_block *out) {
    *out = (fm_block){.rows = FM_TAKE(arena, const double *, count)};
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) out->rows[i] = (const void *)(X->values + (first + i) * X->row_stride);
    return FM_OK;
}

static fm_status score_block(const scoring *job, int64_t first, int64_t count, fm_arena *arena) {
    int64_t outputs = job->weights.rows, width = fm_score_width(job->scorer, job->output),
            size = fm_dtype_size(job->dtype);
    char *out = job->out + first * width * size;
    fm_block terms;
    FM_TRY(job->reads_floats ? point_at_floats(job->X, first, count, arena, &terms)
                             : fm_read_terms(job->scorer, job->X, first, count, arena, &terms));
    if (job->output == FM_TERM_VALUES) {
        for (int64_t i = 0; i < count; i++) write_values(terms.rows[i], width, job->dtype, out + i * width * size);
        return FM_OK;
    }
    double *scores = FM_TAKE(arena, double, 2 * count * (outputs + 1));
    if (!scores) return FM_NO_MEMORY;
    FM_TRY(find_scores(job, &terms, count, arena, scores));
    /* Zero times a score is zero unless that is not finite. */
    if (fm_compute()->convert_doubles(scores, NULL, 0, count * outputs, scores + count * outputs) != 0)
        return fm_blame_rows(job->X, first, count);
    if (job->output == FM_TOP_CLASS) {
        for (int64_t i = 0; i < count; i++)
            ((int64_t *)out)[i] = job->scorer->is_two_sided ? scores[i] > 0 : fm_winner(scores + i * outputs, outputs);
        return FM_OK;
    }
    finish(job, scores, count);
    write_values(scores, count * width, job->dtype, out);
    return FM_OK;
}

static fm_status score_blocks(void *state, int64_t task, int worker) {
    const scoring *job = state;
    fm_arena *arena = &job->scratch[worker];
    fm_arena_mark mark = arena->top;
    int64_t first = task * BLOCKS_IN_TASK * job->block_rows,
            end = fm_min(job->X->rows, first + BLOCKS_IN_TASK * job->block_rows);
    for (; first < end; first += job->block_rows, arena->top = mark)
        FM_TRY(score_block(job, first, fm_min(job->block_rows, end - first), arena));
    return FM_OK;
}

/* As doubles, along whichever axis suits the job. They are copied only if they must be, or if that pays. */
static fm_matrix arrange_weights(const fm_scorer *scorer, int64_t rows, fm_arena *arena) {
    fm_matrix given = scorer->weights;
    bool is_short = given.rows > 1 && given.rows * (given.columns / fm_compute()->lanes + FOLDING_WORK) > given.columns;
    bool may_turn = !fm_has_own_centres(scorer),
         turns = may_turn && (given.rows > FEW_OUTPUTS || is_short) && rows > FEW_ROWS;
    bool along_terms = given.value_stride == 8,
         along_outputs = may_turn && given.row_stride == 8 && given.value_stride > 0;
    if (given.dtype == FM_FLOAT64 &&
        (rows > FEW_ROWS ? (turns ? along_outputs : along_terms) : along_terms || along_outputs))
        return given;
    double *copy = FM_TAKE(arena, double, given.rows *given.columns);
    fm_matrix from = turns ? fm_transposed(&given) : given;
    for (int64_t i = 0; copy && i < from.rows; i++)
        fm_matrix_gather(&from, i, NULL, from.columns, copy + i * from.columns);
    fm_matrix packed = fm_packed_matrix(copy, FM_FLOAT64, from.rows, from.columns);
    return turns ? fm_transposed(&packed) : packed;
}

fm_status fm_score_rows(fm_context *context, const fm_scorer *scorer, const fm_matrix *X, fm_score_output output,
                        fm_dtype dtype, void *out) {
    if (X->rows == 0) return FM_OK;
    bool sparse = fm_has_sparse_terms(scorer, X);
    int64_t outputs = scorer->weights.rows;
    double width = sparse ? fm_matrix_stored(X) / (double)X->rows : (double)scorer->weights.columns;
    int workers = fm_plan_workers(context, (double)X->rows * ((sparse ? 12 : 4) + width) *
                                               (double)(FM_READING_WORK + 4 * outputs));
    fm_arena arena = fm_arena_within(context->loan);
    scoring job = {scorer,
                   X,
                   output,
                   dtype,
                   out,
                   fm_block_height(X, width + (double)outputs),
                   sparse ? scorer->weights : arrange_weights(scorer, X->rows, &arena),
                   FM_TAKE(&arena, double, outputs),
                   workers > 1 ? fm_arena_spawn(&arena, workers) : &arena,
                   false};
    fm_status status = FM_NO_MEMORY;
    if (!arena.failed) {
        job.reads_floats = scorer->terms == FM_PLAIN_TERMS && !scorer->centres && output != FM_TERM_VALUES &&
                           !fm_matrix_is_sparse(X) && fm_matrix_is_packed(X, FM_FLOAT32) &&
                           job.weights.value_stride == 8 && X->columns >= fm_compute()->lanes;
        fm_matrix_gather(&scorer->intercepts, 0, NULL, outputs, job.intercepts);
        status =
            fm_deal_out(context, workers, fm_ceil_divide(X->rows, BLOCKS_IN_TASK * job.block_rows), score_blocks, &job);
    }
    fm_arena_free(&arena);
    return status;
}
