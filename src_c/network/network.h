/* The network engine: a list of layers, one parameter vector, one arena and one training loop. */
#ifndef FM_NETWORK_H
#define FM_NETWORK_H

#include "compute/neural.h"
#include "runtime/runtime.h"

typedef enum { FM_DENSE, FM_DROPOUT } fm_layer_kind;

/* The last layer is dense, and it alone may end in softmax. The first is not dropout. */
typedef struct {
    fm_layer_kind kind;
    fm_activation activation;
    int64_t units;
    double rate; /* of dropout */
} fm_layer_spec;

/* Outside the engine a layer's parameters are plain: weights[rows][columns] and biases[columns]. */
typedef struct {
    int64_t rows, columns;
} fm_weight_shape;

/* Some of a matrix's rows, or all of them if `rows` is NULL. */
typedef struct {
    const fm_matrix *matrix;
    const int64_t *rows;
    int64_t count;
} fm_selection;

/* What to learn from. Labels, targets and weights have an entry for each of the matrix's rows. */
typedef struct {
    fm_selection inputs;
    const int64_t *labels;    /* a unit's number, or for one unit its value; NULL if there are targets */
    const fm_matrix *targets; /* a column for each unit */
    const double *weights;    /* may be NULL */
    double mean_weight;
} fm_examples;

/* A batch's objective is its weighted loss plus penalty |w|^2 / 2, over its rows times the mean weight. */
typedef struct {
    fm_loss loss;
    double penalty;
    bool penalise_biases;
    int64_t batch_size;
    fm_optimiser optimiser;
    double first_decay, second_decay, epsilon;
    double weight_decay;      /* Adam shrinks what is penalised by this share of the learning rate */
    double max_gradient_norm; /* may be infinite */
    bool shuffle;
    uint64_t seed;
} fm_training;

/* With the seed, `number` decides the order of the rows, and `steps` the dropout and Adam's correction. */
typedef struct {
    int64_t number, steps;         /* how many came before */
    double rate;                   /* times (1 + cos(angle)) / 2... */
    double first_angle, end_angle; /* ...as the angle moves with the rows */
    double first_progress, end_progress;
} fm_epoch;

/* The objective's two terms, as means over the rows that there was time for. */
typedef struct {
    double loss, penalty;
    int64_t rows, steps;
} fm_epoch_report;

typedef enum { FM_PARAMETERS, FM_FIRST_MOMENTS, FM_SECOND_MOMENTS, FM_GRADIENT } fm_vector_name;

typedef enum {
    FM_UNITS,          /* the output layer's values */
    FM_DISTRIBUTION,   /* the same, scaled to sum to 1; one unit gives 1 - p and p */
    FM_WINNER,         /* int64: the greatest unit's number; for one unit, whether it is over a half */
    FM_EACH_OVER_HALF, /* int64, for each unit */
    FM_HIDDEN,         /* the output layer's inputs */
} fm_readout;

typedef struct fm_network fm_network;
typedef struct fm_trainer fm_trainer;

/* The engine in one precision, which is that of every `void *` here. */
typedef struct {
    /* Both return NULL if memory runs out. A trainer borrows its network and examples, and ends with the network. */
    fm_network *(*new_network)(const fm_layer_spec *layers, int64_t count, int64_t inputs);
    fm_trainer *(*new_trainer)(fm_network *network, const fm_examples *examples, const fm_training *training);
    void (*free_network)(fm_network *network);

    /* No columns means no parameters. Only a trainer brings moments, as its optimiser needs them, and a gradient. */
    fm_weight_shape (*shape)(const fm_network *network, int64_t layer);
    bool (*has_vector)(const fm_network *network, fm_vector_name name);
    /* Between a layer's part of a vector and plain arrays. Tells whether all the values are finite. */
    bool (*copy)(fm_network *network, fm_vector_name name, int64_t layer, void *weights, void *biases, bool inwards);

    /* Many threads may predict with one network. `out` is C-contiguous. */
    fm_status (*predict)(fm_context *context, const fm_network *network, fm_selection inputs, fm_readout readout,
                         void *out);
    /* Stops early if time runs out. FM_OVERFLOW means that training diverged. */
    fm_status (*train)(fm_context *context, fm_trainer *trainer, const fm_epoch *epoch, fm_epoch_report *outcome);
    /* The objective with all the examples as one batch and no dropout. Leaves its gradient in FM_GRADIENT. */
    fm_status (*evaluate)(fm_context *context, fm_trainer *trainer, fm_epoch_report *outcome);
} fm_engine;

extern const fm_engine fm_engine_f32, fm_engine_f64;

#endif
