/* The inner loops against plain C, on sizes that do not divide a tile. */
#include "check.h"
#include "compute/compute.h"
#include "product/product.h"

static fm_random stream = {1};

/* Exactly as large as asked, so that AddressSanitizer sees any access past the end. */
static fm_real *whole_numbers(int64_t count) {
    fm_real *values = malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) values[i] = (fm_real)(fm_random_below(&stream, 9) - 4);
    return values;
}

static fm_matrix view(const fm_real *values, int64_t rows, int64_t columns, bool transposed) {
    int64_t size = sizeof *values;
    return (fm_matrix){(const char *)values,
                       FM_REAL_DTYPE,
                       rows,
                       columns,
                       .row_stride = transposed ? size : columns * size,
                       .value_stride = transposed ? rows * size : size};
}

static double entry(const fm_matrix *matrix, int64_t row, int64_t column) {
    double value;
    fm_matrix_gather(matrix, row, &column, 1, &value);
    return value;
}

static void test_products(void) {
    static const int64_t sizes[] = {1, 2, 3, 5, 7, 15, 17, 33, 63, 65, 101, 131, 401};
    for (int trial = 0; trial < 120; trial++) {
        int64_t m = sizes[fm_random_below(&stream, 12)], k = sizes[fm_random_below(&stream, 13)],
                n = sizes[fm_random_below(&stream, 12)];
        fm_real *left = whole_numbers(m * k), *right = whole_numbers(k * n), *out = whole_numbers(m * n);
        fm_matrix a = view(left, m, k, trial % 2), b = view(right, k, n, trial / 2 % 2);
        fm_context context;
        fm_context_open(&context, 2, INFINITY, NULL, NULL);
        CHECK(FM_TYPED(fm_matmul)(&context, &a, &b, out) == FM_OK);
        fm_context_close(&context);
        for (int64_t at = 0; at < m * n; at++) {
            double sum = 0;
            for (int64_t i = 0; i < k; i++) sum += entry(&a, at / n, i) * entry(&b, i, at % n);
            CHECK(out[at] == sum);
        }
        free(left), free(right), free(out);
    }
}

static long double plain_profile(fm_profile profile, long double u) {
    long double r = sqrtl(u);
    switch (profile.kind) {
    case FM_POLYNOMIAL: return powl(u + profile.offset, profile.exponent);
    case FM_SIGMOID: return tanhl(u + profile.offset);
    case FM_EXPONENTIAL: return exp2l(-u);
    case FM_MATERN_1_2: return expl(-r);
    case FM_MATERN_3_2: return (1 + r) * expl(-r);
    case FM_MATERN_5_2: return (1 + r + u / 3) * expl(-r);
    case FM_RATIONAL_QUADRATIC: return powl(1 + u, -profile.exponent);
    case FM_EXP_SINE_SQUARED: return expl(-profile.exponent * powl(sinl(acosl(-1) * r), 2));
    }
    abort();
}

static void test_profiles(void) {
    static const fm_profile profiles[] = {
        {FM_POLYNOMIAL, 1, 3},           {FM_POLYNOMIAL, 1, -0.7},     {FM_SIGMOID, 0, 0},    {FM_SIGMOID, -4, 0},
        {FM_EXPONENTIAL, 0, 0},          {FM_MATERN_1_2, 0, 0},        {FM_MATERN_3_2, 0, 0}, {FM_MATERN_5_2, 0, 0},
        {FM_RATIONAL_QUADRATIC, 0, 1.5}, {FM_EXP_SINE_SQUARED, 0, 0.5}};
    for (size_t p = 0; p < sizeof profiles / sizeof *profiles; p++)
        for (int trial = 0; trial < 300; trial++) {
            fm_real inputs[FM_PANEL], tile[FM_PANEL];
            for (int j = 0; j < FM_PANEL; j++) tile[j] = inputs[j] = j ? (fm_real)exp(8 * uniform(&stream) - 5) : 0;
            tile[1] = NAN;
            fm_compute()->apply_profile(&profiles[p], tile, 1, NULL, NULL);
            CHECK(isnan(tile[1]));
            for (int j = 0; j < FM_PANEL; j += j ? 1 : 2) {
                long double expected = plain_profile(profiles[p], inputs[j]);
                /* An offset rounds the argument itself. */
                long double allowed = (profiles[p].kind == FM_SIGMOID ? 40 : 8) * FM_EPSILON *
                                      (fabsl(expected) + fabs(profiles[p].offset) / 4);
                CHECK(fabsl(tile[j] - expected) <= allowed);
            }
        }
}

static void test_decay_reaches_zero_and_starts_at_one(void) {
    fm_real tile[FM_PANEL] = {0, 1, 5000, (fm_real)1e30, INFINITY};
    fm_compute()->apply_profile(&(fm_profile){FM_EXPONENTIAL, 0, 0}, tile, 1, NULL, NULL);
    CHECK(tile[0] == 1 && tile[1] == 0.5 && tile[2] == 0 && tile[3] == 0 && tile[4] == 0);
}

static void test_best_scores(void) {
    enum { COUNT = 5 * 64 };
    fm_real values[COUNT], offsets[COUNT];
    int16_t ranks[COUNT];
    int64_t positions[COUNT], order[COUNT];
    for (int i = 0; i < COUNT; i++) order[i] = i;
    fm_shuffle(&stream, order, COUNT);
    for (int i = 0; i < COUNT; i++) values[i] = (fm_real)order[i], offsets[i] = order[i] % 2 ? 0 : -INFINITY;
    CHECK(fm_compute()->greatest_score(values, offsets, COUNT, 1) == COUNT - 1);
    for (int64_t wanted = 1; wanted < COUNT; wanted += 37) {
        int64_t found =
            fm_compute()->best_scores(values, offsets, COUNT, 0, (fm_real)1 / COUNT, ranks, wanted, positions);
        CHECK(found == fm_min(wanted, COUNT / 2));
        for (int64_t i = 0; i < found; i++) CHECK(order[positions[i]] % 2 && order[positions[i]] > COUNT - 2 * found);
    }
}

int main(void) {
    at_each_cpu_level(test_products);
    at_each_cpu_level(test_profiles);
    at_each_cpu_level(test_decay_reaches_zero_and_starts_at_one);
    at_each_cpu_level(test_best_scores);
}
