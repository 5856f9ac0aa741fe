"""What the kernel machines share: the steps of a fit, the fitted attributes, and the way to the predictor."""

import copy
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, as_configured_csr, check_features, make_read_only, warn_of_shortfall
from fastml._core import native
from fastml._covariance import Covariance, is_named, named_term, resolve_gamma, takes_any_samples, takes_vectors
from fastml._parameters import CALLABLE, Rule
from fastml._predictors import Expansion, KernelPredictor, Prediction, Voting
from fastml._samples import count_rows, densified, take_rows
from fastml._types import Data, Floats, Indices
from fastml._weights import check_sample_weight
from fastml.frozen._kernel_machine import FrozenKernelMachine, describe_vectors
from fastml.frozen._kernels import describe_kernel
from fastml.ops._smo import (
    SOLVER_RULES,
    Formulation,
    Problems,
    Settings,
    Solution,
    check_kernel_matrix,
    describe_shortfall,
    solve,
)

KernelChoice = str | Callable[..., Any]

# Single precision may add this much to a decision value for float32 input, or `tol` if that is less.
_LARGEST_ROUNDING = 1e-3

# Outside regression, coefficients come in long runs of one sign, whose sums round this much worse.
_ONE_SIGN_ROUNDING = 10


class TrainingSet(NamedTuple):
    """The rows of X that have any weight, class by class, and their weights and targets."""

    X: Data
    rows: Indices
    class_starts: Indices
    weights: Floats
    targets: Floats | None = None


class KernelMachine(Estimator[KernelPredictor]):
    """A subclass names its `_formulation`, and may change how y is read and what is made of the solution."""

    _formulation: ClassVar[Formulation]
    _rules: ClassVar[Mapping[str, Rule]] = {**SOLVER_RULES, "kernel": SOLVER_RULES["kernel"] | CALLABLE}
    _model_attributes = frozenset(
        {"support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "probA_", "probB_"}
    )

    kernel: KernelChoice
    degree: int
    gamma: str | float
    coef0: float
    tol: float

    support_: NDArray[np.int32]
    support_vectors_: Any
    n_support_: NDArray[np.int32]
    dual_coef_: Any
    intercept_: Floats
    shape_fit_: tuple[int, ...]

    # The kernel as it was fitted, which a later set_params must not change.
    _kernel: KernelChoice
    _gamma: float
    _degree: int
    _coef0: float
    _support_objects: Data  # the support vectors, where they are not rows of numbers

    def _fit(self, job: native.Job, *data: Any) -> None:
        training = self._prepare(*data)
        self._fix_kernel(training, job)
        self._adopt(training, self._solve(job, training, Settings.of(self._formulation, vars(self))))

    def _prepare(self, X: Data, y: Data, sample_weight: Data) -> TrainingSet:
        if takes_any_samples(self.kernel, X):
            vars(self).pop("n_features_in_", None)
            vars(self).pop("feature_names_in_", None)
        else:
            X = check_features(self, X, reset=True)
            check_kernel_matrix(self.kernel, X)
        return self._read_y(X, y, check_sample_weight(sample_weight, count_rows(X)))

    def _read_y(self, X: Data, y: Data, weights: Floats) -> TrainingSet:
        rows = weights.nonzero()[0]
        return TrainingSet(X, rows, np.array([0, len(rows)]), weights[rows])

    def _fix_kernel(self, training: TrainingSet, job: native.Job) -> None:
        self._store(
            _kernel=copy.deepcopy(self.kernel) if hasattr(self.kernel, "get_params") else self.kernel,
            _gamma=resolve_gamma(self.kernel, self.gamma, training.X, training.rows, training.weights, job),
            _degree=self.degree,
            _coef0=self.coef0,
        )

    def _covariance(self) -> Covariance:
        if isinstance(self._kernel, str):
            return Covariance((named_term(self._kernel, self._gamma, self._degree, self._coef0),))
        from fastml.kernels import compile_kernel  # slow to import, and named kernels do without

        return compile_kernel(self._kernel)

    def _pose(self, training: TrainingSet, copies: Floats) -> Problems:
        """The problems for each line of `copies`, which says how many times each row counts."""
        return Problems(training.rows, training.class_starts, copies * training.weights)

    def _solve(self, job: native.Job, training: TrainingSet, settings: Settings) -> Solution:
        problems = self._pose(training, np.ones((1, len(training.rows))))
        return self._checked(settings, solve(job, settings, self._covariance(), training.X, problems))

    @staticmethod
    def _checked(settings: Settings, solution: Solution) -> Solution:
        if shortfall := describe_shortfall(settings, solution.reports):
            warn_of_shortfall(shortfall)
        return solution

    def _adopt(self, training: TrainingSet, solution: Solution) -> None:
        """Set the fitted attributes."""
        X, reports = training.X, solution.reports.ravel()
        coefficients = solution.coefficients.reshape(-1, len(training.rows))
        chosen = np.flatnonzero(coefficients.any(axis=0))
        support, group_starts = training.rows[chosen], chosen.searchsorted(training.class_starts)
        # Of two classes, the core's positive one is the earlier, and scikit-learn's the later.
        sign = -1.0 if len(group_starts) == 3 else 1.0
        dual_coef = coefficients.take(chosen, axis=1) * sign + 0.0

        vectors, objects = np.empty((0, 0)), None
        if "n_features_in_" not in vars(self):
            objects = take_rows(X, support)
        elif not is_named(self._kernel, "precomputed"):
            vectors = X[support].astype(np.float64, copy=False) if takes_vectors(self._kernel) else X[support]
        if sp.issparse(vectors):
            vectors, dual_coef = as_configured_csr(vectors), as_configured_csr(dual_coef)

        with np.errstate(divide="ignore", invalid="ignore"):
            margins = 2 / np.sqrt(reports["squared_norm"])
        self._store(
            support_=support.astype(np.int32 if count_rows(X) < 2**31 else np.int64),
            support_vectors_=vectors,
            _support_objects=objects,
            n_support_=(group_starts[1:] - group_starts[:-1]).astype(np.int32),
            dual_coef_=dual_coef,
            intercept_=reports["intercept"] * sign,
            n_iter_=reports["steps"].copy() if len(group_starts) > 2 else _one_or_many(reports["steps"]),
            dual_objective_=_one_or_many(reports["objective"]),
            margin_=_one_or_many(margins),
            kkt_gap_=float(reports["kkt_gap"].max()),
            fit_status_=int(reports["outcome"].any()),
            shape_fit_=getattr(X, "shape", (count_rows(X),)),
        )

    def _expansion(self) -> Expansion:
        coefficients = densified(self.dual_coef_)
        if is_named(self._kernel, "precomputed"):
            vectors, ids = np.empty((0, self.n_features_in_)), self.support_.astype(np.int64)
        else:
            vectors = self.support_vectors_ if self._support_objects is None else self._support_objects
            ids = np.arange(count_rows(vectors))
        if coefficients.shape[1:] != ids.shape:
            raise ValueError(
                f"The model is damaged: it has {len(ids)} support vectors, but dual_coef_ has shape "
                f"{coefficients.shape}. Fit it again."
            )
        # Two classes share their one line of coefficients, and need no groups.
        sizes = self.n_support_.tolist() if len(self.n_support_) > 2 else [len(ids)]
        return Expansion(
            vectors, ids, np.ascontiguousarray(coefficients, dtype=np.float64), np.array([0, *accumulate(sizes)])
        )

    def _voting(self) -> Voting:
        return Voting()

    def _build_predictor(self) -> KernelPredictor:
        expansion, intercepts = self._expansion(), np.array(self.intercept_, dtype=np.float64, ndmin=1)
        if is_named(self._kernel, "linear"):
            expansion = expansion.collapse(len(intercepts))
        regresses = self._formulation in (Formulation.EPSILON_SVR, Formulation.NU_SVR)
        tolerance = min(self.tol, _LARGEST_ROUNDING) / (1 if regresses else _ONE_SIGN_ROUNDING)
        return KernelPredictor(self._covariance(), expansion, intercepts, self._voting(), tolerance)

    def _freeze(self) -> FrozenKernelMachine:
        predictor = self._predictor
        expansion, covariance = predictor.expansion, predictor.covariance
        if covariance.derivations:
            from fastml.kernels import compile_differentiable  # whose sources are columns, wherever they can be

            covariance = compile_differentiable(self._kernel, self.n_features_in_) or covariance
        terms, picks = describe_kernel(self._kernel, covariance)
        stored = expansion._replace(vectors=describe_vectors(expansion.vectors, dense=bool(picks)))._asdict()
        return FrozenKernelMachine(
            None, terms, picks, stored, predictor.intercepts, self._voting()._asdict(), predictor.tolerance
        )

    def _predict(self, X: Data, prediction: Prediction) -> NDArray[Any]:
        predictor = self._predictor
        if self._support_objects is None:
            X = check_features(self, X)
        return predictor.predict(X, prediction, self.n_jobs)

    @property
    def coef_(self) -> Any:
        """Each output's weight for each feature. Only a linear kernel has them."""
        check_is_fitted(self)
        if not is_named(self._kernel, "linear"):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._expansion().primal_weights()
        weights = as_configured_csr(weights) if sp.issparse(weights) else weights
        make_read_only(weights)
        return weights

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.pairwise = is_named(self.kernel, "precomputed")
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


def _one_or_many(values: NDArray[Any]) -> Any:
    return values.item() if len(values) == 1 else values.copy()
