/* Weighted sums of a few panel-wide rows: the tile product's twin for a sparse or scattered left operand. */
#include "compute/level.h"

enum { PANEL_VECTORS = FM_PANEL / FM_LANES, VECTORS = PANEL_VECTORS < 8 ? PANEL_VECTORS : 8 };

FM_INLINE void add_row(fm_vector *sums, int vectors, fm_real weight, const fm_real *row) {
    FM_UNROLL
    for (int v = 0; v < vectors; v++) sums[v] = fm_fma(fm_splat(weight), fm_load(row + v * FM_LANES), sums[v]);
}

FM_INLINE void store_sums(fm_real *out, const fm_vector *sums, int vectors) {
    FM_UNROLL
    for (int v = 0; v < vectors; v++) fm_store(out + v * FM_LANES, sums[v]);
}

/* Where a strip is only a few vectors wide, rows go in pairs so that their sums hide each other's latency. */
FM_INLINE void multiply_rows(const fm_row *rows, int count, int vectors, const fm_tile *strip, int64_t first) {
    const fm_real *b = strip->b;
    int64_t stride = strip->b_stride, shared = count == 2 ? fm_min(rows[0].length, rows[1].length) : 0;
    fm_vector sums[2][VECTORS];
    FM_UNROLL
    for (int i = 0; i < count; i++) {
        const fm_real *start = strip->accumulate ? strip->c + (first + i) * strip->c_stride : strip->bias;
        FM_UNROLL
        for (int v = 0; v < vectors; v++) sums[i][v] = start ? fm_load(start + v * FM_LANES) : fm_splat(0);
    }
    for (int64_t k = 0; k < shared; k++) {
        FM_UNROLL
        for (int i = 0; i < count; i++) add_row(sums[i], vectors, rows[i].values[k], b + rows[i].features[k] * stride);
    }
    FM_UNROLL
    for (int i = 0; i < count; i++) {
        for (int64_t k = shared; k < rows[i].length; k++)
            add_row(sums[i], vectors, rows[i].values[k], b + rows[i].features[k] * stride);
        store_sums(strip->c + (first + i) * strip->c_stride, sums[i], vectors);
    }
}

/* Counted in halvings, so that each width is a constant soon enough for the sums to stay in registers. */
FM_INLINE void multiply_strips(const fm_row *rows, fm_tile strip) {
    FM_UNROLL
    for (int halvings = 0; halvings < 4; halvings++) {
        int vectors = VECTORS >> halvings;
        for (int width = vectors * FM_LANES; width && strip.columns >= width; strip.columns -= width) {
            int64_t i = 0;
            for (; vectors < 8 && i + 2 <= strip.rows; i += 2) multiply_rows(rows + i, 2, vectors, &strip, i);
            for (; i < strip.rows; i++) multiply_rows(rows + i, 1, vectors, &strip, i);
            strip.b += width, strip.c += width;
            if (strip.bias) strip.bias += width;
        }
    }
}

/* With a whole panel's shape as constants, finding a row of it takes a shift, and not a multiplication. */
__attribute__((noinline)) static void multiply_panel(const fm_row *rows, const fm_tile *tile) {
    multiply_strips(rows, fm_panel_product(tile->b, tile->rows, tile->c));
}

void FM_LOOP(multiply_sparse)(const fm_row *rows, const fm_tile *tile) {
    bool whole = tile->columns == FM_PANEL && tile->b_stride == FM_PANEL && tile->c_stride == FM_PANEL;
    if (whole && !tile->bias && !tile->accumulate)
        multiply_panel(rows, tile);
    else
        multiply_strips(rows, *tile);
}

void FM_LOOP(add_weighted_rows)(const fm_real *const *rows, const fm_real *weights, int64_t count, int64_t offset,
                                int64_t columns, double *out) {
    for (int64_t column = 0; column < columns; column += VECTORS * FM_LANES) {
        fm_vector sums[VECTORS] = {0};
        for (int64_t i = 0; i < count; i++) add_row(sums, VECTORS, weights[i], rows[i] + offset + column);
        fm_real values[VECTORS * FM_LANES];
        store_sums(values, sums, VECTORS);
        for (int j = 0; j < VECTORS * FM_LANES; j++) out[column + j] += values[j];
    }
}

void FM_LOOP(add_to_lanes)(const fm_real *restrict tile, int64_t count, const fm_real *restrict weights,
                           fm_real *restrict lanes) {
    for (int64_t i = 0; i < count; i++, tile += FM_PANEL, lanes += FM_SUM_LANES) {
        FM_UNROLL
        for (int lane = 0; lane < FM_SUM_LANES; lane += FM_LANES) {
            fm_vector sum = fm_load(lanes + lane);
            FM_UNROLL
            for (int j = lane; j < FM_PANEL; j += FM_SUM_LANES)
                sum = fm_fma(fm_load(tile + j), fm_load(weights + j), sum);
            fm_store(lanes + lane, sum);
        }
    }
}
