/* The affine steps. They are not multiplied together, because a large offset must come off before anything is rounded.
 */
#include "frozen/stages.h"
#include "product/product.h"

typedef struct {
    fm_grid grid;    /* sparse rows' values follow one another */
    fm_row *sparse;  /* NULL when they are dense */
    int32_t *starts; /* of the sparse rows */
} block;

static bool stay_sparse(const fm_method *method, const fm_matrix *rows) {
    if (!fm_matrix_is_sparse(rows) || fm_matrix_stored(rows) > INT32_MAX) return false;
    for (const fm_step *step = method->steps; step < method->steps + method->step_count; step++)
        if (!step->keeps_zeros || step->matrix) return step->keeps_zeros;
    return true;
}

static fm_grid take_grid(int64_t rows, int64_t columns, fm_arena *arena) {
    int64_t stride = fm_round_up(columns, FM_STEP_PADDING);
    return (fm_grid){FM_TAKE(arena, fm_real, rows * stride), rows, columns, stride};
}

static fm_status read_dense(const fm_matrix *rows, bool takes_gaps, block *b, fm_arena *arena) {
    b->grid = take_grid(rows->rows, rows->columns, arena);
    double *scratch = FM_TAKE(arena, double, rows->columns);
    if (arena->failed) return FM_NO_MEMORY;
    return fm_read_run_with_gaps(rows, 0, b->grid, scratch, takes_gaps ? &(bool){false} : NULL);
}

static fm_status read_sparse(const fm_matrix *rows, block *b, fm_arena *arena) {
    int64_t stored = (int64_t)fm_matrix_stored(rows);
    b->grid = (fm_grid){FM_TAKE(arena, fm_real, stored), rows->rows, rows->columns, 0};
    b->sparse = FM_TAKE(arena, fm_row, rows->rows), b->starts = FM_TAKE_ZEROED(arena, int32_t, rows->rows + 1);
    int32_t *features = FM_TAKE(arena, int32_t, stored);
    double *scratch = FM_TAKE(arena, double, fm_min(stored, rows->columns));
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < rows->rows; i++) {
        FM_TRY(fm_read_sparse_row(rows, 1, i, b->grid.values + b->starts[i], features + b->starts[i], scratch,
                                  &b->sparse[i]));
        b->starts[i + 1] = b->starts[i] + b->sparse[i].length;
    }
    return FM_OK;
}

static inline fm_real finished(fm_step step, fm_real x, int64_t j) {
    fm_real low = (fm_real)step.low, high = (fm_real)step.high;
    x += ((const fm_real *)step.offsets)[j];
    x = x < low ? low : x;
    return x > high ? high : x;
}

static void move_dense(fm_step step, fm_grid grid) {
    const fm_real *centres = step.centres, *scales = step.scales;
    for (int64_t i = 0; i < grid.rows; i++) {
        fm_real *restrict x = grid.values + i * grid.stride;
        if (step.divides)
            for (int64_t j = 0; j < grid.columns; j++) x[j] = finished(step, (x[j] - centres[j]) / scales[j], j);
        else
            for (int64_t j = 0; j < grid.columns; j++) x[j] = finished(step, (x[j] - centres[j]) * scales[j], j);
    }
}

/* scikit-learn multiplies sparse rows by the reciprocals. */
static void move_sparse(fm_step step, const block *b) {
    const fm_real *scales = step.scales;
    for (int32_t k = 0; k < b->starts[b->grid.rows]; k++) {
        int32_t j = b->sparse->features[k];
        b->grid.values[k] = finished(step, b->grid.values[k] * (step.divides ? 1 / scales[j] : scales[j]), j);
    }
}

static fm_status project(const fm_step *step, block *b, fm_arena *arena) {
    fm_grid out = take_grid(b->grid.rows, step->outputs, arena);
    if (arena->failed) return FM_NO_MEMORY;
    const fm_real *rows[FM_BLOCK_ROWS];
    fm_tile tile = {fm_point_at(rows, b->grid.values, out.rows, b->grid.stride),
                    1,
                    step->matrix,
                    out.stride,
                    out.values,
                    out.stride,
                    out.rows,
                    fm_round_up(out.columns, fm_compute()->lanes),
                    .depth = b->grid.columns};
    b->sparse ? fm_compute()->multiply_sparse(b->sparse, &tile) : fm_compute()->multiply(&tile);
    *b = (block){.grid = out};
    return FM_OK;
}

fm_status FM_TYPED(fm_apply_steps)(const fm_method *method, fm_matrix *rows, fm_arena *arena) {
    block b = {0};
    bool sparse = stay_sparse(method, rows);
    fm_status status = sparse ? read_sparse(rows, &b, arena) : FM_OK;
    if (!sparse || (status == FM_NOT_FINITE && method->takes_gaps)) /* only dense rows hold gaps */
        b = (block){0}, status = read_dense(rows, method->takes_gaps, &b, arena);
    FM_TRY(status);
    for (const fm_step *step = method->steps; step < method->steps + method->step_count; step++) {
        b.sparse ? move_sparse(*step, &b) : move_dense(*step, b.grid);
        if (step->matrix) FM_TRY(project(step, &b, arena));
    }
    *rows = fm_packed_matrix(b.grid.values, FM_REAL_DTYPE, b.grid.rows, b.grid.columns);
    rows->row_stride = b.grid.stride * (int64_t)sizeof(fm_real);
    if (b.sparse) rows->indptr = b.starts, rows->indices = b.sparse->features;
    return FM_OK;
}
