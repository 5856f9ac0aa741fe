/* A planned network: its layers, and the vectors that are laid out as its parameters are. */
#ifndef FM_MODEL_H
#define FM_MODEL_H

#include "network/layer.h"

/* A vector holds the weights of the layers that are not wide, then their biases, then the wide layers. */
struct fm_network {
    fm_arena arena;
    const fm_compute_table *compute;
    fm_layer *layers;
    int64_t count;
    fm_activation output_activation; /* the last layer stops short of it, because losses are surer from logits */
    int64_t narrow_weights, narrow_size, size;
    fm_real *vectors[FM_GRADIENT + 1];
    int64_t scratch;
    double work;
};

static inline const fm_layer *fm_last_layer(const fm_network *network) { return &network->layers[network->count - 1]; }

#define fm_network_new FM_TYPED(fm_network_new)
#define fm_network_free FM_TYPED(fm_network_free)
#define fm_network_predict FM_TYPED(fm_network_predict)

fm_network *fm_network_new(const fm_layer_spec *layers, int64_t count, int64_t inputs);
void fm_network_free(fm_network *network);
fm_status fm_network_predict(fm_context *context, const fm_network *network, fm_selection inputs, fm_readout readout,
                             void *out);

#endif
