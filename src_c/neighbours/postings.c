/* A sparse query meets only the points that share a column with it. */
#include "neighbours/index.h"

typedef struct {
    const double *values;
    const int32_t *features;
    int64_t length;
    double *room;
    int32_t *feature_room;
} sparse_row;

static sparse_row take_row(int64_t columns, fm_arena *arena) {
    return (sparse_row){.feature_room = FM_TAKE(arena, int32_t, columns), .room = FM_TAKE(arena, double, columns)};
}

static void read_row(const fm_matrix *matrix, int64_t i, sparse_row *row) {
    row->values = fm_matrix_row_values(matrix, i, row->room), row->length = fm_matrix_row_length(matrix, i);
    row->features = matrix->long_indices
                        ? row->feature_room
                        : (const int32_t *)matrix->indices + fm_matrix_index(matrix, matrix->indptr, i);
    if (matrix->long_indices) fm_matrix_row_columns(matrix, i, row->feature_room);
}

static double half_squared_distance(const sparse_row *a, const sparse_row *b) {
    double sum = 0;
    for (int64_t i = 0, j = 0; i < a->length || j < b->length;) {
        int32_t first = i < a->length ? a->features[i] : INT32_MAX, second = j < b->length ? b->features[j] : INT32_MAX;
        double difference = (first <= second ? a->values[i++] : 0) - (second <= first ? b->values[j++] : 0);
        sum += difference * difference;
    }
    return sum / 2;
}

/* From each point's size, takes its product with the query. Returns the query's own size. */
static double bound_keys(const fm_index *index, const sparse_row *query, sparse_row *posting, double *bounds) {
    double size = 0;
    memcpy(bounds, index->sparse_sizes, (size_t)index->points.rows * sizeof *bounds);
    for (int64_t k = 0; k < query->length; k++) {
        double value = query->values[k];
        read_row(&index->transposed, query->features[k], posting);
        const int32_t *points = posting->features;
        const double *values = posting->values;
        _Pragma("GCC unroll 4") for (int64_t p = 0, length = posting->length; p < length; p++) bounds[points[p]] -=
            value * values[p];
        size += value * value / 2;
    }
    return size;
}

/* The bounds are so tight that the least of them, with their doubts put back, leave few points to measure. */
static void find_limit(const fm_index *index, const double *bounds, double size, fm_collector *collector) {
    double doubt = 4 * index->doubt, offset = size * (1 + doubt);
    for (int64_t point = 0; point < index->points.rows; point++) {
        if (bounds[point] + offset > collector->limit) continue;
        bool has_no_angle = index->metric.is_cosine && size * index->sparse_sizes[point] == 0;
        fm_collect(collector, has_no_angle ? 1 : bounds[point] + offset + doubt * index->sparse_sizes[point], point);
    }
    fm_empty(collector);
}

static fm_status why_not_finite(const sparse_row *row) {
    for (int64_t k = 0; k < row->length; k++)
        if (!isfinite(row->values[k])) return FM_NOT_FINITE;
    return FM_OVERFLOW;
}

fm_status fm_search_postings(fm_query_block block) {
    const fm_index *index = block.index;
    int64_t points = index->points.rows;
    sparse_row query = take_row(index->points.columns, block.arena),
               other = take_row(index->points.columns, block.arena), posting = take_row(points, block.arena);
    double *bounds = FM_TAKE(block.arena, double, points);
    if (block.arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < block.queries->rows; i++) {
        fm_collector *collector = &block.collectors[i];
        read_row(block.queries, i, &query);
        double size = bound_keys(index, &query, &posting, bounds), offset = size * (1 - index->doubt);
        if (!isfinite(size)) return why_not_finite(&query);
        if (collector->is_counted) find_limit(index, bounds, size, collector);
        for (int64_t point = 0; point < points; point++) {
            if (bounds[point] + offset > collector->limit) continue;
            read_row(&index->points, point, &other);
            bool has_no_angle = index->metric.is_cosine && size * index->sparse_sizes[point] == 0;
            fm_collect(collector, has_no_angle ? 1 : half_squared_distance(&query, &other), point);
        }
        FM_TRY(fm_poll(block.context));
    }
    return FM_OK;
}
