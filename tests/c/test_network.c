/* Networks of every kind of layer, so that the sanitizers see every road through the engine. */
#include "check.h"
#include "network/network.h"

enum { ROWS = 613, COLUMNS = 37, WIDE_COLUMNS = 3001, STORED = 5, CLASSES = 7, MOST_WEIGHTS = 250000 };

static const fm_engine *const engine = &FM_TYPED(fm_engine);

static fm_real dense[ROWS * COLUMNS], stored[ROWS * STORED];
static int32_t indices[ROWS * STORED], indptr[ROWS + 1];
static int64_t labels[ROWS];
static double weights[ROWS];

static void make_data(void) {
    fm_random random = {7};
    for (int i = 0; i < ROWS; i++) {
        labels[i] = i % 2, weights[i] = 1 + uniform(&random) / 2;
        for (int j = 0; j < COLUMNS; j++) dense[i * COLUMNS + j] = (fm_real)(uniform(&random) + i % 2);
        for (int k = 0; k < STORED; k++)
            stored[i * STORED + k] = 1, indices[i * STORED + k] = k ? 700 * k + i % 200 : i % 2;
        indptr[i + 1] = (i + 1) * STORED;
    }
}

static void randomise(fm_network *network, int64_t layers) {
    static fm_real values[MOST_WEIGHTS];
    fm_random random = {1};
    for (int64_t layer = 0; layer < layers; layer++) {
        fm_weight_shape shape = engine->shape(network, layer);
        CHECK(shape.rows * shape.columns <= MOST_WEIGHTS);
        for (int64_t i = 0; i < shape.rows * shape.columns; i++)
            values[i] = (fm_real)(uniform(&random) / sqrt((double)shape.rows));
        if (shape.columns) CHECK(engine->copy(network, FM_PARAMETERS, layer, values, values, true));
    }
}

/* Training must lower the loss, and every readout must fit an array of just its size. */
static void check_network(const fm_layer_spec *layers, int64_t count, const fm_matrix *X, fm_training training) {
    fm_selection all = {X, NULL, X->rows};
    fm_network *network = engine->new_network(layers, count, X->columns);
    fm_trainer *trainer = engine->new_trainer(network, &(fm_examples){all, labels, NULL, weights, 1}, &training);
    randomise(network, count);

    fm_context context;
    fm_context_open(&context, 3, INFINITY, NULL, NULL);
    fm_epoch_report before, during, after;
    CHECK(engine->evaluate(&context, trainer, &before) == FM_OK);
    CHECK(engine->train(&context, trainer, &(fm_epoch){.rate = 0.002}, &during) == FM_OK && during.rows == X->rows);
    CHECK(engine->evaluate(&context, trainer, &after) == FM_OK && after.loss < before.loss);

    fm_weight_shape last = engine->shape(network, count - 1);
    size_t real = sizeof(fm_real), units = (size_t)last.columns;
    size_t row_bytes[] = {units * real, (units == 1 ? 2 : units) * real, 8, units * 8, (size_t)last.rows * real};
    for (fm_readout readout = FM_UNITS; readout <= (count > 1 ? FM_HIDDEN : FM_EACH_OVER_HALF); readout++) {
        void *out = malloc((size_t)X->rows * row_bytes[readout]);
        CHECK(engine->predict(&context, network, all, readout, out) == FM_OK);
        free(out);
    }
    fm_context_close(&context);
    engine->free_network(network);
}

static void test_perceptrons(void) {
    int64_t size = sizeof(fm_real);
    fm_matrix matrices[] = {
        {(const char *)dense, FM_REAL_DTYPE, ROWS, COLUMNS, COLUMNS * size, size, NULL, NULL, false},
        {(const char *)stored, FM_REAL_DTYPE, ROWS, WIDE_COLUMNS, 0, size, indptr, indices, false},
    };
    fm_layer_spec dropout = {FM_DROPOUT, .rate = 0.1}, one = {FM_DENSE, FM_LOGISTIC, .units = 1};
    fm_layer_spec many = {FM_DENSE, FM_SOFTMAX, .units = CLASSES}, thin = {FM_DENSE, FM_TANH, .units = 3};
    fm_layer_spec ragged = {FM_DENSE, FM_RELU, .units = 75}, wide = {FM_DENSE, FM_RELU, .units = 545};
    fm_training trainings[] = {
        {FM_LOG_LOSS, 0.1, false, 50, FM_ADAM, 0.9, 0.999, 1e-8, 0.01, INFINITY, true, 5},
        {FM_LOG_LOSS, 0, true, 600, FM_NESTEROV, 0.9, 0, 0, 0, 0.5, false, 5},
    };
    for (int i = 0; i < 4; i++) {
        check_network(&one, 1, &matrices[i % 2], trainings[i / 2]);
        check_network((fm_layer_spec[]){ragged, dropout, thin, many}, 4, &matrices[i % 2], trainings[i / 2]);
        check_network((fm_layer_spec[]){thin, wide, dropout, ragged, one}, 5, &matrices[i % 2], trainings[i / 2]);
    }
}

int main(void) {
    make_data();
    at_each_cpu_level(test_perceptrons);
}
