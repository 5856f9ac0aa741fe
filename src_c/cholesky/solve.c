/* Solving for the columns of a matrix, as many at a time as suits the cache. */
#include "cholesky/band.h"
#include "product/product.h"

enum {
    FEW_SIDES = 4,     /* would leave most of a panel's lanes empty */
    MOST_SIDES = 256,  /* a band of them stays in the second-level cache while the factor passes */
    CACHED_SIZE = 256, /* a factor this small stays there too, and gains nothing from more than a panel of them */
};

int64_t FM_TYPED(fm_sides_per_task)(int64_t count, int64_t size, int workers) {
    int64_t most = size <= CACHED_SIZE ? FM_PANEL : MOST_SIDES;
    /* Threads divide the factor between them, if there are too few panels to go round. */
    if (count <= most && count < 2 * workers * FM_PANEL) return fm_max(1, count);
    int64_t tasks = fm_round_up(fm_ceil_divide(count, most), workers);
    return fm_round_up(fm_ceil_divide(count, tasks), FM_PANEL);
}

fm_sides FM_TYPED(fm_take_sides)(fm_arena *arena, int64_t count, int64_t size) {
    fm_sides sides = {NULL, count, fm_round_up(size, FM_PANEL), .in_rows = count <= FEW_SIDES};
    sides.values = FM_TAKE(arena, fm_real, sides.length * (sides.in_rows ? count : fm_round_up(count, FM_PANEL)));
    if (count > 2 * FM_PANEL) sides.scratch = fm_take_columns(arena, fm_band_height(size), FM_RUN_ROWS);
    return sides;
}

void FM_TYPED(fm_move_sides)(const fm_sides *sides, const fm_matrix *matrix, int64_t first, bool inwards) {
    for (int64_t side = 0; sides->in_rows && side < sides->count; side++)
        for (int64_t i = 0; i < matrix->rows; i++) {
            fm_real *ours = fm_side_entry(sides, i, side), *theirs = fm_entry(matrix, i, first + side);
            *(inwards ? ours : theirs) = *(inwards ? theirs : ours);
        }
    for (int64_t side = 0; !sides->in_rows && side < sides->count; side += FM_PANEL) {
        fm_block_of block = {matrix, 0, matrix->rows, first + side, fm_panel_columns(sides->count, side)};
        inwards ? fm_read_panel(block, fm_side_entry(sides, 0, side))
                : fm_write_panel(block, fm_side_entry(sides, 0, side));
    }
}

typedef struct {
    fm_context *context;
    fm_triangle factor;
    const fm_matrix *b;
    fm_sweeps sweeps;
    int64_t task_sides;
    fm_arena *scratch;
} solution;

static fm_status solve_columns(void *state, int64_t task, int worker) {
    const solution *job = state;
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    int64_t first = task * job->task_sides;
    fm_sides sides = FM_TYPED(fm_take_sides)(arena, fm_min(job->task_sides, job->b->columns - first), job->factor.size);
    if (arena->failed) return FM_NO_MEMORY;
    FM_TYPED(fm_move_sides)(&sides, job->b, first, true);
    if (job->sweeps & FM_DOWNWARDS) FM_TRY(FM_TYPED(fm_solve_sides)(job->context, job->factor, &sides, FM_DOWNWARDS));
    if (job->sweeps & FM_UPWARDS) FM_TRY(FM_TYPED(fm_solve_sides)(job->context, job->factor, &sides, FM_UPWARDS));
    FM_TYPED(fm_move_sides)(&sides, job->b, first, false);
    return FM_OK;
}

fm_status fm_solve(fm_context *context, fm_triangle factor, const fm_matrix *b, fm_sweeps sweeps) {
    fm_arena arena = {0};
    int workers = fm_workers_to_solve(context, factor.size, b->columns);
    solution job = {context, factor, b, sweeps, .scratch = fm_arena_spawn(&arena, workers)};
    job.task_sides = FM_TYPED(fm_sides_per_task)(b->columns, factor.size, workers);
    int64_t tasks = fm_ceil_divide(b->columns, job.task_sides);
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_parallel_for(context, workers, tasks, solve_columns, &job);
    fm_arena_free(&arena);
    return status;
}
