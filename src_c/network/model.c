#include "network/model.h"

static void plan_layers(fm_network *network, const fm_layer_spec *specs, int64_t inputs) {
    static void (*const planners[])(fm_layer *) = {[FM_DENSE] = fm_plan_dense, [FM_DROPOUT] = fm_plan_dropout};
    fm_layer before = {.outputs = inputs, .output_stride = fm_row_stride(inputs)};
    for (int64_t i = 0; i < network->count; i++) {
        fm_layer layer = {
            .spec = specs[i],
            .compute = network->compute,
            .input_activation = before.spec.activation,
            .inputs = before.outputs,
            .input_stride = before.output_stride,
        };
        if (i == network->count - 1) layer.spec.activation = FM_IDENTITY;
        planners[layer.spec.kind](&layer);
        layer.weights.padded_rows = fm_round_up(layer.weights.rows, network->compute->lanes);
        layer.weights.padded_columns = fm_round_up(layer.weights.columns, network->compute->lanes);
        network->scratch = fm_max(network->scratch, layer.scratch);
        network->work += layer.work;
        network->layers[i] = before = layer;
    }
}

static int64_t place(fm_network *network, bool wide, bool biases) {
    for (fm_layer *layer = network->layers; layer < network->layers + network->count; layer++) {
        if (layer->wide != wide) continue;
        *(biases ? &layer->weights.bias_start : &layer->weights.start) = network->size;
        int64_t size = biases ? layer->weights.padded_columns : fm_weights_size(&layer->weights);
        network->size += size;
    }
    return network->size = fm_round_up(network->size, FM_ALIGNMENT / sizeof(fm_real));
}

fm_network *fm_network_new(const fm_layer_spec *layers, int64_t count, int64_t inputs) {
    fm_arena arena = {0};
    fm_network *network = FM_TAKE(&arena, fm_network, 1);
    if (!network) return NULL;
    *network = (fm_network){arena, fm_compute(), .count = count, .output_activation = layers[count - 1].activation};
    if ((network->layers = FM_TAKE(&network->arena, fm_layer, count))) {
        plan_layers(network, layers, inputs);
        network->narrow_weights = place(network, false, false);
        network->narrow_size = place(network, false, true);
        place(network, true, false);
        place(network, true, true);
        network->vectors[FM_PARAMETERS] = FM_TAKE_ZEROED(&network->arena, fm_real, network->size);
    }
    if (!network->arena.failed) return network;
    fm_network_free(network);
    return NULL;
}

void fm_network_free(fm_network *network) {
    fm_arena arena = network->arena; /* the network is inside it */
    fm_arena_free(&arena);
}
