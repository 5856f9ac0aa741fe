"""Gymnasium's environments, which are known here only by their interface."""

from math import isfinite, prod
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastml._types import Data, Floats, Indices
from fastml.reinforcement._process import as_reals


def ranges_of(space: Any) -> Indices:
    """The first value and the size of a Discrete space, or a row of both for each part of a Tuple or MultiDiscrete."""
    if isinstance(parts := getattr(space, "spaces", None), tuple):
        return np.vstack([ranges_of(part) for part in parts])
    sizes = getattr(space, "nvec", getattr(space, "n", None))
    if sizes is None or np.ndim(sizes) > 1 or np.shape(sizes) != getattr(space, "shape", ()):
        raise ValueError(f"A table needs discrete spaces, but the environment has {space}. Wrap it to discretise that.")
    return np.stack(np.broadcast_arrays(getattr(space, "start", 0), sizes), axis=-1, dtype=np.int64)


def size_of(ranges: Indices) -> int:
    return prod(ranges[..., 1].ravel().tolist())


def numbered(values: Data, ranges: Indices, name: str) -> NDArray[np.int64]:
    """The place of each value in its space."""
    given, (first, sizes) = np.asarray(values), ranges.T
    if given.dtype.kind in "fiubO" and given.shape[given.ndim - first.ndim :] == first.shape:
        places = as_reals(given, name) - first
        if ((places >= 0) & (places < sizes) & (places == places.round())).all():
            whole = places.astype(np.int64)
            return np.ravel_multi_index(tuple(np.moveaxis(whole, -1, 0)), sizes) if first.ndim else whole  # type: ignore[no-any-return]
    raise ValueError(f"{name} must be whole numbers from {first} to {first + sizes - 1}. Got {values!r}.")


class World:
    """An environment as the core steps it, with states and actions numbered from 0."""

    def __init__(self, environment: Any, seed: int) -> None:
        if not all(hasattr(environment, name) for name in ("observation_space", "action_space", "reset", "step")):
            raise TypeError(
                f"fit takes a Gymnasium environment, but got a {type(environment).__name__}. "
                "See fit_matrices and fit_transitions."
            )
        self.states, self.actions = ranges_of(environment.observation_space), ranges_of(environment.action_space)
        if self.actions.ndim != 1:
            raise ValueError(f"The action space must be Discrete, but it is {environment.action_space}.")
        self._environment, self._first_action = environment, int(self.actions[0])
        self._seed: int | None = seed
        self._seen: dict[Any, int] = {}

    def _number(self, observation: Any) -> int:
        key = observation.tobytes() if isinstance(observation, np.ndarray) else observation
        if key not in self._seen:
            self._seen[key] = int(numbered(observation, self.states, "Observations"))
        return self._seen[key]

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        """A negative action starts an episode."""
        if action < 0:
            (observation, _), self._seed = self._environment.reset(seed=self._seed), None
            return self._number(observation), 0, False, False
        observation, reward, terminated, truncated, _ = self._environment.step(action + self._first_action)
        if not isfinite(reward):
            raise ValueError(f"Rewards must be finite, but the environment gave {reward}.")
        return self._number(observation), reward, terminated, truncated


def environment_matrices(environment: Any) -> tuple[list[Any], Floats]:
    """The transitions and rewards of a Gymnasium toy-text environment, such as FrozenLake, CliffWalking or Taxi.

    The transitions are a sparse matrix for each action. They have one state more than the environment: the last is the
    end state, to which every terminating step leads. A time limit is no part of them.
    """
    if (table := getattr(getattr(environment, "unwrapped", environment), "P", None)) is None:
        raise TypeError(f"{environment} has no table of its transitions, P. Learn from it with QLearning or SARSA.")
    end, n_actions = len(table), len(table[0])
    transitions, rewards = [], np.empty((end + 1, n_actions))
    for action in range(n_actions):
        moves = [(state, *move) for state in range(end) for move in table[state][action]] + [(end, 1, end, 0, True)]
        states, chances, onward, paid, terminated = map(np.array, zip(*moves, strict=True))
        transitions.append(
            sp.csr_array((chances * 1.0, (states, np.where(terminated, end, onward))), (end + 1, end + 1))
        )
        rewards[:, action] = np.bincount(states, chances * paid)
    return transitions, rewards
