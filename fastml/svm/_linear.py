"""LinearSVC and LinearSVR. The enumeration follows src_c/linear/linear.h."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils import column_or_1d

from fastml._base import (
    LinearClassifier,
    LinearModel,
    LinearRegressor,
    Sparsifies,
    TakesSparse,
    check_features,
    check_targets,
    draw_seed,
    encode_labels,
    warn_of_shortfall,
)
from fastml._core import native
from fastml._parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    one_of,
)
from fastml._types import ClassWeight, Data, Floats, Matrix, Seed
from fastml._weights import check_sample_weight, class_weights
from fastml.svm._docs import with_shared_docs


class Method(IntEnum):
    DUAL_DESCENT, NEWTON, EITHER, L1_DESCENT, CRAMMER_SINGER = range(5)


class LinearSettings(NamedTuple):
    method: Method
    squared_loss: bool
    epsilon: float
    tolerance: float
    constant_feature: float
    max_passes: int
    seed: int


class _LinearMachine(TakesSparse, LinearModel):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **RUN_RULES,
        "C": POSITIVE,
        "tol": POSITIVE,
        "dual": BOOLEAN | one_of("auto"),
        "fit_intercept": BOOLEAN,
        "intercept_scaling": POSITIVE,
        "max_iter": COUNT,
        "random_state": RANDOM_STATE,
    }

    C: float
    loss: str
    dual: bool | str
    tol: float
    fit_intercept: bool
    intercept_scaling: float
    max_iter: int
    random_state: Seed

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the weights. A row of weight 2 counts twice, and one of weight 0 not at all."""
        return self._run_fit(X, y, sample_weight)

    def _unsupported(self, cure: str) -> ValueError:
        given = (f"{name}={vars(self)[name]!r}" for name in ("penalty", "loss", "dual") if name in vars(self))
        return ValueError(f"Unsupported set of arguments: {', '.join(given)}. {cure}")

    def _method(self) -> Method:
        if not self.loss.startswith("squared"):
            if not self.dual:
                raise self._unsupported("That loss needs dual=True or 'auto'.")
            return Method.DUAL_DESCENT
        return Method.EITHER if self.dual == "auto" else Method.DUAL_DESCENT if self.dual else Method.NEWTON

    def _train(self, job: native.Job, X: Matrix, weights: Floats, targets: Floats, class_factors: Floats) -> Floats:
        """Each output's weights, with its intercept last."""
        method, classes = self._method(), len(class_factors)
        constant = self.intercept_scaling if self.fit_intercept else 0.0
        seed = draw_seed(self.random_state)
        epsilon = getattr(self, "epsilon", 0.0)
        settings = LinearSettings(
            method, self.loss.startswith("squared"), epsilon, self.tol, constant, self.max_iter, seed
        )
        fitted = np.zeros((classes if classes > 2 or method == Method.CRAMMER_SINGER else 1, X.shape[1] + 1))
        if method == Method.L1_DESCENT:
            X = X.T if isinstance(X, np.ndarray) else X.T.tocsr()
        reports = native.linear_train(job, settings, X, self.C * weights, targets, class_factors, fitted)
        if not np.isfinite(fitted).all():
            raise ValueError("The weights overflowed. Scale the features and targets to about 1.")
        self._store(n_iter_=int(reports["passes"].max()))
        if (shortfall := reports["shortfall"].max()) > 1:
            limit = "max_iter" if reports["passes"].max() >= self.max_iter else "max_time"
            warn_of_shortfall(
                f"Solver failed to converge: it reached {limit} at {shortfall:.3g} times tol. Raise {limit}, or scale "
                "the features to about 1."
            )
        fitted[:, -1] *= constant
        return fitted


@with_shared_docs
class LinearSVC(_LinearMachine, LinearClassifier, Sparsifies):
    """Linear support vector classification, for many rows or many sparse features.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" leaves most weights at zero.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        Each class against the rest, or all in one problem, which ignores `penalty`, `loss` and `dual`.
    class_weight : dict or "balanced", optional
        A factor on C for each class.
    %(linear)s

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, or else (n_classes, n_features)
    intercept_, classes_, n_iter_

    Examples
    --------
    >>> LinearSVC().fit([[0, 1], [1, 1], [4, 0], [5, 0]], [0, 0, 1, 1]).predict([[6, 0]])
    array([1])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_LinearMachine._rules,
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
        "class_weight": CLASS_WEIGHT,
    }

    penalty: str
    multi_class: str
    class_weight: ClassWeight

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        verbose: bool | int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _method(self) -> Method:
        if self.multi_class == "crammer_singer":
            return Method.CRAMMER_SINGER
        if self.penalty == "l2":
            return super()._method()
        if self.loss == "hinge" or (self.dual and self.dual != "auto"):
            raise self._unsupported("That penalty needs loss='squared_hinge', and dual=False or 'auto'.")
        return Method.L1_DESCENT

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, sample_weight = data
        X = check_features(self, X, reset=True)
        weights = check_sample_weight(sample_weight, X.shape[0])
        classes, codes = encode_labels(self, y, len(weights))
        fitted = self._train(
            job, X, weights, codes.astype(np.float64), class_weights(self.class_weight, classes, codes, weights)
        )
        if len(fitted) == 2:
            fitted = np.diff(fitted, axis=0)
        intercept = fitted[:, -1].copy() if self.fit_intercept else 0.0
        self._store(classes_=classes, coef_=np.asfortranarray(fitted[:, :-1]), intercept_=intercept)


@with_shared_docs
class LinearSVR(_LinearMachine, LinearRegressor):
    """Linear support vector regression, for many rows or many sparse features.

    Parameters
    ----------
    epsilon : float, default=0.0
        The error that is free, on each side.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    %(linear)s

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_, n_iter_

    Examples
    --------
    >>> LinearSVR(C=10, random_state=0).fit([[-1], [0], [1]], [-1, 1, 3]).predict([[3]]).round(2)
    array([7.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_LinearMachine._rules,
        "epsilon": NON_NEGATIVE,
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, sample_weight = data
        X = check_features(self, X, reset=True)
        targets = column_or_1d(check_targets(self, y, X.shape[0]))
        (fitted,) = self._train(job, X, check_sample_weight(sample_weight, X.shape[0]), targets, np.empty(0))
        self._store(coef_=fitted[:-1].copy(), intercept_=fitted[-1:].copy() if self.fit_intercept else 0.0)
