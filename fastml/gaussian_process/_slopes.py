"""The gradients of the predicted means and variance in the points themselves."""

import numpy as np

from fastml._core import native
from fastml._types import Floats
from fastml.gaussian_process._predictor import ProcessPredictor
from fastml.gaussian_process._prior import NativePrior

_BLOCK_VALUES = 1 << 21

# As a share of a feature's spread. It balances a central difference's own error against rounding.
_STEP = 1e-5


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


def _differences(job: native.Job, predictor: ProcessPredictor, X: Floats) -> tuple[Floats, ...]:
    def predict(points: Floats) -> Floats:
        return np.column_stack(predictor.posterior.predict(job, predictor.prior.sites(points), True)[:2])

    steps = _STEP * np.where((spreads := predictor.anchors.std(axis=0)) > 0, spreads, 1)
    found, slopes = predict(X), []
    for feature, step in enumerate(np.diag(steps)):
        above, below = X + step, X - step
        slopes.append((predict(above) - predict(below)) / (above - below)[:, feature, None])
    stacked = np.stack(slopes, axis=1)
    return found[:, :-1], found[:, -1], stacked[..., :-1], stacked[..., -1]


def find_slopes(job: native.Job, predictor: ProcessPredictor, X: Floats) -> tuple[Floats, ...]:
    """The means, the variances, and their gradients, of shapes (rows, features, targets) and (rows, features)."""
    prior = predictor.prior
    if not (isinstance(prior, NativePrior) and prior.knows_slopes):
        return _differences(job, predictor, X.astype(np.float64))
    rows = max(256, _BLOCK_VALUES // predictor.factor.size)
    parts = [_exact_slopes(job, predictor, prior, X[start : start + rows]) for start in range(0, len(X), rows)]
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
