/* Between a triangle and a plain matrix. */
#include "cholesky/band.h"
#include "product/product.h"

/* What it costs to move an entry, in multiply-adds. */
enum { MOVING_WORK = 32 };

typedef struct {
    fm_triangle triangle;
    const fm_matrix *matrix;
    const double *scales;
    bool mirrored;
} transfer;

/* The longest panels go first. */
static fm_block_of panel_of(const transfer *job, int64_t task) {
    int64_t size = job->triangle.size, column = (fm_ceil_divide(size, FM_PANEL) - 1 - task) * FM_PANEL;
    int64_t width = fm_panel_columns(size, column);
    return (fm_block_of){job->matrix, 0, column + width, column, width};
}

static fm_status load_panel(void *state, int64_t task, int worker) {
    const transfer *job = state;
    (void)worker;
    fm_block_of block = panel_of(job, task);
    fm_real *panel = fm_triangle_row(job->triangle, 0, block.column), *corner = panel + block.column * FM_PANEL;
    fm_read_panel(block, panel);
    for (int64_t i = 0; i < FM_PANEL; i++) fm_clear(corner + i * FM_PANEL, i < block.width ? i : FM_PANEL);
    for (int64_t i = 0; job->scales && i < block.height; i++)
        for (int64_t j = 0; j < block.width; j++)
            panel[i * FM_PANEL + j] *= (fm_real)(job->scales[i] * job->scales[block.column + j]);
    const fm_real *whole = panel;
    fm_grid itself = {panel, 1, block.height * FM_PANEL, 0};
    return fm_compute()->gather_rows(&whole, &itself) ? FM_OK : FM_NOT_FINITE;
}

static fm_status store_panel(void *state, int64_t task, int worker) {
    const transfer *job = state;
    (void)worker;
    fm_block_of block = panel_of(job, task), above = block;
    const fm_real *panel = fm_triangle_row(job->triangle, 0, block.column), *corner = panel + block.column * FM_PANEL;
    fm_matrix transposed = fm_transposed(job->matrix);
    above.height = block.column;
    fm_write_panel(above, panel);
    above.matrix = &transposed;
    fm_write_panel(above, job->mirrored ? panel : NULL);
    for (int64_t i = 0; i < block.width; i++)
        for (int64_t j = i; j < block.width; j++) {
            *fm_entry(job->matrix, block.column + j, block.column + i) = job->mirrored ? corner[i * FM_PANEL + j] : 0;
            *fm_entry(job->matrix, block.column + i, block.column + j) = corner[i * FM_PANEL + j];
        }
    return FM_OK;
}

static fm_status each_panel(fm_context *context, transfer job, fm_task task) {
    int64_t size = job.triangle.size;
    int workers = fm_workers_for(context, MOVING_WORK * (double)size * (double)size);
    return fm_parallel_for(context, workers, fm_ceil_divide(size, FM_PANEL), task, &job);
}

fm_status fm_triangle_load(fm_context *context, fm_triangle triangle, const fm_matrix *a, const double *scales) {
    return each_panel(context, (transfer){triangle, a, .scales = scales}, load_panel);
}

fm_status fm_triangle_store(fm_context *context, fm_triangle triangle, const fm_matrix *out, bool mirrored) {
    return each_panel(context, (transfer){triangle, out, .mirrored = mirrored}, store_panel);
}

void fm_visit_diagonal(fm_triangle triangle, const double *added, int64_t step, double *out) {
    for (int64_t i = 0; i < triangle.size; i++) {
        fm_real *entry = fm_triangle_row(triangle, i, i - i % FM_PANEL) + i % FM_PANEL;
        if (added) *entry += (fm_real)added[i * step];
        if (out) out[i] = *entry;
    }
}

const fm_cholesky_table FM_TYPED(fm_cholesky) = {
    FM_PANEL,     fm_triangle_load, fm_triangle_store, fm_visit_diagonal, fm_add_products,
    fm_factorise, fm_append,        fm_invert,         fm_solve,
};
