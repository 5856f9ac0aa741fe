/* All that the solver knows of the kernel matrix on a set of rows. Precision and caching stay behind it. */
#ifndef FM_KERNEL_ROWS_H
#define FM_KERNEL_ROWS_H

#include "covariance/covariance.h"

/* Vectors over a set of rows are padded to a multiple of this, which suits the panels of either precision. */
enum { FM_ROW_PADDING = 64 };

/* What one problem may use. A copy is a bookmark: see fm_workspace_rewind. */
typedef struct {
    fm_context *context;
    fm_arena *arena;
    fm_arena_mark mark;
    fm_arena *scratch; /* one for each worker */
    int workers;
    double budget; /* bytes left for converted rows, panels and cached values */
} fm_workspace;

static inline fm_workspace fm_workspace_bookmark(fm_workspace *workspace) {
    workspace->mark = workspace->arena->top;
    return *workspace;
}

/* Gives back all that was taken since the bookmark. */
static inline void fm_workspace_rewind(fm_workspace *workspace, const fm_workspace *bookmark) {
    *workspace = *bookmark;
    workspace->arena->top = bookmark->mark;
}

typedef struct fm_kernel_rows fm_kernel_rows;

/* `positions` always number this set's own rows. No result depends on the budget or the workers. */
struct fm_kernel_rows {
    int64_t count;
    double precision; /* the machine epsilon of the values */

    /* Checks every row, keeps them converted if the budget allows, and fills in the next two fields. */
    fm_status (*survey)(fm_kernel_rows *rows, fm_workspace *workspace);
    double rounding;    /* how far a value may be off */
    double *remoteness; /* of each row: the greater, the more its values are rounded */

    /* The matrix on some of the rows. It lives in the workspace. */
    fm_status (*narrow)(fm_kernel_rows *rows, const int64_t *positions, int64_t count, fm_workspace *workspace,
                        fm_kernel_rows **narrowed);
    fm_status (*solve_block)(fm_kernel_rows *rows, const int64_t *positions, const fm_smo_block *block,
                             fm_workspace *workspace, int64_t *steps);
    fm_status (*copy_block)(fm_kernel_rows *rows, const int64_t *positions, int64_t count, fm_workspace *workspace,
                            double *out);
    /* residuals[j] -= the sum over i of changes[i] K[positions[i]][j], for j below `columns`. */
    fm_status (*subtract)(fm_kernel_rows *rows, const int64_t *positions, const double *changes, int64_t count,
                          int64_t columns, fm_workspace *workspace, double *residuals);
};

/* The rows keep no values until they are narrowed, so threads may share them. */
fm_status fm_kernel_rows_open_f32(const fm_kernel *kernel, const fm_samples *samples, const int64_t *ids, int64_t count,
                                  fm_arena *arena, fm_kernel_rows **rows);
fm_status fm_kernel_rows_open_f64(const fm_kernel *kernel, const fm_samples *samples, const int64_t *ids, int64_t count,
                                  fm_arena *arena, fm_kernel_rows **rows);

#endif
