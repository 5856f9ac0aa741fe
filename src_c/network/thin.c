/* A fully connected layer of very few units. Its weights are transposed, so that vectors run along its inputs. */
#include "network/layer.h"

static fm_real sparse_dot(const fm_row *row, const fm_real *weights) {
    fm_real sum = 0;
    for (int32_t k = 0; k < row->length; k++) sum += row->values[k] * weights[row->features[k]];
    return sum;
}

static void forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    const fm_real *rows[FM_MAX_ROWS], *weights = block->parameters + layer->weights.start;
    const fm_real *biases = block->parameters + layer->weights.bias_start;
    int64_t units = outputs.end, stride = layer->weights.padded_rows;
    if (!block->sparse_rows)
        layer->compute->multiply_transposed(&(fm_tile){
            .a = fm_point_at(rows, block->input, block->rows, layer->input_stride),
            .b = weights,
            .b_stride = stride,
            .c = block->output,
            .c_stride = units,
            .rows = block->rows,
            .columns = units,
            .depth = layer->inputs,
        });
    for (int64_t j = 0; j < units; j++)
        for (int64_t i = 0; i < block->rows; i++) {
            fm_real *sum = &block->output[i * units + j];
            *sum = biases[j] + (block->sparse_rows ? sparse_dot(&block->sparse_rows[i], weights + j * stride) : *sum);
        }
    layer->compute->activate(layer->spec.activation, &(fm_grid){block->output, block->rows, units, units});
}

static int64_t vector_inputs(const fm_layer *layer) { return fm_min(layer->weights.padded_rows, layer->input_stride); }

static void backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    const fm_real *rows[FM_MAX_ROWS];
    bool gated = layer->input_activation == FM_RELU;
    layer->compute->multiply(&(fm_tile){
        .a = fm_point_at(rows, block->output_deltas, block->rows, layer->outputs),
        .a_step = 1,
        .b = block->parameters + layer->weights.start,
        .b_stride = layer->weights.padded_rows,
        .c = block->input_deltas,
        .c_stride = layer->input_stride,
        .rows = block->rows,
        .columns = vector_inputs(layer),
        .depth = layer->outputs,
        .gate = gated ? block->input : NULL,
    });
    if (!gated) fm_pass_back(layer, block, inputs);
}

static void add_sparse_gradient(const fm_layer *layer, const fm_block *block, fm_real *out) {
    for (int64_t j = 0; j < layer->outputs; j++, out += layer->weights.padded_rows)
        for (int64_t i = 0; i < block->rows; i++) {
            fm_row row = block->sparse_rows[i];
            fm_real delta = block->output_deltas[i * layer->outputs + j];
            for (int32_t k = 0; k < row.length; k++) out[row.features[k]] += delta * row.values[k];
        }
}

static void gradient(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate) {
    const fm_real *columns[FM_PANEL];
    fm_real *out = vector + layer->weights.start;
    if (block->sparse_rows) {
        if (!accumulate) fm_clear(out, fm_weights_size(&layer->weights));
        add_sparse_gradient(layer, block, out);
    } else {
        layer->compute->multiply(&(fm_tile){
            .a = fm_point_at(columns, block->output_deltas, layer->outputs, 1),
            .a_step = layer->outputs,
            .b = block->input,
            .b_stride = layer->input_stride,
            .c = out,
            .c_stride = layer->weights.padded_rows,
            .rows = layer->outputs,
            .columns = layer->inputs,
            .depth = block->rows,
            .accumulate = accumulate,
        });
    }
    fm_sum_rows(layer->compute, block->output_deltas, block->rows, layer->outputs, layer->outputs,
                vector + layer->weights.bias_start, accumulate);
}

void fm_plan_thin(fm_layer *layer) {
    static const fm_layer_type type = {forward, backward, gradient, .training_only = false};
    layer->type = &type;
    layer->weights.transposed = true;
    layer->work = 4 * (double)layer->inputs * (double)layer->outputs; /* it is bound by loads */
}
