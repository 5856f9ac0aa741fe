/* Histograms of a tree node's rows, for a group of features at once: each has a lane. Only built for doubles. */
#ifndef FM_HISTOGRAMS_H
#define FM_HISTOGRAMS_H

#include "runtime/runtime.h"

enum { FM_GROUP = 8 };

/* The second side's weight is a difference, and so is never taken as less than this share. */
#define FM_LEAST_SHARE 1e-13

typedef struct {
    double weight;
    union {
        double moment; /* its weight, times its value's distance from the node's mean */
        int64_t label;
    };
} fm_sample;

/* Ranks become bins that rise with them. Each lane's gaps take the last bin, and its least rank has one to itself. */
typedef struct {
    const int32_t (*ranks)[FM_GROUP];
    int32_t (*bins)[FM_GROUP];
    int64_t count;
    int32_t bin_count; /* if it is one more than the rows, no two ranks share a bin */
    int32_t gap_ranks[FM_GROUP];
    int32_t shared[FM_GROUP]; /* becomes nonzero where two ranks may share one */
} fm_binning;

/* Planes hold each class's weight. Or for values: the weight, and the sizes of the positive and the negative moments.
 */
enum { FM_WEIGHT_PLANE, FM_RISE_PLANE, FM_FALL_PLANE, FM_MOMENT_PLANES };

typedef enum { FM_SQUARES_OF_VALUES, FM_SQUARES_OF_CLASSES, FM_ENTROPY_OF_CLASSES, FM_ERRORS_OF_CLASSES } fm_impurity;

typedef struct {
    double *sums; /* [bin][plane][FM_GROUP] */
    int64_t planes, classes;
    bool counts_rows; /* in one more plane, the last */
    fm_impurity impurity;
} fm_histograms;

/* Row i is samples[rows[i]], and in each lane it is in bins[lane][places[i]]. */
typedef struct {
    const uint8_t *bins[FM_GROUP];
    const int32_t *rows, *places;
    int64_t count, lanes;
    const fm_sample *samples;
    const int32_t *class_planes;
} fm_binned_rows;

typedef struct {
    int64_t first_bin, end_bin;
    const double *class_weights;
    double weight, rows, ceiling, tolerance; /* the node's */
    double highest, lowest, most_squares;    /* the greatest distances from the mean, and the planes weighed by them */
    double min_rows, min_weight;             /* on each side */
    double *scratch;                         /* a group for each class */

    /* The best cut between bins, or -1, and the bin that follows it. Of cuts that tie, the first. */
    double gains[FM_GROUP], bins[FM_GROUP];
    double varies[FM_GROUP]; /* positive if more than one bin has rows */
    /* If not NULL: for each bin, a gain that no cut inside it can exceed. Then the greatest of those. */
    double (*bounds)[FM_GROUP], greatest_bounds[FM_GROUP];
} fm_bin_scan;

#endif
