"""FactorAnalysis."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from fastml._base import check_features, warn_of_shortfall
from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._moments import centred_rows, find_moments, group_moments
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    COUNT,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    one_of,
    sequence_of,
)
from fastml._types import Data, Floats, Matrix, Seed
from fastml.decomposition._projecting import LatentNormal, Projector
from fastml.decomposition._rotations import ROTATIONS, explained_variances, rotate
from fastml.decomposition._spectrum import leading_eigenpairs

_LEAST_NOISE = 1e-12  # as a share of the feature's variance
_SPARE_DIRECTIONS, _FIRST_STEPS, _LATER_STEPS = 10, 10, 3  # of subspace iteration


class _Covariance:
    """The leading eigenpairs of the features' covariance, as their scales change a little at a time."""

    def __init__(self, job: native.Job, X: Matrix, count: int) -> None:
        rows, features = X.shape
        self._count, self._matrix = count, None
        if features <= rows:
            self.means, scatter, _ = find_moments(job, X, None)
            self._matrix = matrix = scatter / rows
            self.variances = matrix.diagonal()
            self._product: Callable[[Floats], Floats] = matrix.__matmul__
        else:
            _, (self.means,), (self.variances,) = group_moments(job, X, None)
            root = centred_rows(X, self.means) / rows**0.5
            self._product = lambda vectors: root.T @ (root @ vectors)
        width = min(features, rows, count + _SPARE_DIRECTIONS)
        is_direct = self._matrix is not None and features < 4 * width
        self._basis = None if is_direct else np.random.default_rng(0).standard_normal((features, width))
        self._steps = _FIRST_STEPS

    def leading(self, scales: Floats) -> tuple[Floats, Floats]:
        if not self._count:
            return np.empty(0), np.empty((len(scales), 0))
        if self._basis is None:
            return leading_eigenpairs(self._matrix * scales * scales[:, None], self._count)  # type: ignore[operator]
        image = self._basis * scales[:, None]
        for _ in range(self._steps):
            basis = np.linalg.qr(image)[0]
            image = self._product(basis * scales[:, None]) * scales[:, None]
        self._basis, self._steps = image / scales[:, None], _LATER_STEPS
        values, turn = leading_eigenpairs(basis.T @ image, self._count)
        return values, basis @ turn


class FactorAnalysis(LatentNormal):
    """Explains the features' covariance by a few normal factors and independent noise, by maximum likelihood.

    `transform` gives the factors' scores. The factors are in order of the variance that they explain.

    Parameters
    ----------
    n_components : int, optional
        The number of factors. By default, one for each feature. With 0, the features are independent.
    tol : float, default=1e-2
        It stops when the log likelihood rises by less.
    max_iter : int, default=1000
    noise_variance_init : array-like of shape (n_features,), optional
    rotation : {"varimax", "quartimax", "promax", "oblimin"}, optional
        The last two let the factors correlate. Scale the features alike first.
    normalize : bool, default=False
        Whether the rotation weights all features alike, whatever their communalities, as Kaiser proposed.
    copy, svd_method, iterated_power, random_state
        Hints, which change nothing.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.
    max_time : float, optional
        Seconds after which the fit stops, with a usable model and a warning.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The loadings, which after an oblique rotation are the pattern. `loadings_` is their transpose.
    factor_correlations_ : ndarray of shape (n_components, n_components)
    communalities_, noise_variance_, mean_ : ndarray of shape (n_features,)
    explained_variance_ : ndarray of shape (n_components,)
    loglike_, n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((5000, 1)) * [2, 1, 1] + rng.standard_normal((5000, 3))
    >>> FactorAnalysis(1).fit(X).components_.round(1)
    array([[2., 1., 1.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "n_components": NONE | COUNT,
        "tol": NON_NEGATIVE,
        "copy": BOOLEAN,
        "max_iter": AT_LEAST_ONE,
        "noise_variance_init": NONE | sequence_of(POSITIVE),
        "svd_method": one_of("randomized", "lapack"),
        "iterated_power": COUNT,
        "rotation": NONE | one_of(*ROTATIONS),
        "random_state": RANDOM_STATE,
        "normalize": BOOLEAN,
    }
    _model_attributes = frozenset({"components_", "mean_", "noise_variance_", "factor_correlations_"})

    n_components: int | None
    tol: float
    max_iter: int
    noise_variance_init: Any
    rotation: str | None
    normalize: bool
    noise_variance_: Floats
    factor_correlations_: Floats

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = 1e-2,
        copy: bool = True,
        max_iter: int = 1000,
        noise_variance_init: Any = None,
        svd_method: str = "randomized",
        iterated_power: int = 3,
        rotation: str | None = None,
        random_state: Seed = 0,
        normalize: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the loadings, and rotate them."""
        return self._run_fit(X)

    def _iterate(self, job: native.Job, covariance: _Covariance, rows: int) -> tuple[Floats, Floats, list[float]]:
        """The best loadings for the noise, and then the noise that they leave, in turn."""
        variances, likelihoods = covariance.variances, list[float]()
        floor = _LEAST_NOISE * np.where(variances > 0, variances, variances.max() or 1)
        noise = np.maximum(variances if self.noise_variance_init is None else self.noise_variance_init, floor)
        while True:
            values, vectors = covariance.leading(noise**-0.5)
            values = np.maximum(values, 1)
            loadings = vectors * np.sqrt(values - 1) * np.sqrt(noise)[:, None]
            misfit = np.log(2 * np.pi * noise).sum() + (variances / noise).sum() + (np.log(values) + 1 - values).sum()
            likelihoods.append(-rows / 2 * float(misfit))
            job.report(len(likelihoods) / self.max_iter)
            if (rise := likelihoods[-1] - likelihoods[-2] if len(likelihoods) > 1 else np.inf) < self.tol:
                return loadings, noise, likelihoods
            if len(likelihoods) == self.max_iter or job.out_of_time():
                warn_of_shortfall(
                    f"FactorAnalysis did not converge: the log likelihood still rose by {rise:.3g}. Allow it longer."
                )
                return loadings, noise, likelihoods
            noise = np.maximum(variances - (loadings**2).sum(axis=1), floor)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = check_features(self, data[0], reset=True)
        rows, features = X.shape
        if self.noise_variance_init is not None and len(self.noise_variance_init) != features:
            raise ValueError(
                f"noise_variance_init has {len(self.noise_variance_init)} values, but X has {features} features."
            )
        wanted = features if self.n_components is None else self.n_components
        covariance = _Covariance(job.quietly(), X, min(wanted, features, rows))
        with serial_blas_for(features, 400):
            loadings, noise, likelihoods = self._iterate(job, covariance, rows)
            pattern, correlations = rotate(loadings, self.rotation, self.normalize)
        self._store(
            components_=pattern.T.copy(),
            factor_correlations_=correlations,
            explained_variance_=explained_variances(pattern, correlations),
            noise_variance_=noise,
            mean_=covariance.means,
            loglike_=likelihoods,
            n_iter_=len(likelihoods),
        )

    def _factor_root(self) -> Floats:
        """R, where R'R is the factors' covariance."""
        values, vectors = np.linalg.eigh(self.factor_correlations_)
        return (vectors * np.sqrt(np.maximum(values, 0))).T  # type: ignore[no-any-return]

    def _parts(self) -> tuple[Floats, Floats]:
        return self._factor_root() @ self.components_, self.noise_variance_

    def _build_predictor(self) -> Projector:
        """A factor's score is its mean, given the row."""
        loadings, noise = self._parts()
        scaled = loadings / noise
        weights = np.linalg.solve(np.eye(len(loadings)) + scaled @ loadings.T, scaled)
        return Projector(self._factor_root().T @ weights, self.mean_, keeps_float32=False)

    @property
    def loadings_(self) -> Floats:
        """`components_`, with a row for each feature."""
        return self.components_.T

    @property
    def communalities_(self) -> Floats:
        """The variance of each feature that the factors explain. For standardised features, it is a share."""
        return (self.components_ * (self.factor_correlations_ @ self.components_)).sum(axis=0)  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]  # type: ignore[union-attr]
        return tags
