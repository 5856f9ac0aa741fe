"""GaussianMixture."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._base import Described, check_features, float_type, warn_of_shortfall
from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    COUNT,
    NON_NEGATIVE,
    NONE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    check_parameters,
    one_of,
)
from fastml._predictors import ScoreOutput
from fastml._samples import check_finite, with_rows_together
from fastml._types import Data, Floats, Indices, Seed
from fastml.cluster import KMeans, kmeans_plusplus
from fastml.frozen._linear import FrozenLinear
from fastml.mixture._components import Components, Rows, has_matrices, maximise, shape_of, whiteners_of

_ARRAY = NONE | Rule("an array", np.ndim)


class _Run(NamedTuple):
    bound: float
    components: Components
    bounds: list[float]
    converged: bool


class GaussianMixture(DensityMixin, Described):
    """A weighted sum of normal densities, fitted by expectation-maximisation.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one for all, a variance for each feature of each, or one variance for each.
    tol : float, default=1e-3
        It stops when the mean log likelihood changes by less.
    reg_covar : float, default=1e-6
        What is added to every variance.
    max_iter : int, default=100
    n_init : int, default=1
        The starts to take the best of.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
    weights_init, means_init, precisions_init : array-like, optional
    random_state : int or RandomState, optional
    warm_start : bool, default=False
    verbose : bool, default=False
        Whether to show a progress bar. `verbose_interval` changes nothing.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.
    max_time : float, optional
        Seconds after which the fit stops, with a usable model and a warning.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_, converged_, n_iter_, lower_bound_, lower_bounds_

    Examples
    --------
    >>> GaussianMixture(2, means_init=[[0], [9]]).fit([[0], [2], [10], [12]]).means_.round(3)
    array([[ 1.],
           [11.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "n_components": AT_LEAST_ONE,
        "covariance_type": one_of("full", "tied", "diag", "spherical"),
        "tol": NON_NEGATIVE,
        "reg_covar": NON_NEGATIVE,
        "max_iter": COUNT,
        "n_init": AT_LEAST_ONE,
        "init_params": one_of("kmeans", "k-means++", "random", "random_from_data"),
        **dict.fromkeys(("weights_init", "means_init", "precisions_init"), _ARRAY),
        "random_state": RANDOM_STATE,
        "warm_start": BOOLEAN,
        "verbose_interval": AT_LEAST_ONE,
    }
    _model_attributes = frozenset({"weights_", "means_", "covariances_", "precisions_cholesky_"})

    n_components: int
    covariance_type: str
    tol: float
    reg_covar: float
    max_iter: int
    n_init: int
    init_params: str
    weights_init: Any
    means_init: Any
    precisions_init: Any
    random_state: Seed
    warm_start: bool

    weights_: Floats
    means_: Floats
    covariances_: Floats
    precisions_cholesky_: Floats
    lower_bound_: float

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: bool | int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Fit from each start, and keep the likeliest."""
        return self._run_fit(X)

    def fit_predict(self, X: Data, y: Data = None) -> Indices:
        """Fit, and return each row's most probable component."""
        return self.fit(X).predict(X)

    def _given(self, features: int) -> dict[str, Any]:
        """The fields of `Components` that the user has started."""
        count, kind, given = self.n_components, self.covariance_type, dict[str, Any]()
        for name, shape in {
            "weights": (count,),
            "means": (count, features),
            "precisions": shape_of(kind, count, features),
        }.items():
            if (values := getattr(self, f"{name}_init")) is not None:
                given[name] = np.array(values, np.float64, order="C")
                if given[name].shape != shape:
                    label = f"{kind} precision" if name == "precisions" else name
                    raise ValueError(
                        f"The parameter '{label}' should have the shape of {shape}, but got {given[name].shape}"
                    )
                check_finite(given[name], f"{name}_init")
        if "weights" in given and (given["weights"].min() < 0 or abs(given["weights"].sum() - 1) > 1e-6):
            raise ValueError("The parameter 'weights' should be in the range [0, 1], and normalized.")
        if (precisions := given.pop("precisions", None)) is not None:
            is_symmetric = not has_matrices(kind) or np.allclose(precisions, precisions.swapaxes(-1, -2))
            if not (
                is_symmetric and ((np.linalg.eigvalsh(precisions) if has_matrices(kind) else precisions) > 0).all()
            ):
                wanted = "symmetric, positive-definite" if has_matrices(kind) else "positive"
                raise ValueError(f"'{kind} precision' should be {wanted}")
            given["covariances"] = np.linalg.inv(precisions) if has_matrices(kind) else 1 / precisions
            given["whiteners"] = whiteners_of(kind, given["covariances"], may_jitter=True)
        return given

    def _start(self, job: native.Job, X: NDArray[Any], ready: Rows, random: np.random.RandomState) -> Components:
        count, rows, given = self.n_components, len(X), self._given(X.shape[1])
        if len(given) == len(Components._fields) - 1:
            return Components(self.covariance_type, **given)
        shares = np.zeros((count, rows))
        if self.init_params == "kmeans":
            clusters = KMeans(count, random_state=random, n_jobs=self.n_jobs).fit(X)
            shares[clusters.labels_, np.arange(rows)], guesses = 1, clusters.cluster_centers_
        elif self.init_params == "random":
            drawn = random.uniform(size=(rows, count))
            shares[:], guesses = drawn.T / drawn.sum(axis=1), X[:count]
        else:
            spreads_out = self.init_params == "k-means++"
            chosen = (
                kmeans_plusplus(X, count, random_state=random, n_jobs=self.n_jobs)[1]
                if spreads_out
                else random.choice(rows, count, replace=False)
            )
            shares[np.arange(count), chosen], guesses = 1, X[chosen]
        guesses = np.array(guesses, np.float64, order="C")
        return maximise(job, ready, shares, guesses, self.covariance_type, self.reg_covar)._replace(**given)

    def _iterate(self, job: native.Job, rows: Rows, components: Components, bound: float) -> _Run:
        bounds, converged, quiet = list[float](), False, job.quietly()
        while len(bounds) < self.max_iter and not converged and not (bounds and job.out_of_time()):
            found = components.describe().scorer().score(quiet, rows.X, ScoreOutput.CHANCES_AND_LOG_TOTAL)
            turned = np.ascontiguousarray(with_rows_together(found.T))
            bounds.append(float(turned[-1].mean()))
            components = maximise(quiet, rows, turned[:-1], components.means, components.kind, self.reg_covar)
            converged, bound = abs(bounds[-1] - bound) < self.tol, bounds[-1]
            job.report(len(bounds) / self.max_iter)
        return _Run(bound, components, bounds, converged)

    def _fit(self, job: native.Job, *data: Any) -> None:
        goes_on = self.warm_start and "converged_" in vars(self)
        X = check_features(self, data[0], reset=not goes_on)
        if not isinstance(X, np.ndarray):
            raise TypeError("Sparse data was passed for X, but dense data is required. Use '.toarray()'.")
        if len(X) < max(2, self.n_components):
            raise ValueError(
                f"Expected n_samples >= n_components and 2, but got n_components = {self.n_components}, n_samples = "
                f"{len(X)}"
            )
        require_memory(
            32 * len(X) * (self.n_components + 1) + 16 * X.size * (not has_matrices(self.covariance_type)),
            "The rows' shares",
            "Use fewer rows or components.",
        )
        random, runs = check_random_state(self.random_state), list[_Run]()
        check_finite(X)
        rows = Rows(X, self._components().kind if goes_on else self.covariance_type)
        with serial_blas_for(X.shape[1]):
            while len(runs) < (1 if goes_on else self.n_init) and not (runs and job.out_of_time()):
                start = self._components() if goes_on else self._start(job.quietly(), X, rows, random)
                start = start._replace(means=start.means.astype(np.float64))
                runs.append(self._iterate(job, rows, start, self.lower_bound_ if goes_on else -np.inf))
        bound, (kind, *arrays), bounds, converged = max(runs, key=lambda run: run.bound)
        if not converged and self.max_iter:
            limit = "max_iter" if len(bounds) == self.max_iter else "max_time"
            warn_of_shortfall(
                f"Best performing initialization did not converge: it reached {limit}. Raise that, or tol."
            )
        arrays.append(arrays[-1] @ arrays[-1].swapaxes(-1, -2) if has_matrices(kind) else arrays[-1] ** 2)
        names = "weights_", "means_", "covariances_", "precisions_cholesky_", "precisions_"
        self._store(
            **{name: array.astype(float_type(X)) for name, array in zip(names, arrays, strict=True)},
            _kind=kind,
            converged_=converged,
            n_iter_=len(bounds),
            lower_bound_=bound,
            lower_bounds_=bounds,
        )

    def _components(self) -> Components:
        kind = vars(self).get("_kind", self.covariance_type)  # a user may have assigned all the attributes
        return Components(
            kind, self.weights_, self.means_, vars(self).get("covariances_", np.empty(0)), self.precisions_cholesky_
        )

    def _describe(self) -> FrozenLinear:
        components = self._components()
        if has_matrices(components.kind) and np.tril(components.whiteners, -1).any():  # as a user's own factors may be
            flipped = components.whiteners.swapaxes(-1, -2)[..., ::-1]
            upper = np.asarray(np.linalg.qr(flipped, "r")).swapaxes(-1, -2)[..., ::-1, ::-1]
            components = components._replace(
                whiteners=upper * np.sign(upper.diagonal(axis1=-2, axis2=-1))[..., None, :]
            )
        return components.describe(self.means_.dtype == np.float32)

    def predict(self, X: Data) -> Indices:
        """Each row's most probable component."""
        return self._answer("predict", X)  # type: ignore[no-any-return]

    def predict_proba(self, X: Data) -> NDArray[Any]:
        """The probability that each row came from each component."""
        return self._answer("predict_proba", X)  # type: ignore[no-any-return]

    def score_samples(self, X: Data) -> NDArray[Any]:
        """The logarithm of the density at each row."""
        return self._answer("score_samples", X)  # type: ignore[no-any-return]

    def score(self, X: Data, y: Data = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def _criterion(self, X: Data, is_bayesian: bool) -> float:
        scores, (count, features), kind = self.score_samples(X), self.means_.shape, self._components().kind
        spreads = np.prod(shape_of(kind, count, features)) * (
            (features + 1) / (2 * features) if has_matrices(kind) else 1
        )
        return float(
            (spreads + count * (features + 1) - 1) * (np.log(len(scores)) if is_bayesian else 2)
            - 2 * scores.sum(dtype=np.float64)
        )

    def bic(self, X: Data) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._criterion(X, is_bayesian=True)

    def aic(self, X: Data) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criterion(X, is_bayesian=False)

    def sample(self, n_samples: int = 1) -> tuple[NDArray[Any], Indices]:
        """Rows drawn from the mixture, component by component, and the component of each."""
        check_is_fitted(self)
        check_parameters("sample", {"n_samples": AT_LEAST_ONE}, {"n_samples": n_samples})
        kind, weights, means, covariances, _ = self._components()
        random = check_random_state(self.random_state)
        labels = np.arange(len(weights)).repeat(random.multinomial(n_samples, weights / weights.sum(dtype=np.float64)))
        noise = random.standard_normal((n_samples, means.shape[1]))
        for label in range(len(weights)):
            spread, own = covariances if kind == "tied" else covariances[label], labels == label
            deviations = np.sqrt(spread.diagonal() if has_matrices(kind) else spread, dtype=np.float64)
            if has_matrices(kind):  # from the correlations, because the features may be of very different sizes
                values, vectors = np.linalg.eigh(spread / deviations / deviations[:, None])
                noise[own] = noise[own] @ (vectors * np.sqrt(np.maximum(values, 0))).T
            noise[own] *= deviations
        return means[labels] + noise, labels
