"""The KKT gap of a fitted SVM, recomputed in float64 over all rows. It shows which solvers stopped early.

Every formulation minimises a'Qa / 2 + p'a over 0 <= a <= bound, with signs s and s'a fixed. With the descent
d = -s * gradient, the gap is the largest d among multipliers whose s * a can rise, less the smallest among those whose
s * a can fall. LIBSVM stops when it is under `tol`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.metrics.pairwise import pairwise_kernels

from .datasets import Matrix

DEFAULTS = {"C": 1.0, "nu": 0.5, "epsilon": 0.1, "kernel": "rbf", "gamma": "scale", "degree": 3, "coef0": 0.0}
# Rows of the kernel matrix that are held at once.
BLOCK_ROWS = 1024
# A multiplier this close to a bound, relative to the box, is on it: float32 solvers can't land exactly.
BOUND_SLACK = 1e-5


@dataclass(frozen=True)
class DualSolution:
    """`support_` and `dual_coef_`, in scikit-learn's layout."""

    support: np.ndarray
    coefficients: np.ndarray


def logistic_gap(X: Matrix, y: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray) -> float:
    """Return the largest part of the mean loss's gradient at C = 1, which is what `tol` bounds."""
    weights = np.asarray(coefficients, np.float64).reshape(-1, X.shape[1]).T
    scores = X @ weights + np.ravel(intercepts)
    has_two = weights.shape[1] == 1
    deltas = (special.expit(scores) if has_two else special.softmax(scores, axis=1)) - (
        y[:, None] == np.arange(weights.shape[1]) + has_two
    )
    return float(max(abs(X.T @ deltas + weights).max(), abs(deltas.sum(axis=0)).max()) / len(y))


def scale_gamma(X: Matrix) -> float:
    """Return the number that gamma="scale" stands for."""
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return float(1 / (X.shape[1] * variance))


def kkt_gap(estimator: str, params: dict[str, Any], X: Matrix, y: np.ndarray, solution: DualSolution) -> float:
    """Return the gap of one of `FORMULATIONS`; for many classes, that of the worst pair."""
    X = X.astype(np.float64)
    params = DEFAULTS | params
    if params["gamma"] == "scale":
        params["gamma"] = scale_gamma(X)
    support = np.asarray(solution.support, dtype=np.intp)
    coefficients = np.zeros((np.atleast_2d(solution.coefficients).shape[0], len(y)))
    coefficients[:, support] = solution.coefficients
    return max(0.0, *FORMULATIONS[estimator](params, X, y, coefficients))


def _expansion(params: dict[str, Any], X: Matrix, weights: np.ndarray) -> np.ndarray:
    """Return K @ weights, a block of K at a time."""
    support = np.flatnonzero(weights)
    vectors = X[support]
    shape = {name: params[name] for name in ("gamma", "degree", "coef0")}
    blocks = (
        pairwise_kernels(X[start : start + BLOCK_ROWS], vectors, params["kernel"], filter_params=True, **shape)
        for start in range(0, len(weights), BLOCK_ROWS)
    )
    return np.concatenate([block @ weights[support] for block in blocks])


def _gap(descent: np.ndarray, signs: np.ndarray, shares: np.ndarray) -> float:
    """`shares` are the multipliers divided by their upper bound."""
    has_room, is_positive = shares < 1 - BOUND_SLACK, shares > BOUND_SLACK
    can_rise = np.where(signs > 0, has_room, is_positive)
    can_fall = np.where(signs > 0, is_positive, has_room)
    return float(descent.max(where=can_rise, initial=-np.inf) - descent.min(where=can_fall, initial=np.inf))


def _class_pairs(X: Matrix, y: np.ndarray, coefficients: np.ndarray) -> Iterator[tuple[Matrix, np.ndarray, np.ndarray]]:
    """Yield the rows, signs and multipliers of each one-vs-one problem."""
    for first, second in combinations(range(len(coefficients) + 1), 2):
        rows = np.flatnonzero((y == first) | (y == second))
        in_first = y[rows] == first
        # A row has a coefficient for each class but its own. Libraries differ on the sign, so only its size is read.
        multipliers = np.abs(np.where(in_first, coefficients[second - 1, rows], coefficients[first, rows]))
        yield X[rows], np.where(in_first, 1.0, -1.0), multipliers


def _c_svc(params: dict[str, Any], X: Matrix, y: np.ndarray, coefficients: np.ndarray) -> Iterator[float]:
    for rows, signs, multipliers in _class_pairs(X, y, coefficients):
        yield _gap(signs - _expansion(params, rows, signs * multipliers), signs, multipliers / params["C"])


def _nu_svc(params: dict[str, Any], X: Matrix, y: np.ndarray, coefficients: np.ndarray) -> Iterator[float]:
    for rows, signs, multipliers in _class_pairs(X, y, coefficients):
        # Stored coefficients are rescaled to a unit margin. The solver's own lie in [0, 1] and sum to nu * n.
        shares = multipliers * (params["nu"] * len(signs) / multipliers.sum())
        descent = -_expansion(params, rows, signs * shares)
        # Each class keeps its own sum, so each has its own gap.
        for side in (signs > 0, signs < 0):
            yield _gap(descent[side], signs[side], shares[side])


def _svr(params: dict[str, Any], X: Matrix, y: np.ndarray, coefficients: np.ndarray) -> Iterator[float]:
    # Each row has two multipliers, one for each edge of the tube; a coefficient is their difference.
    signs = np.repeat([1.0, -1.0], len(y))
    multipliers = np.maximum(signs * np.tile(coefficients[0], 2), 0)
    residuals = y - _expansion(params, X, coefficients[0])
    yield _gap(np.tile(residuals, 2) - signs * params["epsilon"], signs, multipliers / params["C"])


def _one_class(params: dict[str, Any], X: Matrix, y: np.ndarray, coefficients: np.ndarray) -> Iterator[float]:
    yield _gap(-_expansion(params, X, coefficients[0]), np.ones(len(y)), coefficients[0])


FORMULATIONS: dict[str, Callable[..., Iterator[float]]] = {
    "svm.SVC": _c_svc,
    "svm.NuSVC": _nu_svc,
    "svm.SVR": _svr,
    "svm.OneClassSVM": _one_class,
}
