/* A = U'U, for a whole matrix or for columns that are added to one. */
#include "cholesky/band.h"
#include "product/product.h"

typedef struct {
    fm_context *context;
    int workers;
    fm_triangle triangle;
    fm_real *columns;
    int64_t first, end; /* the band whose square on the diagonal is factorised, or is being */
    int64_t definite;
} factorisation;

/* A panel at a time, on one thread. */
static void factorise_square(void *state) {
    factorisation *job = state;
    fm_triangle triangle = job->triangle;
    for (int64_t column = job->first; column < job->end && job->definite == column; column += FM_PANEL) {
        int64_t width = fm_panel_columns(triangle.size, column);
        if (column > job->first) {
            fm_solve_band(triangle, job->first, column, fm_triangle_row(triangle, job->first, column), width);
            fm_band_update above = {.band = {triangle, .first_row = job->first, .height = column - job->first}};
            fm_add_block(&above, column, column + width, column);
        }
        job->definite += fm_compute()->factorise_block(fm_triangle_row(triangle, column, column), width);
    }
}

static fm_status solve_panel(void *state, int64_t panel, int worker) {
    const factorisation *job = state;
    (void)worker;
    int64_t column = job->end + panel * FM_PANEL;
    fm_real *rows = fm_triangle_row(job->triangle, job->first, column);
    fm_solve_band(job->triangle, job->first, job->end, rows, fm_panel_columns(job->triangle.size, column));
    fm_copy_columns(rows, job->end - job->first, job->columns, column);
    return FM_OK;
}

static fm_status factorise_bands(void *state) {
    factorisation *job = state;
    int64_t size = job->triangle.size, height = fm_band_height(size);
    job->end = fm_min(size, height);
    factorise_square(job);
    while (job->definite == job->end && job->end < size) {
        FM_TRY(fm_deal_out(job->context, job->workers, fm_ceil_divide(size - job->end, FM_PANEL), solve_panel, job));
        fm_band band = {job->triangle, .first_row = job->first, .height = height, .columns = job->columns};
        job->first = job->end, job->end = fm_min(size, job->end + height);
        FM_TRY(fm_add_band(job->context, job->workers,
                           &(fm_band_update){band, job->first, size, .look_ahead = factorise_square, .state = job}));
    }
    return FM_OK;
}

fm_status fm_factorise(fm_context *context, fm_triangle triangle, int64_t *definite) {
    double size = (double)triangle.size;
    fm_arena arena = {0};
    factorisation job = {context, fm_workers_for(context, size * size * size / 6), triangle,
                         .columns = fm_take_columns(&arena, fm_band_height(triangle.size), triangle.size)};
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_with_team(context, job.workers, factorise_bands, &job);
    fm_arena_free(&arena);
    *definite = job.definite;
    return status;
}

/* With the new columns as (B; C), those of the factor are V = U'^-1 B, over the factor of C - V'V. */
static fm_status factorise_corner(fm_context *context, fm_triangle old, const fm_matrix *columns, fm_triangle corner,
                                  int64_t *definite) {
    fm_matrix above = *columns, below = *columns;
    above.rows = old.size, below.rows = corner.size, below.values += old.size * columns->row_stride;
    FM_TRY(fm_solve(context, old, &above, FM_DOWNWARDS));
    FM_TRY(fm_triangle_load(context, corner, &below, NULL));
    FM_TRY(fm_add_products(context, corner, &above, -1));
    FM_TRY(fm_factorise(context, corner, definite));
    return fm_triangle_store(context, corner, &below, false);
}

fm_status fm_append(fm_context *context, fm_triangle grown, const fm_matrix *columns, int64_t *definite) {
    fm_arena arena = {0};
    int64_t added = columns->columns, size = grown.size - added;
    fm_triangle corner = {FM_TAKE(&arena, fm_real, fm_triangle_room(added, FM_PANEL)), added};
    fm_status status = FM_NO_MEMORY;
    if (!arena.failed) status = factorise_corner(context, (fm_triangle){grown.values, size}, columns, corner, definite);
    fm_arena_free(&arena);
    FM_TRY(status);
    if ((*definite += size) < grown.size) return FM_OK;
    for (int64_t j = size; j < grown.size; j++) {
        fm_real *column = fm_triangle_row(grown, 0, j - j % FM_PANEL) + j % FM_PANEL;
        for (int64_t i = 0; i <= j; i++) column[i * FM_PANEL] = *fm_entry(columns, i, j - size);
    }
    return FM_OK;
}
