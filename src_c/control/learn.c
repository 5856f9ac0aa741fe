/* Q-learning and SARSA differ only in the value that they give the next state. */
#include <math.h>

#include "control/control.h"

enum { STEPS_BETWEEN_POLLS = 64 };

/* The rate is the visits to this power. Nearer -1 it averages more noise away, but forgets the start more slowly. */
static const double RATE_EXPONENT = -0.6;
static const double EXPLORING_SHARE = 0.5; /* of the episodes, over which epsilon falls */

/* A truncated episode would have gone on, so its last state keeps its value. */
static void update(const fm_learner *learner, int64_t pair, fm_observation seen, int64_t next_action) {
    const double *next = learner->values + seen.state * learner->actions;
    double future =
        seen.terminated ? 0 : next[learner->follows_policy ? next_action : fm_winner(next, learner->actions)];
    double visits = ++learner->visits[pair], rate = learner->rate > 0 ? learner->rate : pow(visits, RATE_EXPONENT);
    learner->values[pair] += rate * (seen.reward + learner->discount * future - learner->values[pair]);
}

/* Ties go by chance, or else a fresh table would walk into one wall. */
static int64_t choose(const fm_learner *learner, int64_t state, double epsilon, fm_random *random) {
    if (fm_random_share(random) < epsilon) return fm_random_below(random, learner->actions);
    const double *values = learner->values + state * learner->actions;
    int64_t chosen = fm_winner(values, learner->actions);
    for (int64_t action = chosen + 1, ties = 1; action < learner->actions; action++)
        if (values[action] == values[chosen] && !fm_random_below(random, ++ties)) chosen = action;
    return chosen;
}

fm_status fm_learn_by_acting(fm_context *context, const fm_learner *learner, fm_world step, void *world,
                             int64_t max_steps, double *returns, int64_t *episodes) {
    fm_random random = fm_random_stream(learner->seed, 0);
    for (int64_t episode = 0, planned = *episodes; episode < planned; episode++) {
        double done = (double)episode / (double)planned, early = fm_larger(0, 1 - done / EXPLORING_SHARE);
        double epsilon = learner->last_epsilon + early * (learner->first_epsilon - learner->last_epsilon);
        fm_report_progress(context, done);
        fm_observation now = {0};
        FM_TRY(step(world, FM_RESET, &now));
        int64_t action = choose(learner, now.state, epsilon, &random);
        returns[episode] = 0, *episodes = episode + 1;
        for (int64_t k = 0; k < max_steps && !now.terminated && !now.truncated; k++) {
            int64_t pair = now.state * learner->actions + action;
            FM_TRY(step(world, action, &now));
            action = choose(learner, now.state, epsilon, &random);
            update(learner, pair, now, action);
            returns[episode] += now.reward;
            if (k % STEPS_BETWEEN_POLLS) continue;
            FM_TRY(fm_poll(context));
            if (fm_out_of_time(context)) return FM_OK;
        }
    }
    return FM_OK;
}

fm_status fm_simulate(void *simulator, int64_t action, fm_observation *seen) {
    fm_simulator *s = simulator;
    int64_t row = action == FM_RESET ? s->actions * s->states : action * s->states + seen->state;
    int64_t first = s->indptr[row], count = s->indptr[row + 1] - first;
    double low = s->cumulative[first], drawn = low + fm_random_share(&s->random) * (s->cumulative[first + count] - low);
    for (; count > 1; count -= count / 2) first += s->cumulative[first + count / 2] <= drawn ? count / 2 : 0;
    double reward = action == FM_RESET ? 0 : s->rewards[seen->state * s->actions + action];
    *seen = (fm_observation){s->indices[first], reward, .terminated = s->is_end[s->indices[first]]};
    return FM_OK;
}
