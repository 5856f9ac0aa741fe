"""Solving a decision process whose matrices are known."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._base import sharing_docs, warn_of_shortfall
from fastml._chances import as_distributions
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, NONE, POSITIVE, RUN_RULES, SHARE, check_parameters
from fastml._types import Data, Floats, Indices
from fastml.reinforcement._evaluation import EPSILON, evaluate, greedy_that_ends
from fastml.reinforcement._process import Process, as_reals, require_finite_values

_RULES = RUN_RULES | {"discount": SHARE, "tol": NONE | POSITIVE, "max_iter": AT_LEAST_ONE}
_DEFAULT_TOLERANCE = 1e-8  # as a share of the rewards
_OPENING_SWEEPS = 3000  # at a discount of 1. Each is far cheaper than the policy evaluation that it may save
_NEVER_ENDS = "With a discount of 1, the policy must reach an end state, but from state {} it never does."
_EARNS_FOR_EVER = (
    "With a discount of 1, the value of state {} is infinite: rewards can be collected for ever without reaching an "
    "end state. Use a discount below 1."
)

_documented = sharing_docs(
    process="""
    transitions : (actions, states, states) array, or a list of sparse matrices
        The probability of each next state.
    rewards : (states, actions) array
        Or one for each state, or one for each transition, in the form of `transitions`.
    discount : float
        From 0 to 1. At 1, a policy must reach an end state, in which every action stays with a reward of 0.
    """,
    max_time="""
    max_time : float, optional
        Seconds after which it stops, with a warning and a wider bound.
    """,
)


@dataclass(frozen=True, eq=False)
class Solution:
    """Each state's value and action. No value is further than `error_bound` from the true one."""

    __module__ = "fastml.reinforcement"  # so that this file can move

    values: Floats
    policy: NDArray[Any]
    error_bound: float
    n_iter: int


def _read(owner: str, given: dict[str, Any]) -> Process:
    check_parameters(owner, _RULES, given)
    process = Process(given["transitions"], given["rewards"])
    if given["discount"] == 1:
        process.require_an_end()
    return process


def _read_policy(process: Process, policy: Data) -> NDArray[Any]:
    given = np.array(policy)
    if given.shape == process.rewards.shape:
        return as_distributions(as_reals(given, "policy"), "of the policy in state {}".format)  # type: ignore[no-any-return]
    if given.shape != (process.n_states,) or not np.isin(given, np.arange(process.n_actions)).all():
        raise ValueError(
            f"policy must be an action from 0 to {process.n_actions - 1} for each of the {process.n_states} states, or "
            f"probabilities of shape {process.rewards.shape}. Got {given!r}."
        )
    return given.astype(np.int64)


def _default_tolerance(process: Process) -> float:
    """The costs of forbidden actions do not count."""
    return _DEFAULT_TOLERANCE * float(abs(process.rewards.max(axis=1)).max())


def _opening_policy(job: native.Job, process: Process, discount: float) -> Indices:
    if discount < 1:
        return process.rewards.argmax(axis=1)  # type: ignore[no-any-return]
    values = np.zeros(process.n_states)
    native.iterate_values(
        job, process.transitions, process.rewards, 1, values, _default_tolerance(process), _OPENING_SWEEPS
    )
    return greedy_that_ends(process, process.action_values(values, 1))


def _improve(job: native.Job, process: Process, discount: float, max_iter: int) -> Solution:
    policy = _opening_policy(job, process, discount)
    for n_iter in count(1):
        values, residual, horizon = evaluate(process, policy, discount, _EARNS_FOR_EVER)
        worths = process.action_values(values, discount)
        gains = worths.max(axis=1) - worths[np.arange(len(policy)), policy]
        # A gain that the error could explain is a tie, and taking it could go round in circles.
        is_better = gains > 2 * residual * horizon
        if not is_better.any() or n_iter == max_iter or job.out_of_time():
            break
        policy = np.where(is_better, worths.argmax(axis=1), policy)
    bound = float(gains.max() + residual) * horizon
    if is_better.any():
        bound = bound if discount < 1 else np.inf
        warn_of_shortfall(f"The policy was still improving after {n_iter} rounds. The error may be up to {bound:.3g}.")
    return Solution(values, policy, bound, n_iter)


@_documented
def evaluate_policy(transitions: Data, rewards: Data, discount: float, policy: Data) -> Solution:
    """The expected sum of discounted rewards from each state, under a policy.

    Parameters
    ----------
    %(process)s
    policy : (states,) or (states, actions) array
        Each state's action, or its probability of each.

    Examples
    --------
    >>> evaluate_policy([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0, 0], [1, 0]], 0.5, [1, 0]).values
    array([1., 2.])
    """
    process = _read("evaluate_policy", locals())
    chosen = _read_policy(process, policy)
    values, residual, horizon = evaluate(process, chosen, discount, _NEVER_ENDS)
    return Solution(values, chosen, residual * horizon, 1)


@_documented
def policy_iteration(
    transitions: Data, rewards: Data, discount: float, *, max_iter: int = 10_000, max_time: float | None = None
) -> Solution:
    """The best policy and its values, by evaluating a policy and improving it until it stays the same.

    Parameters
    ----------
    %(process)s
    max_iter : int, default=10_000
    %(max_time)s

    Examples
    --------
    >>> policy_iteration([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0, 0], [1, 0]], 0.5).policy
    array([1, 0])
    """
    process = _read("policy_iteration", locals())
    return _improve(native.Job(None, max_time), process, discount, max_iter)


@_documented
def value_iteration(
    transitions: Data,
    rewards: Data,
    discount: float,
    *,
    tol: float | None = None,
    max_iter: int = 1_000_000,
    n_jobs: int | None = None,
    max_time: float | None = None,
) -> Solution:
    """The best values and a policy for them, by sweeps of Bellman's equation over the states.

    At a discount of 1, sweeps alone bound nothing, so it finishes as `policy_iteration` does.

    Parameters
    ----------
    %(process)s
    tol : float, optional
        The `error_bound` to reach. The policy loses at most twice that. By default, 1e-8 times the size of the rewards.
    max_iter : int, default=1_000_000
    %(threads)s
    %(max_time)s

    Examples
    --------
    >>> value_iteration([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0, 0], [1, 0]], 0.5).values.round(6)
    array([1., 2.])
    """
    process, job = _read("value_iteration", locals()), native.Job(n_jobs, max_time)
    if discount == 1:
        return _improve(job, process, discount, max_iter)
    allowed, values = tol or _default_tolerance(process), np.zeros(process.n_states)
    future = discount / (1 - discount)
    enough = allowed / future if future else np.inf  # which leaves half for rounding
    policy, sweeps, least, greatest = native.iterate_values(
        job, process.transitions, process.rewards, discount, values, enough, max_iter
    )
    rounding = 4 * EPSILON * float(abs(values).max()) / (1 - discount)
    # All later sweeps together add between `future` times the least change, and that times the greatest.
    with np.errstate(over="ignore"):
        values += future * (least + greatest) / 2
    require_finite_values(values)
    values[process.is_end] = 0
    bound = future * (greatest - least) / 2 + rounding
    if bound > allowed and (tol or bound > 2 * rounding):
        warn_of_shortfall(f"After {sweeps} sweeps, the error may be up to {bound:.3g}, and not {allowed:.3g}.")
    return Solution(values, policy, bound, sweeps)
