/* Passes over rows of doubles that do little with each value, and so are bound by memory. */
#include "compute/level.h"

enum { ROWS_AHEAD = 12 };

/* Runs `statement` for each vector of a row, with its place `k` and its number of `lanes`. */
#define FOR_EACH_VECTOR(columns, statement)                                                                            \
    do {                                                                                                               \
        int64_t k = 0;                                                                                                 \
        for (const int lanes = FM_LANES; k + FM_LANES <= (columns); k += FM_LANES) statement;                          \
        const int lanes = (int)((columns) - k);                                                                        \
        if (lanes) statement;                                                                                          \
    } while (0)

FM_INLINE const double *centre_of(const fm_grouped_rows *in, int64_t i) {
    return in->centres + (in->groups ? in->groups[i] * in->centre_stride : 0);
}

__attribute__((nonnull)) void FM_LOOP(centre_rows)(const fm_grouped_rows *rows, const fm_grid *out) {
    fm_grouped_rows in = *rows;
    for (int64_t i = 0, stride = out->stride; i < in.count; i++) {
        const double *row = in.rows[i], *centre = centre_of(&in, i);
        for (int64_t k = 0; k < in.columns; k += FM_SUM_LANES)
            __builtin_prefetch(in.rows[fm_min(i + ROWS_AHEAD, in.count - 1)] + k);
        double *to = out->values + i * stride, factor = in.factors ? in.factors[i] : 1;
        FOR_EACH_VECTOR(in.columns,
                        fm_store(to + k, (fm_load_part(row + k, lanes) - fm_load_part(centre + k, lanes)) * factor));
    }
}

typedef struct {
    fm_vector least, spoilt;
} extremes;

FM_INLINE void add_part(const double *row, const double *centre, double factor, fm_group_sums to, int64_t k, int lanes,
                        extremes *seen) {
    fm_vector v = fm_load_part(row + k, lanes);
    seen->least = fm_lesser(seen->least, v), seen->spoilt = (fm_vector)((fm_bits)seen->spoilt | (fm_bits)(v - v));
    if (centre) v -= fm_load_part(centre + k, lanes);
    if (to.threshold == to.threshold) v = fm_select(v > to.threshold, fm_splat(1), fm_splat(0));
    fm_store_part(to.sums + k, fm_fma(v, fm_splat(factor), fm_load_part(to.sums + k, lanes)), lanes);
    if (to.squares) fm_store_part(to.squares + k, fm_fma(v * factor, v, fm_load_part(to.squares + k, lanes)), lanes);
}

double FM_LOOP(add_to_groups)(const fm_grouped_rows *rows, const fm_group_sums *sums) {
    fm_grouped_rows in = *rows;
    extremes seen = {.least = {0}};
    for (int64_t i = 0; i < in.count; i++) {
        int64_t place = in.groups ? in.groups[i] * in.columns : 0;
        fm_group_sums to = {sums->sums + place, sums->squares ? sums->squares + place : NULL, sums->threshold};
        const double *row = in.rows[i], *centre = in.centres ? centre_of(&in, i) : NULL;
        double factor = in.factors ? in.factors[i] : 1;
        FOR_EACH_VECTOR(in.columns, add_part(row, centre, factor, to, k, lanes, &seen));
    }
    return fm_sum_lanes(seen.spoilt) - fm_greatest_lane(-seen.least);
}

FM_INLINE void add_to_sum(const double *const *rows, const fm_vector *factors, int count, int64_t ahead, double *sum,
                          int64_t k, int lanes) {
    fm_vector v = fm_load_part(sum + k, lanes);
    FM_UNROLL
    for (int i = 0; i < count; i++) {
        __builtin_prefetch((const void *)((uintptr_t)(rows[i] + k) + (uintptr_t)ahead), 0, 2);
        v = fm_fma(fm_load_part(rows[i] + k, lanes), factors[i], v);
    }
    fm_store_part(sum + k, v, lanes);
}

FM_INLINE void add_some_rows(const fm_grouped_rows *in, int64_t first, int count, int64_t ahead, double *sum) {
    const double *rows[4];
    fm_vector factors[4];
    FM_UNROLL
    for (int i = 0; i < count; i++) rows[i] = in->rows[first + i], factors[i] = fm_splat(in->factors[first + i]);
    int64_t columns = in->columns;
    FOR_EACH_VECTOR(columns, add_to_sum(rows, factors, count, ahead, sum, k, lanes));
}

void FM_LOOP(add_scaled_rows)(const fm_grouped_rows *rows, int64_t ahead, double *sum) {
    int64_t i = 0;
    for (; i + 4 <= rows->count; i += 4) add_some_rows(rows, i, 4, ahead, sum);
    for (; i < rows->count; i++) add_some_rows(rows, i, 1, ahead, sum);
}

FM_INLINE void add_squares(fm_vector *sums, const double *const *rows, int count, const double *centre,
                           const double *scales, int64_t k, int lanes) {
    fm_vector from = fm_load_part(centre + k, lanes), scale = fm_load_part(scales + k, lanes);
    FM_UNROLL
    for (int i = 0; i < count; i++) {
        fm_vector v = (fm_load_part(rows[i] + k, lanes) - from) * scale;
        sums[i] = fm_fma(v, v, sums[i]);
    }
}

enum { HELD_VECTORS = 8 };

/* So many whole vectors, and then some lanes, stay in registers for the whole row. */
FM_INLINE void add_table_columns(const fm_row *row, const fm_real *table, int64_t stride, int vectors, int lanes,
                                 fm_real *sums) {
    fm_vector held[HELD_VECTORS] = {0}, last = {0};
    for (int32_t k = 0; k < row->length; k++) {
        const fm_real *entries = table + row->features[k] * stride;
        fm_vector value = fm_splat(row->values[k]);
        FM_UNROLL
        for (int v = 0; v < vectors; v++) held[v] = fm_fma(value, fm_load(entries + v * FM_LANES), held[v]);
        if (lanes) last = fm_fma(value, fm_load_first(entries + vectors * FM_LANES, lanes), last);
    }
    FM_UNROLL
    for (int v = 0; v < vectors; v++, sums += FM_LANES) fm_store(sums, fm_load(sums) + held[v]);
    if (lanes) fm_store_first(sums, fm_load_first(sums, lanes) + last, lanes);
}

void FM_LOOP(add_table_rows)(const fm_row *row, const fm_real *table, int64_t stride, int64_t width, fm_real *sums) {
    int64_t done = 0;
    for (; width - done >= HELD_VECTORS * FM_LANES; done += HELD_VECTORS * FM_LANES)
        add_table_columns(row, table + done, stride, HELD_VECTORS, 0, sums + done);
    FM_UNROLL
    for (int vectors = 0; vectors < HELD_VECTORS; vectors++)
        if (done < width && (width - done) / FM_LANES == vectors)
            add_table_columns(row, table + done, stride, vectors, (int)(width % FM_LANES), sums + done);
}

/* The rows share each load of the centre and the scales. */
FM_INLINE void measure_rows(const fm_tile *tile, const double *centres, int64_t first, int count) {
    int64_t depth = tile->depth;
    const double *const *rows = tile->a + first;
    for (int64_t j = 0; j < tile->columns; j++) {
        const double *centre = centres + j * depth, *scales = tile->b + j * tile->b_stride;
        fm_vector sums[FM_LANES] = {0};
        FOR_EACH_VECTOR(depth, add_squares(sums, rows, count, centre, scales, k, lanes));
        fm_vector totals = fm_fold_each(sums, false);
        for (int i = 0; i < count; i++) tile->c[(first + i) * tile->c_stride + j] = totals[i];
    }
}

void FM_LOOP(scaled_distances)(const fm_tile *tile, const double *centres) {
    int64_t first = 0;
    for (; first + FM_LANES <= tile->rows; first += FM_LANES) measure_rows(tile, centres, first, FM_LANES);
    for (; first < tile->rows; first++) measure_rows(tile, centres, first, 1);
}

fm_extent FM_LOOP(find_range)(const double *values, int64_t count) {
    fm_vector first = fm_splat(*values), low = first, high = first;
    fm_bits spoilt = {0};
    FOR_EACH_VECTOR(count, {
        fm_vector v = fm_select(fm_lane_numbers() < lanes, fm_load_part(values + k, lanes), first);
        low = fm_lesser(low, v);
        high = fm_greater(high, v);
        spoilt |= (fm_bits)(v - v);
    });
    return (fm_extent){fm_sum_lanes((fm_vector)spoilt) - fm_greatest_lane(-low), fm_greatest_lane(high)};
}

FM_INLINE void feed_back_part(double *row, int64_t stride, const double *coefficients, int64_t order, int lanes) {
    fm_vector own = fm_load(row), sum = own;
    for (int64_t j = order; j > 0; j--) sum = fm_fma(fm_splat(-coefficients[j - 1]), fm_load(row - j * stride), sum);
    fm_store(row, fm_select(fm_lane_numbers() < lanes, sum, own));
}

void FM_LOOP(feed_back_rows)(const fm_grid *rows, const double *coefficients, int64_t order) {
    fm_grid grid = *rows;
    for (int64_t i = 0; i < grid.rows; i++, grid.values += grid.stride)
        FOR_EACH_VECTOR(grid.columns, feed_back_part(grid.values + k, grid.stride, coefficients, order, lanes));
}

typedef struct {
    fm_vector weight_below, last_below, first_above;
} division;

FM_INLINE void divide(const double *values, const double *weights, double pivot, int lanes, division *sides) {
    fm_vector v = fm_load_part(values, lanes);
    fm_bits present = fm_lane_numbers() < lanes, below = (v <= pivot) & present;
    sides->weight_below += fm_select(below, fm_load_part(weights, lanes), fm_splat(0));
    sides->last_below = fm_greater(sides->last_below, fm_select(below, v, fm_splat(-INFINITY)));
    sides->first_above = fm_lesser(sides->first_above, fm_select(~below & present, v, fm_splat(INFINITY)));
}

/* Halves the range, and then draws its new end in to the nearest value. It moves nothing, unlike quickselect. */
double FM_LOOP(weighted_median)(const double *values, const double *weights, int64_t count, double half) {
    fm_extent range = FM_LOOP(find_range)(values, count);
    double low = range.low, high = range.high;
    while (low < high) {
        double middle = low / 2 + high / 2, pivot = middle < high && middle > low ? middle : low;
        division sides = {fm_splat(0), fm_splat(-INFINITY), fm_splat(INFINITY)};
        FOR_EACH_VECTOR(count, divide(values + k, weights + k, pivot, lanes, &sides));
        bool is_below = fm_sum_lanes(sides.weight_below) >= half;
        double last = fm_greatest_lane(sides.last_below), first = -fm_greatest_lane(-sides.first_above);
        low = is_below ? low : first, high = is_below ? last : high;
    }
    return high;
}
