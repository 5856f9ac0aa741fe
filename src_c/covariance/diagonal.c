/* A kernel's value between each sample and itself. */
#include "covariance/covariance.h"

bool fm_is_stationary(const fm_kernel *kernel) {
    for (int t = 0; t < kernel->count; t++)
        if (kernel->terms[t].kind == FM_LEAF && kernel->terms[t].measure == FM_DOT) return false;
    return true;
}

static void keep_diagonal(void *state, const fm_kernel_tile *tile) {
    for (int64_t i = 0; i < tile->rows; i++) ((double *)state)[i] = tile->values[i * FM_PANEL + i];
}

fm_status fm_find_diagonal(const fm_evaluator *evaluator, const fm_points *points, bool noisy, double *out,
                           fm_arena *scratch) {
    int64_t count = fm_is_stationary(&evaluator->kernel) ? fm_min(1, points->count) : points->count, selves[FM_PANEL];
    for (int64_t i = 0; i < FM_PANEL; i++) selves[i] = i;
    fm_arena_mark mark = scratch->top;
    for (int64_t first = 0; first < count; first += FM_PANEL, scratch->top = mark) {
        fm_points run = fm_points_select(evaluator, points, NULL, first, fm_min(FM_PANEL, count - first), scratch);
        FM_TRY(fm_points_convert(evaluator, &run, scratch));
        fm_kernel_block block = {&run, &run, 0, run.count, noisy ? selves : NULL, keep_diagonal, .state = out + first};
        FM_TRY(fm_evaluate(evaluator, &block, scratch));
    }
    for (int64_t i = count; i < points->count; i++) out[i] = out[0];
    return FM_OK;
}

fm_status fm_gram_diagonal(const fm_kernel *kernel, const fm_samples *samples, bool noisy, double *out) {
    fm_arena arena = {0};
    fm_evaluator evaluator;
    fm_points points = fm_all_points(samples, &arena);
    fm_status status = fm_evaluator_open(&evaluator, kernel, &points, &arena);
    if (status == FM_OK) status = fm_find_diagonal(&evaluator, &points, noisy, out, &arena);
    fm_arena_free(&arena);
    return status;
}
