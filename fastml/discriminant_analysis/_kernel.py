"""KernelDiscriminantAnalysis."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastml import ops
from fastml._base import (
    KERNEL_DOCS,
    Answers,
    Classifier,
    Estimator,
    KernelBases,
    TakesSparse,
    check_features,
    encode_labels,
    sharing_docs,
)
from fastml._core import native
from fastml._moments import with_steady_signs
from fastml._parameters import POSITIVE, Rule
from fastml._predictors import KernelPredictor
from fastml._types import Data, Floats
from fastml.discriminant_analysis._projection import RULES, Projection, log_priors
from fastml.frozen._linear import FrozenLinear

_ROUNDING = 1e-13


class _Stages(NamedTuple):
    discriminants: KernelPredictor
    classifier: Answers


@sharing_docs(kernel=KERNEL_DOCS)
class KernelDiscriminantAnalysis(TakesSparse, KernelBases, Projection, Classifier, Estimator[_Stages]):
    """Linear discriminant analysis in a kernel's feature space, where `alpha` is added to the covariance's diagonal.

    A fit holds two matrices of the rows squared.

    Parameters
    ----------
    %(kernel)s
    alpha : float, default=1e-3
    n_components : int, optional
        For `transform`. By default one fewer than the classes.
    priors : array-like of shape (n_classes,), optional
        They move the boundaries, and not the projection.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Attributes
    ----------
    classes_, priors_, explained_variance_ratio_
    X_fit_, dual_coef_, offsets_ : ndarray
        The discriminants are the kernel with `X_fit_`, times `dual_coef_`, plus `offsets_`.
    centroids_ : ndarray of shape (n_classes, n_classes - 1)
        The classes' means along them.

    Examples
    --------
    >>> KernelDiscriminantAnalysis().fit([[0], [1], [4], [5], [8], [9]], list("aabbaa")).predict([[0.5], [4.5]])
    array(['a', 'b'], dtype='<U1')
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**KernelBases._kernel_rules, **RULES, "alpha": POSITIVE}
    _model_attributes = frozenset({"X_fit_", "dual_coef_", "offsets_", "centroids_", "priors_", "classes_"})
    max_time, verbose = None, False

    alpha: float
    classes_: NDArray[Any]
    priors_: Floats
    dual_coef_: Floats
    offsets_: Floats
    centroids_: Floats
    _n_features_out: int

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        alpha: float = 1e-3,
        n_components: int | None = None,
        priors: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Find the discriminants."""
        return self._run_fit(X, y)

    def _regress(self, K: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Kernel ridge regression, with an intercept, on centred targets. It overwrites K."""
        means = K.mean(axis=0)
        K -= means - means.mean()
        K -= means[:, None]
        K.flat[:: len(K) + 1] += len(K) * self.alpha
        try:
            duals = ops.cho_solve(ops.cholesky(K, out=K, n_jobs=self.n_jobs), targets, n_jobs=self.n_jobs)
        except np.linalg.LinAlgError as error:
            raise ValueError(
                "The kernel matrix is not positive definite. Raise alpha, scale X, or change the kernel."
            ) from error
        duals = duals - duals.mean(axis=0)
        return duals, -means @ duals

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = check_features(self, data[0], reset=True)
        classes, labels = encode_labels(self, data[1], rows := X.shape[0])
        shares = np.bincount(labels) / rows
        priors, components = self._find_priors(shares), self._count_components(len(classes) - 1)
        self._fix_kernel(job, X, np.ones(rows))
        # Regressing scores for the classes that are uncorrelated and of variance 1 spans the discriminants.
        scores = np.linalg.qr(np.sqrt(shares)[:, None], "complete")[0][:, 1:] / np.sqrt(shares)[:, None]
        duals, offsets = self._regress(self._gram(job, X, copies=2), scores[labels])
        unexplained, turn = np.linalg.eigh(self.alpha * scores[labels].T @ duals)
        unexplained = unexplained.clip(_ROUNDING, 1)
        explained, turn = 1 - unexplained, with_steady_signs(turn)
        turn = turn * (explained > _ROUNDING) / np.sqrt(unexplained * np.maximum(explained, _ROUNDING))
        ratios = explained / unexplained
        self._store(
            classes_=classes,
            priors_=priors,
            X_fit_=X.astype(np.float64),
            dual_coef_=duals @ turn,
            offsets_=offsets @ turn,
            centroids_=scores @ turn * explained,
            explained_variance_ratio_=ratios[:components] / (ratios.sum() or 1),
            _n_features_out=components,
        )

    def _build_predictor(self) -> _Stages:
        weights, intercepts = self.centroids_, log_priors(self.priors_) - (self.centroids_**2).sum(axis=1) / 2
        if len(weights) == 2:
            weights, intercepts = np.diff(weights, axis=0), np.diff(intercepts)
        classifier = Answers(FrozenLinear(self.classes_, weights, intercepts, "log odds"), self.n_jobs)
        return _Stages(self._expansion(self.dual_coef_, self.offsets_), classifier)

    def _answer(self, method: str, X: Data) -> NDArray[Any]:
        discriminants, classifier = self._predictor
        places = self._kernel_outputs(discriminants, X)
        return classifier[method, places.dtype](places, None)  # type: ignore[no-any-return]

    def transform(self, X: Data) -> Floats:
        """Each row's place along the discriminants."""
        return self._kernel_outputs(self._predictor.discriminants, X)[:, : self._n_features_out]

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable class."""
        return self._answer("predict", X)

    def decision_function(self, X: Data) -> Floats:
        """Of two classes, the log odds of the second. Of more, each one's log probability but for a constant."""
        return self._answer("decision_function", X)

    def predict_proba(self, X: Data) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return self._answer("predict_proba", X)

    def predict_log_proba(self, X: Data) -> Floats:
        """Their logarithms."""
        return self._answer("predict_log_proba", X)
