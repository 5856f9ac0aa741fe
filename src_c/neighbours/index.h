/* The points, and a query's best so far. This folder is built for floats alone. */
#ifndef FM_NEIGHBOURS_INDEX_H
#define FM_NEIGHBOURS_INDEX_H

#include "compute/compute.h"
#include "neighbours/neighbours.h"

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
    float *panels; /* each has its points less the centre, and then a row of what their sizes add to their bounds */
};

/* Products of rows that are no larger than this stay within a float. */
#define FM_LARGEST_SIZE 1e36

static inline float *fm_panel_at(const fm_index *index, int64_t first) {
    return index->panels + first * (index->points.columns + 1);
}

static inline bool fm_is_manhattan(const fm_index *index) { return index->metric.power == 1; }

/* Makes a row ready for the panels, times `sign`, and returns its key from the centre. */
double fm_prepare_row(const fm_index *index, const double *values, double sign, float *out);

typedef struct {
    fm_neighbourhood found; /* for a count, a heap with the farthest first */
    double limit;           /* no greater key can join */
    int64_t own;
    bool is_counted, failed;
} fm_collector;

void fm_collect(fm_collector *collector, double key, int64_t point);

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
