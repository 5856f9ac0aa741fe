/* Each of many rows' nearest among a few centres, which may move. */
#include "neighbours/index.h"

enum { TASK_ROWS = 1024, TILE_VALUES = 6144, MOST_TILE_ROWS = 96, ROW_WORK = 200, BYTES_AHEAD = 2048 };

struct fm_assigner {
    fm_index frame;      /* whose points are the rows */
    float *rows, *sizes; /* prepared, if they are kept */
    float *margins;
    bool has_margins;

    const double *centres;
    int64_t count, stride, room;
    float *turned; /* [features][stride], negated, and then a row of what their sizes add to the bounds */
    float *centre_sizes, *own_drifts, *spare;
    fm_drifts drifts;
};

typedef struct {
    fm_context *context;
    fm_assigner *assigner;
    int32_t *labels;
    fm_arena *scratch;
} assigning;

/* One that is too large has an infinite size, and so is always measured. */
static fm_status prepare_rows(const fm_index *frame, int64_t first, int64_t count, float *rows, float *sizes,
                              fm_arena *arena) {
    const fm_compute_table *compute = fm_compute();
    const fm_matrix *X = &frame->points;
    int64_t features = X->columns;
    bool are_floats = fm_matrix_is_packed(X, FM_FLOAT32), are_doubles = fm_matrix_is_packed(X, FM_FLOAT64),
         lie_together = X->row_stride == features * X->value_stride;
    double *room = FM_TAKE(arena, double, features);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; i++, rows += features) {
        const void *start = fm_matrix_row_start(X, first + i);
        for (int64_t at = 0; at < features * X->value_stride && lie_together; at += FM_ALIGNMENT)
            __builtin_prefetch((const void *)((uintptr_t)start + (uintptr_t)(BYTES_AHEAD + at)));
        sizes[i] =
            (are_floats ? compute->convert_floats(start, frame->centre, frame->scale, features, rows)
                        : compute->convert_doubles(are_doubles ? start : fm_matrix_row_values(X, first + i, room),
                                                   frame->centre, frame->scale, features, rows)) /
            2;
        if (sizes[i] < FM_LARGEST_SIZE) continue;
        const double *values = fm_matrix_row_values(X, first + i, room);
        for (int64_t j = 0; j < features; j++)
            if (!isfinite(values[j])) return FM_NOT_FINITE;
        fm_clear(rows, features), sizes[i] = INFINITY;
    }
    return FM_OK;
}

static fm_status keep_rows(void *state, int64_t task, int worker) {
    const assigning *job = state;
    const fm_assigner *a = job->assigner;
    int64_t first = task * TASK_ROWS;
    job->scratch[worker].top = (fm_arena_mark){0};
    return prepare_rows(&a->frame, first, fm_min(TASK_ROWS, a->frame.points.rows - first),
                        a->rows + first * a->frame.points.columns, a->sizes + first, &job->scratch[worker]);
}

static fm_status for_each_task(fm_context *context, fm_assigner *a, int32_t *labels, double row_work, fm_task task) {
    fm_arena arena = {0};
    int workers = fm_plan_workers(context, (ROW_WORK + row_work) * (double)a->frame.points.rows);
    assigning job = {context, a, labels, workers > 1 ? fm_arena_spawn(&arena, workers) : &arena};
    fm_status status = arena.failed
                           ? FM_NO_MEMORY
                           : fm_deal_out(context, workers, fm_ceil_divide(a->frame.points.rows, TASK_ROWS), task, &job);
    fm_arena_free(&arena);
    return status;
}

fm_status fm_assigner_new(fm_context *context, const fm_matrix *X, int64_t most_centres, bool keeps_rows,
                          fm_assigner **out) {
    fm_arena first = {0};
    fm_assigner *a = *out = FM_TAKE(&first, fm_assigner, 1);
    if (!a) return FM_NO_MEMORY;
    *a = (fm_assigner){{first, *X, .metric = {.power = 2}, .scale = 1}, .room = fm_round_up(most_centres, FM_GROUPS)};
    fm_arena *arena = &a->frame.arena;
    a->turned = FM_TAKE(arena, float, (X->columns + 1) * a->room), a->spare = FM_TAKE(arena, float, X->columns);
    a->centre_sizes = FM_TAKE(arena, float, a->room), a->drifts.own = a->own_drifts = FM_TAKE(arena, float, a->room);
    if (keeps_rows) {
        a->rows = FM_TAKE(arena, float, X->rows * X->columns), a->sizes = FM_TAKE(arena, float, X->rows);
        a->margins = FM_TAKE(arena, float, X->rows *FM_GROUPS);
    }
    FM_TRY(fm_choose_frame(&a->frame));
    return keeps_rows ? for_each_task(context, a, NULL, 40 * (double)X->columns, keep_rows) : FM_OK;
}

void fm_assigner_free(fm_assigner *assigner) { fm_index_free(assigner ? &assigner->frame : NULL); }

static void add_drifts(fm_assigner *a, const double *squared_moves) {
    float longest[FM_GROUPS] = {0};
    for (int64_t j = 0; j < a->count; j++) {
        float move = (float)fm_smaller(FM_LARGEST_SIZE, sqrt(squared_moves[j]) * a->frame.scale);
        a->own_drifts[j] = nextafterf(a->own_drifts[j] + move * (1 + FLT_EPSILON), INFINITY);
        longest[j % FM_GROUPS] = fmaxf(move, longest[j % FM_GROUPS]);
        a->has_margins &=
            move < FM_LARGEST_SIZE / 2 && (move > 0 || a->frame.scale < 1e100); /* or its square may have underflowed */
    }
    for (int g = 0; g < FM_GROUPS; g++)
        a->drifts.groups[g] = nextafterf(a->drifts.groups[g] + longest[g] * (1 + FLT_EPSILON), INFINITY);
}

void fm_place_centres(fm_assigner *a, const double *centres, int64_t count, const double *squared_moves) {
    int64_t features = a->frame.points.columns;
    a->centres = centres, a->count = count, a->stride = fm_round_up(count, FM_GROUPS),
    a->has_margins &= squared_moves != NULL;
    if (a->has_margins) add_drifts(a, squared_moves);
    if (!a->has_margins) fm_clear(a->own_drifts, a->stride), fm_clear(a->drifts.groups, FM_GROUPS);
    fm_clear(a->turned, features * a->stride);
    for (int64_t j = 0; j < a->stride; j++) {
        double size = j < count ? fm_prepare_row(&a->frame, centres + j * features, a->spare) : INFINITY;
        bool fits = size < FM_LARGEST_SIZE;
        for (int64_t k = 0; k < features && fits; k++) a->turned[k * a->stride + j] = -a->spare[k];
        a->centre_sizes[j] = fits ? (float)size + 1e-25f : INFINITY; /* with room for underflow */
        a->turned[features * a->stride + j] = fits        ? (float)(size * (1 - a->frame.doubt))
                                              : j < count ? -INFINITY
                                                          : INFINITY;
    }
}

static void bound_keys(const fm_assigner *a, const float *const *rows, int64_t count, int64_t columns, float *out) {
    int64_t features = a->frame.points.columns;
    fm_compute()->multiply(&(fm_tile){rows, 1, a->turned, a->stride, out, a->stride, count, columns, features,
                                      .bias = a->turned + features * a->stride});
}

/* Among the centres that its bounds leave in the running. */
static int32_t measure_nearest(const fm_assigner *a, int64_t row, const float *bounds, float size, double *scratch) {
    double least = INFINITY, offset = size < INFINITY ? size * (1 - a->frame.doubt) : -INFINITY, limit = INFINITY;
    for (int64_t j = 0; j < a->count; j++)
        limit = fm_smaller(bounds[j] + 3 * a->frame.doubt * (size + a->centre_sizes[j]) + size, limit);
    int32_t nearest = 0;
    for (int32_t j = 0; j < a->count; j++) {
        if (bounds[j] + offset > limit) continue;
        double key = fm_exact_key(&a->frame, a->centres + j * a->frame.points.columns, row, scratch);
        if (key < least) least = key, nearest = j;
    }
    return nearest;
}

static fm_status assign_rows(void *state, int64_t task, int worker) {
    const assigning *job = state;
    const fm_assigner *a = job->assigner;
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    int64_t features = a->frame.points.columns, first = task * TASK_ROWS,
            count = fm_min(TASK_ROWS, a->frame.points.rows - first);
    int64_t height = fm_min(count, 6 * (int64_t)fm_clamp(TILE_VALUES / 6 / (double)a->stride, 1, MOST_TILE_ROWS / 6));
    float *tile = FM_TAKE(arena, float, height * a->stride),
          *fresh = FM_TAKE(arena, float, a->rows ? 0 : height * features), sizes[MOST_TILE_ROWS];
    double *scratch = FM_TAKE(arena, double, features);
    if (arena->failed) return FM_NO_MEMORY;
    int32_t places[TASK_ROWS], *labels = job->labels + first;
    float *margins = a->margins ? a->margins + first * FM_GROUPS : NULL;
    if (a->has_margins) count = fm_compute()->find_unsettled(margins, labels, count, &a->drifts, places);
    for (int32_t i = 0; i < count && !a->has_margins; i++) places[i] = i;
    for (int64_t done = 0; done < count; done += height) {
        int64_t rows = fm_min(height, count - done);
        const float *starts[MOST_TILE_ROWS];
        if (!a->rows) FM_TRY(prepare_rows(&a->frame, first + done, rows, fresh, sizes, arena));
        for (int64_t i = 0; i < rows; i++) {
            int64_t row = first + places[done + i];
            starts[i] = a->rows ? a->rows + row * features : fresh + i * features,
            sizes[i] = a->rows ? a->sizes[row] : sizes[i];
            for (int64_t k = 0; a->has_margins && k < fm_min(features, 128); k += 16)
                __builtin_prefetch(starts[i] + k, 0, 2);
        }
        bound_keys(a, starts, rows, a->stride, tile);
        fm_compute()->rank_centres(&(fm_ranking){tile, sizes, a->centre_sizes, rows, a->stride, (float)a->frame.doubt,
                                                 &a->drifts, places + done, labels, margins});
        for (int64_t i = 0; i < rows; i++)
            if (labels[places[done + i]] < 0)
                labels[places[done + i]] =
                    measure_nearest(a, first + places[done + i], tile + i * a->stride, sizes[i], scratch);
        FM_TRY(fm_poll(job->context));
    }
    return FM_OK;
}

fm_status fm_assign(fm_context *context, fm_assigner *a, int32_t *labels) {
    fm_status status =
        for_each_task(context, a, labels, (double)(a->frame.points.columns * (a->stride + 16)), assign_rows);
    a->has_margins = a->margins && status == FM_OK;
    return status;
}

fm_status fm_estimate_squares(const fm_assigner *a, int64_t first, int64_t count, fm_arena *arena, double *out) {
    enum { DOUBTS = 100 }; /* an estimate is good to one part in so many */
    int64_t features = a->frame.points.columns;
    float *tile = FM_TAKE(arena, float, count * a->stride);
    const float **starts = FM_TAKE(arena, const float *, count);
    double *scratch = FM_TAKE(arena, double, features), unit = 2 / a->frame.scale / a->frame.scale,
           doubt = a->frame.doubt;
    if (arena->failed) return FM_NO_MEMORY;
    bound_keys(a, fm_point_at(starts, a->rows + first * features, count, features), count,
               fm_round_up(a->count, FM_GROUPS / 2), tile);
    for (int64_t j = 0; j < a->count; j++)
        for (int64_t i = 0; i < count; i++) {
            double size = a->sizes[first + i], other = a->centre_sizes[j],
                   key = tile[i * a->stride + j] + size + doubt * other;
            if (!(key > DOUBTS * doubt * (size + other)))
                key = fm_exact_key(&a->frame, a->centres + j * features, first + i, scratch);
            out[j * count + i] = key * unit;
        }
    return FM_OK;
}
