/* Loops that treat each column of a grid alike: a channel of an image's pixels, or a unit of a batch's rows. */
#include "compute/level.h"

/* Sums move to double after this many rows, which bounds their rounding. */
enum { ROWS_IN_SUM = 256 };

FM_INLINE void sum_columns(fm_grid grid, const fm_real *other, int lanes, double *sums, double *products) {
    for (int64_t first = 0; first < grid.rows; first += ROWS_IN_SUM) {
        int64_t count = fm_min(ROWS_IN_SUM, grid.rows - first), at = first * grid.stride;
        /* Squares are taken about one of the values, so that a large mean does not swamp the variance. */
        fm_vector centre = other ? fm_splat(0) : fm_load_part(grid.values + at, lanes), sum = {0}, product = {0};
        for (int64_t i = 0; i < count; i++, at += grid.stride) {
            fm_vector v = fm_load_part(grid.values + at, lanes) - centre;
            sum += v;
            product = fm_fma(v, other ? fm_load_part(other + at, lanes) : v, product);
        }
        for (int j = 0; j < lanes; j++) {
            double shift = (double)count * centre[j];
            sums[j] += sum[j] + shift;
            products[j] += product[j] + (2.0 * sum[j] + shift) * centre[j];
        }
    }
}

void FM_LOOP(sum_columns)(const fm_grid *grid, const fm_real *other, double *sums, double *products) {
    for (int64_t j = 0; j < grid->columns; j += FM_LANES) {
        fm_grid part = {grid->values + j, grid->rows, FM_LANES, grid->stride};
        int lanes = (int)fm_min(FM_LANES, grid->columns - j);
        if (other)
            sum_columns(part, other + j, lanes, sums + j, products + j);
        else
            sum_columns(part, NULL, lanes, sums + j, products + j);
    }
}

FM_INLINE void scale_part(fm_real *out, fm_scaling s, int64_t at, int64_t j, int lanes) {
    fm_vector v = s.offsets ? fm_load_part(s.offsets + j, lanes) : fm_splat(0);
    v = fm_fma(fm_load_part(s.scales + j, lanes), fm_load_part(s.values + j, lanes), v);
    if (s.others) v = fm_fma(fm_load_part(s.other_scales + j, lanes), fm_load_part(s.others + at, lanes), v);
    fm_store_part(out + at, s.rectify ? fm_greater(fm_splat(0), v) : v, lanes);
}

void FM_LOOP(scale_columns)(const fm_grid *out, const fm_scaling *scaling) {
    fm_grid grid = *out;
    fm_scaling s = *scaling;
    int64_t whole = grid.columns / FM_LANES * FM_LANES, step = s.value_stride ? s.value_stride : grid.stride;
    for (int64_t i = 0, at = 0; i < grid.rows; i++, at += grid.stride, s.values += step) {
        for (int64_t j = 0; j < whole; j += FM_LANES) scale_part(grid.values, s, at + j, j, FM_LANES);
        if (whole < grid.columns) scale_part(grid.values, s, at + whole, whole, (int)(grid.columns - whole));
    }
}

void FM_LOOP(add_runs)(const fm_real *runs, int64_t stride, int64_t count, const fm_runs *to) {
    fm_runs r = *to;
    int64_t whole = r.length / FM_LANES * FM_LANES;
    int last = (int)(r.length - whole);
    for (int64_t i = 0; i < count; i++, runs += stride)
        for (int64_t k = 0; k < r.count; k++) {
            const fm_real *from = runs + k * r.length;
            fm_real *sum = r.corners[i] + r.offsets[k * r.length];
            for (int64_t j = 0; j < whole; j += FM_LANES) fm_store(sum + j, fm_load(sum + j) + fm_load(from + j));
            if (last)
                fm_store_first(sum + whole, fm_load_first(sum + whole, last) + fm_load_first(from + whole, last), last);
        }
}
