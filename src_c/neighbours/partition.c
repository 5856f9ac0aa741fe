/* Orders the points so that each panel's lie close together, and boxes them. */
#include "neighbours/index.h"

enum { SAMPLED_ROWS = 32, SPLITTING_WORK = 300 };

typedef struct {
    fm_index *index;
    const float *rows;
    uint64_t *entries, *spare; /* a value that sorts as an integer, and then a point */
    int64_t span;              /* in panels */
} splitting;

static int64_t widest_feature(const splitting *job, const uint64_t *entries, int64_t count) {
    int64_t features = job->index->points.columns, widest = 0;
    float sums[FM_MOST_BOXED_FEATURES] = {0}, spreads[FM_MOST_BOXED_FEATURES] = {0};
    for (int pass = 0; pass < 2; pass++)
        for (int64_t i = 0; i < SAMPLED_ROWS; i++) {
            const float *row = job->rows + (uint32_t)entries[i * count / SAMPLED_ROWS] * features;
            for (int64_t j = 0; j < features && pass == 0; j++) sums[j] += row[j];
            for (int64_t j = 0; j < features && pass == 1; j++) spreads[j] += fabsf(row[j] - sums[j] / SAMPLED_ROWS);
        }
    for (int64_t j = 1; j < features; j++) widest = spreads[j] > spreads[widest] ? j : widest;
    return widest;
}

/* Puts the `wanted` least first, and the next least after them. */
static void select_least(uint64_t *entries, int64_t count, int64_t wanted, uint64_t *spare) {
    for (fm_random random = {0}; count > 1;) {
        uint64_t some[3];
        for (int k = 0; k < 3; k++) some[k] = entries[fm_random_below(&random, count)];
        uint64_t pivot = (some[0] < some[1]) == (some[1] < some[2])   ? some[1]
                         : (some[1] < some[0]) == (some[0] < some[2]) ? some[0]
                                                                      : some[2];
        int64_t lows = 0, highs = 0;
        for (int64_t i = 0; i < count; i++) {
            uint64_t entry = entries[lows] = spare[highs] = entries[i];
            lows += entry < pivot;
            highs += entry > pivot;
        }
        entries[lows] = pivot, memcpy(entries + lows + 1, spare, (size_t)highs * sizeof *spare);
        if (lows == wanted) return;
        count = lows < wanted ? highs : lows;
        if (lows < wanted) entries += lows + 1, wanted -= lows + 1;
    }
}

static fm_status split_span(void *state, int64_t task, int worker) {
    (void)worker;
    const splitting *job = state;
    int64_t features = job->index->points.columns, first = task * job->span * FM_PANEL, half = job->span / 2 * FM_PANEL;
    int64_t count = fm_min(2 * half, job->index->points.rows - first);
    if (count <= half) return FM_OK;
    uint64_t *entries = job->entries + first;
    int64_t feature = widest_feature(job, entries, count);
    for (int64_t i = 0; i < count; i++) {
        uint32_t point = (uint32_t)entries[i], bits;
        memcpy(&bits, &job->rows[point * features + feature], sizeof bits);
        entries[i] = (uint64_t)(bits ^ (-(bits >> 31) | UINT32_C(1) << 31)) << 32 | point;
    }
    select_least(entries, count, half, job->spare + first);
    job->index->cuts[(first + half) / FM_PANEL] =
        (fm_cut){(int32_t)feature, job->rows[(uint32_t)entries[half] * features + feature]};
    return FM_OK;
}

fm_status fm_order_points(fm_context *context, fm_index *index, const float *rows, fm_arena *scratch) {
    int64_t points = index->points.rows, panels = fm_ceil_divide(points, FM_PANEL);
    splitting job = {index, rows, FM_TAKE(scratch, uint64_t, points), FM_TAKE(scratch, uint64_t, points),
                     2 * fm_power_of_two_below((double)panels)};
    index->cuts = FM_TAKE(&index->arena, fm_cut, panels), index->order = FM_TAKE(&index->arena, uint32_t, points);
    if (scratch->failed || index->arena.failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < points; i++) job.entries[i] = (uint64_t)i;
    int workers = fm_plan_workers(context, SPLITTING_WORK * (double)points);
    for (; job.span > 1; job.span /= 2)
        FM_TRY(fm_parallel_for(context, workers, fm_ceil_divide(panels, job.span), split_span, &job));
    for (int64_t i = 0; i < points; i++) index->order[i] = (uint32_t)job.entries[i];
    return FM_OK;
}

int64_t fm_home_panel(const fm_index *index, const float *row) {
    int64_t panels = fm_ceil_divide(index->points.rows, FM_PANEL), home = 0;
    for (int64_t half = fm_power_of_two_below((double)panels); half; half /= 2)
        if (home + half < panels)
            home += row[index->cuts[home + half].feature] >= index->cuts[home + half].value ? half : 0;
    return home;
}

static void enclose(const float *lows, const float *highs, int64_t count, float *low, float *high) {
    float least = INFINITY, most = -INFINITY;
    for (int64_t i = 0; i < count; i++)
        least = lows[i] < least ? lows[i] : least, most = highs[i] > most ? highs[i] : most;
    *low = least, *high = most;
}

fm_status fm_box_points(fm_index *index) {
    int64_t features = index->points.columns;
    for (int64_t below = index->points.rows; below > FM_PANEL; below = fm_ceil_divide(below, FM_PANEL)) {
        int level = index->levels++;
        int64_t count = index->box_counts[level] = fm_ceil_divide(below, FM_PANEL);
        index->boxes[level] = FM_TAKE_ZEROED(&index->arena, float, fm_round_up(count, FM_PANEL) * 2 * features);
        if (index->arena.failed) return FM_NO_MEMORY;
        for (int64_t box = 0; box < count; box++) {
            int64_t inside = fm_min(FM_PANEL, below - box * FM_PANEL);
            const float *parts = level ? fm_boxes_at(index, level - 1, box) : fm_panel_at(index, box);
            float *out = fm_boxes_at(index, level, box / FM_PANEL) + box % FM_PANEL, least_size = 0, unused;
            if (!level) enclose(parts + features * FM_PANEL, parts, inside, &least_size, &unused);
            for (int64_t j = 0; j < features; j++, out += 2 * FM_PANEL) {
                const float *lows = parts + (level ? 2 * j : j) * FM_PANEL;
                enclose(lows, level ? lows + FM_PANEL : lows, inside, out, out + FM_PANEL);
                if (least_size == -INFINITY) out[0] = -INFINITY, out[FM_PANEL] = INFINITY;
            }
        }
    }
    return FM_OK;
}
