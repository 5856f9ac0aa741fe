/* Leaves on sparse rows with very many columns, such as text. */
#include <string.h>

#include "covariance/leaf.h"

/* A row is matched against a panel's features in pieces of this many values. */
enum { PIECE = 1024 };

/* `lines` is never cleared, which would cost more than the panel: `features` tells its true entries from the rest. */
static bool has_line(const fm_leaf_panel *panel, int32_t feature) {
    uint32_t line = (uint32_t)panel->lines[feature], count = (uint32_t)panel->line_count;
    return panel->features[line < count ? line : count] == feature;
}

fm_leaf_panel fm_wide_panel_pack(const fm_leaf *leaf, const fm_row *rows, int64_t count, fm_arena *arena) {
    int64_t stored = 0;
    for (int64_t j = 0; j < count; j++) stored += rows[j].length;
    fm_leaf_panel panel = {.rows = rows,
                           .row_count = (int32_t)count,
                           .lines = FM_TAKE(arena, int32_t, leaf->depth),
                           .features = FM_TAKE(arena, int32_t, stored + 1)};
    fm_real *norms = FM_TAKE_ZEROED(arena, fm_real, FM_PANEL);
    if (arena->failed) return panel;

    panel.features[0] = -1;
    for (int64_t j = 0; j < count; j++)
        for (int32_t k = 0; k < rows[j].length; k++) {
            int32_t feature = rows[j].features[k];
            bool known = has_line(&panel, feature);
            panel.lines[feature] = known ? panel.lines[feature] : panel.line_count;
            panel.features[panel.line_count] = feature;
            panel.line_count += !known;
            panel.features[panel.line_count] = -1;
        }
    fm_real *values = FM_TAKE_ZEROED(arena, fm_real, panel.line_count * FM_PANEL);
    for (int64_t j = 0; values && j < count; j++) {
        norms[j] = rows[j].squared_norm;
        for (int32_t k = 0; k < rows[j].length; k++)
            values[panel.lines[rows[j].features[k]] * FM_PANEL + j] = rows[j].values[k];
    }
    panel.norms = norms, panel.values = values;
    return panel;
}

void fm_wide_multiply(const fm_row *rows, int64_t count, const fm_leaf_panel *panel, fm_real *tile) {
    for (int64_t i = 0; i < count; i++, tile += FM_PANEL) {
        memset(tile, 0, FM_PANEL * sizeof *tile);
        for (int64_t first = 0; first < rows[i].length; first += PIECE) {
            fm_real values[PIECE], products[FM_PANEL];
            int32_t lines[PIECE], shared = 0;
            for (int64_t k = first; k < fm_min(rows[i].length, first + PIECE); k++) {
                values[shared] = rows[i].values[k];
                lines[shared] = panel->lines[rows[i].features[k]];
                shared += has_line(panel, rows[i].features[k]);
            }
            fm_compute()->multiply_sparse(&(fm_row){values, lines, shared, 0}, 1, panel->values, products);
            for (int64_t j = 0; j < FM_PANEL; j++) tile[j] += products[j];
        }
    }
}

static double distance(fm_measure measure, const fm_row *a, const fm_row *b) {
    double sum = 0;
    for (int32_t i = 0, j = 0; i < a->length || j < b->length;) {
        int32_t in_a = i < a->length ? a->features[i] : INT32_MAX, in_b = j < b->length ? b->features[j] : INT32_MAX;
        double difference = (in_a <= in_b ? (double)a->values[i++] : 0) - (in_b <= in_a ? b->values[j++] : 0);
        sum += measure == FM_MANHATTAN ? fabs(difference) : difference * difference;
    }
    return sum;
}

void fm_wide_differences(fm_measure measure, const fm_row *rows, int64_t count, const fm_leaf_panel *panel,
                         fm_real *tile) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < FM_PANEL; j++)
            tile[i * FM_PANEL + j] = j < panel->row_count ? (fm_real)distance(measure, &rows[i], &panel->rows[j]) : 0;
}
