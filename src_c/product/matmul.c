#include <string.h>

#include "compute/compute.h"
#include "product/product.h"

enum {
    BAND_ROWS = 96,        /* a band of a, DEPTH deep, stays in the second-level cache while panels of b pass it */
    SHALLOW_DEPTH = 32,    /* a product this shallow is bound by writing its output... */
    SHALLOW_BAND_ROWS = 6, /* ...which goes fastest a few whole rows at a time */
    DEPTH = 384,           /* deeper blocks reload the output less often */
    BLOCK_PANELS = 8,      /* panels of b that a task packs once and uses for every band */
    DIRECT_ROWS = 48,      /* so few rows do not repay packing b */
    DIRECT_BYTES = 32768,  /* nor does a b that fits the first-level cache */
    THIN_COLUMNS = 4,      /* so few columns would leave most lanes empty */
};

typedef struct {
    const fm_matrix *a, *b;
    fm_real *out;
    int64_t band_rows, task_rows, task_columns, column_tasks;
    fm_arena *scratch;
} product;

/* Points `tile` at a band of a and the matching rows of the output. */
static void aim_at_band(const product *job, int64_t row, int64_t end, int64_t k, const fm_real **band, fm_tile *tile) {
    tile->rows = fm_min(job->band_rows, end - row);
    for (int64_t i = 0; i < tile->rows; i++) band[i] = fm_entry(job->a, row + i, k);
    tile->a = band;
    tile->a_step = job->a->value_stride / (int64_t)sizeof(fm_real);
    tile->c = job->out + row * job->b->columns;
    tile->c_stride = job->b->columns;
    tile->accumulate = k > 0;
}

static fm_status multiply_block(void *state, int64_t task, int worker) {
    const product *job = state;
    const fm_matrix *b = job->b;
    int64_t first_row = task / job->column_tasks * job->task_rows, first = task % job->column_tasks * job->task_columns;
    int64_t end_row = fm_min(job->a->rows, first_row + job->task_rows),
            end = fm_min(b->columns, first + job->task_columns);
    bool small = b->columns <= FM_PANEL / 4 || b->rows * b->columns * (int64_t)sizeof(fm_real) <= DIRECT_BYTES;
    bool direct = b->value_stride == sizeof(fm_real) && b->row_stride && (small || end_row - first_row <= DIRECT_ROWS);
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    fm_real *panels = direct ? NULL : FM_TAKE(arena, fm_real, fm_min(DEPTH, b->rows) * job->task_columns);
    if (arena->failed) return FM_NO_MEMORY;

    for (int64_t k = 0; k < b->rows; k += DEPTH) {
        int64_t depth = fm_min(DEPTH, b->rows - k);
        for (int64_t row = first_row; row < end_row; row += job->band_rows) {
            const fm_real *band[BAND_ROWS];
            fm_tile tile = {.depth = depth, .b_stride = direct ? b->row_stride / (int64_t)sizeof(fm_real) : FM_PANEL};
            aim_at_band(job, row, end_row, k, band, &tile);
            tile.c += first;
            for (int64_t column = first; column < end; column += FM_PANEL, tile.c += FM_PANEL) {
                tile.columns = fm_min(FM_PANEL, end - column);
                fm_real *panel = direct ? NULL : panels + (column - first) * depth;
                if (panel && row == first_row) fm_read_panel((fm_block_of){b, k, depth, column, tile.columns}, panel);
                tile.b = direct ? fm_entry(b, k, column) : panel;
                fm_compute()->multiply(&tile);
            }
        }
    }
    return FM_OK;
}

static fm_status multiply_thin_block(void *state, int64_t task, int worker) {
    const product *job = state;
    const fm_matrix *b = job->b;
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    fm_real *columns = FM_TAKE(arena, fm_real, b->rows * b->columns);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t j = 0; j < b->columns; j++)
        for (int64_t k = 0; k < b->rows; k++) columns[j * b->rows + k] = *fm_entry(b, k, j);

    int64_t end_row = fm_min(job->a->rows, (task + 1) * job->task_rows);
    for (int64_t row = task * job->task_rows; row < end_row; row += job->band_rows) {
        const fm_real *band[BAND_ROWS];
        fm_tile tile = {.b = columns, .b_stride = b->rows, .columns = b->columns, .depth = b->rows};
        aim_at_band(job, row, end_row, 0, band, &tile);
        fm_compute()->multiply_transposed(&tile);
    }
    return FM_OK;
}

fm_status FM_TYPED(fm_matmul)(fm_context *context, const fm_matrix *a, const fm_matrix *b, fm_real *out) {
    if (a->rows == 0 || b->columns == 0) return FM_OK;
    if (b->rows == 0) memset(out, 0, (size_t)(a->rows * b->columns) * sizeof *out);
    /* A thin product is bound by reading its large operand, which costs as much as several multiplications. */
    double work = (double)fm_max(a->rows, 16) * (double)b->rows * (double)fm_max(b->columns, 16) * sizeof(fm_real) / 4;
    int workers = fm_plan_workers(context, work);

    fm_arena arena = {0};
    product job = {.a = a, .b = b, .out = out, .scratch = workers > 1 ? fm_arena_spawn(&arena, workers) : &arena};
    job.band_rows = b->rows <= SHALLOW_DEPTH && b->columns > 2 * FM_PANEL ? SHALLOW_BAND_ROWS : BAND_ROWS;
    int64_t panels = fm_ceil_divide(b->columns, FM_PANEL), tasks = workers == 1 ? 1 : 2 * workers;
    int64_t wanted_column_tasks = a->rows > b->columns ? 1 : tasks;
    job.task_columns = FM_PANEL * fm_min(BLOCK_PANELS, fm_ceil_divide(panels, wanted_column_tasks));
    job.column_tasks = fm_ceil_divide(b->columns, job.task_columns);
    job.task_rows = fm_round_up(fm_ceil_divide(a->rows, fm_ceil_divide(tasks, job.column_tasks)), DIRECT_ROWS);
    job.task_rows = fm_min(job.task_rows, 32 * BAND_ROWS);

    bool thin = b->columns <= THIN_COLUMNS && b->rows >= FM_PANEL / 2 && a->value_stride == sizeof(fm_real);
    tasks = job.column_tasks * fm_ceil_divide(a->rows, job.task_rows);
    fm_status status = FM_NO_MEMORY;
    if (!arena.failed)
        status = fm_parallel_for(context, workers, tasks, thin ? multiply_thin_block : multiply_block, &job);
    fm_arena_free(&arena);
    return status;
}
