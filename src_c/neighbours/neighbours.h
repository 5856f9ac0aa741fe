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
    int64_t first_point; /* unless negative, the queries are the points from here on, and none is its own neighbour */
    const double *radii; /* one for each query in place of `radius`, or NULL */
} fm_search;

/* The queries are sparse if the points are. With no index, they are rows of distances, and sparse ones list all the
 * points that may be neighbours. A neighbour that is too far off to measure is an overflow. */
fm_status fm_find_neighbours(fm_context *context, const fm_index *index, const fm_matrix *queries,
                             const fm_search *search);

/* Finds the nearest of up to `most_centres` for each of X's dense rows. If it keeps them in float, it can skip those
 * that a move of the centres can't have changed. Free it even if this fails. */
typedef struct fm_assigner fm_assigner;
fm_status fm_assigner_new(fm_context *context, const fm_matrix *X, int64_t most_centres, bool keeps_rows,
                          fm_assigner **out);
void fm_assigner_free(fm_assigner *assigner);

/* The centres must stay as they are until the next call. Given their `squared_moves` since the last, the next labels
 * must start as the last. */
void fm_place_centres(fm_assigner *assigner, const double *centres, int64_t count, const double *squared_moves);
fm_status fm_assign(fm_context *context, fm_assigner *assigner, int32_t *labels);

/* Of some kept rows' distances from each centre, as out[centres][count], to about 1%. */
fm_status fm_estimate_squares(const fm_assigner *assigner, int64_t first, int64_t count, fm_arena *arena, double *out);

#endif
