/* Prediction carries a block of rows through every layer, so its memory is that of a few blocks for each thread. Images
 * go through the layers in front of the first dense one a few at a time, so that they stay in cache. */
#include "network/feed.h"
#include "network/readout.h"

enum {
    BLOCK_ROWS = 48,       /* stay in the first-level cache */
    WIDE_BLOCK_ROWS = 192, /* read a wide layer's weights less often */
    BLOCK_BYTES = 4 << 20, /* at most, of the rows that a dense layer reads or writes */
    /* Reading a weight takes as long as this many multiply-adds. So one row has a second thread, and its cache, once
     * the weights overflow a second-level cache. */
    ROWS_TO_PAY_FOR_WEIGHTS = 12,
};

typedef struct {
    fm_feed feed;
    fm_real *images[2], *features, *values[2];
    double *row;
} workspace;

typedef struct {
    fm_context *context;
    const fm_network *network;
    fm_selection inputs;
    fm_readout readout;
    void *out;
    int64_t front, end; /* the first dense layer, and the one to stop at */
    int64_t block_rows, front_rows;
    int workers;
    bool divides_layers;
    workspace *workspaces;
    fm_real **scratches;
} prediction;

/* The layers from `first` to `end` write to the two buffers in turn, but the last to `last`, if given. */
static fm_status carry(const prediction *job, int worker, fm_range layers, fm_block *block, fm_real *const buffers[2],
                       fm_real *last) {
    const fm_layer *all = job->network->layers;
    while (layers.end > layers.first && all[layers.end - 1].type->training_only) layers.end--;
    for (const fm_layer *layer = all + layers.first; layer < all + layers.end; layer++) {
        if (layer->type->training_only) continue;
        const fm_layer *step = layer->with_next && layer + 1 < all + layers.end ? layer++->with_next : layer;
        block->output = last && layer + 1 == all + layers.end ? last : buffers[block->input == buffers[0]];
        FM_TRY(fm_forward_in_parts(job->divides_layers ? job->workers : 1, step, *block, job->scratches + worker));
        block->input = block->output, block->sparse_rows = NULL;
    }
    return FM_OK;
}

/* Each sequence's steps go where they lie among all the matrix's. */
static fm_status read_out_steps(const prediction *job, const workspace *space, const int64_t *rows, fm_grid sequences) {
    const fm_matrix *matrix = job->inputs.matrix;
    int64_t units = job->network->layers[job->end - 1].spec.output.channels, size = space->feed.step_size;
    for (int64_t i = 0; i < sequences.rows; i++) {
        fm_matrix before = fm_matrix_rows(matrix, 0, rows[i]);
        fm_grid steps = {sequences.values + i * sequences.stride, fm_matrix_row_length(matrix, rows[i]) / size, units,
                         units};
        FM_TRY(fm_read_out(job->network, job->readout, steps, *space->images, job->out,
                           (int64_t)fm_matrix_stored(&before) / size));
    }
    return FM_OK;
}

static fm_status predict_block(void *state, int64_t task, int worker) {
    const prediction *job = state;
    const fm_network *network = job->network;
    const workspace *space = &job->workspaces[worker];
    int64_t first = task * job->block_rows, count = fm_min(job->block_rows, job->inputs.count - first);
    int64_t rows[FM_MAX_ROWS];
    for (int64_t i = 0; i < count; i++) rows[i] = job->inputs.rows ? job->inputs.rows[first + i] : first + i;

    fm_block block = {job->context, .parameters = network->vectors[FM_PARAMETERS],
                      .sparse_rows = space->feed.sparse_rows, .steps = space->feed.steps};
    for (int64_t done = 0; done < count; done += job->front_rows) {
        block.rows = fm_min(job->front_rows, count - done), block.input = space->feed.values;
        FM_TRY(fm_fill_feed(&space->feed, 0, rows + done, block.rows, space->row));
        if (job->front == 0) continue;
        fm_real *features = space->features + done * network->layers[job->front - 1].output_stride;
        FM_TRY(carry(job, worker, (fm_range){0, job->front}, &block, space->images, features));
    }
    block.rows = count, block.input = job->front ? space->features : space->feed.values;
    FM_TRY(carry(job, worker, (fm_range){job->front, job->end}, &block, space->values, NULL));

    const fm_layer *last = &network->layers[job->end - 1];
    fm_grid grid = {(fm_real *)block.input, count, last->outputs, last->output_stride};
    if (fm_has_time_axis(last->spec.kind) && last->spec.output.width > 1) return read_out_steps(job, space, rows, grid);
    return fm_read_out(network, job->readout, grid,
                       job->front == job->end ? *space->images : space->values[block.input == space->values[0]],
                       job->out, first);
}

static fm_status predict_alone(void *state) { return predict_block(state, 0, 0); }

static int64_t widest_output(const prediction *job, int64_t first, int64_t end) {
    int64_t widest = 0;
    for (int64_t i = first; i < end; i++) widest = fm_max(widest, job->network->layers[i].output_stride);
    return widest;
}

static void divide_work(prediction *job) {
    const fm_network *network = job->network;
    const fm_layer *layers = network->layers;
    int64_t count = job->inputs.count;
    double work = FM_MOVE_WORK * (double)count * (double)(layers->inputs + 4 * fm_last_layer(network)->outputs);
    job->block_rows = BLOCK_ROWS;
    for (const fm_layer *layer = layers; layer < layers + job->end; layer++) {
        work += layer->work * (double)(layer->wide ? fm_max(count, ROWS_TO_PAY_FOR_WEIGHTS) : count);
        if (layer->wide) job->block_rows = WIDE_BLOCK_ROWS;
    }
    job->workers = fm_plan_workers(job->context, FM_EAGERNESS * work * sizeof(fm_real) / 4);

    bool computes = false;
    for (job->front = 0; job->front < job->end && layers[job->front].spec.kind != FM_DENSE; job->front++)
        computes |= !layers[job->front].type->training_only;
    if (!computes) job->front = 0;
    int64_t fitting = BLOCK_BYTES / (int64_t)sizeof(fm_real) / widest_output(job, fm_max(0, job->front - 1), job->end);
    job->block_rows = fm_max(1, fm_min(job->block_rows, fitting));
    job->divides_layers = count <= job->block_rows && fm_too_few_to_divide(count, job->workers);
    int64_t tasks = job->divides_layers ? 1 : fm_round_up(fm_ceil_divide(count, job->block_rows), job->workers);
    if (tasks < 8 * job->workers) job->block_rows = fm_max(1, fm_ceil_divide(count, fm_max(1, tasks)));
    job->front_rows = job->front ? fm_rows_in_cache(network, 0, job->front, job->block_rows) : job->block_rows;
}

static void open_workspace(const prediction *job, fm_arena *arena, workspace *space) {
    const fm_layer *layers = job->network->layers;
    space->feed = fm_open_feed(arena, layers, job->inputs, job->front_rows);
    space->row = FM_TAKE(arena, double, space->feed.stride);
    if (job->front) space->features = FM_TAKE(arena, fm_real, job->block_rows * layers[job->front - 1].output_stride);
    for (int turn = 0; turn < 2; turn++) {
        space->images[turn] = FM_TAKE(arena, fm_real, job->front_rows * widest_output(job, 0, job->front));
        space->values[turn] = FM_TAKE(arena, fm_real, job->block_rows * widest_output(job, job->front, job->end));
    }
}

fm_status fm_network_predict(fm_context *context, const fm_network *network, fm_selection inputs, fm_readout readout,
                             void *out) {
    prediction job = {context, network, inputs, readout, out, .end = network->count - (readout == FM_HIDDEN)};
    divide_work(&job);
    fm_arena arena = fm_arena_within(context->loan);
    job.workspaces = FM_TAKE(&arena, workspace, job.workers);
    job.scratches = FM_TAKE(&arena, fm_real *, job.workers);
    for (int worker = 0; worker < job.workers && !arena.failed; worker++) {
        if (worker == 0 || !job.divides_layers) open_workspace(&job, &arena, &job.workspaces[worker]);
        job.scratches[worker] = FM_TAKE(&arena, fm_real, fm_scratch_size(network, 0, job.end, job.front_rows));
    }
    int64_t tasks = fm_ceil_divide(inputs.count, job.block_rows);
    fm_status status = arena.failed         ? FM_NO_MEMORY
                       : job.divides_layers ? fm_with_team(context, job.workers, predict_alone, &job)
                                            : fm_parallel_for(context, job.workers, tasks, predict_block, &job);
    fm_arena_free(&arena);
    return status;
}
