"""PCA and TruncatedSVD."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from fastml._base import check_features, float_type
from fastml._core import native
from fastml._moments import group_moments
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    COUNT,
    NON_NEGATIVE,
    NONE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    number,
    one_of,
)
from fastml._types import Data, Floats, Seed
from fastml.decomposition._projecting import LatentNormal, Projecting, Projector
from fastml.decomposition._spectrum import Request, find_spectrum

_SHARED_RULES = RUN_RULES | {
    "tol": NON_NEGATIVE,
    "n_oversamples": AT_LEAST_ONE,
    "power_iteration_normalizer": one_of("auto", "QR", "LU", "none"),
    "random_state": RANDOM_STATE,
}


def _likeliest_rank(variances: Floats, rows: int) -> int:
    """By Minka's Laplace approximation to the evidence for probabilistic PCA."""
    size, evidence = len(variances), list[float]()
    for rank in range(1, size):
        if variances[rank - 1] < 1e-15 * variances[0]:
            break
        kept, noise = variances[:rank], max(variances[rank:].mean(), 1e-15 * variances[0])
        halves, freedom = (size - np.arange(rank)) / 2, size * rank - rank * (rank + 1) / 2
        i, j = np.triu_indices(rank, 1, size)
        smoothed = np.append(kept, np.full(size - rank, noise))
        with np.errstate(divide="ignore"):
            curvature = np.log(rows * (variances[i] - variances[j]) * (1 / smoothed[j] - 1 / smoothed[i])).sum()
        prior = (special.gammaln(halves) - halves * np.log(np.pi)).sum() - rank * np.log(2)
        volume = (freedom + rank) * np.log(2 * np.pi) - curvature - rank * np.log(rows)
        evidence.append(prior + (volume - rows * np.log(smoothed).sum()) / 2)
    return 1 + int(np.argmax(evidence or [0]))


class PCA(LatentNormal):
    """The directions in which the centred rows vary most. Sparse rows are centred without being filled in.

    Parameters
    ----------
    n_components : int, float or "mle", optional
        How many, or the share of the variance to keep, or Minka's choice. By default, all.
    whiten : bool, default=False
        Whether `transform` gives each component a variance of 1.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default="auto"
        With "auto" or "randomized", a few components of a matrix that is large both ways are approximated, with
        `iterated_power`, `n_oversamples` and `random_state`. Otherwise they are exact, or for sparse rows within `tol`.
    copy, power_iteration_normalizer
        Hints, which change nothing. X is never changed.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, singular_values_, mean_, noise_variance_
    n_components_, n_samples_

    Examples
    --------
    >>> PCA(1).fit([[0, 0], [3, 4], [6, 8]]).components_.round(6)
    array([[0.6, 0.8]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = _SHARED_RULES | {
        "n_components": NONE | COUNT | number("a share between 0 and 1", lambda value: 0 < value < 1) | one_of("mle"),
        "copy": BOOLEAN,
        "whiten": BOOLEAN,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "iterated_power": one_of("auto") | COUNT,
    }
    _model_attributes = frozenset({"components_", "mean_", "explained_variance_"})

    n_components: Any
    whiten: bool
    svd_solver: str
    tol: float
    iterated_power: Any
    n_oversamples: int
    random_state: Seed
    explained_variance_: NDArray[Any]
    noise_variance_: float

    def __init__(
        self,
        n_components: Any = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the components."""
        return self._run_fit(X)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "whiten":
            vars(self).pop("_predictor", None)
        super().__setattr__(name, value)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, wanted = check_features(self, data[0], reset=True), self.n_components
        (rows, features), most = X.shape, min(X.shape)
        count = int(wanted) if isinstance(wanted, (int, np.integer)) else most
        if count > most:
            raise ValueError(f"n_components={count} must be between 0 and min(n_samples, n_features)={most}")
        if wanted == "mle" and rows < features:
            raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
        iterations = (7 if count < 0.1 * most else 4) if self.iterated_power == "auto" else self.iterated_power
        solver = "arpack" if self.svd_solver == "auto" and not isinstance(X, np.ndarray) else self.svd_solver
        means, squares, directions, total = find_spectrum(
            job, X, Request(max(1, count), True, solver, iterations, self.n_oversamples, self.tol, self.random_state)
        )
        # Lists, because with few features NumPy's calls would take longer than the fit.
        each, total, freedom = [max(square, 0.0) for square in squares.tolist()], float(total), max(1, rows - 1)
        if wanted == "mle":
            count = _likeliest_rank(np.divide(each, freedom), rows)
        elif wanted is not None and 0 < wanted < 1:
            count = min(most, 1 + int(np.divide(each, total or 1).cumsum().searchsorted(wanted, "right")))
        kept, dtype = each[:count], float_type(X)
        left = sum(each[count:]) if len(each) == most else total - sum(kept)
        self._store(
            components_=directions[:count].astype(dtype),
            explained_variance_=np.array([square / freedom for square in kept], dtype),
            explained_variance_ratio_=np.array([square / (total or 1) for square in kept], dtype),
            singular_values_=np.array([square**0.5 for square in kept], dtype),
            mean_=means.astype(dtype),
            noise_variance_=max(0.0, left) / freedom / max(1, most - count),
            n_components_=count,
            n_samples_=rows,
        )

    def _deviations(self) -> NDArray[Any]:
        """What `transform` divides by, as a column."""
        variances = self.explained_variance_[:, None]
        least = np.finfo(variances.dtype).eps * min(1, np.sqrt(variances.max(initial=0)) or 1)
        return np.maximum(np.sqrt(variances), least) if self.whiten else np.ones_like(variances)

    def _build_predictor(self) -> Projector:
        weights = self.components_ / self._deviations() if self.whiten else self.components_
        return Projector(weights, self.mean_, self.components_.dtype == np.float32)

    def inverse_transform(self, X: Data) -> NDArray[Any]:
        """The rows that have those places."""
        check_is_fitted(self)
        return check_array(X, ensure_min_features=0) @ (self.components_ * self._deviations()) + self.mean_  # type: ignore[no-any-return]

    def _parts(self) -> tuple[Floats, Floats]:
        lengths = np.sqrt(np.maximum(self.explained_variance_.astype(np.float64) - self.noise_variance_, 0))
        return lengths[:, None] * self.components_, np.full(len(self.mean_), self.noise_variance_)


class TruncatedSVD(Projecting):
    """The leading singular directions of rows that are not centred, as latent semantic analysis takes them.

    Parameters
    ----------
    n_components : int, default=2
    algorithm : {"randomized", "arpack"}, default="randomized"
        With the first, the components of a matrix that is large both ways are approximated, with `n_iter`,
        `n_oversamples` and `random_state`. Otherwise they are exact, or for sparse rows within `tol`.
    power_iteration_normalizer
        A hint, which changes nothing.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, singular_values_

    Examples
    --------
    >>> TruncatedSVD(1).fit([[3, 4], [6, 8]]).components_.round(6)
    array([[0.6, 0.8]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = _SHARED_RULES | {
        "n_components": AT_LEAST_ONE,
        "algorithm": one_of("arpack", "randomized"),
        "n_iter": COUNT,
    }
    _model_attributes = frozenset({"components_"})

    n_components: int
    algorithm: str
    n_iter: int
    n_oversamples: int
    random_state: Seed
    tol: float

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Seed = None,
        tol: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the components."""
        return self._run_fit(X)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = check_features(self, data[0], reset=True)
        if self.n_components > X.shape[1]:
            raise ValueError(
                f"n_components({self.n_components}) must be <= n_features({X.shape[1]}), and X has {X.shape[1]} "
                "feature(s)."
            )
        request = Request(
            min(int(self.n_components), X.shape[0]),
            False,
            self.algorithm,
            self.n_iter,
            self.n_oversamples,
            self.tol,
            self.random_state,
        )
        _, squares, directions, _ = find_spectrum(job, X, request)
        variances = group_moments(job, Projector(directions, None, False).project(X, self.n_jobs), None).variances[0]
        ratios = variances / (group_moments(job, X, None).variances.sum() or 1)
        found = {
            "components_": directions,
            "explained_variance_": variances,
            "explained_variance_ratio_": ratios,
            "singular_values_": np.sqrt(np.maximum(squares, 0)),
        }
        self._store(**{name: values.astype(float_type(X), order="C") for name, values in found.items()})

    def _build_predictor(self) -> Projector:
        return Projector(self.components_, None, self.components_.dtype == np.float32)

    def inverse_transform(self, X: Data) -> NDArray[Any]:
        """The rows that have those places."""
        check_is_fitted(self)
        return check_array(X) @ self.components_  # type: ignore[no-any-return]
