/* The network engine: a list of layers, one parameter vector, one arena and one training loop. */
#ifndef FM_NETWORK_H
#define FM_NETWORK_H

#include "compute/images.h"
#include "compute/neural.h"
#include "runtime/runtime.h"

typedef enum {
    FM_DENSE,
    FM_DROPOUT,
    FM_CONVOLUTION,
    FM_MAX_POOL,
    FM_MEAN_POOL,
    FM_SCALE,     /* a trained factor and bias for each channel */
    FM_NORMALISE, /* by the batch's mean and variance in each channel; FM_SCALE must follow it */
    FM_PATCHES,   /* im2col, for `apply` alone */
    FM_ELMAN,
    FM_LSTM,
    FM_STEPWISE, /* dense, at each step */
} fm_layer_kind;

/* Those last three have a time axis, which is an image's width. They come first, with only dropout between them, and
 * one whose output is 1 wide gives its last step. A sparse row is then a sequence as long as the values that it stores.
 * A network that ends in a stepwise layer has a row of targets or class numbers for each sequence, and its predictions
 * are one step's after another's. */
static inline bool fm_has_time_axis(fm_layer_kind kind) { return kind >= FM_ELMAN; }

/* A row of features is an image of one pixel. No window follows a dense layer, and pooling's must fit in its input. To
 * be trained, a network ends in a dense or a stepwise layer, and that alone may have softmax. */
typedef struct {
    fm_layer_kind kind;
    fm_activation activation; /* of dense, convolution and scale layers */
    fm_shape output;
    fm_axis down, across;
    double rate;            /* of dropout, or at which normalising's running values follow the batches */
    double epsilon;         /* that normalising adds to a variance */
    bool winograd, grouped; /* whether a convolution may use these methods, which transform its kernel */
} fm_layer_spec;

/* Outside the engine a layer's parameters are plain: weights[rows][columns] and biases[columns]. */
typedef struct {
    int64_t rows, columns;
} fm_weight_shape;

/* Some of a matrix's rows, or all of them if `rows` is NULL. Dense ones of integers are read times `scale`. */
typedef struct {
    const fm_matrix *matrix;
    const int64_t *rows;
    int64_t count;
    double scale;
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
    int64_t max_shift;           /* an image moves at random by up to so many pixels each way, and zeros fill the gap */
    bool flip_across, flip_down; /* half of the time */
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

typedef enum { FM_FORWARD, FM_BACKWARD, FM_WEIGHT_GRADIENT } fm_direction;

/* C-contiguous arrays for one layer that has a window, and no bias or activation. `out` gets the outputs, or the
 * gradient in the inputs or in the weights. What the layer or the direction doesn't need is NULL. */
typedef struct {
    fm_direction direction;
    fm_layer_spec layer;
    fm_shape input;
    int64_t rows; /* at least 1 */
    const void *inputs, *weights, *deltas;
    void *out;
} fm_application;

typedef struct fm_network fm_network;
typedef struct fm_trainer fm_trainer;

/* The engine in one precision, which is that of every `void *` here. */
typedef struct {
    /* Both return NULL if memory runs out. A trainer borrows its network and examples, and ends with the network. */
    fm_network *(*new_network)(const fm_layer_spec *layers, int64_t count, fm_shape input, int64_t batch_size);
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
    fm_status (*apply)(fm_context *context, const fm_application *asked);
    /* Stops early if time runs out. FM_OVERFLOW means that training diverged. */
    fm_status (*train)(fm_context *context, fm_trainer *trainer, const fm_epoch *epoch, fm_epoch_report *outcome);
    /* The objective with all the examples as one batch, not shifted or flipped. Leaves its gradient in FM_GRADIENT, and
     * its means and variances as normalising's running values. */
    fm_status (*evaluate)(fm_context *context, fm_trainer *trainer, fm_epoch_report *outcome);
} fm_engine;

extern const fm_engine fm_engine_f32, fm_engine_f64;

typedef enum { FM_TOURNAMENT, FM_ROULETTE, FM_RANK } fm_parent_selection;

/* A search for the weights of dense layers with the least weighted sum of squared errors: genetic, or with no
 * population by simulated annealing. Targets and weights have an entry for each selected row. */
typedef struct {
    const fm_layer_spec *layers;
    int64_t count;
    fm_selection inputs;
    const double *targets, *weights;

    int64_t max_rounds, population;
    fm_parent_selection selection;
    double crossover_rate, mutation_rate, mutation_scale, temperature;
    double enough; /* an error at which it stops */
    uint64_t seed;

    double *genome; /* each layer's weights and then its biases: the start, and then the best */
    double *curve;  /* the least error after each round */
    int64_t rounds;
} fm_weight_search;

fm_status fm_search_weights(fm_context *context, fm_weight_search *search);

#endif
