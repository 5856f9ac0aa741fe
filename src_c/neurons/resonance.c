/* Adaptive resonance. Trying categories in order of choice until one matches is the same as taking the best choice of
 * those that match. The overlap, the sum of min(x, w), is (|x| + |w| - their Manhattan distance) / 2. */
#include <math.h>

#include "neurons/neurons.h"

enum { BLOCK_ROWS = 8, TASK_WORK = 1 << 20 };

static const double ROUNDING = 1e-12;

typedef struct {
    const fm_art *art;
    const fm_matrix *X;
    int64_t width, task_rows;
    double *panels, *sizes;
    double *rows; /* for each worker */
    int64_t *labels;
} field;

static double sum_of(const double *values, int64_t count) { return fm_compute()->moments(values, count, 0).sum; }

static void place_prototype(const field *f, int64_t category) {
    const double *own = f->art->prototypes + category * f->width;
    double *column = f->panels + category / FM_PANEL * FM_PANEL * f->width + category % FM_PANEL;
    for (int64_t k = 0; k < f->width; k++) column[k * FM_PANEL] = own[k];
    f->sizes[category] = sum_of(own, f->width);
}

static field open_field(const fm_art *art, const fm_matrix *X, int workers, fm_arena *arena) {
    int64_t width = X->columns * (art->kind == FM_FUZZY_ART ? 2 : 1), room = fm_round_up(art->room, FM_PANEL);
    field f = {art,
               X,
               width,
               fm_round_up(1 + TASK_WORK / (room * width), BLOCK_ROWS),
               FM_TAKE_ZEROED(arena, double, room *width),
               FM_TAKE(arena, double, room),
               .rows = FM_TAKE(arena, double, workers * BLOCK_ROWS * width)};
    for (int64_t category = 0; category < art->count && !arena->failed; category++) place_prototype(&f, category);
    return f;
}

static void encode(const field *f, int64_t row, double *out) {
    int64_t features = f->X->columns;
    fm_matrix_gather(f->X, row, NULL, features, out);
    for (int64_t k = 0; k < features; k++) out[k] = (out[k] - f->art->origin[k]) * f->art->scales[k];
    for (int64_t k = features; k < f->width; k++) out[k] = 1 - out[k - features];
}

typedef struct {
    double size, choice, match;
    int64_t chosen, nearest;
} verdict;

static void judge(const field *f, const double *distances, int64_t first, verdict *v) {
    const fm_art *art = f->art;
    for (int64_t j = first; j < fm_min(art->count, first + FM_PANEL); j++) {
        double match = -distances[j - first], least = -(1 - art->vigilance) * (1 - art->vigilance), choice = match;
        if (art->kind != FM_DISTANCE_ART) {
            /* A row of zeros would erase a category, so it matches only its own kind. */
            match = v->size > 0 ? (v->size + f->sizes[j] + match) / 2 : match,
            least = (art->vigilance - ROUNDING) * v->size;
            choice = match < least ? 0 : match / (art->choice + f->sizes[j]);
        }
        if (match > v->match) v->match = match, v->nearest = j;
        if (match >= least && choice > v->choice) v->choice = choice, v->chosen = j;
    }
}

static void choose(const field *f, double *rows, int64_t first, int64_t count, int64_t *labels) {
    const double *starts[BLOCK_ROWS];
    double distances[BLOCK_ROWS * FM_PANEL];
    verdict verdicts[BLOCK_ROWS];
    for (int64_t i = 0; i < count; i++) {
        encode(f, first + i, rows + i * f->width), starts[i] = rows + i * f->width;
        verdicts[i] = (verdict){sum_of(starts[i], f->width), -INFINITY, -INFINITY, -1, 0};
    }
    for (int64_t category = 0; category < f->art->count; category += FM_PANEL) {
        fm_tile tile = fm_panel_product(f->panels + category * f->width, count, distances);
        tile.a = starts, tile.depth = f->width;
        (f->art->kind == FM_DISTANCE_ART ? fm_compute()->squared_distances : fm_compute()->manhattan_distances)(&tile);
        for (int64_t i = 0; i < count; i++) judge(f, distances + i * FM_PANEL, category, &verdicts[i]);
    }
    for (int64_t i = 0; i < count; i++)
        labels[i] = verdicts[i].chosen < 0 ? -1 - verdicts[i].nearest : verdicts[i].chosen;
}

static void learn(const field *f, fm_art *art, int64_t category) {
    double *own = art->prototypes + category * f->width;
    if (category == art->count) memcpy(own, f->rows, (size_t)f->width * sizeof *own), art->counts[art->count++] = 0;
    art->counts[category]++;
    for (int64_t k = 0; k < f->width; k++) {
        double aim = art->kind == FM_DISTANCE_ART ? f->rows[k] : fm_smaller(f->rows[k], own[k]);
        double move = (aim - own[k]) * (art->rate > 0 ? art->rate : 1 / art->counts[category]);
        own[k] = art->rate == 1 ? aim : own[k] + move, art->change = fm_larger(art->change, fabs(move));
    }
    place_prototype(f, category);
}

fm_status fm_learn_categories(fm_context *context, const fm_matrix *X, fm_art *art, int64_t *labels, int64_t *done) {
    fm_arena arena = {0};
    field f = open_field(art, X, 1, &arena);
    fm_status status = arena.failed ? FM_NO_MEMORY : FM_OK;
    for (*done = 0; *done < X->rows && status == FM_OK; ++*done) {
        int64_t *label = labels + *done;
        choose(&f, f.rows, *done, 1, label);
        if (*label < 0 && (*label = art->count) == art->room) break;
        learn(&f, art, *label);
        if ((*done + 1) % f.task_rows == 0) status = fm_poll(context);
    }
    fm_arena_free(&arena);
    return status;
}

static fm_status find_run(void *state, int64_t task, int worker) {
    const field *f = state;
    for (int64_t first = task * f->task_rows, end = fm_min(f->X->rows, first + f->task_rows); first < end;
         first += BLOCK_ROWS)
        choose(f, f->rows + worker * BLOCK_ROWS * f->width, first, fm_min(BLOCK_ROWS, end - first), f->labels + first);
    return FM_OK;
}

fm_status fm_find_categories(fm_context *context, const fm_matrix *X, const fm_art *art, int64_t *labels) {
    fm_arena arena = {0};
    int workers = fm_plan_workers(context, 8 * (double)X->rows * (double)((art->count + FM_PANEL) * (X->columns + 8)));
    field f = open_field(art, X, workers, &arena);
    f.labels = labels;
    fm_status status = arena.failed
                           ? FM_NO_MEMORY
                           : fm_parallel_for(context, workers, fm_ceil_divide(X->rows, f.task_rows), find_run, &f);
    fm_arena_free(&arena);
    return status;
}
