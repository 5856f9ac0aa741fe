/* One triangular solve. Diagonal blocks are solved by substitution, because their inverses would cost accuracy. */
#include "cholesky/band.h"

/* Some of the sides, which the tile product can take together. `values` is their row `origin`. */
typedef struct {
    fm_triangle factor;
    fm_real *values;
    int64_t origin, count, length;
    bool in_rows, backward;
} group;

static fm_real *row_of(const group *x, int64_t row) {
    return x->values + (row - x->origin) * (x->in_rows ? 1 : FM_PANEL);
}

/* Takes the known rows from `first` to `end` out of the block of equations at `block`, which is below them. */
static void eliminate_forward(const group *x, int64_t block, int64_t first, int64_t end) {
    const fm_real *pointers[FM_PANEL], *factor = fm_triangle_row(x->factor, first, block);
    int64_t equations = fm_panel_columns(x->factor.size, block);
    fm_tile tile = fm_panel_product(factor, x->count, row_of(x, block));
    if (x->in_rows) {
        tile.a = fm_point_at(pointers, row_of(x, first), x->count, x->length), tile.c_stride = x->length;
    } else {
        tile.a = fm_point_at(pointers, factor, equations, 1), tile.a_step = FM_PANEL, tile.b = row_of(x, first);
        tile.rows = equations, tile.columns = x->count;
    }
    tile.depth = end - first, tile.sign = -1;
    fm_compute()->add_product(&tile);
}

/* The same for a block above them. */
static void eliminate_backward(const group *x, int64_t block, int64_t first, int64_t end) {
    for (int64_t column = first; column < end; column += FM_PANEL) {
        const fm_real *pointers[FM_PANEL];
        fm_tile tile = fm_panel_product(row_of(x, column), FM_PANEL, row_of(x, block));
        tile.a = fm_point_at(pointers, fm_triangle_row(x->factor, block, column), FM_PANEL, FM_PANEL);
        tile.depth = fm_panel_columns(end, column), tile.columns = x->count, tile.sign = -1;
        if (!x->in_rows) {
            fm_compute()->add_product(&tile);
            continue;
        }
        fm_real products[FM_PANEL];
        tile.c = products, tile.c_stride = tile.columns = 1;
        for (int64_t side = 0; side < x->count; side++, tile.b += x->length) {
            fm_compute()->multiply_transposed(&tile);
            for (int64_t i = 0; i < FM_PANEL; i++) row_of(x, block)[side * x->length + i] -= products[i];
        }
    }
}

static void substitute(const group *x, int64_t block) {
    int64_t size = fm_panel_columns(x->factor.size, block), stride = x->in_rows ? 1 : FM_PANEL;
    fm_substitution system = {fm_triangle_row(x->factor, block, block), .equation_step = 1, .unknown_step = FM_PANEL};
    system.unknowns = row_of(x, block), system.stride = stride;
    system.size = size, system.columns = x->in_rows ? 1 : x->count;
    if (x->backward) {
        system.coefficients += (size - 1) * (FM_PANEL + 1), system.unknowns += (size - 1) * stride;
        system.equation_step = -FM_PANEL, system.unknown_step = -1, system.stride = -stride;
    }
    for (int64_t side = 0; side < (x->in_rows ? x->count : 1); side++, system.unknowns += x->length)
        fm_compute()->substitute(&system);
}

static void solve_within(const group *x, int64_t first, int64_t end) {
    for (int64_t step = 0, blocks = fm_ceil_divide(end - first, FM_PANEL); step < blocks; step++) {
        int64_t block = first + FM_PANEL * (x->backward ? blocks - 1 - step : step);
        if (x->backward)
            eliminate_backward(x, block, block + FM_PANEL, end);
        else if (block > first)
            eliminate_forward(x, block, first, block);
        substitute(x, block);
    }
}

void fm_solve_band(fm_triangle factor, int64_t first, int64_t end, fm_real *x, int64_t columns) {
    solve_within(&(group){factor, x, first, .count = fm_round_up(columns, fm_compute()->lanes)}, first, end);
}

typedef struct {
    fm_context *context;
    int workers;
    fm_triangle factor;
    const fm_sides *sides;
    bool backward;
    int64_t first, end; /* of the band that was solved last */
} sweep;

static group group_at(const sweep *job, int64_t side) {
    const fm_sides *sides = job->sides;
    int64_t count = fm_panel_columns(sides->count, side);
    if (!sides->in_rows) count = fm_round_up(count, fm_compute()->lanes);
    return (group){job->factor, fm_side_entry(sides, 0, side), 0, count, sides->length, sides->in_rows, job->backward};
}

static fm_status eliminate_from_block(void *state, int64_t task, int worker) {
    const sweep *job = state;
    (void)worker;
    for (int64_t side = 0; side < job->sides->count; side += FM_PANEL) {
        group x = group_at(job, side);
        if (job->backward)
            eliminate_backward(&x, task * FM_PANEL, job->first, job->end);
        else
            eliminate_forward(&x, job->end + task * FM_PANEL, job->first, job->end);
    }
    return FM_OK;
}

/* The same sums going forward, from a transposed copy of a few blocks. The groups fetch the next few between them. */
static void eliminate_from_run(const sweep *job, int64_t top) {
    const fm_real *rows[FM_RUN_ROWS];
    int64_t height = job->end - job->first, bottom = fm_min(job->factor.size, top + FM_RUN_ROWS);
    for (int64_t block = top; block < bottom; block += FM_PANEL)
        fm_copy_columns(fm_triangle_row(job->factor, job->first, block), height, job->sides->scratch, block - top);
    fm_point_at(rows, job->sides->scratch, bottom - top, fm_column_stride(height));
    for (int64_t side = 0; side < job->sides->count; side += FM_PANEL) {
        group x = group_at(job, side);
        fm_tile tile = fm_panel_product(row_of(&x, job->first), bottom - top, row_of(&x, top));
        tile.a = rows, tile.columns = x.count, tile.depth = height, tile.sign = -1;
        int64_t next = bottom + side - fm_max(0, fm_round_up(job->sides->count, FM_PANEL) - FM_RUN_ROWS);
        if (next >= bottom && next < job->factor.size)
            tile.ahead =
                (fm_region){fm_triangle_row(job->factor, job->first, next), height * FM_PANEL * sizeof(fm_real)};
        fm_compute()->add_product(&tile);
    }
}

static fm_status eliminate_band(sweep *job) {
    int64_t size = job->factor.size, blocks = fm_ceil_divide(job->backward ? job->first : size - job->end, FM_PANEL);
    if (job->workers > 1) return fm_deal_out(job->context, job->workers, blocks, eliminate_from_block, job);
    bool in_runs = job->sides->scratch && !job->backward;
    for (int64_t block = 0; block < blocks; block += in_runs ? FM_RUN_ROWS / FM_PANEL : 1)
        in_runs ? eliminate_from_run(job, job->end + block * FM_PANEL) : (void)eliminate_from_block(job, block, 0);
    return fm_poll(job->context);
}

static fm_status run_sweep(void *state) {
    sweep *job = state;
    int64_t size = job->factor.size, height = fm_band_height(size), bands = fm_ceil_divide(size, height);
    for (int64_t step = 0; step < bands; step++) {
        job->first = height * (job->backward ? bands - 1 - step : step), job->end = fm_min(size, job->first + height);
        for (int64_t side = 0; side < job->sides->count; side += FM_PANEL) {
            group x = group_at(job, side);
            solve_within(&x, job->first, job->end);
        }
        FM_TRY(eliminate_band(job));
    }
    return FM_OK;
}

fm_status FM_TYPED(fm_solve_sides)(fm_context *context, fm_triangle factor, const fm_sides *sides, fm_sweeps which) {
    int workers = fm_workers_to_solve(context, factor.size, sides->count);
    sweep job = {context, workers, factor, sides, .backward = which == FM_UPWARDS};
    return fm_with_team(context, workers, run_sweep, &job);
}
