"""SVC and NuSVC."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from fastml._base import Classifier, encode_labels
from fastml._core import native
from fastml._parameters import BOOLEAN, CLASS_WEIGHT, RANDOM_STATE, Rule, one_of
from fastml._predictors import Prediction, Voting
from fastml._types import ClassWeight, Data, Floats, Seed
from fastml._weights import class_weights
from fastml.frozen._kernel_machine import FrozenKernelMachine
from fastml.ops._smo import Formulation, Problems, Settings, Solution, group_by_class, solve
from fastml.svm._docs import with_shared_docs
from fastml.svm._machine import KernelChoice, KernelMachine, TrainingSet

Method = TypeVar("Method")

_PROBABILITY_FOLDS = 5


def wants_probabilities(estimator: Any) -> bool:
    return getattr(estimator, "probability", False) not in (False, "deprecated")


def if_probability(method: Method) -> Method:
    """Hide a method, even from `hasattr`, unless probabilities were asked for."""
    return cast(Method, available_if(wants_probabilities)(method))


class _KernelClassifier(Classifier, KernelMachine):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **KernelMachine._rules,
        "probability": BOOLEAN | one_of("deprecated"),
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _model_attributes = KernelMachine._model_attributes | {"classes_"}

    class_weight: ClassWeight
    decision_function_shape: str
    break_ties: bool
    random_state: Seed

    classes_: NDArray[Any]
    probA_: Floats
    probB_: Floats
    _has_libsvm_probabilities = False  # until the next fit, if scikit-learn made this one

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit one machine for each pair of classes. A row of weight 2 counts twice, and one of weight 0 not at all."""
        return self._run_fit(X, y, sample_weight)

    def predict(self, X: Data) -> NDArray[Any]:
        """The class that wins the most pairs."""
        winners = self._predict(X, Prediction.of_winners(self._breaks_ties()))
        return self.classes_.take(winners)

    def decision_function(self, X: Data) -> Floats:
        """Of two classes, one value that is positive for the second. Of more, see `decision_function_shape`."""
        if len(getattr(self, "classes_", ())) <= 2:
            return self._predict(X, Prediction.OUTPUTS).ravel()
        return self._predict(
            X, Prediction.CLASS_SCORES if self.decision_function_shape == "ovr" else Prediction.OUTPUTS
        )

    @if_probability
    def predict_proba(self, X: Data) -> Floats:
        """Each class's probability, in the order of `classes_`. It needs `probability=True`."""
        if not len(getattr(self, "probA_", ())):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. Fit it with probability=True."
            )
        return self._predict(X, Prediction.of_probabilities(self._breaks_ties()))

    @if_probability
    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`."""
        logarithms: Floats = np.log(self.predict_proba(X))
        return logarithms

    def _breaks_ties(self) -> bool:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self.break_ties and len(getattr(self, "classes_", ())) > 2

    def _read_y(self, X: Data, y: Data, weights: Floats) -> TrainingSet:
        rows = weights.nonzero()[0]
        classes, codes = encode_labels(self, y, len(weights), rows)
        factors = class_weights(self.class_weight, classes, codes, weights[rows])
        self._store(classes_=classes, class_weight_=factors, probA_=np.empty(0), probB_=np.empty(0))
        vars(self).pop("_has_libsvm_probabilities", None)
        order, class_starts = group_by_class(codes, len(classes))
        rows = rows[order]
        return TrainingSet(X, rows, class_starts, weights[rows])

    def _pose(self, training: TrainingSet, copies: Floats) -> Problems:
        problems = super()._pose(training, copies)
        if self.class_weight is not None:
            codes = np.repeat(np.arange(len(self.classes_)), np.diff(training.class_starts))
            for weights in problems.weights:
                weights *= class_weights(self.class_weight, self.classes_, codes, weights)[codes]
        return problems

    def _solve(self, job: native.Job, training: TrainingSet, settings: Settings) -> Solution:
        if not wants_probabilities(self):
            return super()._solve(job, training, settings)
        # Variant 0 is the model, and each of the others leaves out one fold, dealt evenly from every class.
        starts, count = training.class_starts, len(training.rows)
        keys = np.repeat(starts[:-1], np.diff(starts)) + check_random_state(self.random_state).random_sample(count)
        left_out_of = 1 + keys.argsort().argsort() % _PROBABILITY_FOLDS
        problems = self._pose(training, (left_out_of != np.arange(1 + _PROBABILITY_FOLDS)[:, None]).astype(np.float64))
        solution = solve(job, settings, self._covariance(), training.X, problems, want_decisions=True)
        assert solution.decisions is not None
        held_out = np.take_along_axis(solution.decisions, left_out_of[None, None], axis=0)[0]
        slopes, offsets = native.svm_fit_sigmoids(job, starts, training.weights, np.ascontiguousarray(held_out))
        self._store(probA_=slopes, probB_=offsets)
        return self._checked(settings, solution.variants(slice(1)))

    def _voting(self) -> Voting:
        slopes, offsets = np.array(self.probA_, dtype=np.float64), np.array(self.probB_, dtype=np.float64)
        return Voting(len(self.classes_), slopes, offsets, self._has_libsvm_probabilities)

    def _freeze(self) -> FrozenKernelMachine:
        frozen, pairs = super()._freeze(), self.decision_function_shape == "ovo"
        if not wants_probabilities(self):
            frozen.voting = Voting(len(self.classes_))._asdict()
        return replace(frozen, classes=self.classes_, breaks_ties=self._breaks_ties(), scores_pairs=pairs)


@with_shared_docs
class SVC(_KernelClassifier):
    """Support vector classification, one against one.

    Parameters
    ----------
    C : float, default=1.0
        The price of each margin violation. `inf` allows none, and is an error if the classes do not separate.
    %(kernel)s
    %(gamma)s
    %(classes)s
    %(solver)s

    Attributes
    ----------
    classes_, class_weight_ : ndarray
        The labels in order, and the factor that each got.
    %(attributes)s

    Examples
    --------
    >>> model = SVC(kernel="linear", C=10).fit([[0, 0], [1, 0], [3, 0], [4, 1]], ["cat", "cat", "dog", "dog"])
    >>> model.predict([[0.5, 2]]).tolist(), round(model.margin_, 2)
    (['cat'], 2.0)
    """

    _formulation = Formulation.C_SVC

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


@with_shared_docs
class NuSVC(_KernelClassifier):
    """Support vector classification with a chosen share of support vectors.

    Parameters
    ----------
    nu : float, default=0.5
        In each pair of classes, at most this share of rows violate the margin, and at least this share are support
        vectors. It can be no more than twice the smaller class's share.
    %(kernel)s
    %(gamma)s
    %(classes)s
    %(solver)s

    Attributes
    ----------
    classes_, class_weight_ : ndarray
        The labels in order, and the factor that each got.
    %(attributes)s

    Examples
    --------
    >>> NuSVC(nu=0.5).fit([[0], [1], [3], [4]], [0, 0, 1, 1]).predict([[0.5], [5]])
    array([0, 1])
    """

    _formulation = Formulation.NU_SVC

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _pose(self, training: TrainingSet, copies: Floats) -> Problems:
        problems = super()._pose(training, copies)
        totals = np.add.reduceat(problems.weights[0], training.class_starts[:-1])
        largest_nu = 2 * totals.min() / (totals.min() + totals.max())
        if self.nu > largest_nu * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: the classes' weights allow at most {largest_nu:.4g}. "
                'Lower nu, or use class_weight="balanced".'
            )
        return problems
