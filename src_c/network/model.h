/* A planned network: its layers, and the vectors that are laid out as its parameters are. */
#ifndef FM_MODEL_H
#define FM_MODEL_H

#include "network/layer.h"

/* A vector holds the penalised weights of the layers that are not wide, then their other trained parameters, then the
 * wide layers, and last what is not trained. */
struct fm_network {
    fm_arena arena;
    const fm_compute_table *compute;
    fm_layer *layers;
    int64_t count;
    fm_activation output_activation; /* the last layer stops short of it, because losses are surer from logits */
    bool needs_whole_batch;
    int64_t narrow_weights, narrow_size, trained_size, size;
    fm_real *vectors[FM_GRADIENT + 1];
};

static inline const fm_layer *fm_last_layer(const fm_network *network) { return &network->layers[network->count - 1]; }

/* A forward pass gains from a second core's cache as well as its arithmetic, so its work counts this many times. */
enum { FM_EAGERNESS = 3 };

static inline bool fm_too_few_to_divide(int64_t rows, int workers) { return workers > 1 && rows < 4 * workers; }

/* Into how many parts, up to `most`, to cut each of `count` tasks so that they keep the workers equally busy. */
static inline int64_t fm_count_parts(int64_t count, int workers, int64_t most) {
    int64_t parts = 1;
    while (parts < most && count * parts % workers && fm_too_few_to_divide(count * parts, workers)) parts++;
    return parts;
}

#define fm_network_new FM_TYPED(fm_network_new)
#define fm_network_free FM_TYPED(fm_network_free)
#define fm_rows_in_cache FM_TYPED(fm_rows_in_cache)
#define fm_scratch_size FM_TYPED(fm_scratch_size)
#define fm_forward_in_parts FM_TYPED(fm_forward_in_parts)
#define fm_network_predict FM_TYPED(fm_network_predict)
#define fm_apply_layer FM_TYPED(fm_apply_layer)

fm_network *fm_network_new(const fm_layer_spec *layers, int64_t count, fm_shape input, int64_t batch_size);
void fm_network_free(fm_network *network);

/* How many rows, up to `most`, to carry together through the layers from `first` to `end`. */
int64_t fm_rows_in_cache(const fm_network *network, int64_t first, int64_t end, int64_t most);

/* What those layers need to carry so many rows. */
int64_t fm_scratch_size(const fm_network *network, int64_t first, int64_t end, int64_t rows);

/* Takes some rows through one layer, in parts if there are several workers. Each has its own scratch. */
fm_status fm_forward_in_parts(int workers, const fm_layer *layer, fm_block block, fm_real *const *scratches);

fm_status fm_network_predict(fm_context *context, const fm_network *network, fm_selection inputs, fm_readout readout,
                             void *out);
fm_status fm_apply_layer(fm_context *context, const fm_application *asked);

#endif
