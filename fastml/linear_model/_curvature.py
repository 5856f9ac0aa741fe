"""Stand-ins for the log loss's Hessian, from the whole of it on a sample of rows down to its diagonal.

All are for the centred columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastml._core import native
from fastml._moments import centred_rows
from fastml._types import Floats, Indices
from fastml.linear_model._log_loss import LogLoss, Point

_MOST_PARAMETERS = 3000  # for a whole matrix
_LEAST_ROWS, _ROWS_FOR_EACH_FEATURE, _ROWS_FOR_EACH_PARAMETER = 1500, 40, 4
_GOLDEN_RATIO = 0.6180339887498949
_DAMPINGS = (1e-11, 1e-7, 1e-3, 1.0)  # shares of the diagonal, to add until a matrix has a factor


def _sample_size(loss: LogLoss) -> int:
    rows, features = loss.X.shape
    wanted = max(_LEAST_ROWS, (features + 1) * max(_ROWS_FOR_EACH_FEATURE, _ROWS_FOR_EACH_PARAMETER * loss.outputs))
    return int(rows if rows < 2 * wanted else wanted)


def _sample(loss: LogLoss, point: Point) -> tuple[Indices | slice, Floats | float]:
    """Rows in proportion to what they add, and how many rows each stands for."""
    size = _sample_size(loss)
    if size == len(loss.labels) or not point.curvatures.any():
        return slice(None), 1.0
    importance = point.curvatures * loss.reach
    ends, strata = importance.cumsum(), np.arange(size)
    drawn = ends.searchsorted((strata + (strata + 1) * _GOLDEN_RATIO % 1) * (ends[-1] / size))
    rows, counts = np.unique(drawn, return_counts=True)
    return rows, counts * (ends[-1] / size) / importance[rows]


def _shared_hessian(loss: LogLoss, point: Point) -> Floats:
    """The Hessian of one output, or for several the mean of their own."""
    rows, factors = _sample(loss, point)
    return native.scatter(loss.job, loss.X[rows], point.curvatures[rows] * (factors / loss.outputs), loss.means[None])


def hessian(loss: LogLoss, point: Point) -> Floats:
    """Without the penalties. It has the intercepts even if they are not fitted."""
    if loss.outputs == 1:
        return _shared_hessian(loss, point)
    rows, factors = _sample(loss, point)
    weights, outputs = loss.weights[rows], loss.outputs
    chances = point.deltas[rows] / np.where(weights > 0, weights, 1)[:, None]
    chances[np.arange(len(weights)), loss.labels[rows]] += 1
    terms = np.ones((len(weights), len(loss.means) + 1))
    terms[:, :-1] = centred_rows(loss.X[rows], loss.means)
    products = (terms[:, :, None] * chances[:, None]).reshape(len(terms), -1)
    size, width = products.shape[1], terms.shape[1]
    sums = native.scatter(loss.job, products, weights * factors, np.zeros((1, size + width)), None, terms)
    whole, each = -sums[:size, :size], np.arange(outputs)
    own = sums[:size, size:-1].reshape(width, outputs, width).swapaxes(0, 1)
    whole.reshape(width, outputs, width, outputs)[:, each, :, each] += own
    return whole


def _diagonal(loss: LogLoss, point: Point) -> Floats:
    """Its inverse, as if all rows had the mean curvature, which saves a pass."""
    share = point.curvatures.sum() / loss.outputs
    diagonal = np.append(share * loss.spreads + loss.l2, share)
    inverse: Floats = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    return inverse


def _factor(loss: LogLoss, point: Point, matrix: Floats, outputs: int) -> native.Triangle | Floats:
    size = len(matrix)
    diagonal = np.einsum("ii->i", matrix)
    diagonal[:-outputs] += loss.l2
    if not loss.fits_intercept:
        matrix[-outputs:] = matrix[:, -outputs:] = 0
    if outputs > 1:  # moving all classes alike changes nothing, so that direction is given some curvature
        terms = np.arange(size // outputs)
        means = diagonal.reshape(-1, outputs).mean(axis=1)
        matrix.reshape(-1, outputs, len(terms), outputs)[terms, :, terms] += means[:, None, None] / outputs
    diagonal[diagonal <= 0] = 1
    for damping in _DAMPINGS:
        factor = native.Triangle(size).load(loss.job, matrix.T).add_to_diagonal(diagonal * damping)
        if factor.factorise(loss.job) == size:
            return factor
    return _diagonal(loss, point)


def _whole(loss: LogLoss, point: Point) -> native.Triangle | Floats:
    return _factor(loss, point, hessian(loss, point), loss.outputs)


def _shared(loss: LogLoss, point: Point) -> native.Triangle | Floats:
    return _factor(loss, point, _shared_hessian(loss, point), 1)


class Kind(NamedTuple):
    build: Callable[[LogLoss, Point], native.Triangle | Floats]
    cost: float  # in passes over the rows
    is_whole: bool = False


def kinds_for(loss: LogLoss) -> list[Kind]:
    """Those that there is room for, with the best first."""
    (rows, features), outputs, sample = loss.X.shape, loss.outputs, _sample_size(loss)
    stored = loss.X.size if isinstance(loss.X, np.ndarray) else 4 * loss.X.nnz
    one_pass = 1e6 + stored * (15 + 2 * outputs) + (rows * 150 + features * 400) * outputs  # in multiply-adds

    def cost(size: int) -> float:
        return float(size**2 * (0.6 * sample + size / 3) / one_pass)

    whole = [Kind(_whole, cost((features + 1) * outputs), True)] * ((features + 1) * outputs <= _MOST_PARAMETERS)
    shared = [Kind(_shared, cost(features + 1))] * (outputs > 1 and features < _MOST_PARAMETERS)
    return [*whole, *shared, Kind(_diagonal, 0)]
