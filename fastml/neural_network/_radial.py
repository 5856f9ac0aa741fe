"""Radial basis function networks.

exp(-b |x - c|^2) is exp(2b c.x - b |x|^2 - b |c|^2), so to the engine the units are a dense layer on x and |x|^2.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize

from fastml._base import draw_seed, sharing_docs, warn_of_shortfall
from fastml._blas import serial_blas
from fastml._core import native
from fastml._engine import LOSSES, Arrays, Examples, LayerSpec, Readout, Training, Vector, dense_spec, features
from fastml._memory import require_memory
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    one_of,
)
from fastml._types import Data, Floats, Seed
from fastml.cluster import KMeans
from fastml.linear_model import Ridge, RidgeCV
from fastml.neighbors import NearestNeighbors
from fastml.neural_network._shallow import Rows, Shallow, ShallowClassifier, ShallowRegressor

_FEWEST_CENTRES, _MOST_CENTRES, _CENTRES_FOR_EACH_ROOT = 20, 400, 4  # of the number of rows
_NEIGHBOURS, _OVERLAP = 4, 1.5  # a width is this many times the distance to so many other centres
_PENALTIES = tuple(np.logspace(-7, 2, 10))
_NARROWEST = 1e-150  # a width whose square can be divided by
_KMEANS_STEPS = 20
_SHARPNESS = 20  # of the bend that keeps a probability positive
_WIDTH_CHANGE = 4  # the most that back-propagation may change the logarithm of a width

_with_shared_docs = sharing_docs(
    parameters="""
        n_centers : int or "auto", default="auto"
            "auto" is 4 times the root of the number of rows, from 20 to 400. There are never more than distinct rows.
        centers : {"kmeans", "sample"}, default="kmeans"
        width : float or "auto", default="auto"
            Each Gaussian unit's standard deviation. "auto" follows the distance to its nearest centres.
        alpha : float or "auto", default="auto"
            The penalty on the output weights' squares. "auto" chooses it by leaving out one row at a time.
        bp_iter : int, default=0
            Steps of L-BFGS that then back-propagate the error to the centres, the widths and the weights.
        standardize : bool, default=True
            Whether distances and widths are in each feature's standard deviations.
        random_state : int or RandomState, optional
        """,
    attributes="""
        centers_ : ndarray of shape (n_centers, n_features)
        widths_ : ndarray
            Unit j is exp(-|(x - centers_[j]) / scale_|^2 / (2 widths_[j]^2)).
        coef_, intercept_ : ndarray
            With a row for each output.
        alpha_, mean_, scale_, loss_curve_
        """,
)


def _with_squares(X: Floats) -> Floats:
    return np.concatenate([X, np.vecdot(X, X)[:, None]], axis=1)


def _as_dense(centres: Floats, widths: Floats) -> Arrays:
    steepness = 0.5 / widths**2
    return [np.vstack([2 * steepness * centres.T, -steepness]), -steepness * np.vecdot(centres, centres)]


def _layers(centres: int, outputs: int) -> list[LayerSpec]:
    return [dense_spec(centres, "exp"), dense_spec(outputs, "identity")]


def _network(centres: Floats, widths: Floats, coefficients: Floats, intercepts: Floats) -> native.Network:
    network = native.Network(
        _layers(len(centres), len(intercepts)), features(centres.shape[1] + 1), np.dtype(np.float64)
    )
    network.write(Vector.PARAMETERS, [*_as_dense(centres, widths), coefficients.T, intercepts])
    return network


class Loss:
    """Half the mean squared error and its penalty, given the centres, the widths' logarithms and the outputs."""

    def __init__(self, job: native.Job, rows: Rows, centres: int, alpha: float) -> None:
        (count, inputs), outputs = rows.X.shape, rows.targets.shape[1]
        examples = Examples(_with_squares(rows.X), rows.targets).weighted(rows.weights)
        training = Training(LOSSES.index("squared_error"), 0, False, count)
        self._trainer = native.Trainer(
            _layers(centres, outputs), features(inputs + 1), np.dtype(np.float64), examples, training
        )
        self._job, self._penalty = job, alpha / rows.weights.sum()
        self._shapes = (centres, inputs), (centres,), (outputs, centres), (outputs,)

    def split(self, point: Floats) -> list[Floats]:
        parts = np.split(point, np.cumsum([math.prod(shape) for shape in self._shapes[:-1]]))
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        centres, logarithms, coefficients, intercepts = self.split(point)
        weights, biases = _as_dense(centres, np.exp(logarithms))
        self._trainer.write(Vector.PARAMETERS, [weights, biases, coefficients.T, intercepts])
        loss = self._trainer.evaluate(self._job)[0] + self._penalty / 2 * (coefficients**2).sum()
        of_weights, of_biases, of_coefficients, of_intercepts = self._trainer.read(Vector.GRADIENT)
        of_centres = -2 * weights[-1, :, None] * (of_weights[:-1].T - of_biases[:, None] * centres)
        of_logarithms = -2 * ((of_weights * weights).sum(axis=0) + of_biases * biases)
        slopes = of_centres, of_logarithms, of_coefficients.T + self._penalty * coefficients, of_intercepts
        return loss, np.concatenate([each.ravel() for each in slopes])


class _Radial(Shallow[native.Network]):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "n_centers": AT_LEAST_ONE | one_of("auto"),
        "centers": one_of("kmeans", "sample"),
        "width": POSITIVE | one_of("auto"),
        "alpha": NON_NEGATIVE | one_of("auto"),
        "bp_iter": COUNT,
        "standardize": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _model_attributes = Shallow._model_attributes | {"centers_", "widths_"}

    n_centers: int | str
    centers: str
    width: float | str
    alpha: float | str
    bp_iter: int
    centers_: Floats
    widths_: Floats

    def __init__(
        self,
        n_centers: int | str = "auto",
        *,
        centers: str = "kmeans",
        width: float | str = "auto",
        alpha: float | str = "auto",
        bp_iter: int = 0,
        standardize: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _place_centres(self, rows: Rows) -> Floats:
        usual = min(_MOST_CENTRES, max(_FEWEST_CENTRES, round(_CENTRES_FOR_EACH_ROOT * len(rows.X) ** 0.5)))
        count = usual if isinstance(self.n_centers, str) else self.n_centers
        random = np.random.default_rng(draw_seed(self.random_state))
        # Equal rows have equal sums, and others all but never do.
        _, distinct, copies = np.unique((rows.X * random.random(rows.X.shape[1])).sum(axis=1), True, True)
        if count >= len(distinct):
            return rows.X[distinct]
        if self.centers == "sample":
            return rows.X[random.choice(distinct, count, False, np.bincount(copies, rows.weights) / rows.weights.sum())]  # type: ignore[no-any-return]
        means = KMeans(count, max_iter=_KMEANS_STEPS, random_state=int(random.integers(2**31)), n_jobs=self.n_jobs)
        return means.fit(rows.X, sample_weight=rows.weights).cluster_centers_

    def _find_widths(self, centres: Floats) -> Floats:
        if not isinstance(self.width, str):
            return np.full(len(centres), self.width / (1 if self.standardize else self.scale_[0]))
        if len(centres) == 1:
            return np.full(1, centres.shape[1] ** 0.5)
        index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(centres) - 1), n_jobs=self.n_jobs).fit(centres)
        distances = index.kneighbors()[0]
        return _OVERLAP * np.sqrt((distances**2).mean(axis=1))  # type: ignore[no-any-return]

    def _refine(self, job: native.Job, rows: Rows, parts: list[Floats]) -> list[Floats]:
        loss, curve = Loss(job.quietly(), rows, len(parts[0]), self.alpha_), list[float]()
        start = np.concatenate([each.ravel() for each in parts])
        reach = np.concatenate([np.full(part.size, _WIDTH_CHANGE if part is parts[1] else np.inf) for part in parts])

        def after_step(intermediate_result: Any) -> None:
            curve.append(intermediate_result.fun)
            job.report(len(curve) / self.bp_iter)
            if job.out_of_time():
                warn_of_shortfall(f"max_time ran out after {len(curve)} of {self.bp_iter} steps.")
                raise StopIteration

        with serial_blas():
            bounds, options = np.column_stack([start - reach, start + reach]), {"maxiter": self.bp_iter}
            found = minimize(
                loss, start, method="L-BFGS-B", jac=True, bounds=bounds, callback=after_step, options=options
            )  # type: ignore[call-overload]
        self.loss_curve_ = curve
        return loss.split(found.x)

    def _learn(self, job: native.Job, rows: Rows) -> tuple[Floats, Floats]:
        centres = self._place_centres(rows)
        widths, count = self._find_widths(centres), len(centres)
        if widths.min() < _NARROWEST:
            raise ValueError(f"A unit's width is {widths.min():g}, which is too small. Scale X and width to about 1.")
        require_memory(8 * len(rows.X) * count, "The units' values", "Lower n_centers.")
        values = _network(centres, widths, np.zeros((1, count)), np.zeros(1)).predict(
            _with_squares(rows.X), Readout.HIDDEN, self.n_jobs
        )
        chooses = isinstance(self.alpha, str) and len(values) > 1
        alpha = 1.0 if isinstance(self.alpha, str) else self.alpha
        outputs: Any = RidgeCV(_PENALTIES, n_jobs=self.n_jobs) if chooses else Ridge(alpha, n_jobs=self.n_jobs)
        outputs.fit(values, rows.targets, rows.weights)
        self.alpha_, self.loss_curve_ = float(outputs.alpha_ if chooses else alpha), []
        parts = [centres, np.log(widths), outputs.coef_.reshape(-1, count), np.ravel(outputs.intercept_)]
        centres, logarithms, coefficients, intercepts = self._refine(job, rows, parts) if self.bp_iter else parts
        widths = np.exp(logarithms)
        self._store(centers_=centres * self.scale_ + self.mean_, widths_=widths)
        return coefficients, intercepts

    def _build_predictor(self) -> native.Network:
        return _network((self.centers_ - self.mean_) / self.scale_, self.widths_, self.coef_, self.intercept_)

    def _outputs_of(self, X: Floats) -> Floats:
        return self._predictor.predict(_with_squares(X), Readout.UNITS, self.n_jobs)


@_with_shared_docs
class RBFNetworkClassifier(ShallowClassifier[native.Network], _Radial):
    """Gaussian units around centres, and outputs that are fitted by least squares to 1 for a class and -1 for the rest.

    Parameters
    ----------
    %(parameters)s
    %(run)s

    Attributes
    ----------
    classes_ : ndarray
    %(attributes)s

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> RBFNetworkClassifier(alpha=0).fit(X, y).predict([[0.9, 0.1], [1, 1]]).tolist()
    ['differ', 'same']
    """

    def predict_proba(self, X: Data) -> Floats:
        """The outputs on a scale of 0 to 1, with any below 0 raised to just over it, and scaled to sum to 1."""
        outputs = self._outputs(X)
        sides = np.hstack([-outputs, outputs]) if outputs.shape[1] == 1 else outputs
        shares = np.logaddexp(0, _SHARPNESS * (1 + sides)) + 1e-300
        return shares / shares.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


@_with_shared_docs
class RBFNetworkRegressor(ShallowRegressor[native.Network], _Radial):
    """Gaussian units around centres, and linear outputs that are fitted by least squares.

    Parameters
    ----------
    %(parameters)s
    %(run)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 6, 100)
    >>> RBFNetworkRegressor(random_state=0).fit(x[:, None], np.sin(x)).predict([[np.pi / 2]]).round(2)
    array([1.])
    """
