/* A fully connected layer, as three tile products on weights that stay in panels. */
#include "network/layer.h"

enum {
    THIN_UNITS = 4,       /* so few units would leave most lanes empty */
    WIDE_WEIGHTS = 40000, /* more cost more to pass between cores than the rows do */
    DEPTH = 512,          /* of a product; a deeper one reloads its output less, and its weights from further away */
    FINISHING_WORK = 8,   /* what it costs to start and store a sum, in multiply-adds */
    FEW_ROWS = 3,         /* so few are through a panel before the next could be fetched */
};

static void multiply_panel(const fm_layer *layer, const fm_block *block, fm_tile tile) {
    const fm_real *rows[FM_MAX_ROWS];
    int64_t depth = fm_even_part(layer->inputs, DEPTH);
    for (int64_t k = 0; k < layer->inputs; k += depth, tile.b += depth * tile.b_stride) {
        tile.a = fm_point_at(rows, block->input + k, block->rows, layer->input_stride);
        tile.depth = fm_min(depth, layer->inputs - k);
        tile.accumulate = k > 0;
        tile.rectify = layer->spec.activation == FM_RELU && k + depth >= layer->inputs;
        if (layer->wide && block->rows > FEW_ROWS)
            tile.ahead = (fm_region){tile.b + tile.depth * tile.b_stride, depth * FM_PANEL * (int64_t)sizeof(fm_real)};
        layer->compute->multiply(&tile);
    }
}

static int64_t compressed_size(const fm_layer *layer) { return fm_row_stride(layer->inputs + FM_COMPRESS_SLACK); }

/* One row's time goes on reading the weights, so it pays to skip those of its zeros. The bits are the same. */
static const fm_row *without_zeros(const fm_layer *layer, const fm_block *block, fm_row *row) {
    if (block->sparse_rows || !layer->wide || block->rows > 1) return block->sparse_rows;
    int32_t *features = (int32_t *)(block->scratch + compressed_size(layer));
    int32_t length = layer->compute->compress(block->input, (int32_t)layer->inputs, block->scratch, features);
    *row = (fm_row){block->scratch, features, length, 0};
    return row;
}

static void forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    const fm_weights *weights = &layer->weights;
    const fm_row *sparse_rows = without_zeros(layer, block, &(fm_row){0});
    for (int64_t column = outputs.first; column < outputs.end; column += FM_PANEL) {
        int64_t width = fm_panel_width(weights, column);
        fm_tile tile = {
            .a_step = 1,
            .b = block->parameters + fm_panel_row(weights, column, 0),
            .b_stride = width,
            .c = block->output + column,
            .c_stride = layer->output_stride,
            .rows = block->rows,
            .columns = width,
            .bias = block->parameters + weights->bias_start + column,
        };
        if (sparse_rows)
            layer->compute->multiply_sparse(sparse_rows, &tile);
        else
            multiply_panel(layer, block, tile);
        if (sparse_rows || layer->spec.activation != FM_RELU)
            layer->compute->activate(layer->spec.activation, &(fm_grid){tile.c, tile.rows, width, tile.c_stride});
    }
}

/* Puts the weights from `inputs` to a product's depth of outputs in the scratch panel, transposed. */
static void transpose_weights(const fm_layer *layer, const fm_block *block, fm_range inputs, int64_t first) {
    fm_weights part = layer->weights, panel = {.columns = inputs.end - inputs.first, .padded_columns = FM_PANEL};
    part.start = fm_panel_row(&part, first, 0);
    part.columns = part.padded_columns = fm_min(DEPTH, part.padded_columns - first);
    fm_transpose_band(layer->compute, &part, block->parameters, inputs.first, &panel, block->scratch, 0);
}

static void backward_panel(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    const fm_real *rows[FM_MAX_ROWS];
    fm_tile tile = fm_panel_product(block->scratch, block->rows, block->input_deltas + inputs.first);
    tile.c_stride = layer->input_stride;
    tile.columns = fm_min(fm_round_up(inputs.end, layer->compute->lanes), layer->input_stride) - inputs.first;
    for (int64_t k = 0; k < layer->outputs; k += DEPTH) {
        tile.a = fm_point_at(rows, block->output_deltas + k, block->rows, layer->output_stride);
        tile.depth = fm_min(DEPTH, layer->outputs - k);
        tile.accumulate = k > 0;
        if (layer->input_activation == FM_RELU && k + DEPTH >= layer->outputs) tile.gate = block->input + inputs.first;
        transpose_weights(layer, block, inputs, k);
        layer->compute->multiply(&tile);
    }
    if (!tile.gate) fm_pass_back(layer, block, inputs);
}

static void backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    for (int64_t first = inputs.first; first < inputs.end; first += FM_PANEL)
        backward_panel(layer, block, (fm_range){first, fm_min(inputs.end, first + FM_PANEL)});
}

static void gradient(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate) {
    const fm_weights *weights = &layer->weights;
    fm_grid inputs = {(fm_real *)block->input, block->rows, layer->inputs, layer->input_stride};
    fm_grid deltas = {(fm_real *)block->output_deltas, block->rows, layer->outputs, layer->output_stride};
    fm_multiply_into_panels(layer->compute, inputs, deltas, weights, vector, 0, accumulate);
    fm_sum_rows(layer->compute, block->output_deltas, block->rows, weights->padded_columns, layer->output_stride,
                vector + weights->bias_start, accumulate);
}

void fm_plan_dense(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {forward, backward, gradient, .training_only = false};
    (void)arena;
    layer->weights = fm_panels(layer->compute, layer->inputs, layer->outputs);
    if (layer->outputs <= THIN_UNITS) {
        fm_plan_thin(layer);
        return;
    }
    layer->type = &type;
    layer->output_stride = fm_row_stride(layer->outputs);
    layer->scratch = fm_min(DEPTH, layer->output_stride) * FM_PANEL;
    layer->work = (double)(layer->inputs + FINISHING_WORK) * (double)fm_max(layer->outputs, FM_PANEL / 4);
    layer->wide = layer->inputs * fm_max(layer->outputs, FM_PANEL / 4) > WIDE_WEIGHTS;
    layer->grain = FM_PANEL;
    if (layer->wide) layer->scratch = fm_max(layer->scratch, 2 * compressed_size(layer));
}
