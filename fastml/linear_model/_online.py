"""Perceptron and Adaline."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from fastml._core import native
from fastml._parameters import BOOLEAN, NON_NEGATIVE, NONE, POSITIVE, PROPER_FRACTION, SHARE, Rule, one_of
from fastml._samples import check_finite, row_blocks
from fastml._types import ClassWeight, Floats, Seed
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._epochs import Lesson, OnlineClassifier, Settings


def _row_squares(rows: Any) -> Any:
    return np.einsum("ij,ij->i", rows, rows) if isinstance(rows, np.ndarray) else np.ravel(rows.power(2).sum(axis=1))


@with_shared_docs
class Perceptron(OnlineClassifier):
    """Rosenblatt's perceptron: a row on the wrong side moves the weights towards it.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"}, optional
    alpha : float, default=1e-4
    l1_ratio : float, default=0.15
        For "elasticnet".
    eta0 : float, default=1.0
        The length of a step.
    tol : float or None, default=1e-3
        It stops once `n_iter_no_change` passes have not lowered the loss by this.
    early_stopping : bool, default=False
        Whether to go by the accuracy on a `validation_fraction` of the rows instead.
    validation_fraction : float, default=0.1
    %(online)s
    %(run)s

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, t_
    loss_curve_ : list of float

    Examples
    --------
    >>> Perceptron().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]).predict([[1, 1], [0, 0]])
    array([1, 0])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **OnlineClassifier._rules,
        "penalty": NONE | one_of("l2", "l1", "elasticnet"),
        "alpha": NON_NEGATIVE,
        "l1_ratio": SHARE,
        "eta0": POSITIVE,
        "early_stopping": BOOLEAN,
        "validation_fraction": PROPER_FRACTION,
    }

    penalty: str | None
    alpha: float
    l1_ratio: float
    eta0: float
    early_stopping: bool
    validation_fraction: float

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: ClassWeight = None,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _settings(self) -> Settings:
        strength = self.alpha if self.penalty else 0
        ratio = {"l1": 1, "elasticnet": self.l1_ratio}.get(self.penalty or "", 0)
        return Settings(True, self.fit_intercept, self.shuffle, strength * ratio, strength * (1 - ratio))

    def _rate(self, lesson: Lesson, heaviest_class: float) -> float:
        return self.eta0

    def _hold_out(self, lesson: Lesson, random: np.random.RandomState) -> Lesson:
        if not self.early_stopping:
            return lesson
        labels = lesson.labels[lesson.rows]
        rows, held_out = train_test_split(
            lesson.rows, test_size=self.validation_fraction, random_state=random, stratify=labels
        )
        return lesson._replace(rows=np.sort(rows), held_out=held_out)

    def _costs(self, lesson: Lesson, units: NDArray[Any], parameters: Floats, losses: Floats) -> Floats:
        if not (len(lesson.held_out) or self.penalty):
            return losses
        own, rows = parameters[units["output"]], lesson.held_out
        if not len(rows):
            settings = self._settings()
            return losses + (settings.l1 * abs(own[:, :-1]) + settings.l2 / 2 * own[:, :-1] ** 2).sum(axis=1)  # type: ignore[no-any-return]
        scores = native.Scorer(own[:, :-1], own[:, -1]).score(lesson.job, lesson.X[rows])
        return np.average((scores > 0) != (lesson.labels[rows, None] == units["label"]), 0, lesson.weights[rows])


@with_shared_docs
class Adaline(OnlineClassifier):
    """Widrow and Hoff's adaptive linear neuron: each row moves its output towards 1 for its class, and -1 for others.

    Its weights come near to those of least squares. It learns slowly unless the features are scaled alike.

    Parameters
    ----------
    eta0 : float or "auto", default="auto"
        The learning rate. "auto" is half the greatest at which no row's step overshoots.
    tol : float or None, default=1e-4
        Once `n_iter_no_change` passes have not lowered the loss by this, the rate falls to a fifth, and the third time
        it stops. With None the rate is constant.
    %(online)s
    %(run)s

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, t_
    loss_curve_ : list of float
        Half the mean squared error during each pass.

    Examples
    --------
    >>> Adaline().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]).coef_.round(1)
    array([[0.6]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**OnlineClassifier._rules, "eta0": POSITIVE | one_of("auto")}
    _slowdowns = 2

    eta0: float | str

    def __init__(
        self,
        *,
        eta0: float | str = "auto",
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-4,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        random_state: Seed = 0,
        class_weight: ClassWeight = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _settings(self) -> Settings:
        return Settings(False, self.fit_intercept, self.shuffle)

    def _rate(self, lesson: Lesson, heaviest_class: float) -> float:
        if not isinstance(self.eta0, str):
            return self.eta0
        check_finite(lesson.X)
        squares = np.concatenate([_row_squares(block.astype(np.float64)) for block in row_blocks(lesson.X)])
        return float(0.5 / heaviest_class / (((squares + self.fit_intercept) * lesson.weights).max() or 1))

    def _costs(self, lesson: Lesson, units: NDArray[Any], parameters: Floats, losses: Floats) -> Floats:
        if losses.max() > 1e6:  # weights of zero have a loss of 0.5
            raise ValueError("Adaline diverged. Lower eta0, or leave it at 'auto'.")
        return losses
