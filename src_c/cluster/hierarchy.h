/* What the linkages share. Until the merges are put in order, each names a row from each of its two clusters. */
#ifndef FM_HIERARCHY_H
#define FM_HIERARCHY_H

#include "cluster/cluster.h"
#include "compute/compute.h"

/* Points in panels, which stay full as points leave. The places beyond the last are infinitely far away. */
typedef struct {
    double *panels;
    int64_t features, count;
    int64_t *ids, *places; /* the point in each place, and each point's place */
    bool is_manhattan;
} fm_crowd;

fm_status fm_gather_crowd(const fm_matrix *X, fm_separation separation, fm_arena *arena, fm_crowd *out);

static inline double *fm_coordinates(const fm_crowd *crowd, int64_t place) {
    return crowd->panels + place / FM_PANEL * FM_PANEL * crowd->features + place % FM_PANEL;
}

void fm_read_point(const fm_crowd *crowd, int64_t place, double *out);

/* The last point takes its place. */
void fm_remove_point(fm_crowd *crowd, int64_t place);

/* Squared or Manhattan distances, as out[count][stride]. */
void fm_measure_panel(const fm_crowd *crowd, int64_t panel, const double *const *rows, int64_t count, double *out,
                      int64_t stride);

static inline double fm_as_distance(fm_separation separation, double measured) {
    return separation == FM_EUCLIDEAN_ROWS      ? sqrt(measured)
           : separation == FM_HALF_SQUARED_ROWS ? measured / 2
                                                : measured;
}

typedef struct {
    double cost;
    int64_t id;
} fm_partner;

enum { FM_SEARCH_BATCH = 24 };

/* Clusters whose merging brings none nearer to any other. A cluster's id is that of one of its rows. */
typedef struct {
    void *state;
    int64_t count;
    double search_work; /* for each pair */
    /* The cheapest partners of up to FM_SEARCH_BATCH. Any number of threads may search at once. */
    fm_status (*search)(const void *state, const int64_t *ids, int64_t count, fm_arena *arena, fm_partner *partners);
    void (*merge)(void *state, int64_t kept, int64_t gone);
} fm_space;

/* Merges clusters that are each other's partners, until one is left. The heights are the costs. */
fm_status fm_merge_partners(fm_context *context, const fm_space *space, fm_merge *merges);

fm_status fm_link_by_ward(fm_context *context, const fm_matrix *X, fm_merge *merges);
fm_status fm_link_by_spanning(fm_context *context, const fm_matrix *X, fm_separation separation, fm_merge *merges);
fm_status fm_link_by_matrix(fm_context *context, const fm_matrix *X, fm_separation separation, fm_linkage linkage,
                            fm_merge *merges);

#endif
