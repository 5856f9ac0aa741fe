"""The values of one policy, and the ways that lead to an end state."""

from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse import csgraph
from scipy.sparse.linalg import bicgstab, spsolve

from fastml._samples import densified
from fastml._types import Floats, Indices
from fastml.reinforcement._process import Process, require_finite_values

EPSILON = float(np.finfo(np.float64).eps)
_FEW_STATES = 200  # for which a dense factorisation is quickest
# A chain that mixes quickly needs few steps, but its factors fill in. One that does not has sparse factors.
_KRYLOV_STEPS, _KRYLOV_TOLERANCE = 300, 1e-13
_REGRET_WEIGHT = 1e9  # so that only a tie lets a worse action be the way to an end


def _solve(system: Any, right: NDArray[Any]) -> NDArray[Any]:
    if len(right) <= _FEW_STATES:
        return np.linalg.solve(densified(system), right)
    scale = abs(right).max() or 1.0
    # Breakdowns come from a first residual with many zeros, which a scattered start avoids.
    start = np.random.default_rng(0).random(len(right)) * right.any()
    with np.errstate(all="ignore"):
        found = scale * bicgstab(system, right / scale, start, rtol=_KRYLOV_TOLERANCE, maxiter=_KRYLOV_STEPS)[0]
        if abs(system @ found - right).max() <= 100 * _KRYLOV_TOLERANCE * abs(found).max() < np.inf:
            return found  # type: ignore[no-any-return]
    return linalg.solve(system, right) if isinstance(system, np.ndarray) else spsolve(system.tocsc(), right)


def _ways_to_an_end(closeness: Any, is_end: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], Any]:
    """Which states have none, and the next state on the others' likeliest."""
    backwards = sp.csr_array(closeness.T, copy=True)
    backwards.eliminate_zeros()
    backwards.data = 1 / np.maximum(backwards.data, 1e-200)
    distances, onward, _ = csgraph.dijkstra(
        backwards, indices=np.flatnonzero(is_end), return_predecessors=True, min_only=True
    )
    return np.isinf(distances), onward


def evaluate(process: Process, policy: NDArray[Any], discount: float, if_endless: str) -> tuple[Floats, float, float]:
    """The values, their largest residual, and the horizon by which a residual grows into an error."""
    chain, rewards = process.chain(policy)
    going = ~process.is_end
    if discount == 1:
        if (stuck := _ways_to_an_end(chain, process.is_end)[0]).any():
            raise ValueError(if_endless.format(stuck.argmax()))
        chain = sp.diags_array(going * 1.0) @ chain
    system = (sp.eye_array if process.is_sparse else np.eye)(process.n_states) - discount * chain
    values = _solve(system, rewards) * going + 0.0
    require_finite_values(values)
    horizon = 1 / (1 - discount) if discount < 1 else abs(_solve(system, going * 1.0)).max()
    return values, float(abs(system @ values - rewards).max() + 4 * EPSILON * abs(values).max()), float(horizon)


def greedy_that_ends(process: Process, worths: Floats) -> Indices:
    """The best action by `worths`, except in the states from which that would go on for ever."""
    policy = worths.argmax(axis=1)
    if not (stuck := _ways_to_an_end(process.chain(policy)[0], process.is_end)[0]).any():
        return policy  # type: ignore[no-any-return]
    regrets = worths.max(axis=1, keepdims=True) - worths
    closeness = list(map(sp.csr_array, process.weighted(1 / (1 + _REGRET_WEIGHT * regrets / (regrets.max() or 1)))))
    trapped, onward = _ways_to_an_end(reduce(sp.csr_array.maximum, closeness), process.is_end)
    if trapped.any():
        raise ValueError(
            f"With a discount of 1, every state must lead to an end state, but state {trapped.argmax()} does not."
        )
    states = np.flatnonzero(stuck)
    policy[states] = np.argmax([each[states, onward[states]] for each in closeness], axis=0)
    return policy  # type: ignore[no-any-return]
