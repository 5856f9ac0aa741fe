/* A convolution and the pooling after it as one step, for prediction. The full-size image is never written out, and
 * threads need not meet between the two. */
#include "network/layer.h"

/* Of the convolution's output, which is pooled while it is in the first-level cache. */
enum { BAND_BYTES = 24 << 10 };

static const fm_layer *pooling_of(const fm_layer *layer) { return layer->inner + 1; }

/* In pooled rows. */
static int64_t band_rows(const fm_layer *layer) {
    int64_t values = layer->inner->grain * pooling_of(layer)->spec.down.size;
    return fm_max(1, BAND_BYTES / (int64_t)sizeof(fm_real) / values);
}

static void forward_in_bands(const fm_layer *layer, const fm_block *block, fm_range outputs) {
    const fm_layer *convolution = layer->inner, *pooling = pooling_of(layer);
    int64_t first = outputs.first / layer->grain, end = outputs.end / layer->grain;
    int64_t step = fm_even_part(end - first, band_rows(layer)), read = convolution->grain * pooling->spec.down.size;
    for (int64_t image = 0; image < block->rows; image++)
        for (int64_t row = first; row < end && !fm_poll_layer(layer, block); row += step) {
            int64_t last = fm_min(end, row + step);
            fm_block part = *block;
            part.rows = 1, part.input += image * layer->input_stride, part.scratch += band_rows(layer) * read;
            part.output = block->scratch - row * read; /* so that the band falls at the start of the scratch */
            convolution->type->forward(convolution, &part, (fm_range){row * read, last * read});
            part.input = part.output, part.output = block->output + image * layer->output_stride;
            pooling->type->forward(pooling, &part, (fm_range){row * layer->grain, last * layer->grain});
        }
}

void fm_plan_pooled(fm_layer *convolution, fm_arena *arena) {
    static const fm_layer_type in_bands = {.forward = forward_in_bands};
    const fm_layer *pooling = convolution + 1;
    bool is_pooling = pooling->spec.kind == FM_MAX_POOL || pooling->spec.kind == FM_MEAN_POOL;
    if (convolution->spec.kind != FM_CONVOLUTION || !is_pooling || pooling->spec.down.stride != pooling->spec.down.size)
        return;

    fm_layer both = *convolution;
    both.inner = convolution;
    both.outputs = pooling->outputs, both.output_stride = pooling->output_stride, both.grain = pooling->grain;
    if (convolution->spec.winograd) {
        if (!fm_pool_winograd(&both, &pooling->spec)) return;
    } else {
        if (band_rows(&both) >= pooling->spec.output.height) return;
        both.type = &in_bands;
        convolution->scratch += fm_row_stride(band_rows(&both) * convolution->grain * pooling->spec.down.size);
    }
    if ((convolution->with_next = FM_TAKE(arena, fm_layer, 1))) *convolution->with_next = both;
}
