"""KernelPCA."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import Tags, check_array, check_random_state

from fastml._base import Estimator, KernelBases, check_features, float_type
from fastml._core import native
from fastml._covariance import is_named
from fastml._moments import with_steady_signs
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    CALLABLE,
    COUNT,
    FINITE,
    NON_NEGATIVE,
    NONE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    instance,
    one_of,
)
from fastml._predictors import KernelPredictor, Prediction
from fastml._samples import check_finite, densified
from fastml._types import Data, Floats, Seed
from fastml.decomposition._spectrum import leading_eigenpairs

_IN_THE_CORE = ("linear", "poly", "rbf", "sigmoid", "laplacian")
_ROUNDING, _SINGLE_ROUNDING, _CLEARLY_NEGATIVE = 1e-12, 2e-7, 1e-5  # eigenvalues, as shares of the greatest
_FEW_ROWS, _ROWS_FOR_EACH_COMPONENT = 200, 20  # beyond which Lanczos's method is quicker


class _Map(NamedTuple):
    weights: Floats
    offsets: Floats
    core: KernelPredictor | None


class KernelPCA(KernelBases, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator[_Map]):
    """Principal components in a kernel's feature space. A fit holds a matrix of the rows squared.

    Parameters
    ----------
    n_components : int, optional
        By default, all that have any variance.
    kernel : {"linear", "poly", "rbf", "laplacian", "sigmoid", "cosine", "precomputed"}, Kernel or callable
        A plain callable is given two rows, and `kernel_params`.
    gamma, degree, coef0
        Of a named kernel. `gamma` is by default one over the number of features.
    fit_inverse_transform : bool, default=False
        Whether to learn the way back, by kernel ridge regression with the penalty `alpha`.
    remove_zero_eig : bool, default=False
        Whether to drop components with no variance.
    tol, max_iter, random_state
        For Lanczos's method, which finds a few components of many rows.
    eigen_solver, iterated_power, copy_X
        Hints, which change nothing.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Attributes
    ----------
    eigenvalues_, eigenvectors_, X_fit_, gamma_, dual_coef_, X_transformed_fit_

    Examples
    --------
    >>> KernelPCA(1).fit_transform([[0, 0], [0, 0], [9, 12]]).round(6)
    array([[-5.],
           [-5.],
           [10.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "n_components": NONE | AT_LEAST_ONE,
        "kernel": one_of(*_IN_THE_CORE, "cosine", "precomputed") | CALLABLE,
        "gamma": NONE | NON_NEGATIVE,
        "degree": NON_NEGATIVE,
        "coef0": FINITE,
        "kernel_params": NONE | instance("a dict", dict),
        "alpha": NON_NEGATIVE,
        "fit_inverse_transform": BOOLEAN,
        "eigen_solver": one_of("auto", "dense", "arpack", "randomized"),
        "tol": NON_NEGATIVE,
        "max_iter": NONE | AT_LEAST_ONE,
        "iterated_power": one_of("auto") | COUNT,
        "remove_zero_eig": BOOLEAN,
        "random_state": RANDOM_STATE,
        "copy_X": BOOLEAN,
    }
    _model_attributes = frozenset({"X_fit_", "eigenvalues_", "eigenvectors_"})
    max_time, verbose = None, False

    n_components: int | None
    kernel_params: dict[str, Any] | None
    alpha: float
    fit_inverse_transform: bool
    tol: float
    max_iter: int | None
    remove_zero_eig: bool
    random_state: Seed
    eigenvalues_: NDArray[Any]
    eigenvectors_: NDArray[Any]
    X_transformed_fit_: NDArray[Any]
    dual_coef_: NDArray[Any]
    _kernel_means: Floats
    _origin: Floats | None  # that rows are measured from, where that changes nothing but rounding

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: Any = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Seed = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the components."""
        return self._run_fit(X)

    def fit_transform(self, X: Data, y: Data = None, **params: Any) -> NDArray[Any]:
        """Fit, and return each row's place along the components."""
        return self.fit(X)._own_places()

    def _own_places(self) -> NDArray[Any]:
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)  # type: ignore[no-any-return]

    @property
    def _is_in_the_core(self) -> bool:
        kernel = self._fitted_kernel[0]
        return kernel in _IN_THE_CORE if isinstance(kernel, str) else hasattr(kernel, "get_params")

    def _kernel_matrix(self, X: Any, Y: Any = None) -> Floats:
        kernel = self._fitted_kernel[0]
        if self._is_in_the_core:
            return self._gram(native.Job(self.n_jobs), X, Y, copies=2)
        return np.array(
            densified(pairwise_kernels(X, Y, metric=kernel, **(self.kernel_params or {} if callable(kernel) else {}))),
            np.float64,
        )

    def _eigenpairs(self, K: Floats, means: Floats) -> tuple[Floats, Floats]:
        """Of the centred matrix. It may overwrite K."""
        rows, count = len(K), min(len(K), self.n_components or len(K))
        if rows > max(_FEW_ROWS, _ROWS_FOR_EACH_COMPONENT * count) and K.trace() > means.sum():

            def product(vector: Floats) -> Floats:
                image = linalg.blas.dsymv(1, K.T, vector - vector.mean())
                return image - image.mean()  # type: ignore[no-any-return]

            start = check_random_state(self.random_state).uniform(-1, 1, rows)
            values, vectors = eigsh(
                LinearOperator(K.shape, product, dtype=np.float64),
                count,
                which="LA",
                tol=self.tol,
                maxiter=self.max_iter,
                v0=start,
            )
            return values[::-1], vectors[:, ::-1]
        K -= means
        K -= K.mean(axis=1, keepdims=True)  # which are not those of the columns if a given matrix is lopsided
        return leading_eigenpairs(K, count)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = check_features(self, data[0], reset=True)
        check_finite(X)
        if self.fit_inverse_transform and (is_named(self.kernel, "precomputed") or not isinstance(X, np.ndarray)):
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel, or with sparse rows.")
        self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
        self._fitted_kernel = (
            self.kernel if isinstance(self.kernel, str) else deepcopy(self.kernel),
            self.gamma_,
            self.degree,
            self.coef0,
        )
        self._origin = (
            X.mean(axis=0, dtype=np.float64) if is_named(self.kernel, "linear") and isinstance(X, np.ndarray) else None
        )
        K = self._kernel_matrix(self._from_origin(X))
        means, size = K.mean(axis=0), abs(K.diagonal()).max()
        values, vectors = self._eigenpairs(K, means)
        is_single = X.dtype == np.float32 and not self._is_in_the_core
        rounding = (_SINGLE_ROUNDING if is_single else _ROUNDING) * max(values[0], size / 100)
        if values[-1] < -max(rounding, (5e-3 if X.dtype == np.float32 else _CLEARLY_NEGATIVE) * values[0]):
            raise ValueError(
                "There are significant negative eigenvalues, so the kernel is not positive semi-definite. Keep fewer "
                "components."
            )
        values = np.where(values > rounding, values, 0)
        kept, dtype = values > 0 if self.remove_zero_eig or self.n_components is None else slice(None), float_type(X)
        self._store(
            X_fit_=X.astype(dtype),
            eigenvalues_=values[kept].astype(dtype),
            eigenvectors_=with_steady_signs(vectors[:, kept]).astype(dtype),
            _kernel_means=means,
        )
        for name in ("dual_coef_", "X_transformed_fit_"):
            vars(self).pop(name, None)
        if self.fit_inverse_transform:
            K = self._kernel_matrix(places := self._own_places())
            K.flat[:: len(K) + 1] += self.alpha
            self._store(
                X_transformed_fit_=places, dual_coef_=linalg.solve(K, densified(X), assume_a="sym").astype(dtype)
            )

    def _from_origin(self, X: Any) -> Any:
        return X if self._origin is None else densified(X) - self._origin

    def _build_predictor(self) -> _Map:
        values = self.eigenvalues_.astype(np.float64)
        weights = self.eigenvectors_ * np.divide(1, np.sqrt(values), out=np.zeros_like(values), where=values > 0)
        weights -= weights.mean(axis=0)
        offsets = -self._kernel_means @ weights
        is_quick = self._is_in_the_core and self._origin is None and len(values)
        return _Map(weights, offsets, self._expansion(weights, offsets) if is_quick else None)

    def transform(self, X: Data) -> NDArray[Any]:
        """Each row's place along the components."""
        (weights, offsets, core), X = self._predictor, check_features(self, X)
        dtype = np.result_type(float_type(X), self.eigenvalues_)
        if core:
            return core.predict(X, Prediction.OUTPUTS, self.n_jobs).reshape(X.shape[0], -1).astype(dtype, copy=False)
        check_finite(X)
        if self._origin is not None:
            return (self._from_origin(X) @ (self._from_origin(self.X_fit_).T @ weights) + offsets).astype(dtype)  # type: ignore[no-any-return]
        return (self._kernel_matrix(X, self.X_fit_) @ weights + offsets).astype(dtype)

    def inverse_transform(self, X: Data) -> NDArray[Any]:
        """Rows that would have about those places."""
        if "dual_coef_" not in vars(self):
            raise NotFittedError("The fit_inverse_transform parameter was not set to True, so there is no way back.")
        return (self._kernel_matrix(check_array(X), self.X_transformed_fit_) @ self.dual_coef_).astype(  # type: ignore[no-any-return]
            self.dual_coef_.dtype
        )

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse, tags.input_tags.pairwise = True, is_named(self.kernel, "precomputed")
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]  # type: ignore[union-attr]
        return tags
