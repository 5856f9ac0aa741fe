"""The solvers, against Bellman's equation, enumeration and each other."""

from itertools import product

import gymnasium
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastml.reinforcement import environment_matrices, evaluate_policy, policy_iteration, value_iteration

SOLVERS = pytest.mark.parametrize("solve", [value_iteration, policy_iteration])
STAY, SWAP = np.eye(2), np.eye(2)[::-1]


def random_process(states, actions=3, successors=4, seed=0):
    rng = np.random.default_rng(seed)
    chances = np.zeros((actions, states, states))
    np.put_along_axis(chances, rng.integers(states, size=(actions, states, successors)), rng.random(successors), 2)
    return chances / chances.sum(axis=2, keepdims=True), rng.standard_normal((states, actions))


def corridor(length, slip=0.1):
    """Left or right, at a cost of 1, until the last state."""
    here = np.arange(length)
    left, right = (
        sp.csr_array(
            (np.ones(length), (here, np.where(here == length - 1, here, (here + step).clip(0)))), (length,) * 2
        )
        for step in (-1, 1)
    )
    moves = [(1 - slip) * left + slip * right, (1 - slip) * right + slip * left]
    return moves, -np.column_stack([here < length - 1] * 2).astype(float)


def exact_values(chances, rewards, discount, policy):
    states = np.arange(len(policy))
    return np.linalg.solve(np.eye(len(policy)) - discount * chances[policy, states], rewards[states, policy])


@SOLVERS
@pytest.mark.parametrize("seed", range(5))
def test_no_policy_is_better(solve, seed):
    chances, rewards = random_process(5, seed=seed)
    best = np.max([exact_values(chances, rewards, 0.9, np.array(each)) for each in product(range(3), repeat=5)], axis=0)
    found = solve(chances, rewards, 0.9)
    assert abs(found.values - best).max() <= found.error_bound + 1e-14 < 1e-7
    assert_allclose(exact_values(chances, rewards, 0.9, found.policy), best, atol=1e-7)


@pytest.mark.parametrize(("states", "successors"), [(1, 1), (37, 1), (301, 3), (301, 300)])
@pytest.mark.parametrize("discount", [0, 0.5, 0.999])
def test_both_satisfy_bellmans_equation_and_agree(states, successors, discount):
    chances, rewards = random_process(states, successors=successors)
    swept, improved = value_iteration(chances, rewards, discount), policy_iteration(chances, rewards, discount)
    for found in (swept, improved):
        assert_allclose((rewards + discount * (chances @ found.values).T).max(axis=1), found.values, atol=1e-7)
    assert abs(swept.values - improved.values).max() <= swept.error_bound + improved.error_bound < 1e-5
    assert_array_equal(swept.policy, improved.policy)


@pytest.mark.parametrize("tol", [1, 1e-2, 1e-5])
def test_the_bound_holds_when_it_is_loose(tol):
    chances, rewards = random_process(60, successors=2)
    found, best = value_iteration(chances, rewards, 0.95, tol=tol), policy_iteration(chances, rewards, 0.95).values
    assert abs(found.values - best).max() <= found.error_bound <= tol
    assert (best - exact_values(chances, rewards, 0.95, found.policy)).max() <= 2 * tol


@SOLVERS
def test_stopping_early_warns_and_the_bound_still_holds(solve):
    moves, costs = corridor(40)
    with pytest.warns(ConvergenceWarning, match="error may be up to"):
        found = solve(moves, costs, 0.95, max_iter=1)
    assert 1e-3 < abs(found.values - solve(moves, costs, 0.95).values).max() <= found.error_bound


@SOLVERS
@pytest.mark.parametrize(
    "form",
    [
        lambda chances: chances.tolist(),
        lambda chances: chances.astype(np.float32),
        np.asfortranarray,
        lambda chances: list(map(sp.csr_matrix, chances)),
        lambda chances: [sp.coo_array(chances[0]), chances[1], sp.csc_array(chances[2])],
    ],
)
def test_every_form_of_the_transitions(solve, form):
    chances, rewards = random_process(20)
    assert_allclose(solve(form(chances), rewards, 0.9).values, solve(chances, rewards, 0.9).values, atol=1e-5)


@SOLVERS
def test_every_form_and_scale_of_the_rewards(solve):
    chances, rewards = random_process(20)
    for scale in (1e-12, 1e12):
        assert_allclose(
            solve(chances, rewards * scale, 0.9).values / scale, solve(chances, rewards, 0.9).values, atol=1e-6
        )
    assert_allclose(solve(chances, rewards[:, 0], 0.9).values, solve(chances, rewards[:, [0, 0, 0]], 0.9).values)
    paid = np.random.default_rng(0).random(chances.shape)
    expected = solve(chances, (chances * paid).sum(axis=2).T, 0.9).values
    for form in (paid, list(map(sp.csr_array, paid))):
        assert_allclose(solve(chances, form, 0.9).values, expected)


def test_the_same_bits_on_any_threads():
    moves, costs = corridor(50_001)
    one, all_of_them = (value_iteration(moves, costs, 0.8, n_jobs=n_jobs).values for n_jobs in (1, -1))
    assert_array_equal(one, all_of_them)


def test_evaluating_a_policy():
    chances, rewards = random_process(300)
    policy = np.arange(300) % 3
    for form in (policy, np.eye(3)[policy]):
        assert_allclose(
            evaluate_policy(chances, rewards, 0.99, form).values,
            exact_values(chances, rewards, 0.99, policy),
            atol=1e-9,
        )
    expected = np.linalg.solve(np.eye(300) - 0.9 * chances.mean(axis=0), rewards.mean(axis=1))
    assert_allclose(evaluate_policy(chances, rewards, 0.9, np.full((300, 3), 1 / 3)).values, expected, atol=1e-9)


@SOLVERS
@pytest.mark.parametrize("length", [5, 5000])
def test_a_discount_of_1_counts_the_steps(solve, length):
    found = solve(*corridor(length, slip=0), 1)
    assert_allclose(found.values, np.arange(1 - length, 1), atol=1e-6)
    assert found.policy[:-1].all()
    assert found.error_bound < 1e-3


@SOLVERS
@pytest.mark.parametrize(
    ("name", "options", "start", "value"),
    [
        ("FrozenLake-v1", {}, 0, 14 / 17),
        ("FrozenLake-v1", {"is_slippery": False}, 0, 1),
        ("FrozenLake8x8-v1", {}, 0, 1),
        ("CliffWalking-v1", {}, 36, -13),
    ],
)
def test_toy_text_with_a_discount_of_1(solve, name, options, start, value):
    """On the lake, walking into a wall for ever ties with the way to the goal."""
    matrices = environment_matrices(gymnasium.make(name, **options))
    found = solve(*matrices, 1)
    assert found.values[start] == pytest.approx(value)
    assert_allclose(evaluate_policy(*matrices, 1, found.policy).values, found.values)


@SOLVERS
@pytest.mark.parametrize(
    ("chances", "rewards", "discount", "message"),
    [
        ([STAY, 0.9 * SWAP], STAY, 0.9, "state 0 under action 1 sum to 0.9, but must sum to 1"),
        ([sp.csr_array([[1.0, 0], [0, 0]])], [0, 0], 0.9, "state 1 under action 0 sum to 0"),
        ([[[2, -1], [0, 1]]], [0, 0], 0.9, "must not be negative"),
        ([[[np.nan, 1], [0, 1]]], [0, 0], 0.9, "sum to nan"),
        ([STAY, SWAP], STAY, 1, "discount of 1 needs an end state"),
        ([STAY], [0, -1], 1, "state 1 does not"),
        ([STAY, [[1, 0], [1, 0]]], [[0, 0], [1, 0]], 1, "state 1 is infinite"),
        ([STAY], [0, 0], 1.1, "'discount' parameter"),
        (STAY, [0, 0], 0.9, r"must be \(actions, states, states\)"),
        ([STAY, np.eye(3)], STAY, 0.9, "one shape"),
        ([], [], 0.9, "one shape"),
        ([STAY], [[0, 0]], 0.9, r"must be \(states, actions\)"),
        ([STAY], [0, np.inf], 0.9, "finite"),
        ([STAY], [1e308, 0], 0.9, "overflowed"),
    ],
)
def test_bad_processes(solve, chances, rewards, discount, message):
    with pytest.raises(ValueError, match=message):
        solve(chances, rewards, discount)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 2, 0], "from 0 to 1"),
        ([0.5, 0, 0], "from 0 to 1"),
        (np.ones((3, 2)), "sum to 2"),
        ([0, 0, 0], "never does"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(ValueError, match=message):
        evaluate_policy(*corridor(3, slip=0), 1, policy)
