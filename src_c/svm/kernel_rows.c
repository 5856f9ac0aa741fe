/* Kernel rows from the evaluator: used while each tile is in cache, or kept where that is cheaper than computing again.
 * Both roads add rows in the same groups of FM_TILE_HEIGHT, and so give the same bits. */
#include <string.h>

#include "svm/kernel_rows.h"
#include "svm/row_cache.h"

enum {
    MOST_BATCH_ROWS = 20 * FM_TILE_HEIGHT,
    BATCH_BYTES = 600 << 10, /* of converted rows, which each panel reads again from the second-level cache */
    SURVEY_BYTES = 5 << 20,  /* of rows converted by one task: enough for huge pages */
    TASKS_FOR_EACH_WORKER = 8,
    SHORT_ROWS = 2048, /* rows this short are read back from a CPU cache, so any kernel's are worth keeping */
};

/* Costs in single-precision multiply-adds: of a task, of a value that is worth keeping in main memory, of picking one
 * out of a longer row, of reading one back, and of converting one feature. */
static const double LONGEST_TASK = 2e8, WORTH_KEEPING = 100, PICKING_COST = 64, READING_COST = 8, CONVERTING_COST = 40;

typedef struct matrix {
    fm_kernel_rows interface;
    const fm_evaluator *evaluator;
    fm_points points;
    fm_row_cache cache;
    /* Wider matrices whose kept rows hold this one's values: the parent, and the first ancestor with a cache. */
    struct lender {
        const struct matrix *matrix;
        const int64_t *positions;
    } lenders[2];
} matrix;

/* Work on a batch of rows, shared out by strips of columns. */
typedef struct {
    const matrix *matrix;
    const fm_workspace *workspace;
    const int64_t *positions;
    int64_t count, columns, strip;
    fm_points rows;
    const fm_real *weights;
    double *residuals;
} batch;

static int plan_workers(const matrix *m, const fm_workspace *workspace, double work) {
    if (workspace->workers == 1 || !fm_kernel_is_threadable(&m->evaluator->kernel)) return 1;
    return (int)fm_min(workspace->workers, fm_plan_workers(workspace->context, work));
}

static fm_status for_each_strip(batch *b, double cost, fm_task task) {
    double column_work = cost * (double)b->count, work = column_work * (double)b->columns;
    int workers = plan_workers(b->matrix, b->workspace, work);
    double task_work = workers == 1 ? LONGEST_TASK : fm_smaller(LONGEST_TASK, work / (TASKS_FOR_EACH_WORKER * workers));
    b->strip = fm_round_up(1 + (int64_t)(task_work / column_work), FM_PANEL);
    return fm_parallel_for(b->workspace->context, workers, fm_ceil_divide(b->columns, b->strip), task, b);
}

static void store_tile(void *state, const fm_kernel_tile *tile) {
    const batch *b = state;
    for (int64_t i = 0; i < tile->rows; i++)
        memcpy(b->matrix->cache.rows[b->positions[tile->first_row + i]] + tile->first_column,
               tile->values + i * FM_PANEL, FM_PANEL * sizeof(fm_real));
}

static void add_tile(void *state, const fm_kernel_tile *tile) {
    const batch *b = state;
    const fm_real *rows[FM_TILE_HEIGHT];
    for (int64_t i = 0; i < tile->rows; i++) rows[i] = tile->values + i * FM_PANEL;
    fm_compute()->add_weighted_rows(rows, b->weights + tile->first_row, tile->rows, 0, FM_PANEL,
                                    b->residuals + tile->first_column);
}

static fm_status evaluate_strip(void *state, int64_t strip, int worker) {
    const batch *b = state;
    fm_kernel_block block = {&b->rows,         &b->matrix->points,
                             strip * b->strip, fm_min(b->columns, (strip + 1) * b->strip),
                             b->positions,     b->residuals ? add_tile : store_tile,
                             .state = state};
    return fm_evaluate(b->matrix->evaluator, &block, &b->workspace->scratch[worker]);
}

static fm_status add_kept_strip(void *state, int64_t strip, int worker) {
    (void)worker;
    const batch *b = state;
    int64_t column = strip * b->strip, columns = fm_min(b->strip, fm_round_up(b->columns, FM_PANEL) - column);
    for (int64_t first = 0; first < b->count; first += FM_TILE_HEIGHT) {
        const fm_real *rows[FM_TILE_HEIGHT];
        int64_t count = fm_min(FM_TILE_HEIGHT, b->count - first);
        for (int64_t i = 0; i < count; i++) rows[i] = b->matrix->cache.rows[b->positions[first + i]];
        fm_compute()->add_weighted_rows(rows, b->weights + first, count, column, columns, b->residuals + column);
    }
    return FM_OK;
}

/* Adds the batch's rows to its residuals, or else stores them. */
static fm_status evaluate_batch(batch *b) {
    if (b->count == 0) return FM_OK;
    const matrix *m = b->matrix;
    fm_arena *arena = b->workspace->arena;
    fm_arena_mark mark = arena->top;
    b->rows = fm_points_select(m->evaluator, &m->points, b->positions, 0, b->count, arena);
    FM_TRY(fm_points_convert(m->evaluator, &b->rows, arena));
    FM_TRY(for_each_strip(b, m->evaluator->cost, evaluate_strip));
    arena->top = mark;
    return FM_OK;
}

static bool borrow_row(const matrix *m, int64_t position) {
    for (const struct lender *lender = m->lenders; lender < m->lenders + 2 && lender->matrix; lender++) {
        const fm_real *wider = lender->matrix->cache.rows[lender->positions[position]];
        if (!wider) continue;
        fm_real *row = m->cache.rows[position];
        for (int64_t j = 0; j < m->points.count; j++) row[j] = wider[lender->positions[j]];
        for (int64_t j = m->points.count; j < m->cache.stride; j++) row[j] = 0;
        return true;
    }
    return false;
}

static fm_status keep_rows(matrix *m, const int64_t *positions, int64_t count, const fm_workspace *workspace) {
    int64_t missing[FM_MAX_BLOCK], unborrowed = 0;
    for (int64_t i = 0, missed = fm_row_cache_admit(&m->cache, positions, count, missing); i < missed; i++)
        if (!borrow_row(m, missing[i])) missing[unborrowed++] = missing[i];
    return evaluate_batch(&(batch){m, workspace, missing, unborrowed, .columns = m->points.count});
}

static fm_status subtract(fm_kernel_rows *rows, const int64_t *positions, const double *changes, int64_t count,
                          int64_t columns, fm_workspace *workspace, double *residuals) {
    matrix *m = (matrix *)rows;
    int64_t size = (int64_t)fm_clamp(BATCH_BYTES / (1 + m->evaluator->row_bytes), 4 * FM_TILE_HEIGHT, MOST_BATCH_ROWS);
    if (m->cache.capacity && m->cache.capacity < count) size = fm_min(size, m->cache.capacity);
    size -= size % FM_TILE_HEIGHT;

    for (int64_t first = 0; first < count; first += size) {
        fm_real weights[MOST_BATCH_ROWS];
        batch b = {m,       workspace,          positions + first,     fm_min(size, count - first),
                   columns, .weights = weights, .residuals = residuals};
        for (int64_t i = 0; i < b.count; i++) weights[i] = (fm_real)-changes[first + i];
        if (m->cache.capacity) FM_TRY(keep_rows(m, b.positions, b.count, workspace));
        FM_TRY(m->cache.capacity ? for_each_strip(&b, READING_COST, add_kept_strip) : evaluate_batch(&b));
        FM_TRY(fm_poll(workspace->context));
    }
    return FM_OK;
}

static void find_lenders(matrix *child, const matrix *parent, const int64_t *positions, fm_arena *arena) {
    if (child->evaluator->cost < PICKING_COST) return;
    struct lender *lender = child->lenders;
    if (parent->cache.capacity) *lender++ = (struct lender){parent, positions};
    struct lender eldest = parent->lenders[parent->lenders[1].matrix != NULL];
    int64_t *in_eldest = eldest.matrix ? FM_TAKE(arena, int64_t, child->points.count) : NULL;
    if (!in_eldest) return;
    for (int64_t i = 0; i < child->points.count; i++) in_eldest[i] = eldest.positions[positions[i]];
    *lender = (struct lender){eldest.matrix, in_eldest};
}

static matrix select_rows(const matrix *parent, const int64_t *positions, int64_t count, fm_arena *arena) {
    matrix child = {parent->interface, parent->evaluator,
                    .points = fm_points_select(parent->evaluator, &parent->points, positions, 0, count, arena)};
    child.interface.count = count;
    find_lenders(&child, parent, positions, arena);
    return child;
}

/* The whole matrix on a few rows, in the workspace. */
static fm_status fill_square(const fm_kernel_rows *rows, const int64_t *positions, int64_t count,
                             const fm_workspace *workspace, matrix *square) {
    *square = select_rows((const matrix *)rows, positions, count, workspace->arena);
    square->cache = fm_row_cache_new(count, count, fm_round_up(count, FM_PANEL), workspace->arena);
    FM_TRY(fm_points_convert(square->evaluator, &square->points, workspace->arena));
    int64_t all[FM_MAX_BLOCK];
    for (int64_t i = 0; i < count; i++) all[i] = i;
    return keep_rows(square, all, count, workspace);
}

static fm_status solve_block(fm_kernel_rows *rows, const int64_t *positions, const fm_smo_block *block,
                             fm_workspace *workspace, int64_t *steps) {
    fm_workspace bookmark = fm_workspace_bookmark(workspace);
    matrix square;
    FM_TRY(fill_square(rows, positions, block->count, workspace, &square));
    *steps = fm_compute()->solve_block((const fm_real *const *)square.cache.rows, block);
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}

static fm_status copy_block(fm_kernel_rows *rows, const int64_t *positions, int64_t count, fm_workspace *workspace,
                            double *out) {
    fm_workspace bookmark = fm_workspace_bookmark(workspace);
    matrix square;
    FM_TRY(fill_square(rows, positions, count, workspace, &square));
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < count; j++) out[i * count + j] = square.cache.rows[i][j];
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}

/* Leaves at least as much for the narrower matrices that follow. */
static bool afford(fm_workspace *workspace, double bytes) {
    if (bytes > workspace->budget / 2) return false;
    workspace->budget -= bytes;
    return true;
}

static fm_status narrow(fm_kernel_rows *rows, const int64_t *positions, int64_t count, fm_workspace *workspace,
                        fm_kernel_rows **narrowed) {
    fm_arena *arena = workspace->arena;
    matrix *m = FM_TAKE(arena, matrix, 1);
    if (!m) return FM_NO_MEMORY;
    *m = select_rows((matrix *)rows, positions, count, arena);
    *narrowed = &m->interface;
    const fm_evaluator *evaluator = m->evaluator;

    if (!m->points.rows && afford(workspace, evaluator->row_bytes * (double)count))
        FM_TRY(fm_points_convert(evaluator, &m->points, arena));
    /* Sparse rows are spread into a panel sooner than a kept one is read. */
    double packed_bytes = (double)(evaluator->panel_size / FM_PANEL) * sizeof(fm_real);
    if (packed_bytes <= evaluator->row_bytes && afford(workspace, packed_bytes * (double)count))
        FM_TRY(fm_points_pack(evaluator, &m->points, arena));

    int64_t stride = fm_round_up(count, FM_PANEL);
    double row_bytes = (double)stride * sizeof(fm_real);
    int64_t capacity = (int64_t)fm_smaller((double)count, workspace->budget / 2 / row_bytes);
    if ((evaluator->cost >= WORTH_KEEPING || count <= SHORT_ROWS) && capacity >= fm_min(count, 4 * FM_TILE_HEIGHT)) {
        workspace->budget -= (double)capacity * row_bytes;
        m->cache = fm_row_cache_new(count, capacity, stride, arena);
    }
    return arena->failed ? FM_NO_MEMORY : FM_OK;
}

typedef struct {
    matrix *matrix;
    int64_t size;
    fm_arena *arenas;
    fm_row *kept;  /* NULL if the rows are only inspected */
    double *norms; /* [worker][leaf] */
} survey_job;

static fm_status survey_run(void *state, int64_t index, int worker) {
    const survey_job *job = state;
    matrix *m = job->matrix;
    fm_arena *arena = &job->arenas[worker];
    if (!job->kept) arena->top = (fm_arena_mark){0};
    int64_t first = index * job->size, count = fm_min(job->size, m->points.count - first);
    fm_points run = {m->points.samples, m->points.ids + first, .count = count};
    FM_TRY(fm_points_convert(m->evaluator, &run, arena));
    fm_largest_norms(m->evaluator, &run, 0, count, job->norms + worker * m->evaluator->leaf_count);
    for (int l = 0; l < m->evaluator->leaf_count; l++)
        for (int64_t i = 0; i < count; i++) {
            m->interface.remoteness[first + i] += run.rows[l * count + i].squared_norm;
            if (job->kept) job->kept[l * m->points.count + first + i] = run.rows[l * count + i];
        }
    return FM_OK;
}

static fm_status survey(fm_kernel_rows *rows, fm_workspace *workspace) {
    matrix *m = (matrix *)rows;
    int leaves = m->evaluator->leaf_count;
    double bytes = m->evaluator->row_bytes * (double)rows->count;
    double work = CONVERTING_COST * fm_matrix_stored(m->points.samples->sources);
    int workers = plan_workers(m, workspace, work);
    bool keep = afford(workspace, bytes);
    survey_job job = {
        .matrix = m,
        .size = fm_ceil_divide(rows->count, keep ? workers * (1 + (int64_t)(bytes / SURVEY_BYTES / workers / 2))
                                                 : 1 + (int64_t)(bytes / BATCH_BYTES)),
        .arenas = keep ? fm_arena_spawn(workspace->arena, workers) : workspace->scratch,
        .kept = keep ? FM_TAKE(workspace->arena, fm_row, leaves * rows->count) : NULL,
        .norms = FM_TAKE_ZEROED(workspace->arena, double, workers *leaves),
    };
    rows->remoteness = FM_TAKE_ZEROED(workspace->arena, double, rows->count);
    if (workspace->arena->failed) return FM_NO_MEMORY;
    FM_TRY(fm_parallel_for(workspace->context, workers, fm_ceil_divide(rows->count, job.size), survey_run, &job));

    for (int i = leaves; i < workers * leaves; i++)
        job.norms[i % leaves] = fm_larger(job.norms[i % leaves], job.norms[i]);
    rows->rounding = fm_estimate_rounding(m->evaluator, job.norms, job.norms);
    m->points.rows = job.kept;
    return FM_OK;
}

fm_status FM_TYPED(fm_kernel_rows_open)(const fm_kernel *kernel, const fm_samples *samples, const int64_t *ids,
                                        int64_t count, fm_arena *arena, fm_kernel_rows **rows) {
    matrix *m = FM_TAKE(arena, matrix, 1);
    fm_evaluator *evaluator = FM_TAKE(arena, fm_evaluator, 1);
    if (arena->failed) return FM_NO_MEMORY;
    *m = (matrix){.evaluator = evaluator, .points = {samples, ids, .count = count}};
    FM_TRY(fm_evaluator_open(evaluator, kernel, &m->points, arena));
    m->interface = (fm_kernel_rows){count,
                                    FM_EPSILON,
                                    survey,
                                    .narrow = narrow,
                                    .solve_block = solve_block,
                                    .copy_block = copy_block,
                                    .subtract = subtract};
    *rows = &m->interface;
    return FM_OK;
}
