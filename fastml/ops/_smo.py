"""The SMO solver on arrays. The enumerations follow src_c/svm/svm.h."""

import math
import warnings
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._core import native
from fastml._covariance import KERNEL_RULES, Covariance, is_named, named_term, resolve_gamma
from fastml._memory import require_memory
from fastml._parameters import (
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    POSITIVE_OR_INFINITE,
    RUN_RULES,
    check_parameters,
    integer,
)
from fastml._reals import real_array, real_matrix
from fastml._samples import check_finite
from fastml._types import Data, Floats, Indices
from fastml._weights import check_sample_weight

SOLVER_RULES = {
    **KERNEL_RULES,
    **RUN_RULES,
    "C": POSITIVE_OR_INFINITE,
    "nu": FRACTION,
    "epsilon": NON_NEGATIVE,
    "tol": POSITIVE,
    "shrinking": BOOLEAN,
    "cache_size": NONE | POSITIVE,
    "max_iter": integer("-1 or a number of steps", lambda value: -1 <= value < 2**63),
}


class Formulation(IntEnum):
    C_SVC, NU_SVC, HARD_MARGIN, EPSILON_SVR, NU_SVR, ONE_CLASS = range(6)


class Outcome(IntEnum):
    CONVERGED, STEP_LIMIT, STALLED, NO_MARGIN, TIME_LIMIT = range(5)


class Settings(NamedTuple):
    formulation: Formulation
    C: float
    nu: float
    epsilon: float
    tol: float
    max_iter: int
    shrinking: bool
    cache_bytes: float

    @classmethod
    def of(cls, formulation: Formulation, parameters: dict[str, Any]) -> "Settings":
        C = parameters.get("C", 1.0)
        if math.isinf(C) and formulation == Formulation.NU_SVR:
            raise ValueError("A nu-SVR needs a finite C, because nu shares C out among the rows.")
        return cls(
            Formulation.HARD_MARGIN if math.isinf(C) and formulation == Formulation.C_SVC else formulation,
            C,
            parameters.get("nu", 0.0),
            parameters.get("epsilon", 0.0),
            parameters["tol"],
            parameters["max_iter"],
            parameters.get("shrinking", True),
            1e6 * (parameters["cache_size"] or 0),
        )


class Problems(NamedTuple):
    """A problem for each variant (a fold or a target) and pair of classes. See fm_svm_task."""

    rows: Indices
    class_starts: Indices
    weights: Floats
    targets: Floats | None = None


class Solution(NamedTuple):
    """See fm_svm_solution."""

    coefficients: Floats
    reports: NDArray[np.void]
    decisions: Floats | None = None

    def variants(self, which: slice) -> "Solution":
        return Solution(self.coefficients[which], self.reports[which])


def group_by_class(codes: Indices, classes: int) -> tuple[Indices, Indices]:
    """The order that puts rows class by class, and where each class then starts."""
    order = codes.astype(np.min_scalar_type(classes)).argsort(kind="stable")
    return order, codes[order].searchsorted(np.arange(classes + 1))


def solve(
    job: native.Job,
    settings: Settings,
    covariance: Covariance,
    X: Data,
    problems: Problems,
    *,
    start: Floats | None = None,
    want_decisions: bool = False,
) -> Solution:
    classes, (variants, count) = len(problems.class_starts) - 1, problems.weights.shape
    shape = (variants, max(1, classes - 1), count)
    size = 8 * math.prod(shape) * (3 + want_decisions) + 32 * variants * classes**2
    require_memory(size, f"Training on {count} rows of {classes} classes", "Use fewer classes, or LinearSVC.")
    coefficients = np.zeros(shape) if start is None else start
    decisions = np.empty(shape) if want_decisions else None
    reports = native.svm_train(
        job, settings, covariance.kernel, covariance.samples(X), *problems, coefficients, decisions
    )
    return Solution(coefficients, reports, decisions)


def describe_shortfall(settings: Settings, reports: NDArray[np.void]) -> str | None:
    """Say why some problems did not converge, if any did not. A hard margin that was not found is an error."""
    outcomes = reports["outcome"]
    if not outcomes.any():
        return None
    outcome, gap = outcomes.max(), reports["kkt_gap"].max()
    # Below a gap of 1, every row is on its own side.
    if settings.formulation == Formulation.HARD_MARGIN and (
        Outcome.NO_MARGIN in outcomes or (outcome != Outcome.TIME_LIMIT and settings.max_iter < 0 and gap >= 1)
    ):
        raise ValueError(
            "C=inf asks for a hard margin, but the classes are not separable with this kernel. Use a finite C."
        )
    if outcome == Outcome.NO_MARGIN:
        return (
            f"The classes overlap so much that nu={settings.nu} leaves no margin, and the model is arbitrary. Raise nu."
        )
    if outcome == Outcome.TIME_LIMIT:
        cause, cure = "reached max_time", "Allow more time for a better model."
    elif outcome == Outcome.STEP_LIMIT and settings.max_iter >= 0:
        cause, cure = f"terminated early (max_iter={settings.max_iter})", "Raise max_iter, or scale the features."
    else:
        cause, cure = "stopped making progress", "Scale the features to about 1, lower C, or raise tol."
    return f"Solver {cause} with a KKT gap of {gap:.3g}, where tol is {settings.tol:g}. {cure}"


class SMOResult(NamedTuple):
    """What `smo` found. The decision function is `K @ coefficients + intercept`."""

    coefficients: Floats
    intercept: float
    dual_objective: float
    kkt_gap: float
    n_iter: int
    converged: bool


def smo(
    X: Data,
    y: ArrayLike,
    C: float = 1.0,
    *,
    epsilon: float | None = None,
    kernel: str = "precomputed",
    gamma: str | float = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    sample_weight: ArrayLike | None = None,
    tol: float = 1e-3,
    max_iter: int = -1,
    max_time: float | None = None,
    cache_size: float | None = None,
    n_jobs: int | None = None,
) -> SMOResult:
    """Solve one support vector machine's dual problem.

    Parameters
    ----------
    X : array-like of shape (n, n), or array-like or CSR matrix of shape (n, n_features)
        The kernel matrix, or with another `kernel`, the samples.
    y : array-like of shape (n,)
        Labels of +1 and -1, or with `epsilon`, real targets.
    C : float, default=1.0
        The bound on each coefficient. `inf` asks for a hard margin.
    epsilon : float, optional
        Makes it a regression, with a tube this wide on each side.
    kernel : {"precomputed", "linear", "poly", "rbf", "laplacian", "sigmoid"}, default="precomputed"
        With `gamma`, `degree` and `coef0`, as in `fastml.svm.SVC`.
    sample_weight, tol, max_iter, max_time, cache_size, n_jobs
        As in `fastml.svm.SVC`. Stopping early is a `RuntimeWarning`.

    Returns
    -------
    SMOResult
        A signed coefficient for every row, which is 0 unless the row is a support vector.

    Examples
    --------
    >>> result = smo([[-1.0], [1.0], [3.0]], [-1, 1, 1], C=10, kernel="linear")
    >>> result.coefficients.round(3), round(result.dual_objective, 3)
    (array([-0.5,  0.5,  0. ]), 0.5)
    """
    parameters = dict(locals())
    check_parameters("smo", {**SOLVER_RULES, "epsilon": NONE | NON_NEGATIVE}, parameters)
    X, targets = real_matrix(X), real_array(y, "y").astype(np.float64)
    if X.ndim != 2 or 0 in X.shape or targets.shape != X.shape[:1]:
        raise ValueError(
            f"X must be a matrix with a row for each of y, but their shapes are {X.shape} and {targets.shape}."
        )
    check_kernel_matrix(kernel, X)
    check_finite(targets, "y")
    weights = check_sample_weight(sample_weight, len(targets))
    rows = weights.nonzero()[0]

    if epsilon is not None:
        settings = Settings.of(Formulation.EPSILON_SVR, parameters)
        problems = Problems(rows, np.array([0, len(rows)]), weights[None, rows], targets[None, rows])
    elif np.array_equal(np.unique(targets[rows]), [-1, 1]):
        settings = Settings.of(Formulation.C_SVC, parameters | {"epsilon": 0.0})
        order, class_starts = group_by_class((targets[rows] < 0).astype(np.int64), 2)
        problems = Problems(rows[order], class_starts, weights[None, rows[order]])
    else:
        raise ValueError("y must hold both +1 and -1, and nothing else. For a regression, pass epsilon.")

    job = native.Job(n_jobs, max_time)
    term = named_term(kernel, resolve_gamma(kernel, gamma, X, rows, weights[rows], job), degree, coef0)
    solution = solve(job, settings, Covariance((term,)), X, problems)
    if shortfall := describe_shortfall(settings, solution.reports):
        warnings.warn(shortfall, RuntimeWarning, stacklevel=2)
    coefficients = np.zeros(len(targets))
    coefficients[problems.rows] = solution.coefficients[0, 0]
    intercept, objective, kkt_gap, _, steps, _ = solution.reports.item()
    return SMOResult(coefficients, intercept, objective, kkt_gap, steps, not shortfall)


def check_kernel_matrix(kernel: object, X: Data) -> None:
    if not is_named(kernel, "precomputed"):
        return
    if not isinstance(X, np.ndarray):
        raise TypeError("Sparse precomputed kernels are not supported. Pass X.toarray().")
    if X.shape[0] != X.shape[1]:
        check_finite(X)
        raise ValueError(f"Precomputed matrix must be a square matrix, but X has shape {X.shape}.")
