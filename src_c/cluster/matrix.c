/* Linkages from the whole square of distances. A merge writes only its own row: the others read their distance to a
 * newer cluster from that cluster's row when they next need it, which saves a cache miss for most. */
#include "cluster/hierarchy.h"

enum { BAND_ROWS = 24 };

/* Stands on the diagonal, and for what has gone. */
#define FAR (DBL_MAX / 2)

typedef struct {
    double *distances, *sizes;
    int64_t count, stride, merges;
    int64_t *seen;        /* how many merges each row has caught up with */
    int64_t *kept, *gone; /* by each merge */
    fm_linkage linkage;

    const fm_matrix *X;
    fm_separation separation;
    fm_crowd crowd;
    fm_arena *scratch;
} square;

static double *caught_up(const square *all, int64_t id) {
    double *row = all->distances + id * all->stride;
    for (int64_t m = all->seen[id]; m < all->merges; m++) {
        int64_t other = all->kept[m];
        row[all->gone[m]] = FAR;
        if (all->sizes[other] > 0) row[other] = all->distances[other * all->stride + id];
    }
    all->seen[id] = all->merges;
    return row;
}

static fm_status search(const void *state, const int64_t *ids, int64_t count, fm_arena *arena, fm_partner *partners) {
    (void)arena;
    const square *all = state;
    for (int64_t i = 0; i < count; i++) {
        double *row = caught_up(all, ids[i]), least = fm_compute()->keep_lesser(NULL, row, all->stride);
        int64_t id = ids[i] + 1 < all->count ? ids[i] + 1 : 0; /* so that copies of a row do not all choose one */
        while (row[id] != least) id = id + 1 < all->count ? id + 1 : 0;
        partners[i] = (fm_partner){least, id};
    }
    return FM_OK;
}

static void merge(void *state, int64_t kept, int64_t gone) {
    square *all = state;
    double *restrict row = caught_up(all, kept), share = all->sizes[gone] / (all->sizes[kept] + all->sizes[gone]);
    const double *other = caught_up(all, gone);
    for (int64_t j = 0; j < all->count && all->linkage == FM_SINGLE_LINKAGE; j++) row[j] = fm_smaller(row[j], other[j]);
    for (int64_t j = 0; j < all->count && all->linkage == FM_COMPLETE_LINKAGE; j++)
        row[j] = fm_larger(row[j], other[j]);
    for (int64_t j = 0; j < all->count && all->linkage == FM_AVERAGE_LINKAGE; j++)
        row[j] += (other[j] - row[j]) * share;
    row[kept] = row[gone] = FAR, all->sizes[kept] += all->sizes[gone], all->sizes[gone] = 0;
    all->kept[all->merges] = kept, all->gone[all->merges] = gone, all->seen[kept] = ++all->merges;
}

static fm_status fill_band(void *state, int64_t band, int worker) {
    const square *all = state;
    int64_t first = band * BAND_ROWS, count = fm_min(BAND_ROWS, all->count - first), features = all->crowd.features;
    all->scratch[worker].top = (fm_arena_mark){0};
    double *points = FM_TAKE(&all->scratch[worker], double, count *features),
           *out = all->distances + first * all->stride;
    if (!points) return FM_NO_MEMORY;
    const double *rows[BAND_ROWS];
    for (int64_t i = 0; i < count && features; i++) fm_read_point(&all->crowd, first + i, points + i * features);
    for (int64_t j = 0; j < all->count && features; j += FM_PANEL)
        fm_measure_panel(&all->crowd, j / FM_PANEL, fm_point_at(rows, points, count, features), count, out + j,
                         all->stride);
    for (int64_t i = first; i < first + count; i++, out += all->stride) {
        if (!features) fm_matrix_gather(all->X, i, NULL, all->count, out);
        for (int64_t j = 0; j < i && !features; j++) fm_matrix_gather(all->X, j, &i, 1, out + j);
        for (int64_t j = 0; j < all->count; j++) out[j] = fm_smaller(fm_as_distance(all->separation, out[j]), FAR);
        for (int64_t j = all->count; j < all->stride; j++) out[j] = INFINITY;
        out[i] = FAR;
    }
    return FM_OK;
}

fm_status fm_link_by_matrix(fm_context *context, const fm_matrix *X, fm_separation separation, fm_linkage linkage,
                            fm_merge *merges) {
    fm_arena arena = {0};
    int64_t count = X->rows, stride = fm_round_up(count, FM_PANEL);
    int workers = fm_plan_workers(context, (double)count * (double)count *
                                               (separation == FM_GIVEN_DISTANCES ? 100 : 60 + 4 * (double)X->columns));
    square all = {FM_TAKE(&arena, double, count *stride),
                  FM_TAKE(&arena, double, count),
                  count,
                  stride,
                  0,
                  FM_TAKE_ZEROED(&arena, int64_t, count),
                  FM_TAKE(&arena, int64_t, count),
                  FM_TAKE(&arena, int64_t, count),
                  linkage,
                  X,
                  separation,
                  .scratch = fm_arena_spawn(&arena, workers)};
    fm_status status = arena.failed                       ? FM_NO_MEMORY
                       : separation == FM_GIVEN_DISTANCES ? FM_OK
                                                          : fm_gather_crowd(X, separation, &arena, &all.crowd);
    for (int64_t id = 0; id < count && status == FM_OK; id++) all.sizes[id] = 1;
    if (status == FM_OK) status = fm_parallel_for(context, workers, fm_ceil_divide(count, BAND_ROWS), fill_band, &all);
    if (status == FM_OK) status = fm_merge_partners(context, &(fm_space){&all, count, 60, search, merge}, merges);
    fm_arena_free(&arena);
    return status;
}
