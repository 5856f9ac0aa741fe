/* Everything here goes through a triangle a band of rows at a time: it solves for the band, and then adds the products
 * of the band's columns to the rest. */
#ifndef FM_BAND_H
#define FM_BAND_H

#include "cholesky/cholesky.h"

#define fm_solve_band FM_TYPED(fm_solve_band)
#define fm_take_columns FM_TYPED(fm_take_columns)
#define fm_copy_columns FM_TYPED(fm_copy_columns)
#define fm_add_band FM_TYPED(fm_add_band)
#define fm_add_block FM_TYPED(fm_add_block)
#define fm_triangle_load FM_TYPED(fm_triangle_load)
#define fm_triangle_store FM_TYPED(fm_triangle_store)
#define fm_visit_diagonal FM_TYPED(fm_visit_diagonal)
#define fm_add_products FM_TYPED(fm_add_products)
#define fm_factorise FM_TYPED(fm_factorise)
#define fm_append FM_TYPED(fm_append)
#define fm_invert FM_TYPED(fm_invert)
#define fm_solve FM_TYPED(fm_solve)

/* A taller band rewrites the triangle less often, until a square of that side crowds the second-level cache. A shorter
 * one gives a small triangle enough squares to share. */
enum { FM_TALLEST_BAND = 192 };

static inline int64_t fm_band_height(int64_t size) {
    return fm_round_up(size < 768 ? 64 : size < 1536 ? 96 : size < 12288 ? 128 : FM_TALLEST_BAND, FM_PANEL);
}

/* Of the panel that begins at `column`. */
static inline int64_t fm_panel_columns(int64_t size, int64_t column) { return fm_min(FM_PANEL, size - column); }

/* For the threads that some multiply-adds in this precision deserve. */
static inline int fm_workers_for(fm_context *context, double work) {
    return fm_plan_workers(context, work * sizeof(fm_real) / sizeof(float));
}

/* Reading the factor counts as much as many sides, because a second core brings its cache too. */
static inline int fm_workers_to_solve(fm_context *context, int64_t size, int64_t sides) {
    return fm_workers_for(context, (double)size * (double)size / 2 * (double)(sides + 40));
}

/* Of the factor's transpose, which many sides take together: a whole number of panels, and of register tiles. */
enum { FM_RUN_ROWS = 3 * FM_PANEL };

/* Solves U' x = b with the square of U from `first` to `end`. The panel x begins at row `first`. */
void fm_solve_band(fm_triangle factor, int64_t first, int64_t end, fm_real *x, int64_t columns);

/* Some rows of a matrix R, as panels. They are those of the triangle itself from `first_row`, if `values` is NULL. */
typedef struct {
    fm_triangle target;
    fm_real *values;
    int64_t first_row, height;
    fm_real *columns;  /* R transposed, if there is such a copy */
    bool has_triangle; /* the columns with the rows' own numbers are zero above their diagonal */
} fm_band;

static inline fm_real *fm_band_panel(const fm_band *band, int64_t column) {
    return band->values ? band->values + column * band->height : fm_triangle_row(band->target, band->first_row, column);
}

/* As the left operand, a panel is read down its columns, which fall into a quarter of the first-level cache. So a tall
 * band has a transposed copy. Returns room for so many columns, or NULL if they need none. */
fm_real *fm_take_columns(fm_arena *arena, int64_t height, int64_t count);

/* Copies a panel to the columns from `first`, if there are any. */
void fm_copy_columns(const fm_real *panel, int64_t height, fm_real *columns, int64_t first);

static inline int64_t fm_column_stride(int64_t height) { return fm_round_up(height, FM_PANEL) + FM_PANEL / 4; }

/* The rows from `top` to `bottom` of the target gain R'R in the columns before `turn`, and lose it in the others. */
typedef struct {
    fm_band band;
    int64_t top, bottom, turn;
    /* If not NULL, this runs once the first square on the diagonal is done, while other threads go on. */
    void (*look_ahead)(void *state);
    void *state;
} fm_band_update;

fm_status fm_add_band(fm_context *context, int workers, const fm_band_update *update);

/* The same for the rows from `top`, up to a band's height of them, in one panel. */
void fm_add_block(const fm_band_update *update, int64_t top, int64_t bottom, int64_t column);

fm_status fm_triangle_load(fm_context *context, fm_triangle triangle, const fm_matrix *a, const double *scales);
fm_status fm_triangle_store(fm_context *context, fm_triangle triangle, const fm_matrix *out, bool mirrored);
void fm_visit_diagonal(fm_triangle triangle, const double *added, int64_t step, double *out);
fm_status fm_add_products(fm_context *context, fm_triangle triangle, const fm_matrix *rows, double sign);
fm_status fm_factorise(fm_context *context, fm_triangle triangle, int64_t *definite);
fm_status fm_append(fm_context *context, fm_triangle grown, const fm_matrix *columns, int64_t *definite);
fm_status fm_invert(fm_context *context, fm_triangle triangle);
fm_status fm_solve(fm_context *context, fm_triangle factor, const fm_matrix *b, fm_sweeps sweeps);

#endif
