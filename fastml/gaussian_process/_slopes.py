"""The gradients of the predicted means and variance in the points themselves."""

import numpy as np

from fastml._core import native
from fastml._samples import runs_of
from fastml._types import Floats
from fastml.gaussian_process._predictor import ProcessPredictor
from fastml.gaussian_process._prior import NativePrior

_BLOCK_VALUES = 1 << 21

# As a share of the distance over which the kernel changes. It balances a difference's own error against rounding.
_STEP = 1e-4
_PROBES = 10.0 ** np.arange(-10, 1)  # shares of a feature's spread, at which to look for that change
_CHANGE = 0.1


def _exact_slopes(job: native.Job, predictor: ProcessPredictor, prior: NativePrior, X: Floats) -> tuple[Floats, ...]:
    sites = prior.sites(X)
    means, variances, whitened = predictor.posterior.predict(job, sites, True, True)

    def slopes(weights: Floats) -> Floats:
        return prior.cross_gradient(job, sites, predictor.sites, weights, moves=True)[1]

    if predictor.doubt:
        whitened -= predictor.doubt.solve(job, whitened.T.copy()).T
    predictor.factor.solve(job, whitened.T, forward=False)
    own = prior.diagonal_gradient(job, X, np.ones(len(X)), noisy=True, moves=True)[1]
    mean_slopes = np.dstack([slopes(np.broadcast_to(column, whitened.shape)) for column in predictor.weights.T])
    return means, variances, mean_slopes, own - 2 * slopes(whitened)


def _steps(job: native.Job, predictor: ProcessPredictor) -> Floats:
    anchors, prior = predictor.anchors.astype(np.float64), predictor.prior
    spreads = np.where((spreads := np.ptp(anchors, axis=0)) > 0, spreads, 1)
    probes = anchors[0] + (_PROBES[:, None, None] * np.diag(spreads)).reshape(-1, len(spreads))
    values = prior.matrix(job, prior.sites(probes), prior.sites(anchors[:1])).reshape(len(_PROBES), -1)
    unchanged = np.logical_and.accumulate(abs(values - values[0]) <= _CHANGE * abs(values).max(axis=0))
    steps: Floats = _STEP * spreads * _PROBES[unchanged.sum(axis=0) - 1]
    return steps


def _differences(job: native.Job, predictor: ProcessPredictor, X: Floats) -> tuple[Floats, ...]:
    def predict(points: Floats) -> Floats:
        return np.column_stack(predictor.posterior.predict(job, predictor.prior.sites(points), True)[:2])

    found, slopes, steps = predict(X), [], np.maximum(_steps(job, predictor), 2 * np.spacing(abs(X)))
    for feature, direction in enumerate(np.eye(X.shape[1])):
        above, below = X + steps * direction, X - steps * direction
        slopes.append((predict(above) - predict(below)) / (above - below)[:, feature, None])
    stacked = np.stack(slopes, axis=1)
    return found[:, :-1], found[:, -1], stacked[..., :-1], stacked[..., -1]


def find_slopes(job: native.Job, predictor: ProcessPredictor, X: Floats) -> tuple[Floats, ...]:
    """The means, the variances, and their gradients, of shapes (rows, features, targets) and (rows, features)."""
    prior = predictor.prior
    if not (isinstance(prior, NativePrior) and prior.knows_slopes):
        return _differences(job, predictor, X.astype(np.float64))
    rows = max(256, _BLOCK_VALUES // predictor.factor.size)
    parts = [_exact_slopes(job, predictor, prior, X[run]) for run in runs_of(len(X), rows)]
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
