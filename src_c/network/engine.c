#include "network/trainer.h"

static fm_weight_shape shape(const fm_network *network, int64_t layer) {
    return (fm_weight_shape){network->layers[layer].weights.rows, network->layers[layer].weights.columns};
}

static bool has_vector(const fm_network *network, fm_vector_name name) { return network->vectors[name]; }

static bool copy(fm_network *network, fm_vector_name name, int64_t layer, void *weights, void *biases, bool inwards) {
    const fm_layer *owner = &network->layers[layer];
    bool finite = fm_copy_weights(network->compute, &owner->weights, network->vectors[name], weights, biases, inwards);
    if (inwards && name == FM_PARAMETERS && owner->type->prepare)
        owner->type->prepare(owner, network->vectors[name], false);
    return finite;
}

const fm_engine FM_TYPED(fm_engine) = {
    .new_network = fm_network_new,
    .new_trainer = fm_trainer_new,
    .free_network = fm_network_free,
    .shape = shape,
    .has_vector = has_vector,
    .copy = copy,
    .predict = fm_network_predict,
    .apply = fm_apply_layer,
    .train = fm_train_epoch,
    .evaluate = fm_evaluate_all,
};
