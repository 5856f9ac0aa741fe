/* Plans a step, and takes all its memory beforehand. */
#include "network/trainer.h"

enum {
    BLOCK_ROWS = 120, /* a smaller block stays in a nearer cache, and a larger one transposes the weights less often */
    MAX_TASKS = 128,
};

/* The least work, in multiply-adds, that repays a task of its own. */
static const double TASK_WORK = 250000;

/* A share has a gradient of its own, which takes this much work for each weight to repay. Two shares need a third of
 * it, because a second core is always there to use. */
static const double SHARE_WORK_PER_WEIGHT = 192;

/* A power of two, so that common numbers of threads divide it. */
static int64_t count_tasks(double deserved) {
    int64_t tasks = 1;
    while (2 * tasks <= deserved && tasks < MAX_TASKS) tasks *= 2;
    return tasks;
}

static void divide_step(fm_trainer *trainer) {
    const fm_network *network = trainer->network;
    const fm_matrix *matrix = trainer->examples.inputs.matrix;
    double stored = fm_matrix_stored(matrix) / (double)matrix->rows;
    bool sparse = fm_stays_sparse(network->layers, matrix);
    double narrow_work = FM_FEED_WORK * (sparse ? stored : (double)matrix->columns), wide_work = 0;
    narrow_work += 4 * FM_FEED_WORK * (double)fm_last_layer(network)->outputs;
    for (int64_t i = 0; i < network->count; i++) {
        const fm_layer *layer = &network->layers[i];
        double work = layer->work * (i > 0 ? 3 : sparse ? 8 * stored / (double)matrix->columns : 2);
        *(layer->wide ? &wide_work : &narrow_work) += work;
        if (layer->wide) trainer->tail = i + 1;
    }
    double width = sizeof(fm_real) / 4, update_work = 20 * (double)network->size;
    int64_t batch = trainer->training.batch_size;
    trainer->pass_rows = trainer->tail ? fm_ceil_divide(batch, fm_ceil_divide(batch, FM_MAX_ROWS)) : batch;
    double rows = (double)trainer->pass_rows;
    trainer->step_work = width * (rows * (narrow_work + wide_work) + update_work);

    double worth_own_gradient = rows * narrow_work / (SHARE_WORK_PER_WEIGHT * (double)(network->narrow_size + 1));
    double deserved = fm_smaller(width * rows * narrow_work / TASK_WORK,
                                 fm_larger(fm_smaller(2, 3 * worth_own_gradient), worth_own_gradient));
    trainer->share_rows = fm_ceil_divide(trainer->pass_rows, count_tasks(deserved));
    trainer->shares = fm_ceil_divide(trainer->pass_rows, trainer->share_rows);
    trainer->block_rows = fm_ceil_divide(trainer->share_rows, fm_ceil_divide(trainer->share_rows, BLOCK_ROWS));
    /* A slice of a wide layer begins by transposing its inputs, so it needs far more work. */
    trainer->slices = count_tasks(width * (rows * wide_work / 32 + update_work / (trainer->tail ? 4 : 1)) / TASK_WORK);
    if (trainer->shares > 1) trainer->slices = fm_max(trainer->slices, 2);
}

/* Takes the buffers that are a worker's own, or else those that all share. */
static fm_workspace open_workspace(fm_trainer *trainer, bool own) {
    fm_network *network = trainer->network;
    fm_arena *arena = &network->arena;
    const fm_layer *layers = network->layers;
    int64_t rows = own ? trainer->block_rows : trainer->pass_rows, stride = layers->input_stride;
    fm_workspace space = trainer->shared;
    if (own == (trainer->tail == 0)) space.feed = fm_open_feed(arena, layers, trainer->examples.inputs.matrix, rows);
    space.boundaries = FM_TAKE_ZEROED(arena, fm_boundary, network->count + 1);
    if (arena->failed) return space;

    space.boundaries[0] = (fm_boundary){.values = space.feed.values, .own_values = trainer->tail == 0};
    for (int64_t i = 1; i <= network->count; i++) {
        fm_boundary *boundary = &space.boundaries[i];
        stride = layers[i - 1].output_stride;
        if (own) *boundary = trainer->shared.boundaries[i];
        boundary->own_values = i > trainer->tail;
        boundary->own_deltas = !layers[i - 1].wide && (i == network->count || !layers[i].wide);
        if (boundary->own_values == own) boundary->values = FM_TAKE_ZEROED(arena, fm_real, rows * stride);
        if (boundary->own_deltas == own) boundary->deltas = FM_TAKE_ZEROED(arena, fm_real, rows * stride);
        if (!own && layers[i - 1].wide)
            boundary->delta_panels = FM_TAKE(arena, fm_real, rows * fm_round_up(stride, FM_PANEL));
    }
    if (!own) return space;
    int64_t strip = trainer->tail ? FM_TILE_INPUTS * fm_row_stride(trainer->pass_rows) : 0;
    space.scratch = FM_TAKE(arena, fm_real, fm_max(network->scratch, FM_TILE_VALUES + strip));
    space.targets = FM_TAKE_ZEROED(arena, fm_real, rows * stride);
    space.factors = FM_TAKE_ZEROED(arena, fm_real, rows * stride);
    space.row = FM_TAKE(arena, double, fm_max(space.feed.stride, stride));
    return space;
}

fm_status fm_ready_workers(fm_trainer *trainer, int workers) {
    fm_arena *arena = &trainer->network->arena;
    trainer->workers = workers;
    if (workers <= trainer->workspace_count) return FM_OK;
    fm_workspace *spaces = FM_TAKE(arena, fm_workspace, workers);
    for (int i = 0; i < workers && !arena->failed; i++)
        spaces[i] = i < trainer->workspace_count ? trainer->workspaces[i] : open_workspace(trainer, true);
    if (arena->failed) return FM_NO_MEMORY;
    trainer->workspaces = spaces, trainer->workspace_count = workers;
    return FM_OK;
}

static void take_vectors(const fm_trainer *trainer) {
    fm_network *network = trainer->network;
    fm_optimiser optimiser = trainer->training.optimiser;
    if (optimiser != FM_PLAIN_DESCENT)
        network->vectors[FM_FIRST_MOMENTS] = FM_TAKE_ZEROED(&network->arena, fm_real, network->size);
    if (optimiser == FM_ADAM)
        network->vectors[FM_SECOND_MOMENTS] = FM_TAKE_ZEROED(&network->arena, fm_real, network->size);
    /* The wide layers' part is left untouched, because most steps never store it. */
    int64_t narrow = trainer->shares * network->narrow_size;
    fm_real *gradients = FM_TAKE(&network->arena, fm_real, narrow + network->size - network->narrow_size);
    if (!gradients) return;
    for (int64_t i = 0; i < narrow; i++) gradients[i] = 0;
    network->vectors[FM_GRADIENT] = gradients + narrow - network->narrow_size;
}

fm_trainer *fm_trainer_new(fm_network *network, const fm_examples *examples, const fm_training *training) {
    fm_arena *arena = &network->arena;
    fm_trainer *trainer = FM_TAKE(arena, fm_trainer, 1);
    if (!trainer) return NULL;
    *trainer = (fm_trainer){network, *examples, *training, .order = FM_TAKE(arena, int64_t, examples->inputs.count)};
    divide_step(trainer);
    take_vectors(trainer);
    trainer->shared = open_workspace(trainer, false);
    trainer->tallies = FM_TAKE(arena, fm_tally, fm_max(trainer->shares, trainer->slices));
    if (trainer->shared.feed.sparse_rows && network->layers->wide) {
        int64_t room = trainer->pass_rows * trainer->shared.feed.stride;
        trainer->columns.values = FM_TAKE(arena, fm_real, room);
        trainer->columns.features = FM_TAKE(arena, int32_t, room);
        trainer->columns.sparse_rows = FM_TAKE(arena, fm_row, network->layers->inputs);
    }
    return arena->failed ? NULL : trainer;
}
