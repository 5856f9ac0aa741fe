"""The twin of `NativePrior` for a kernel that the core does not know. It is called on blocks of samples."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from fastml._core import native
from fastml._samples import all_finite, check_finite, runs_of
from fastml._types import Data, Floats

# The most values to ask for at once. A gradient in blocks takes twice the kernel's time, so a whole one may be larger.
_BLOCK_VALUES, _WHOLE_GRADIENT_VALUES = 1 << 20, 1 << 23

# Of a block whose diagonal alone is wanted.
DIAGONAL_ROWS = 64


def _checked(values: Any, *shape: int) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(f"The kernel returned shape {array.shape}, where {shape} was needed.")
    if not all_finite(array):
        raise native.NotFiniteResultError("The kernel returned NaN or infinity. Check it, and scale the features.")
    return array


def _panels(triangle: native.Triangle, columns: slice) -> Iterator[tuple[slice, Floats]]:
    """Views of those that hold these columns of the upper triangle, and their places among the columns."""
    width = triangle.panel_width
    for first in range(columns.start, columns.stop, width):
        panel = triangle.values[first * (first + width) // 2 :][: (first + width) * width].reshape(-1, width)
        yield slice(first - columns.start, min(columns.stop, first + width) - columns.start), panel


def _columns(triangle: native.Triangle, columns: slice) -> Floats:
    """Those of the symmetric matrix, down to the diagonal square."""
    strip = np.zeros((columns.stop, columns.stop - columns.start))
    for place, panel in _panels(triangle, columns):
        strip[: len(panel), place] = panel[: columns.stop, : place.stop - place.start]
    strip[columns] = np.triu(strip[columns]) + np.triu(strip[columns], 1).T
    return strip


class PythonPrior:
    knows_slopes = False

    def __init__(self, kernel: Kernel, differentiating: bool = False) -> None:
        self._kernel, self._differentiating = kernel, differentiating
        self._derivatives: Floats | None = None  # that came with the last matrix

    @cached_property
    def n_dims(self) -> int:
        return int(self._kernel.n_dims)

    def at(self, theta: Floats, differentiating: bool = False) -> "PythonPrior":
        return PythonPrior(self._kernel.clone_with_theta(theta), differentiating)

    def sites(self, X: Data) -> Data:
        if X.dtype.kind not in "fiub":
            return X
        check_finite(X)
        return X.astype(np.float64, copy=False) if self._kernel.requires_vector_input else X

    def fill(self, job: native.Job, X: Data, out: native.Triangle) -> native.Triangle:
        size = len(X)
        if self._differentiating and size * size * (1 + self.n_dims) <= _WHOLE_GRADIENT_VALUES:
            values, self._derivatives = self._kernel(X, eval_gradient=True)
            return out.load(job, _checked(values, size, size))
        for run in runs_of(size, _BLOCK_VALUES / size, out.panel_width):
            corner = _checked(self._kernel(X[run]), *2 * [run.stop - run.start])
            strip = np.vstack([self.matrix(job, X[: run.start], X[run]), corner]) if run.start else corner
            for place, panel in _panels(out, run):
                panel[:] = 0
                panel[: run.stop, : place.stop - place.start] = strip[: len(panel), place]
        return out

    def matrix(self, job: native.Job, left: Data, right: Data) -> Floats:
        return _checked(self._kernel(left, right), len(left), len(right))

    def diagonal(self, job: native.Job, X: Data, noisy: bool = True) -> Floats:
        if noisy:
            return _checked(self._kernel.diag(X), len(X))
        return np.concatenate([self.matrix(job, X[run], X[run]).diagonal() for run in runs_of(len(X), DIAGONAL_ROWS)])

    def posterior(
        self,
        X: Data,
        weights: Floats,
        factor: native.Triangle,
        scales: Floats | None = None,
        doubt: native.Triangle | None = None,
    ) -> "PythonPosterior":
        return PythonPosterior(self, X, weights, factor, scales, doubt)

    def gradient(
        self, job: native.Job, X: Data, left: Floats, right: Floats, inverse: native.Triangle, scales: Floats
    ) -> Floats:
        def weigh(block: Floats, rows: slice, columns: slice, derivatives: Floats) -> Floats:
            weights = native.matmul(left[rows], right[columns].T, 1) - scales[rows, None] * block * scales[columns]
            return np.asarray(np.einsum("ij,ijk->k", weights, derivatives))

        if self._derivatives is not None:
            return weigh(inverse.store(job, mirrored=True), slice(None), slice(None), self._derivatives)
        # A kernel differentiates only its matrix for one set of samples, so two runs of them are joined.
        runs = runs_of(len(X), (_BLOCK_VALUES / (1 + self.n_dims)) ** 0.5, inverse.panel_width)
        total = np.zeros(self.n_dims)
        for number, columns in enumerate(runs):
            strip = _columns(inverse, columns)
            total += weigh(strip[columns], columns, columns, self._kernel(X[columns], eval_gradient=True)[1])
            for rows in runs[:number]:
                derivatives = self._kernel(np.concatenate([X[rows], X[columns]]), eval_gradient=True)[1]
                split = rows.stop - rows.start
                total += 2 * weigh(strip[rows], rows, columns, derivatives[:split, split:])
        return total


class PythonPosterior(NamedTuple):
    """The twin of `native.Posterior`."""

    prior: PythonPrior
    X: Data
    weights: Floats
    factor: native.Triangle
    scales: Floats | None
    doubt: native.Triangle | None

    def predict(self, job: native.Job, points: Data, variance: bool = False, whiten: bool = False) -> tuple[Any, ...]:
        runs = runs_of(len(points), max(DIAGONAL_ROWS, _BLOCK_VALUES / len(self.X)))
        parts = zip(*(self._predict_block(job, points[run], variance, whiten) for run in runs), strict=True)
        return tuple(None if part[0] is None else np.concatenate(part) for part in parts)

    def _predict_block(self, job: native.Job, points: Data, variance: bool, whiten: bool) -> tuple[Any, ...]:
        values = self.prior.matrix(job, points, self.X)
        means, variances = native.matmul(values, self.weights, job.n_jobs), None
        if variance or whiten:
            values = values.copy() if self.scales is None else values * self.scales
            self.factor.solve(job, values.T, backward=False)
        if variance:
            variances = self.prior.diagonal(job, points) - np.einsum("ij,ij->i", values, values)
            if self.doubt:
                variances += (self.doubt.solve(job, values.T.copy(), backward=False) ** 2).sum(axis=0)
            variances = variances.clip(0)
        return means, variances, values if whiten else None
