/* Cholesky factors, solves and inverses on the tile product, with the same bits at any number of threads. */
#ifndef FM_CHOLESKY_H
#define FM_CHOLESKY_H

#include "compute/compute.h"

/* The upper triangle of a symmetric matrix A, or the factor U in A = U'U. It is cut into panels of FM_PANEL columns,
 * each of which runs from the top to the foot of its diagonal block, and they lie one after another. So it takes half a
 * matrix, the tile product reads it as it is, and it grows without moving. What else a diagonal block holds, and any
 * columns past `size`, mean nothing. */
typedef struct {
    void *values;
    int64_t size;
} fm_triangle;

/* In values. The panels have `width` columns. */
static inline int64_t fm_triangle_room(int64_t size, int64_t width) {
    int64_t panels = fm_ceil_divide(size, width);
    return panels * (panels + 1) / 2 * width * width;
}

/* `column` is the first of a panel. */
static inline fm_real *fm_triangle_row(fm_triangle triangle, int64_t row, int64_t column) {
    return (fm_real *)triangle.values + column * (column + FM_PANEL) / 2 + row * FM_PANEL;
}

typedef enum { FM_DOWNWARDS = 1, FM_UPWARDS = 2 } fm_sweeps; /* U' x = b; U x = b; or their sum, for A x = b */

/* Matrices are dense, with any strides, and of the table's precision. */
typedef struct {
    int64_t panel_width;

    /* Reads a's upper triangle, which must be finite. Given `scales`, entry (i, j) is multiplied by the ith and jth. */
    fm_status (*load)(fm_context *context, fm_triangle triangle, const fm_matrix *a, const double *scales);
    /* Below the diagonal go zeros, or the mirror image. */
    fm_status (*store)(fm_context *context, fm_triangle triangle, const fm_matrix *out, bool mirrored);
    /* Adds added[i * step] to each entry of the diagonal, and then reads it. Either array may be NULL. */
    void (*visit_diagonal)(fm_triangle triangle, const double *added, int64_t step, double *out);
    /* A += sign * rows' rows */
    fm_status (*add_products)(fm_context *context, fm_triangle triangle, const fm_matrix *rows, double sign);

    /* From A to U. `definite` is the size of the leading block that is positive definite. Unless that is all of A, the
     * triangle is left spoilt. */
    fm_status (*factorise)(fm_context *context, fm_triangle triangle, int64_t *definite);
    /* Extends a factor to `size`, given the new columns of A, which it overwrites. On failure it is unchanged. */
    fm_status (*append)(fm_context *context, fm_triangle grown, const fm_matrix *columns, int64_t *definite);
    /* From U to the inverse of A. */
    fm_status (*invert)(fm_context *context, fm_triangle triangle);
    /* Replaces each column of b. */
    fm_status (*solve)(fm_context *context, fm_triangle factor, const fm_matrix *b, fm_sweeps sweeps);
} fm_cholesky_table;

extern const fm_cholesky_table fm_cholesky_f32, fm_cholesky_f64;

/* Right-hand sides, laid out for solving. Very few lie each in a row, and more lie side by side in panels. Both ways
 * give a forward sweep the same bits. */
typedef struct {
    fm_real *values;
    int64_t count, length; /* the length is padded to whole panels */
    bool in_rows;
    fm_real *scratch; /* NULL unless there are so many that it pays to transpose the factor */
} fm_sides;

/* How many to solve for at once, out of `count`. */
int64_t FM_TYPED(fm_sides_per_task)(int64_t count, int64_t size, int workers);

/* Check the arena afterwards. */
fm_sides FM_TYPED(fm_take_sides)(fm_arena *arena, int64_t count, int64_t size);

static inline fm_real *fm_side_entry(const fm_sides *sides, int64_t row, int64_t side) {
    if (sides->in_rows) return sides->values + side * sides->length + row;
    return sides->values + (side / FM_PANEL * sides->length + row) * FM_PANEL + side % FM_PANEL;
}

/* Between the sides and as many columns of a matrix, from `first`. */
void FM_TYPED(fm_move_sides)(const fm_sides *sides, const fm_matrix *matrix, int64_t first, bool inwards);

/* One sweep. */
fm_status FM_TYPED(fm_solve_sides)(fm_context *context, fm_triangle factor, const fm_sides *sides, fm_sweeps sweep);

#endif
