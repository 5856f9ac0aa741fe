/* A 3 x 3 convolution by Winograd's method: see compute/winograd.c. The way back is the same convolution with the
 * kernel turned round. */
#include "network/layer.h"

enum {
    LEAST_CHANNELS = 16,     /* with fewer, the transforms cost more than the products save */
    PLANE_BYTES = 400 << 10, /* of a run of squares, which stay in the second-level cache beside the kernel */
    LEAST_SQUARES = 96,      /* so that a large kernel is not read too often */
    TRANSFORM_WORK = 48,
};

/* One way through the layer. */
typedef struct {
    fm_weights kernel; /* a band of rows for each plane */
    fm_real *values;
    fm_squares from, to;
    int64_t end; /* the square to stop at */
} route;

static int64_t most_squares(const fm_layer *layer) {
    int64_t channels = fm_row_stride(layer->input.channels) + fm_row_stride(layer->spec.output.channels);
    int64_t fitting = PLANE_BYTES / (FM_PLANES * channels * (int64_t)sizeof(fm_real));
    return fm_min(FM_MAX_ROWS, fm_max(LEAST_SQUARES, fitting));
}

static int64_t plane_size(const fm_layer *layer, int64_t channels) {
    return fm_row_stride(most_squares(layer) * fm_round_up(channels, layer->compute->lanes));
}

static fm_weights planes_of(const fm_layer *layer, bool backward) {
    int64_t inputs = layer->input.channels, outputs = layer->spec.output.channels;
    fm_weights kernel = fm_panels(layer->compute, FM_PLANES * inputs, outputs);
    if (!backward) return kernel;
    fm_weights turned = fm_panels(layer->compute, FM_PLANES * outputs, inputs);
    turned.start = fm_weights_size(&kernel);
    return turned;
}

static int64_t squares_along(const fm_layer *layer, int64_t pixels) {
    int64_t dilation = layer->spec.down.dilation;
    return pixels / (2 * dilation) * dilation + fm_min(dilation, pixels % (2 * dilation));
}

/* The squares of `to`, and the inputs that they need from `from`. */
static route plan_route(const fm_layer *layer, const fm_block *block, bool backward, bool pooled) {
    fm_squares in = {.shape = layer->input, .image_stride = layer->input_stride};
    fm_squares out = {.shape = layer->spec.output, .image_stride = layer->output_stride, .pooled = pooled};
    route way = {planes_of(layer, backward), layer->derived, backward ? out : in, .to = backward ? in : out};
    int64_t above = layer->spec.down.padding, left = layer->spec.across.padding;
    int64_t dilation = way.from.dilation = way.to.dilation = layer->spec.down.dilation;
    way.from.top = backward ? above - 2 * dilation : -above, way.from.left = backward ? left - 2 * dilation : -left;
    way.from.down = way.to.down = pooled ? way.to.shape.height / 2 : squares_along(layer, way.to.shape.height);
    way.from.across = way.to.across = pooled ? way.to.shape.width / 2 : squares_along(layer, way.to.shape.width);
    way.end = block->rows * way.to.down * way.to.across;
    way.from.square_stride = fm_round_up(way.from.shape.channels, layer->compute->lanes);
    way.to.square_stride = fm_round_up(way.to.shape.channels, layer->compute->lanes);
    way.from.plane_stride = plane_size(layer, way.from.shape.channels);
    way.to.plane_stride = plane_size(layer, way.to.shape.channels);
    way.from.planes = block->scratch, way.to.planes = block->scratch + FM_PLANES * way.from.plane_stride;
    return way;
}

/* Moves on to the next run of squares, if there is one. */
static bool advance(const fm_layer *layer, const fm_block *block, route *way) {
    int64_t first = way->to.first + way->to.count, left = way->end - first;
    if (left == 0 || fm_poll_layer(layer, block)) return false;
    way->from.first = way->to.first = first;
    way->from.count = way->to.count = fm_even_part(left, most_squares(layer));
    return true;
}

static fm_grid plane_of(const fm_squares *squares, int plane) {
    return (fm_grid){squares->planes + plane * squares->plane_stride, squares->count, squares->shape.channels,
                     squares->square_stride};
}

static void convolve(const fm_layer *layer, const fm_block *block, route way, const fm_real *bias, bool rectify,
                     const fm_real *gate) {
    while (advance(layer, block, &way)) {
        layer->compute->spread_inputs(&way.from);
        for (int plane = 0; plane < FM_PLANES; plane++)
            fm_multiply_by_panels(layer->compute, plane_of(&way.from, plane), &way.kernel, way.values,
                                  plane * way.from.shape.channels, plane_of(&way.to, plane));
        layer->compute->collect_outputs(&way.to, bias, rectify, gate);
    }
}

/* Any run of squares can stand for a range of the outputs, unless that range is activated afterwards. Otherwise threads
 * divide an image by whole rows, less evenly. */
static bool divides_by_squares(const fm_layer *layer) {
    return layer->spec.activation == FM_RELU || layer->spec.activation == FM_IDENTITY;
}

static void run_forward(const fm_layer *layer, const fm_block *block, fm_range outputs, bool pooled) {
    route way = plan_route(layer, block, false, pooled);
    int64_t squares = pooled || divides_by_squares(layer) ? 1 : way.to.dilation * way.to.across;
    way.to.first = outputs.first / layer->grain * squares;
    if (outputs.end < layer->outputs) way.end = outputs.end / layer->grain * squares;
    way.from.images = (fm_real *)block->input, way.to.images = block->output;
    bool rectifies = layer->spec.activation == FM_RELU;
    convolve(layer, block, way, block->parameters + layer->weights.bias_start, rectifies, NULL);
    fm_grid out = {block->output + outputs.first, block->rows, outputs.end - outputs.first, layer->output_stride};
    if (!rectifies) layer->compute->activate(layer->spec.activation, &out);
}

static void forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    run_forward(layer, block, outputs, false);
}

/* A square is a pooling window. No activation changes which value is the greatest, so it can come afterwards. */
static void forward_pooled(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    run_forward(layer, block, outputs, true);
}

static void backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    bool gated = layer->input_activation == FM_RELU;
    route way = plan_route(layer, block, true, false);
    way.from.images = (fm_real *)block->output_deltas, way.to.images = block->input_deltas;
    convolve(layer, block, way, NULL, false, gated ? block->input : NULL);
    if (!gated) fm_pass_back(layer, block, inputs);
}

static void gradient(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate) {
    enum { SUM_PLANE = 5 }; /* it holds the sum of a square's four deltas */
    const fm_weights *weights = &layer->weights;
    route way = plan_route(layer, block, false, false);
    way.from.images = (fm_real *)block->input, way.to.images = (fm_real *)block->output_deltas;
    way.values = way.to.planes + FM_PLANES * way.to.plane_stride;
    while (advance(layer, block, &way)) {
        layer->compute->spread_inputs(&way.from);
        layer->compute->spread_deltas(&way.to);
        for (int plane = 0; plane < FM_PLANES; plane++)
            fm_multiply_into_panels(layer->compute, plane_of(&way.from, plane), plane_of(&way.to, plane), &way.kernel,
                                    way.values, plane * layer->input.channels, way.to.first > 0);
        fm_grid sums = plane_of(&way.to, SUM_PLANE);
        fm_sum_rows(layer->compute, sums.values, sums.rows, sums.stride, sums.stride, vector + weights->bias_start,
                    accumulate || way.to.first > 0);
    }
    for (int64_t column = 0; column < weights->columns; column += FM_PANEL)
        layer->compute->collect_kernel(way.values + fm_panel_row(&way.kernel, column, 0),
                                       layer->input.channels * fm_panel_width(weights, column),
                                       vector + fm_panel_row(weights, column, 0), accumulate);
}

static void prepare(const fm_layer *layer, const fm_real *parameters, bool backward) {
    static const int turned[] = {3, 1, 2, 0};
    const fm_weights *weights = &layer->weights;
    fm_weights kernel = planes_of(layer, false), back = planes_of(layer, true);
    int64_t inputs = layer->input.channels, outputs = weights->columns;
    for (int64_t column = 0; column < outputs; column += FM_PANEL)
        layer->compute->spread_kernel(parameters + fm_panel_row(weights, column, 0),
                                      inputs * fm_panel_width(weights, column),
                                      layer->derived + fm_panel_row(&kernel, column, 0));
    for (int plane = 0; backward && plane < FM_PLANES; plane++) {
        int64_t mirror = 4 * turned[plane / 4] + turned[plane % 4];
        fm_transpose_band(layer->compute, &kernel, layer->derived, plane * inputs, &back, layer->derived,
                          mirror * outputs);
    }
}

bool fm_plan_winograd(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {forward, backward, gradient, .prepare = prepare};
    const fm_layer_spec *spec = &layer->spec;
    int64_t inputs = layer->input.channels, outputs = spec->output.channels;
    int64_t squares = squares_along(layer, spec->output.height) * squares_along(layer, spec->output.width);
    double work = (double)(FM_PLANES * squares) * (double)(inputs * outputs + TRANSFORM_WORK * (inputs + outputs) / 4);
    bool fits = spec->down.size == 3 && spec->down.stride == 1 && spec->across.size == 3 && spec->across.stride == 1 &&
                spec->across.dilation == spec->down.dilation;
    if (!fits || !spec->winograd || fm_min(inputs, outputs) < LEAST_CHANNELS ||
        6 * layer->outputs < FM_PLANES * squares * outputs)
        return false;

    fm_weights kernel = planes_of(layer, false), back = planes_of(layer, true);
    layer->type = &type;
    layer->derived = FM_TAKE(arena, fm_real, back.start + fm_weights_size(&back));
    layer->scratch = FM_PLANES * (plane_size(layer, inputs) + plane_size(layer, outputs)) + fm_weights_size(&kernel);
    layer->grain = divides_by_squares(layer) ? 4 * outputs : 2 * spec->down.dilation * spec->output.width * outputs;
    layer->work = work;
    return true;
}

bool fm_pool_winograd(fm_layer *both, const fm_layer_spec *pooling) {
    static const fm_layer_type type = {.forward = forward_pooled};
    bool fits = both->spec.down.dilation == 1 && pooling->kind == FM_MAX_POOL && pooling->down.size == 2 &&
                pooling->across.size == 2 && pooling->across.stride == 2;
    if (fits) both->type = &type, both->grain = pooling->output.channels;
    return fits;
}
