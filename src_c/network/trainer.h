/* How a step is divided, and the memory that it runs in.
 *
 * A batch goes through the network in passes, and a pass is cut into shares of rows. A task carries a share, block by
 * block, through a run of narrow layers, and adds their gradient to the share's own. At a wide layer the shares meet,
 * and tasks divide its units. They also meet, to pool their sums, at a layer that needs the whole batch. Last, tasks
 * take slices of the parameters: they sum the shares' gradients or compute the wide layers', and update each tile while
 * it is in cache. The problem's shape fixes all that decides an order of addition. */
#ifndef FM_TRAINER_H
#define FM_TRAINER_H

#include "network/feed.h"
#include "network/model.h"

/* The values and deltas that lie between two layers. Those that stay within one task are the worker's own. */
typedef struct {
    fm_real *values, *deltas;
    fm_real *memo; /* of the layer before */
    bool own_values, own_deltas;
    fm_real *delta_panels; /* a wide layer's deltas again, because a column of long rows overflows the TLB */
} fm_boundary;

typedef struct {
    fm_feed feed;
    fm_boundary *boundaries; /* one before each layer, and one after the last */
    fm_real *scratch, *targets, *factors;
    double *row;
} fm_workspace;

typedef struct {
    _Alignas(FM_ALIGNMENT) double loss;
    double weight_squares, gradient_squares;
} fm_tally;

/* The rows that are going through the network. */
typedef struct {
    const int64_t *rows;
    int64_t count, first_in_batch;
    double divisor; /* of the batch's objective */
    bool training;  /* or else only evaluating */
    int64_t step;
} fm_pass;

struct fm_trainer {
    fm_network *network;
    fm_examples examples;
    fm_training training;
    int64_t *order;

    int64_t pass_rows, share_rows, shares, slices;
    bool meets, has_wide;          /* whether the shares meet anywhere, and whether at a wide layer */
    int64_t tail;                  /* the first layer after their last meeting */
    int64_t block_rows, tail_rows; /* in a block before that, and from there on */
    int64_t first_trained;         /* the way back ends at this layer */
    double step_work;

    fm_workspace shared, *workspaces;
    int workspace_count;
    fm_feed columns;   /* of a sparse pass */
    fm_tally *tallies; /* for each share, and for each slice */

    double *sums; /* for each share, of the layer that is being measured */
    int64_t sum_stride;

    fm_context *context;
    int workers;
    fm_pass pass;
};

/* Share 0's gradient is the start of the network's. */
static inline fm_real *fm_share_gradient(const fm_trainer *trainer, int64_t share) {
    return trainer->network->vectors[FM_GRADIENT] - share * trainer->network->narrow_size;
}

typedef enum {
    FM_GATHER,  /* add the pass to the wide layers' gradient, because more are to come */
    FM_MEASURE, /* finish the gradient, with its penalty, and tally its squares */
    FM_UPDATE,  /* finish the gradient, and apply it without storing it */
    FM_APPLY,   /* apply the gradient that FM_MEASURE left */
} fm_lesson;

/* A learning task's scratch holds a tile of the gradient, and then the tile's inputs for each row of the pass. */
enum { FM_TILE_INPUTS = 48, FM_TILE_VALUES = FM_TILE_INPUTS * FM_PANEL };

#define fm_trainer_new FM_TYPED(fm_trainer_new)
#define fm_train_epoch FM_TYPED(fm_train_epoch)
#define fm_evaluate_all FM_TYPED(fm_evaluate_all)
#define fm_ready_workers FM_TYPED(fm_ready_workers)
#define fm_block_at FM_TYPED(fm_block_at)
#define fm_prepare_layers FM_TYPED(fm_prepare_layers)
#define fm_run_pass FM_TYPED(fm_run_pass)
#define fm_learn FM_TYPED(fm_learn)

fm_trainer *fm_trainer_new(fm_network *network, const fm_examples *examples, const fm_training *training);
fm_status fm_train_epoch(fm_context *context, fm_trainer *trainer, const fm_epoch *epoch, fm_epoch_report *outcome);
fm_status fm_evaluate_all(fm_context *context, fm_trainer *trainer, fm_epoch_report *outcome);

/* Sets the number of workers, and gives each a workspace. */
fm_status fm_ready_workers(fm_trainer *trainer, int workers);

/* A layer's view of `count` rows of the pass. */
fm_block fm_block_at(const fm_trainer *trainer, int worker, int64_t layer, int64_t first, int64_t count);

/* Brings what the layers derive from their parameters up to date. */
fm_status fm_prepare_layers(fm_trainer *trainer);

/* Forward and back. Each share adds to its loss and its gradient, which the batch's first pass starts. */
fm_status fm_run_pass(fm_trainer *trainer);

/* `rule` is for the penalised parameters, and gives FM_MEASURE its penalty. FM_APPLY scales the gradient. */
fm_status fm_learn(fm_trainer *trainer, fm_lesson lesson, const fm_update *rule, double scale);

#endif
