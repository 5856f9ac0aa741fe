/* Walks a block tile by tile, and runs the kernel's terms on a stack of tiles. */
#include <string.h>

#include "covariance/leaf.h"

enum {
    TILE_SIZE = FM_TILE_HEIGHT * FM_PANEL,
    CALLBACK_VALUES = 1 << 19, /* asked for at once: enough to hide the cost of a call */
};

typedef struct {
    const fm_evaluator *evaluator;
    const fm_kernel_block *block;
    fm_leaf_rows *lefts;
    fm_leaf_panel *panels;
    bool *meets_diagonal; /* for each panel of the block */
    fm_kernel_tile tile;  /* its values are the bottom of the stack */
    const double *strip;  /* what the callback gave for the columns from strip_first to strip_end */
    int64_t strip_first, strip_end;
} walk;

static fm_status find_panels(walk *w, fm_arena *scratch) {
    const fm_evaluator *evaluator = w->evaluator;
    const fm_points *right = w->block->right;
    const fm_real *packed =
        right->panels ? right->panels + w->tile.first_column / FM_PANEL * evaluator->panel_size : NULL;
    fm_points run = {0};
    if (!packed) {
        run = fm_points_select(evaluator, right, NULL, w->tile.first_column, w->tile.columns, scratch);
        FM_TRY(fm_points_convert(evaluator, &run, scratch));
    }
    for (int l = 0; l < evaluator->leaf_count; l++) {
        const fm_leaf *leaf = &evaluator->leaves[l];
        int64_t size = (leaf->depth + 1) * FM_PANEL;
        if (packed) {
            w->panels[l].norms = packed, w->panels[l].values = packed + FM_PANEL;
            packed += size;
        } else if (w->lefts[l].packed.values || (leaf->form == FM_WIDE_ROWS && leaf->far_norm == 0)) {
            w->panels[l] = fm_wide_panel_view(run.rows + l * run.count, run.count, scratch);
        } else if (leaf->form == FM_WIDE_ROWS) {
            w->panels[l] = fm_wide_panel_pack(run.rows + l * run.count, run.count, scratch);
        } else {
            fm_real *fresh = FM_TAKE(scratch, fm_real, size);
            if (!fresh) break;
            fm_leaf_pack(leaf, run.rows + l * run.count, run.count, fresh);
            w->panels[l].norms = fresh, w->panels[l].values = fresh + FM_PANEL;
        }
    }
    return scratch->failed ? FM_NO_MEMORY : FM_OK;
}

static fm_status call_for_strip(walk *w, fm_arena *scratch) {
    const fm_points *left = w->block->left;
    w->strip_first = w->tile.first_column;
    int64_t width =
        fm_min(fm_round_up(1 + CALLBACK_VALUES / left->count, FM_PANEL), w->block->end_column - w->strip_first);
    w->strip_end = w->strip_first + width;
    double *strip = FM_TAKE(scratch, double, left->count *width);
    if (!strip) return FM_NO_MEMORY;
    w->strip = strip;
    return left->samples->callback(left->samples->callback_state, left->ids, left->count,
                                   w->block->right->ids + w->strip_first, width, strip)
               ? FM_CANCELLED
               : FM_OK;
}

static void look_up(const walk *w, fm_real *out) {
    const fm_kernel_tile *tile = &w->tile;
    const fm_points *left = w->block->left;
    for (int64_t row = tile->first_row; row < tile->first_row + tile->rows; row++, out += FM_PANEL) {
        double gathered[FM_PANEL];
        const double *values = gathered;
        if (w->strip)
            values = w->strip + row * (w->strip_end - w->strip_first) + (tile->first_column - w->strip_first);
        else
            fm_matrix_gather(left->samples->sources, left->ids[row], w->block->right->ids + tile->first_column,
                             tile->columns, gathered);
        for (int64_t j = 0; j < tile->columns; j++) out[j] = (fm_real)values[j];
    }
}

static void fill(fm_real *values, int64_t count, double value) {
    for (int64_t i = 0; i < count; i++) values[i] = (fm_real)value;
}

static void find_selves(const walk *w, fm_self *selves) {
    const fm_kernel_tile *tile = &w->tile;
    if (w->meets_diagonal[(tile->first_column - w->block->first_column) / FM_PANEL])
        for (int i = 0; i < tile->rows; i++) {
            int64_t column = w->block->diagonal[tile->first_row + i] - tile->first_column;
            if (column >= 0 && column < FM_PANEL) *selves++ = (fm_self){i, (int)column};
        }
    selves->row = -1;
}

static void run_terms(const walk *w) {
    const fm_evaluator *evaluator = w->evaluator;
    const fm_kernel_tile *tile = &w->tile;
    fm_self selves[FM_TILE_HEIGHT + 1];
    find_selves(w, selves);

    fm_real *vacant = tile->values;
    int64_t size = tile->rows * FM_PANEL;
    for (int t = 0, l = 0; t < evaluator->kernel.count; t++, vacant += TILE_SIZE) {
        const fm_term *term = &evaluator->kernel.terms[t];
        switch (term->kind) {
        case FM_LEAF:
            fm_leaf_measure(&evaluator->leaves[l], &w->lefts[l], tile->first_row, tile->rows, &w->panels[l], selves,
                            vacant);
            l++;
            break;
        case FM_CONSTANT: fill(vacant, size, term->value); break;
        case FM_WHITE:
            fill(vacant, size, 0);
            for (const fm_self *self = selves; self->row >= 0; self++)
                vacant[self->row * FM_PANEL + self->column] = (fm_real)term->value;
            break;
        case FM_SUM:
            vacant -= 2 * TILE_SIZE;
            for (int64_t i = 0; i < size; i++) vacant[i] += vacant[TILE_SIZE + i];
            break;
        case FM_PRODUCT:
            vacant -= 2 * TILE_SIZE;
            for (int64_t i = 0; i < size; i++) vacant[i] *= vacant[TILE_SIZE + i];
            break;
        case FM_POWER:
            vacant -= TILE_SIZE;
            fm_compute()->apply_profile(&(fm_profile){FM_POLYNOMIAL, 0, term->value}, vacant, tile->rows, NULL, NULL);
            break;
        case FM_PRECOMPUTED:
        case FM_CALLBACK: look_up(w, vacant); break;
        }
    }
    for (int64_t i = 0; tile->columns < FM_PANEL && i < tile->rows; i++)
        fill(tile->values + i * FM_PANEL + tile->columns, FM_PANEL - tile->columns, 0);
}

static fm_status prepare_walk(walk *w, fm_arena *scratch) {
    const fm_evaluator *evaluator = w->evaluator;
    const fm_kernel_block *block = w->block;
    int64_t count = block->left->count, columns = block->end_column - block->first_column;
    w->lefts = FM_TAKE(scratch, fm_leaf_rows, evaluator->leaf_count);
    w->panels = FM_TAKE(scratch, fm_leaf_panel, evaluator->leaf_count);
    w->meets_diagonal = FM_TAKE_ZEROED(scratch, bool, fm_ceil_divide(columns, FM_PANEL));
    w->tile.values = FM_TAKE(scratch, fm_real, evaluator->stack_depth * TILE_SIZE);
    for (int l = 0; l < evaluator->leaf_count && !scratch->failed; l++)
        w->lefts[l] = fm_leaf_prepare(&evaluator->leaves[l], block->left->rows + l * count, count, scratch);
    if (scratch->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; block->diagonal && i < count; i++) {
        int64_t column = block->diagonal[i] - block->first_column;
        if (column >= 0 && column < columns) w->meets_diagonal[column / FM_PANEL] = true;
    }
    return FM_OK;
}

fm_status fm_evaluate(const fm_evaluator *evaluator, const fm_kernel_block *block, fm_arena *scratch) {
    if (block->left->count == 0) return FM_OK;
    fm_arena_mark entry = scratch->top;
    walk w = {.evaluator = evaluator, .block = block};
    FM_TRY(prepare_walk(&w, scratch));
    fm_arena_mark panel_start = scratch->top;
    fm_kernel_tile *tile = &w.tile;

    for (tile->first_column = block->first_column; tile->first_column < block->end_column;
         tile->first_column += FM_PANEL) {
        tile->columns = fm_min(FM_PANEL, block->end_column - tile->first_column);
        if (tile->first_column >= w.strip_end) {
            scratch->top = panel_start;
            FM_TRY(evaluator->kernel.terms->kind == FM_CALLBACK ? call_for_strip(&w, scratch)
                                                                : find_panels(&w, scratch));
        }
        for (tile->first_row = 0; tile->first_row < block->left->count; tile->first_row += FM_TILE_HEIGHT) {
            tile->rows = fm_min(FM_TILE_HEIGHT, block->left->count - tile->first_row);
            run_terms(&w);
            block->sink(block->state, tile);
        }
    }
    scratch->top = entry;
    return FM_OK;
}
