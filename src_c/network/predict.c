/* Prediction carries a block of rows through every layer, so its memory is that of two blocks for each thread. */
#include <math.h>
#include <string.h>

#include "network/feed.h"
#include "network/model.h"

/* Small blocks stay in the first-level cache, and large ones read a wide layer's weights less often. */
enum { BLOCK_ROWS = 48, WIDE_BLOCK_ROWS = 192 };

typedef struct {
    fm_feed feed;
    fm_real *values[2];
    double *row;
} workspace;

typedef struct {
    fm_context *context;
    const fm_network *network;
    fm_selection inputs;
    fm_readout readout;
    void *out;
    int64_t block_rows;
    workspace *workspaces;
} prediction;

static void write_winners(fm_grid logits, int64_t *out) {
    for (int64_t i = 0; i < logits.rows; i++) {
        const fm_real *row = logits.values + i * logits.stride;
        int64_t winner = 0;
        fm_real greatest = row[0];
        for (int64_t j = 1; j < logits.columns; j++) {
            winner = row[j] > greatest ? j : winner;
            greatest = row[j] > greatest ? row[j] : greatest;
        }
        out[i] = winner;
    }
}

static void write_signs(fm_grid logits, int64_t *out) {
    for (int64_t i = 0; i < logits.rows; i++)
        for (int64_t j = 0; j < logits.columns; j++) *out++ = logits.values[i * logits.stride + j] > 0;
}

/* Logistic units, scaled to sum to 1, are the softmax of their logarithms. That way none of them underflows. */
static void take_log_logistic(fm_grid logits) {
    for (int64_t i = 0; i < logits.rows; i++)
        for (fm_real *z = logits.values + i * logits.stride, *end = z + logits.columns; z < end; z++)
            *z = (fm_real)(fm_smaller(*z, 0) - log1p(exp(-fabs(*z))));
}

/* Copies the grid's rows side by side. */
static fm_status copy_out(const fm_compute_table *compute, fm_grid grid, fm_real *out) {
    const fm_real *rows[FM_MAX_ROWS];
    if (grid.columns == grid.stride) grid.columns *= grid.rows, grid.rows = 1;
    fm_point_at(rows, grid.values, grid.rows, grid.stride);
    return compute->gather_rows(rows, &(fm_grid){out, grid.rows, grid.columns, grid.columns}) ? FM_OK : FM_OVERFLOW;
}

/* `spare` has room for the grid. */
static fm_status read_out(const prediction *job, fm_grid grid, fm_real *spare, int64_t row) {
    const fm_compute_table *compute = job->network->compute;
    fm_activation activation = job->readout == FM_HIDDEN ? FM_IDENTITY : job->network->output_activation;
    bool two_sided = grid.columns == 1 && activation == FM_LOGISTIC;
    if (job->readout == FM_WINNER || job->readout == FM_EACH_OVER_HALF) {
        if (job->readout == FM_WINNER && !two_sided)
            write_winners(grid, (int64_t *)job->out + row);
        else
            write_signs(grid, (int64_t *)job->out + row * grid.columns);
        return copy_out(compute, grid, spare);
    }
    if (job->readout == FM_DISTRIBUTION && two_sided) {
        fm_real *out = (fm_real *)job->out + 2 * row;
        for (int64_t i = 0; i < grid.rows; i++) out[2 * i] = -grid.values[i], out[2 * i + 1] = grid.values[i];
        compute->activate(FM_LOGISTIC, &(fm_grid){out, grid.rows, 2, 2});
        return copy_out(compute, grid, spare);
    }
    if (job->readout == FM_DISTRIBUTION && activation == FM_LOGISTIC) take_log_logistic(grid), activation = FM_SOFTMAX;
    compute->activate(activation, &grid);
    return copy_out(compute, grid, (fm_real *)job->out + row * grid.columns);
}

static fm_status predict_block(void *state, int64_t task, int worker) {
    const prediction *job = state;
    const fm_network *network = job->network;
    const workspace *space = &job->workspaces[worker];
    int64_t first = task * job->block_rows, count = fm_min(job->block_rows, job->inputs.count - first);
    int64_t rows[FM_MAX_ROWS];
    for (int64_t i = 0; i < count; i++) rows[i] = job->inputs.rows ? job->inputs.rows[first + i] : first + i;
    FM_TRY(fm_fill_feed(&space->feed, 0, rows, count, space->row));

    fm_grid grid = {space->feed.values, count, network->layers->inputs, network->layers->input_stride};
    fm_block block = {count, network->vectors[FM_PARAMETERS], .sparse_rows = space->feed.sparse_rows};
    int turn = 0;
    for (const fm_layer *layer = network->layers; layer <= fm_last_layer(network); layer++) {
        if (layer->type->training_only || (job->readout == FM_HIDDEN && layer == fm_last_layer(network))) continue;
        if (layer->wide && count > 1) FM_TRY(fm_poll(job->context));
        block.input = grid.values, block.output = space->values[turn], turn ^= 1;
        layer->type->forward(layer, &block, (fm_range){0, layer->outputs});
        grid = (fm_grid){block.output, count, layer->outputs, layer->output_stride};
        block.sparse_rows = NULL;
    }
    return read_out(job, grid, space->values[turn], first);
}

fm_status fm_network_predict(fm_context *context, const fm_network *network, fm_selection inputs, fm_readout readout,
                             void *out) {
    const fm_layer *first = network->layers;
    double work = network->work + FM_FEED_WORK * (double)(first->inputs + 4 * fm_last_layer(network)->outputs);
    int workers = fm_plan_workers(context, work * (double)inputs.count * sizeof(fm_real) / 4);
    prediction job = {context, network, inputs, readout, out, .block_rows = BLOCK_ROWS};
    int64_t widest = 0;
    for (const fm_layer *layer = first; layer <= fm_last_layer(network); layer++) {
        widest = fm_max(widest, layer->output_stride);
        if (layer->wide) job.block_rows = WIDE_BLOCK_ROWS;
    }
    job.block_rows = fm_max(1, fm_min(job.block_rows, fm_ceil_divide(inputs.count, workers)));

    fm_arena arena = {0};
    job.workspaces = FM_TAKE(&arena, workspace, workers);
    for (int worker = 0; worker < workers && !arena.failed; worker++) {
        workspace *space = &job.workspaces[worker];
        space->feed = fm_open_feed(&arena, first, inputs.matrix, job.block_rows);
        for (int turn = 0; turn < 2; turn++) space->values[turn] = FM_TAKE(&arena, fm_real, job.block_rows * widest);
        space->row = FM_TAKE(&arena, double, space->feed.stride);
    }
    int64_t tasks = fm_ceil_divide(inputs.count, job.block_rows);
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_parallel_for(context, workers, tasks, predict_block, &job);
    fm_arena_free(&arena);
    return status;
}
