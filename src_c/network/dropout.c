/* Dropout. Its mask is drawn again on the way back, which is cheaper than storing it. */
#include "network/layer.h"

static void apply_mask(const fm_layer *layer, const fm_block *block, const fm_real *in, fm_real *out) {
    fm_grid grid = {out, block->rows, layer->inputs, layer->input_stride};
    layer->compute->drop_out(&grid, in, layer->spec.rate, block->noise);
}

static void forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    (void)outputs;
    apply_mask(layer, block, block->input, block->output);
}

static void backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    apply_mask(layer, block, block->output_deltas, block->input_deltas);
    fm_pass_back(layer, block, inputs);
}

void fm_plan_dropout(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {forward, backward, NULL, .training_only = true};
    (void)arena;
    layer->type = &type;
    layer->output_stride = layer->input_stride;
    layer->work = FM_MOVE_WORK * (double)layer->inputs;
}
