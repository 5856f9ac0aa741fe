/* Reading rows in blocks, and adding up what comes of them. */
#include "moments/moments.h"
#include "product/product.h"

enum {
    BLOCK_VALUES = 2560,
    MOST_CHUNKS = 64,
    TASKS_FOR_EACH_WORKER = 2,
    CHUNK_WORK = 1 << 21,
    MOST_PARTIAL_VALUES = 1 << 22, /* in all the chunks' sums */
    WORK_FOR_EACH_SUM = 1200,      /* that repays clearing a chunk's sums, and adding them to the others' */
};

int64_t fm_block_height(const fm_matrix *X, double width) {
    bool by_columns = !fm_matrix_is_sparse(X) && X->row_stride < X->value_stride;
    return 8 * (int64_t)fm_clamp(BLOCK_VALUES / 8 / (1 + width), by_columns ? 32 : 3, 32);
}

static fm_grid take_grid(int64_t rows, int64_t columns, fm_arena *arena) {
    int64_t stride = fm_round_up(columns, FM_SUM_LANES);
    return (fm_grid){FM_TAKE(arena, double, rows *stride), rows, columns, stride};
}

fm_status fm_view_dense_rows(const fm_matrix *X, int64_t first, int64_t count, const double *centre, fm_arena *arena,
                             fm_block *out) {
    bool in_place = !fm_matrix_is_sparse(X) && fm_matrix_is_packed(X, FM_FLOAT64) && X->row_stride > 0;
    *out = (fm_block){.rows = FM_TAKE(arena, const double *, count)};
    if (!in_place) out->buffer = take_grid(count, X->columns, arena), out->scratch = FM_TAKE(arena, double, X->columns);
    if (arena->failed) return FM_NO_MEMORY;
    out->step = in_place ? X->row_stride / 8 : out->buffer.stride;
    if (!in_place) FM_TRY(fm_read_run_with_gaps(X, first, out->buffer, out->scratch, NULL));
    fm_point_at(out->rows, in_place ? (const double *)fm_matrix_row_start(X, first) : out->buffer.values, count,
                out->step);
    if (!centre) return FM_OK;
    out->buffer = take_grid(count, X->columns, arena);
    if (arena->failed) return FM_NO_MEMORY;
    fm_compute()->centre_rows(&(fm_grouped_rows){out->rows, count, X->columns, .centres = centre}, &out->buffer);
    fm_point_at(out->rows, out->buffer.values, count, out->step = out->buffer.stride);
    return FM_OK;
}

fm_status fm_view_sparse_rows(const fm_matrix *X, int64_t first, int64_t count, fm_arena *arena, fm_block *out) {
    int64_t start = fm_matrix_index(X, X->indptr, first), stored = fm_matrix_index(X, X->indptr, first + count) - start;
    *out = (fm_block){.sparse_rows = FM_TAKE(arena, fm_row, count),
                      .scratch = FM_TAKE(arena, double, fm_matrix_is_packed(X, FM_FLOAT64) ? 0 : stored),
                      FM_TAKE(arena, int32_t, X->long_indices ? stored : 0)};
    if (arena->failed) return FM_NO_MEMORY;
    /* Their stored values lie together, so they convert as one dense row. */
    fm_matrix run = {fm_matrix_row_start(X, first), X->dtype, 1, stored, .value_stride = X->value_stride};
    fm_row row = {fm_matrix_row_values(&run, 0, out->scratch),
                  X->long_indices ? out->features : (const int32_t *)X->indices + start, .length = 0};
    for (int64_t k = 0; k < stored && X->long_indices; k++)
        out->features[k] = (int32_t)((const int64_t *)X->indices)[start + k];
    for (int64_t i = 0; i < count; i++, row.values += row.length, row.features += row.length)
        row.length = (int32_t)fm_matrix_row_length(X, first + i), out->sparse_rows[i] = row;
    return FM_OK;
}

fm_status fm_blame_rows(const fm_matrix *X, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; row++) {
        fm_matrix stored = {fm_matrix_row_start(X, row), X->dtype, .value_stride = X->value_stride};
        for (int64_t k = 0, length = fm_matrix_row_length(X, row); k < length; k++) {
            double value;
            fm_matrix_gather(&stored, 0, &k, 1, &value);
            if (!isfinite(value)) return FM_NOT_FINITE;
        }
    }
    return FM_OVERFLOW;
}

typedef struct {
    fm_context *context;
    const fm_summation *job;
    int64_t chunk_rows, stride, parts;
    double *sums;
    fm_arena *scratch;
} chunking;

static fm_status add_chunk(void *state, int64_t task, int worker) {
    const chunking *plan = state;
    const fm_summation *job = plan->job;
    int64_t chunk = task / plan->parts, end = fm_min(job->rows, (chunk + 1) * plan->chunk_rows), blocks = 0;
    fm_summand block = {chunk * plan->chunk_rows, .part = task % plan->parts, plan->parts,
                        plan->sums + chunk * plan->stride, &plan->scratch[worker]};
    if (plan->parts == 1) fm_clear(block.sums, job->size);
    for (; block.first < end; block.first += block.count) {
        block.count = fm_min(job->block_rows, end - block.first), block.arena->top = (fm_arena_mark){0};
        FM_TRY(job->add(job->state, block));
        if (++blocks % 16 == 0 || job->parts > 1) FM_TRY(fm_poll(plan->context));
    }
    return FM_OK;
}

fm_status fm_sum_over_rows(fm_context *context, const fm_summation *job, fm_arena *arena, double **totals) {
    double work = job->row_work * (double)job->rows, size = (double)job->size;
    int workers = fm_plan_workers(context, work);
    double wanted = fm_smaller(work / fm_larger(CHUNK_WORK, WORK_FOR_EACH_SUM * size), MOST_PARTIAL_VALUES / size);
    int64_t chunks =
        fm_power_of_two_below(fm_clamp(wanted, work > 2 * CHUNK_WORK && job->parts == 1 ? 2 : 1, MOST_CHUNKS));
    chunking plan = {context, job, fm_round_up(fm_ceil_divide(job->rows, chunks), 8),
                     .stride = fm_round_up(job->size, FM_SUM_LANES)};
    chunks = fm_ceil_divide(job->rows, plan.chunk_rows);
    plan.parts = workers == 1 ? 1 : fm_min(job->parts, fm_ceil_divide(TASKS_FOR_EACH_WORKER * workers, chunks));
    *totals = plan.sums = FM_TAKE(arena, double, chunks *plan.stride), plan.scratch = fm_arena_spawn(arena, workers);
    if (arena->failed) return FM_NO_MEMORY;
    if (plan.parts > 1) fm_clear(plan.sums, chunks * plan.stride);
    FM_TRY(fm_deal_out(context, workers, chunks * plan.parts, add_chunk, &plan));
    for (int64_t chunk = 1; chunk < chunks; chunk++)
        fm_compute()->row_add(&(fm_row){plan.sums + chunk * plan.stride, .length = (int32_t)job->size}, 1, plan.sums);
    return FM_OK;
}
