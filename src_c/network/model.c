#include "network/model.h"

/* A block's largest values should stay in the second-level cache, along with the next layer's and the scratch. */
enum { BLOCK_BYTES = 128 << 10 };

/* Sequences overflow it anyway, and each of their steps reads all the weights, so they go many at a time. */
enum { SEQUENCE_BYTES = 32 << 20, MOST_SEQUENCES = 48 };

static fm_planner *const planners[] = {
    [FM_DENSE] = fm_plan_dense,           [FM_DROPOUT] = fm_plan_dropout,    [FM_CONVOLUTION] = fm_plan_convolution,
    [FM_MAX_POOL] = fm_plan_pooling,      [FM_MEAN_POOL] = fm_plan_pooling,  [FM_SCALE] = fm_plan_scaling,
    [FM_NORMALISE] = fm_plan_normalising, [FM_PATCHES] = fm_plan_patches,    [FM_ELMAN] = fm_plan_recurrent,
    [FM_LSTM] = fm_plan_recurrent,        [FM_STEPWISE] = fm_plan_recurrent,
};

static void plan_layers(fm_network *network, const fm_layer_spec *specs, fm_shape input) {
    int64_t inputs = fm_shape_size(input);
    fm_layer before = {.spec.output = input,
                       .output_stride = inputs == input.channels ? fm_row_stride(inputs) : inputs};
    for (int64_t i = 0; i < network->count; i++) {
        fm_layer layer = {
            .spec = specs[i],
            .compute = network->compute,
            .input_activation = before.spec.activation,
            .input = before.spec.output,
            .inputs = fm_shape_size(before.spec.output),
            .input_stride = before.output_stride,
            .outputs = fm_shape_size(specs[i].output),
            .output_stride = fm_shape_size(specs[i].output),
        };
        if (i == network->count - 1) layer.spec.activation = FM_IDENTITY;
        planners[layer.spec.kind](&layer, &network->arena);
        network->layers[i] = before = layer;
    }
}

/* A wide layer takes a large batch in passes, which a layer that needs the whole batch rules out. */
static void allow_for_whole_batches(fm_network *network, int64_t batch_size) {
    for (int64_t i = 0; i < network->count; i++) network->needs_whole_batch |= network->layers[i].type->measure != NULL;
    for (int64_t i = 0; i < network->count; i++)
        network->layers[i].wide &= !network->needs_whole_batch || batch_size <= FM_MAX_ROWS;
}

typedef enum { NARROW_WEIGHTS, NARROW_OTHERS, WIDE, UNTRAINED } region;

static region region_of(const fm_layer *layer, bool biases) {
    if (layer->role == FM_UNTRAINED) return UNTRAINED;
    return layer->wide ? WIDE : biases || layer->role == FM_LIKE_BIASES ? NARROW_OTHERS : NARROW_WEIGHTS;
}

/* Returns where the region ends. */
static int64_t place(fm_network *network, region where) {
    for (fm_layer *layer = network->layers; layer < network->layers + network->count; layer++) {
        fm_weights *weights = &layer->weights;
        if (region_of(layer, false) == where) weights->start = network->size, network->size += fm_weights_size(weights);
        if (region_of(layer, true) == where)
            weights->bias_start = network->size, network->size += weights->padded_columns;
        network->size = fm_round_up(network->size, FM_ALIGNMENT / sizeof(fm_real));
    }
    return network->size;
}

fm_network *fm_network_new(const fm_layer_spec *layers, int64_t count, fm_shape input, int64_t batch_size) {
    fm_arena arena = {0};
    fm_network *network = FM_TAKE(&arena, fm_network, 1);
    if (!network) return NULL;
    *network = (fm_network){arena, fm_compute(), .count = count, .output_activation = layers[count - 1].activation};
    if ((network->layers = FM_TAKE(&network->arena, fm_layer, count))) {
        plan_layers(network, layers, input);
        allow_for_whole_batches(network, batch_size);
        network->narrow_weights = place(network, NARROW_WEIGHTS);
        network->narrow_size = place(network, NARROW_OTHERS);
        network->trained_size = place(network, WIDE);
        network->vectors[FM_PARAMETERS] = FM_TAKE_ZEROED(&network->arena, fm_real, place(network, UNTRAINED));
        for (int64_t i = 0; i + 1 < count; i++) fm_plan_pooled(&network->layers[i], &network->arena);
    }
    if (!network->arena.failed) return network;
    fm_network_free(network);
    return NULL;
}

void fm_network_free(fm_network *network) {
    if (!network) return;
    fm_arena arena = network->arena; /* the network is inside it */
    fm_arena_free(&arena);
}

int64_t fm_rows_in_cache(const fm_network *network, int64_t first, int64_t end, int64_t most) {
    int64_t widest = 1, room = BLOCK_BYTES / sizeof(fm_real);
    if (fm_has_time_axis(network->layers->spec.kind))
        room = SEQUENCE_BYTES / sizeof(fm_real), most = fm_min(most, MOST_SEQUENCES);
    for (const fm_layer *layer = network->layers + first; layer < network->layers + end; layer++) {
        if (layer->spec.kind != FM_DENSE) widest = fm_max(widest, fm_max(layer->inputs, layer->outputs));
        if (fm_has_time_axis(layer->spec.kind)) widest = fm_max(widest, layer->memo);
        /* Weights that overflow the cache anyway should be read for more rows at a time. */
        if (layer->spec.kind == FM_CONVOLUTION) room = fm_max(room, fm_weights_size(&layer->weights));
    }
    return fm_max(1, fm_min(most, room / widest));
}

int64_t fm_scratch_size(const fm_network *network, int64_t first, int64_t end, int64_t rows) {
    int64_t size = 0;
    for (const fm_layer *layer = network->layers + first; layer < network->layers + end; layer++)
        size = fm_max(size, layer->scratch + rows * layer->row_scratch);
    return size;
}

typedef struct {
    const fm_layer *layer;
    fm_block block;
    fm_real *const *scratches;
    int64_t parts; /* of each row, or of all the rows together at a wide layer */
} division;

static fm_status forward_part(void *state, int64_t task, int worker) {
    const division *job = state;
    const fm_layer *layer = job->layer;
    int64_t grains = fm_ceil_divide(layer->outputs, layer->grain), part = task % job->parts, row = task / job->parts;
    fm_block block = job->block;
    if (!layer->wide)
        block.rows = 1, block.input += row * layer->input_stride, block.output += row * layer->output_stride;
    block.scratch = job->scratches[worker];
    fm_range outputs = {grains * part / job->parts * layer->grain, grains * (part + 1) / job->parts * layer->grain};
    layer->type->forward(layer, &block, (fm_range){outputs.first, fm_min(outputs.end, layer->outputs)});
    return fm_poll_layer(layer, &block);
}

fm_status fm_forward_in_parts(int workers, const fm_layer *layer, fm_block block, fm_real *const *scratches) {
    if (workers == 1 || !layer->grain || (layer->spec.kind == FM_DENSE && !layer->wide)) {
        block.scratch = scratches[0];
        layer->type->forward(layer, &block, (fm_range){0, layer->outputs});
        return fm_poll_layer(layer, &block);
    }
    int64_t rows = layer->wide ? 1 : block.rows, grains = fm_ceil_divide(layer->outputs, layer->grain);
    division job = {layer, block, scratches, fm_count_parts(rows, workers, grains)};
    return fm_deal_out(block.context, workers, rows * job.parts, forward_part, &job);
}
