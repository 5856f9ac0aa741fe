"""SVCCV and SVRCV."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastml._base import Classifier, Estimator, Regressor, warn_of_shortfall
from fastml._core import native
from fastml._covariance import has_gamma, resolve_gamma
from fastml._parameters import BOOLEAN, NON_NEGATIVE, NONE, POSITIVE, Rule, instance, sequence_of
from fastml._types import ClassWeight, Data, Seed
from fastml.svm._classifiers import SVC, if_probability
from fastml.svm._docs import with_shared_docs
from fastml.svm._folds import Folds, Scoring, Trial, deciding_score, tabulate
from fastml.svm._machine import KernelChoice, KernelMachine, TrainingSet
from fastml.svm._regressors import SVR

Gammas = Sequence[str | float] | None

_DEFAULT_CS = (0.1, 1.0, 10.0, 100.0)

# The default gammas, as multiples of "scale".
_GAMMA_MULTIPLES = (0.1, 0.3, 1.0, 3.0)

_DATA_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "classes_")

_SEARCH_RULES = {
    "Cs": sequence_of(POSITIVE),
    "gammas": NONE | sequence_of(KernelMachine._rules["gamma"]),
    "epsilons": sequence_of(NON_NEGATIVE),
    "refit": BOOLEAN | instance("a scorer's name", str),
}


class _Search(Estimator[None]):
    _machine: ClassVar[type[KernelMachine]]

    Cs: Sequence[float]
    gammas: Gammas
    kernel: KernelChoice
    cv: Any
    scoring: Scoring
    refit: bool | str

    best_estimator_: Any

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Score every setting on every fold, and fit the best on all rows.

        `sample_weight` counts in fitting and in scoring. `groups` goes to the splitter.
        """
        return self._run_fit(X, y, sample_weight, groups)

    def predict(self, X: Data) -> NDArray[Any]:
        """Predict with the best setting, refitted."""
        predictions: NDArray[Any] = self._best().predict(X)
        return predictions

    def _best(self) -> Any:
        check_is_fitted(self)
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("This search has no model to predict with, because it was fitted with refit=False.")
        return self.best_estimator_

    def _freeze(self) -> Any:
        return self._best()._freeze()

    def _new_machine(self, **setting: object) -> KernelMachine:
        machine = self._machine()
        shared = {name: value for name, value in vars(self).items() if name in vars(machine)}
        vars(machine).update(shared, verbose=False, **setting)
        return machine

    def _other_axes(self) -> dict[str, Sequence[float]]:
        return {}

    def _gammas(self, training: TrainingSet, job: native.Job) -> list[float]:
        def resolve(gamma: str | float) -> float:
            return resolve_gamma(self.kernel, gamma, training.X, training.rows, training.weights, job)

        if not has_gamma(self.kernel):
            return []
        if self.gammas is not None:
            return [resolve(gamma) for gamma in self.gammas]
        scale = resolve("scale")
        return [multiple * scale for multiple in _GAMMA_MULTIPLES]

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, sample_weight, _ = data
        machine = self._new_machine()
        training = machine._prepare(X, y, sample_weight)
        folds = Folds(machine, training, data, self.cv, self.scoring)

        gammas = self._gammas(training, job)
        axes = {**self._other_axes(), **({"gamma": gammas} if gammas else {})}
        paths = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        trials = self._try_paths(job, folds, paths)

        for name in [name for name in vars(self) if name.endswith("_")]:
            del vars(self)[name]
        results, deciding = tabulate(trials, self.Cs), deciding_score(trials[0].scores, self.refit)
        self._store(**{name: value for name, value in vars(machine).items() if name in _DATA_ATTRIBUTES})
        self._store(cv_results_=results, n_splits_=len(folds.copies), n_iter_=max(1, int(results["mean_n_iter"].max())))
        if deciding is None:
            return
        best = int(results[f"rank_test_{deciding}"].argmin())
        setting, score = results["params"][best], float(results[f"mean_test_{deciding}"][best])
        if np.isnan(score):
            raise ValueError(
                "Every setting scored NaN, so none is best. Check that the scorer suits the folds' sizes, and that the "
                "targets are not so large that it overflows."
            )
        self._store(best_index_=best, best_params_=setting, best_score_=score)
        if self.refit:
            self._store(best_estimator_=self._new_machine(**setting, max_time=None)._run_fit(X, y, sample_weight))

    def _try_paths(self, job: native.Job, folds: Folds, paths: list[dict[str, float]]) -> list[Trial]:
        trials: list[Trial] = []
        total = len(paths) * len(self.Cs)
        for trial in (trial for path in paths for trial in folds.climb(path, self.Cs, job)):
            deciding_score(trial.scores, self.refit)  # a bad refit should not wait for the whole search
            if trial.timed_out:
                break
            trials.append(trial)
            job.report(len(trials) / total)
        if len(trials) < total:
            kept = f"Only the {len(trials)} that finished count." if trials else "The first is judged unfinished."
            warn_of_shortfall(f"max_time ran out before all {total} settings were tried. {kept}")
        if shortfalls := [f"{each.setting}: {each.shortfall}" for each in trials if each.shortfall]:
            warn_of_shortfall(f"{len(shortfalls)} settings did not converge, such as {shortfalls[0]}")
        return trials or [trial]

    def _build_predictor(self) -> None:
        """The refitted model has its own."""

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags = self._new_machine().__sklearn_tags__().input_tags
        return tags


@with_shared_docs
class SVCCV(Classifier, _Search):
    """Chooses an `SVC`'s C and gamma by cross-validation. Folds share kernel values, and each C starts from the last.

    Parameters
    ----------
    %(search)s
    %(kernel)s
    %(classes)s
    %(solver)s

    Attributes
    ----------
    %(results)s

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> search = SVCCV(Cs=[0.01, 10], gammas=[0.1]).fit(*load_iris(return_X_y=True))
    >>> search.best_params_
    {'C': 10, 'gamma': 0.1}
    """

    _machine = SVC
    _rules: ClassVar[Mapping[str, Rule]] = {**SVC._rules, **_SEARCH_RULES}

    def __init__(
        self,
        *,
        Cs: Sequence[float] = _DEFAULT_CS,
        gammas: Gammas = None,
        cv: Any = None,
        scoring: Scoring = None,
        refit: bool | str = True,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: ClassWeight = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | None = None,
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def decision_function(self, X: Data) -> Any:
        """See `SVC.decision_function`."""
        return self._best().decision_function(X)

    @if_probability
    def predict_proba(self, X: Data) -> Any:
        """See `SVC.predict_proba`."""
        return self._best().predict_proba(X)

    @if_probability
    def predict_log_proba(self, X: Data) -> Any:
        """See `SVC.predict_log_proba`."""
        return self._best().predict_log_proba(X)


@with_shared_docs
class SVRCV(MultiOutputMixin, Regressor, _Search):
    """Chooses an `SVR`'s C, gamma and epsilon by cross-validation, as `SVCCV` does for `SVC`.

    Parameters
    ----------
    epsilons : sequence of floats, default=(0.1,)
    %(search)s
    %(kernel)s
    %(solver)s

    Attributes
    ----------
    %(results)s

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> SVRCV(Cs=[0.1, 100], gammas=[0.3]).fit(*make_friedman1(200, random_state=0)).best_params_
    {'C': 100, 'epsilon': 0.1, 'gamma': 0.3}
    """

    _machine = SVR
    _rules: ClassVar[Mapping[str, Rule]] = {**SVR._rules, **_SEARCH_RULES}

    epsilons: Sequence[float]

    def __init__(
        self,
        *,
        Cs: Sequence[float] = _DEFAULT_CS,
        gammas: Gammas = None,
        epsilons: Sequence[float] = (0.1,),
        cv: Any = None,
        scoring: Scoring = None,
        refit: bool | str = True,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | None = None,
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _other_axes(self) -> dict[str, Sequence[float]]:
        return {"epsilon": self.epsilons}
