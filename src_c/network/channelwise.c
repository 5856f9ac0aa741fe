/* Two layers that treat each channel alone. Scaling has a trained factor and bias. Normalising gives a channel mean 0
 * and variance 1 over the batch; its weights and biases are not trained, but are running variances and means, which it
 * uses outside training. Batch normalisation is one after the other. */
#include <math.h>
#include <string.h>

#include "network/layer.h"

static fm_grid grid_at(const fm_layer *layer, const fm_block *block, const fm_real *values) {
    int64_t channels = layer->input.channels, pixels = layer->inputs / channels;
    return (fm_grid){(fm_real *)values, pixels * block->rows, channels, pixels == 1 ? layer->input_stride : channels};
}

static void scale_block(const fm_layer *layer, const fm_block *block, fm_real *out, fm_scaling scaling) {
    fm_grid grid = grid_at(layer, block, out);
    layer->compute->scale_columns(&grid, &scaling);
}

static void add_sums(const fm_layer *layer, const fm_block *block, const fm_real *values, const fm_real *other,
                     double *sums) {
    fm_grid grid = grid_at(layer, block, values);
    layer->compute->sum_columns(&grid, other, sums, sums + grid.columns);
}

static void scale_forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    const fm_real *scales = block->parameters + layer->weights.start;
    const fm_real *biases = block->parameters + layer->weights.bias_start;
    bool rectifies = layer->spec.activation == FM_RELU;
    scale_block(layer, block, block->output, (fm_scaling){block->input, scales, biases, .rectify = rectifies});
    if (!rectifies)
        layer->compute->activate(layer->spec.activation,
                                 &(fm_grid){block->output, block->rows, outputs.end, layer->output_stride});
}

static void scale_backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    const fm_real *scales = block->parameters + layer->weights.start;
    scale_block(layer, block, block->input_deltas, (fm_scaling){block->output_deltas, .scales = scales});
    fm_pass_back(layer, block, inputs);
}

static void scale_gradient(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate) {
    int64_t channels = layer->input.channels;
    double *sums = memset(block->scratch, 0, 2 * (size_t)channels * sizeof *sums);
    add_sums(layer, block, block->output_deltas, block->input, sums);
    fm_real *scales = vector + layer->weights.start, *biases = vector + layer->weights.bias_start;
    for (int64_t c = 0; c < channels; c++) {
        biases[c] = (fm_real)((accumulate ? biases[c] : 0) + sums[c]);
        scales[c] = (fm_real)((accumulate ? scales[c] : 0) + sums[channels + c]);
    }
}

static void plan_channels(fm_layer *layer, const fm_layer_type *type, fm_role role) {
    layer->type = type;
    layer->output_stride = layer->input_stride;
    layer->weights = fm_panels(layer->compute, 1, layer->input.channels);
    layer->role = role;
    layer->work = FM_MOVE_WORK * (double)layer->inputs;
}

void fm_plan_scaling(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {scale_forward, scale_backward, .gradient = scale_gradient};
    (void)arena;
    plan_channels(layer, &type, FM_LIKE_BIASES);
    layer->scratch = 2 * layer->input.channels * (int64_t)(sizeof(double) / sizeof(fm_real));
}

/* With y = (x - mean) * scale, the way back is scale * (delta - mean(delta) - y * mean(delta * y)). */
typedef enum { SCALES, OFFSETS, DELTA_OFFSETS, OUTPUT_SCALES, COEFFICIENTS } coefficient;

static fm_real *coefficients(const fm_layer *layer, coefficient name) {
    return layer->derived + name * layer->input.channels;
}

static void standardise(const fm_layer *layer, int64_t channel, double mean, double variance) {
    double scale = 1 / sqrt(fm_larger(0, variance) + layer->spec.epsilon);
    coefficients(layer, SCALES)[channel] = (fm_real)scale;
    coefficients(layer, OFFSETS)[channel] = (fm_real)(-mean * scale);
}

static void use_running_values(const fm_layer *layer, const fm_real *parameters, bool backward) {
    (void)backward;
    for (int64_t c = 0; c < layer->input.channels; c++)
        standardise(layer, c, parameters[layer->weights.bias_start + c], parameters[layer->weights.start + c]);
}

static void measure(const fm_layer *layer, const fm_block *block, bool backward, double *sums) {
    add_sums(layer, block, backward ? block->output_deltas : block->input, backward ? block->output : NULL, sums);
}

static void conclude(const fm_layer *layer, const fm_census *census) {
    int64_t channels = layer->input.channels;
    double count = (double)census->rows * (double)(layer->inputs / channels);
    /* Early on, a plain mean of the batches so far keeps the starting values from lingering. */
    double rate = fm_larger(layer->spec.rate, 1 / (double)(census->earlier_batches + 1));
    fm_real *variances = census->parameters + layer->weights.start,
            *means = census->parameters + layer->weights.bias_start;
    for (int64_t c = 0; c < channels; c++) {
        double mean = census->sums[c] / count, product = census->sums[channels + c] / count;
        if (census->backward) {
            coefficients(layer, DELTA_OFFSETS)[c] = (fm_real)(-mean * coefficients(layer, SCALES)[c]);
            coefficients(layer, OUTPUT_SCALES)[c] = (fm_real)(-product * coefficients(layer, SCALES)[c]);
            continue;
        }
        double variance = fm_larger(0, product - mean * mean);
        standardise(layer, c, mean, variance);
        if (count == 1) continue;
        means[c] = (fm_real)((1 - rate) * means[c] + rate * mean);
        variances[c] = (fm_real)((1 - rate) * variances[c] + rate * variance * count / (count - 1));
    }
}

static void normalise_forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    (void)outputs;
    fm_scaling scaling = {block->input, coefficients(layer, SCALES), .offsets = coefficients(layer, OFFSETS)};
    scale_block(layer, block, block->output, scaling);
}

static void normalise_backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    fm_scaling scaling = {block->output_deltas, coefficients(layer, SCALES), coefficients(layer, DELTA_OFFSETS),
                          block->output, .other_scales = coefficients(layer, OUTPUT_SCALES)};
    scale_block(layer, block, block->input_deltas, scaling);
    fm_pass_back(layer, block, inputs);
}

void fm_plan_normalising(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {normalise_forward, normalise_backward, .prepare = use_running_values,
                                       .measure = measure, .conclude = conclude};
    plan_channels(layer, &type, FM_UNTRAINED);
    layer->derived = FM_TAKE(arena, fm_real, COEFFICIENTS * layer->input.channels);
}
