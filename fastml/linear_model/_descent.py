"""A least-squares problem in the form that coordinate descent takes. See fm_lasso_problem."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._moments import centred_rows
from fastml._samples import with_rows_together
from fastml._types import Floats, Matrix
from fastml.linear_model._problem import Problem

# The Gram matrix repays making it up to so many features, or with so many rows for each; for a path, whenever it is
# smaller than X.
_FEW_FEATURES, _ROWS_FOR_EACH_FEATURE = 250, 5
_ROUNDS_IN_A_TURN, _NEWTON_STEPS = 3, 10


class Quadratic(NamedTuple):
    target: Floats
    target_squares: float
    gram: Floats | None = None
    columns: Matrix | None = None
    offsets: Floats | None = None
    unit: Floats | None = None


class Stopping(NamedTuple):
    step_tolerance: float
    gap_tolerance: float
    max_rounds: int
    positive: bool = False


def _along_the_support(quadratic: Quadratic, l1: float, l2: float, start: Floats) -> Floats:
    """Newton's steps on the weights that are not zero, each as far as the first that reaches zero."""
    assert quadratic.gram is not None
    weights = start.copy()
    for _ in range(_NEWTON_STEPS):
        if not len(own := weights.nonzero()[0]):
            break
        block, signs = quadratic.gram[np.ix_(own, own)], np.sign(weights[own])
        slopes = quadratic.target[own] - block @ weights[own] - l1 * signs - l2 * weights[own]
        block.flat[:: len(own) + 1] = block.diagonal() * (1 + 1e-12) + l2
        _, step, failed = lapack.dposv(block, slopes)
        if failed:
            break
        room = np.divide(-weights[own], step, out=np.full(len(own), np.inf), where=step * signs < 0)
        weights[own] += min(1, room.min()) * step
        if room.min() > 1:
            break
        weights[own[room.argmin()]] = 0
    return weights


def solve_lasso(
    job: native.Job, quadratic: Quadratic, l1: float, l2: float, stopping: Stopping, start: Floats
) -> tuple[Floats, int, float]:
    """The weights, the rounds and the gap. Slow sweeps of a Gram matrix take turns with Newton's steps."""
    rounds, turn = 0, stopping.max_rounds if quadratic.gram is None else _ROUNDS_IN_A_TURN
    while True:
        allowed = min(turn, stopping.max_rounds - rounds)
        (start,), reports = native.lasso_path(job, quadratic, [(l1, l2)], stopping._replace(max_rounds=allowed), start)
        taken, gap = reports.item()
        if (rounds := rounds + taken) >= stopping.max_rounds or taken < allowed or job.out_of_time():
            return start, rounds, gap
        with serial_blas_for(len(start)):
            start = _along_the_support(quadratic, l1, l2, start)


class Descent:
    """It has a `Quadratic` for each target."""

    def __init__(self, problem: Problem, for_a_path: bool = False) -> None:
        features = problem.X.shape[1]
        is_tall = for_a_path or features <= max(_FEW_FEATURES, problem.rows / _ROWS_FOR_EACH_FEATURE)
        if is_tall and not (problem.is_wide or problem.is_too_sparse_to_fill):
            means, scatter, self.weight = problem.moments()
            self.x_means, self.y_means, gram = means[:features], means[features:], scatter[:features, :features].copy()
            self.targets = [
                Quadratic(row[:features], row[place], gram) for place, row in enumerate(scatter[features:], features)
            ]
            return
        self.x_means, self.y_means = problem.means()
        weights = problem.all_weights()
        self.weight, rows = float(weights.sum()), slice(None) if weights.all() else weights.nonzero()[0]
        roots = np.sqrt(weights[rows])
        shared = self._columns(problem.X[rows], roots)
        targets = np.ascontiguousarray(centred_rows(problem.Y[rows], self.y_means, roots).T)
        self.targets = [Quadratic(target, float((target**2).sum()), None, *shared) for target in targets]

    def _columns(self, X: Any, roots: Floats) -> tuple[Matrix, Floats | None, Floats | None]:
        if not isinstance(X, np.ndarray):
            columns = X.T.tocsr().astype(np.float64, copy=False)
            columns.data *= roots[columns.indices]
            return columns, self.x_means * self.weight**0.5, roots / self.weight**0.5
        turned: NDArray[Any] = with_rows_together(X.T)  # type: ignore[assignment]
        is_ours = turned.dtype == np.float64 and not np.may_share_memory(turned, X)
        columns = np.subtract(turned, self.x_means[:, None], out=turned if is_ours else None, order="C")
        if (roots != 1).any():
            columns *= roots
        return columns, None, None

    def penalties(self, alphas: Floats, l1_ratio: float) -> list[tuple[float, float]]:
        """From scikit-learn's, which are on the mean."""
        return [(alpha * l1_ratio, alpha * (1 - l1_ratio)) for alpha in (self.weight * alphas).tolist()]


def stopping_at(tol: float, quadratic: Quadratic, max_rounds: int, positive: bool) -> Stopping:
    """scikit-learn's gap, after shorter steps than it settles for."""
    return Stopping(max(tol / 10, 1e-15), max(max(tol, 1e-14) * quadratic.target_squares, 1e-300), max_rounds, positive)
