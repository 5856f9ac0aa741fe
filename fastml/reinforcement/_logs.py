"""The table at which a log's updates cancel. It is the solution of the process whose chances are the log's counts."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastml._types import Floats, Indices
from fastml.reinforcement._planning import value_iteration


class Log(NamedTuple):
    """A pair is `state * actions + action`. The next pair is -1 after a termination."""

    pairs: Indices
    rewards: Floats
    next_pairs: Indices


def _counted(log: Log, first: Floats, onward: Indices, end: int) -> tuple[Any, Any, Any]:
    """Each pair's chances and reward, and whether it was taken. One that was not ends with its first value."""
    counts = np.bincount(log.pairs, minlength=first.size)
    others = np.flatnonzero(counts == 0)
    shares = np.append(1 / counts[log.pairs], np.ones(len(others)))
    pairs, onward = (
        np.append(log.pairs, others),
        np.append(np.where(onward < 0, end, onward), np.full(len(others), end)),
    )
    rewards = np.bincount(pairs, shares * np.append(log.rewards, first.flat[others]))
    return sp.csr_array((shares, (pairs, onward)), (first.size, end + 1)), rewards, counts.reshape(first.shape) > 0


def _solved(chances: Any, rewards: Floats, choices: Indices, discount: float, max_time: float | None) -> Floats:
    """Each pair's value, where `choices` has the pair for each state and action, and an end state follows."""
    end = sp.csr_array(([1.0], ([0], [len(choices)])))
    transitions = [sp.vstack([chances[each], end], "csr") for each in choices.T]
    paid = np.vstack([rewards[choices], np.zeros(choices.shape[1])])
    return rewards + discount * (chances @ value_iteration(transitions, paid, discount, max_time=max_time).values)  # type: ignore[no-any-return]


def _without_the_untried(values: Floats, is_taken: Any) -> Floats:
    return np.where(is_taken | ~is_taken.any(axis=1, keepdims=True), values.reshape(is_taken.shape), -np.inf)


def best_values(log: Log, first: Floats, discount: float, max_time: float | None) -> Floats:
    """An action that a state lacks stands for one that it has, or else its first value could pass for the best."""
    states, actions = first.shape
    chances, rewards, is_taken = _counted(log, first, log.next_pairs // actions, states)
    choices = actions * np.arange(states)[:, None] + np.where(
        is_taken, range(actions), is_taken.argmax(axis=1)[:, None]
    )
    return _without_the_untried(_solved(chances, rewards, choices, discount, max_time), is_taken)


def followed_values(log: Log, first: Floats, discount: float, max_time: float | None) -> Floats:
    """Each pair is a state with no choice."""
    chances, rewards, is_taken = _counted(log, first, log.next_pairs, first.size)
    return _without_the_untried(_solved(chances, rewards, np.arange(first.size)[:, None], discount, max_time), is_taken)
