/* What the engine asks of a layer. */
#ifndef FM_LAYER_H
#define FM_LAYER_H

#include "network/network.h"
#include "network/weights.h"

/* The most rows that a layer is given at once. */
enum { FM_MAX_ROWS = 512 };

typedef struct fm_layer fm_layer;

/* Some rows on their way through one layer. Deltas are the objective's gradient in the sums that an activation is
 * applied to, so a layer's backward pass ends with the derivative of the activation before it. */
typedef struct {
    int64_t rows;
    const fm_real *parameters;
    const fm_real *input, *output_deltas;
    fm_real *output, *input_deltas;
    const fm_row *sparse_rows; /* in place of a first layer's `input` */
    fm_real *scratch;
    fm_random noise; /* one draw for each row */
} fm_block;

/* Units of a layer, from a multiple of FM_PANEL. A layer that is not wide is always given them all. */
typedef struct {
    int64_t first, end;
} fm_range;

typedef struct {
    void (*forward)(const fm_layer *layer, const fm_block *block, fm_range outputs);
    void (*backward)(const fm_layer *layer, const fm_block *block, fm_range inputs);
    /* Writes or adds the gradient of all the layer's parameters, to their places in a vector. NULL if it has none. */
    void (*gradient)(const fm_layer *layer, const fm_block *block, fm_real *vector, bool accumulate);
    bool training_only;
} fm_layer_type;

struct fm_layer {
    /* Set by the network. */
    fm_layer_spec spec;
    const fm_compute_table *compute;
    fm_activation input_activation;
    int64_t inputs, input_stride;

    /* Set by the layer's planner. */
    const fm_layer_type *type;
    int64_t outputs, output_stride;
    int64_t scratch;    /* in values */
    double work;        /* a row's multiply-adds going forward */
    fm_weights weights; /* the network pads and places them */
    /* Threads divide a wide layer's weights between them, where they divide the rows for all other layers. It
     * must be dense, because the trainer computes its gradient. */
    bool wide;
};

#define fm_plan_dense FM_TYPED(fm_plan_dense)
#define fm_plan_thin FM_TYPED(fm_plan_thin)
#define fm_plan_dropout FM_TYPED(fm_plan_dropout)

void fm_plan_dense(fm_layer *layer);
void fm_plan_thin(fm_layer *layer);
void fm_plan_dropout(fm_layer *layer);

/* Whole cache lines, and an odd number of them, so that a column of values is spread over all of a cache's sets. */
static inline int64_t fm_row_stride(int64_t values) {
    int64_t line = FM_ALIGNMENT / sizeof(fm_real), lines = fm_ceil_divide(values, line);
    return line * (lines % 4 ? lines : lines + 1);
}

/* sums = (or +=) the sum of the grid's rows, added in order. */
static inline void fm_sum_rows(const fm_compute_table *compute, const fm_real *values, int64_t rows, int64_t columns,
                               int64_t stride, fm_real *sums, bool accumulate) {
    static const fm_real one = 1, *const ones = &one;
    compute->multiply(&(fm_tile){.a = &ones,
                                 .b = values,
                                 .b_stride = stride,
                                 .c = sums,
                                 .rows = 1,
                                 .columns = columns,
                                 .depth = rows,
                                 .accumulate = accumulate});
}

/* The end of a backward pass. */
static inline void fm_pass_back(const fm_layer *layer, const fm_block *block, fm_range inputs) {
    fm_grid deltas = {block->input_deltas + inputs.first, block->rows, inputs.end - inputs.first, layer->input_stride};
    layer->compute->differentiate(layer->input_activation, &deltas, block->input + inputs.first);
}

#endif
