"""BayesSearchCV."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import optimize, special
from scipy.stats import qmc
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from fastml._base import sharing_docs
from fastml._parameters import AT_LEAST_ONE, NONE, Rule
from fastml._types import Floats, Seed
from fastml.gaussian_process import GaussianProcessRegressor
from fastml.model_selection._adaptive import SEARCH_DOCS, AdaptiveSearch, Rounds
from fastml.model_selection._space import Space

_SCATTERED, _NEARBY, _LEADERS = 500, 200, 5  # candidates over the whole cube, and then around the most promising
_RADII = (0.2, 0.05, 0.01)
_FIT_STEPS = 15  # from the last round's hyperparameters
# Priors on their logarithms, as a centre and a deviation. They keep a few scores from ruling a parameter out.
_SIGNAL, _LENGTH, _NOISE = (0.0, 1.0), (np.log(0.6), 1.0), (np.log(3e-3), 2.0)


def _warped(scores: Floats) -> Floats:
    """The bad ones are squeezed together, or else a few disasters would flatten the differences among the good."""
    finite = scores[np.isfinite(scores)]
    gaps = finite.max() - scores.clip(finite.min())
    unit = np.median(gaps[gaps > 0]) if gaps.any() else 1
    return -np.log1p(gaps / unit) - ~np.isfinite(scores) / 2  # type: ignore[no-any-return]


def _log_improvement(means: Floats, deviations: Floats, best: float) -> Floats:
    """Of the expected improvement, which far below the best would underflow."""
    z = ((means - best) / deviations).clip(-1e4, 25)
    share = 1 + z * np.sqrt(np.pi / 2) * special.erfcx(-z / np.sqrt(2))
    return np.log(deviations * share.clip(1e-300)) - z * z / 2  # type: ignore[no-any-return]


class Proposer:
    """Picks the point of the space with the greatest expected improvement, under a Gaussian process."""

    def __init__(self, space: Space, random: np.random.Generator, n_initial: int) -> None:
        self._space, self._random = space, random
        self._initial = list(qmc.LatinHypercube(space.size, seed=random).random(n_initial))
        self._points, self._scores, self._seen = list[Floats](), list[float](), dict[bytes, Floats]()
        width = space.features(self._initial[0][None]).shape[1]
        self._centres, self._deviations = np.array([_SIGNAL, *[_LENGTH] * width, _NOISE]).T
        self._theta = self._centres

    def tell(self, point: Floats, score: float) -> None:
        features = self._space.features(point[None])[0]
        self._points.append(point)
        self._scores.append(score)
        self._seen[features.tobytes()] = features

    def ask(self) -> Floats | None:
        """None if it finds no point that is new."""
        while self._initial:
            if self._is_new(self._space.features((point := self._initial.pop())[None]))[0]:
                return point
        points, promise = self._random.random((_SCATTERED, self._space.size)), self._promise()
        worths = promise(points)
        best_seen = np.array(self._points)[np.argsort(self._scores)[-_LEADERS:]]
        for radius in _RADII:
            leaders = np.vstack([points[np.argsort(worths)[-_LEADERS:]], best_seen])
            nearby = self._around(leaders[self._random.integers(len(leaders), size=_NEARBY)], radius)
            points, worths = np.vstack([points, nearby]), np.append(worths, promise(nearby))
        return points[worths.argmax()] if worths.max() > -np.inf else None

    def _around(self, points: Floats, radius: float) -> Floats:
        """Now and then a coordinate is drawn anew, as a choice has no neighbours."""
        moved = (points + radius * self._random.standard_normal(points.shape)).clip(0, 1)
        return np.where(self._random.random(points.shape) < radius / 2, self._random.random(points.shape), moved)

    def _is_new(self, features: Floats) -> Any:
        return np.array([row.tobytes() not in self._seen for row in features])

    def _most_probable(self, objective: Callable[[Floats], Any], _: Floats, bounds: Any) -> tuple[Floats, float]:
        def with_priors(theta: Floats) -> tuple[float, Floats]:
            (value, gradient), z = objective(theta), (theta - self._centres) / self._deviations
            return value + z @ z / 2, gradient + z / self._deviations

        options: Any = {"maxiter": _FIT_STEPS, "ftol": 1e-4}
        found = optimize.minimize(with_priors, self._theta, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self._theta = found.x
        return found.x, found.fun

    def _promise(self) -> Callable[[Floats], Floats]:
        """Until the scores differ, any new point will do."""
        scores, X, model = np.array(self._scores), np.array(list(self._seen.values())), None
        if len(set(self._scores)) > 1:
            y = _warped(scores)
            y = (y - y.mean()) / y.std()
            kernel = ConstantKernel() * Matern(np.ones(X.shape[1]), nu=2.5) + WhiteKernel(1e-2, (1e-6, 10))
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = GaussianProcessRegressor(kernel, optimizer=self._most_probable, n_jobs=1).fit(X, y)
            best, noise = model.predict(X).max(), np.exp(self._theta[-1])

        def promise(points: Floats) -> Floats:
            # With no model, the first scattered point that is new comes before all the nearby ones.
            worths = np.linspace(0, -1, len(points)) - (len(points) < _SCATTERED)
            features = self._space.features(points)
            if model:
                means, deviations = model.predict(features, return_std=True)
                worths = _log_improvement(means, np.sqrt((deviations**2 - noise).clip(1e-12)), best)
            return np.where(self._is_new(features), worths, -np.inf)

        return promise


@sharing_docs(search=SEARCH_DOCS)
class BayesSearchCV(AdaptiveSearch):
    """A search that models the scores so far with a Gaussian process, and tries what promises most next.

    A candidate that fails gets `error_score`, and the search steers away from it. `n_jobs` spreads the folds.

    Parameters
    ----------
    estimator
    param_distributions : dict, or list of dicts
        For each parameter, a continuous or discrete distribution from `scipy.stats`, or a list of values.
    n_iter : int, default=30
        The candidates, none of which repeats another. A space with fewer ends the search early.
    n_initial : int, optional
        Of those, how many are spread evenly at the start. By default, from 5 to 10.
    %(search)s

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from fastml.svm import SVC
    >>> space = {"C": loguniform(1e-3, 1e3), "kernel": ["linear", "rbf"]}
    >>> bool(BayesSearchCV(SVC(), space, n_iter=12, random_state=0).fit(*load_iris(return_X_y=True)).best_score_ > 0.97)
    True
    """

    _rules: ClassVar[Mapping[str, Rule]] = {"n_iter": AT_LEAST_ONE, "n_initial": NONE | AT_LEAST_ONE}

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 30,
        n_initial: int | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    def _rounds(self, random: np.random.Generator) -> Rounds:
        space = Space(self.param_distributions, random)
        n_initial = vars(self)["n_initial"] or min(max(5, 2 * space.size), 10)
        proposer = Proposer(space, random, min(n_initial, self.n_iter))
        for _ in range(self.n_iter):
            if (point := proposer.ask()) is None:
                return
            proposer.tell(point, (yield [space.parameters(point)])[0])
