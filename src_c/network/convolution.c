/* A convolution as products of the im2col matrix. The kernel is a weight matrix, with a row for each value in a window.
 */
#include "network/patches.h"

enum {
    PIXELS = 192,     /* in a product: their windows stay in cache while each panel of filters passes them */
    WHOLE_TILES = 24, /* rows, in any strip */
    DEPTH = 640,
    DEEP_ENOUGH_TO_FETCH = 32,
    BAND_BYTES = 128 << 10,
    BACKWARD_VALUES = 8192, /* of the matrix's gradient, which stay in the first-level cache until they are added up */
    LEAST_BACKWARD_PIXELS = 24,
    FINISHING_WORK = 8,
};

/* Meanwhile it fetches the input that comes next. */
static void forward_band(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    const fm_weights *weights = &layer->weights;
    fm_patches patches = fm_open_patches(layer, block, outputs, block->scratch);
    fm_region ahead = fm_input_after(&patches, block);
    int64_t total = fm_count_patches(&patches), filters = weights->columns;
    int64_t step = fm_round_up(fm_even_part(total, PIXELS), WHOLE_TILES), depth = fm_even_part(weights->rows, DEPTH);
    ahead.bytes = weights->rows >= DEEP_ENOUGH_TO_FETCH ? ahead.bytes / fm_ceil_divide(total, step) : 0;
    bool rectifies = layer->spec.activation == FM_RELU;
    for (int64_t first = 0; first < total && !fm_poll_layer(layer, block);
         first += step, ahead.start = (const char *)ahead.start + ahead.bytes) {
        fm_real *corners[PIXELS];
        fm_grid out = {block->output + outputs.first + first * filters, fm_min(step, total - first), filters, filters};
        fm_find_corners(&patches, first, out.rows, corners);
        for (int64_t column = 0; column < filters; column += FM_PANEL)
            for (int64_t k = 0; k < weights->rows; k += depth)
                layer->compute->multiply(&(fm_tile){
                    .a = (const fm_real *const *)corners,
                    .a_offsets = layer->offsets + k,
                    .b = block->parameters + fm_panel_row(weights, column, k),
                    .b_stride = fm_panel_width(weights, column),
                    .c = out.values + column,
                    .c_stride = filters,
                    .rows = out.rows,
                    .columns = fm_min(FM_PANEL, filters - column),
                    .depth = fm_min(depth, weights->rows - k),
                    .accumulate = k > 0,
                    .bias = block->parameters + weights->bias_start + column,
                    .rectify = rectifies && k + depth >= weights->rows,
                    .ahead = column + FM_PANEL >= filters && k == 0 ? ahead : (fm_region){0},
                });
        if (!rectifies) layer->compute->activate(layer->spec.activation, &out);
    }
}

/* A lone image goes in bands of rows, so that its padded copy stays in cache however large it is. */
static void forward(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    int64_t rows = (outputs.end - outputs.first) / layer->grain,
            read = layer->spec.down.stride * layer->input.width * layer->input.channels;
    int64_t fitting =
        fm_max(BAND_BYTES / (int64_t)sizeof(fm_real) / read, 2 * layer->spec.down.size * layer->spec.down.dilation);
    int64_t band = layer->grain * (block->rows > 1 ? rows : fm_even_part(rows, fitting));
    for (int64_t first = outputs.first; first < outputs.end && !fm_poll_layer(layer, block); first += band)
        forward_band(layer, block, (fm_range){first, fm_min(outputs.end, first + band)});
}

static fm_weights transposed_kernel(const fm_layer *layer) {
    return fm_panels(layer->compute, layer->weights.columns, layer->weights.rows);
}

static int64_t backward_pixels(const fm_layer *layer) {
    int64_t blocks = BACKWARD_VALUES / LEAST_BACKWARD_PIXELS / fm_row_stride(layer->weights.rows);
    return fm_min(PIXELS, LEAST_BACKWARD_PIXELS * fm_max(1, blocks));
}

static void prepare(const fm_layer *layer, const fm_real *parameters, bool backward) {
    fm_weights transposed = transposed_kernel(layer);
    if (backward) fm_transpose_band(layer->compute, &layer->weights, parameters, 0, &transposed, layer->derived, 0);
}

/* The matrix's gradient is the deltas times the transposed kernel, so its vectors are full even with few channels. */
static void backward(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    fm_weights kernel = transposed_kernel(layer);
    fm_patches sums = fm_open_sums(layer, block, block->scratch + layer->scratch);
    for (int64_t first = 0, total = fm_count_patches(&sums), step = backward_pixels(layer);
         first < total && !fm_poll_layer(layer, block); first += step) {
        fm_grid deltas = {(fm_real *)block->output_deltas + first * kernel.rows, fm_min(step, total - first),
                          kernel.rows, kernel.rows};
        fm_grid rows = {block->scratch, deltas.rows, kernel.columns, fm_row_stride(kernel.columns)};
        fm_multiply_by_panels(layer->compute, deltas, &kernel, layer->derived, 0, rows);
        fm_add_patches(&sums, first, rows);
    }
    fm_close_sums(&sums, block);
    fm_pass_back(layer, block, inputs);
}

static void gradient(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate) {
    const fm_weights *weights = &layer->weights;
    fm_patches patches = fm_open_patches(layer, block, (fm_range){0, layer->outputs}, block->scratch);
    int64_t total = fm_count_patches(&patches), filters = weights->columns;
    int64_t step = fm_even_part(total, PIXELS);
    for (int64_t first = 0; first < total && !fm_poll_layer(layer, block); first += step, accumulate = true) {
        fm_real *corners[PIXELS];
        const fm_real *columns[FM_MAX_ROWS], *deltas = block->output_deltas + first * filters;
        int64_t count = fm_min(step, total - first), offsets[PIXELS];
        fm_find_corners(&patches, first, count, corners);
        for (int64_t i = 0; i < count; i++) offsets[i] = corners[i] - patches.values;
        for (int64_t k = 0; k < weights->rows; k += FM_MAX_ROWS) {
            int64_t rows = fm_min(FM_MAX_ROWS, weights->rows - k);
            for (int64_t i = 0; i < rows; i++) columns[i] = patches.values + layer->offsets[k + i];
            for (int64_t column = 0; column < filters; column += FM_PANEL)
                layer->compute->multiply(&(fm_tile){
                    .a = columns,
                    .a_offsets = offsets,
                    .b = deltas + column,
                    .b_stride = filters,
                    .c = vector + fm_panel_row(weights, column, k),
                    .c_stride = fm_panel_width(weights, column),
                    .rows = rows,
                    .columns = fm_min(FM_PANEL, filters - column),
                    .depth = count,
                    .accumulate = accumulate,
                });
        }
        fm_sum_rows(layer->compute, deltas, count, filters, filters, vector + weights->bias_start, accumulate);
    }
}

void fm_plan_convolution(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {forward, backward, gradient, .prepare = prepare};
    layer->weights = fm_panels(layer->compute, fm_patch_size(layer), layer->spec.output.channels);
    if ((layer->spec.winograd = fm_plan_winograd(layer, arena)) || fm_plan_grouped(layer, arena)) return;
    fm_weights transposed = transposed_kernel(layer);
    double pixels = (double)(layer->spec.output.height * layer->spec.output.width);
    layer->type = &type;
    layer->derived = FM_TAKE(arena, fm_real, fm_weights_size(&transposed));
    layer->scratch = backward_pixels(layer) * fm_row_stride(layer->weights.rows);
    layer->work =
        pixels * (double)(layer->weights.rows + FINISHING_WORK) * (double)fm_max(layer->weights.columns, FM_PANEL / 2);
    fm_plan_windows(layer, arena);
}
