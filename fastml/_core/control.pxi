from libc.stdint cimport uint8_t


cdef extern from "control/control.h" nogil:
    ctypedef struct fm_random:
        uint64_t state

    ctypedef struct fm_process:
        const fm_matrix *transitions
        const double *rewards
        int64_t states, actions
        double discount

    ctypedef struct fm_iteration:
        double *values
        int64_t *policy
        double enough
        int64_t sweeps
        double least_change, greatest_change

    ctypedef struct fm_learner:
        double *values
        double *visits
        int64_t actions
        bint follows_policy
        double discount, rate, first_epsilon, last_epsilon
        uint64_t seed

    ctypedef struct fm_observation:
        int64_t state
        double reward
        bint terminated, truncated

    ctypedef struct fm_simulator:
        const int64_t *indptr
        const int64_t *indices
        const double *cumulative
        const double *rewards
        const uint8_t *is_end
        int64_t states, actions
        fm_random random

    ctypedef fm_status (*fm_world)(void *, int64_t action, fm_observation *) noexcept

    fm_random fm_random_stream(uint64_t seed, uint64_t task)
    fm_status fm_iterate_values(fm_context *, const fm_process *, fm_iteration *)
    fm_status fm_learn_by_acting(fm_context *, const fm_learner *, fm_world, void *, int64_t, double *, int64_t *)
    fm_status fm_simulate(void *, int64_t action, fm_observation *)


def iterate_values(Job job not None, transitions, rewards, double discount, values, double enough, int64_t sweeps):
    """Changes the values. Returns the policy, the sweeps made, and the least and greatest change in the last."""
    cdef int64_t states = len(values), actions = len(transitions), action
    matrices, policy = [as_matrix(each) for each in transitions], empty(states, int64)
    views = empty(actions * sizeof(fm_matrix), np.uint8)
    cdef fm_matrix *chances = <fm_matrix *>address(views)
    for action in range(actions):
        chances[action] = (<Matrix>matrices[action]).view
    cdef fm_process process = fm_process(chances, grid_of(rewards, states, actions), states, actions, discount)
    cdef double *start = <double *>vector_of(values, states)
    cdef fm_iteration iteration = fm_iteration(start, <int64_t *>address(policy), enough, sweeps, 0, 0)
    with nogil:
        status = fm_iterate_values(job.open(), &process, &iteration)
    job.close(status)
    return policy, iteration.sweeps, iteration.least_change, iteration.greatest_change


cdef fm_status call_world(void *state, int64_t action, fm_observation *seen) noexcept with gil:
    job, step = <tuple>state
    try:
        seen.state, seen.reward, seen.terminated, seen.truncated = step(action)
    except BaseException as error:
        (<Job>job).error = error
        return FM_CANCELLED
    return FM_OK


cdef class Learner:
    """It changes the values. The caller checks that every state and action is inside them."""

    cdef fm_learner learner
    cdef object arrays

    def __cinit__(self, values, settings):
        cdef fm_learner *own = &self.learner
        self.arrays = values, np.zeros(values.shape)
        own.actions = values.shape[1]
        own.values, own.visits = <double *>grid_of(values, len(values), own.actions), <double *>address(self.arrays[1])
        own.follows_policy, own.discount, own.rate, own.first_epsilon, own.last_epsilon, own.seed = settings

    cdef run(self, Job job, fm_world step, void *world, int64_t episodes, int64_t max_steps):
        returns = empty(episodes)
        cdef double *out = <double *>address(returns)
        with nogil:
            status = fm_learn_by_acting(job.open(), &self.learner, step, world, max_steps, out, &episodes)
        job.close(status)
        return returns[:episodes]

    def act(self, Job job not None, step, episodes, max_steps):
        """`step(action)` gives an fm_observation as a tuple. Returns the episodes' returns."""
        world = job, step
        return self.run(job, call_world, <void *>world, episodes, max_steps)

    def simulate(self, Job job not None, arrays, episodes, max_steps):
        """The same, in the world of fm_simulator's arrays."""
        indptr, indices, cumulative, rewards, is_end = arrays
        cdef fm_simulator world
        world.states, world.actions = rewards.shape
        world.indptr, world.indices = <int64_t *>address(indptr), <int64_t *>address(indices)
        world.cumulative, world.is_end = vector_of(cumulative, len(indices) + 1), <uint8_t *>address(is_end)
        world.rewards = grid_of(rewards, world.states, world.actions)
        world.random = fm_random_stream(self.learner.seed, 1)
        return self.run(job, fm_simulate, &world, episodes, max_steps)
