/* Markov decision processes: value iteration, and learning from experience by temporal differences. */
#ifndef FM_CONTROL_H
#define FM_CONTROL_H

#include "runtime/runtime.h"

typedef struct {
    const fm_matrix *transitions; /* for each action, of packed doubles */
    const double *rewards;        /* (states, actions) */
    int64_t states, actions;
    double discount;
} fm_process;

typedef struct {
    double *values;  /* the start, and then the result */
    int64_t *policy; /* of the last sweep */
    double enough;   /* a spread of the changes at which to stop */
    int64_t sweeps;  /* the most to make, and then those made */
    double least_change, greatest_change;
} fm_iteration;

/* Also stops when time runs out, or when the spread is only rounding. */
fm_status fm_iterate_values(fm_context *context, const fm_process *process, fm_iteration *iteration);

typedef struct {
    double *values, *visits; /* (states, actions) */
    int64_t actions;
    bool follows_policy; /* SARSA, and not Q-learning */
    double discount;
    double rate; /* or 0, for one that falls with a pair's visits */
    double first_epsilon, last_epsilon;
    uint64_t seed;
} fm_learner;

typedef struct {
    int64_t state;
    double reward;
    bool terminated, truncated;
} fm_observation;

/* The action FM_RESET starts an episode. */
enum { FM_RESET = -1 };
typedef fm_status (*fm_world)(void *world, int64_t action, fm_observation *seen);

/* Runs up to `*episodes`, writes the sum of each one's rewards, and says how many there was time for. */
fm_status fm_learn_by_acting(fm_context *context, const fm_learner *learner, fm_world step, void *world,
                             int64_t max_steps, double *returns, int64_t *episodes);

/* A world that draws from a process. Row `action * states + state` of a CSR matrix holds the next states, and the row
 * after those the first ones. `cumulative` has the sum of all the chances before each, and then the total. */
typedef struct {
    const int64_t *indptr, *indices;
    const double *cumulative, *rewards;
    const uint8_t *is_end;
    int64_t states, actions;
    fm_random random;
} fm_simulator;

fm_status fm_simulate(void *simulator, int64_t action, fm_observation *seen);

#endif
