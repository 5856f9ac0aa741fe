#include "network/patches.h"

#include <string.h>

/* The input that `outputs` places of the window cover. */
static int64_t reach(fm_axis axis, int64_t outputs) {
    return (outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
}

static bool is_padded(const fm_layer *layer) {
    const fm_layer_spec *spec = &layer->spec;
    return spec->down.padding || reach(spec->down, spec->output.height) > layer->input.height || spec->across.padding ||
           reach(spec->across, spec->output.width) > layer->input.width;
}

/* In values, of a row with its zeros. */
static int64_t row_length(const fm_layer *layer) {
    int64_t padded = reach(layer->spec.across, layer->spec.output.width);
    return (is_padded(layer) ? padded : layer->input.width) * layer->input.channels;
}

void fm_plan_windows(fm_layer *layer, fm_arena *arena) {
    fm_axis down = layer->spec.down, across = layer->spec.across;
    int64_t *offsets = FM_TAKE(arena, int64_t, fm_patch_size(layer)), row = row_length(layer);
    layer->offsets = offsets;
    for (int64_t i = 0; offsets && i < down.size; i++)
        for (int64_t j = 0; j < across.size; j++)
            for (int64_t c = 0; c < layer->input.channels; c++)
                *offsets++ = i * down.dilation * row + j * across.dilation * layer->input.channels + c;
    layer->row_scratch = is_padded(layer) ? reach(down, layer->spec.output.height) * row : 0;
    layer->grain = layer->spec.output.width * layer->spec.output.channels;
}

static int64_t top_row(const fm_patches *patches) {
    return patches->first_row * patches->layer->spec.down.stride - patches->layer->spec.down.padding;
}

/* Copies the part of each image that lies within the patches: into them, with zeros around it, or out of them. */
static void copy_images(const fm_patches *patches, fm_real *images, bool inwards) {
    const fm_layer *layer = patches->layer;
    fm_shape input = layer->input;
    int64_t row = row_length(layer), image_row = input.width * input.channels, top = top_row(patches);
    int64_t left = layer->spec.across.padding * input.channels, length = fm_min(image_row, row - left);
    int64_t end = fm_min(input.height, top + reach(layer->spec.down, patches->rows));
    fm_real *filled = patches->values;
    for (int64_t image = 0; length > 0 && image < patches->images; image++)
        for (int64_t y = fm_max(0, top); y < end; y++) {
            fm_real *inner = patches->values + image * patches->image_stride + (y - top) * row + left;
            fm_real *outer = images + image * layer->input_stride + y * image_row;
            if (inwards) fm_clear(filled, inner - filled), filled = inner + length;
            memcpy(inwards ? inner : outer, inwards ? outer : inner, (size_t)length * sizeof *inner);
        }
    if (inwards) fm_clear(filled, patches->values + patches->images * patches->image_stride - filled);
}

static fm_patches open_band(const fm_layer *layer, int64_t images, fm_range outputs, fm_real *input, fm_real *scratch) {
    int64_t first_row = outputs.first / layer->grain, rows = outputs.end / layer->grain - first_row;
    if (is_padded(layer))
        return (fm_patches){layer, scratch, reach(layer->spec.down, rows) * row_length(layer), images, first_row, rows};
    fm_real *start = input + first_row * layer->spec.down.stride * row_length(layer);
    return (fm_patches){layer, start, layer->input_stride, images, first_row, rows};
}

fm_patches fm_open_patches(const fm_layer *layer, const fm_block *block, fm_range outputs, fm_real *scratch) {
    fm_patches patches = open_band(layer, block->rows, outputs, (fm_real *)block->input, scratch);
    if (is_padded(layer)) copy_images(&patches, (fm_real *)block->input, true);
    return patches;
}

fm_region fm_input_after(const fm_patches *patches, const fm_block *block) {
    const fm_layer *layer = patches->layer;
    int64_t image_row = layer->input.width * layer->input.channels;
    int64_t end = fm_max(0, fm_min(layer->input.height, top_row(patches) + reach(layer->spec.down, patches->rows)));
    int64_t count = patches->images * fm_min(layer->input.height, patches->rows * layer->spec.down.stride) * image_row;
    return (fm_region){block->input + (patches->images - 1) * layer->input_stride + end * image_row,
                       count * (int64_t)sizeof(fm_real)};
}

void fm_find_corners(const fm_patches *patches, int64_t first, int64_t count, fm_real **corners) {
    const fm_layer *layer = patches->layer;
    int64_t width = layer->spec.output.width, step = layer->spec.across.stride * layer->input.channels;
    int64_t x = first % width, y = first / width % patches->rows, image = first / width / patches->rows;
    for (int64_t down = layer->spec.down.stride * row_length(layer); count > 0; x = 0) {
        fm_real *corner = patches->values + image * patches->image_stride + y * down + x * step;
        int64_t run = fm_min(count, width - x);
        for (int64_t i = 0; i < run; i++) corners[i] = corner + i * step;
        corners += run, count -= run;
        if (++y == patches->rows) y = 0, image++;
    }
}

fm_patches fm_open_sums(const fm_layer *layer, const fm_block *block, fm_real *scratch) {
    fm_patches sums = open_band(layer, block->rows, (fm_range){0, layer->outputs}, block->input_deltas, scratch);
    fm_clear(block->input_deltas, block->rows * layer->input_stride);
    if (is_padded(layer)) fm_clear(sums.values, sums.images * sums.image_stride);
    return sums;
}

/* A window's columns lie side by side in the image for this long. */
static int64_t run_length(const fm_layer *layer) {
    return layer->input.channels * (layer->spec.across.dilation == 1 ? layer->spec.across.size : 1);
}

void fm_add_patches(const fm_patches *sums, int64_t first, fm_grid rows) {
    const fm_layer *layer = sums->layer;
    fm_real *corners[FM_MAX_ROWS];
    fm_find_corners(sums, first, rows.rows, corners);
    fm_runs runs = {corners, layer->offsets, fm_patch_size(layer) / run_length(layer), run_length(layer)};
    layer->compute->add_runs(rows.values, rows.stride, rows.rows, &runs);
}

void fm_close_sums(const fm_patches *sums, const fm_block *block) {
    if (is_padded(sums->layer)) copy_images(sums, block->input_deltas, false);
}

/* The matrix itself as a layer's output, for those who ask for it. */

static void write_patches(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    fm_patches patches = fm_open_patches(layer, block, outputs, block->scratch);
    int64_t size = fm_patch_size(layer), run = run_length(layer), total = fm_count_patches(&patches);
    fm_real *out = block->output + outputs.first, *corners[FM_MAX_ROWS];
    for (int64_t first = 0; first < total; first += FM_MAX_ROWS) {
        int64_t count = fm_min(FM_MAX_ROWS, total - first);
        fm_find_corners(&patches, first, count, corners);
        for (int64_t i = 0; i < count; i++)
            for (int64_t k = 0; k < size; k += run, out += run)
                memcpy(out, corners[i] + layer->offsets[k], (size_t)run * sizeof *out);
    }
}

static void sum_patches(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    (void)inputs;
    fm_patches sums = fm_open_sums(layer, block, block->scratch);
    int64_t size = fm_patch_size(layer), total = fm_count_patches(&sums);
    for (int64_t first = 0; first < total; first += FM_MAX_ROWS) {
        fm_real *rows = (fm_real *)block->output_deltas + first * size;
        fm_add_patches(&sums, first, (fm_grid){rows, fm_min(FM_MAX_ROWS, total - first), size, size});
    }
    fm_close_sums(&sums, block);
}

void fm_plan_patches(fm_layer *layer, fm_arena *arena) {
    static const fm_layer_type type = {write_patches, .backward = sum_patches};
    layer->type = &type;
    layer->work = FM_MOVE_WORK * (double)layer->outputs;
    fm_plan_windows(layer, arena);
}
