/* From a pass's deltas to new parameters, a tile at a time. */
#include "network/trainer.h"

typedef struct {
    const fm_trainer *trainer;
    fm_lesson lesson;
    fm_update penalised, free;
    fm_real scale;
} learning;

/* One task's place in it. */
typedef struct {
    const learning *job;
    int64_t slice;
    int worker;
    fm_tally sums;
} slicer;

/* This slice's part of `count` items. */
static fm_range part_of(const slicer *task, int64_t count) {
    int64_t slices = task->job->trainer->slices;
    return (fm_range){count * task->slice / slices, count * (task->slice + 1) / slices};
}

static fm_real *at(fm_real *vector, int64_t start) { return vector ? vector + start : NULL; }

/* Does with a finished piece of the gradient what the lesson asks. */
static void settle(slicer *task, int64_t start, int64_t count, fm_real *gradient, bool biases) {
    const learning *job = task->job;
    const fm_network *network = job->trainer->network;
    bool penalised = !biases || job->trainer->training.penalise_biases;
    const fm_update *rule = penalised ? &job->penalised : &job->free;
    fm_real *const *vectors = network->vectors;
    fm_span span = {vectors[FM_PARAMETERS] + start, at(vectors[FM_FIRST_MOMENTS], start),
                    at(vectors[FM_SECOND_MOMENTS], start), count};
    double squares = 0;
    if (job->lesson == FM_MEASURE) {
        network->compute->blend(gradient, 1, span.values, rule->penalty, count);
        squares = network->compute->moments(span.values, count, 0).squares;
        task->sums.gradient_squares += network->compute->moments(gradient, count, 0).squares;
    } else if (job->lesson != FM_GATHER) {
        if (job->scale < 1) network->compute->blend(gradient, job->scale, span.values, 0, count);
        squares = network->compute->update(rule, gradient, &span);
    }
    if (penalised) task->sums.weight_squares += squares;
}

/* Where to put a piece of the gradient: in the worker's scratch, unless it has to be kept or already is. */
static fm_real *destination(const slicer *task, int64_t start, bool stored) {
    const fm_trainer *trainer = task->job->trainer;
    bool kept = stored || task->job->lesson != FM_UPDATE;
    return kept ? trainer->network->vectors[FM_GRADIENT] + start : trainer->workspaces[task->worker].scratch;
}

static void learn_narrow(slicer *task, int64_t first, int64_t end, bool biases) {
    const fm_trainer *trainer = task->job->trainer;
    const fm_network *network = trainer->network;
    int64_t line = FM_ALIGNMENT / sizeof(fm_real), rows = trainer->pass.first_in_batch + trainer->pass.count;
    int64_t shares = fm_min(trainer->shares, fm_ceil_divide(rows, trainer->share_rows));
    bool summed = shares == 1 || task->job->lesson == FM_APPLY;
    fm_range lines = part_of(task, (end - first) / line);
    for (int64_t start = first + lines.first * line, stop = first + lines.end * line; start < stop;) {
        int64_t count = fm_min(FM_TILE_VALUES, stop - start);
        fm_real *gradient = destination(task, start, summed);
        if (!summed)
            fm_sum_rows(network->compute, fm_share_gradient(trainer, 0) + start, shares, count, -network->narrow_size,
                        gradient, false);
        settle(task, start, count, gradient, biases);
        start += count;
    }
}

/* The gradient comes in quarters. Meanwhile three fetch the vectors that its update needs, and one the next deltas. */
static void multiply_tile(const slicer *task, fm_tile tile, int64_t start, const fm_real *next_deltas) {
    enum { QUARTER = FM_TILE_INPUTS / 4 };
    const fm_network *network = task->job->trainer->network;
    int64_t rows = tile.rows, line = tile.columns * (int64_t)sizeof(fm_real);
    for (int quarter = 0; quarter * QUARTER < rows; quarter++, tile.a += QUARTER, tile.c += QUARTER * tile.c_stride) {
        const fm_real *vector = quarter < 3 && task->job->lesson == FM_UPDATE ? network->vectors[quarter] : NULL;
        tile.ahead = vector ? (fm_region){vector + start, rows * line} : (fm_region){next_deltas, tile.depth * line};
        tile.rows = fm_min(QUARTER, rows - quarter * QUARTER);
        network->compute->multiply(&tile);
    }
}

/* `tile` has the deltas of the panel that begins at `column`. */
static void learn_biases(slicer *task, const fm_layer *layer, const fm_tile *tile, int64_t column) {
    int64_t start = layer->weights.bias_start + column;
    fm_real *gradient = destination(task, start, tile->accumulate);
    if (task->job->lesson != FM_APPLY)
        fm_sum_rows(layer->compute, tile->b, tile->depth, tile->columns, tile->b_stride, gradient, tile->accumulate);
    settle(task, start, tile->columns, gradient, true);
}

/* Tiles go along a strip of inputs, which is transposed once for them all. */
static void learn_wide(slicer *task, int64_t index) {
    const fm_trainer *trainer = task->job->trainer;
    const fm_layer *layer = &trainer->network->layers[index];
    int64_t rows = trainer->pass.count, across = fm_ceil_divide(layer->outputs, FM_PANEL);
    fm_block block = fm_block_at(trainer, task->worker, index, 0, rows);
    const fm_real *pointers[FM_MAX_ROWS], *panels = trainer->shared.boundaries[index + 1].delta_panels;
    fm_grid strip = {block.scratch + FM_TILE_VALUES, 0, rows, fm_row_stride(rows)};
    bool multiplies = task->job->lesson != FM_APPLY;
    fm_range tiles = part_of(task, across * fm_ceil_divide(layer->inputs, FM_TILE_INPUTS));
    for (int64_t i = tiles.first; i < tiles.end; i++) {
        int64_t column = i % across * FM_PANEL, first = i / across * FM_TILE_INPUTS;
        int64_t start = fm_panel_row(&layer->weights, column, first), width = fm_panel_width(&layer->weights, column);
        strip.rows = fm_min(FM_TILE_INPUTS, layer->inputs - first);
        if (multiplies && block.input && (column == 0 || i == tiles.first)) {
            layer->compute->transpose(fm_point_at(pointers, block.input + first, rows, layer->input_stride), rows,
                                      &strip);
            fm_point_at(pointers, strip.values, strip.rows, strip.stride);
        }
        fm_tile tile = {
            .a = pointers,
            .a_step = 1,
            .b = panels + column * rows,
            .b_stride = FM_PANEL,
            .c = destination(task, start, trainer->pass.first_in_batch > 0),
            .c_stride = width,
            .rows = strip.rows,
            .columns = width,
            .depth = rows,
            .accumulate = trainer->pass.first_in_batch > 0,
        };
        if (multiplies && block.input) multiply_tile(task, tile, start, panels + (i + 1) % across * FM_PANEL * rows);
        if (multiplies && !block.input) layer->compute->multiply_sparse(trainer->columns.sparse_rows + first, &tile);
        settle(task, start, tile.rows * width, tile.c, false);
        if (first == 0) learn_biases(task, layer, &tile, column);
    }
}

static fm_status pack_deltas(void *state, int64_t band, int worker) {
    (void)worker;
    const fm_trainer *trainer = ((const learning *)state)->trainer;
    int64_t rows = trainer->pass.count, first = rows * band / trainer->workers;
    int64_t count = rows * (band + 1) / trainer->workers - first;
    for (int64_t index = 0; index < trainer->tail; index++) {
        const fm_layer *layer = &trainer->network->layers[index];
        fm_boundary after = trainer->shared.boundaries[index + 1];
        for (int64_t column = 0; layer->wide && column < layer->outputs; column += FM_PANEL) {
            const fm_real *pointers[FM_MAX_ROWS], *start = after.deltas + first * layer->output_stride + column;
            fm_real *panel = after.delta_panels + column * rows;
            fm_grid out = {panel + first * FM_PANEL, count, fm_panel_width(&layer->weights, column), FM_PANEL};
            layer->compute->gather_rows(fm_point_at(pointers, start, count, layer->output_stride), &out);
        }
    }
    return FM_OK;
}

static fm_status learn_slice(void *state, int64_t slice, int worker) {
    slicer task = {state, slice, worker, .sums = {0}};
    const fm_trainer *trainer = task.job->trainer;
    const fm_network *network = trainer->network;
    if (task.job->lesson != FM_GATHER) {
        learn_narrow(&task, 0, network->narrow_weights, false);
        learn_narrow(&task, network->narrow_weights, network->narrow_size, true);
    }
    for (int64_t i = 0; i < trainer->tail; i++)
        if (network->layers[i].wide) learn_wide(&task, i);
    trainer->tallies[slice].weight_squares = task.sums.weight_squares;
    trainer->tallies[slice].gradient_squares = task.sums.gradient_squares;
    return FM_OK;
}

fm_status fm_learn(fm_trainer *trainer, fm_lesson lesson, const fm_update *rule, double scale) {
    learning job = {trainer, lesson, *rule, *rule, (fm_real)scale};
    job.free.penalty = 0, job.free.shrink = 1;
    if (trainer->has_wide && lesson != FM_APPLY)
        FM_TRY(fm_deal_out(trainer->context, trainer->workers, trainer->workers, pack_deltas, &job));
    return fm_deal_out(trainer->context, trainer->workers, trainer->slices, learn_slice, &job);
}
