/* Ward's linkage from centroids: a merge costs their squared distance over the sum of the inverse sizes. */
#include "cluster/hierarchy.h"

typedef struct {
    fm_crowd crowd;
    double *inverse_sizes; /* by place */
} centroids;

static fm_status search(const void *state, const int64_t *ids, int64_t count, fm_arena *arena, fm_partner *partners) {
    const centroids *all = state;
    const fm_crowd *crowd = &all->crowd;
    double *points = FM_TAKE(arena, double, count * crowd->features), tile[FM_SEARCH_BATCH * FM_PANEL],
           own[FM_SEARCH_BATCH], least[FM_SEARCH_BATCH];
    if (!points) return FM_NO_MEMORY;
    const double *rows[FM_SEARCH_BATCH];
    int64_t places[FM_SEARCH_BATCH];
    for (int64_t i = 0; i < count; i++) {
        fm_read_point(crowd, places[i] = crowd->places[ids[i]], points + i * crowd->features);
        own[i] = all->inverse_sizes[places[i]], least[i] = DBL_MAX;
    }
    fm_point_at(rows, points, count, crowd->features);
    for (int64_t first = 0; first < crowd->count; first += FM_PANEL) {
        const double *others = all->inverse_sizes + first;
        fm_measure_panel(crowd, first / FM_PANEL, rows, count, tile, FM_PANEL);
        for (uint32_t left = fm_compute()->find_lesser_ratios(tile, count, own, others, least); left; left &= left - 1)
            for (int64_t i = __builtin_ctz(left), j = 0; j < FM_PANEL; j++) {
                double cost = tile[i * FM_PANEL + j] / (own[i] + others[j]);
                /* Of equals, the next by place, so that copies of a row pair off and do not all choose one. */
                bool is_tie_won = cost == least[i] && (first + j) == (places[i] ^ 1);
                if ((cost < least[i] || is_tie_won) && first + j != places[i])
                    least[i] = cost, partners[i].id = crowd->ids[first + j];
            }
    }
    for (int64_t i = 0; i < count; i++) partners[i].cost = least[i];
    return FM_OK;
}

static void merge(void *state, int64_t kept, int64_t gone) {
    centroids *all = state;
    fm_crowd *crowd = &all->crowd;
    int64_t here = crowd->places[kept], there = crowd->places[gone];
    double first = round(1 / all->inverse_sizes[here]), second = round(1 / all->inverse_sizes[there]),
           share = second / (first + second);
    double *centroid = fm_coordinates(crowd, here), *other = fm_coordinates(crowd, there);
    for (int64_t j = 0; j < crowd->features * FM_PANEL; j += FM_PANEL) centroid[j] += (other[j] - centroid[j]) * share;
    all->inverse_sizes[here] = 1 / (first + second);
    fm_remove_point(crowd, there);
    all->inverse_sizes[there] = all->inverse_sizes[crowd->count];
}

fm_status fm_link_by_ward(fm_context *context, const fm_matrix *X, fm_merge *merges) {
    fm_arena arena = {0};
    int64_t room = fm_round_up(X->rows, FM_PANEL);
    centroids all = {.inverse_sizes = FM_TAKE(&arena, double, room)};
    fm_status status = fm_gather_crowd(X, FM_EUCLIDEAN_ROWS, &arena, &all.crowd);
    for (int64_t place = 0; place < room && status == FM_OK; place++) all.inverse_sizes[place] = 1;
    if (status == FM_OK)
        status =
            fm_merge_partners(context, &(fm_space){&all, X->rows, 8 * (double)(X->columns + 4), search, merge}, merges);
    for (int64_t k = 0; k < X->rows - 1 && status == FM_OK; k++) merges[k].height = sqrt(2 * merges[k].height);
    fm_arena_free(&arena);
    return status;
}
