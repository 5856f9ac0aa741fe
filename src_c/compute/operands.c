/* Arithmetic on tiles of kernel values, and the sums that carry a gradient from them to the features. */
#include "compute/level.h"

void FM_LOOP(multiply_add)(fm_operand a, fm_operand b, fm_operand c, int64_t rows, fm_real *out) {
    for (; rows > 0; rows--, a.values += a.stride, b.values += b.stride, c.values += c.stride, out += FM_PANEL) {
        FM_UNROLL
        for (int j = 0; j < FM_PANEL; j += FM_LANES)
            fm_store(out + j, fm_fma(fm_load(a.values + j), fm_load(b.values + j), fm_load(c.values + j)));
    }
}

/* As many vectors of sums as hide an addition's latency. */
enum { CHAINS = 4 };

FM_INLINE fm_real total(const fm_vector sums[CHAINS]) {
    return fm_sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

double FM_LOOP(sum_tile)(const fm_real *tile, int64_t rows) {
    fm_vector sums[CHAINS] = {0};
    for (int64_t at = 0; at < rows * FM_PANEL; at += CHAINS * FM_LANES) {
        FM_UNROLL
        for (int v = 0; v < CHAINS; v++) sums[v] += fm_load(tile + at + v * FM_LANES);
    }
    return total(sums);
}

FM_INLINE fm_vector compare(fm_comparison kind, fm_vector x, fm_vector z) {
    switch (kind) {
    case FM_SQUARED_DIFFERENCE: return (x - z) * (x - z);
    case FM_DIFFERENCE: return x - z;
    case FM_SIGN_OF_DIFFERENCE: return fm_where_positive(x - z, fm_splat(1)) - fm_where_positive(z - x, fm_splat(1));
    case FM_RIGHT_VALUE: return z;
    }
    __builtin_unreachable();
}

FM_INLINE void weigh(fm_comparison kind, fm_weighing w) {
    for (int64_t k = 0; k < w.depth; k++, w.panel += FM_PANEL) {
        fm_vector sums[CHAINS] = {0};
        for (int64_t i = 0; i < w.count; i++) {
            FM_UNROLL
            for (int v = 0; v < FM_PANEL / FM_LANES; v++) {
                fm_vector compared = compare(kind, fm_splat(w.rows[i][k]), fm_load(w.panel + v * FM_LANES));
                sums[v % CHAINS] = fm_fma(fm_load(w.weights + i * FM_PANEL + v * FM_LANES), compared, sums[v % CHAINS]);
            }
        }
        w.out[k] = total(sums);
    }
}

#define CASE(kind)                                                                                                     \
    case kind: weigh(kind, *weighing); break

void FM_LOOP(weigh_features)(fm_comparison kind, const fm_weighing *weighing) {
    switch (kind) {
        CASE(FM_SQUARED_DIFFERENCE);
        CASE(FM_DIFFERENCE);
        CASE(FM_SIGN_OF_DIFFERENCE);
        CASE(FM_RIGHT_VALUE);
    }
}

void FM_LOOP(scale_tile)(const fm_real *tile, const fm_real *row_scales, const fm_real *column_scales, int64_t rows,
                         fm_real *out) {
    for (int64_t i = 0; i < rows; i++, tile += FM_PANEL, out += FM_PANEL) {
        FM_UNROLL
        for (int j = 0; j < FM_PANEL; j += FM_LANES) {
            fm_vector scaled = fm_load(tile + j) * row_scales[i];
            fm_store(out + j, column_scales ? scaled * fm_load(column_scales + j) : scaled);
        }
    }
}

void FM_LOOP(sum_squares)(const fm_real *values, int64_t rows, int64_t columns, fm_real *out) {
    fm_vector sums[FM_PANEL / FM_LANES] = {0};
    if (columns == 1)
        for (int64_t i = 0; i < rows; i++) sums[0] = fm_fma(fm_splat(values[i]), fm_splat(values[i]), sums[0]);
    for (int64_t i = 0; columns > 1 && i < rows; i++, values += FM_PANEL) {
        FM_UNROLL
        for (int v = 0; v < FM_PANEL / FM_LANES; v++)
            sums[v] = fm_fma(fm_load(values + v * FM_LANES), fm_load(values + v * FM_LANES), sums[v]);
    }
    FM_UNROLL
    for (int v = 0; v < FM_PANEL / FM_LANES; v++) fm_store(out + v * FM_LANES, sums[v]);
}
