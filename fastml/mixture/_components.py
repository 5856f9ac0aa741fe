"""A mixture's parameters, and the two steps of expectation-maximisation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from fastml._core import native
from fastml._predictors import Terms
from fastml._samples import spaced_rows
from fastml._types import Floats
from fastml.frozen._linear import FrozenLinear

_LEAST_WEIGHT = 10 * np.finfo(np.float64).eps
_NEGLIGIBLE = 1e-17  # share of a component's weight, below which a row is skipped
_FAR_OFF = 1e3  # variances from the last mean, beyond which the sums are taken again
_MOST_CANCELLED = 1e6  # how many times its variance a mean square may be
_JITTERS = (0, 1e-13, 1e-10, 1e-7, 1e-4)  # shares of the diagonal, for when rounding has lost reg_covar

COLLAPSED = (
    "Fitting the mixture model failed because some components have ill-defined empirical covariance: they have "
    "collapsed onto too few rows. Raise reg_covar, or lower n_components."
)


def has_matrices(kind: str) -> bool:
    return kind in ("full", "tied")


def shape_of(kind: str, count: int, features: int) -> tuple[int, ...]:
    return {
        "full": (count, features, features),
        "tied": (features, features),
        "diag": (count, features),
        "spherical": (count,),
    }[kind]


def _whitener(covariance: Floats, may_jitter: bool) -> Floats:
    """Upper triangular. It may add to the covariance's diagonal."""
    for jitter in _JITTERS if may_jitter else _JITTERS[:1]:
        covariance.flat[:: len(covariance) + 1] *= 1 + jitter
        factor, failed = lapack.dpotrf(covariance)
        if not failed:
            return lapack.dtrtri(factor, overwrite_c=True)[0]  # type: ignore[no-any-return]
    raise ValueError(COLLAPSED)


def whiteners_of(kind: str, covariances: Floats, may_jitter: bool) -> Floats:
    """scikit-learn's `precisions_cholesky_`."""
    if kind == "full":
        return np.array([_whitener(each, may_jitter) for each in covariances])
    if kind != "tied" and not (covariances > 0).all():
        raise ValueError(COLLAPSED)
    return _whitener(covariances, may_jitter) if kind == "tied" else covariances**-0.5


class Components(NamedTuple):
    kind: str
    weights: Floats
    means: Floats
    covariances: Floats
    whiteners: Floats

    def describe(self, keeps_float32: bool = False) -> FrozenLinear:
        count, features = self.means.shape
        whiteners = self.whiteners.astype(np.float64) * 0.5**0.5
        if has_matrices(self.kind):
            whiteners = np.broadcast_to(whiteners, (count, features, features))
            diagonals, terms = whiteners.diagonal(axis1=1, axis2=2), Terms.WHITENED
        else:
            diagonals = whiteners = np.broadcast_to(whiteners.reshape(count, -1), (count, features))
            terms = Terms.DISTANCES
        intercepts = np.log(np.maximum(self.weights.astype(np.float64), 1e-300)) + np.log(diagonals / np.pi**0.5).sum(
            axis=1
        )
        centres, weights = self.means.astype(np.float64).ravel(), whiteners.reshape(count, -1).copy()
        return FrozenLinear(
            np.arange(count), weights, intercepts, "mixture", terms.value, centres, keeps_float32=keeps_float32
        )


class Rows:
    """With what the variances need, if there are no matrices: the centred values, and their squares beside them."""

    def __init__(self, X: NDArray[Any], kind: str) -> None:
        self.X = native.Matrix(X)
        if not has_matrices(kind):
            self.powers = np.empty((len(X), 2 * X.shape[1]))
            values, squares = np.hsplit(self.powers, 2)
            try:
                with np.errstate(over="raise"):
                    self.centre = spaced_rows(X, 256).mean(axis=0, dtype=np.float64)
                    np.square(np.subtract(X, self.centre, out=values), out=squares)
            except FloatingPointError:
                raise ValueError("The variances overflowed. Scale the features to about 1.") from None


def _moments_about(job: native.Job, X: Any, shares: Floats, centre: Floats, kind: str) -> tuple[Floats, Floats]:
    """The mean, and the covariance or its diagonal. The shares sum to 1."""
    for _ in range(2):
        if has_matrices(kind):
            sums = native.scatter(job, X, shares, centre[None])
            shift = sums[-1, :-1]
            spread = sums[:-1, :-1] - shift * shift[:, None]
        else:
            (shift,), (squares,), _ = native.sum_groups(job, X, shares, None, 1, centre[None], True)
            spread = np.maximum(squares - shift**2, 0)
        centre = centre + shift
        if (shift**2 <= _FAR_OFF * (spread.diagonal() if spread.ndim == 2 else spread)).all():
            break
    return centre, spread


def _variances(job: native.Job, rows: Rows, shares: Floats, guesses: Floats, floor: float) -> tuple[Floats, Floats]:
    """All in one product. A component that is too tight and far off for that is summed about its own mean."""
    shifts, squares = np.hsplit(native.matmul(shares, rows.powers, job.n_jobs or None), 2)
    means, spreads = rows.centre + shifts, np.maximum(squares - shifts**2, 0)
    for each in np.flatnonzero((squares > _MOST_CANCELLED * (spreads + floor)).any(axis=1) | ~shares.any(axis=1)):
        means[each], spreads[each] = _moments_about(job, rows.X, shares[each], guesses[each], "diag")
    return means, spreads


def maximise(job: native.Job, rows: Rows, shares: Floats, guesses: Floats, kind: str, floor: float) -> Components:
    """`shares` has a row for each component, and is overwritten. One with none stays at its guess."""
    totals = shares.sum(axis=1)
    shares /= np.where(totals > 0, totals, 1)[:, None]
    shares *= shares > _NEGLIGIBLE
    if has_matrices(kind):
        found = [_moments_about(job, rows.X, *each, kind) for each in zip(shares, guesses, strict=True)]
        means, spreads = map(np.array, zip(*found, strict=True))
    else:
        means, spreads = _variances(job, rows, shares, guesses, floor)
    weights = (totals + _LEAST_WEIGHT) / (totals + _LEAST_WEIGHT).sum()
    if kind in ("tied", "spherical"):
        spreads = np.einsum("c,cij->ij", weights, spreads) if kind == "tied" else spreads.mean(axis=1)
    covariances = spreads + (floor * np.eye(means.shape[1]) if has_matrices(kind) else floor)
    return Components(kind, weights, means, covariances, whiteners_of(kind, covariances, may_jitter=floor > 0))
