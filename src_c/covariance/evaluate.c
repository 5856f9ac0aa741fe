/* Walks a block tile by tile, and runs the kernel's terms on each. */
#include <string.h>

#include "covariance/walk.h"

/* Asked for at once: enough to hide the cost of a call. */
enum { CALLBACK_VALUES = 1 << 19 };

static fm_status find_panels(fm_walk *w, fm_arena *scratch) {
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

static fm_status call_for_strip(fm_walk *w, fm_arena *scratch) {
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

static void look_up(const fm_walk *w, fm_real *out) {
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

static void find_selves(fm_walk *w) {
    const fm_kernel_tile *tile = &w->tile;
    fm_self *selves = w->selves;
    if (w->meets_diagonal[(tile->first_column - w->block->first_column) / FM_PANEL])
        for (int i = 0; i < tile->rows; i++) {
            int64_t column = w->block->diagonal[tile->first_row + i] - tile->first_column;
            if (column >= 0 && column < FM_PANEL) *selves++ = (fm_self){i, (int)column};
        }
    selves->row = -1;
}

static void copy_tile(const fm_walk *w, fm_operand from, fm_real *to) {
    if (from.values != to) fm_compute()->multiply_add(from, w->ones, w->zeros, w->tile.rows, to);
}

static fm_operand run_term(const fm_walk *w, const fm_term *term, const fm_node *node) {
    const fm_compute_table *compute = fm_compute();
    int64_t rows = w->tile.rows;
    switch (term->kind) {
    case FM_LEAF:
        fm_leaf_measure(&w->evaluator->leaves[node->leaf], &w->lefts[node->leaf], w->tile.first_row, rows,
                        &w->panels[node->leaf], w->selves, node->room, node->argument);
        break;
    case FM_CONSTANT: return (fm_operand){node->constant, 0};
    case FM_WHITE:
        if (w->selves->row < 0) return w->zeros;
        fm_clear(node->room, rows * FM_PANEL);
        for (const fm_self *self = w->selves; self->row >= 0; self++)
            node->room[self->row * FM_PANEL + self->column] = (fm_real)term->value;
        break;
    case FM_SUM: {
        fm_operand first = w->nodes[node->first_operand].result, last = node[-1].result;
        if (last.values == w->zeros.values) return first;
        compute->multiply_add(first, w->ones, last, rows, node->room);
        break;
    }
    case FM_PRODUCT:
        compute->multiply_add(w->nodes[node->first_operand].result, node[-1].result, w->zeros, rows, node->room);
        break;
    case FM_POWER:
        if (node->argument) copy_tile(w, node[-1].result, node->argument);
        copy_tile(w, node[-1].result, node->room);
        compute->apply_profile(&(fm_profile){FM_POLYNOMIAL, 0, term->value}, node->room, rows, NULL, NULL);
        break;
    case FM_PRECOMPUTED:
    case FM_CALLBACK: look_up(w, node->room); break;
    }
    return (fm_operand){node->room, FM_PANEL};
}

static void visit_tile(fm_walk *w) {
    const fm_kernel *kernel = &w->evaluator->kernel;
    const fm_kernel_tile *tile = &w->tile;
    const fm_kernel_block *block = w->block;
    find_selves(w);
    for (int t = 0; t < kernel->count; t++) w->nodes[t].result = run_term(w, &kernel->terms[t], &w->nodes[t]);
    if (block->gradient)
        block->sink(block->state, tile);
    else
        copy_tile(w, w->nodes[kernel->count - 1].result, tile->values);
    for (int64_t i = 0; tile->columns < FM_PANEL && i < tile->rows; i++)
        fm_clear(tile->values + i * FM_PANEL + tile->columns, FM_PANEL - tile->columns);
    block->gradient ? fm_differentiate_tile(w) : block->sink(block->state, tile);
}

static fm_real *constant_row(double value, fm_arena *scratch) {
    fm_real *row = FM_TAKE(scratch, fm_real, FM_PANEL);
    for (int64_t j = 0; row && j < FM_PANEL; j++) row[j] = (fm_real)value;
    return row;
}

/* Without a gradient, the terms' tiles are a stack, and the result is at the bottom. */
static void plan_nodes(fm_walk *w, fm_arena *scratch) {
    const fm_evaluator *evaluator = w->evaluator;
    int count = evaluator->kernel.count, *stack = FM_TAKE(scratch, int, evaluator->stack_depth), height = 0, leaves = 0;
    int64_t size = fm_min(FM_TILE_HEIGHT, w->block->left->count) * FM_PANEL, column_scales = FM_SLOTS * count,
            deepest = 0;
    w->tile.values = FM_TAKE(scratch, fm_real, size * (w->block->gradient ? 1 + 2 * count : evaluator->stack_depth));
    w->zeros.values = constant_row(0, scratch), w->ones.values = constant_row(1, scratch);
    w->nodes = FM_TAKE_ZEROED(scratch, fm_node, count);
    for (int t = 0; t < count && !scratch->failed; t++) {
        const fm_term *term = &evaluator->kernel.terms[t];
        fm_node *node = &w->nodes[t];
        if (term->kind == FM_SUM || term->kind == FM_PRODUCT) node->first_operand = stack[height -= 2];
        height -= term->kind == FM_POWER;
        node->room = w->tile.values + size * (w->block->gradient ? 1 + 2 * t : height);
        stack[height++] = t;
        if (w->block->gradient) node->argument = node->room + size;
        if (term->kind == FM_CONSTANT) node->constant = constant_row(term->value, scratch);
        if (term->kind != FM_LEAF) continue;
        int64_t depth = evaluator->leaves[node->leaf = leaves++].depth;
        node->column_scales = column_scales, column_scales += term->column_scales ? depth : 0;
        deepest = fm_max(deepest, depth);
    }
    if (w->block->gradient) w->features = FM_TAKE(scratch, double, deepest);
}

static fm_status prepare_walk(fm_walk *w, fm_arena *scratch) {
    const fm_evaluator *evaluator = w->evaluator;
    const fm_kernel_block *block = w->block;
    int64_t count = block->left->count, columns = block->end_column - block->first_column;
    w->lefts = FM_TAKE(scratch, fm_leaf_rows, evaluator->leaf_count);
    w->panels = FM_TAKE(scratch, fm_leaf_panel, evaluator->leaf_count);
    w->meets_diagonal = FM_TAKE_ZEROED(scratch, bool, fm_ceil_divide(columns, FM_PANEL));
    plan_nodes(w, scratch);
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
    fm_walk w = {.evaluator = evaluator, .block = block};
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
            visit_tile(&w);
        }
    }
    scratch->top = entry;
    return FM_OK;
}
