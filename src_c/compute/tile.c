/* The register-blocked tile product. One body, inlined with constant shapes, gives every variant. */
#include "compute/level.h"

typedef enum { PRODUCT, SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE } combination;

/* A tile one vector wide takes more rows, so that it still has enough independent sums to hide the FMA's latency. */
enum { TILE_COLUMNS = FM_TILE_VECTORS * FM_LANES, THIN_TILE_ROWS = 8 };

typedef struct {
    combination combine;
    int vectors;
    bool ragged; /* the last vector is only partly inside the tile */
} strip_shape;

FM_INLINE fm_vector combine(combination how, fm_vector a, fm_vector b, fm_vector sum) {
    if (how == PRODUCT) return fm_fma(a, b, sum);
    return how == SQUARED_DIFFERENCE ? fm_fma(a - b, a - b, sum) : sum + fm_abs(a - b);
}

FM_INLINE fm_vector load_part(const fm_real *from, int v, strip_shape shape, int last_lanes) {
    from += v * FM_LANES;
    return shape.ragged && v == shape.vectors - 1 ? fm_load_first(from, last_lanes) : fm_load(from);
}

FM_INLINE void run_registers(const fm_tile *tile, int64_t row, int64_t column, int rows, strip_shape shape) {
    int last_lanes = shape.ragged ? (int)(tile->columns - column) - (shape.vectors - 1) * FM_LANES : FM_LANES;
    int64_t a_step = tile->a_step, b_stride = tile->b_stride, c_stride = tile->c_stride;
    const fm_real *a[THIN_TILE_ROWS], *b = tile->b + column;
    fm_real *c = tile->c + row * c_stride + column;
    fm_vector sums[THIN_TILE_ROWS][FM_TILE_VECTORS];

    FM_UNROLL
    for (int i = 0; i < rows; i++) {
        a[i] = tile->a[row + i];
        FM_UNROLL
        for (int v = 0; v < shape.vectors; v++)
            sums[i][v] = tile->accumulate ? load_part(c + i * c_stride, v, shape, last_lanes) : fm_splat(0);
    }
    for (int64_t left = tile->depth, at = 0; left > 0; left--, at += a_step, b += b_stride) {
        fm_vector right[FM_TILE_VECTORS];
        FM_UNROLL
        for (int v = 0; v < shape.vectors; v++) right[v] = load_part(b, v, shape, last_lanes);
        FM_UNROLL
        for (int i = 0; i < rows; i++) {
            fm_vector value = fm_splat(a[i][at]);
            FM_UNROLL
            for (int v = 0; v < shape.vectors; v++) sums[i][v] = combine(shape.combine, value, right[v], sums[i][v]);
        }
    }
    FM_UNROLL
    for (int i = 0; i < rows; i++) {
        FM_UNROLL
        for (int v = 0; v < shape.vectors; v++)
            if (shape.ragged && v == shape.vectors - 1)
                fm_store_first(c + i * c_stride + v * FM_LANES, sums[i][v], last_lanes);
            else
                fm_store(c + i * c_stride + v * FM_LANES, sums[i][v]);
    }
}

FM_INLINE void run_strip(const fm_tile *tile, int64_t column, strip_shape shape) {
    /* A difference needs a register of its own. */
    int rows = shape.combine != PRODUCT ? 4 : shape.vectors == 1 ? THIN_TILE_ROWS : FM_TILE_ROWS;
    int64_t row = 0;
    for (; row + rows <= tile->rows; row += rows) run_registers(tile, row, column, rows, shape);
    if (rows > 4 && row + 4 <= tile->rows) run_registers(tile, row, column, 4, shape), row += 4;
    if (row + 2 <= tile->rows) run_registers(tile, row, column, 2, shape), row += 2;
    if (row < tile->rows) run_registers(tile, row, column, 1, shape);
}

FM_INLINE int64_t run_whole_strips(const fm_tile *tile, combination how) {
    int64_t column = 0;
    for (; column + TILE_COLUMNS <= tile->columns; column += TILE_COLUMNS)
        run_strip(tile, column, (strip_shape){how, FM_TILE_VECTORS, false});
    return column;
}

void FM_LOOP(multiply)(const fm_tile *tile) {
    int64_t column = run_whole_strips(tile, PRODUCT);
    int64_t vectors_left = fm_ceil_divide(tile->columns - column, FM_LANES);
    FM_UNROLL
    for (int vectors = 1; vectors <= FM_TILE_VECTORS; vectors++)
        if (vectors == vectors_left) run_strip(tile, column, (strip_shape){PRODUCT, vectors, true});
}

void FM_LOOP(squared_distances)(const fm_tile *tile) { run_whole_strips(tile, SQUARED_DIFFERENCE); }

void FM_LOOP(manhattan_distances)(const fm_tile *tile) { run_whole_strips(tile, ABSOLUTE_DIFFERENCE); }

/* Sums each vector's lanes, folding two vectors into one for as long as there are two. */
FM_INLINE void sum_each(fm_vector *vectors, int count, fm_real *sums) {
    int left = count;
    FM_UNROLL
    for (int lanes = FM_LANES; lanes > 1; lanes /= 2) {
        int half = left / 2;
        left -= half;
        FM_UNROLL
        for (int i = 0; i < left; i++)
            vectors[i] = fm_zip_low(vectors[i], vectors[i + half]) + fm_zip_high(vectors[i], vectors[i + half]);
    }
    FM_UNROLL
    for (int i = 0; i < count; i++) sums[i] = vectors[i % left][i / left * (FM_LANES * left / count)];
}

FM_INLINE void dot_rows(const fm_tile *tile, int64_t row, int rows) {
    const fm_real *const *a = tile->a + row;
    for (int64_t column = 0; column < tile->columns; column++) {
        const fm_real *b = tile->b + column * tile->b_stride;
        fm_vector partial[THIN_TILE_ROWS];
        int64_t k = tile->depth % FM_LANES;
        FM_UNROLL
        for (int i = 0; i < rows; i++)
            partial[i] = k ? fm_load_first(a[i], (int)k) * fm_load_first(b, (int)k) : fm_splat(0);
        for (; k < tile->depth; k += FM_LANES) {
            FM_UNROLL
            for (int i = 0; i < rows; i++) partial[i] = fm_fma(fm_load(a[i] + k), fm_load(b + k), partial[i]);
        }
        fm_real sums[THIN_TILE_ROWS], *c = tile->c + row * tile->c_stride + column;
        sum_each(partial, rows, sums);
        if (tile->c_stride == 1)
            memcpy(c, sums, (size_t)rows * sizeof *c);
        else
            for (int i = 0; i < rows; i++) c[i * tile->c_stride] = sums[i];
    }
}

void FM_LOOP(multiply_transposed)(const fm_tile *tile) {
    int64_t row = 0;
    for (; row + THIN_TILE_ROWS <= tile->rows; row += THIN_TILE_ROWS) dot_rows(tile, row, THIN_TILE_ROWS);
    for (; row < tile->rows; row++) dot_rows(tile, row, 1);
}
