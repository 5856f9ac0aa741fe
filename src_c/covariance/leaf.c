/* One leaf's values between some rows and a panel. */
#include <string.h>

#include "covariance/leaf.h"

void fm_leaf_pack(const fm_leaf *leaf, const fm_row *rows, int64_t count, fm_real *out) {
    for (int64_t j = 0; j < FM_PANEL; j++) out[j] = j < count ? rows[j].squared_norm : 0;
    fm_real *lines = out + FM_PANEL;
    if (leaf->form == FM_DENSE_ROWS) {
        const fm_real *values[FM_PANEL];
        for (int64_t j = 0; j < count; j++) values[j] = rows[j].values;
        fm_compute()->pack_panel(values, count, leaf->depth, lines);
        return;
    }
    memset(lines, 0, (size_t)(leaf->depth * FM_PANEL) * sizeof *lines);
    for (int64_t j = 0; j < count; j++)
        for (int64_t k = 0; k < rows[j].length; k++)
            lines[(rows[j].features ? rows[j].features[k] : k) * FM_PANEL + j] = rows[j].values[k];
}

static void measure_dense(const fm_leaf *leaf, const fm_row *rows, int64_t count, const fm_leaf_panel *panel, bool far,
                          fm_real *tile) {
    const fm_real *values[FM_TILE_HEIGHT];
    for (int64_t i = 0; i < count; i++) values[i] = rows[i].values;
    const fm_compute_table *compute = fm_compute();
    void (*loop)(const fm_tile *) = !far                                  ? compute->multiply
                                    : leaf->term->measure == FM_MANHATTAN ? compute->manhattan_distances
                                                                          : compute->squared_distances;
    loop(&(fm_tile){.a = values, .a_step = 1, .b = panel->values, .b_stride = FM_PANEL, .c = tile,
                    .c_stride = FM_PANEL, .rows = count, .columns = FM_PANEL, .depth = leaf->depth});
}

/* For rows that are all far, or all near. */
static void measure_run(const fm_leaf *leaf, const fm_row *rows, int64_t count, const fm_leaf_panel *panel,
                        const int *self, fm_real *tile) {
    bool far = fm_row_is_far(leaf, rows);
    if (!rows->features)
        measure_dense(leaf, rows, count, panel, far, tile);
    else if (leaf->form == FM_SPARSE_ROWS)
        fm_compute()->multiply_sparse(rows, count, panel->values, tile);
    else if (far)
        fm_wide_differences(leaf->term->measure, rows, count, panel, tile);
    else
        fm_wide_multiply(rows, count, panel, tile);

    bool from_products = !far && leaf->term->measure != FM_DOT;
    for (int64_t i = 0; from_products && i < count; i++)
        if (self[i] >= 0) tile[i * FM_PANEL + self[i]] = rows[i].squared_norm; /* so that the distance is exactly 0 */
    fm_compute()->apply_profile(&leaf->term->profile, tile, count, rows, from_products ? panel->norms : NULL);
}

void fm_leaf_measure(const fm_leaf *leaf, const fm_row *rows, int64_t count, const fm_leaf_panel *panel,
                     const int *self, fm_real *tile) {
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && fm_row_is_far(leaf, &rows[end]) == fm_row_is_far(leaf, &rows[first])) end++;
        measure_run(leaf, rows + first, end - first, panel, self + first, tile + first * FM_PANEL);
    }
}
