/* Each search finds the process that made its signals. */
#include "check.h"
#include "series/series.h"

enum { LENGTH = 3001, OUTPUT = 0, INPUT, ERRORS, BESIDE, CHANNELS };

static fm_context context;
static double channels[CHANNELS][LENGTH];

/* x[t] = 0.6 x[t - 1] + u[t - 1] + `coloured` (e[t] + 0.5 e[t - 1]), and y = x + `bend` x^2. */
static void simulate(double coloured, double bend) {
    fm_random random = fm_random_stream(0, 0);
    double x = 0, shock = 0;
    memset(channels, 0, sizeof channels);
    for (int t = 1; t < LENGTH; t++) {
        double last = shock;
        shock = uniform(&random), x = 0.6 * x + channels[INPUT][t - 1] + coloured * (shock + 0.5 * last);
        channels[INPUT][t] = uniform(&random), channels[OUTPUT][t] = x + bend * x * x;
    }
}

static void check_armax(void) {
    static const fm_lag_term terms[] = {
        {-1, OUTPUT, 1}, {-1, INPUT, 1}, {-1, ERRORS, 1}, {-1, ERRORS, 0}, {-1, BESIDE, -1}};
    for (int64_t columns = 4; columns <= 5; columns++) { /* Gauss and Newton's steps, and then Newton's */
        simulate(0.3, 0);
        double parameters[3] = {0};
        fm_plant plant = {{*channels, LENGTH, 1, terms, columns}, ERRORS, 3, 1, 3, (int64_t[]){0, 3, 1, 3, 2, 3}};
        fm_plant_outcome found;
        CHECK(fm_search_plant(&context, &plant, 50, parameters, &found) == FM_OK && found.gain == 0);
        CHECK(fabs(parameters[0] - 0.6) < 0.02 && fabs(parameters[1] - 1) < 0.02 && fabs(parameters[2] - 0.5) < 0.05);
    }
}

static void check_wiener(void) {
    static const fm_lag_term terms[] = {{-1, BESIDE, 1}, {-1, INPUT, 1}, {-1, -1, 0},
                                        {-1, BESIDE, 0}, {3, BESIDE, 0}, {-1, ERRORS, 0}};
    simulate(0, 0.2);
    double parameters[] = {0.3, 1, 0, 1, 0};
    fm_plant plant = {{*channels, LENGTH, 1, terms, 6}, ERRORS, 5, 1, 2, NULL};
    fm_plant_outcome found;
    CHECK(fm_search_plant(&context, &plant, 50, parameters, &found) == FM_OK && found.squares < 1e-12);
    CHECK(fabs(parameters[0] - 0.6) < 1e-6 && fabs(parameters[4] * parameters[1] * parameters[1] - 0.2) < 1e-6);
}

static void check_arima(void) {
    simulate(0, 0);
    channels[OUTPUT][700] = NAN;
    double point[3];
    fm_arima_fit fit = {{channels[OUTPUT], LENGTH, {1, 0, 1}, .period = 1}, .fits_mean = true, .max_steps = 200, point};
    CHECK(fm_fit_arimas(&context, &fit, 1) == FM_OK && fit.shortfall == 0);
    CHECK(fabs(point[0] - 0.6) < 0.07 && fabs(point[1]) < 0.07 && fabs(point[2]) < 0.1);
}

int main(void) {
    fm_context_open(&context, 2, INFINITY, NULL, NULL);
    at_each_cpu_level(check_armax), at_each_cpu_level(check_wiener), at_each_cpu_level(check_arima);
    fm_context_close(&context);
}
