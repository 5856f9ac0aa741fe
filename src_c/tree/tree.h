/* Decision trees and their ensembles: growing, pruning and prediction. */
#ifndef FM_TREE_H
#define FM_TREE_H

#include "runtime/runtime.h"
#include "tree/model.h"

/* X with each value replaced by its rank in its column. It never changes, so all the trees of an ensemble share it. */
typedef struct fm_table fm_table;

/* A sparse X is given transposed. NaN is a gap, and a categorical column holds codes from 0. `max_bins` is 0, or the
 * most ranks that a column of numbers may have. Free the table even if this fails. */
fm_status fm_table_new(fm_context *context, const fm_matrix *matrix, const uint8_t *categorical, int64_t max_bins,
                       fm_table **out);
void fm_table_free(fm_table *table);

/* For classes, the first is Gini's index. */
typedef enum { FM_BY_SQUARES, FM_BY_ENTROPY, FM_BY_ERRORS, FM_BY_POISSON, FM_BY_ABSOLUTES } fm_criterion;

typedef enum {
    FM_BEST_CUT,
    FM_RANDOM_CUT,
    FM_BEST_GAIN,  /* ID3 */
    FM_BEST_RATIO, /* C4.5 */
    FM_CALLERS_TEST,
} fm_splitter;

/* Writes each row's branch, and returns how many there are: 0 for a leaf, or less to cancel. The node's threshold
 * becomes the number of earlier calls that made a test. */
typedef int (*fm_test_maker)(void *state, const int32_t *rows, int64_t count, int32_t *branches);

typedef struct {
    fm_criterion criterion;
    fm_splitter splitter;
    int64_t max_depth, min_split, min_leaf, max_features, max_leaves; /* the last is 0 for no limit */
    double min_leaf_share;                                            /* of the whole weight */
    double min_branch_weight;                                         /* for two of ID3's or C4.5's branches */
    double min_decrease, complexity_cost;
    const int8_t *monotonic; /* for each feature; may be NULL */
    fm_test_maker make_test;
    void *maker_state;
} fm_tree_settings;

typedef struct {
    const fm_table *table;
    fm_tree_shape shape;
    const double *y; /* [rows][outputs]: values, or class numbers */
    const double *weights;
    fm_tree_settings settings;
} fm_tree_task;

/* With `draws`, each tree has a bootstrap sample, drawn in proportion to the weights. */
typedef struct {
    const uint64_t *seeds;
    int64_t count, draws;
    bool balances; /* the classes in each sample */
} fm_forest_plan;

/* `trees` start as zeros. Those that there was no time for stay so, and the caller frees the others even on failure. */
fm_status fm_grow_forest(fm_context *context, const fm_tree_task *task, const fm_forest_plan *plan, fm_tree *trees);

/* How often the tree with this seed drew each row. `scratch` has a value for each row. */
fm_status fm_draw_sample(fm_context *context, uint64_t seed, const double *weights, int64_t rows, int64_t draws,
                         double *scratch, double *counts);

/* A column's best test at the root. Gains are in the impurity's units, times the share of rows that have a value. */
typedef struct {
    double gain, split_information, threshold;
} fm_column_score;

fm_status fm_score_columns(fm_context *context, const fm_tree_task *task, fm_column_score *scores, double *impurity);

/* AdaBoost: SAMME for classes, and Drucker's R2 with one of three losses for values. */
typedef enum { FM_BOOST_CLASSES, FM_BOOST_LINEAR, FM_BOOST_SQUARE, FM_BOOST_EXPONENTIAL } fm_boosting_loss;
typedef enum { FM_USEFUL, FM_PERFECT, FM_NO_BETTER_THAN_CHANCE } fm_verdict;

typedef struct {
    fm_boosting_loss loss;
    double rate;
    int64_t classes, rows;
    const double *y;
    double *weights; /* they sum to 1 */
} fm_booster;

typedef struct {
    double error, weight;
    int64_t verdict;
} fm_round_report;

/* Judges a learner by its predictions, which it overwrites. If it is useful, the rows are weighted for the next. */
fm_round_report fm_boost_once(const fm_booster *booster, double *predicted);

/* Rounds of trees, until one is not useful or time runs out. The task's weights are not read. */
fm_status fm_boost_trees(fm_context *context, const fm_tree_task *task, const fm_forest_plan *plan,
                         const fm_booster *booster, const fm_matrix *X, fm_tree *trees, fm_round_report *reports);

/* Makes a leaf of each node whose cost as one is no more than its subtree's. `costs` become those of the subtrees. */
void fm_prune(fm_draft *draft, double *costs);

/* The complexity costs at which the weakest links go, one by one, and the leaves' impurity after each. Both have room
 * for every node, and start with the whole tree. Returns how many there are, or 0 if memory runs out. */
int64_t fm_find_pruning_path(const fm_draft *draft, double *costs, double *impurities);

/* Checked trees of one shape. Any number of threads may use them at once. */
typedef struct {
    const fm_tree *trees;
    int64_t count;
    const double *weights;
    double whole_weight;
    fm_tree_shape shape;
    bool votes;        /* each leaf counts for its commonest class alone */
    bool is_plain;     /* every test is a cut */
    int64_t branching; /* the most nodes that a row can have waiting */
    /* If not NULL, rows hold categories and not their codes: feature j's rise from categories[category_starts[j]]. */
    const double *categories;
    const int64_t *category_starts;
} fm_forest;

typedef enum {
    FM_MEAN_VALUES,  /* double [rows][width] */
    FM_BEST_CLASSES, /* int64_t [rows][outputs] */
    FM_LEAF_NUMBERS, /* int64_t [rows][trees] */
    FM_MEDIAN_VALUE, /* double [rows], weighted */
    FM_MARGINS,      /* double [rows][classes], or one for two classes: SAMME's */
    FM_BOOSTED_CHANCES,
} fm_forest_output;

int64_t fm_forest_width(const fm_forest *forest, fm_forest_output output);
fm_status fm_forest_predict(fm_context *context, const fm_forest *forest, const fm_matrix *X, fm_forest_output output,
                            void *out);

/* A node that a row passes through, and how much of it does. */
typedef struct {
    int64_t row, node;
    double share;
} fm_visit;

/* Every visit to the first tree, row by row. `count` is the room for them, and becomes their number. */
fm_status fm_trace_rows(fm_context *context, const fm_forest *forest, const fm_matrix *X, fm_visit *visits,
                        int64_t *count);

#endif
