/* Back-propagation: some rows go forward through the layers, and their deltas come back. */
#include <string.h>

#include "network/trainer.h"

/* Layers from `first` to `end`, and the ways to go through them. */
typedef struct {
    const fm_trainer *trainer;
    int64_t first, end;
    bool forward, backward;
    int64_t bands; /* of rows, at a wide layer */
} stage;

fm_block fm_block_at(const fm_trainer *trainer, int worker, int64_t index, int64_t first, int64_t count) {
    const fm_workspace *space = &trainer->workspaces[worker];
    const fm_layer *layer = &trainer->network->layers[index];
    fm_boundary in = space->boundaries[index], out = space->boundaries[index + 1];
    fm_block block = {
        .rows = count,
        .parameters = trainer->network->vectors[FM_PARAMETERS],
        .output = out.values + (out.own_values ? 0 : first * layer->output_stride),
        .output_deltas = out.deltas + (out.own_deltas ? 0 : first * layer->output_stride),
        .scratch = space->scratch,
    };
    if (index > 0) block.input_deltas = in.deltas + (in.own_deltas ? 0 : first * layer->input_stride);
    if (index == 0 && space->feed.sparse_rows) {
        block.sparse_rows = space->feed.sparse_rows + (in.own_values ? 0 : first);
    } else {
        block.input = in.values + (in.own_values ? 0 : first * layer->input_stride);
    }
    if (layer->type->training_only) {
        uint64_t task = ~(uint64_t)(trainer->pass.step * trainer->network->count + index);
        fm_random noise = fm_random_stream(trainer->training.seed, task);
        block.noise = fm_random_after(noise, trainer->pass.first_in_batch + first);
    }
    return block;
}

/* Returns the rows' part of the batch's loss, and writes the output layer's deltas. */
static double compare(const fm_trainer *trainer, int worker, int64_t first, int64_t count) {
    const fm_network *network = trainer->network;
    const fm_examples *examples = &trainer->examples;
    const fm_workspace *space = &trainer->workspaces[worker];
    const int64_t *rows = trainer->pass.rows + first;
    fm_block block = fm_block_at(trainer, worker, network->count - 1, first, count);
    fm_grid logits = {block.output, count, fm_last_layer(network)->outputs, fm_last_layer(network)->output_stride};
    fm_real *deltas = (fm_real *)block.output_deltas, factors[FM_MAX_ROWS];
    int64_t labels[FM_MAX_ROWS];
    double scale = 1 / trainer->pass.divisor;
    for (int64_t i = 0; i < count; i++)
        factors[i] = (fm_real)(examples->weights ? scale * examples->weights[rows[i]] : scale);
    for (int64_t i = 0; examples->labels && i < count; i++) labels[i] = examples->labels[rows[i]];
    if (network->output_activation == FM_SOFTMAX)
        return network->compute->softmax_loss(&logits, labels, factors, deltas);

    for (int64_t j = 0; j < logits.columns; j++)
        for (int64_t i = 0; i < count; i++) {
            space->factors[i * logits.stride + j] = factors[i];
            if (examples->labels) space->targets[i * logits.stride + j] = labels[i] == (logits.columns == 1 ? 1 : j);
        }
    if (!examples->labels && logits.columns == 1 && fm_matrix_is_packed(examples->targets, FM_REAL_DTYPE))
        for (int64_t i = 0; i < count; i++)
            space->targets[i] = *(const fm_real *)fm_matrix_row_start(examples->targets, rows[i]);
    else if (!examples->labels)
        fm_read_rows(network->compute, examples->targets, rows,
                     (fm_grid){space->targets, count, logits.columns, logits.stride}, space->row);
    return network->compute->pointwise_loss(trainer->training.loss, network->output_activation, count * logits.stride,
                                            logits.values, space->targets, space->factors, deltas);
}

static fm_status run_block(const stage *job, int64_t share, int worker, int64_t first, int64_t count) {
    const fm_trainer *trainer = job->trainer;
    const fm_workspace *space = &trainer->workspaces[worker];
    const fm_layer *layers = trainer->network->layers;
    bool accumulate = trainer->pass.first_in_batch > 0 || first > share * trainer->share_rows;
    if (job->forward && job->first == 0)
        FM_TRY(fm_fill_feed(&space->feed, trainer->tail ? first : 0, trainer->pass.rows + first, count, space->row));
    for (int64_t i = job->first; job->forward && i < job->end; i++) {
        fm_block block = fm_block_at(trainer, worker, i, first, count);
        layers[i].type->forward(&layers[i], &block, (fm_range){0, layers[i].outputs});
    }
    if (job->forward && job->backward) {
        double *loss = &trainer->tallies[share].loss;
        *loss = (accumulate ? *loss : 0) + compare(trainer, worker, first, count);
    }
    for (int64_t i = job->end - 1; job->backward && i >= job->first; i--) {
        fm_block block = fm_block_at(trainer, worker, i, first, count);
        if (layers[i].type->gradient)
            layers[i].type->gradient(&layers[i], &block, fm_share_gradient(trainer, share), accumulate);
        if (i > 0) layers[i].type->backward(&layers[i], &block, (fm_range){0, layers[i].inputs});
    }
    return FM_OK;
}

static fm_status run_share(void *state, int64_t share, int worker) {
    const stage *job = state;
    const fm_trainer *trainer = job->trainer;
    int64_t start = share * trainer->share_rows, end = fm_min(trainer->pass.count, start + trainer->share_rows);
    for (int64_t first = start; first < end; first += trainer->block_rows) {
        if (first > start) FM_TRY(fm_poll(trainer->context));
        FM_TRY(run_block(job, share, worker, first, fm_min(trainer->block_rows, end - first)));
    }
    return FM_OK;
}

static fm_status run_narrow(stage job) {
    const fm_trainer *trainer = job.trainer;
    int64_t shares = fm_ceil_divide(trainer->pass.count, trainer->share_rows);
    return fm_deal_out(trainer->context, trainer->workers, shares, run_share, &job);
}

static fm_status run_panel(void *state, int64_t task, int worker) {
    const stage *job = state;
    const fm_layer *layer = &job->trainer->network->layers[job->first];
    int64_t rows = job->trainer->pass.count, band = task % job->bands, unit = task / job->bands * FM_PANEL;
    int64_t first = rows * band / job->bands, end = rows * (band + 1) / job->bands;
    fm_block block = fm_block_at(job->trainer, worker, job->first, first, end - first);
    if (job->forward)
        layer->type->forward(layer, &block, (fm_range){unit, fm_min(layer->outputs, unit + FM_PANEL)});
    else
        layer->type->backward(layer, &block, (fm_range){unit, fm_min(layer->inputs, unit + FM_PANEL)});
    return FM_OK;
}

/* Rows are divided too where the panels alone would leave workers idle. */
static fm_status run_wide(stage job) {
    enum { LEAST_BAND_ROWS = 12, PLENTY_EACH = 4 };
    const fm_trainer *trainer = job.trainer;
    const fm_layer *layer = &trainer->network->layers[job.first];
    int64_t panels = fm_ceil_divide(job.forward ? layer->outputs : layer->inputs, FM_PANEL), workers = trainer->workers;
    for (job.bands = 1; panels * job.bands % workers && panels * job.bands < PLENTY_EACH * workers;) job.bands++;
    job.bands = fm_min(job.bands, fm_ceil_divide(trainer->pass.count, LEAST_BAND_ROWS));
    return fm_deal_out(trainer->context, trainer->workers, panels * job.bands, run_panel, &job);
}

/* From layer `first` to the loss, and back. */
static fm_status propagate(const fm_trainer *trainer, int64_t first) {
    const fm_network *network = trainer->network;
    if (first == trainer->tail) return run_narrow((stage){trainer, first, network->count, true, .backward = true});
    int64_t wide = first;
    while (!network->layers[wide].wide) wide++;
    if (wide > first || first == 0) FM_TRY(run_narrow((stage){trainer, first, wide, .forward = true}));
    FM_TRY(run_wide((stage){trainer, wide, .forward = true}));
    FM_TRY(propagate(trainer, wide + 1));
    if (wide > 0) FM_TRY(run_wide((stage){trainer, wide, .backward = true}));
    return wide > first ? run_narrow((stage){trainer, first, wide, .backward = true}) : FM_OK;
}

fm_status fm_run_pass(fm_trainer *trainer) {
    FM_TRY(propagate(trainer, 0));
    if (trainer->columns.sparse_rows)
        fm_transpose_sparse(&trainer->shared.feed, trainer->pass.count, &trainer->columns);
    return FM_OK;
}
