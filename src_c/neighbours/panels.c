/* Dense queries meet one panel of points after another. */
#include "neighbours/index.h"

enum { PARTIAL_SUMS = 4, PANELS_BETWEEN_POLLS = 64 };

typedef struct {
    const double *values;
    double offset; /* a bound on a key is this more than the tile's value */
} query;

static inline __attribute__((always_inline)) double add_up(bool is_manhattan, const double *a, const double *b,
                                                           int64_t count, double scale) {
    double sums[PARTIAL_SUMS] = {0};
    int64_t j = 0;
    for (; j + PARTIAL_SUMS <= count; j += PARTIAL_SUMS)
        for (int k = 0; k < PARTIAL_SUMS; k++) {
            double difference = (a[j + k] - b[j + k]) * scale;
            sums[k] += is_manhattan ? fabs(difference) : difference * difference;
        }
    for (; j < count; j++) {
        double difference = (a[j] - b[j]) * scale;
        *sums += is_manhattan ? fabs(difference) : difference * difference;
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

static double minkowski(const double *a, const double *b, int64_t count, double power) {
    double longest = 0, sum = 0;
    for (int64_t j = 0; j < count; j++) longest = fm_larger(longest, fabs(a[j] - b[j]));
    if (power == INFINITY || longest == 0) return longest;
    for (int64_t j = 0; j < count; j++) sum += pow(fabs(a[j] - b[j]) / longest, power);
    return longest * pow(sum, 1 / power);
}

static bool is_zero(const double *values, int64_t count) {
    while (count && values[count - 1] == 0) count--;
    return count == 0;
}

static double exact_key(const fm_index *index, const double *row, int64_t point, double *scratch) {
    const double *other = fm_matrix_row_values(&index->points, point, scratch);
    int64_t count = index->points.columns;
    if (fm_is_manhattan(index)) return add_up(true, row, other, count, index->scale);
    if (index->metric.is_cosine && (is_zero(row, count) || is_zero(other, count))) return 1;
    if (index->metric.power == 2) return add_up(false, row, other, count, index->scale) / 2;
    double distance = minkowski(row, other, count, index->metric.power) * index->scale;
    return distance * distance / 2;
}

/* Rounded up, and with room for underflow. */
static float tile_limit(const fm_index *index, const fm_collector *collector, query q) {
    double limit = collector->limit * index->slack - q.offset;
    return limit < FM_LARGEST_SIZE ? (float)(limit + fabs(limit) * FLT_EPSILON + 1e-30) : INFINITY;
}

static fm_status read_query(fm_query_block block, int64_t i, query *q, float *prepared) {
    const fm_index *index = block.index;
    int64_t features = index->points.columns;
    bool is_manhattan = fm_is_manhattan(index);
    double *room = FM_TAKE(block.arena, double, features);
    if (!room) return FM_NO_MEMORY;
    q->values = fm_matrix_row_values(block.queries, i, room);
    double size = fm_prepare_row(index, q->values, is_manhattan ? 1 : -1, prepared);
    q->offset = size * (!is_manhattan - index->doubt);
    if (size < FM_LARGEST_SIZE) return FM_OK;
    for (int64_t j = 0; j < features; j++)
        if (!isfinite(q->values[j])) return FM_NOT_FINITE;
    fm_clear(prepared, features), q->offset = -INFINITY; /* so that every point is measured */
    return FM_OK;
}

static void bound_keys(const fm_index *index, fm_tile *tile, int64_t first) {
    tile->b = fm_panel_at(index, first);
    const float *sizes = tile->b + tile->depth * FM_PANEL;
    if (!fm_is_manhattan(index)) {
        tile->bias = sizes, fm_compute()->multiply(tile);
        return;
    }
    fm_compute()->manhattan_distances(tile);
    for (int64_t i = 0; i < tile->rows; i++)
        for (int64_t j = 0; j < FM_PANEL; j++) tile->c[i * FM_PANEL + j] += sizes[j];
}

fm_status fm_search_panels(fm_query_block block) {
    const fm_index *index = block.index;
    int64_t count = block.queries->rows, features = index->points.columns, points = index->points.rows;
    query *queries = FM_TAKE(block.arena, query, count);
    float *prepared = FM_TAKE(block.arena, float, count *features), *limits = FM_TAKE(block.arena, float, count);
    const float **starts = FM_TAKE(block.arena, const float *, count);
    fm_marked_row *marked = FM_TAKE(block.arena, fm_marked_row, count);
    double *scratch = FM_TAKE(block.arena, double, features);
    fm_tile tile = fm_panel_product(NULL, count, FM_TAKE(block.arena, float, count *FM_PANEL));
    if (block.arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        FM_TRY(read_query(block, i, &queries[i], prepared + i * features));
        limits[i] = tile_limit(index, &block.collectors[i], queries[i]);
    }
    tile.a = fm_point_at(starts, prepared, count, features), tile.depth = features;
    for (int64_t first = 0; first < points; first += FM_PANEL) {
        bound_keys(index, &tile, first);
        uint64_t real = points - first < FM_PANEL ? (UINT64_C(1) << (points - first)) - 1 : UINT64_MAX;
        for (int64_t m = 0, end = fm_compute()->mark_at_most(tile.c, count, limits, marked); m < end; m++)
            for (uint64_t left = marked[m].columns & real, i = (uint64_t)marked[m].row; left; left &= left - 1) {
                int j = __builtin_ctzll(left);
                if (tile.c[i * FM_PANEL + j] > limits[i]) continue;
                fm_collect(&block.collectors[i], exact_key(index, queries[i].values, first + j, scratch), first + j);
                limits[i] = tile_limit(index, &block.collectors[i], queries[i]);
            }
        if ((first / FM_PANEL + 1) % PANELS_BETWEEN_POLLS == 0) FM_TRY(fm_poll(block.context));
    }
    return FM_OK;
}
