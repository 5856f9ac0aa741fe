/* Plans a step, and takes all its memory beforehand. */
#include "network/trainer.h"

enum {
    BLOCK_ROWS = 120, /* a smaller block stays in a nearer cache, and a larger one transposes the weights less often */
    MAX_TASKS = 128,
    SHARE_SEQUENCES = 16,  /* fewer do not repay reading the weights at each step */
    PASS_BYTES = 24 << 20, /* of the values that wait for the way back */
    NEAR_BYTES = 1 << 20,  /* of the shares' gradients, if they are to stay in the cores' own caches */
};

/* The least work, in multiply-adds, that repays a task of its own. */
static const double TASK_WORK = 250000;

/* A share has a gradient of its own, which takes this much work for each weight to repay, or far more once it is out of
 * cache. Two shares need a third of it, because a second core is always there to use. */
static const double NEAR_WORK_PER_WEIGHT = 192, FAR_WORK_PER_WEIGHT = 4000;

/* A power of two, so that common numbers of threads divide it. */
static int64_t count_tasks(double deserved) { return fm_power_of_two_below(fm_smaller(deserved, MAX_TASKS)); }

static void find_meetings(fm_trainer *trainer, bool sparse) {
    const fm_network *network = trainer->network;
    int64_t kept = 0, batch = trainer->training.batch_size;
    trainer->first_trained = network->count;
    for (int64_t i = 0; i < network->count; i++) {
        const fm_layer *layer = &network->layers[i];
        if (layer->type->gradient) trainer->first_trained = fm_min(trainer->first_trained, i);
        if (layer->wide || layer->type->measure) trainer->meets = true, trainer->tail = i + layer->wide;
        if (layer->type->measure)
            trainer->sum_stride = fm_max(trainer->sum_stride, fm_row_stride(2 * layer->input.channels));
        trainer->has_wide |= layer->wide;
        kept += layer->memo + (layer->forgets_input || (sparse && i == 0) ? 0 : layer->inputs);
    }
    int64_t fitting = fm_max(16, fm_min(FM_MAX_ROWS, PASS_BYTES / (int64_t)sizeof(fm_real) / (kept + 1)));
    trainer->pass_rows = trainer->has_wide && !network->needs_whole_batch ? fm_even_part(batch, fitting) : batch;
}

static int64_t count_shares(const fm_network *network, double work) {
    double size = (double)(network->narrow_size + 1), near = work / (NEAR_WORK_PER_WEIGHT * size);
    double repaid =
        fm_larger(fm_smaller(near, NEAR_BYTES / sizeof(fm_real) / size), work / (FAR_WORK_PER_WEIGHT * size));
    return count_tasks(fm_smaller(work * sizeof(fm_real) / 4 / TASK_WORK, fm_larger(fm_smaller(2, 3 * near), repaid)));
}

static void divide_step(fm_trainer *trainer) {
    const fm_network *network = trainer->network;
    const fm_matrix *matrix = trainer->examples.inputs.matrix;
    double stored = fm_matrix_stored(matrix) / (double)matrix->rows;
    bool sparse = fm_stays_sparse(network->layers, matrix);
    find_meetings(trainer, sparse);
    double narrow_work = FM_MOVE_WORK * (sparse ? stored : (double)matrix->columns), wide_work = 0;
    narrow_work += 4 * FM_MOVE_WORK * (double)fm_last_layer(network)->outputs;
    for (int64_t i = 0; i < network->count; i++) {
        const fm_layer *layer = &network->layers[i];
        *(layer->wide ? &wide_work : &narrow_work) += layer->work * (i > 0    ? 3
                                                                     : sparse ? 8 * stored / (double)matrix->columns
                                                                              : 2);
    }
    double width = sizeof(fm_real) / 4, update_work = 20 * (double)network->size, rows = (double)trainer->pass_rows;
    trainer->step_work = width * (rows * (narrow_work + wide_work) + update_work);

    int64_t shares = count_shares(network, rows * narrow_work);
    if (fm_has_time_axis(network->layers->spec.kind))
        shares = fm_min(shares, count_tasks(fm_larger(2, rows / SHARE_SEQUENCES)));
    trainer->share_rows = fm_ceil_divide(trainer->pass_rows, shares);
    trainer->shares = fm_ceil_divide(trainer->pass_rows, trainer->share_rows);
    trainer->block_rows = fm_even_part(trainer->share_rows, fm_rows_in_cache(network, 0, trainer->tail, BLOCK_ROWS));
    trainer->tail_rows =
        fm_even_part(trainer->share_rows, fm_rows_in_cache(network, trainer->tail, network->count, BLOCK_ROWS));
    /* A slice of a wide layer begins by transposing its inputs, so it needs far more work. */
    trainer->slices =
        count_tasks(width * (rows * wide_work / 64 + update_work / (trainer->has_wide ? 4 : 1)) / TASK_WORK);
    if (trainer->shares > 1) trainer->slices = fm_max(trainer->slices, 2);
}

/* Takes those of the buffers after layer `index` that are a worker's own, or else those that all share. */
static void open_boundary(const fm_trainer *trainer, int64_t index, bool own, fm_boundary *boundary) {
    fm_arena *arena = &trainer->network->arena;
    const fm_layer *layer = &trainer->network->layers[index];
    const fm_layer *next = layer == fm_last_layer(trainer->network) ? NULL : layer + 1;
    int64_t rows = own ? fm_max(index < trainer->tail ? trainer->block_rows : 0,
                                index + 1 >= trainer->tail ? trainer->tail_rows : 0)
                       : trainer->pass_rows;
    int64_t size = rows * layer->output_stride;
    boundary->own_values = (index >= trainer->tail && !layer->type->measure) || (next && next->forgets_input);
    boundary->own_deltas = !layer->wide && !layer->type->measure && !(next && next->wide);
    if (boundary->own_values == own) boundary->values = FM_TAKE_ZEROED(arena, fm_real, size);
    if (boundary->own_deltas == own) boundary->deltas = FM_TAKE_ZEROED(arena, fm_real, size);
    if (layer->memo && (index >= trainer->tail) == own) boundary->memo = FM_TAKE(arena, fm_real, rows * layer->memo);
    if (layer->wide && !own)
        boundary->delta_panels = FM_TAKE(arena, fm_real, rows * fm_round_up(layer->outputs, FM_PANEL));
}

static fm_workspace open_workspace(fm_trainer *trainer, bool own) {
    fm_network *network = trainer->network;
    fm_arena *arena = &network->arena;
    fm_workspace space = trainer->shared;
    if (own != trainer->meets)
        space.feed = fm_open_feed(arena, network->layers, trainer->examples.inputs,
                                  own ? trainer->tail_rows : trainer->pass_rows);
    space.boundaries = FM_TAKE_ZEROED(arena, fm_boundary, network->count + 1);
    if (arena->failed) return space;

    space.boundaries[0] = (fm_boundary){.values = space.feed.values, .own_values = !trainer->meets};
    for (int64_t i = 1; i <= network->count; i++) {
        if (own) space.boundaries[i] = trainer->shared.boundaries[i];
        open_boundary(trainer, i - 1, own, &space.boundaries[i]);
    }
    if (!own) return space;
    int64_t stride = fm_last_layer(network)->output_stride;
    int64_t strip = trainer->has_wide ? FM_TILE_INPUTS * fm_row_stride(trainer->pass_rows) : 0;
    int64_t before = fm_scratch_size(network, 0, trainer->tail, trainer->block_rows);
    int64_t after = fm_scratch_size(network, trainer->tail, network->count, trainer->tail_rows);
    space.scratch = FM_TAKE(arena, fm_real, fm_max(fm_max(before, after), FM_TILE_VALUES + strip));
    space.targets = FM_TAKE_ZEROED(arena, fm_real, trainer->tail_rows * stride);
    space.factors = FM_TAKE_ZEROED(arena, fm_real, trainer->tail_rows * stride);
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
    fm_clear(gradients, narrow);
    network->vectors[FM_GRADIENT] = gradients + narrow - network->narrow_size;
    fm_clear(network->vectors[FM_GRADIENT] + network->trained_size, network->size - network->trained_size);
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
    trainer->sums = FM_TAKE(arena, double, trainer->shares * trainer->sum_stride);
    if (trainer->shared.feed.sparse_rows && network->layers->wide) {
        int64_t room = trainer->pass_rows * trainer->shared.feed.stride;
        trainer->columns.values = FM_TAKE(arena, fm_real, room);
        trainer->columns.features = FM_TAKE(arena, int32_t, room);
        trainer->columns.sparse_rows = FM_TAKE(arena, fm_row, network->layers->inputs);
    }
    return arena->failed ? NULL : trainer;
}
