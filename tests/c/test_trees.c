/* Every splitter and criterion on awkward columns: the trees are sound, and the histograms find the plain scan's cuts.
 */
#include "check.h"
#include "tree/tree.h"

enum { ROWS = 1500, FEATURES = 11, CLASSES = 3, TREES = 3, CATEGORICAL = 4 };

static double values[ROWS][FEATURES], labels[ROWS], targets[ROWS], weights[ROWS];
static const uint8_t categorical[FEATURES] = {[CATEGORICAL] = true};
static const fm_matrix X = {(char *)values, FM_REAL_DTYPE, ROWS, FEATURES, .row_stride = sizeof *values,
                            sizeof **values};
static const uint64_t seeds[TREES] = {1, 2, 3};

/* Columns of many values, of few, of one, with gaps, and of categories. */
static void make_data(void) {
    fm_random random = fm_random_stream(0, 0);
    for (int i = 0; i < ROWS; i++) {
        double *row = values[i];
        for (int j = 0; j < FEATURES; j++) row[j] = uniform(&random);
        targets[i] = exp(row[0] + row[1] * row[2]) + (row[CATEGORICAL] > 0) + 0.3 * (1 + uniform(&random));
        labels[i] = fm_smaller(CLASSES - 1, floor(targets[i] / 1.3)), weights[i] = i % 7 ? 1.5 + uniform(&random) : 0;
        row[1] = floor(5 * row[1]), row[3] = 7, row[CATEGORICAL] = floor(6 + 6 * row[CATEGORICAL]);
        for (int j = 0; j < FEATURES; j += 2) row[j] = uniform(&random) > 0.9 ? NAN : row[j];
    }
}

static fm_tree_task task_of(const fm_table *table, fm_criterion criterion, fm_splitter splitter, bool classifies) {
    return (fm_tree_task){table,
                          {FEATURES, 1, classifies ? CLASSES : 0},
                          classifies ? labels : targets,
                          weights,
                          {criterion, splitter, .max_depth = 40, .min_split = 2, .min_leaf = 1, FEATURES,
                           .min_branch_weight = splitter >= FM_BEST_GAIN}};
}

/* Also frees them. */
static void check_trees(fm_context *context, const fm_tree_task *task, fm_tree *trees, int64_t count) {
    static double means[ROWS][CLASSES];
    fm_forest forest = {trees, count, (double[TREES]){1, 1, 1}, (double)count, task->shape, .branching = 1};
    for (int64_t t = 0; t < count; t++) {
        int32_t *ends = malloc((size_t)trees[t].count * sizeof *ends);
        CHECK(trees[t].count > 1 && fm_is_sound_tree(&trees[t], task->shape, ends));
        forest.branching = fm_max(forest.branching, trees[t].leaves);
        free(ends);
    }
    CHECK(fm_forest_predict(context, &forest, &X, FM_MEAN_VALUES, means) == FM_OK);
    for (int i = 0; i < ROWS; i++)
        CHECK(task->shape.classes ? fabs(means[i][0] + means[i][1] + means[i][2] - 1) < 1e-12
                                  : means[i / CLASSES][i % CLASSES] > 0);
    for (int64_t t = 0; t < count; t++) free(trees[t].memory);
}

static void check_forest(fm_context *context, fm_tree_task task) {
    fm_tree trees[TREES] = {0};
    CHECK(fm_grow_forest(context, &task, &(fm_forest_plan){seeds, TREES, .draws = ROWS}, trees) == FM_OK);
    check_trees(context, &task, trees, TREES);
}

/* Constraints that are all 0 change only the road to the cuts. */
static void check_against_the_plain_scan(fm_context *context, fm_tree_task task) {
    static const int8_t unconstrained[FEATURES];
    fm_tree trees[2] = {0};
    task.settings.min_leaf = 5, task.settings.min_split = 10;
    for (int t = 0; t < 2; t++, task.settings.monotonic = unconstrained)
        CHECK(fm_grow_forest(context, &task, &(fm_forest_plan){seeds, .count = 1}, &trees[t]) == FM_OK);
    CHECK(trees[0].count == trees[1].count);
    for (int64_t id = 0; id < trees->count; id++) CHECK(fabs(trees[0].impurities[id] - trees[1].impurities[id]) < 1e-9);
    check_trees(context, &task, trees, 2);
}

static void check_boosting(fm_context *context, fm_tree_task task) {
    static double shares[ROWS];
    for (int i = 0; i < ROWS; i++) shares[i] = 1.0 / ROWS;
    fm_booster booster = {
        task.shape.classes ? FM_BOOST_CLASSES : FM_BOOST_SQUARE, 1, task.shape.classes, ROWS, task.y, shares};
    fm_forest_plan plan = {seeds, TREES, .draws = task.shape.classes ? 0 : ROWS};
    fm_tree trees[TREES] = {0};
    fm_round_report reports[TREES];
    task.settings.max_depth = 2;
    CHECK(fm_boost_trees(context, &task, &plan, &booster, &X, trees, reports) == FM_OK);
    CHECK(reports[TREES - 1].verdict == FM_USEFUL);
    check_trees(context, &task, trees, TREES);
}

static void check_everything(void) {
    fm_context context;
    fm_context_open(&context, 0, INFINITY, NULL, NULL);
    fm_table *table;
    CHECK(fm_table_new(&context, &X, categorical, 0, &table) == FM_OK);
    for (fm_criterion criterion = FM_BY_SQUARES; criterion <= FM_BY_ERRORS; criterion++) {
        check_against_the_plain_scan(&context, task_of(table, criterion, FM_BEST_CUT, true));
        check_forest(&context, task_of(table, criterion, FM_BEST_CUT, true));
    }
    check_against_the_plain_scan(&context, task_of(table, FM_BY_SQUARES, FM_BEST_CUT, false));
    check_forest(&context, task_of(table, FM_BY_POISSON, FM_BEST_CUT, false));
    check_forest(&context, task_of(table, FM_BY_ABSOLUTES, FM_BEST_CUT, false));
    check_forest(&context, task_of(table, FM_BY_ENTROPY, FM_BEST_RATIO, true));
    for (int classifies = 0; classifies < 2; classifies++) {
        check_forest(&context, task_of(table, FM_BY_SQUARES, FM_RANDOM_CUT, classifies));
        check_boosting(&context, task_of(table, FM_BY_SQUARES, FM_BEST_CUT, classifies));
    }
    fm_table_free(table);
    fm_context_close(&context);
}

int main(void) {
    make_data();
    at_each_cpu_level(check_everything);
    return 0;
}
