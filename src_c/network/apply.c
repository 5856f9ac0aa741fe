/* One layer, one way, on the caller's own arrays. */
#include "network/model.h"

enum {
    MAX_SHARES = 64,
    SHARE_WORK_PER_WEIGHT = 1000,   /* a share of the images has a gradient of its own, which takes this to repay */
    PIXELS_TO_REPAY_WINOGRAD = 128, /* its transform of the kernel */
};

typedef struct {
    fm_network *network;
    fm_real *scratch, *spare;
} workspace;

typedef struct {
    fm_context *context;
    fm_application asked;
    int64_t task_rows, block_rows;
    workspace *workspaces;
    fm_real *gradients;
} application;

static fm_network *open_network(const fm_application *asked, fm_layer_spec spec) {
    fm_network *network = fm_network_new(&spec, 1, asked->input, 0);
    if (network) network->layers->input_stride = network->layers->inputs;
    return network;
}

/* Takes the filters from `first` on. */
static void load_kernel(const fm_application *asked, fm_network *network, int64_t first) {
    const fm_layer *layer = network->layers;
    fm_real *parameters = network->vectors[FM_PARAMETERS];
    fm_copy_matrix(network->compute, &layer->weights, parameters, (fm_real *)asked->weights + first,
                   asked->layer.output.channels, true);
    layer->type->prepare(layer, parameters, asked->direction == FM_BACKWARD);
}

static fm_block block_at(const application *job, int worker, int64_t first, int64_t count) {
    const fm_application *asked = &job->asked;
    workspace space = job->workspaces[worker];
    const fm_layer *layer = space.network->layers;
    fm_block block = {job->context, count, space.network->vectors[FM_PARAMETERS], .scratch = space.scratch};
    if (asked->inputs) block.input = (const fm_real *)asked->inputs + first * layer->inputs;
    if (asked->deltas) block.output_deltas = (const fm_real *)asked->deltas + first * layer->outputs;
    if (asked->direction == FM_FORWARD) block.output = (fm_real *)asked->out + first * layer->outputs;
    if (asked->direction == FM_BACKWARD) block.input_deltas = (fm_real *)asked->out + first * layer->inputs;
    if (asked->direction == FM_BACKWARD && layer->memo)
        block.memo = space.spare, block.output = space.spare + count * layer->memo;
    return block;
}

static fm_status apply_to_rows(void *state, int64_t task, int worker) {
    const application *job = state;
    const fm_network *network = job->workspaces[worker].network;
    const fm_layer *layer = network->layers;
    int64_t start = task * job->task_rows, end = fm_min(job->asked.rows, start + job->task_rows);
    for (int64_t first = start; first < end; first += job->block_rows) {
        fm_block block = block_at(job, worker, first, fm_min(job->block_rows, end - first));
        if (block.output) layer->type->forward(layer, &block, (fm_range){0, layer->outputs});
        if (block.input_deltas) layer->type->backward(layer, &block, (fm_range){0, layer->inputs});
        if (job->gradients) layer->type->gradient(layer, &block, job->gradients + task * network->size, first > start);
        FM_TRY(fm_poll(job->context));
    }
    return FM_OK;
}

static fm_status divide_rows(application *job, fm_network *network, int workers) {
    const fm_application *asked = &job->asked;
    const fm_layer *layer = network->layers;
    fm_arena *arena = &network->arena;
    int64_t rows = asked->rows, fitting = fm_rows_in_cache(network, 0, 1, FM_MAX_ROWS);
    job->task_rows = fm_ceil_divide(rows, fm_round_up(fm_ceil_divide(rows, fitting), workers));
    if (asked->direction == FM_WEIGHT_GRADIENT) {
        double deserved = (double)rows * layer->work / (SHARE_WORK_PER_WEIGHT * (double)network->size);
        job->task_rows = fm_ceil_divide(rows, fm_power_of_two_below(fm_clamp(deserved, 2, MAX_SHARES)));
        job->gradients = FM_TAKE_ZEROED(arena, fm_real, fm_ceil_divide(rows, job->task_rows) * network->size);
    }
    job->block_rows = fm_min(fitting, job->task_rows);
    fm_real **scratches = FM_TAKE(arena, fm_real *, workers);
    for (int worker = 0; worker < workers && !arena->failed; worker++) {
        scratches[worker] = FM_TAKE(arena, fm_real, fm_scratch_size(network, 0, 1, job->block_rows));
        fm_real *memo = FM_TAKE(arena, fm_real, 2 * job->block_rows * layer->memo);
        job->workspaces[worker] = (workspace){network, scratches[worker], memo};
    }
    if (arena->failed) return FM_NO_MEMORY;

    if (asked->weights) load_kernel(asked, network, 0);
    if (asked->direction == FM_FORWARD && fm_too_few_to_divide(rows, workers))
        return fm_forward_in_parts(workers, layer, block_at(job, 0, 0, rows), scratches);
    int64_t tasks = fm_ceil_divide(rows, job->task_rows);
    FM_TRY(fm_parallel_for(job->context, workers, tasks, apply_to_rows, job));
    if (!job->gradients) return FM_OK;
    fm_sum_rows(network->compute, job->gradients, tasks, network->size, network->size, job->gradients, false);
    fm_copy_matrix(network->compute, &layer->weights, job->gradients, asked->out, layer->weights.columns, false);
    return FM_OK;
}

/* A worker's network has one panel of filters. The last panel reaches back, so that it too is full. */
static fm_status apply_panel(void *state, int64_t panel, int worker) {
    const application *job = state;
    workspace space = job->workspaces[worker];
    const fm_layer *layer = space.network->layers;
    int64_t filters = job->asked.layer.output.channels, pixels = layer->outputs / FM_PANEL;
    int64_t column = panel * FM_PANEL, width = fm_min(FM_PANEL, filters - column);
    load_kernel(&job->asked, space.network, column + width - FM_PANEL);
    for (int64_t first = 0; first < job->asked.rows; first += job->block_rows) {
        fm_block block = block_at(job, worker, first, fm_min(job->block_rows, job->asked.rows - first));
        block.output = space.spare;
        layer->type->forward(layer, &block, (fm_range){0, layer->outputs});
        FM_TRY(fm_poll(job->context));
        fm_real *out = (fm_real *)job->asked.out + first * pixels * filters + column;
        for (int64_t i = 0; i < block.rows * pixels; i++)
            memcpy(out + i * filters, space.spare + (i + 1) * FM_PANEL - width, (size_t)width * sizeof *out);
    }
    return FM_OK;
}

/* Where the kernel outweighs the images, each panel of it is packed just before its use, and stays in cache. */
static fm_status divide_filters(application *job, int workers) {
    fm_layer_spec spec = job->asked.layer;
    int64_t panels = fm_ceil_divide(spec.output.channels, FM_PANEL);
    spec.output.channels = FM_PANEL;
    for (workspace *space = job->workspaces; space < job->workspaces + fm_min(workers, panels); space++) {
        if (!(space->network = open_network(&job->asked, spec))) return FM_NO_MEMORY;
        fm_arena *arena = &space->network->arena;
        job->block_rows = fm_rows_in_cache(space->network, 0, 1, fm_min(FM_MAX_ROWS, job->asked.rows));
        space->scratch = FM_TAKE(arena, fm_real, fm_scratch_size(space->network, 0, 1, job->block_rows));
        space->spare = FM_TAKE(arena, fm_real, job->block_rows * fm_shape_size(spec.output));
        if (arena->failed) return FM_NO_MEMORY;
    }
    return fm_parallel_for(job->context, workers, panels, apply_panel, job);
}

fm_status fm_apply_layer(fm_context *context, const fm_application *asked) {
    application job = {context, .asked = *asked};
    fm_layer_spec *spec = &job.asked.layer;
    int64_t pixels = asked->rows * spec->output.height * spec->output.width, filters = spec->output.channels;
    int64_t window = spec->down.size * spec->across.size, depth = window * asked->input.channels;
    /* Grouped pixels would multiply a NaN by zeros, and so spread it to outputs that don't read it. */
    spec->grouped = false, spec->winograd = pixels >= PIXELS_TO_REPAY_WINOGRAD;
    double work = (double)(pixels * filters) *
                  (double)(spec->kind == FM_CONVOLUTION ? depth + FM_MOVE_WORK : FM_MOVE_WORK * window);
    int workers = fm_plan_workers(context, FM_EAGERNESS * work * sizeof(fm_real) / 4);
    bool by_filters = asked->weights && asked->direction == FM_FORWARD && filters > FM_PANEL && depth > pixels;

    fm_arena arena = {0};
    fm_network *network = by_filters ? NULL : open_network(asked, *spec);
    fm_status status = FM_NO_MEMORY;
    if ((job.workspaces = FM_TAKE_ZEROED(&arena, workspace, workers)) && (by_filters || network))
        status = by_filters ? divide_filters(&job, workers) : divide_rows(&job, network, workers);
    for (int worker = 0; by_filters && job.workspaces && worker < workers; worker++)
        fm_network_free(job.workspaces[worker].network);
    fm_network_free(network);
    fm_arena_free(&arena);
    return status;
}
