/* Leaves on sparse rows with very many columns, such as text. */
#include "covariance/leaf.h"

/* Hash slots for each stored value, at least. So few are taken that a search nearly always ends at the first. */
enum { SLOTS_FOR_EACH_VALUE = 4, FEWEST_HASH_BITS = 13 };

/* The slot that holds the feature's line, or else the empty one where it would go. */
static int32_t *find_slot(const fm_leaf_panel *panel, int32_t feature) {
    uint64_t slot = (uint64_t)feature * UINT64_C(0x9e3779b97f4a7c15) >> (64 - panel->hash_bits);
    while ((panel->lines[slot] != 0) & (panel->features[panel->lines[slot]] != feature))
        slot = (slot + 1) & ((UINT64_C(1) << panel->hash_bits) - 1);
    return &panel->lines[slot];
}

fm_leaf_panel fm_wide_panel_view(const fm_row *rows, int64_t count, fm_arena *arena) {
    fm_real *norms = FM_TAKE_ZEROED(arena, fm_real, FM_PANEL);
    for (int64_t j = 0; norms && j < count; j++) norms[j] = rows[j].squared_norm;
    return (fm_leaf_panel){.norms = norms, .rows = rows, .row_count = count};
}

fm_leaf_panel fm_wide_panel_pack(const fm_row *rows, int64_t count, fm_arena *arena) {
    int64_t room = 2;
    for (int64_t j = 0; j < count; j++) room += rows[j].length;
    fm_leaf_panel panel = fm_wide_panel_view(rows, count, arena);
    panel.hash_bits = FEWEST_HASH_BITS;
    while (INT64_C(1) << panel.hash_bits < SLOTS_FOR_EACH_VALUE * room) panel.hash_bits++;
    panel.lines = FM_TAKE_ZEROED(arena, int32_t, INT64_C(1) << panel.hash_bits);
    panel.features = FM_TAKE(arena, int32_t, room);
    panel.shared_values = FM_TAKE(arena, fm_real, room), panel.shared_lines = FM_TAKE(arena, int32_t, room);
    if (arena->failed) return panel;

    int32_t next_line = 1, *line_of_value = panel.shared_lines;
    panel.features[0] = -1;
    for (int64_t j = 0; j < count; j++)
        for (int64_t k = 0, length = rows[j].length; k < length; k++) {
            int32_t *slot = find_slot(&panel, rows[j].features[k]), is_new = *slot == 0;
            panel.features[next_line] = rows[j].features[k];
            *line_of_value++ = *slot += is_new * next_line;
            next_line += is_new;
        }
    fm_real *values = FM_TAKE_ZEROED(arena, fm_real, next_line * FM_PANEL);
    line_of_value = panel.shared_lines;
    for (int64_t j = 0; values && j < count; j++)
        for (int32_t k = 0; k < rows[j].length; k++) values[*line_of_value++ * FM_PANEL + j] = rows[j].values[k];
    panel.values = values;
    return panel;
}

static void multiply_row(fm_row row, fm_leaf_panel panel, fm_real *products) {
    int32_t shared = 0;
    for (int32_t k = 0; k < row.length; k++) {
        int32_t line = *find_slot(&panel, row.features[k]);
        panel.shared_lines[shared] = line, panel.shared_values[shared] = row.values[k];
        shared += line != 0;
    }
    fm_tile product = fm_panel_product(panel.values, 1, products);
    fm_compute()->multiply_sparse(&(fm_row){panel.shared_values, panel.shared_lines, shared, 0}, &product);
}

void fm_wide_multiply(const fm_leaf_rows *left, int64_t first, int64_t count, const fm_leaf_panel *right,
                      fm_real *tile) {
    if (!left->packed.values) {
        for (int64_t i = 0; i < count; i++) multiply_row(left->rows[first + i], *right, tile + i * FM_PANEL);
        return;
    }
    for (int64_t j = 0; j < FM_PANEL; j++) {
        fm_real products[FM_PANEL];
        multiply_row(j < right->row_count ? right->rows[j] : (fm_row){0}, left->packed, products);
        for (int64_t i = 0; i < count; i++) tile[i * FM_PANEL + j] = products[first + i];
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
