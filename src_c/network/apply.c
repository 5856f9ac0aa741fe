/* One layer, one way, on the caller's own arrays. */
#include <string.h>

#include "network/model.h"

enum {
    MAX_SHARES = 64,
    SHARE_WORK_PER_WEIGHT = 1000, /* a share of the images has a gradient of its own, which takes this to repay */
};

typedef struct {
    fm_context *context;
    const fm_network *network;
    const fm_application *asked;
    int64_t task_rows, block_rows;
    fm_real **scratches, **memos, *gradients;
} application;

static fm_block block_at(const application *job, int64_t first, int64_t count) {
    const fm_application *asked = job->asked;
    const fm_layer *layer = job->network->layers;
    fm_block block = {count, .parameters = job->network->vectors[FM_PARAMETERS]};
    if (asked->inputs) block.input = (const fm_real *)asked->inputs + first * layer->inputs;
    if (asked->deltas) block.output_deltas = (const fm_real *)asked->deltas + first * layer->outputs;
    if (asked->direction == FM_FORWARD) block.output = (fm_real *)asked->out + first * layer->outputs;
    if (asked->direction == FM_BACKWARD) block.input_deltas = (fm_real *)asked->out + first * layer->inputs;
    return block;
}

static fm_status apply_to_rows(void *state, int64_t task, int worker) {
    const application *job = state;
    const fm_layer *layer = job->network->layers;
    int64_t start = task * job->task_rows, end = fm_min(job->asked->rows, start + job->task_rows);
    for (int64_t first = start; first < end; first += job->block_rows) {
        if (first > start) FM_TRY(fm_poll(job->context));
        fm_block block = block_at(job, first, fm_min(job->block_rows, end - first));
        block.scratch = job->scratches[worker];
        if (job->asked->direction == FM_BACKWARD && layer->memo)
            block.memo = job->memos[worker], block.output = block.memo + block.rows * layer->memo;
        if (block.output) layer->type->forward(layer, &block, (fm_range){0, layer->outputs});
        if (block.input_deltas) layer->type->backward(layer, &block, (fm_range){0, layer->inputs});
        if (job->gradients)
            layer->type->gradient(layer, &block, job->gradients + task * job->network->size, first > start);
    }
    return FM_OK;
}

fm_status fm_network_apply(fm_context *context, fm_network *network, const fm_application *asked) {
    fm_layer *layer = network->layers;
    fm_arena *arena = &network->arena;
    layer->input_stride = layer->inputs;
    int64_t rows = asked->rows;
    double work = (double)rows * layer->work;
    int workers = fm_plan_workers(context, work * sizeof(fm_real) / 4);
    application job = {context, network, asked, .block_rows = fm_rows_in_cache(network, 0, 1, FM_MAX_ROWS)};
    job.task_rows = fm_ceil_divide(rows, fm_round_up(fm_ceil_divide(rows, job.block_rows), workers));
    if (asked->direction == FM_WEIGHT_GRADIENT) {
        double deserved = fm_clamp(work / (SHARE_WORK_PER_WEIGHT * (double)network->size), 2, MAX_SHARES);
        job.task_rows = fm_ceil_divide(rows, fm_power_of_two_below(deserved));
        job.gradients = FM_TAKE_ZEROED(arena, fm_real, fm_ceil_divide(rows, job.task_rows) * network->size);
    }
    job.block_rows = fm_min(job.block_rows, job.task_rows);
    job.scratches = FM_TAKE(arena, fm_real *, workers), job.memos = FM_TAKE(arena, fm_real *, workers);
    for (int worker = 0; worker < workers && !arena->failed; worker++) {
        job.scratches[worker] = FM_TAKE(arena, fm_real, fm_scratch_size(network, 0, 1, job.block_rows));
        job.memos[worker] = FM_TAKE(arena, fm_real, 2 * job.block_rows * layer->memo);
    }
    if (arena->failed) return FM_NO_MEMORY;

    if (asked->direction == FM_BACKWARD && layer->type->prepare)
        layer->type->prepare(layer, network->vectors[FM_PARAMETERS], true);
    if (asked->direction == FM_FORWARD && fm_too_few_to_divide(rows, workers))
        return fm_forward_in_parts(context, workers, layer, block_at(&job, 0, rows), job.scratches);
    int64_t tasks = fm_ceil_divide(rows, job.task_rows);
    FM_TRY(fm_parallel_for(context, workers, tasks, apply_to_rows, &job));
    if ((network->vectors[FM_GRADIENT] = job.gradients))
        fm_sum_rows(network->compute, job.gradients, tasks, network->size, network->size, job.gradients, false);
    return FM_OK;
}
