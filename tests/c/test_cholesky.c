/* Factors, solves and Gaussian processes on arrays of just their size, so that the sanitizers see every edge. */
#include "check.h"
#include "gp/gp.h"

static const fm_cholesky_table *const cholesky = &FM_TYPED(fm_cholesky);

static fm_matrix new_matrix(int64_t rows, int64_t columns, bool by_columns) {
    int64_t real = sizeof(fm_real);
    return (fm_matrix){calloc((size_t)(rows * columns), sizeof(fm_real)),
                       FM_REAL_DTYPE,
                       rows,
                       columns,
                       by_columns ? real : real * columns,
                       .value_stride = by_columns ? real * rows : real};
}

static fm_real *at(const fm_matrix *matrix, int64_t row, int64_t column) {
    return (fm_real *)(matrix->values + row * matrix->row_stride + column * matrix->value_stride);
}

static fm_triangle new_triangle(int64_t size) {
    return (fm_triangle){calloc((size_t)fm_triangle_room(size, FM_PANEL), sizeof(fm_real)), size};
}

/* The matrix is I + 1, whose inverse is I - 1 / (size + 1). */
static void check_size(fm_context *context, int64_t size, int64_t added, int64_t sides, bool by_columns) {
    fm_matrix a = new_matrix(size, size, by_columns), b = new_matrix(size, sides, by_columns), last = a;
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j < size; j++) *at(&a, i, j) = (fm_real)(1 + (i == j));
        for (int64_t j = 0; j < sides; j++) *at(&b, i, j) = (fm_real)(size + 1);
    }
    fm_triangle triangle = new_triangle(size), start = {triangle.values, size - added};
    int64_t definite;
    CHECK(cholesky->load(context, start, &a, NULL) == FM_OK);
    CHECK(cholesky->factorise(context, start, &definite) == FM_OK && definite == start.size);
    last.values = (char *)at(&a, 0, start.size), last.columns = added;
    CHECK(cholesky->append(context, triangle, &last, &definite) == FM_OK && definite == size);
    CHECK(cholesky->solve(context, triangle, &b, FM_DOWNWARDS | FM_UPWARDS) == FM_OK);
    CHECK(cholesky->invert(context, triangle) == FM_OK && cholesky->store(context, triangle, &a, true) == FM_OK);
    double tolerance = 10 * FM_EPSILON * (double)(size * size);
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j < size; j++)
            CHECK(fabs(*at(&a, i, j) - (i == j) + 1.0 / (double)(size + 1)) < tolerance / (double)size);
        for (int64_t j = 0; j < sides; j++) CHECK(fabs(*at(&b, i, j) - 1) < tolerance);
    }
    free((void *)a.values), free((void *)b.values), free(triangle.values);
}

#ifndef FM_SINGLE
/* The mean at a training point is its target less the noise times its weight. */
static void check_process(fm_context *context, int64_t size, int64_t count) {
    enum { FEATURES = 3, TERMS = 7, PARAMETERS = FM_SLOTS * TERMS + FEATURES };
    const double lengths[FEATURES] = {1, 2, 3}, noise = 0.25;
    fm_term terms[TERMS] = {
        {FM_CONSTANT, .value = 2},
        {FM_LEAF, .measure = FM_SQUARED_DISTANCE, .profile.kind = FM_MATERN_3_2, .scale = 1, .column_scales = lengths},
        {.kind = FM_PRODUCT},
        {FM_LEAF, .profile = {FM_POLYNOMIAL, 1, 2}, .scale = 1},
        {.kind = FM_SUM},
        {FM_WHITE, .value = noise},
        {.kind = FM_SUM},
    };
    fm_kernel kernel = {terms, TERMS, true};
    fm_matrix X = new_matrix(size, FEATURES, false), weights = new_matrix(size, 1, false), some = X;
    fm_matrix whitened = new_matrix(count, size, false), results = new_matrix(2 + FEATURES, count, false);
    fm_random random = {3};
    for (int64_t i = 0; i < size * FEATURES; i++) at(&X, 0, 0)[i] = uniform(&random);
    for (int64_t i = 0; i < size; i++) *at(&weights, i, 0) = 1;
    some.rows = count;
    fm_samples samples = {.sources = &X}, points = {.sources = &some};
    fm_triangle factor = new_triangle(size);
    int64_t definite;
    CHECK(fm_gp_fill(context, &kernel, &samples, factor) == FM_OK);
    CHECK(cholesky->factorise(context, factor, &definite) == FM_OK && definite == size);
    CHECK(cholesky->solve(context, factor, &weights, FM_DOWNWARDS | FM_UPWARDS) == FM_OK);

    fm_gp_predictor *predictor;
    const double *alpha = at(&weights, 0, 0);
    fm_gp_predictions out = {at(&results, 0, 0), at(&results, 1, 0), at(&whitened, 0, 0)};
    CHECK(fm_gp_predictor_new(&kernel, &samples, &(fm_gp_posterior){alpha, 1, .factor = factor}, &predictor) == FM_OK);
    CHECK(fm_gp_predict(context, predictor, &points, &out) == FM_OK);
    for (int64_t i = 0; i < count; i++)
        CHECK(fabs(out.means[i] - 1 + noise * alpha[i]) < 1e-10 && out.variances[i] > noise);
    fm_gp_predictor_free(predictor);

    double gradient[PARAMETERS] = {0}, *inputs = at(&results, 2, 0), squares = 0;
    CHECK(fm_gp_cross_gradient(context, &kernel, &points, &samples, &whitened, &(fm_gradient){gradient, &inputs}) ==
          FM_OK);
    double *zeros = calloc((size_t)size, sizeof *zeros);
    CHECK(fm_gp_gradient(context, &kernel, &samples, &(fm_gp_weights){alpha, alpha, 1, factor, zeros}, gradient) ==
          FM_OK);
    for (int64_t i = 0; i < size; i++) squares += alpha[i] * alpha[i];
    CHECK(fabs(gradient[5 * FM_SLOTS] - noise * squares) < 1e-10);
    free((void *)X.values), free((void *)weights.values), free((void *)whitened.values), free((void *)results.values);
    free(factor.values), free(zeros);
}
#endif

static void check_all(void) {
    static const int64_t shapes[][3] = {{1, 1, 1}, {33, 1, 4}, {64, 64, 5}, {131, 40, 70}, {801, 3, 290}};
    fm_context context;
    fm_context_open(&context, 3, INFINITY, NULL, NULL);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        check_size(&context, shapes[i][0], shapes[i][1], shapes[i][2], false);
        check_size(&context, shapes[i][0], shapes[i][1], shapes[i][2], true);
#ifndef FM_SINGLE
        check_process(&context, shapes[i][0], shapes[i][2]);
#endif
    }
    fm_context_close(&context);
}

int main(void) { at_each_cpu_level(check_all); }
