/* Moments, scores, gradients, descent and neighbours, on sizes that divide no vector, against plain loops. */
#include "check.h"
#include "glm/glm.h"
#include "neighbours/neighbours.h"

enum { ROWS = 4301, FEATURES = 7, OUTPUTS = 5, QUERIES = 101, NEAREST = 9 };

static double values[ROWS][FEATURES], weights[ROWS], targets[ROWS], parameters[FEATURES + 1][OUTPUTS];
static float columns[FEATURES][ROWS], stored[ROWS * FEATURES];
static int64_t labels[ROWS], starts[ROWS + 1], places[ROWS * FEATURES];
static fm_context context;

static const fm_matrix forms[] = {
    {(char *)values, FM_FLOAT64, ROWS, FEATURES, .row_stride = sizeof *values, sizeof **values},
    {(char *)columns, FM_FLOAT32, ROWS, FEATURES, .row_stride = sizeof **columns, sizeof *columns},
    {(char *)stored, FM_FLOAT32, ROWS, FEATURES, 0, sizeof *stored, starts, places, .long_indices = true},
};

static void make_data(void) {
    fm_random random = fm_random_stream(0, 0);
    for (int i = 0; i < ROWS; i++) {
        starts[i + 1] = starts[i], weights[i] = i % 3, labels[i] = i % OUTPUTS;
        for (int j = 0; j < FEATURES; j++) {
            values[i][j] = columns[j][i] = (float)fm_larger(0, uniform(&random) + 0.3);
            if (values[i][j] != 0) stored[starts[i + 1]] = columns[j][i], places[starts[i + 1]++] = j;
        }
        targets[i] = 2 * values[i][0] - values[i][1];
    }
    for (int j = 0; j <= FEATURES; j++)
        for (int o = 0; o < OUTPUTS; o++) parameters[j][o] = uniform(&random);
}

static bool is_near(double found, double expected) { return fabs(found - expected) <= 1e-9 * (1 + fabs(expected)); }

static void check_moments_and_descent(const fm_matrix *X) {
    double means[FEATURES + 1], scatter[FEATURES + 1][FEATURES + 1], weight, sums[OUTPUTS][FEATURES], sum = 0,
                                                                                                      product = 0;
    CHECK(fm_find_moments(&context, (fm_weighted_rows){X, weights, .group_count = 1}, targets, 1, means, *scatter,
                          &weight) == FM_OK);
    for (int i = 0; i < ROWS; i++) {
        product += weights[i] * (values[i][1] - means[1]) * (targets[i] - means[FEATURES]);
        sum += weights[i] * values[i][FEATURES - 1] * (labels[i] == 2);
    }
    bool has_negatives;
    fm_weighted_rows grouped = {X, weights, labels, .group_count = OUTPUTS};
    CHECK(fm_sum_groups(&context, &grouped, (fm_group_sums){*sums, .threshold = NAN}, &has_negatives) == FM_OK);
    CHECK(is_near(scatter[FEATURES][1], product) && is_near(sums[2][FEATURES - 1], sum) && !has_negatives);

    double gram[FEATURES][FEATURES], solution[FEATURES] = {0};
    for (int j = 0; j < FEATURES; j++) memcpy(gram[j], scatter[j], sizeof *gram);
    fm_lasso_problem problem = {FEATURES, *gram, .target = scatter[FEATURES], scatter[FEATURES][FEATURES]};
    fm_lasso_settings settings = {1e-3, 0, 1e-9, 1e-6, .max_rounds = 100};
    fm_lasso_report report;
    CHECK(fm_lasso_path(&context, &problem, &settings, 1, solution, &report) == FM_OK);
    CHECK(fabs(solution[0] - 2) < 1e-4 && solution[4] == 0 && report.gap <= 1e-6);
}

static void check_scores_and_gradient(const fm_matrix *X) {
    static double chances[ROWS][OUTPUTS], curvatures[ROWS];
    fm_scorer scorer = {FM_PLAIN_TERMS,
                        FEATURES,
                        {(char *)parameters, FM_FLOAT64, OUTPUTS, FEATURES, 8, .value_stride = 8 * OUTPUTS},
                        .intercepts = fm_packed_matrix(parameters[FEATURES], FM_FLOAT64, 1, OUTPUTS)};
    CHECK(fm_score_rows(&context, &scorer, X, FM_LOG_CHANCES, FM_FLOAT64, chances) == FM_OK);
    double gradient[FEATURES + 1][OUTPUTS], loss = 0, slope = 0;
    for (int i = 0; i < ROWS; i++)
        loss -= weights[i] * chances[i][labels[i]],
            slope += weights[i] * (exp(chances[i][3]) - (labels[i] == 3)) * values[i][2];
    fm_objective objective = {X, NULL, weights, labels, .outputs = OUTPUTS};
    fm_evaluation out = {.gradient = *gradient, .curvatures = curvatures};
    CHECK(fm_evaluate_objective(&context, &objective, *parameters, &out) == FM_OK);
    CHECK(is_near(out.loss, loss) && is_near(gradient[2][3], slope));

    double unit_weights[FEATURES + 1] = {0};
    fm_online_unit unit = {1, 0, 0.01, 1, .others_factor = 1};
    fm_online_lesson lesson = {X, &(int64_t){1}, labels, weights, 1};
    CHECK(fm_online_epoch(&context, &(fm_online_settings){.is_perceptron = true}, &lesson, &unit, 1, unit_weights) ==
          FM_OK);
    CHECK(is_near(unit_weights[0], 0.01 * values[1][0]));
}

static void check_neighbours(const fm_matrix *X, double power) {
    static double distances[QUERIES][NEAREST];
    static int64_t points[QUERIES][NEAREST];
    fm_index *index;
    fm_matrix queries = fm_matrix_rows(X, 0, QUERIES);
    fm_neighbourhood within[QUERIES] = {0};
    CHECK(fm_index_new(&context, X, NULL, (fm_metric){.power = power}, &index) == FM_OK);
    CHECK(fm_find_neighbours(&context, index, &queries, &(fm_search){NEAREST, *distances, *points, .first_point = 0}) ==
          FM_OK);
    CHECK(fm_find_neighbours(&context, index, &queries, &(fm_search){.radius = 0.7, within}) == FM_OK);
    for (int q = 0; q < QUERIES; q++) {
        int64_t nearer = 0, inside = 0;
        for (int i = 0; i < ROWS; i++) {
            double sum = 0;
            for (int j = 0; j < FEATURES; j++) sum += pow(fabs(values[i][j] - values[q][j]), power);
            double distance = i == q ? INFINITY : pow(sum, 1 / power);
            nearer += distance <= distances[q][NEAREST - 1] * (1 + 1e-12), inside += distance <= 0.7;
        }
        CHECK(nearer == NEAREST && inside == within[q].count);
        free(within[q].items);
    }
    fm_index_free(index);
}

static void check_all(void) {
    for (int form = 0; form < 3; form++)
        check_moments_and_descent(&forms[form]), check_scores_and_gradient(&forms[form]);
    for (int power = 1; power <= 3; power++) check_neighbours(&forms[power % 2], power);
}

int main(void) {
    make_data();
    fm_context_open(&context, 2, INFINITY, NULL, NULL);
    at_each_cpu_level(check_all);
    fm_context_close(&context);
}
