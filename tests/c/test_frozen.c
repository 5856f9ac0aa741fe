/* A method of two steps and one layer, against the obvious loops: dense, sparse, and through the C function. */
#include "check.h"
#include "frozen/frozen.h"
#include "network/network.h"

enum { ROWS = 431, INPUTS = 19, KEPT = 5, UNITS = 3 };

static fm_real centres[INPUTS], zeros[INPUTS], scales[INPUTS], matrix[INPUTS][FM_STEP_PADDING];
static fm_real weights[KEPT][UNITS], biases[UNITS], values[ROWS][INPUTS], results[ROWS][UNITS];

static double expected(const fm_step *first, int row, int unit) {
    double sum = biases[unit];
    for (int k = 0; k < KEPT; k++) {
        double projected = 0;
        for (int j = 0; j < INPUTS; j++)
            projected += (values[row][j] - ((const fm_real *)first->centres)[j]) * scales[j] * matrix[j][k];
        sum += fm_clamp(projected / scales[k] + centres[k], -1, 1) * weights[k][unit];
    }
    return sum;
}

static void check_rows(const fm_method *method, const fm_matrix *rows) {
    fm_context context;
    fm_context_open(&context, 0, INFINITY, NULL, NULL);
    CHECK(fm_run_method(&context, method, rows, results) == FM_OK);
    fm_context_close(&context);
    for (int i = 0; i < ROWS; i++)
        for (int u = 0; u < UNITS; u++) CHECK(fabs(results[i][u] - expected(method->steps, i, u)) < 400 * FM_EPSILON);
}

static void check_sparse_rows(const fm_method *method) {
    static fm_real stored[ROWS * INPUTS];
    static int64_t starts[ROWS + 1], columns[ROWS * INPUTS];
    for (int64_t i = 0, at = 0; i < ROWS; starts[++i] = at)
        for (int j = 0; j < INPUTS; j++)
            if (values[i][j] != 0) stored[at] = values[i][j], columns[at++] = j;
    check_rows(method,
               &(fm_matrix){(char *)stored, FM_REAL_DTYPE, ROWS, INPUTS, 0, sizeof *stored, starts, columns, true});
}

/* The workspace is exactly as large as it was said to be, so the sanitizer sees any step outside it. */
static void check_entry_point(const fm_method *method) {
    static double out[ROWS][UNITS];
    fm_entry_point entry = {.method = method, .input_dtype = FM_REAL_DTYPE};
    CHECK(fm_open_entry_point(&entry) == FM_OK);
    const fastml_function *function = &entry.interface;
    char *workspace = malloc((size_t)function->workspace_bytes + 1);
    CHECK(fastml_call(function, values, ROWS, INPUTS, *out, workspace + 1, function->workspace_bytes) == FASTML_OK);
    for (int i = 0; i < ROWS; i++)
        for (int u = 0; u < UNITS; u++) CHECK(out[i][u] == results[i][u]);
    free(workspace);
}

static void check_a_loan_is_never_exceeded(void) {
    for (size_t bytes = 0; bytes < 600; bytes += 7) {
        char *memory = malloc(bytes + 1);
        fm_arena arena = fm_arena_within((fm_loan){memory + 1, bytes});
        size_t taken = 0;
        for (char *piece; (piece = FM_TAKE_ZEROED(&arena, char, 64)); taken += 64)
            CHECK(piece > memory && piece + 64 <= memory + 1 + bytes);
        CHECK(arena.failed && taken + 3 * FM_ALIGNMENT > bytes);
        fm_arena_free(&arena);
        free(memory);
    }
}

static void check_methods(void) {
    fm_random random = {1};
    for (int j = 0; j < INPUTS; j++) {
        centres[j] = (fm_real)uniform(&random), scales[j] = 2 + (fm_real)uniform(&random);
        for (int k = 0; k < KEPT; k++) matrix[j][k] = (fm_real)uniform(&random);
        for (int i = 0; i < ROWS; i++) values[i][j] = fm_random_below(&random, 4) ? 0 : (fm_real)uniform(&random);
    }
    for (int u = 0; u < UNITS; u++) {
        biases[u] = (fm_real)uniform(&random);
        for (int k = 0; k < KEPT; k++) weights[k][u] = (fm_real)uniform(&random);
    }
    const fm_engine *engine = &FM_TYPED(fm_engine);
    fm_layer_spec layer = {FM_DENSE, FM_IDENTITY, .output = {1, 1, UNITS}};
    fm_network *network = engine->new_network(&layer, 1, (fm_shape){1, 1, KEPT}, 0);
    CHECK(engine->copy(network, FM_PARAMETERS, 0, weights, biases, true));
    fm_part part = {fm_run_network, network, FM_UNITS, UNITS, FM_REAL_DTYPE, .work = 1e6, engine, 1};
    for (int centred = 0; centred < 2; centred++) {
        fm_step steps[] = {
            {centred ? centres : zeros, scales, zeros, -INFINITY, INFINITY, false, !centred, matrix, KEPT},
            {zeros, scales, centres, -1, 1, true, false, NULL, KEPT}};
        fm_method method = {INPUTS,
                            steps,
                            2,
                            .single = sizeof(fm_real) == 4,
                            .parts = &part,
                            .part_count = 1,
                            .outputs = UNITS,
                            .dtype = FM_REAL_DTYPE};
        check_sparse_rows(&method);
        fm_matrix dense = fm_packed_matrix(values, FM_REAL_DTYPE, ROWS, INPUTS);
        check_rows(&method, &dense);
        check_entry_point(&method);
    }
    engine->free_network(network);
}

int main(void) {
    at_each_cpu_level(check_methods);
    check_a_loan_is_never_exceeded();
}
