"""Q-learning and SARSA, against the solutions from the matrices."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastml.reinforcement import SARSA, QLearning, environment_matrices, evaluate_policy, policy_iteration

LEARNERS = pytest.mark.parametrize("learner", [QLearning, SARSA])


class Treadmill(gymnasium.Env):
    """One state and a reward of 1, with spaces that do not start at 0."""

    observation_space, action_space = gymnasium.spaces.Discrete(1, start=5), gymnasium.spaces.Discrete(1, start=-3)

    def __init__(self, outcome):
        self.outcome = outcome

    def reset(self, seed=None):
        return 5, {}

    def step(self, action):
        assert action == -3
        return *self.outcome(), {}


def loss(matrices, policy, start):
    policy = np.append(policy, 0)[: len(matrices[1])]
    return policy_iteration(*matrices, 0.99).values[start] - evaluate_policy(*matrices, 0.99, policy).values[start]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "start"), [("FrozenLake-v1", 0), ("CliffWalking-v1", 36)])
def test_q_learning_finds_the_optimal_policy_from_matrices(name, start, seed):
    matrices = environment_matrices(gymnasium.make(name))
    assert loss(matrices, QLearning(random_state=seed).fit_matrices(*matrices, start).policy_, start) < 1e-9


@pytest.mark.parametrize(
    ("name", "start", "options"),
    [("FrozenLake-v1", 0, {"n_episodes": 10_000, "epsilon": 0.3}), ("CliffWalking-v1", 36, {"n_episodes": 1000})],
)
def test_q_learning_finds_it_by_acting(name, start, options):
    environment = gymnasium.make(name)
    model = QLearning(random_state=0, **options).fit(environment)
    assert loss(environment_matrices(environment), model.policy_, start) < 1e-9


def test_sarsa_keeps_away_from_the_cliff_and_earns_more_while_it_explores():
    matrices = environment_matrices(gymnasium.make("CliffWalking-v1"))
    bold, careful = (each(random_state=0).fit_matrices(*matrices, 36) for each in (QLearning, SARSA))
    assert 1 < loss(matrices, careful.policy_, 36) < 4
    assert careful.episode_returns_[-2000:].mean() > bold.episode_returns_[-2000:].mean() + 15


@LEARNERS
@pytest.mark.parametrize(
    ("terminated", "truncated", "value"), [(True, False, 1), (False, True, 2), (True, True, 1), (False, False, 2)]
)
def test_termination_is_not_truncation(learner, terminated, truncated, value):
    model = learner(0.5, n_episodes=2000, max_steps=3).fit(Treadmill(lambda: (5, 1, terminated, truncated)))
    assert model.q_values_ == pytest.approx(value, abs=1e-6)
    assert (model.predict(5), model.predict([5, 5]).tolist()) == (-3, [-3, -3])


def test_observations_of_several_parts():
    model = QLearning(1, n_episodes=3000, random_state=0).fit(gymnasium.make("Blackjack-v1"))
    assert model.predict((20, 10, 0)) == 0
    assert model.predict([(20, 10, 0)] * 2).shape == (2,)


@LEARNERS
def test_a_seed_repeats_the_environment_too(learner):
    first, second = (learner(n_episodes=300, random_state=1).fit(gymnasium.make("FrozenLake-v1")) for _ in range(2))
    assert first.q_values_.any()
    assert_array_equal(first.q_values_, second.q_values_)


def test_a_log_gives_the_best_values_or_those_of_its_own_policy():
    rng = np.random.default_rng(0)
    onward, rewards = rng.integers(6, size=(6, 2)), -rng.random((6, 2))
    chances = np.eye(6)[onward.T]
    states, actions, next_actions = np.indices((6, 2, 2)).reshape(3, -1)
    log = states, actions, rewards[states, actions], onward[states, actions], None, next_actions
    assert_allclose(QLearning(0.9).fit_transitions(*log).values_, policy_iteration(chances, rewards, 0.9).values)
    expected = evaluate_policy(chances, rewards, 0.9, np.full((6, 2), 0.5)).values
    assert_allclose(SARSA(0.9, random_state=0).fit_transitions(*log).q_values_.mean(axis=1), expected)
    assert QLearning(0.999).fit_transitions([0, 1], [0, 0], [1, 1], [1, 0]).values_ == pytest.approx(1000)


@LEARNERS
def test_an_action_that_the_log_lacks_is_not_chosen(learner):
    model = learner(1).fit_transitions([0, 1], [1, 2], [-1, -2], [1, np.nan], [False, True], [2, np.nan])
    assert model.policy_.tolist() == [1, 2]
    assert_allclose(model.values_, [-3, -2])


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = QLearning(n_episodes=5).fit(Treadmill(lambda: (5, 1, True, False)))
    with pytest.raises(ZeroDivisionError):
        model.fit(Treadmill(lambda: 1 / 0))
    assert model.q_values_ == 1


def test_max_time():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = QLearning(max_steps=2**60, max_time=0.05).fit_matrices([[[1]]], [1])
    assert model.values_ > 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit(gymnasium.make("CartPole-v1")), "needs discrete spaces"),
        (lambda model: model.fit(np.eye(2)), "takes a Gymnasium environment"),
        (lambda model: model.fit(Treadmill(lambda: (6, 1, True, False))), "from 5 to 5"),
        (lambda model: model.fit(Treadmill(lambda: (5, np.nan, True, False))), "finite"),
        (lambda model: model.fit_matrices([[[1]]], [1]), "needs an end state"),
        (lambda model: model.fit_matrices([[[1]]], [0], start=1), "start must be"),
        (lambda model: model.fit_matrices([[[1]]], [0], start=[0.5]), "sum to 0.5"),
        (lambda model: model.fit_transitions([0], [0], [1], [0]), "needs an end state"),
        (lambda model: model.fit_transitions([-1], [0], [1], [0], [True]), "states must be whole numbers"),
        (lambda model: model.fit_transitions(["a"], [0], [1], [0], [True]), "states must be .* real numbers"),
        (lambda model: model.fit_transitions([0, 1], [0], [1], [0]), "one length"),
        (lambda model: model.fit_transitions([10**15], [0], [1], [0], [True]), "Number the states from 0"),
        (lambda model: SARSA().fit_transitions([0], [0], [1], [0]), "needs next_actions"),
        (lambda model: environment_matrices(gymnasium.make("Blackjack-v1")), "no table"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        call(QLearning(1))
