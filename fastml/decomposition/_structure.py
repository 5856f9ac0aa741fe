"""A covariance L F L' + N, in which some entries of the loadings L, the factors' F and the noise's N are free."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from fastml._types import Floats

_SINGULAR = 1e-10  # an eigenvalue of the information, once its diagonal is 1
_MOST_HALVINGS = 40


class Matrices(NamedTuple):
    loadings: Floats
    factors: Floats
    noise: Floats

    def covariance(self) -> Floats:
        return self.loadings @ self.factors @ self.loadings.T + self.noise


class Structure:
    """The masks of the symmetric matrices are upper triangular."""

    def __init__(self, masks: tuple[NDArray[np.bool_], ...]) -> None:
        self.places = [mask.nonzero() for mask in masks]
        self.size = sum(int(mask.sum()) for mask in masks)

    def added(self, matrices: Matrices, step: Floats) -> Matrices:
        moved = [matrix.copy() for matrix in matrices]
        parts = np.split(step, np.cumsum([len(rows) for rows, _ in self.places[:-1]]))
        for matrix, (rows, columns), part in zip(moved, self.places, parts, strict=True):
            matrix[rows, columns] += part
            if matrix is not moved[0]:
                matrix[columns, rows] = matrix[rows, columns]
        return Matrices(*moved)

    def score(self, matrices: Matrices, sample: Floats) -> tuple[Floats, Floats]:
        """The gradient of the misfit, and its expected Hessian. Each parameter moves the covariance by a b' + b a'."""
        (variable, factor), (first, second), (row, column) = self.places
        loadings, units, covariance = matrices.loadings, np.eye(len(sample)), matrices.covariance()
        a = np.hstack(
            [units[:, variable], loadings[:, first] / (1 + (first == second)), units[:, row] / (1 + (row == column))]
        )
        b = np.hstack([(loadings @ matrices.factors)[:, factor], loadings[:, second], units[:, column]])
        inverse_a, inverse_b = np.hsplit(np.linalg.solve(covariance, np.hstack([a, b])), 2)
        cross = a.T @ inverse_b
        return 2 * (inverse_a * ((covariance - sample) @ inverse_b)).sum(axis=0), 2 * (
            (a.T @ inverse_a) * (b.T @ inverse_b) + cross * cross.T
        )


def misfit(covariance: Floats, sample: Floats) -> float:
    """Twice the mean log likelihood that it loses, beside the sample's own covariance."""
    try:
        ratios = linalg.eigvalsh(sample, covariance, check_finite=False)
    except linalg.LinAlgError:
        return np.inf
    return float((ratios - 1 - np.log(ratios)).sum()) if ratios.min() > 0 else np.inf


def entangled(information: Floats) -> NDArray[np.bool_]:
    """The parameters that can change together and leave the covariance as it is."""
    scales = np.where(information.diagonal() > 0, information.diagonal(), 1) ** -0.5
    values, vectors = np.linalg.eigh(information * scales * scales[:, None])
    return (vectors[:, values < _SINGULAR] ** 2).sum(axis=1) > 1e-6  # type: ignore[no-any-return]


def fit_by_scoring(
    structure: Structure, matrices: Matrices, sample: Floats, tol: float, max_iter: int
) -> tuple[Matrices, int, float]:
    """Also the iterations, and the length of the step that is left."""
    value, iteration = misfit(matrices.covariance(), sample), 0
    while True:
        gradient, information = structure.score(matrices, sample)
        step, iteration = -np.asarray(np.linalg.lstsq(information, gradient, rcond=1e-12)[0], np.float64), iteration + 1
        left = float(np.sqrt(np.maximum(0, -gradient @ step)))
        if left <= tol or iteration >= max_iter:
            return matrices, iteration, left
        for _ in range(_MOST_HALVINGS):
            trial = structure.added(matrices, step)
            if (trial_value := misfit(trial.covariance(), sample)) <= value + gradient @ step / 4 + 1e-15:
                break
            step = step / 2
        else:
            return matrices, iteration, left
        matrices, value = trial, trial_value
