/* Back-propagation: some rows go forward through the layers, and their deltas come back. */
#include <string.h>

#include "network/trainer.h"

/* Layers from `first` to `end`, and the ways to go through them. If layer `end` needs the whole batch, a stage also
 * measures for it on the way forward, and starts with it on the way back. */
typedef struct {
    const fm_trainer *trainer;
    int64_t first, end;
    bool feeds, forward, backward;
    int64_t bands; /* of rows, at a wide layer */
} stage;

/* One draw for each of the batch's rows from `first` of the pass, for this step and purpose. */
static fm_random noise_for(const fm_trainer *trainer, int64_t purpose, int64_t first) {
    uint64_t task = ~(uint64_t)(trainer->pass.step * trainer->network->count + purpose);
    return fm_random_after(fm_random_stream(trainer->training.seed, task), trainer->pass.first_in_batch + first);
}

fm_block fm_block_at(const fm_trainer *trainer, int worker, int64_t index, int64_t first, int64_t count) {
    const fm_workspace *space = &trainer->workspaces[worker];
    const fm_layer *layer = &trainer->network->layers[index];
    fm_boundary in = space->boundaries[index], out = space->boundaries[index + 1];
    fm_block block = {
        .context = trainer->context,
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
    if (space->feed.steps) block.steps = space->feed.steps + (trainer->meets ? first : 0);
    if (layer->memo) block.memo = out.memo + (index >= trainer->tail ? 0 : first * layer->memo);
    if (layer->type->training_only) block.noise = noise_for(trainer, index, first);
    return block;
}

/* With no labels, the targets are in the workspace. */
static double lose(const fm_trainer *trainer, const fm_workspace *space, fm_grid logits, const int64_t *labels,
                   const fm_real *factors, fm_real *deltas) {
    const fm_network *network = trainer->network;
    if (network->output_activation == FM_SOFTMAX)
        return network->compute->softmax_loss(&logits, labels, factors, deltas);
    for (int64_t j = 0; j < logits.columns; j++)
        for (int64_t i = 0; i < logits.rows; i++) {
            space->factors[i * logits.stride + j] = factors[i];
            if (labels) space->targets[i * logits.stride + j] = labels[i] == (logits.columns == 1 ? 1 : j);
        }
    return network->compute->pointwise_loss(trainer->training.loss, network->output_activation,
                                            logits.rows * logits.stride, logits.values, space->targets, space->factors,
                                            deltas);
}

/* A sequence's loss is the mean of its steps'. */
static double compare_steps(const fm_trainer *trainer, const fm_workspace *space, int64_t row, fm_grid logits,
                            fm_real factor, fm_real *deltas) {
    const double *targets = fm_matrix_row_values(trainer->examples.targets, row, space->row);
    bool has_labels = trainer->examples.targets->columns == fm_last_layer(trainer->network)->spec.output.width &&
                      (logits.columns > 1 || trainer->network->output_activation == FM_SOFTMAX);
    int64_t labels[FM_MAX_ROWS];
    fm_real factors[FM_MAX_ROWS];
    double loss = 0;
    for (int64_t step = 0; step < logits.rows; step += FM_MAX_ROWS) {
        int64_t at = step * logits.stride, count = fm_min(FM_MAX_ROWS, logits.rows - step);
        for (int64_t i = 0; i < count; i++)
            factors[i] = factor / (fm_real)logits.rows, labels[i] = has_labels ? (int64_t)targets[step + i] : 0;
        for (int64_t k = 0; k < count * logits.stride && !has_labels; k++) space->targets[k] = (fm_real)targets[at + k];
        fm_grid part = {logits.values + at, count, logits.columns, logits.stride};
        loss += lose(trainer, space, part, has_labels ? labels : NULL, factors, deltas + at);
    }
    return loss;
}

/* Returns the rows' part of the batch's loss, and writes the output layer's deltas. */
static double compare(const fm_trainer *trainer, int worker, int64_t first, int64_t count) {
    const fm_layer *last = fm_last_layer(trainer->network);
    const fm_examples *examples = &trainer->examples;
    const fm_workspace *space = &trainer->workspaces[worker];
    const int64_t *rows = trainer->pass.rows + first;
    fm_block block = fm_block_at(trainer, worker, trainer->network->count - 1, first, count);
    fm_grid logits = {block.output, count, last->outputs, last->output_stride};
    fm_real *deltas = (fm_real *)block.output_deltas, factors[FM_MAX_ROWS];
    int64_t labels[FM_MAX_ROWS], units = last->spec.output.channels;
    double scale = 1 / trainer->pass.divisor, loss = 0;
    for (int64_t i = 0; i < count; i++)
        factors[i] = (fm_real)(examples->weights ? scale * examples->weights[rows[i]] : scale);
    if (last->spec.kind == FM_STEPWISE) {
        for (int64_t i = 0, at = 0; i < count; i++, at += logits.stride)
            loss += compare_steps(trainer, space, rows[i], (fm_grid){logits.values + at, block.steps[i], units, units},
                                  factors[i], deltas + at);
        return loss;
    }
    if (examples->labels)
        for (int64_t i = 0; i < count; i++) labels[i] = examples->labels[rows[i]];
    else if (logits.columns == 1 && fm_matrix_is_packed(examples->targets, FM_REAL_DTYPE))
        for (int64_t i = 0; i < count; i++)
            space->targets[i] = *(const fm_real *)fm_matrix_row_start(examples->targets, rows[i]);
    else
        fm_read_rows(examples->targets, 1, rows, (fm_grid){space->targets, count, logits.columns, logits.stride},
                     space->row);
    return lose(trainer, space, logits, examples->labels ? labels : NULL, factors, deltas);
}

static fm_status feed(const fm_trainer *trainer, int worker, int64_t first, int64_t count) {
    const fm_workspace *space = &trainer->workspaces[worker];
    const fm_training *training = &trainer->training;
    int64_t slot = trainer->meets ? first : 0;
    FM_TRY(fm_fill_feed(&space->feed, slot, trainer->pass.rows + first, count, space->row));
    if (!trainer->pass.training || !(training->max_shift || training->flip_across || training->flip_down)) return FM_OK;
    fm_random noise = noise_for(trainer, trainer->network->count - 1, first); /* the last layer draws none */
    for (int64_t i = slot; i < slot + count; i++)
        fm_jitter(space->feed.values + i * space->feed.stride, trainer->network->layers->input, training,
                  (fm_random){fm_random_bits(&noise)}, (fm_real *)space->row);
    return FM_OK;
}

static fm_status run_block(const stage *job, int64_t share, int worker, int64_t first, int64_t count) {
    const fm_trainer *trainer = job->trainer;
    const fm_layer *layers = trainer->network->layers;
    bool accumulate = trainer->pass.first_in_batch > 0 || first > share * trainer->share_rows;
    int64_t end = job->end + (job->end < trainer->network->count && layers[job->end].type->measure);
    double *sums = trainer->sums + share * trainer->sum_stride;
    for (int64_t i = job->first; job->forward && i < end; i++) {
        fm_block block = fm_block_at(trainer, worker, i, first, count);
        if (i == job->end)
            layers[i].type->measure(&layers[i], &block, false, sums);
        else
            layers[i].type->forward(&layers[i], &block, (fm_range){0, layers[i].outputs});
        FM_TRY(fm_poll_layer(&layers[i], &block));
    }
    if (job->forward && job->backward) {
        double *loss = &trainer->tallies[share].loss;
        *loss = (accumulate ? *loss : 0) + compare(trainer, worker, first, count);
    }
    for (int64_t i = end - 1; job->backward && i >= fm_max(job->first, trainer->first_trained); i--) {
        const fm_layer_type *type = layers[i].type;
        fm_block block = fm_block_at(trainer, worker, i, first, count);
        if (type->gradient) type->gradient(&layers[i], &block, fm_share_gradient(trainer, share), accumulate);
        if (type->measure && i < job->end)
            type->measure(&layers[i], &block, true, sums);
        else if (i > trainer->first_trained)
            type->backward(&layers[i], &block, (fm_range){0, layers[i].inputs});
        FM_TRY(fm_poll_layer(&layers[i], &block));
    }
    return FM_OK;
}

static fm_status run_share(void *state, int64_t share, int worker) {
    const stage *job = state;
    const fm_trainer *trainer = job->trainer;
    int64_t start = share * trainer->share_rows, end = fm_min(trainer->pass.count, start + trainer->share_rows);
    int64_t rows = job->forward && job->backward ? trainer->tail_rows : trainer->block_rows;
    for (int64_t i = 0; i < trainer->sum_stride; i++) trainer->sums[share * trainer->sum_stride + i] = 0;
    for (int64_t first = start; first < end; first += rows) {
        if (first > start) FM_TRY(fm_poll(trainer->context));
        if (job->feeds) FM_TRY(feed(trainer, worker, first, fm_min(rows, end - first)));
        FM_TRY(run_block(job, share, worker, first, fm_min(rows, end - first)));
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
    enum { LEAST_BAND_ROWS = 12 };
    const fm_trainer *trainer = job.trainer;
    const fm_layer *layer = &trainer->network->layers[job.first];
    int64_t panels = fm_ceil_divide(job.forward ? layer->outputs : layer->inputs, FM_PANEL);
    job.bands = fm_count_parts(panels, trainer->workers, fm_ceil_divide(trainer->pass.count, LEAST_BAND_ROWS));
    return fm_deal_out(trainer->context, trainer->workers, panels * job.bands, run_panel, &job);
}

static void conclude(const fm_trainer *trainer, int64_t index, bool backward) {
    const fm_layer *layer = &trainer->network->layers[index];
    for (int64_t share = 1; share * trainer->share_rows < trainer->pass.count; share++)
        for (int64_t i = 0; i < trainer->sum_stride; i++)
            trainer->sums[i] += trainer->sums[share * trainer->sum_stride + i];
    fm_real *parameters = trainer->network->vectors[FM_PARAMETERS];
    layer->type->conclude(layer,
                          &(fm_census){trainer->sums, trainer->pass.count, trainer->pass.step, backward, parameters});
}

/* From layer `first` to the loss, and back. The shares have met at all layers before `unmet`. */
static fm_status propagate(const fm_trainer *trainer, int64_t first, int64_t unmet) {
    const fm_network *network = trainer->network;
    int64_t end = unmet;
    while (end < network->count && !network->layers[end].wide && !network->layers[end].type->measure) end++;
    stage there = {trainer, first, end, .feeds = unmet == 0, .forward = true, .backward = end == network->count};
    bool wide = !there.backward && network->layers[end].wide, idle = wide && end == first;
    if (!idle || there.feeds) FM_TRY(run_narrow(there));
    if (there.backward) return FM_OK;

    if (wide)
        FM_TRY(run_wide((stage){trainer, end, .forward = true}));
    else
        conclude(trainer, end, false);
    FM_TRY(propagate(trainer, end + wide, end + 1));
    if (end <= trainer->first_trained) return FM_OK;
    if (wide)
        FM_TRY(run_wide((stage){trainer, end, .backward = true}));
    else
        conclude(trainer, end, true);
    return idle ? FM_OK : run_narrow((stage){trainer, first, end, .backward = true});
}

static fm_status prepare_layer(void *state, int64_t index, int worker) {
    const fm_trainer *trainer = state;
    const fm_layer *layer = &trainer->network->layers[index];
    (void)worker;
    if (layer->type->prepare)
        layer->type->prepare(layer, trainer->network->vectors[FM_PARAMETERS], index > trainer->first_trained);
    return FM_OK;
}

fm_status fm_prepare_layers(fm_trainer *trainer) {
    int64_t end = trainer->network->count;
    while (end > 0 && !trainer->network->layers[end - 1].type->prepare) end--;
    return fm_deal_out(trainer->context, trainer->workers, end, prepare_layer, trainer);
}

fm_status fm_run_pass(fm_trainer *trainer) {
    FM_TRY(propagate(trainer, 0, 0));
    if (trainer->columns.sparse_rows)
        fm_transpose_sparse(&trainer->shared.feed, trainer->pass.count, &trainer->columns);
    return FM_OK;
}
