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
            values[i] = (fm_real)(shape.rows == 1 ? 0.5 : uniform(&random) / sqrt((double)shape.rows));
        if (shape.columns) CHECK(engine->copy(network, FM_PARAMETERS, layer, values, values, true));
    }
}

/* Training must lower the loss, and every readout must fit an array of just its size. */
static void check_network(const fm_layer_spec *layers, int64_t count, const fm_matrix *X, fm_shape input,
                          fm_training training) {
    fm_selection all = {X, NULL, X->rows, 1};
    fm_network *network = engine->new_network(layers, count, input, training.batch_size);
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
        CHECK(engine->predict(&context, network, (fm_selection){X, NULL, 1, 1}, readout, out) == FM_OK);
        free(out);
    }
    fm_context_close(&context);
    engine->free_network(network);
}

static const fm_training trainings[] = {
    {FM_LOG_LOSS, 0.1, false, 50, FM_ADAM, 0.9, 0.999, 1e-8, 0.01, INFINITY, .shuffle = true},
    {FM_LOG_LOSS, 0, true, 600, FM_NESTEROV, 0.9, .max_gradient_norm = 0.5},
};

static fm_layer_spec dense_layer(int64_t units, fm_activation activation) {
    return (fm_layer_spec){FM_DENSE, activation, .output = {1, 1, units}};
}

/* A layer that keeps its input's shape. */
static fm_layer_spec after(fm_layer_spec before, fm_layer_kind kind) {
    return (fm_layer_spec){kind, .output = before.output, .rate = 0.1, .epsilon = 1e-5};
}

static void test_perceptrons(void) {
    int64_t size = sizeof(fm_real);
    fm_matrix matrices[] = {
        {(const char *)dense, FM_REAL_DTYPE, ROWS, COLUMNS, COLUMNS * size, size, NULL, NULL, false},
        {(const char *)stored, FM_REAL_DTYPE, ROWS, WIDE_COLUMNS, 0, size, indptr, indices, false},
    };
    fm_layer_spec one = dense_layer(1, FM_LOGISTIC), many = dense_layer(CLASSES, FM_SOFTMAX);
    fm_layer_spec thin = dense_layer(3, FM_TANH), ragged = dense_layer(75, FM_RELU), wide = dense_layer(545, FM_RELU);
    for (int i = 0; i < 4; i++) {
        const fm_matrix *X = &matrices[i % 2];
        fm_shape input = {1, 1, X->columns};
        check_network(&one, 1, X, input, trainings[i / 2]);
        check_network((fm_layer_spec[]){ragged, after(ragged, FM_DROPOUT), thin, many}, 4, X, input, trainings[i / 2]);
        check_network((fm_layer_spec[]){thin, wide, after(wide, FM_DROPOUT), ragged, one}, 5, X, input,
                      trainings[i / 2]);
    }
}

static fm_layer_spec window(fm_layer_kind kind, fm_shape input, int64_t channels, fm_axis axis) {
    int64_t spare = 2 * axis.padding - (axis.size - 1) * axis.dilation - 1;
    fm_shape output = {(input.height + spare) / axis.stride + 1, (input.width + spare) / axis.stride + 1, channels};
    return (fm_layer_spec){kind, .output = output, .down = axis, .across = axis, .winograd = true, .grouped = true};
}

static void test_convolutional_networks(void) {
    int64_t size = sizeof(fm_real);
    fm_shape input = {5, 7, 1};
    fm_matrix X = {(const char *)dense, FM_REAL_DTYPE, 70, 35, COLUMNS * size, size, NULL, NULL, false};
    fm_layer_spec layers[9] = {window(FM_CONVOLUTION, input, 17, (fm_axis){2, 1, 2, 3})};
    layers[1] = window(FM_CONVOLUTION, layers[0].output, 19, (fm_axis){3, 1, 1, 1});
    layers[2] = after(layers[1], FM_NORMALISE), layers[3] = after(layers[1], FM_SCALE);
    layers[4] = window(FM_MAX_POOL, layers[3].output, 19, (fm_axis){2, 2, 1, 0});
    layers[5] = window(FM_CONVOLUTION, layers[4].output, 3, (fm_axis){3, 1, 1, 4});
    layers[6] = window(FM_MEAN_POOL, layers[5].output, 3, (fm_axis){2, 1, 1, 0});
    layers[7] = dense_layer(201, FM_RELU), layers[8] = dense_layer(CLASSES, FM_SOFTMAX);
    layers[0].activation = layers[3].activation = FM_RELU;
    fm_training training = trainings[0];
    training.max_shift = 1, training.flip_across = training.flip_down = true, training.batch_size = 9;
    check_network(layers, 9, &X, input, training);
}

/* Each layer is linear, or is so near its input, and so <forward(x), y> = <x, backward(y)>. */
static void check_transposes(fm_layer_spec layer, fm_shape input, int64_t rows) {
    int64_t sizes[] = {rows * fm_shape_size(input), rows * fm_shape_size(layer.output)};
    fm_real *given[2], *found[2];
    fm_random random = {3};
    for (int side = 0; side < 2; side++) {
        given[side] = malloc((size_t)sizes[side] * sizeof(fm_real)),
        found[side] = malloc((size_t)sizes[side] * sizeof(fm_real));
        for (int64_t i = 0; i < sizes[side]; i++) given[side][i] = (fm_real)uniform(&random);
    }
    static fm_real kernel[MOST_WEIGHTS];
    for (int64_t i = 0; i < MOST_WEIGHTS; i++) kernel[i] = (fm_real)(uniform(&random) / 10);
    const fm_real *used = layer.kind == FM_CONVOLUTION ? kernel : NULL;
    fm_application ways[] = {
        {FM_FORWARD, layer, input, rows, given[0], used, NULL, found[1]},
        {FM_BACKWARD, layer, input, rows, given[0], used, given[1], found[0]},
        {FM_WEIGHT_GRADIENT, layer, input, rows, given[0], NULL, given[1], kernel},
    };
    fm_context context;
    fm_context_open(&context, 3, INFINITY, NULL, NULL);
    for (int way = 0; way < (used ? 3 : 2); way++) CHECK(engine->apply(&context, &ways[way]) == FM_OK);
    fm_context_close(&context);

    double products[2] = {0};
    for (int side = 0; side < 2; side++) {
        for (int64_t i = 0; i < sizes[side]; i++) products[side] += given[side][i] * found[side][i];
        free(given[side]), free(found[side]);
    }
    CHECK(fabs(products[0] - products[1]) < 1e4 * FM_EPSILON);
}

static void test_single_layers(void) {
    fm_shape small = {7, 9, 3}, large = {33, 31, 21};
    for (int64_t padding = 0; padding < 5; padding += 2) {
        check_transposes(window(FM_CONVOLUTION, small, 5, (fm_axis){3, 2, 2, padding}), small, 5);
        check_transposes(window(FM_CONVOLUTION, large, 67, (fm_axis){3, 1, 1, padding}), large, 2);
        check_transposes(window(FM_PATCHES, small, 12, (fm_axis){2, 3, 1, padding}), small, 5);
    }
    check_transposes(window(FM_CONVOLUTION, large, 37, (fm_axis){5, 1, 1, 1}), large, 1);
    check_transposes(window(FM_CONVOLUTION, large, 19, (fm_axis){3, 1, 3, 1}), large, 1);
    check_transposes(window(FM_CONVOLUTION, large, 70, (fm_axis){5, 4, 1, 1}), large, 2);
    check_transposes(window(FM_MAX_POOL, large, 21, (fm_axis){3, 2, 1, 0}), large, 2);
    check_transposes(window(FM_MEAN_POOL, small, 3, (fm_axis){2, 2, 1, 0}), small, 2);
}

int main(void) {
    make_data();
    at_each_cpu_level(test_perceptrons);
    at_each_cpu_level(test_convolutional_networks);
    at_each_cpu_level(test_single_layers);
}
