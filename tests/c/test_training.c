/* Whole fits and predictions, so that the sanitizers see every road through the solvers. */
#include "check.h"
#include "linear/linear.h"
#include "svm/svm.h"

enum { ROWS = 701, CLASSES = 3, COLUMNS = 37, WIDE_COLUMNS = 3001, STORED = 9 };

static double dense[ROWS * COLUMNS], stored[ROWS * STORED], targets[ROWS], labels[ROWS], weights[ROWS];
static int32_t narrow_indices[ROWS * STORED], wide_indices[ROWS * STORED], indptr[ROWS + 1];
static int64_t ids[ROWS];
static const int64_t class_starts[] = {0, 234, 468, ROWS}, one_class[] = {0, ROWS};
static fm_matrix matrices[3];

static void make_data(void) {
    fm_random random = {7};
    for (int i = 0; i < ROWS; i++) {
        ids[i] = i, weights[i] = 1, labels[i] = i / 234, targets[i] = labels[i] + 0.2 * uniform(&random);
        for (int j = 0; j < COLUMNS; j++) dense[i * COLUMNS + j] = uniform(&random) + (j < 2) * labels[i];
        dense[i * COLUMNS + 5] *= i % 50 ? 1 : 40; /* some far rows */
        for (int k = 0; k < STORED; k++) {
            stored[i * STORED + k] = dense[i * COLUMNS + k];
            narrow_indices[i * STORED + k] = k < 2 ? k : 4 * k + (int32_t)fm_random_below(&random, 4);
            wide_indices[i * STORED + k] = k < 2 ? k : 300 * k + (int32_t)fm_random_below(&random, 300);
        }
        indptr[i + 1] = (i + 1) * STORED;
    }
    matrices[0] = (fm_matrix){(const char *)dense, FM_FLOAT64, ROWS, COLUMNS, COLUMNS * 8, 8, NULL, NULL, false};
    matrices[1] = (fm_matrix){(const char *)stored, FM_FLOAT64, ROWS, COLUMNS, 0, 8, indptr, narrow_indices, false};
    matrices[2] = (fm_matrix){(const char *)stored, FM_FLOAT64, ROWS, WIDE_COLUMNS, 0, 8, indptr, wide_indices, false};
}

/* The solver's own decision values must be what the predictor computes afresh from its coefficients. */
static void check_machine(const fm_svm_settings *settings, const fm_kernel *kernel, const fm_matrix *matrix) {
    static double coefficients[(CLASSES - 1) * ROWS], decisions[(CLASSES - 1) * ROWS], outputs[CLASSES * ROWS];
    static int64_t winners[ROWS];
    bool classifies = settings->formulation <= FM_HARD_MARGIN;
    bool regresses = settings->formulation == FM_EPSILON_SVR || settings->formulation == FM_NU_SVR;
    int64_t classes = classifies ? CLASSES : 1, pairs = fm_pair_count(classes);
    fm_samples samples = {.sources = matrix};
    fm_svm_task task = {kernel,
                        &samples,
                        ids,
                        ROWS,
                        classifies ? class_starts : one_class,
                        classes,
                        1,
                        weights,
                        regresses ? targets : NULL};
    fm_svm_report reports[CLASSES];
    double intercepts[CLASSES], slopes[CLASSES], offsets[CLASSES];
    for (int i = 0; i < (CLASSES - 1) * ROWS; i++) coefficients[i] = 0;

    fm_context context;
    fm_context_open(&context, 3, settings->shrinking ? INFINITY : 1e6, NULL, NULL);
    CHECK(fm_svm_train(&context, settings, &task, &(fm_svm_solution){coefficients, decisions, reports}) == FM_OK);
    for (int64_t pair = 0; pair < pairs; pair++) {
        CHECK(reports[pair].outcome == FM_CONVERGED && reports[pair].kkt_gap <= settings->tolerance);
        intercepts[pair] = reports[pair].intercept;
    }
    fm_svm_model model = {kernel,
                          &samples,
                          ids,
                          ROWS,
                          coefficients,
                          fm_max(1, classes - 1),
                          task.class_starts,
                          classes,
                          intercepts,
                          classifies ? classes : 0,
                          slopes,
                          offsets,
                          .tolerance = 1e-3};
    fm_svm_predictor *predictor = fm_svm_predictor_new(&model);
    CHECK(fm_svm_predict(&context, predictor, &samples, FM_OUTPUTS, outputs) == FM_OK);
    for (int64_t i = 0; i < task.class_starts[1]; i++)
        CHECK(fabs(outputs[i * pairs] - decisions[i]) <= settings->tolerance);

    if (classifies) {
        CHECK(fm_svm_fit_sigmoids(&context, &task, decisions, slopes, offsets) == FM_OK);
        CHECK(fm_svm_predict(&context, predictor, &samples, FM_VOTE_WINNERS, winners) == FM_OK);
        CHECK(fm_svm_predict(&context, predictor, &samples, FM_PROBABILITIES, outputs) == FM_OK);
        for (int i = 0; i < ROWS; i++) CHECK(outputs[i * CLASSES + winners[i]] >= 1.0 / CLASSES);
    }
    fm_svm_predictor_free(predictor);
    fm_context_close(&context);
}

static void test_kernel_machines(void) {
    const fm_term terms[] = {{FM_LEAF, .measure = FM_SQUARED_DISTANCE, .profile = {FM_EXPONENTIAL, 0, 1}, .scale = 0.4},
                             {FM_LEAF, .measure = FM_DOT, .profile = {FM_POLYNOMIAL, 0, 1}, .scale = 0.1},
                             {.kind = FM_SUM}};
    for (int formulation = FM_C_SVC, turn = 0; formulation <= FM_ONE_CLASS; formulation++)
        for (int form = 0; form < 3; form++, turn++) {
            fm_svm_settings settings = {(fm_formulation)formulation,
                                        formulation == FM_HARD_MARGIN ? INFINITY : 2,
                                        0.4,
                                        0.1,
                                        turn % 4 ? 1e-3 : 1e-7,
                                        -1,
                                        turn % 5 != 0,
                                        (formulation + form) % 3 * 1.5e6};
            check_machine(&settings, &(fm_kernel){terms, .count = turn % 2 ? 1 : 3}, &matrices[form]);
        }
    fm_svm_settings ill_conditioned = {FM_C_SVC, 1e5, 0, 0, 1e-3, -1, true, 0};
    check_machine(&ill_conditioned, &(fm_kernel){terms + 1, .count = 1}, &matrices[1]);
}

static void test_linear_machines(void) {
    fm_matrix transposed = {(const char *)dense, FM_FLOAT64, COLUMNS, ROWS, 8, COLUMNS * 8, NULL, NULL, false};
    for (int method = FM_DUAL_DESCENT; method <= FM_CRAMMER_SINGER; method++)
        for (int form = 0; form < (method == FM_L1_DESCENT ? 1 : 3); form++) {
            int64_t size = matrices[form].columns + 1;
            double *fitted = calloc((size_t)(CLASSES * size), sizeof *fitted);
            fm_linear_settings settings = {(fm_linear_method)method, true, 0, 0.05, 1, 100000, 0};
            fm_linear_task task = {method == FM_L1_DESCENT ? &transposed : &matrices[form], weights, labels, CLASSES,
                                   weights};
            fm_linear_report reports[CLASSES];
            fm_context context;
            fm_context_open(&context, 2, INFINITY, NULL, NULL);
            CHECK(fm_linear_train_f64(&context, &settings, &task, CLASSES, fitted, reports) == FM_OK);
            fm_context_close(&context);
            CHECK(reports[0].shortfall <= 1 && fitted[0] < 0 && fitted[2 * size] > 0);
            free(fitted);
        }
}

int main(void) {
    make_data();
    at_each_cpu_level(test_kernel_machines);
    at_each_cpu_level(test_linear_machines);
}
