/* Networks that do not learn by back-propagation: maps, adaptive resonance, Hopfield's memory and cascades. All rows
 * are dense and finite. */
#ifndef FM_NEURONS_H
#define FM_NEURONS_H

#include "compute/compute.h"

/* Each goes from its first value to its last over the whole training. */
typedef struct {
    double first_rate, last_rate, first_radius, last_radius;
} fm_map_schedule;

/* The neighbourhood's standard deviation on the grid, when that share of the training is done. */
static inline double fm_map_radius(fm_map_schedule schedule, double done) {
    return schedule.last_radius + (schedule.first_radius - schedule.last_radius) * (1 - done) * (1 - done) * (1 - done);
}

/* The weights and the rows are compared as (value - centre) * scale, in single precision. */
typedef struct {
    double *weights;      /* [units][features] */
    const double *places; /* [units][2] */
    int64_t units;
    const double *centre;
    double scale;
    fm_map_schedule schedule;
    uint64_t seed;
    int64_t passes; /* becomes those that there was time for */
} fm_map;

/* Kohonen's rule, a row at a time, in a new order for each pass. */
fm_status fm_train_map(fm_context *context, const fm_matrix *X, fm_map *map);

typedef enum {
    FM_BINARY_ART,
    FM_FUZZY_ART,    /* a row is followed by its complement */
    FM_DISTANCE_ART, /* a row matches within a distance of 1 - vigilance */
} fm_art_kind;

/* A row is (its values - origin) * scales. */
typedef struct {
    fm_art_kind kind;
    const double *origin, *scales;
    double vigilance, choice, rate; /* a rate of 0 keeps each prototype at the mean of its rows */
    double *prototypes, *counts;    /* with room for so many, and their rows so far */
    int64_t count, room;
    double change; /* the most that a weight has moved */
} fm_art;

/* Stops before a row that needs a category beyond the room. `done` is how many rows it has learnt. */
fm_status fm_learn_categories(fm_context *context, const fm_matrix *X, fm_art *art, int64_t *labels, int64_t *done);

/* A row that no category matches well enough gets -1 - the number of the one that matches best. */
fm_status fm_find_categories(fm_context *context, const fm_matrix *X, const fm_art *art, int64_t *labels);

/* The weights are symmetric, with a zero diagonal. */
typedef struct {
    const double *weights;
    int64_t units, max_sweeps;
    double tolerance;   /* of a field, under which it turns nothing */
    int64_t hot_sweeps; /* come first, cooling from the temperature */
    double temperature;
    uint64_t seed;
} fm_hopfield;

/* Turns one unit at a time, until none is against its field. States are 1, -1, or 0 for unknown, and `fields` are their
 * products with the weights plus any biases. Counts those that have not settled. */
fm_status fm_settle_states(fm_context *context, const fm_hopfield *network, double *states, double *fields,
                           int64_t count, int64_t *unsettled);

/* A row of `values` is 1, the inputs, and each unit's value: tanh of its weights times all that comes before it. This
 * fills the columns from `first` on. `weights` has a row for each of those, with the same stride. */
fm_status fm_extend_cascade(fm_context *context, fm_grid values, const double *weights, int64_t first);

/* Each candidate climbs the sum, over the outputs, of the size of its value's product with the errors, less its
 * weights' squares times decay / 2. */
typedef struct {
    fm_grid values, errors;
    double *weights, *scores; /* [values][count] and [count] */
    int64_t count, epochs;
    double decay;
} fm_candidates;

fm_status fm_train_candidates(fm_context *context, const fm_candidates *pool);

#endif
