"""LeastSquaresProbabilisticClassifier."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fastml._base import Answers, Classifier, Estimator, KernelBases, TakesSparse, check_features, encode_labels
from fastml._core import native
from fastml._covariance import is_named
from fastml._parameters import AT_LEAST_ONE, POSITIVE, RANDOM_STATE, Rule
from fastml._predictors import KernelPredictor
from fastml._samples import runs_of
from fastml._types import Data, Floats, Indices, Matrix, Seed
from fastml._weights import check_sample_weight
from fastml.frozen._linear import FrozenLinear
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._penalised import solve_shifted
from fastml.linear_model._problem import Problem
from fastml.linear_model._ridge import Ridge

_BLOCK_VALUES = 1 << 21


class _Stages(NamedTuple):
    bases: KernelPredictor | None
    shares: Answers


@with_shared_docs
class LeastSquaresProbabilisticClassifier(TakesSparse, KernelBases, Classifier, Estimator[_Stages]):
    """Fits each class's probability by least squares, in closed form. Negative outputs become 0, and the rest sum to 1.

    Parameters
    ----------
    %(kernel)s
        With "linear" the bases are the features and a constant. Otherwise a class's bases are kernels on its own rows.
    alpha : float, default=0.1
        The penalty on the squares of the weights.
    max_bases : int, default=500
        The most for each class. They are drawn at random.
    random_state : int or RandomState, default=0
    %(threads)s

    Attributes
    ----------
    classes_
    coef_, intercept_ : ndarray of shape (n_classes, n_bases) and (n_classes,)
    X_fit_ : ndarray or sparse matrix, or None
        The kernels' centres.

    Examples
    --------
    >>> model = LeastSquaresProbabilisticClassifier().fit([[0], [1], [4], [5], [8], [9]], list("aabbaa"))
    >>> model.predict([[0.5], [4.5], [8.5]])
    array(['a', 'b', 'a'], dtype='<U1')
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **KernelBases._kernel_rules,
        "alpha": POSITIVE,
        "max_bases": AT_LEAST_ONE,
        "random_state": RANDOM_STATE,
    }
    _model_attributes = frozenset({"X_fit_", "coef_", "intercept_", "classes_"})
    max_time, verbose = None, False

    alpha: float
    max_bases: int
    random_state: Seed
    classes_: NDArray[Any]
    coef_: Floats
    intercept_: Floats

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        alpha: float = 0.1,
        max_bases: int = 500,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the weights. A row of weight 2 counts twice in the errors, and one of weight 0 not at all."""
        return self._run_fit(X, y, sample_weight)

    def _fit_class(self, problem: Problem, bases: Matrix) -> Floats:
        size, weights = bases.shape[0], problem.all_weights()
        origin, scatter = np.zeros((1, size + 1)), np.zeros((size + 2, size + 2))
        for rows in runs_of(len(problem.Y), _BLOCK_VALUES / size):
            values = self._gram(problem.job, problem.X[rows], bases)
            scatter += native.scatter(problem.job, values, weights[rows], origin, None, problem.Y[rows])
        return solve_shifted(scatter[:size, :size], scatter[:size, size:-1], np.array([self.alpha]))[:, 0]

    def _choose_bases(self, labels: Indices, weights: Floats, classes: int) -> list[Indices]:
        random = check_random_state(self.random_state)
        own = [np.flatnonzero((labels == label) & (weights > 0)) for label in range(classes)]
        return [
            rows if len(rows) <= self.max_bases else random.choice(rows, self.max_bases, replace=False) for rows in own
        ]

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, sample_weight = data
        X = check_features(self, X, reset=True)
        classes, labels = encode_labels(self, y, X.shape[0])
        weights = check_sample_weight(sample_weight, len(labels))
        if is_named(self.kernel, "linear"):
            ridge = Ridge(self.alpha, n_jobs=self.n_jobs).fit(X, labels[:, None] == np.arange(len(classes)), weights)
            self._store(classes_=classes, X_fit_=None, coef_=ridge.coef_, intercept_=ridge.intercept_)
            return
        self._fix_kernel(job, X, weights)
        chosen = self._choose_bases(labels, weights, len(classes))
        centres = np.concatenate(chosen)
        coefficients = np.zeros((len(classes), len(centres)))
        for label, rows in enumerate(chosen):
            if len(rows):
                problem = Problem(job, X, (labels == label).astype(np.float64)[:, None], weights, False)
                coefficients[label, labels[centres] == label] = self._fit_class(problem, X[rows])
        self._store(
            classes_=classes,
            X_fit_=X[centres].astype(np.float64),
            coef_=coefficients,
            intercept_=np.zeros(len(classes)),
        )

    def _build_predictor(self) -> _Stages:
        if self.X_fit_ is None:
            return _Stages(
                None, Answers(FrozenLinear(self.classes_, self.coef_, self.intercept_, "shares"), self.n_jobs)
            )
        count = len(self.intercept_)
        shares = Answers(FrozenLinear(self.classes_, np.eye(count), np.zeros(count), "shares"), self.n_jobs)
        return _Stages(self._expansion(self.coef_.T, self.intercept_), shares)

    def _freeze(self) -> Any:
        bases, shares = self._predictor
        if bases:
            raise TypeError("A LeastSquaresProbabilisticClassifier can be frozen only with kernel='linear'.")
        return shares.model

    def _answer(self, method: str, X: Data) -> NDArray[Any]:
        bases, shares = self._predictor
        X = self._kernel_outputs(bases, X) if bases else check_features(self, X)
        return shares[method, X.dtype](X, None)  # type: ignore[no-any-return]

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable class."""
        return self._answer("predict", X)

    def predict_proba(self, X: Data) -> NDArray[Any]:
        """Each class's probability, in the order of `classes_`."""
        return self._answer("predict_proba", X)
