"""Weighted means, variances and scatter matrices, which keep their digits however far the data is from zero."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastml._core import native
from fastml._memory import require_memory
from fastml._samples import densified
from fastml._types import Floats, Indices, Matrix


class Moments(NamedTuple):
    means: Floats
    scatter: Floats
    weight: float


def find_moments(
    job: native.Job,
    X: Matrix,
    weights: Floats | None,
    extras: Floats | None = None,
    centred: bool = True,
    in_floats: bool = False,
) -> Moments:
    """Of X's columns and then the extra ones. Unless `centred`, the means are taken as zero.

    Dense float32 rows, with no weights or extras, may be multiplied `in_floats`.
    """
    size = X.shape[1] + (0 if extras is None else extras.shape[1])
    require_memory(40 * size**2, f"The covariance of {size} columns", "Use fewer features.")
    if centred:
        return Moments(*native.find_moments(job, X, weights, extras, in_floats))
    origin = np.zeros((1, size))
    scatter = native.scatter(job, X, weights, origin, None, extras, in_floats)
    return Moments(origin[0], scatter[:-1, :-1], scatter[-1, -1])


class GroupMoments(NamedTuple):
    """Each has a row for each group. One that is empty has zeros."""

    weights: Floats
    means: Floats
    variances: Floats


def group_moments(
    job: native.Job, X: Matrix, weights: Floats | None, groups: Indices | None = None, count: int = 1
) -> GroupMoments:
    """Sparse rows must be one group."""
    moments = GroupMoments(*native.group_moments(job, X, weights, groups, count))
    # A sparse column that is this far from zero is all but full.
    if not isinstance(X, np.ndarray) and (far := (moments.means**2 > 1e3 * moments.variances).nonzero()[1]).size:
        _, moments.means[:, far], moments.variances[:, far] = group_moments(job, X[:, far].toarray(), weights)
    return moments


def standard_units(job: native.Job, X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, which is 1 for a constant one."""
    _, (means,), (variances,) = group_moments(job, X, weights)
    return means, np.where(variances > 0, np.sqrt(variances), 1)


def centred_rows(X: Matrix, means: Floats, roots: Floats | None = None) -> Floats:
    """A dense copy, with each row times the root of its weight."""
    require_memory(16 * X.shape[0] * X.shape[1], "A centred copy of X", "Use fewer rows or features.")
    centred: Floats = densified(X) - means
    if roots is not None:
        centred *= roots[:, None]
    return centred


def square_root(scatter: Floats) -> tuple[Floats, Floats]:
    """F, where F'F is the scatter, and an inverse of its transpose. The columns may be of very different sizes."""
    lengths = np.sqrt(scatter.diagonal())
    scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    values, vectors = np.linalg.eigh(scatter * scales * scales[:, None])
    real = values > len(values) * np.finfo(np.float64).eps * values[-1]
    roots, directions = np.sqrt(values[real, None]), vectors[:, real].T
    return roots * directions * lengths, directions / roots * scales


def with_steady_signs(directions: Floats) -> Floats:
    """Each column's largest entry becomes positive."""
    return native.with_steady_signs(directions.T).T


def graded_svd(root: Floats) -> tuple[Floats, Floats, Floats]:
    """Of a matrix that is no wider than tall. Columns of very different sizes keep their digits, by Jacobi's method."""
    sizes = abs(root).max(axis=0)
    if sizes.max() <= 1e4 * sizes[sizes > 0].min(initial=np.inf):
        return linalg.svd(root, full_matrices=False, check_finite=False)
    values, left, right, scales, _, _ = linalg.lapack.dgejsv(root, joba=0, jobr=0, jobp=0)
    return left, values * (scales[0] / scales[1]), right.T
