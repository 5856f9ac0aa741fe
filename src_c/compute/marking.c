/* Finds the few entries of a tile that are worth a closer look. */
#include "compute/level.h"

int64_t FM_LOOP(mark_at_most)(const fm_real *tile, int64_t rows, const fm_real *limits, fm_marked_row *marked) {
    int64_t count = 0;
    for (int64_t i = 0; i < rows; i++) {
        const fm_real *row = tile + i * FM_PANEL;
        fm_vector least[2] = {fm_load(row), fm_load(row + FM_LANES)};
        FM_UNROLL
        for (int v = 2; v < FM_PANEL / FM_LANES; v++)
            least[v % 2] = fm_lesser(least[v % 2], fm_load(row + v * FM_LANES));
        marked[count].row = i, count += fm_lanes_at_most(fm_lesser(least[0], least[1]), limits[i]) != 0;
    }
    for (fm_marked_row *each = marked; each < marked + count; each++) {
        uint64_t columns = 0;
        FM_UNROLL
        for (int j = 0; j < FM_PANEL; j += FM_LANES)
            columns |= (uint64_t)fm_lanes_at_most(fm_load(tile + each->row * FM_PANEL + j), limits[each->row]) << j;
        each->columns = columns;
    }
    return count;
}

FM_INLINE void measure_boxes(const fm_real *boxes, const fm_real *row, int64_t features, bool is_manhattan,
                             fm_real *out) {
    enum { VECTORS = FM_PANEL / FM_LANES < 8 ? FM_PANEL / FM_LANES : 8 };
    for (int64_t first = 0; first < FM_PANEL; first += VECTORS * FM_LANES) {
        fm_vector sums[VECTORS] = {0};
        for (int64_t k = 0; k < features; k++) {
            const fm_real *lows = boxes + 2 * k * FM_PANEL + first;
            fm_vector x = fm_splat(row[k]);
            FM_UNROLL
            for (int v = 0; v < VECTORS; v++) {
                fm_vector gap =
                    x - fm_lesser(fm_greater(x, fm_load(lows + v * FM_LANES)), fm_load(lows + FM_PANEL + v * FM_LANES));
                sums[v] = is_manhattan ? sums[v] + fm_abs(gap) : fm_fma(gap, gap, sums[v]);
            }
        }
        FM_UNROLL
        for (int v = 0; v < VECTORS; v++) fm_store(out + first + v * FM_LANES, is_manhattan ? sums[v] : sums[v] / 2);
    }
}

void FM_LOOP(box_distances)(const fm_real *boxes, const fm_real *row, int64_t features, bool is_manhattan,
                            fm_real *out) {
    is_manhattan ? measure_boxes(boxes, row, features, true, out) : measure_boxes(boxes, row, features, false, out);
}

uint32_t FM_LOOP(find_lesser_ratios)(const fm_real *tile, int64_t rows, const fm_real *row_terms,
                                     const fm_real *column_terms, const fm_real *limits) {
    uint32_t found = 0;
    for (int64_t i = 0; i < rows; i++, tile += FM_PANEL) {
        fm_vector least = fm_splat(INFINITY),
                  limit = fm_splat((fm_real)fm_smaller(limits[i], FM_BY_PRECISION(1e30, 1e300)) * (1 + 4 * FM_EPSILON));
        FM_UNROLL
        for (int j = 0; j < FM_PANEL; j += FM_LANES)
            least = fm_lesser(least, fm_load(tile + j) - limit * (fm_load(column_terms + j) + row_terms[i]));
        found |= (uint32_t)(fm_lanes_at_most(least, 0) != 0) << i;
    }
    return found;
}

fm_real FM_LOOP(keep_lesser)(fm_real *kept, const fm_real *values, int64_t count) {
    fm_vector least[2] = {fm_splat(INFINITY), fm_splat(INFINITY)};
    for (int64_t at = 0; at < count;) {
        FM_UNROLL
        for (int half = 0; half < 2; half++, at += FM_LANES) {
            fm_vector v = fm_load(values + at);
            if (kept) fm_store(kept + at, v = fm_lesser(v, fm_load(kept + at)));
            least[half] = fm_lesser(least[half], v);
        }
    }
    return -fm_greatest_lane(-fm_lesser(least[0], least[1]));
}
