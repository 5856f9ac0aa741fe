/* The two steps of a Cholesky factorisation that are not products. Each works on one square block. */
#include "compute/level.h"

enum { SOLVED_ROWS = 4, STRIP_COLUMNS = FM_TILE_VECTORS * FM_LANES };

#define FOR_EACH_VECTOR                                                                                                \
    FM_UNROLL                                                                                                          \
    for (int v = 0; v < width; v++)

/* Takes the rows above out of row i, in some vectors from column j. */
FM_INLINE void reduce_strip(fm_real *block, int64_t i, int64_t j, int width) {
    fm_vector sums[FM_TILE_VECTORS];
    fm_real *row = block + i * FM_PANEL + j;
    FOR_EACH_VECTOR sums[v] = fm_load(row + v * FM_LANES);
    for (int64_t k = 0; k < i; k++, block += FM_PANEL)
        FOR_EACH_VECTOR sums[v] = fm_fma(-fm_splat(block[i]), fm_load(block + j + v * FM_LANES), sums[v]);
    FOR_EACH_VECTOR fm_store(row + v * FM_LANES, sums[v]);
}

int64_t FM_LOOP(factorise_block)(fm_real *block, int64_t size) {
    for (int64_t i = 0; i < size; i++) {
        /* A whole strip takes no longer than one vector, which waits for each addition. */
        int64_t first = i / STRIP_COLUMNS * STRIP_COLUMNS;
        for (int64_t j = first; j < size; j += STRIP_COLUMNS) reduce_strip(block, i, j, FM_TILE_VECTORS);
        fm_real *row = block + i * FM_PANEL, pivot = row[i];
        if (!(pivot > 0 && pivot < INFINITY)) return i;
        fm_real root = FM_BY_PRECISION(sqrtf, sqrt)(pivot), inverse = 1 / root;
        for (int64_t j = first; j < size; j += FM_LANES) {
            fm_bits column = fm_lane_numbers() + (fm_lane_bits)(j - i);
            fm_vector diagonal = fm_select(column == 0, fm_splat(root), fm_splat(0));
            fm_store(row + j, fm_select(column > 0, fm_load(row + j) * inverse, diagonal));
        }
    }
    return size;
}

/* A strip of no vectors is one column. */
FM_INLINE fm_vector load_unknowns(const fm_real *from, int v, int vectors) {
    return vectors ? fm_load(from + v * FM_LANES) : fm_splat(*from);
}

FM_INLINE void solve_rows(fm_substitution s, int64_t first, int rows, int vectors) {
    int width = vectors ? vectors : 1;
    const fm_real *coefficients = s.coefficients + first * s.equation_step, *known = s.unknowns;
    fm_vector sums[SOLVED_ROWS][FM_TILE_VECTORS];
    FM_UNROLL
    for (int i = 0; i < rows; i++)
        FOR_EACH_VECTOR sums[i][v] = load_unknowns(s.unknowns + (first + i) * s.stride, v, vectors);
    for (int64_t k = 0; k < first; k++, coefficients += s.unknown_step, known += s.stride) {
        FM_UNROLL
        for (int i = 0; i < rows; i++)
            FOR_EACH_VECTOR sums[i][v] =
                fm_fma(-fm_splat(coefficients[i * s.equation_step]), load_unknowns(known, v, vectors), sums[i][v]);
    }
    FM_UNROLL
    for (int k = 0; k < rows; k++, coefficients += s.unknown_step) {
        fm_real *out = s.unknowns + (first + k) * s.stride, inverse = 1 / coefficients[k * s.equation_step];
        FOR_EACH_VECTOR sums[k][v] *= inverse;
        if (vectors) {
            FOR_EACH_VECTOR fm_store(out + v * FM_LANES, sums[k][v]);
        } else {
            *out = sums[k][0][0];
        }
        FM_UNROLL
        for (int i = 0; i < rows; i++)
            if (i > k)
                FOR_EACH_VECTOR sums[i][v] =
                    fm_fma(-fm_splat(coefficients[i * s.equation_step]), sums[k][v], sums[i][v]);
    }
}

FM_INLINE void solve_strip(fm_substitution s, int vectors) {
    int64_t row = 0;
    for (; row + SOLVED_ROWS <= s.size; row += SOLVED_ROWS) solve_rows(s, row, SOLVED_ROWS, vectors);
    for (; row < s.size; row++) solve_rows(s, row, 1, vectors);
}

void FM_LOOP(substitute)(const fm_substitution *system) {
    fm_substitution s = *system;
    if (s.columns == 1) solve_strip(s, 0);
    for (; s.columns >= STRIP_COLUMNS; s.columns -= STRIP_COLUMNS, s.unknowns += STRIP_COLUMNS)
        solve_strip(s, FM_TILE_VECTORS);
    for (; s.columns >= FM_LANES; s.columns -= FM_LANES, s.unknowns += FM_LANES) solve_strip(s, 1);
}
