/* A convolution with too few filters to fill the vectors. A group of neighbouring output pixels lies in memory as one
 * pixel with more channels would, so it is computed as one: by a wider kernel that holds a shifted copy of the true one
 * for each of them. */
#include "network/patches.h"

enum { LARGEST_GROUP = 16 };

/* A strip of one vector needs a load for each multiply-add, and so costs this many. */
static const double THIN_STRIP_COST = 1.7;

/* Grouping has overheads, so it must bring the products down to this share. */
static const double WORTHWHILE = 0.85;

static double cost_of_pixel(const fm_layer *layer, int64_t group) {
    int64_t vectors = fm_ceil_divide(group * layer->spec.output.channels, layer->compute->lanes);
    int64_t width = layer->spec.across.size + (group - 1) * layer->spec.across.stride;
    return fm_larger(THIN_STRIP_COST, (double)vectors) * (double)width / (double)group;
}

static int64_t best_group(const fm_layer *layer) {
    int64_t best = 1;
    double least = WORTHWHILE * cost_of_pixel(layer, 1);
    for (int64_t group = 2; group <= LARGEST_GROUP && group * layer->spec.output.channels <= FM_PANEL; group++)
        if (layer->spec.output.width % group == 0 && cost_of_pixel(layer, group) < least)
            best = group, least = cost_of_pixel(layer, group);
    return best;
}

static inline void move_run(fm_real *narrow, fm_real *wide, int64_t count, bool widening) {
    for (int64_t i = 0; i < count; i++)
        if (widening)
            wide[i] = narrow[i];
        else
            narrow[i] += wide[i];
}

/* Copies the kernel to each of its places in the wide one, or else adds them all to it. Each is one panel. */
static inline void visit_copies(const fm_layer *layer, fm_real *narrow, fm_real *wide, bool widening) {
    const fm_weights *own = &layer->weights, *inner = &layer->inner->weights;
    int64_t filters = own->columns, line = own->rows / layer->spec.down.size,
            wide_line = inner->rows / layer->spec.down.size;
    for (int64_t pixel = 0; pixel * filters < inner->columns; pixel++) {
        int64_t shift = pixel * layer->spec.across.stride * layer->input.channels;
        for (int64_t y = 0; y < layer->spec.down.size; y++)
            for (int64_t k = 0; k < line; k++)
                move_run(narrow + fm_panel_row(own, 0, y * line + k),
                         wide + fm_panel_row(inner, 0, y * wide_line + shift + k) + pixel * filters, filters, widening);
        move_run(narrow + own->bias_start, wide + inner->bias_start + pixel * filters, filters, widening);
    }
}

static int64_t wide_size(const fm_layer *inner) {
    return fm_row_stride(inner->weights.bias_start + inner->weights.padded_columns);
}

static void prepare(const fm_layer *layer, const fm_real *parameters, bool backward) {
    visit_copies(layer, (fm_real *)parameters, layer->derived, true);
    layer->inner->type->prepare(layer->inner, layer->derived, backward);
}

static void forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    fm_block widened = *block;
    widened.parameters = layer->derived;
    layer->inner->type->forward(layer->inner, &widened, outputs);
}

static void backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    layer->inner->type->backward(layer->inner, block, inputs);
}

static void gradient(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate) {
    const fm_weights *weights = &layer->weights;
    fm_block widened = *block;
    widened.scratch += wide_size(layer->inner);
    layer->inner->type->gradient(layer->inner, &widened, block->scratch, false);
    if (!accumulate) fm_clear(vector + weights->start, fm_weights_size(weights));
    if (!accumulate) fm_clear(vector + weights->bias_start, weights->columns);
    visit_copies(layer, vector, block->scratch, false);
}

bool fm_plan_grouped(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {forward, backward, gradient, .prepare = prepare};
    int64_t group = layer->spec.grouped && layer->spec.across.dilation == 1 ? best_group(layer) : 1;
    fm_layer *inner = group > 1 ? FM_TAKE(arena, fm_layer, 1) : NULL;
    if (!inner) return false;

    *inner = *layer;
    fm_layer_spec *spec = &inner->spec;
    spec->grouped = spec->winograd = false;
    spec->across.size += (group - 1) * spec->across.stride, spec->across.stride *= group;
    spec->output.width /= group, spec->output.channels *= group;
    fm_plan_convolution(inner, arena);
    inner->weights.bias_start = fm_weights_size(&inner->weights);

    layer->type = &type;
    layer->inner = inner;
    layer->derived = FM_TAKE_ZEROED(arena, fm_real, wide_size(inner));
    layer->scratch = wide_size(inner) + inner->scratch;
    layer->row_scratch = inner->row_scratch, layer->grain = inner->grain, layer->work = inner->work;
    return true;
}
