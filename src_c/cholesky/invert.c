/* The inverse of A = U'U is W'W, with W the inverse of U'. One sweep finds a band of W's rows, and adds its share of
 * W'W at once, so W is never held. Before a band's turn, the triangle has the shares so far in the square above and to
 * its left, the transposed right-hand sides for W's other rows beside that square, and U below. */
#include "cholesky/band.h"

typedef struct {
    fm_context *context;
    int workers;
    fm_band band; /* rows of W up to the diagonal, and of U beyond it */
} inversion;

static void take_right_hand_sides(const fm_band *band, int64_t column, fm_real *panel) {
    for (int64_t done = 0; done < band->height; done += FM_PANEL) {
        const fm_real *rows[FM_PANEL];
        fm_real *block = fm_triangle_row(band->target, column, band->first_row + done);
        fm_pack_panel(fm_point_at(rows, block, FM_PANEL, FM_PANEL), FM_PANEL, fm_panel_columns(band->height, done),
                      panel + done * FM_PANEL);
        fm_clear(block, FM_PANEL * FM_PANEL);
    }
}

static fm_status find_panel(void *state, int64_t task, int worker) {
    const fm_band *band = &((const inversion *)state)->band;
    (void)worker;
    int64_t column = task * FM_PANEL, first = band->first_row, end = first + band->height;
    int64_t count = band->height * FM_PANEL, width = fm_panel_columns(band->target.size, column);
    fm_real *panel = fm_band_panel(band, column);
    if (column < first) {
        take_right_hand_sides(band, column, panel);
        fm_solve_band(band->target, first, end, panel, width);
    } else if (column < end) {
        fm_clear(panel, count);
        panel += (column - first) * FM_PANEL;
        for (int64_t i = 0; i < width; i++) panel[i * FM_PANEL + i] = 1;
        fm_solve_band(band->target, column, end, panel, width);
    } else {
        fm_real *rows = fm_triangle_row(band->target, first, column);
        memcpy(panel, rows, (size_t)count * sizeof *panel);
        fm_clear(rows, count);
    }
    if (column < end) fm_copy_columns(fm_band_panel(band, column), band->height, band->columns, column);
    return FM_OK;
}

static fm_status invert_bands(void *state) {
    inversion *job = state;
    fm_band *band = &job->band;
    int64_t size = band->target.size;
    for (int64_t first = 0, end; first < size; first = end) {
        end = fm_min(size, first + fm_band_height(size));
        band->first_row = first, band->height = end - first;
        FM_TRY(fm_deal_out(job->context, job->workers, fm_ceil_divide(size, FM_PANEL), find_panel, job));
        for (int64_t column = first; column < end; column += FM_PANEL)
            fm_clear(fm_triangle_row(band->target, first, column), (column + FM_PANEL - first) * FM_PANEL);
        FM_TRY(fm_add_band(job->context, job->workers, &(fm_band_update){*band, .bottom = end, .turn = end}));
    }
    return FM_OK;
}

fm_status fm_invert(fm_context *context, fm_triangle triangle) {
    fm_arena arena = {0};
    int64_t size = triangle.size;
    fm_real *values = FM_TAKE(&arena, fm_real, fm_band_height(size) * fm_round_up(size, FM_PANEL));
    int workers = fm_workers_for(context, (double)size * (double)size * (double)size / 3);
    inversion job = {
        context,
        workers,
        {triangle, values, .columns = fm_take_columns(&arena, fm_band_height(size), size), .has_triangle = true}};
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_with_team(context, workers, invert_bands, &job);
    fm_arena_free(&arena);
    return status;
}
