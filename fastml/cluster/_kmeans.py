"""KMeans."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state

from fastml._base import Estimator, TakesSparse, check_features, draw_seed, float_type, warn_caller, warn_of_shortfall
from fastml._core import native
from fastml._moments import group_moments
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    CALLABLE,
    NON_NEGATIVE,
    NONE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    check_parameters,
    one_of,
)
from fastml._predictors import Terms
from fastml._samples import check_finite, densified
from fastml._types import Data, Floats, Indices, Matrix, Seed
from fastml._weights import check_sample_weight

_RANDOM_STARTS = 10
_FEW_VALUES = 256  # of a sparse X, which are quicker to fill in than to centre
_FAR_OFF = 1e4  # a squared mean, in variances


def _check_count(rows: int, clusters: int) -> None:
    if rows < clusters:
        raise ValueError(f"n_samples={rows} should be >= n_clusters={clusters}.")


def _check_start(centres: NDArray[Any], shape: tuple[int, int]) -> None:
    if centres.shape != shape:
        raise ValueError(
            f"The shape of the initial centers {centres.shape} does not match the number of "
            f"{'features of the data' if centres.shape[:1] == shape[:1] else 'clusters'}. It must be {shape}."
        )
    check_finite(centres.astype(np.float64), "init")


def _near_zero(job: native.Job, X: Any) -> tuple[Any, Floats]:
    """X less an origin, and that. The core centres dense rows, and a sparse column that is far off is nearly full."""
    if isinstance(X, np.ndarray) or X.shape[0] * X.shape[1] <= _FEW_VALUES:
        return densified(X), np.zeros(X.shape[1])
    _, (means,), (variances,) = group_moments(job, X, None)
    origin = means * (means**2 > _FAR_OFF * variances)
    return X - sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(origin[None]) if origin.any() else X, origin


def kmeans_plusplus(
    X: Data,
    n_clusters: int,
    *,
    sample_weight: Data = None,
    x_squared_norms: Any = None,
    random_state: Seed = None,
    n_local_trials: int | None = None,
    n_jobs: int | None = None,
) -> tuple[NDArray[Any], Indices]:
    """Choose rows that lie far apart, as centres to start from. Returns them and their numbers.

    Each is the best of `n_local_trials` that are drawn: by default 2 + log(n_clusters), and with 1 it is plain
    k-means++. `x_squared_norms` is a hint, which changes nothing.

    Examples
    --------
    >>> sorted(kmeans_plusplus([[0], [0], [9], [9]], 2)[0].tolist())
    [[0.0], [9.0]]
    """
    check_parameters("kmeans_plusplus", {**KMeans._rules, "n_local_trials": NONE | AT_LEAST_ONE}, locals())
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    _check_count(X.shape[0], n_clusters)
    job, weights = native.Job(n_jobs), check_sample_weight(sample_weight, X.shape[0])
    cloud = native.Cloud(job, _near_zero(job, X)[0], n_clusters, weights, n_local_trials or 0)
    rows = cloud.seed(draw_seed(random_state))
    return densified(X[rows]), rows


class KMeans(TakesSparse, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator[Floats]):
    """Centres that minimise the sum of each row's squared distance from its nearest, by Lloyd's iteration.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, default="k-means++"
        A callable is given X, `n_clusters` and `random_state`.
    n_init : int or "auto", default="auto"
        The starts to take the best of. "auto" is 10 for "random" or a callable, and otherwise 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        It stops when the centres' squared moves add up to this share of the features' mean variance.
    random_state : int or RandomState, optional
    copy_x, algorithm
        Hints, which change nothing. X is never changed, and bounds always skip the distances that can't matter.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.
    max_time : float, optional
        Seconds after which the fit stops, with a usable model and a warning.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_

    Examples
    --------
    >>> KMeans(2, init=[[0], [1]]).fit([[0], [2], [10], [12]]).cluster_centers_
    array([[ 1.],
           [11.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "n_clusters": AT_LEAST_ONE,
        "init": one_of("k-means++", "random")
        | CALLABLE
        | Rule("an array of centres", lambda value: np.ndim(value) == 2),
        "n_init": AT_LEAST_ONE | one_of("auto"),
        "max_iter": AT_LEAST_ONE,
        "tol": NON_NEGATIVE,
        "random_state": RANDOM_STATE,
        "copy_x": BOOLEAN,
        "algorithm": one_of("lloyd", "elkan"),
    }
    _model_attributes = _editable_attributes = frozenset({"cluster_centers_"})

    n_clusters: int
    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    random_state: Seed
    cluster_centers_: NDArray[Any]
    labels_: NDArray[np.int32]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: bool | int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the centres. A row of weight 2 counts twice, and one of weight 0 not at all."""
        return self._run_fit(X, sample_weight)

    def fit_predict(self, X: Data, y: Data = None, sample_weight: Data = None) -> NDArray[np.int32]:  # type: ignore[override]
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> NDArray[Any]:  # type: ignore[override]
        """Fit, and return each row's distance from each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _starts(self, cloud: native.Cloud, X: Matrix, weights: Floats) -> Any:
        count, init = self.n_clusters, self.init
        if isinstance(init, str) and init == "k-means++":
            seed = draw_seed(self.random_state) << 32
            return (
                densified(X[cloud.seed(seed + start)])
                for start in range(1 if isinstance(self.n_init, str) else self.n_init)
            )
        if not (isinstance(init, str) or callable(init)):
            if self.n_init not in ("auto", 1):
                warn_caller(
                    f"Explicit initial center position passed: performing only one init, and not {self.n_init}. Leave "
                    "n_init out.",
                    RuntimeWarning,
                )
            return [init]
        random = check_random_state(self.random_state)
        starts = range(_RANDOM_STARTS if isinstance(self.n_init, str) else self.n_init)
        if callable(init):
            return (init(X, count, random_state=random) for _ in starts)
        repeats = np.count_nonzero(weights) < count
        return (densified(X[random.choice(len(weights), count, repeats, weights / weights.sum())]) for _ in starts)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = check_features(self, data[0], reset=True)
        weights, shape = check_sample_weight(data[1], X.shape[0]), (self.n_clusters, X.shape[1])
        _check_count(len(weights), self.n_clusters)
        shifted, origin = _near_zero(job, X)
        cloud, best = native.Cloud(job, shifted, self.n_clusters, weights), None
        uneven = None if data[1] is None else weights
        tolerance = self.tol and self.tol * group_moments(job, shifted, uneven).variances.mean()
        for start in map(np.asarray, self._starts(cloud, X, weights)):
            _check_start(start, shape)
            centres, labels, squares, steps, is_settled = cloud.settle(start - origin, self.max_iter, tolerance)
            inertia = float(np.einsum("i,i", squares, weights))
            if best is None or inertia < best[0] * (1 - 1e-12):
                best = inertia, centres + origin, labels, steps
            if job.out_of_time() and not (is_settled and self.n_init == 1):
                warn_of_shortfall("max_time ran out, so the centres may not have settled.")
                break
        assert best
        inertia, centres, labels, steps = best
        if (found := np.count_nonzero(np.bincount(labels))) < self.n_clusters:
            warn_of_shortfall(
                f"Number of distinct clusters ({found}) found smaller than n_clusters ({self.n_clusters}). X may have "
                "fewer distinct rows."
            )
        self._store(cluster_centers_=centres.astype(float_type(X)), labels_=labels, inertia_=inertia, n_iter_=steps)

    def _build_predictor(self) -> Floats:
        return self.cluster_centers_

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _nearest(self, X: Data, measures: bool) -> tuple[NDArray[np.int32], Floats]:
        centres, job = self._predictor, native.Job(self.n_jobs)
        X, origin = _near_zero(job, check_features(self, X))
        return native.Cloud(job, X, len(centres)).label(np.ascontiguousarray(centres - origin), measures)

    def predict(self, X: Data) -> NDArray[np.int32]:
        """The number of each row's nearest centre."""
        return self._nearest(X, False)[0]

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Minus the weighted sum of each row's squared distance from its nearest centre."""
        squares = self._nearest(X, True)[1]
        return -float(np.einsum("i,i", squares, check_sample_weight(sample_weight, len(squares))))

    def transform(self, X: Data) -> NDArray[Any]:
        """Each row's distance from each centre."""
        centres, X, job = self._predictor.astype(np.float64), check_features(self, X), native.Job(self.n_jobs)
        shifted, origin = _near_zero(job, X)
        if isinstance(shifted, np.ndarray):
            squares = native.Scorer(np.ones_like(centres), None, centres.ravel(), Terms.DISTANCES).score(job, shifted)
        else:
            centres -= origin
            squares = native.Scorer(2 * centres, -(centres**2).sum(axis=1)).score(job, shifted)
            squares -= np.reshape(shifted.astype(np.float64).power(2).sum(axis=1), (-1, 1))
        return np.sqrt(np.abs(squares, out=squares), out=squares).astype(  # type: ignore[no-any-return]
            np.result_type(float_type(X), self._predictor), copy=False
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]  # type: ignore[union-attr]
        return tags
