/* Value iteration, Q-learning and variable elimination, against plain loops. */
#include <string.h>

#include "belief/belief.h"
#include "check.h"
#include "control/control.h"

enum { STATES = 301, ACTIONS = 3, VARIABLES = 9, PARENTS = 3, LARGEST_TABLE = 81 };

static fm_context context;

static void check_values(void) {
    static double chances[ACTIONS][STATES][STATES], rewards[STATES][ACTIONS], values[STATES];
    fm_random random = fm_random_stream(0, 0);
    fm_matrix transitions[ACTIONS];
    memset(chances, 0, sizeof chances);
    for (int a = 0; a < ACTIONS; a++) {
        transitions[a] = fm_packed_matrix(chances[a], FM_FLOAT64, STATES, STATES);
        for (int s = 0; s < STATES; s++) {
            rewards[s][a] = uniform(&random), values[s] = 0;
            for (int k = 0; k < 2; k++) chances[a][s][fm_random_below(&random, STATES)] += 0.5;
        }
    }
    int64_t policy[STATES];
    fm_iteration iteration = {values, policy, 1e-10, .sweeps = 1000};
    CHECK(fm_iterate_values(&context, &(fm_process){transitions, *rewards, STATES, ACTIONS, 0.9}, &iteration) == FM_OK);
    for (int s = 0; s < STATES; s++) {
        double worths[ACTIONS];
        for (int a = 0; a < ACTIONS; a++) {
            worths[a] = rewards[s][a];
            for (int next = 0; next < STATES; next++) worths[a] += 0.9 * chances[a][s][next] * values[next];
        }
        CHECK(fm_winner(worths, ACTIONS) == policy[s]);
        CHECK(fabs(worths[policy[s]] - values[s] - 0.9 * iteration.least_change) < 1e-9);
    }
}

/* State 0 may stay for nothing, or take 1 and then end half of the time. */
static void check_learning(void) {
    static double returns[4000];
    double values[4] = {0}, visits[4] = {0};
    int64_t episodes = 4000;
    fm_simulator world = {(int64_t[]){0, 1, 2, 4, 5, 6},
                          (int64_t[]){0, 1, 0, 1, 1, 0},
                          (double[]){0, 1, 2, 2.5, 3, 4, 5},
                          (double[]){0, 1, 0, 0},
                          (uint8_t[]){0, 1},
                          2,
                          2,
                          fm_random_stream(0, 1)};
    fm_learner learner = {values, visits, 2, .discount = 0.5, .first_epsilon = 1, .last_epsilon = 0.1};
    CHECK(fm_learn_by_acting(&context, &learner, fm_simulate, &world, 100, returns, &episodes) == FM_OK);
    CHECK(episodes == 4000 && fabs(values[1] - 4.0 / 3) < 0.06 && fabs(values[0] - 2.0 / 3) < 0.06);
}

/* Each variable has the three before it as parents. A faint table sends the sums through logarithms. */
static void check_posterior(double faintest) {
    int64_t sizes[VARIABLES], order[VARIABLES], families[VARIABLES * (PARENTS + 1)], observed[VARIABLES];
    int64_t starts[VARIABLES + 1] = {0}, offsets[VARIABLES + 1] = {0}, cases = 1, draws[VARIABLES][3];
    double chances[VARIABLES * LARGEST_TABLE], logs[VARIABLES * LARGEST_TABLE], least[VARIABLES];
    fm_random random = fm_random_stream(0, 0);
    for (int v = 0; v < VARIABLES; v++) {
        int64_t entries = 1;
        order[v] = v, cases *= sizes[v] = 1 + (v + 1) % 3, observed[v] = v >= 7 ? 0 : -1, least[v] = faintest;
        starts[v + 1] = starts[v];
        for (int64_t k = fm_max(0, v - PARENTS); k <= v; k++) families[starts[v + 1]++] = k, entries *= sizes[k];
        offsets[v + 1] = offsets[v] + entries;
        for (int64_t k = offsets[v]; k < offsets[v + 1]; k++) logs[k] = log(chances[k] = 0.6 + 0.3 * uniform(&random));
    }
    double expected[3] = {0}, posterior[3], total = 0;
    for (int64_t each = 0; each < cases; each++) {
        int64_t values[VARIABLES], rest = each;
        double product = 1;
        for (int v = 0; v < VARIABLES; rest /= sizes[v++]) {
            int64_t entry = 0;
            values[v] = rest % sizes[v];
            for (int64_t k = starts[v]; k < starts[v + 1]; k++)
                entry = entry * sizes[families[k]] + values[families[k]];
            product *= observed[v] < 0 || observed[v] == values[v] ? chances[offsets[v] + entry] : 0;
        }
        expected[values[4]] += product, total += product;
    }
    fm_belief_network network = {VARIABLES, sizes, order, families, starts, chances, logs, offsets, least};
    fm_inquiry query = {observed, (int64_t[]){4}, 1, .posterior = posterior};
    CHECK(fm_infer(&context, &network, &query) == FM_OK && fabs(query.log_probability - log(total)) < 1e-12);
    for (int k = 0; k < 3; k++) CHECK(fabs(posterior[k] - expected[k] / total) < 1e-12);
    fm_inquiry sample = {observed, .posterior = posterior, .draws = *draws, .rows = 3};
    CHECK(fm_infer(&context, &network, &sample) == FM_OK && fabs(sample.log_probability - log(total)) < 1e-12);
    for (int v = 0; v < VARIABLES; v++) CHECK(draws[v][2] >= 0 && draws[v][2] < (v >= 7 ? 1 : sizes[v]));
}

int main(void) {
    fm_context_open(&context, 2, INFINITY, NULL, NULL);
    at_each_cpu_level(check_values);
    check_learning(), check_posterior(0.3), check_posterior(1e-200);
    fm_context_close(&context);
}
