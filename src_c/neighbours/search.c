/* Shares out the queries, and keeps what each finds. */
#include <stdlib.h>

#include "neighbours/index.h"

enum {
    BLOCK_ROWS = 384,    /* enough for each box to be met by several */
    MOST_KEPT = 1 << 16, /* neighbours of a block */
    PAIR_WORK = 6,       /* besides the product, in multiply-adds */
    QUERY_WORK = 20000,
};

static bool is_farther(fm_neighbour a, fm_neighbour b) {
    return (a.distance > b.distance) | ((a.distance == b.distance) & (a.point > b.point));
}

/* Puts it in place of the farthest. */
static void sink(fm_neighbour *heap, int64_t count, fm_neighbour item) {
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_farther(heap[child + 1], heap[child]);
        if (!is_farther(heap[child], item)) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static bool make_room(fm_neighbourhood *found) {
    int64_t room = 8 + 2 * found->room;
    fm_neighbour *items = realloc(found->items, (size_t)room * sizeof *items);
    if (items) found->items = items, found->room = room;
    return items;
}

void fm_collect(fm_collector *collector, double key, int64_t point) {
    fm_neighbourhood *found = &collector->found;
    fm_neighbour item = {key, point};
    if (!(key <= collector->limit) || point == collector->own) return;
    if (collector->is_counted) {
        if (is_farther(*found->items, item)) sink(found->items, found->count, item);
        collector->limit = fm_smaller(collector->limit, found->items->distance);
    } else if (found->count < found->room || !(collector->failed |= !make_room(found))) {
        found->items[found->count++] = item;
    }
}

static fm_status search_distances(fm_query_block block) {
    const fm_matrix *rows = block.queries;
    double *room = FM_TAKE(block.arena, double, rows->columns);
    int32_t *points = fm_matrix_is_sparse(rows) ? FM_TAKE(block.arena, int32_t, rows->columns) : NULL;
    if (block.arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < rows->rows; i++) {
        const double *distances = fm_matrix_row_values(rows, i, room);
        if (points) fm_matrix_row_columns(rows, i, points);
        for (int64_t k = 0, length = fm_matrix_row_length(rows, i); k < length; k++)
            if (distances[k] <= block.collectors[i].limit)
                fm_collect(&block.collectors[i], distances[k], points ? points[k] : k);
    }
    return FM_OK;
}

static bool has_squared_keys(const fm_index *index) { return !fm_is_manhattan(index) && !index->metric.is_cosine; }

static double distance_of(const fm_index *index, double key) {
    return !index ? key : (has_squared_keys(index) ? sqrt(2 * key) : key) / index->scale;
}

/* A little over, because the radius is tested on the distance that is reported. */
static double key_of(const fm_index *index, double distance) {
    double scaled = index ? distance * index->scale : distance;
    return (index && has_squared_keys(index) ? scaled * scaled / 2 : scaled) * (1 + 8 * DBL_EPSILON);
}

typedef struct {
    fm_context *context;
    const fm_index *index;
    const fm_matrix *queries;
    const fm_search *search;
    int64_t block_rows;
    fm_arena *scratch;
} searching;

static double radius_of(const fm_search *search, int64_t query) {
    return search->radii ? search->radii[query] : search->radius;
}

/* Returns whether all its distances are finite. */
static bool report(const searching *job, int64_t query, fm_neighbourhood found) {
    const fm_search *search = job->search;
    for (int64_t left = search->count; left > 0; left--) {
        search->distances[query * search->count + left - 1] = distance_of(job->index, found.items->distance);
        search->points[query * search->count + left - 1] = found.items->point == INT64_MAX ? -1 : found.items->point;
        sink(found.items, left - 1, found.items[left - 1]);
    }
    if (search->count) return search->distances[(query + 1) * search->count - 1] < INFINITY;
    int64_t kept = 0;
    double radius = radius_of(search, query), farthest = 0;
    for (int64_t k = 0; k < found.count; k++) {
        found.items[kept] = (fm_neighbour){distance_of(job->index, found.items[k].distance), found.items[k].point};
        farthest = fm_larger(farthest, found.items[kept].distance);
        kept += found.items[kept].distance <= radius;
    }
    found.count = kept, search->within[query] = found;
    return farthest < INFINITY;
}

static fm_status search_block(void *state, int64_t task, int worker) {
    const searching *job = state;
    const fm_search *search = job->search;
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    int64_t first = task * job->block_rows, wanted = search->count;
    fm_matrix rows = fm_matrix_rows(job->queries, first, fm_min(job->block_rows, job->queries->rows - first));
    fm_query_block block = {job->context, job->index, &rows, FM_TAKE(arena, fm_collector, rows.rows), arena};
    fm_neighbour *heaps = FM_TAKE(arena, fm_neighbour, rows.rows * wanted);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < rows.rows; i++)
        block.collectors[i] = (fm_collector){{wanted ? heaps + i * wanted : NULL, wanted, wanted},
                                             wanted ? INFINITY : key_of(job->index, radius_of(search, first + i)),
                                             search->first_point < 0 ? -1 : search->first_point + first + i,
                                             .is_counted = wanted};
    for (int64_t i = 0; i < rows.rows; i++) fm_empty(&block.collectors[i]);
    fm_status status = (!job->index          ? search_distances
                        : job->index->panels ? fm_search_panels
                                             : fm_search_postings)(block);
    for (int64_t i = 0; i < rows.rows; i++) {
        if (!report(job, first + i, block.collectors[i].found) && job->index && status == FM_OK) status = FM_OVERFLOW;
        if (block.collectors[i].failed) status = FM_NO_MEMORY;
    }
    return status;
}

fm_status fm_find_neighbours(fm_context *context, const fm_index *index, const fm_matrix *queries,
                             const fm_search *search) {
    if (queries->rows == 0) return FM_OK;
    double work = index ? fm_matrix_stored(&index->points) + PAIR_WORK * (double)index->points.rows
                        : 4 * PAIR_WORK * (double)queries->columns;
    int workers = fm_plan_workers(context, (work + QUERY_WORK) * (double)queries->rows);
    int64_t most = (int64_t)fm_clamp(MOST_KEPT / (double)(1 + search->count), 1,
                                     index && index->levels ? BLOCK_ROWS : BLOCK_ROWS / 4);
    fm_arena arena = {0};
    searching job = {context,
                     index,
                     queries,
                     search,
                     fm_ceil_divide(queries->rows, fm_round_up(fm_ceil_divide(queries->rows, most), workers)),
                     workers > 1 ? fm_arena_spawn(&arena, workers) : &arena};
    fm_status status = arena.failed ? FM_NO_MEMORY
                                    : fm_parallel_for(context, workers, fm_ceil_divide(queries->rows, job.block_rows),
                                                      search_block, &job);
    fm_arena_free(&arena);
    return status;
}
