"""KernelDensity."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import special
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, TakesSparse, check_features
from fastml._core import native
from fastml._covariance import Covariance, Measure, Profile, Term, named_term
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, NON_NEGATIVE, NONE, POSITIVE, RUN_RULES, Rule, instance, one_of
from fastml._predictors import Expansion, KernelPredictor, Prediction, Voting
from fastml._samples import check_finite, densified, runs_of
from fastml._types import Data, Floats, Seed
from fastml._weights import check_sample_weight
from fastml.neighbors._search import Search, open_search

# The logarithms of the kernels that reach everywhere, and the kernels that end at the bandwidth.
_ENDLESS: dict[str, Callable[[Floats], Floats]] = {"gaussian": lambda r: -(r**2) / 2, "exponential": np.negative}
_COMPACT: dict[str, Callable[[Floats], Floats]] = {
    "tophat": np.ones_like,
    "epanechnikov": lambda r: 1 - r**2,
    "linear": lambda r: 1 - r,
    "cosine": lambda r: np.cos(np.pi / 2 * r),
}
_SCIPYS_NAMES = {"p": "minkowski", "infinity": "chebyshev"}
_BLOCK_PAIRS = 1 << 22
_LEAST_SUM = 1e-280  # below which terms that count may have underflowed


def _log_mass(kernel: str, features: int) -> float:
    """The kernel's integral at bandwidth 1."""
    ball = features / 2 * math.log(math.pi) - math.lgamma(features / 2 + 1)
    if kernel in _ENDLESS:
        return features / 2 * math.log(2 * math.pi) if kernel == "gaussian" else ball + math.lgamma(features + 1)
    # The mean over the ball, by its series in 1 - r. The mean of (1 - r)^k there is 1 / C(features + k, k).
    series = {"tophat": {0: 1.0}, "linear": {1: 1.0}, "epanechnikov": {1: 2.0, 2: -1.0}}.get(kernel) or {
        k: (-1) ** (k // 2) * (math.pi / 2) ** k / math.factorial(k) for k in range(1, 25, 2)
    }
    return ball + math.log(sum(factor / math.comb(features + k, k) for k, factor in series.items()))


class _Summers(NamedTuple):
    everything: KernelPredictor | None
    search: Search


class KernelDensity(TakesSparse, Estimator[_Summers]):
    """A density that is the mean of a kernel placed on each row. It is exact, however far out in the tails.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", default=1.0
        The two rules are for features of variance 1.
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}, default="gaussian"
    metric : str, default="euclidean"
        The density integrates to 1 only for the default.
    metric_params : dict, optional
    algorithm, atol, rtol, breadth_first, leaf_size
        Hints, which change nothing.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Attributes
    ----------
    bandwidth_ : float

    Examples
    --------
    >>> import numpy as np
    >>> np.exp(KernelDensity(kernel="tophat").fit([[0], [5]]).score_samples([[0.5]])).round(6)
    array([0.25])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "bandwidth": POSITIVE | one_of("scott", "silverman"),
        "algorithm": one_of("auto", "ball_tree", "kd_tree"),
        "kernel": one_of(*_ENDLESS, *_COMPACT),
        "metric": instance("a name", str),
        "atol": NON_NEGATIVE,
        "rtol": NON_NEGATIVE,
        "breadth_first": BOOLEAN,
        "leaf_size": AT_LEAST_ONE,
        "metric_params": NONE | instance("a dict", dict),
    }
    _model_attributes = frozenset({"bandwidth_", "_points", "_shares"})
    max_time, verbose = None, False

    bandwidth: float | str
    kernel: str
    metric: str
    metric_params: dict[str, Any] | None
    bandwidth_: float
    _points: Floats
    _shares: Floats
    _fitted: tuple[str, str, dict[str, Any]]  # the kernel, the metric and its parameters

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Keep a copy of the rows. One of weight 2 counts twice, but not in the rules for the bandwidth."""
        return self._run_fit(X, sample_weight)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = densified(check_features(self, data[0], reset=True))
        check_finite(X)
        weights, features = check_sample_weight(data[1], len(X)), X.shape[1]
        rows = weights.nonzero()[0]
        size = len(rows) * ((features + 2) / 4 if self.bandwidth == "silverman" else 1)
        metric = _SCIPYS_NAMES.get(self.metric, self.metric)
        options = ({"p": 2} if metric == "minkowski" else {}) | (self.metric_params or {})
        self._store(
            bandwidth_=size ** (-1 / (features + 4)) if isinstance(self.bandwidth, str) else self.bandwidth,
            _points=np.ascontiguousarray(X[rows], np.float64),
            _shares=weights[rows] / weights.sum(),
            _fitted=(self.kernel, metric, options),
        )

    def _build_predictor(self) -> _Summers:
        (kernel, metric, options), bandwidth, count = self._fitted, float(self.bandwidth_), len(self._points)
        search = open_search(self._points, metric, options, "brute", self.n_jobs)
        if kernel in _COMPACT or metric not in ("euclidean", "l2"):
            return _Summers(None, search)
        exponential = Term(measure=Measure.SQUARED_DISTANCE, profile=Profile.MATERN_1_2, scale=1 / bandwidth)
        term = named_term("rbf", 0.5 / bandwidth**2) if kernel == "gaussian" else exponential
        expansion = Expansion(self._points, np.arange(count), np.array([self._shares]), np.array([0, count]))
        return _Summers(KernelPredictor(Covariance((term,), exact=True), expansion, np.zeros(1), Voting(), 0), search)

    def _log_sums(self, X: Floats) -> Floats:
        """Without the core's sum, which is for two kernels, and does not reach the far tails."""
        (kernel, metric, options), bandwidth = self._fitted, float(self.bandwidth_)
        if kernel in _COMPACT:
            distances, points, counts = self._predictor.search.within(X, math.nextafter(bandwidth, 0), self.n_jobs)
            terms = _COMPACT[kernel](distances / bandwidth) * self._shares[points]
            with np.errstate(divide="ignore"):
                return np.log(np.bincount(np.arange(len(X)).repeat(counts), terms, len(X)))
        if metric in ("euclidean", "l2"):
            metric, options = "minkowski", {"p": 2}  # which is from differences, and so keeps its digits
        logs = _ENDLESS[kernel](pairwise_distances(X, self._points, metric=metric, **options) / bandwidth)
        return special.logsumexp(logs + np.log(self._shares), axis=1)

    def score_samples(self, X: Data) -> Floats:
        """The logarithm of the density at each row."""
        everything = self._predictor.everything
        X = densified(check_features(self, X)).astype(np.float64, copy=False)
        sums = everything.predict(X, Prediction.OUTPUTS, self.n_jobs).ravel() if everything else np.zeros(len(X))
        logs, left = np.log(np.maximum(sums, _LEAST_SUM)), (sums <= _LEAST_SUM).nonzero()[0]
        for run in runs_of(len(left), _BLOCK_PAIRS / len(self._points)):
            logs[left[run]] = self._log_sums(X[left[run]])
        return logs - (_log_mass(self._fitted[0], X.shape[1]) + X.shape[1] * math.log(self.bandwidth_))  # type: ignore[no-any-return]

    def score(self, X: Data, y: Data = None) -> float:
        """The sum of `score_samples`."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Floats:
        """Rows drawn from the density, for the "gaussian" and "tophat" kernels."""
        check_is_fitted(self)
        if (kernel := self._fitted[0]) not in ("gaussian", "tophat"):
            raise NotImplementedError(f"Only the gaussian and tophat kernels can be sampled, and not {kernel!r}.")
        random, features = check_random_state(random_state), self._points.shape[1]
        centres = self._points[random.choice(len(self._points), n_samples, p=self._shares)]
        steps = random.standard_normal((n_samples, features))
        if kernel == "tophat":
            steps *= random.random((n_samples, 1)) ** (1 / features) / np.linalg.norm(steps, axis=1, keepdims=True)
        return centres + self.bandwidth_ * steps  # type: ignore[no-any-return]
