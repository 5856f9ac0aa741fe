/* One leaf's values between some rows and a panel. */
#include <string.h>

#include "covariance/leaf.h"

void fm_leaf_pack(const fm_leaf *leaf, const fm_row *rows, int64_t count, fm_real *out) {
    for (int64_t j = 0; j < FM_PANEL; j++) out[j] = j < count ? rows[j].squared_norm : 0;
    fm_real *lines = out + FM_PANEL;
    if (leaf->form == FM_DENSE_ROWS) {
        const fm_real *values[FM_PANEL];
        for (int64_t j = 0; j < count; j++) values[j] = rows[j].values;
        fm_pack_panel(values, count, leaf->depth, lines);
        return;
    }
    memset(lines, 0, (size_t)(leaf->depth * FM_PANEL) * sizeof *lines);
    for (int64_t j = 0; j < count; j++) {
        fm_row row = rows[j];
        if (row.features)
            for (int64_t k = 0; k < row.length; k++) lines[row.features[k] * FM_PANEL + j] = row.values[k];
        else
            for (int64_t k = 0; k < row.length; k++) lines[k * FM_PANEL + j] = row.values[k];
    }
}

fm_leaf_rows fm_leaf_prepare(const fm_leaf *leaf, const fm_row *rows, int64_t count, fm_arena *arena) {
    fm_leaf_rows left = {rows, FM_TAKE(arena, const fm_real *, count), .run_ends = FM_TAKE(arena, int64_t, count)};
    if (leaf->form == FM_WIDE_ROWS && count <= FM_PANEL) left.packed = fm_wide_panel_pack(rows, count, arena);
    for (int64_t i = count - 1, end = count; i >= 0 && !arena->failed; i--) {
        if (fm_row_is_far(leaf, &rows[i]) != fm_row_is_far(leaf, &rows[end - 1])) end = i + 1;
        left.values[i] = rows[i].values, left.run_ends[i] = end;
    }
    return left;
}

/* Products of a run of near rows, or distances of a run of far ones. */
static void measure_run(const fm_leaf *leaf, const fm_leaf_rows *left, int64_t first, int64_t count,
                        const fm_leaf_panel *panel, fm_real *tile) {
    const fm_compute_table *compute = fm_compute();
    const fm_row *rows = left->rows + first;
    bool far = fm_row_is_far(leaf, rows);
    fm_tile product = fm_panel_product(panel->values, count, tile);
    if (!rows->features) {
        void (*loop)(const fm_tile *) = !far                                  ? compute->multiply
                                        : leaf->term->measure == FM_MANHATTAN ? compute->manhattan_distances
                                                                              : compute->squared_distances;
        product.a = left->values + first, product.depth = leaf->depth;
        loop(&product);
    } else if (leaf->form == FM_SPARSE_ROWS) {
        compute->multiply_sparse(rows, &product);
    } else if (far) {
        fm_wide_differences(leaf->term->measure, rows, count, panel, tile);
    } else {
        fm_wide_multiply(left, first, count, panel, tile);
    }
}

void fm_leaf_measure(const fm_leaf *leaf, const fm_leaf_rows *left, int64_t first, int64_t count,
                     const fm_leaf_panel *panel, const fm_self *selves, fm_real *tile, fm_real *measures) {
    const fm_row *rows = left->rows + first;
    for (int64_t i = 0, end; i < count; i = end) {
        end = fm_min(count, left->run_ends[first + i] - first);
        measure_run(leaf, left, first + i, end - i, panel, tile + i * FM_PANEL);
        if (measures)
            memcpy(measures + i * FM_PANEL, tile + i * FM_PANEL, (size_t)((end - i) * FM_PANEL) * sizeof *tile);
        bool from_products = leaf->term->measure != FM_DOT && !fm_row_is_far(leaf, &rows[i]);
        /* A point's distance to itself comes out exactly 0 if its product is taken to be its norm. */
        for (; selves->row >= 0 && selves->row < end; selves++)
            if (from_products) tile[selves->row * FM_PANEL + selves->column] = rows[selves->row].squared_norm;
        fm_compute()->apply_profile(&leaf->term->profile, tile + i * FM_PANEL, end - i, rows + i,
                                    from_products ? panel->norms : NULL);
    }
}
