/* The node in hand, and the criteria that judge its splits. All but absolute error are functions of sums over rows. */
#ifndef FM_NODE_H
#define FM_NODE_H

#include <math.h>

#include "compute/histograms.h"
#include "tree/table.h"

/* A large node adds up its classes in so many parts, because a run of rows of one class would wait for each other. */
enum { FM_CLASS_BANKS = 4 };

/* Sums are a weight, a count of rows, and then `width` slots. */
enum { FM_SUM_WEIGHT, FM_SUM_ROWS, FM_SUM_SLOTS };

/* What a row adds to the slots. */
typedef enum {
    FM_ONE_MOMENT,
    FM_ONE_CLASS_SLOT, /* its weight, to its class among those that the node has */
    FM_EVERY_OUTPUT,
} fm_form;

typedef struct {
    const fm_tree_task *task;
    int32_t id;
    const int32_t *rows; /* rising */
    int64_t count;
    double low, high; /* that a monotonic tree's values must lie between */
    double min_weight;

    fm_form form;
    int64_t width;
    double *totals, weight, impurity;
    double *centres, range;               /* values are taken from their centres, in units of the range */
    double base;                          /* the purity of the totals */
    double ceiling;                       /* the gain of a perfect split. 0 if the node is pure */
    double unit;                          /* of gain, as a decrease of weighted impurity */
    double highest, lowest, most_squares; /* see fm_bin_scan */

    fm_sample *samples;    /* by row */
    int32_t *owners;       /* by row: the last node that had it; NULL unless some column is sparse */
    int32_t *class_slots;  /* of each class that the node has */
    double *class_banks;   /* scratch */
    const double *x_log_x; /* of whole numbers, if all weights are */
    /* For absolute error, and for each output: the rows' scaled values in order, and each row's place among them. */
    double *ordered_values;
    int32_t *places;
} fm_growing_node;

/* One thread's scratch. The first three have an entry for each row. */
typedef struct {
    fm_ranked *entries, *spare, *turned;
    double *gains;
    uint32_t *ranks;      /* by row, for sparse columns */
    double *left, *right; /* sums */
    double *known_totals;
    double *bins; /* sums, which are zero between uses */
    fm_ranked *bin_order;
    bool *bin_is_first;
    double *medians, *partial_sums; /* for absolute error */
    struct fm_survey *survey;
} fm_bench;

typedef struct {
    double gain;      /* in the node's units, or negative for none */
    double threshold; /* NaN for a cut halfway between its two sides */
    int32_t feature;
    fm_test_kind kind;
    uint32_t rank; /* the last that a cut sends down the first branch */
    bool met_gaps, is_constant;
} fm_split;

/* Reads the rows' samples, after giving them any `shares` as their weights. Writes the node's values. */
void fm_open_node(fm_growing_node *node, const double *shares, const fm_bench *bench, double *values);

/* For absolute error: finds the medians and the impurity, and orders the values. */
void fm_open_medians(fm_growing_node *node, const fm_bench *bench, double *values);

/* Gains that are closer than this are a tie, which rounding must not decide. */
static inline double fm_tolerance(const fm_growing_node *node) { return 1e-12 * node->ceiling; }

static inline int64_t fm_sum_count(const fm_growing_node *node) { return FM_SUM_SLOTS + node->width; }

static inline __attribute__((always_inline)) void fm_add_to_slots(const fm_growing_node *node, fm_form form,
                                                                  int64_t row, double *restrict sums) {
    fm_sample sample = node->samples[row];
    if (form == FM_ONE_MOMENT) {
        *sums += sample.moment;
    } else if (form == FM_ONE_CLASS_SLOT) {
        sums[node->class_slots[sample.label]] += sample.weight;
    } else {
        fm_tree_shape shape = node->task->shape;
        const double *y = node->task->y + row * shape.outputs;
        for (int64_t o = 0; o < shape.outputs; o++)
            if (shape.classes)
                sums[o * shape.classes + (int64_t)y[o]] += sample.weight;
            else
                sums[o] += sample.weight * ((y[o] - node->centres[o]) / node->range);
    }
}

static inline __attribute__((always_inline)) void fm_add_row(const fm_growing_node *node, fm_form form, int64_t row,
                                                             double *restrict sums) {
    sums[FM_SUM_WEIGHT] += node->samples[row].weight, sums[FM_SUM_ROWS] += 1;
    fm_add_to_slots(node, form, row, sums + FM_SUM_SLOTS);
}

/* A split's gain is its parts' purities less the node's. */
double fm_purity(const fm_growing_node *node, const double *sums);

/* Whether the two sides' values keep to a constrained feature's direction, and then to the node's bounds. */
static inline bool fm_is_monotonic(const fm_growing_node *node, int direction, double left, double right) {
    return !direction || (fm_smaller(left, right) >= node->low && fm_larger(left, right) <= node->high &&
                          (right - left) * direction >= 0);
}

/* Of the split whose first side has the bench's left sums, or -1 if it is not allowed. */
double fm_gain(const fm_growing_node *node, const fm_bench *bench, int direction);

#endif
