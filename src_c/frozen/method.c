/* Carries blocks of rows through a method's stages, so that what one writes is in cache for the next. */
#include "frozen/stages.h"

enum {
    BLOCK_VALUES = 1 << 17, /* wide rows come in smaller blocks, but no smaller than a panel */
    VALUE_WORK = 16,        /* reading and moving a value takes as long as this many multiply-adds */
};

typedef struct {
    fm_context *context;
    const fm_method *method;
    const fm_matrix *rows;
    char *out;
    int64_t block_rows;
    fm_arena *scratch;
} method_job;

static fm_matrix pick_columns(const fm_pick *pick, const fm_matrix *rows, fm_arena *arena) {
    double *values = FM_TAKE(arena, double, rows->rows * pick->count);
    for (int64_t i = 0; values && i < rows->rows; i++)
        fm_matrix_gather(rows, i, pick->columns, pick->count, values + i * pick->count);
    return fm_packed_matrix(values, FM_FLOAT64, rows->rows, pick->count);
}

static fm_status run_block(void *state, int64_t block, int worker) {
    const method_job *job = state;
    const fm_method *method = job->method;
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    int64_t first = block * job->block_rows, count = fm_min(job->block_rows, job->rows->rows - first);
    int64_t part_bytes = count * method->parts->width * fm_dtype_size(method->parts->dtype);
    char *out = job->out + first * method->outputs * fm_dtype_size(method->dtype);
    char *given = method->finish == FM_AS_GIVEN ? out : FM_TAKE(arena, char, method->part_count *part_bytes);
    fm_matrix *sources = FM_TAKE(arena, fm_matrix, 1 + method->pick_count);
    if (arena->failed) return FM_NO_MEMORY;

    *sources = fm_matrix_rows(job->rows, first, count);
    if (method->step_count) FM_TRY((method->single ? fm_apply_steps_f32 : fm_apply_steps_f64)(method, sources, arena));
    for (int64_t p = 0; p < method->pick_count; p++) sources[1 + p] = pick_columns(&method->picks[p], sources, arena);
    if (arena->failed) return FM_NO_MEMORY;
    if (arena->borrows) job->context->loan = fm_arena_rest(arena);
    for (const fm_part *part = method->parts; part < method->parts + method->part_count; part++)
        FM_TRY(part->run(job->context, part, &(fm_samples){.sources = sources},
                         given + (part - method->parts) * part_bytes));
    return fm_finish_rows(method, given, count, out, arena);
}

/* Returns the number of workers. With too few rows to go round it is one, and the model uses its own threads. */
static int divide_rows(method_job *job) {
    const fm_method *method = job->method;
    int64_t rows = job->rows->rows, inputs = method->inputs;
    job->block_rows = rows;
    if (rows <= FM_PANEL) return 1;
    double work = (double)method->part_count * method->parts->work, values = fm_matrix_stored(job->rows) / (double)rows;
    for (const fm_step *step = method->steps; step < method->steps + method->step_count; inputs = step++->outputs) {
        if (!step->keeps_zeros) values = (double)inputs;
        work += values * (double)(VALUE_WORK + (step->matrix ? step->outputs : 0));
    }
    int workers = fm_plan_workers(job->context, work * (double)rows);
    if (rows < workers * FM_PANEL) workers = 1;
    int64_t most = (int64_t)fm_clamp(BLOCK_VALUES / (1 + values), FM_PANEL, FM_BLOCK_ROWS);
    int64_t tasks = fm_round_up(fm_ceil_divide(rows, most), workers);
    job->block_rows = tasks < 8 * workers ? fm_ceil_divide(rows, tasks) : most;
    return workers;
}

fm_status fm_run_method(fm_context *context, const fm_method *method, const fm_matrix *rows, void *out) {
    if (rows->rows == 0) return FM_OK;
    if (method->step_count + method->pick_count == 0 && method->finish == FM_AS_GIVEN)
        return method->parts->run(context, method->parts, &(fm_samples){.sources = rows}, out);
    fm_arena arena = fm_arena_within(context->loan);
    method_job job = {context, method, rows, out, .scratch = &arena};
    int workers = divide_rows(&job);
    if (workers > 1) job.scratch = fm_arena_spawn(&arena, workers);
    int64_t tasks = fm_ceil_divide(rows->rows, job.block_rows);
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_parallel_for(context, workers, tasks, run_block, &job);
    fm_arena_free(&arena);
    return status;
}
