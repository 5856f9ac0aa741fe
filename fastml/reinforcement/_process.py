"""A decision process's matrices, checked."""

from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastml._chances import as_distributions
from fastml._samples import all_finite, densified
from fastml._types import Data, Floats

_SPARSE_SHARE = 0.05  # of nonzeros, below which converting a dense matrix repays itself
_SAMPLED_ROWS, _FEW_STATES = 16, 100


def as_reals(given: Data, name: str) -> Any:
    """A C-ordered array of float64, or CSR if it is sparse."""
    try:
        values = sp.csr_array(given) if hasattr(given, "tocsr") else np.asarray(given, order="C")
        if values.dtype.kind in "fiubO":
            return values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    raise ValueError(f"{name} must be an array of real numbers, but its dtype is {values.dtype}.")


def require_finite_values(values: Floats) -> None:
    if not all_finite(values):
        raise ValueError("The values overflowed. Scale the rewards down.")


def _as_square(given: Data, action: int) -> Any:
    matrix = as_reals(given, "transitions")
    if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
        raise ValueError(
            f"transitions must be (actions, states, states), but action {action}'s matrix has shape {matrix.shape}."
        )
    if not isinstance(matrix, np.ndarray):
        matrix.check_format()  # SciPy's own loops trust the indexes
        return matrix if matrix.has_canonical_format else matrix.tocoo(copy=True).tocsr()
    return matrix


def _is_mostly_zeros(matrix: Any) -> bool:
    if not isinstance(matrix, np.ndarray):
        return True
    return len(matrix) > _FEW_STATES and bool(np.mean(matrix[:: len(matrix) // _SAMPLED_ROWS] != 0) < _SPARSE_SHARE)


class Process:
    """`transitions` is a matrix for each action, all dense or all CSR. `rewards` is (states, actions)."""

    def __init__(self, transitions: Data, rewards: Data) -> None:
        if not np.iterable(transitions):
            raise ValueError(f"transitions must have a matrix for each action. Got {transitions!r}.")
        matrices = [_as_square(each, action) for action, each in enumerate(transitions)]
        if len({each.shape for each in matrices}) != 1:
            raise ValueError(
                f"transitions must have a matrix of one shape for each action. Got {[m.shape for m in matrices]}."
            )
        self.is_sparse = any(map(sp.issparse, matrices)) or all(map(_is_mostly_zeros, matrices))
        self.transitions = [
            as_distributions(
                sp.csr_array(each) if self.is_sparse else each,
                f"of the transitions from state {{}} under action {action}".format,
            )
            for action, each in enumerate(matrices)
        ]
        self.n_states, self.n_actions = matrices[0].shape[0], len(matrices)
        self.rewards = self._expected(rewards)

    def _expected(self, rewards: Data) -> Floats:
        shape = self.n_states, self.n_actions
        is_for_moves = not sp.issparse(rewards) and np.ndim(next(iter(rewards), 0) if np.iterable(rewards) else 0) == 2
        if is_for_moves and [np.shape(each) for each in rewards] == [each.shape for each in self.transitions]:
            pairs = zip(self.transitions, rewards, strict=True)
            rewards = np.column_stack([sp.csr_array(chances).multiply(paid).sum(axis=1) for chances, paid in pairs])
        table = as_reals(densified(rewards), "rewards")
        if table.shape not in (shape, shape[:1]):
            raise ValueError(f"rewards must be (states, actions), which is {shape} here. Got {table.shape}.")
        if not all_finite(table):
            raise ValueError("rewards must be finite. To forbid an action, give it a large cost.")
        return np.ascontiguousarray(np.broadcast_to(table.reshape(self.n_states, -1), shape))

    @cached_property
    def is_end(self) -> NDArray[np.bool_]:
        """For each state, whether every action stays there and earns nothing."""
        stays = np.all([each.diagonal() >= 1 - 1e-14 for each in self.transitions], axis=0)
        return stays & ~self.rewards.any(axis=1)  # type: ignore[no-any-return]

    def require_an_end(self) -> None:
        if not self.is_end.any():
            raise ValueError(
                "A discount of 1 needs an end state, in which every action stays with a reward of 0. There is none. "
                "Add one, or use a discount below 1."
            )

    def action_values(self, values: Floats, discount: float) -> Floats:
        return self.rewards + discount * np.column_stack([each @ values for each in self.transitions])  # type: ignore[no-any-return]

    def weighted(self, shares: Floats) -> list[Any]:
        """Each action's transitions, with the rows scaled by its column of `shares`."""
        pairs = zip(self.transitions, shares.T, strict=True)
        return [sp.diags_array(share) @ each if self.is_sparse else share[:, None] * each for each, share in pairs]

    def chain(self, policy: NDArray[Any]) -> tuple[Any, Floats]:
        """The transitions and rewards under a policy, which is each state's action or its chances of each."""
        if policy.ndim == 2:
            return reduce(add, self.weighted(policy)), np.vecdot(policy, self.rewards)
        order = np.argsort(policy, kind="stable")
        parts = [each[np.flatnonzero(policy == action)] for action, each in enumerate(self.transitions)]
        stacked = sp.vstack(parts, "csr") if self.is_sparse else np.vstack(parts)
        return stacked[order.argsort()], self.rewards[np.arange(self.n_states), policy]
