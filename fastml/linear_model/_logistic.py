"""LogisticRegression."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.callback import CallbackSupportMixin, with_callbacks

from fastml._base import (
    GivesChances,
    LinearClassifier,
    Sparsifies,
    TakesSparse,
    Watchers,
    check_features,
    encode_labels,
    float_type,
    warn_caller,
    warn_of_shortfall,
)
from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    COUNT,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    POSITIVE_OR_INFINITE,
    RANDOM_STATE,
    RUN_RULES,
    SHARE,
    Rule,
    one_of,
)
from fastml._samples import densified
from fastml._types import ClassWeight, Data, Floats, Matrix, Seed
from fastml._weights import check_sample_weight, class_weights
from fastml.linear_model import _newton, _proximal
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._log_loss import LogLoss, Point


def _with_column(X: Matrix, value: float) -> Matrix:
    column = np.full((X.shape[0], 1), value, float_type(X))
    return np.hstack([X, column]) if isinstance(X, np.ndarray) else sp.hstack([X, sp.csr_array(column)], "csr")


@with_shared_docs
class LogisticRegression(CallbackSupportMixin, TakesSparse, GivesChances, LinearClassifier, Sparsifies):
    """Logistic regression, which is multinomial for more than two classes. The columns need no scaling.

    It minimises `C` times the sum of the log losses, plus `l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2`.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, optional
        scikit-learn's older way to say `l1_ratio`, or with None an infinite `C`.
    C : float, default=1.0
    l1_ratio : float, default=0.0
    tol : float, default=1e-4
        The most that any part of the mean loss's gradient may be left at.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    solver : str, default="lbfgs"
        Any penalty works with any of them. "liblinear" changes the model as it does in scikit-learn: the intercept is
        the penalised weight of a column of `intercept_scaling`, and there must be two classes.
    intercept_scaling : float, default=1
    max_iter : int, default=100
    warm_start : bool, default=False
    dual, random_state
        Hints, which change nothing.
    %(run)s

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, or else (n_classes, n_features)
    intercept_, classes_, n_iter_

    Examples
    --------
    >>> LogisticRegression().fit([[0], [1], [4], [5]], ["no", "no", "yes", "yes"]).predict_proba([[4]]).round(2)
    array([[0.19, 0.81]])
    """

    _task = "log odds"
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "penalty": NONE | one_of("l1", "l2", "elasticnet", "deprecated"),
        "C": POSITIVE_OR_INFINITE,
        "l1_ratio": NONE | SHARE,
        "dual": BOOLEAN,
        "tol": NON_NEGATIVE,
        "fit_intercept": BOOLEAN,
        "intercept_scaling": POSITIVE,
        "class_weight": CLASS_WEIGHT,
        "random_state": RANDOM_STATE,
        "solver": one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
        "max_iter": COUNT,
        "warm_start": BOOLEAN,
    }

    penalty: str | None
    C: float
    l1_ratio: float | None
    tol: float
    fit_intercept: bool
    intercept_scaling: float
    class_weight: ClassWeight
    solver: str
    max_iter: int
    warm_start: bool

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: bool | int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the weights. A row of weight 2 counts twice, and one of weight 0 not at all."""
        watchers = Watchers(self, max(1, self.max_iter) if COUNT.allows(self.max_iter) else 1, X, y, sample_weight)
        self._run_fit(X, y, sample_weight, watchers)
        watchers.end_fit()
        return self

    def _penalties(self, weight: float) -> tuple[float, float]:
        """On the mean loss."""
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        ratio = {"l1": 1.0, "l2": 0.0}.get(self.penalty or "", self.l1_ratio or 0.0)
        if self.l1_ratio and self.l1_ratio != ratio:
            warn_caller(f"Inconsistent values: penalty={self.penalty} with l1_ratio={self.l1_ratio}, which is ignored.")
        if self.penalty is None and self.C not in (1, math.inf):
            warn_caller(f"Setting penalty=None will ignore the C of {self.C}. Leave one of them unset.")
        strength = 1 / (weight * (math.inf if self.penalty is None else self.C))
        return strength * ratio, strength * (1 - ratio)

    @property
    def _constant_column(self) -> float:
        return self.intercept_scaling if self.solver == "liblinear" and self.fit_intercept else 0

    def _start(self, loss: LogLoss) -> Floats:
        start = loss.start()
        if not (self.warm_start and "coef_" in vars(self)) or self._constant_column:
            return start
        if self.coef_.shape != start[:-1].T.shape:
            raise ValueError(f"warm_start needs the same classes and features, but coef_ has shape {self.coef_.shape}.")
        start[:-1] = densified(self.coef_).T
        start[-1] = (self.intercept_ + (0 if loss.centre is None else loss.centre @ start[:-1])) * self.fit_intercept
        return start - start.mean(axis=1, keepdims=True) if loss.outputs > 1 and not loss.l1 else start

    def _attributes(self, loss: LogLoss, point: Point) -> dict[str, Any]:
        dtype, parameters = float_type(loss.X), point.parameters
        if self._constant_column:
            coefficients, intercepts = parameters[:-2].astype(dtype), parameters[-2] * self._constant_column
        else:
            coefficients = parameters[:-1].astype(dtype)
            intercepts = parameters[-1] - (0 if loss.centre is None else loss.centre @ coefficients)
        return {"coef_": coefficients.T, "intercept_": intercepts.astype(dtype), "classes_": self.classes_}

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, sample_weight, watchers = data
        X = check_features(self, X, reset=True)
        classes, labels = encode_labels(self, y, X.shape[0])
        weights = check_sample_weight(sample_weight, len(labels))
        if self.class_weight is not None:
            weights = weights * class_weights(self.class_weight, classes, labels, weights)[labels]
        if self.solver == "liblinear" and len(classes) > 2:
            raise ValueError("The 'liblinear' solver does not support multiclass classification. Leave solver unset.")
        if not (total := weights.sum()) > 0:
            raise ValueError("Every row has a sample_weight or a class_weight of zero, so there is nothing to fit.")
        self._store(classes_=classes)
        if self._constant_column:
            X = _with_column(X, self._constant_column)
        fits_intercept = self.fit_intercept and not self._constant_column
        loss = LogLoss(job.quietly(), X, labels, weights / total, len(classes), fits_intercept, *self._penalties(total))
        iterations = iter(range(1, self.max_iter + 1))

        def listen(last: Point, point: Point) -> bool:
            job.report(next(iterations) / self.max_iter)
            watchers.begin_iteration("iteration", partial(self._attributes, loss, last))
            return bool(watchers.end_iteration(partial(self._attributes, loss, point)))

        with serial_blas_for(loss.l1 and (X.shape[1] + 1) * loss.outputs, largest=math.inf):
            minimise = _proximal.minimise if loss.l1 else _newton.minimise
            point, count, shortfall = minimise(loss, self._start(loss), self.tol, self.max_iter, listen)
        if shortfall:
            limit = "max_iter" if count >= self.max_iter else "max_time" if job.out_of_time() else "rounding's limit"
            warn_of_shortfall(
                f"{'The L1 solver' if loss.l1 else 'lbfgs'} failed to converge: it reached {limit} after {count} "
                f"iterations, with a gradient of {shortfall:.3g}. Allow it more, or lower C."
            )
        self._store(**self._attributes(loss, point), n_iter_=np.array([count], np.int32))
