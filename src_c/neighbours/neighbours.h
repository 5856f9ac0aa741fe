/* Exact neighbour searches. Quick products give a bound that rules out most points, and the rest are measured from
 * their differences in double precision. Of points at one distance, the earliest comes first. */
#ifndef FM_NEIGHBOURS_H
#define FM_NEIGHBOURS_H

#include "runtime/runtime.h"

typedef struct {
    double power;   /* Minkowski's, from 1 to infinity */
    bool is_cosine; /* the power is then 2, and every row has length 1 or 0 */
} fm_metric;

typedef struct fm_index fm_index;

/* The points are finite, and outlive it. Sparse ones come with their transpose, and only the power 2. Free the
 * index even if this fails. */
fm_status fm_index_new(fm_context *context, const fm_matrix *points, const fm_matrix *transposed, fm_metric metric,
                       fm_index **out);
void fm_index_free(fm_index *index);

typedef struct {
    double distance;
    int64_t point;
} fm_neighbour;

typedef struct {
    fm_neighbour *items;
    int64_t count, room;
} fm_neighbourhood;

/* For each query, either its `count` nearest in order, with -1 for any that it lacks; or if that is 0, all that are
 * within the radius. `within` starts as zeros, and the caller frees the items even on failure. */
typedef struct {
    int64_t count;
    double *distances;
    int64_t *points;
    double radius;
    fm_neighbourhood *within;
    int64_t
        first_point; /* unless negative, the queries are the points from this one on, and none is its own neighbour */
} fm_search;

/* The queries are sparse if the points are. With no index, they are rows of distances, and sparse ones list all the
 * points that may be neighbours. */
fm_status fm_find_neighbours(fm_context *context, const fm_index *index, const fm_matrix *queries,
                             const fm_search *search);

#endif
