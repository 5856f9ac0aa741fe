"""Ridge regression's leave-one-out errors for many penalties, from one decomposition."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._moments import centred_rows, graded_svd, square_root
from fastml._samples import runs_of
from fastml._types import Floats
from fastml.linear_model._penalised import from_duals, has_uneven_columns, row_gram, squared_up
from fastml.linear_model._problem import Fit, Problem

_BLOCK_VALUES = 1 << 16
_MOST_ERRORS = 1 << 24  # that are held at once


def _by_features(problem: Problem, penalties: Floats) -> Iterator[tuple[Fit, Floats]]:
    (rows, features), targets, weights = problem.X.shape, problem.Y.shape[1], problem.all_weights()
    means, scatter, weight = problem.moments()
    x_means, y_means = means[:features], means[features:]
    with serial_blas_for(features):
        root, inverse = square_root(scatter[:features, :features])
        blur = 2 * features**2 * np.finfo(np.float64).eps * scatter.diagonal()[:features]
        if len(root) < features and blur.max() > penalties.min():  # or huge dependent columns' rounding is a feature
            root, inverse = square_root(scatter[:features, :features] + np.diag(blur))
        left, lengths, directions = graded_svd(np.vstack([root, np.zeros((features - len(root), features))]))
        aims = lengths[:, None] * (left[: len(root)].T @ (inverse @ scatter[:features, features:]))
    turn, centred = native.Scorer(directions, None, x_means), problem.Y - y_means
    for some in runs_of(len(penalties), _MOST_ERRORS / problem.Y.size):
        inverses = 1 / (lengths[:, None] ** 2 + penalties[some])
        turned = aims[:, None] * inverses[..., None]  # [direction][penalty][target]
        predict, spread = native.Scorer(turned.reshape(len(aims), -1).T), native.Scorer(inverses.T)
        errors = np.empty((inverses.shape[1], rows, targets))
        for run in runs_of(rows, _BLOCK_VALUES / (features + turned[0].size), 256):
            block = turn.score(problem.job, problem.X[run])
            predicted = predict.score(problem.job, block).reshape(len(block), -1, targets)
            leverage = weights[run] * (
                spread.score(problem.job, np.square(block, out=block)).T + problem.fits_intercept / weight
            )
            errors[:, run] = (centred[run] - predicted.swapaxes(0, 1)) / (1 - leverage)[..., None]
        for each, coefficients in zip(errors, turned.swapaxes(0, 1), strict=True):
            yield Fit(directions.T @ coefficients, x_means, y_means), each


def _by_rows(problem: Problem, penalties: Floats) -> Iterator[tuple[Fit, Floats]]:
    x_means, y_means = problem.means()
    roots, gram = np.sqrt(problem.all_weights()), row_gram(problem, x_means)
    if problem.fits_intercept:  # whose direction has no penalty. It is made the last, and left out
        gram += (1 + 2 * linalg.norm(gram)) * np.outer(roots, roots) / (roots @ roots)
    with serial_blas_for(len(gram)):
        values, vectors = np.linalg.eigh(gram)
    kept = slice(len(values) - problem.fits_intercept)
    values, vectors = np.maximum(values[kept], 0), vectors[:, kept]
    aims, squares = vectors.T @ centred_rows(problem.Y, y_means, roots), vectors**2
    inverses = 1 / (values[:, None] + penalties)
    duals = [vectors @ (aims * each[:, None]) for each in inverses.T]
    coefficients = np.hsplit(from_duals(problem, np.hstack(duals), x_means), len(duals))
    for dual, each, diagonal in zip(duals, coefficients, (squares @ inverses).T, strict=True):
        yield Fit(each, x_means, y_means), dual / (diagonal * np.where(roots > 0, roots, 1))[:, None]


def leave_one_out(problem: Problem, penalties: Floats) -> Iterator[tuple[Fit, Floats]]:
    """For each penalty, the fit, and each row's error in the fit that leaves it out."""
    if problem.rows < 2:
        raise ValueError("Leaving one row out needs at least 2 that count, but there is 1 sample.")
    if problem.X.shape[1] < len(problem.Y):
        return _by_features(problem, penalties)
    if not has_uneven_columns(problem, penalties):
        return _by_rows(problem, penalties)
    square, restore = squared_up(problem)
    return ((restore(fit), errors) for fit, errors in _by_features(square, penalties))
