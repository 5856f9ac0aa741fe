/* Layers with a time axis. A block's rows go from the longest to the shortest, so those that reach a step are its first
 * few, and nothing past a row's end is touched. The memo holds one step's rows after another's, which makes the
 * weights' gradient one deep product. */
#include "network/layer.h"

enum {
    DEPTH = 128,    /* of a part of that product */
    CELL_WORK = 32, /* of each sum, in multiply-adds */
};

/* A step's inputs lie beside the last step's outputs, and one product gives its sums. */
typedef struct {
    int64_t inputs, units, length;
    bool recurs, keeps_steps;
    int64_t joined_stride, sum_stride, unit_stride, cell_stride;
    fm_weights to_past, to_inputs; /* the two parts of the weights, transposed, in `derived` */

    /* For a block. */
    const fm_layer *layer;
    const fm_block *block;
    fm_real *joined, *sums, *cells;
    int64_t *order, total; /* of the rows; and of their steps */
} unrolling;

static unrolling layout_of(const fm_layer *layer) {
    const fm_weights *weights = &layer->weights;
    int64_t inputs = layer->input.channels, units = layer->spec.output.channels;
    unrolling own = {inputs,
                     units,
                     layer->input.width,
                     layer->spec.kind != FM_STEPWISE,
                     layer->spec.output.width == layer->input.width,
                     fm_row_stride(weights->rows),
                     fm_row_stride(weights->columns),
                     fm_row_stride(units),
                     layer->spec.kind == FM_LSTM ? fm_row_stride(units) : 0,
                     fm_panels(layer->compute, weights->columns, weights->rows - inputs),
                     fm_panels(layer->compute, weights->columns, inputs),
                     .layer = layer};
    own.to_inputs.start = fm_weights_size(&own.to_past);
    return own;
}

static unrolling unroll(const fm_layer *layer, const fm_block *block, int64_t *order) {
    unrolling run = layout_of(layer);
    run.block = block, run.order = order;
    int64_t slots = block->rows * (block->memo ? run.length + 1 : 1);
    run.joined = block->memo ? block->memo : block->scratch;
    run.sums = run.joined + slots * run.joined_stride, run.cells = run.sums + slots * run.sum_stride;
    for (int64_t i = 0, j; i < block->rows; run.order[j] = i, run.total += block->steps[i++])
        for (j = i; j && block->steps[run.order[j - 1]] < block->steps[i]; j--) run.order[j] = run.order[j - 1];
    return run;
}

/* How many rows reach the step, given a guess. */
static int64_t count_rows(const unrolling *run, int64_t step, int64_t count) {
    while (count && run->block->steps[run->order[count - 1]] <= step) count--;
    while (count < run->block->rows && run->block->steps[run->order[count]] > step) count++;
    return count;
}

static fm_grid sums_at(const unrolling *run, int64_t slot, int64_t count) {
    return (fm_grid){run->sums + slot * run->sum_stride, count, run->layer->weights.columns, run->sum_stride};
}

static int64_t output_place(const unrolling *run, int64_t i, int64_t step) {
    return run->order[i] * run->layer->output_stride + (run->keeps_steps ? step * run->units : 0);
}

static void find_sums(const unrolling *run, int64_t step, fm_real *joined, fm_grid sums) {
    const fm_layer *layer = run->layer;
    const fm_weights *weights = &layer->weights;
    const fm_real *rows[FM_MAX_ROWS], *parameters = run->block->parameters;
    for (int64_t i = 0; i < sums.rows; i++)
        rows[i] = run->block->input + run->order[i] * layer->input_stride + step * run->inputs;
    layer->compute->gather_rows(rows, &(fm_grid){joined, sums.rows, run->inputs, run->joined_stride});
    fm_point_at(rows, joined, sums.rows, run->joined_stride);
    for (int64_t column = 0; column < weights->columns; column += FM_PANEL) {
        int64_t width = fm_panel_width(weights, column);
        layer->compute->multiply(&(fm_tile){rows, 1, parameters + fm_panel_row(weights, column, 0), width,
                                            sums.values + column, sums.stride, sums.rows, width, weights->rows,
                                            .bias = parameters + weights->bias_start + column});
    }
}

static void forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    (void)outputs;
    int64_t order[FM_MAX_ROWS];
    unrolling run = unroll(layer, block, order);
    for (int64_t i = 0; i < block->rows && run.recurs; i++)
        fm_clear(run.joined + i * run.joined_stride + run.inputs, run.units);
    const fm_real *earlier = NULL, *rows[FM_MAX_ROWS];
    for (int64_t step = 0, slot = 0, count = block->rows; count && (step % 64 || !fm_poll_layer(layer, block));
         step++) {
        int64_t next_slot = block->memo ? slot + count : 0, later = count_rows(&run, step + 1, count);
        fm_grid sums = sums_at(&run, slot, count), hidden = sums;
        find_sums(&run, step, run.joined + slot * run.joined_stride, sums);
        if (run.recurs)
            hidden =
                (fm_grid){run.joined + next_slot * run.joined_stride + run.inputs, count, run.units, run.joined_stride};
        if (layer->spec.kind == FM_LSTM) {
            fm_real *cells = run.cells + slot * run.cell_stride;
            layer->compute->step_lstm(&(fm_lstm_step){sums, hidden, earlier, cells, NULL, run.cell_stride}),
                earlier = cells;
        } else {
            layer->compute->activate(layer->step_activation, &sums);
            if (run.recurs) layer->compute->gather_rows(fm_point_at(rows, sums.values, count, sums.stride), &hidden);
        }
        for (int64_t i = run.keeps_steps ? 0 : later; i < count; i++)
            memcpy(block->output + output_place(&run, i, step), hidden.values + i * hidden.stride,
                   (size_t)run.units * sizeof(fm_real));
        slot = next_slot, count = later;
    }
}

/* Leaves each sum's delta in its place. */
static bool go_back_in_time(const unrolling *run) {
    const fm_layer *layer = run->layer;
    const fm_block *block = run->block;
    fm_real *carried = block->scratch, *cell_deltas = carried + block->rows * run->unit_stride;
    fm_clear(carried, 2 * block->rows * run->unit_stride);
    for (int64_t step = block->steps[*run->order] - 1, slot = run->total, later = 0; step >= 0; step--) {
        if (step % 64 == 0 && fm_poll_layer(layer, block)) return false;
        int64_t count = count_rows(run, step, later);
        fm_grid sums = sums_at(run, slot -= count, count), deltas = {carried, count, run->units, run->unit_stride};
        for (int64_t i = run->keeps_steps ? 0 : later; i < count; i++)
            layer->compute->blend(carried + i * run->unit_stride, run->recurs,
                                  block->output_deltas + output_place(run, i, step), 1, run->units);
        if (layer->spec.kind == FM_LSTM) {
            fm_real *cells = run->cells + slot * run->cell_stride;
            const fm_real *earlier = step ? cells - count_rows(run, step - 1, count) * run->cell_stride : NULL;
            layer->compute->step_lstm(&(fm_lstm_step){sums, deltas, earlier, cells, cell_deltas, run->cell_stride});
        } else {
            layer->compute->differentiate(layer->step_activation, &deltas, sums.values);
            memcpy(sums.values, carried, (size_t)(count * sums.stride) * sizeof *carried);
        }
        if (step && run->recurs) fm_multiply_by_panels(layer->compute, sums, &run->to_past, layer->derived, 0, deltas);
        later = count;
    }
    return true;
}

static void gradient(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate) {
    const fm_weights *weights = &layer->weights;
    int64_t order[FM_MAX_ROWS];
    unrolling run = unroll(layer, block, order);
    if (fm_poll_layer(layer, block) || !go_back_in_time(&run)) return;
    for (int64_t slot = 0, depth = fm_even_part(run.total, DEPTH); slot < run.total && !fm_poll_layer(layer, block);
         slot += depth) {
        fm_grid deltas = sums_at(&run, slot, fm_min(depth, run.total - slot));
        fm_grid joined = {run.joined + slot * run.joined_stride, deltas.rows, weights->rows, run.joined_stride};
        fm_sum_rows(layer->compute, deltas.values, deltas.rows, weights->padded_columns, deltas.stride,
                    vector + weights->bias_start, accumulate || slot);
        fm_multiply_into_panels(layer->compute, joined, deltas, weights, vector, 0, accumulate || slot);
    }
}

/* From the deltas that `gradient` has left. */
static void backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    (void)inputs;
    int64_t order[FM_MAX_ROWS];
    unrolling run = unroll(layer, block, order);
    for (int64_t step = 0, slot = 0, count = block->rows; count && (step % 64 || !fm_poll_layer(layer, block));
         slot += count, count = count_rows(&run, ++step, count)) {
        fm_grid deltas = {block->scratch, count, run.inputs, fm_row_stride(run.inputs)};
        fm_multiply_by_panels(layer->compute, sums_at(&run, slot, count), &run.to_inputs, layer->derived, 0, deltas);
        for (int64_t i = 0; i < count; i++)
            memcpy(block->input_deltas + run.order[i] * layer->input_stride + step * run.inputs,
                   deltas.values + i * deltas.stride, (size_t)run.inputs * sizeof(fm_real));
    }
}

static void prepare(const fm_layer *layer, const fm_real *parameters, bool backward) {
    unrolling own = layout_of(layer);
    fm_transpose_band(layer->compute, &layer->weights, parameters, own.inputs, &own.to_past, layer->derived, 0);
    if (backward) fm_transpose_band(layer->compute, &layer->weights, parameters, 0, &own.to_inputs, layer->derived, 0);
}

void fm_plan_recurrent(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {forward, backward, gradient, .prepare = prepare};
    fm_layer_spec *spec = &layer->spec;
    int64_t units = spec->output.channels, rows = layer->input.channels + (spec->kind == FM_STEPWISE ? 0 : units);
    layer->type = &type, layer->weights = fm_panels(layer->compute, rows, spec->kind == FM_LSTM ? 4 * units : units);
    /* Its outputs also feed itself, so it needs their own deltas from the next layer. */
    layer->step_activation = spec->activation, spec->activation = FM_IDENTITY;
    unrolling own = layout_of(layer);
    int64_t slot = own.joined_stride + own.sum_stride + own.cell_stride;
    layer->derived = FM_TAKE(arena, fm_real, own.to_inputs.start + fm_weights_size(&own.to_inputs));
    layer->memo = (own.length + 1) * slot, layer->row_scratch = slot + own.unit_stride, layer->forgets_input = true;
    layer->work = (double)own.length * (double)(rows + CELL_WORK) * (double)layer->weights.padded_columns;
}
