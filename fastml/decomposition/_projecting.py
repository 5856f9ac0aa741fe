"""What the models that project centred rows onto a few directions share."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, check_features, float_type
from fastml._core import native
from fastml._samples import check_finite, densified, row_blocks
from fastml._types import Data, Floats

_VALUES_IN_CACHE = 1 << 15


class Projector:
    def __init__(self, weights: Floats, mean: Floats | None, keeps_float32: bool) -> None:
        self._given, self.keeps_float32 = (weights, mean), keeps_float32

    @cached_property
    def weights(self) -> Floats:
        return np.array(self._given[0], np.float64, order="F")

    @cached_property
    def mean(self) -> Floats | None:
        return None if self._given[1] is None else self._given[1].astype(np.float64)

    @cached_property
    def _dense(self) -> list[native.Scorer]:
        kinds = (False, True) if len(self.weights) else ()
        return [native.Scorer(self.weights, None, self.mean, gives_floats=single) for single in kinds]

    def project(self, X: Any, n_jobs: int | None) -> NDArray[Any]:
        is_single, job = bool(self.keeps_float32 and X.dtype == np.float32), native.Job(n_jobs)
        if not self._dense:
            return np.empty((X.shape[0], 0), np.float32 if is_single else np.float64)
        if isinstance(X, np.ndarray):
            return self._dense[is_single].score(job, X)
        intercepts = None if self.mean is None else -self.weights @ self.mean
        return native.Scorer(self.weights, intercepts, gives_floats=is_single).score(job, X)


class Projecting(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator[Projector]):
    max_time = None
    verbose = False

    components_: NDArray[Any]

    def transform(self, X: Data) -> NDArray[Any]:
        """Each row's place along the components."""
        return self._predictor.project(check_features(self, X), self.n_jobs)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]  # type: ignore[union-attr]
        return tags


class LatentNormal(Projecting):
    """A normal density whose covariance is a few directions' and some independent noise."""

    mean_: NDArray[Any]

    def _parts(self) -> tuple[Floats, Floats]:
        """W and the noise's variances, where the covariance is W'W plus those."""
        raise NotImplementedError

    def get_covariance(self) -> NDArray[Any]:
        """The model's covariance of the features."""
        check_is_fitted(self)
        loadings, noise = self._parts()
        return (loadings.T @ loadings + np.diag(noise)).astype(self.components_.dtype)

    def get_precision(self) -> NDArray[Any]:
        """The inverse of that."""
        check_is_fitted(self)
        loadings, noise = self._parts()
        if not noise.all():
            return np.linalg.inv(self.get_covariance())
        scaled = loadings / noise
        inner = np.eye(len(loadings)) + scaled @ loadings.T
        return (np.diag(1 / noise) - scaled.T @ np.linalg.solve(inner, scaled)).astype(self.components_.dtype)

    def score_samples(self, X: Data) -> NDArray[Any]:
        """The logarithm of the density at each row."""
        check_is_fitted(self)
        X, (loadings, noise) = check_features(self, X), self._parts()
        # On the scale of the noise, the covariance is 1 but along a few directions.
        scales, rest = (noise**-0.5, 1) if noise.all() else (np.ones_like(noise), 0)
        _, lengths, directions = np.linalg.svd(loadings * scales, full_matrices=False)
        variances = lengths**2 + rest
        if not rest and (len(variances) < len(noise) or not variances.all()):
            raise ValueError("The covariance is singular, so there is no density. Keep fewer components.")
        squares = []
        for block in row_blocks(X, _VALUES_IN_CACHE):
            check_finite(block)
            with np.errstate(over="ignore", invalid="ignore"):
                scaled = np.subtract(densified(block), self.mean_, dtype=np.float64)
                along = np.multiply(scaled, scales, out=scaled) @ directions.T
                scaled -= along @ directions
                found = along**2 @ (1 / variances) + rest * np.einsum("ij,ij->i", scaled, scaled)
            squares.append(np.fmin(found, np.inf))  # NaN is from an overflow, where the density is 0
        constant = np.log(variances).sum() - 2 * np.log(scales).sum() + len(noise) * np.log(2 * np.pi)
        return (-(np.concatenate(squares) + constant) / 2).astype(np.result_type(float_type(X), self.components_))  # type: ignore[no-any-return]

    def score(self, X: Data, y: Data = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean(dtype=np.float64))
