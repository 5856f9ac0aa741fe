"""A least-squares problem in the form that coordinate descent takes. See fm_lasso_problem."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml._moments import centred_rows
from fastml._samples import with_rows_together
from fastml._types import Floats, Matrix
from fastml.linear_model._problem import Problem

# The Gram matrix repays making it up to so many features, or with so many rows for each; for a path, whenever it is
# smaller than X.
_FEW_FEATURES, _ROWS_FOR_EACH_FEATURE = 250, 5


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

    def path(
        self,
        job: native.Job,
        target: int,
        alphas: Floats,
        l1_ratio: float,
        tol: float,
        max_rounds: int,
        positive: bool,
        start: Floats | None = None,
    ) -> tuple[Floats, NDArray[Any], float]:
        """scikit-learn's objective and stopping rule. The solutions, reports, and the worst gap over its limit."""
        quadratic = self.targets[target]
        penalties = [(alpha * l1_ratio, alpha * (1 - l1_ratio)) for alpha in (self.weight * alphas).tolist()]
        limit = max(tol, 1e-14) * quadratic.target_squares
        stopping = Stopping(max(tol / 10, 1e-15), limit, max_rounds, positive)
        solutions, reports = native.lasso_path(
            job, quadratic, penalties, stopping, np.zeros(len(self.x_means)) if start is None else start
        )
        return solutions, reports, reports["gap"].max() / limit if limit else 0
