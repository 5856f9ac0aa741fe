/* Dense queries start at the panel that they fall in. Then they go together into each box that could hold a nearer
 * point. */
#include "neighbours/index.h"

enum {
    TILE_ROWS = 96,   /* whose bounds stay in the first-level cache */
    TILE_DEPTH = 256, /* and as much of a panel in the second */
    PANELS_BETWEEN_POLLS = 64,
};

typedef struct {
    const double *values;
    const float *prepared;
    double size;
    int64_t first_home, end_home; /* the panels that it has already seen */
    float panel_limit, box_limit; /* the greatest bounds that are worth a closer look */
} query;

typedef struct {
    fm_query_block block;
    query *queries;
    double *scratch;
    int64_t visits;
    float *bounds, limits[TILE_ROWS];
    const float *starts[TILE_ROWS];
    fm_marked_row marked[TILE_ROWS];
} search;

/* With room for underflow too. */
static float rounded_up(double limit) {
    return limit < FM_LARGEST_SIZE ? (float)(limit + fabs(limit) * FLT_EPSILON + 1e-30) : INFINITY;
}

static void set_limits(const fm_index *index, const fm_collector *collector, query *q) {
    double limit = q->size < FM_LARGEST_SIZE ? collector->limit * index->slack : INFINITY;
    q->panel_limit = rounded_up(limit - q->size * (!fm_is_manhattan(index) - index->doubt));
    q->box_limit = rounded_up(limit + 2 * index->doubt * (limit + q->size));
}

static fm_status read_query(fm_query_block block, int64_t i, query *q) {
    const fm_index *index = block.index;
    int64_t features = index->points.columns;
    double *room = FM_TAKE(block.arena, double, fm_matrix_is_packed(block.queries, FM_FLOAT64) ? 0 : features);
    float *prepared = FM_TAKE(block.arena, float, features);
    if (block.arena->failed) return FM_NO_MEMORY;
    *q = (query){.values = fm_matrix_row_values(block.queries, i, room), prepared};
    q->size = fm_prepare_row(index, q->values, prepared);
    set_limits(index, &block.collectors[i], q);
    if (q->size < FM_LARGEST_SIZE) return FM_OK;
    for (int64_t j = 0; j < features; j++)
        if (!isfinite(q->values[j])) return FM_NOT_FINITE;
    fm_clear(prepared, features);
    return FM_OK;
}

/* Of the keys between the search's `starts` and a panel's points, but for what the queries' sizes add. */
static void bound_keys(search *s, const float *panel, int64_t count) {
    const fm_index *index = s->block.index;
    int64_t features = index->points.columns, depth = fm_even_part(features, TILE_DEPTH);
    fm_tile tile = fm_panel_product(panel, count, s->bounds);
    tile.a = s->starts, tile.bias = panel + features * FM_PANEL;
    for (int64_t k = 0; k < features; k += depth, tile.accumulate = true) {
        tile.depth = fm_min(depth, features - k), tile.b = panel + k * FM_PANEL;
        if (count > FM_PANEL / 4 && !index->levels)
            tile.ahead = (fm_region){tile.b + tile.depth * FM_PANEL, depth * FM_PANEL * (int64_t)sizeof(float)};
        (fm_is_manhattan(index) ? fm_compute()->manhattan_distances : fm_compute()->multiply)(&tile);
        for (int64_t i = 0; i < count; i++) s->starts[i] += tile.depth;
    }
}

static uint64_t first_bits(int64_t count) { return count < FM_PANEL ? (UINT64_C(1) << count) - 1 : UINT64_MAX; }

static void meet_points(search *s, int64_t panel, const int32_t *numbers, int64_t count) {
    const fm_index *index = s->block.index;
    for (int64_t i = 0; i < count; i++)
        s->starts[i] = s->queries[numbers[i]].prepared, s->limits[i] = s->queries[numbers[i]].panel_limit;
    bound_keys(s, fm_panel_at(index, panel), count);
    uint64_t real = first_bits(index->points.rows - panel * FM_PANEL);
    for (fm_marked_row *m = s->marked, *end = m + fm_compute()->mark_at_most(s->bounds, count, s->limits, m); m < end;
         m++) {
        query *q = &s->queries[numbers[m->row]];
        fm_collector *collector = &s->block.collectors[numbers[m->row]];
        for (uint64_t left = m->columns & real; left; left &= left - 1) {
            int64_t j = __builtin_ctzll(left), point = panel * FM_PANEL + j;
            if (s->bounds[m->row * FM_PANEL + j] > q->panel_limit) continue;
            if (index->order) point = index->order[point];
            fm_collect(collector, fm_exact_key(index, q->values, point, s->scratch), point);
            set_limits(index, collector, q);
        }
    }
}

static fm_status enter_panel(search *s, int64_t panel, const int32_t *numbers, int64_t count) {
    for (int64_t first = 0; first < count; first += TILE_ROWS)
        meet_points(s, panel, numbers + first, fm_min(TILE_ROWS, count - first));
    return ++s->visits % PANELS_BETWEEN_POLLS ? FM_OK : fm_poll(s->block.context);
}

/* The boxes of one level that have this parent. */
static fm_status enter_boxes(search *s, int level, int64_t parent, const int32_t *numbers, int64_t count) {
    const fm_index *index = s->block.index;
    fm_arena_mark mark = s->block.arena->top;
    float *bounds = FM_TAKE(s->block.arena, float, count *FM_PANEL);
    int32_t *lists = FM_TAKE(s->block.arena, int32_t, count *FM_PANEL), lengths[FM_PANEL] = {0};
    if (s->block.arena->failed) return FM_NO_MEMORY;
    uint64_t real = first_bits(index->box_counts[level] - parent * FM_PANEL);
    for (int64_t i = 0; i < count; i++) {
        const query *q = &s->queries[numbers[i]];
        fm_compute()->box_distances(fm_boxes_at(index, level, parent), q->prepared, index->points.columns,
                                    fm_is_manhattan(index), bounds + i * FM_PANEL);
        if (!fm_compute()->mark_at_most(bounds + i * FM_PANEL, 1, &q->box_limit, s->marked)) continue;
        for (uint64_t left = s->marked->columns & real; left; left &= left - 1) {
            int j = __builtin_ctzll(left);
            lists[j * count + lengths[j]++] = (int32_t)i;
        }
    }
    for (int64_t j = 0, box = parent * FM_PANEL; j < FM_PANEL; j++, box++, lists += count) {
        int64_t kept = 0; /* limits will have fallen since */
        for (int64_t k = 0; k < lengths[j]; k++) {
            int64_t i = lists[k];
            const query *q = &s->queries[lists[kept] = numbers[i]];
            kept +=
                (bounds[i * FM_PANEL + j] <= q->box_limit) & (level > 0 || box < q->first_home || box >= q->end_home);
        }
        if (kept) FM_TRY(level ? enter_boxes(s, level - 1, box, lists, kept) : enter_panel(s, box, lists, kept));
    }
    s->block.arena->top = mark;
    return FM_OK;
}

/* Enough panels for the nearest of their points to give a useful limit. */
static fm_status start_at_home(search *s, int32_t number) {
    const fm_index *index = s->block.index;
    query *q = &s->queries[number];
    int64_t span = fm_power_of_two_below((double)s->block.collectors[number].found.count / 12),
            home = fm_home_panel(index, q->prepared);
    q->first_home = home - home % span, q->end_home = fm_min(q->first_home + span, *index->box_counts);
    for (int64_t k = 0; k < span; k++)
        if ((home ^ k) < q->end_home) FM_TRY(enter_panel(s, home ^ k, &number, 1));
    return FM_OK;
}

fm_status fm_search_panels(fm_query_block block) {
    const fm_index *index = block.index;
    int64_t count = block.queries->rows;
    search s = {block, FM_TAKE(block.arena, query, count), FM_TAKE(block.arena, double, index->points.columns),
                .bounds = FM_TAKE(block.arena, float, fm_min(count, TILE_ROWS) * FM_PANEL)};
    int32_t *numbers = FM_TAKE(block.arena, int32_t, count);
    if (block.arena->failed) return FM_NO_MEMORY;
    for (int32_t i = 0; i < count; i++) {
        FM_TRY(read_query(block, numbers[i] = i, &s.queries[i]));
        if (index->levels && block.collectors->is_counted) FM_TRY(start_at_home(&s, i));
    }
    if (index->levels) return enter_boxes(&s, index->levels - 1, 0, numbers, count);
    for (int64_t panel = 0; panel * FM_PANEL < index->points.rows; panel++)
        FM_TRY(enter_panel(&s, panel, numbers, count));
    return FM_OK;
}
