/* Adding a band's products to a triangle, which is nearly all the arithmetic. A task is a square of the band's height.
 */
#include "cholesky/band.h"

#include "product/product.h"

enum { HEIGHT_IN_CACHE = 64 };

fm_real *fm_take_columns(fm_arena *arena, int64_t height, int64_t count) {
    return height > HEIGHT_IN_CACHE ? FM_TAKE(arena, fm_real, fm_round_up(count, FM_PANEL) * fm_column_stride(height))
                                    : NULL;
}

void fm_copy_columns(const fm_real *panel, int64_t height, fm_real *columns, int64_t first) {
    if (!columns) return;
    const fm_real *rows[FM_TALLEST_BAND];
    fm_grid out = {columns + first * fm_column_stride(height), FM_PANEL, height, fm_column_stride(height)};
    fm_compute()->transpose(fm_point_at(rows, panel, height, FM_PANEL), height, &out);
}

void fm_add_block(const fm_band_update *update, int64_t top, int64_t bottom, int64_t column) {
    const fm_compute_table *compute = fm_compute();
    const fm_band *band = &update->band;
    int64_t size = band->target.size, skipped = 0;
    if (band->has_triangle)
        skipped = fm_max(0, (column < band->first_row + band->height ? column : top) - band->first_row);
    bottom = fm_min(bottom, column + FM_PANEL);
    const fm_real *rows[FM_TALLEST_BAND];
    int64_t stride = fm_column_stride(band->height);
    if (band->columns) fm_point_at(rows, band->columns + top * stride + skipped, bottom - top, stride);
    for (int64_t row = top; !band->columns && row < bottom; row += FM_PANEL)
        fm_point_at(rows + row - top, fm_band_panel(band, row) + skipped * FM_PANEL, FM_PANEL, 1);

    fm_tile tile = fm_panel_product(fm_band_panel(band, column) + skipped * FM_PANEL, fm_min(bottom, column) - top,
                                    fm_triangle_row(band->target, top, column));
    tile.a = rows, tile.a_step = band->columns ? 1 : FM_PANEL, tile.depth = band->height - skipped;
    tile.columns = fm_round_up(fm_panel_columns(size, column), compute->lanes);
    tile.sign = column < update->turn ? 1 : -1;
    if (column + FM_PANEL < size)
        tile.ahead = (fm_region){fm_band_panel(band, column + FM_PANEL), band->height * FM_PANEL * sizeof(fm_real)};
    if (tile.rows) compute->add_product(&tile);
    if (bottom <= column) return;
    tile.a += tile.rows, tile.c += tile.rows * FM_PANEL, tile.rows = bottom - column, tile.upper = true;
    compute->add_product(&tile);
}

static int64_t count_squares(const fm_band_update *update, int64_t top) {
    return fm_ceil_divide(update->band.target.size - top, fm_band_height(update->band.target.size));
}

static fm_status add_square(void *state, int64_t task, int worker) {
    const fm_band_update *update = state;
    (void)worker;
    int64_t size = update->band.target.size, side = fm_band_height(size), top = update->top, across = task;
    for (int64_t squares = count_squares(update, top); across >= squares; across -= squares--) top += side;
    int64_t first = top + across * side;
    for (int64_t column = first; column < fm_min(size, first + side); column += FM_PANEL)
        fm_add_block(update, top, fm_min(update->bottom, top + side), column);
    if (task == 0 && update->look_ahead) update->look_ahead(update->state);
    return FM_OK;
}

fm_status fm_add_band(fm_context *context, int workers, const fm_band_update *update) {
    int64_t tasks = 0;
    for (int64_t top = update->top; top < update->bottom; top += fm_band_height(update->band.target.size))
        tasks += count_squares(update, top);
    return fm_deal_out(context, workers, tasks, add_square, (void *)update);
}

typedef struct {
    fm_context *context;
    int workers;
    const fm_matrix *rows;
    fm_band_update update;
} products;

static fm_status pack_panel(void *state, int64_t panel, int worker) {
    const products *job = state;
    const fm_band *band = &job->update.band;
    (void)worker;
    int64_t column = panel * FM_PANEL;
    fm_block_of block = {job->rows, band->first_row, band->height, column, fm_panel_columns(band->target.size, column)};
    fm_read_panel(block, fm_band_panel(band, column));
    fm_copy_columns(fm_band_panel(band, column), band->height, band->columns, column);
    return FM_OK;
}

static fm_status add_all_bands(void *state) {
    products *job = state;
    fm_band *band = &job->update.band;
    for (; band->first_row < job->rows->rows; band->first_row += band->height) {
        band->height = fm_even_part(job->rows->rows - band->first_row, fm_band_height(band->target.size));
        FM_TRY(fm_deal_out(job->context, job->workers, fm_ceil_divide(band->target.size, FM_PANEL), pack_panel, job));
        FM_TRY(fm_add_band(job->context, job->workers, &job->update));
    }
    return FM_OK;
}

fm_status fm_add_products(fm_context *context, fm_triangle triangle, const fm_matrix *rows, double sign) {
    fm_arena arena = {0};
    int64_t size = triangle.size, height = fm_min(fm_band_height(size), rows->rows);
    fm_band band = {triangle, FM_TAKE(&arena, fm_real, height * fm_round_up(size, FM_PANEL)),
                    .columns = fm_take_columns(&arena, height, size)};
    products job = {context, fm_workers_for(context, (double)rows->rows * (double)size * (double)size / 2), rows,
                    .update = {band, .bottom = size, .turn = sign > 0 ? size : 0}};
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_with_team(context, job.workers, add_all_bands, &job);
    fm_arena_free(&arena);
    return status;
}
