/* The perceptron's rule and Widrow and Hoff's, a row at a time. Penalties are put off, so a step costs what its row
 * stores. */
#include "glm/glm.h"

enum { ROWS_AHEAD = 6, FETCHED_BYTES = 512, ROWS_BETWEEN_POLLS = 1024 };

typedef struct {
    fm_context *context;
    const fm_online_settings *settings;
    const fm_online_lesson *lesson;
    const int64_t *order;
    fm_online_unit *units;
    double *parameters;
    fm_arena *scratch;
} epoch;

/* The weights are `scale` times the values, once each has been shrunk by what it has not `paid` of what is `owed`. */
typedef struct {
    double *values, *paid, scale, owed;
    int64_t count;
} lazy_weights;

static void pay(lazy_weights *w, const int32_t *features, int64_t count) {
    for (int64_t k = 0; k < count && w->owed > 0; k++) {
        int64_t j = features ? features[k] : k;
        w->values[j] = copysign(fm_larger(0, fabs(w->values[j]) - (w->owed - w->paid[j])), w->values[j]);
        w->paid[j] = w->owed;
    }
}

static void settle(lazy_weights *w) {
    pay(w, NULL, w->count);
    for (int64_t j = 0; j < w->count; j++) w->values[j] *= w->scale, w->paid[j] = 0;
    w->scale = 1, w->owed = 0;
}

/* GCC would drop a call to it. */
static inline __attribute__((always_inline)) void fetch(const fm_online_lesson *lesson, int64_t row) {
    const char *start = fm_matrix_row_start(lesson->X, row);
    int64_t bytes = fm_min(FETCHED_BYTES, fm_matrix_row_length(lesson->X, row) * lesson->X->value_stride);
    for (int64_t at = 0; at < bytes + FM_ALIGNMENT - 1; at += FM_ALIGNMENT)
        __builtin_prefetch((const void *)((uintptr_t)start + (uintptr_t)at));
    __builtin_prefetch(lesson->labels + row), __builtin_prefetch(lesson->weights + row);
}

static fm_status teach(void *state, int64_t task, int worker) {
    const epoch *job = state;
    const fm_online_settings *settings = job->settings;
    const fm_online_lesson *lesson = job->lesson;
    const fm_matrix *X = lesson->X;
    const fm_compute_table *compute = fm_compute();
    fm_online_unit unit = job->units[task];
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    double *given = job->parameters + unit.output * (X->columns + 1);
    double intercept = given[X->columns], loss = 0, whole = 0;
    lazy_weights w = {FM_TAKE(arena, double, X->columns), FM_TAKE_ZEROED(arena, double, X->columns), 1, 0, X->columns};
    double *scratch = FM_TAKE(arena, double, X->columns);
    int32_t *features = fm_matrix_is_sparse(X) ? FM_TAKE(arena, int32_t, X->columns) : NULL;
    if (arena->failed) return FM_NO_MEMORY;
    memcpy(w.values, given, (size_t)X->columns * sizeof *given);
    for (int64_t k = 0; k < lesson->count; k++) {
        int64_t i = job->order[k];
        fetch(lesson, job->order[fm_min(k + ROWS_AHEAD, lesson->count - 1)]);
        fm_row row = {fm_matrix_row_values(X, i, scratch), features, .length = (int32_t)fm_matrix_row_length(X, i)};
        if (features) fm_matrix_row_columns(X, i, features);
        pay(&w, features, row.length);
        double y = lesson->labels[i] == unit.label ? 1 : -1,
               score = w.scale * compute->row_dot(&row, w.values, NULL) + intercept;
        if (!isfinite(score)) return fm_blame_rows(X, i, 1);
        double weight = lesson->weights[i], error = settings->is_perceptron ? y * (y * score <= 0) : y - score;
        double factor = y > 0 ? unit.own_factor : unit.others_factor,
               counted = weight * (settings->is_perceptron ? 1 : factor);
        whole += counted, loss += counted * (settings->is_perceptron ? -error * score : error * error / 2);
        if ((w.scale *= fm_larger(0, 1 - unit.rate * settings->l2)) < 1e-9) settle(&w);
        if (settings->l1 > 0) w.owed += unit.rate * settings->l1 / w.scale;
        if (error != 0) {
            double step = unit.rate * error * weight * factor;
            compute->row_add(&row, step / w.scale, w.values), intercept += step * settings->fits_intercept;
        }
        if (k % ROWS_BETWEEN_POLLS == ROWS_BETWEEN_POLLS - 1) FM_TRY(fm_poll(job->context));
    }
    settle(&w);
    memcpy(given, w.values, (size_t)X->columns * sizeof *given);
    given[X->columns] = intercept;
    job->units[task].loss = whole > 0 ? loss / whole : 0;
    return FM_OK;
}

fm_status fm_online_epoch(fm_context *context, const fm_online_settings *settings, const fm_online_lesson *lesson,
                          fm_online_unit *units, int64_t count, double *parameters) {
    fm_arena arena = {0};
    int workers = fm_plan_workers(context, 2 * FM_READING_WORK * fm_matrix_stored(lesson->X) * (double)count);
    int64_t *order = FM_TAKE(&arena, int64_t, lesson->count);
    epoch job = {context, settings, lesson, order, units, parameters, fm_arena_spawn(&arena, workers)};
    fm_status status = FM_NO_MEMORY;
    if (!arena.failed) {
        memcpy(order, lesson->rows, (size_t)lesson->count * sizeof *order);
        fm_random random = fm_random_stream(settings->seed, 0);
        if (settings->shuffles) fm_shuffle(&random, order, lesson->count);
        status = fm_parallel_for(context, workers, count, teach, &job);
    }
    fm_arena_free(&arena);
    return status;
}
