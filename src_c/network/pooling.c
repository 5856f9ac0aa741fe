/* Pooling by the greatest value or by the mean. */
#include "network/layer.h"

static fm_pooling band_of(const fm_layer *layer, fm_range outputs) {
    const fm_layer_spec *spec = &layer->spec;
    return (fm_pooling){layer->input,
                        spec->output,
                        spec->down,
                        spec->across,
                        outputs.first / layer->grain,
                        outputs.end / layer->grain,
                        spec->kind == FM_MAX_POOL};
}

static void forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    fm_pooling pooling = band_of(layer, outputs);
    for (int64_t i = 0; i < block->rows; i++)
        layer->compute->pool(&pooling, block->input + i * layer->input_stride, block->output + i * layer->output_stride,
                             block->memo ? block->memo + i * layer->memo : NULL);
}

static void backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    fm_pooling pooling = band_of(layer, (fm_range){0, layer->outputs});
    for (int64_t i = 0; i < block->rows; i++)
        layer->compute->unpool(&pooling, block->output_deltas + i * layer->output_stride,
                               block->memo ? block->memo + i * layer->memo : NULL,
                               block->input_deltas + i * layer->input_stride);
    if (!pooling.greatest) fm_pass_back(layer, block, inputs);
}

void fm_plan_pooling(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {forward, .backward = backward};
    (void)arena;
    layer->type = &type;
    layer->grain = layer->spec.output.width * layer->spec.output.channels;
    layer->work = FM_MOVE_WORK / 2 * (double)layer->outputs * (double)(layer->spec.down.size * layer->spec.across.size);
    if (layer->spec.kind != FM_MAX_POOL) return;
    /* Each output is one of the inputs, so the next layer can take their activation's derivative, on far fewer values.
     * The way back then needs only the winners. */
    layer->spec.activation = layer->input_activation;
    layer->memo = layer->outputs;
    layer->forgets_input = true;
}
