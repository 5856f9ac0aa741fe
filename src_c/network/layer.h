/* What the engine asks of a layer. */
#ifndef FM_LAYER_H
#define FM_LAYER_H

#include "network/network.h"
#include "network/weights.h"

/* What it costs to move a value, in multiply-adds. */
enum { FM_MOVE_WORK = 16 };

typedef struct fm_layer fm_layer;

/* Up to FM_MAX_ROWS rows on their way through one layer. Deltas are the objective's gradient in the sums that an
 * activation is applied to, so a layer's backward pass ends with the derivative of the activation before it. */
typedef struct {
    fm_context *context;
    int64_t rows;
    const fm_real *parameters;
    const fm_real *input, *output_deltas;
    fm_real *output, *input_deltas;
    const fm_row *sparse_rows; /* in place of a first layer's `input` */
    fm_real *memo;             /* from the way forward to the way back; NULL if there is no way back */
    fm_real *scratch;
    fm_random noise;      /* one draw for each row */
    const int64_t *steps; /* of each row, if there is a time axis */
} fm_block;

/* A row's values from one multiple of a layer's grain to another, or to the end. */
typedef struct {
    int64_t first, end;
} fm_range;

/* What `measure` found in the whole batch. */
typedef struct {
    const double *sums;
    int64_t rows, earlier_batches;
    bool backward;
    fm_real *parameters;
} fm_census;

/* Only the first two are needed. */
typedef struct {
    void (*forward)(const fm_layer *layer, const fm_block *block, fm_range outputs);
    void (*backward)(const fm_layer *layer, const fm_block *block, fm_range inputs);
    /* Writes or adds the gradient of all the layer's parameters, to their places in a vector. */
    void (*gradient)(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate);
    /* Brings `derived` up to date with the parameters, for the way back too if asked. */
    void (*prepare)(const fm_layer *layer, const fm_real *parameters, bool backward);
    /* For a layer that needs the whole batch. Each way, every block adds to two sums for each channel, and the layer
     * concludes from them, before any block goes on. */
    void (*measure)(const fm_layer *layer, const fm_block *block, bool backward, double *sums);
    void (*conclude)(const fm_layer *layer, const fm_census *census);
    bool training_only;
} fm_layer_type;

/* How training treats a layer's weights. */
typedef enum { FM_PENALISED, FM_LIKE_BIASES, FM_UNTRAINED } fm_role;

struct fm_layer {
    /* Set by the network. The rows of images have no gaps between them. */
    fm_layer_spec spec;
    const fm_compute_table *compute;
    fm_activation input_activation;
    fm_shape input;
    int64_t inputs, input_stride, outputs;

    /* Set by the layer's planner, where it has a use for them. Sizes are in values. */
    const fm_layer_type *type;
    int64_t output_stride;
    fm_weights weights; /* the network places them */
    fm_role role;
    fm_activation step_activation; /* that it applies and passes back through itself */
    fm_real *derived;
    const int64_t *offsets;
    const fm_layer *inner; /* that does this one's work */
    fm_layer *with_next;   /* does the next one's as well, going forward only */
    int64_t scratch, row_scratch, memo;
    double work;        /* a row's multiply-adds going forward */
    int64_t grain;      /* in which one row's outputs can be divided */
    bool forgets_input; /* the way back doesn't read it */
    /* In training, threads divide a wide layer's units between them, where they divide the rows for all other layers.
     * It must be dense, because the trainer computes its gradient. */
    bool wide;
};

#define fm_plan_dense FM_TYPED(fm_plan_dense)
#define fm_plan_thin FM_TYPED(fm_plan_thin)
#define fm_plan_dropout FM_TYPED(fm_plan_dropout)
#define fm_plan_convolution FM_TYPED(fm_plan_convolution)
#define fm_plan_winograd FM_TYPED(fm_plan_winograd)
#define fm_pool_winograd FM_TYPED(fm_pool_winograd)
#define fm_plan_pooled FM_TYPED(fm_plan_pooled)
#define fm_plan_grouped FM_TYPED(fm_plan_grouped)
#define fm_plan_patches FM_TYPED(fm_plan_patches)
#define fm_plan_pooling FM_TYPED(fm_plan_pooling)
#define fm_plan_recurrent FM_TYPED(fm_plan_recurrent)
#define fm_plan_scaling FM_TYPED(fm_plan_scaling)
#define fm_plan_normalising FM_TYPED(fm_plan_normalising)

typedef void fm_planner(fm_layer *layer, fm_arena *arena);
fm_planner fm_plan_dense, fm_plan_dropout, fm_plan_convolution, fm_plan_patches, fm_plan_pooling, fm_plan_scaling,
    fm_plan_normalising, fm_plan_recurrent;
void fm_plan_thin(fm_layer *layer);

/* Each tells whether its method suits the convolution. */
bool fm_plan_winograd(fm_layer *layer, fm_arena *arena);
bool fm_plan_grouped(fm_layer *layer, fm_arena *arena);

/* For a layer that is not the last, once its weights are placed. */
fm_planner fm_plan_pooled;
bool fm_pool_winograd(fm_layer *both, const fm_layer_spec *pooling);

/* Whole cache lines, and not a multiple of four, so that a column of values is spread over a cache's sets. */
static inline int64_t fm_row_stride(int64_t values) {
    int64_t line = FM_ALIGNMENT / sizeof(fm_real), lines = fm_ceil_divide(values, line);
    return line * (lines % 4 ? lines : lines + 1);
}

/* A layer may call this in a long loop, and give up if it fails: whoever runs a layer calls it afterwards. A small
 * layer is spared reading the clock. */
static inline fm_status fm_poll_layer(const fm_layer *layer, const fm_block *block) {
    return layer->work * (double)block->rows > 1e7 ? fm_poll(block->context) : FM_OK;
}

/* The end of a backward pass. */
static inline void fm_pass_back(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    if (layer->input_activation == FM_IDENTITY) return;
    fm_grid deltas = {block->input_deltas + inputs.first, block->rows, inputs.end - inputs.first, layer->input_stride};
    layer->compute->differentiate(layer->input_activation, &deltas, block->input + inputs.first);
}

#endif
