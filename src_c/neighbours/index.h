/* The points, and a query's best so far. This folder is built for floats alone. */
#ifndef FM_NEIGHBOURS_INDEX_H
#define FM_NEIGHBOURS_INDEX_H

#include "compute/compute.h"
#include "neighbours/neighbours.h"

enum { FM_MOST_BOXED_FEATURES = 48, FM_MOST_LEVELS = 5 };

typedef struct {
    int32_t feature;
    float value;
} fm_cut;

/* Searches work on keys, which rise with distances: a distance times `scale`, and but for Manhattan's, half its square.
 */
struct fm_index {
    fm_arena arena;
    fm_matrix points, transposed;
    fm_metric metric;
    double scale; /* a power of two, which keeps keys far from overflow and underflow */
    double doubt; /* the most that rounding takes from a quick key, as a share of its two rows' sizes */
    double slack; /* the most times that a Euclidean key can exceed this metric's */
    double *centre, *sparse_sizes;
    /* Each has its points less the centre, and then a row of what their sizes add to their bounds. For products the
     * points are negated, once they have been boxed. */
    float *panels;

    /* With few features, near points share panels. Each panel has a box, as has each FM_PANEL of a level's boxes. */
    int levels;
    uint32_t *order; /* the point in each place */
    fm_cut *cuts;    /* that each panel's points are after, and those of the panel before are not */
    float *boxes[FM_MOST_LEVELS];
    int64_t box_counts[FM_MOST_LEVELS];
};

/* Products of rows that are no larger than this stay within a float. */
#define FM_LARGEST_SIZE 1e36

static inline float *fm_panel_at(const fm_index *index, int64_t panel) {
    return index->panels + panel * FM_PANEL * (index->points.columns + 1);
}

/* As [features][lows and highs][FM_PANEL]. */
static inline float *fm_boxes_at(const fm_index *index, int level, int64_t parent) {
    return index->boxes[level] + parent * FM_PANEL * 2 * index->points.columns;
}

static inline bool fm_is_manhattan(const fm_index *index) { return index->metric.power == 1; }

/* For dense points: the centre, the scale and the doubt. */
fm_status fm_choose_frame(fm_index *index);

/* Centres and scales a row, and returns its key from the centre, which is its size. */
double fm_prepare_row(const fm_index *index, const double *values, float *out);
double fm_exact_key(const fm_index *index, const double *row, int64_t point, double *scratch);

/* The rows are prepared. */
fm_status fm_order_points(fm_context *context, fm_index *index, const float *rows, fm_arena *scratch);
fm_status fm_box_points(fm_index *index);
int64_t fm_home_panel(const fm_index *index, const float *row);

typedef struct {
    fm_neighbourhood found; /* for a count, a heap with the farthest first */
    double limit;           /* no greater key can join */
    int64_t own;
    bool is_counted, failed;
} fm_collector;

void fm_collect(fm_collector *collector, double key, int64_t point);

/* Of one that is counted. It keeps its limit. */
static inline void fm_empty(fm_collector *collector) {
    for (int64_t k = 0; k < collector->found.count; k++)
        collector->found.items[k] = (fm_neighbour){INFINITY, INT64_MAX};
}

/* Each offers its queries every point that could join them. */
typedef struct {
    fm_context *context;
    const fm_index *index;
    const fm_matrix *queries;
    fm_collector *collectors;
    fm_arena *arena;
} fm_query_block;

fm_status fm_search_panels(fm_query_block block);
fm_status fm_search_postings(fm_query_block block);

#endif
