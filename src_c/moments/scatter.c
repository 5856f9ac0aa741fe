/* Scatter matrices, as the tile product of each block of rows with itself. */
#include "moments/scatter.h"

enum {
    LEAST_DEPTH = 96, /* rows in a block, which repay loading and storing the result */
    /* Products that are summed in float before they move to double: this many, or fewer of a wide X, to poll in time.
     */
    MOST_FLOAT_BLOCKS = 8,
    FLOAT_SUMS = 1 << 23,
    SAMPLED_ROWS = 32,
    FAR_OFF = 50, /* a centre whose squared distance from the mean is this many variances costs too many digits */
};

/* Each is multiplied by the root of its weight, and those of no weight are left out. What pads them reaches
 * only the padding of the result. */
static fm_status read_block(const fm_scattering *job, fm_summand summand, fm_grid *out) {
    const fm_weighted_rows *all = job->rows;
    int64_t features = all->X->columns, kept = 0;
    fm_block block;
    FM_TRY(fm_view_dense_rows(all->X, summand.first, summand.count, NULL, summand.arena, &block));
    double *roots = FM_TAKE(summand.arena, double, summand.count);
    int64_t *numbers = FM_TAKE(summand.arena, int64_t, 2 * summand.count), *groups = numbers + summand.count;
    *out = (fm_grid){FM_TAKE(summand.arena, double, summand.count * job->stride), .columns = job->size, job->stride};
    if (summand.arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0, row = summand.first; i < summand.count; i++, row++) {
        block.rows[kept] = block.rows[i], numbers[kept] = row, groups[kept] = all->groups ? all->groups[row] : 0;
        roots[kept] = all->weights ? sqrt(all->weights[row]) : 1, kept += roots[kept] != 0;
    }
    fm_compute()->centre_rows(
        &(fm_grouped_rows){block.rows, kept, features, roots, groups, all->centres, job->size - 1}, out);
    for (int64_t i = 0; i < kept; i++) {
        double *rest = out->values + i * job->stride + features;
        const double *centre = all->centres + groups[i] * (job->size - 1) + features;
        for (int64_t t = 0; t < job->extra_count; t++)
            rest[t] = (job->extras[numbers[i] * job->extra_count + t] - centre[t]) * roots[i];
        rest[job->extra_count] = roots[i];
    }
    out->rows = kept;
    return FM_OK;
}

static fm_status add_block(const void *state, fm_summand summand) {
    const fm_scattering *job = state;
    fm_grid block;
    FM_TRY(read_block(job, summand, &block));
    for (int64_t top = summand.part * FM_SCATTER_BAND; top < job->size; top += summand.parts * FM_SCATTER_BAND)
        fm_add_band_products(block, top, summand.sums + top * job->stride, fm_rows_after(job->rows->X, summand));
    return FM_OK;
}

fm_status fm_scatter(fm_context *context, const fm_weighted_rows *rows, const double *extras, int64_t extra_count,
                     double *out) {
    fm_arena arena = {0};
    int64_t size = rows->X->columns + extra_count + 1, halves = rows->in_floats ? 2 : 1;
    int64_t line = halves * FM_SUM_LANES, lines = fm_ceil_divide(size, line);
    int64_t depth = size > FM_SCATTER_BAND ? 2 * LEAST_DEPTH
                                           : fm_max(halves * LEAST_DEPTH, fm_block_height(rows->X, (double)(2 * size)));
    /* An odd number of cache lines spreads a column over the cache. */
    fm_scattering job = {rows, extras, extra_count, size, (lines > 4 ? lines | 1 : lines) * line, depth};
    fm_summation sum = {
        rows->X->rows,
        job.depth * (rows->in_floats ? (int64_t)fm_clamp(FLOAT_SUMS / (double)(size * size), 1, MOST_FLOAT_BLOCKS) : 1),
        fm_ceil_divide(size, FM_SCATTER_BAND),
        size * job.stride,
        (double)(size * (size + FM_READING_WORK) / halves),
        rows->in_floats ? fm_scatter_floats : add_block,
        &job};
    double *totals;
    fm_status status = fm_sum_over_rows(context, &sum, &arena, &totals);
    for (int64_t i = 0; i < size && status == FM_OK; i++) {
        for (int64_t j = i; j < size; j++) out[i * size + j] = out[j * size + i] = totals[i * job.stride + j];
        if (!isfinite(out[i * size + i])) status = fm_blame_rows(rows->X, 0, rows->X->rows);
    }
    fm_arena_free(&arena);
    return status;
}

/* The mean of a few rows that count. It is measured from the first, so that a constant column's is exact. */
static void guess_means(const fm_weighted_rows *rows, const double *extras, int64_t extra_count, double *values,
                        double *means) {
    int64_t features = rows->X->columns, size = features + extra_count, taken = 0;
    fm_clear(means, size);
    for (int64_t row = 0; row < rows->X->rows; row++) {
        if (rows->weights && rows->weights[row] == 0) continue;
        fm_matrix_gather(rows->X, row, NULL, features, values);
        for (int64_t t = 0; t < extra_count; t++) values[features + t] = extras[row * extra_count + t];
        double share = 1 / (double)++taken;
        for (int64_t j = 0; j < size; j++) means[j] += (values[j] - means[j]) * share;
        row += rows->X->rows / SAMPLED_ROWS;
    }
}

/* From the scatter about a guess. Returns whether that was near enough. */
static bool move_to_means(const double *about_guess, int64_t size, double *means, double *scatter) {
    const double *sums = about_guess + size * (size + 1), weight = sums[size];
    bool is_near = true;
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j < size; j++)
            scatter[i * size + j] = about_guess[i * (size + 1) + j] - sums[i] * sums[j] / weight;
        means[i] += sums[i] / weight, is_near &= sums[i] * sums[i] / weight <= FAR_OFF * scatter[i * size + i];
        scatter[i * size + i] = fm_larger(0, scatter[i * size + i]);
    }
    return is_near;
}

fm_status fm_find_moments(fm_context *context, fm_weighted_rows rows, const double *extras, int64_t extra_count,
                          double *means, double *scatter, double *weight) {
    fm_arena arena = {0};
    int64_t size = rows.X->columns + extra_count;
    double *about_guess = FM_TAKE(&arena, double, (size + 1) * (size + 1));
    if (!about_guess) return FM_NO_MEMORY;
    guess_means(&rows, extras, extra_count, about_guess, means);
    for (int64_t j = 0; j < size && rows.in_floats; j++) means[j] = (float)means[j];
    rows.centres = means;
    fm_status status = FM_OK;
    for (int attempt = 0;
         attempt < 2 && (status = fm_scatter(context, &rows, extras, extra_count, about_guess)) == FM_OK; attempt++) {
        *weight = about_guess[size * (size + 2)];
        if (move_to_means(about_guess, size, means, scatter)) break;
        rows.in_floats = false;
    }
    fm_arena_free(&arena);
    return status;
}
