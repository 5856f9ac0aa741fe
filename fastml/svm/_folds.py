"""Fits and scores one setting on all the folds of a search at once."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from fastml._core import native
from fastml._samples import count_rows, take_rows
from fastml._types import Data, Floats, Indices
from fastml._weights import check_sample_weight
from fastml.ops._smo import Outcome, Settings, Solution, describe_shortfall, solve
from fastml.svm._classifiers import wants_probabilities
from fastml.svm._machine import KernelMachine, TrainingSet

Scorer = Callable[..., float | Mapping[str, float]]
Scoring = str | Scorer | Sequence[str] | Mapping[str, str | Scorer] | None


class Trial(NamedTuple):
    """One setting. Each measure has a value for each fold."""

    setting: dict[str, float]
    scores: dict[str, list[float]]
    measures: Mapping[str, Sequence[float]]
    shortfall: str | None
    timed_out: bool


def _default_score(model: Any, X: Data, y: Any, sample_weight: Floats | None = None) -> float:
    """The model's own score. scikit-learn's accuracy spends longer checking labels than the fold takes to predict."""
    if is_classifier(model):
        return float(np.average(model.predict(X) == y, weights=sample_weight))
    with np.errstate(over="ignore", invalid="ignore"):  # the search refuses the NaN that follows
        return float(model.score(X, y, sample_weight))


def _scorers(machine: KernelMachine, scoring: Scoring) -> dict[str, Scorer]:
    if scoring is None:
        return {"score": _default_score}
    from sklearn.metrics import check_scoring

    if isinstance(scoring, str) or callable(scoring):
        scoring = {"score": scoring}
    named = scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}
    if not named:
        raise ValueError("scoring is empty. Name at least one scorer, or leave it as None.")
    return {name: check_scoring(machine, each) for name, each in named.items()}


def deciding_score(names: Collection[str], refit: bool | str) -> str | None:
    """Which of the scores picks the best setting."""
    if list(names) == ["score"]:
        return "score"
    if refit and refit not in names:
        raise ValueError(f"With several scorers, refit must be False or one of {list(names)}. Got {refit!r}.")
    return refit if isinstance(refit, str) else None


def _mostly_bounded(coefficients: Floats, bounds: Floats) -> bool:
    """Coefficients at their bounds tend to follow them as C grows, and the others tend to stay where they are."""
    sizes = abs(coefficients)
    return bool(2 * np.count_nonzero((sizes > 0) & (sizes >= bounds)) > np.count_nonzero(sizes))


class Folds:
    """A fold is the whole training set with weight 0 on the rows that it leaves out."""

    def __init__(
        self,
        machine: KernelMachine,
        training: TrainingSet,
        data: tuple[Data, ...],
        cv: Any,
        scoring: Scoring,
    ) -> None:
        from sklearn.model_selection import check_cv  # slow to import

        X, y, sample_weight, groups = data
        # Scorers get a frame if the user gave one.
        X, n_samples = X if hasattr(machine, "feature_names_in_") else training.X, count_rows(training.X)
        y = np.asarray(y)
        y = y.ravel() if y.shape[1:] == (1,) else y
        weights = None if sample_weight is None else check_sample_weight(sample_weight, n_samples)
        self._machine, self._training, self._scorers = machine, training, _scorers(machine, scoring)
        self._X, self._y, self._weights = X, y, weights

        numbers, copies = np.arange(n_samples), []
        self._tests: list[Indices] = []
        for train, test in check_cv(cv, y, classifier=is_classifier(machine)).split(X, y, groups):
            copies.append(np.bincount(numbers[train], minlength=n_samples)[training.rows])
            rows: Indices = numbers[test] if weights is None else numbers[test][weights[test] > 0]
            if not (len(rows) and copies[-1].any()):
                raise ValueError(
                    "A fold has no training rows or no test rows with any weight. Use fewer folds, or shuffle."
                )
            self._tests.append(rows)
        if not copies:
            raise ValueError("cv gave no folds. A generator of splits can be used only once; pass a list.")
        self.copies = np.array(copies, dtype=np.float64)

    def climb(self, path: dict[str, float], Cs: Sequence[float], job: native.Job) -> Iterator[Trial]:
        """Try each C in rising order, with the path's other parameters. Each starts from the solution before."""
        machine, training = self._machine, self._training
        vars(machine).update(path)
        machine._fix_kernel(training, job)
        problems, covariance = machine._pose(training, self.copies), machine._covariance()
        start, last_C = None, 0.0
        for C in sorted(Cs):
            vars(machine)["C"] = C
            settings, began = Settings.of(machine._formulation, vars(machine)), time.perf_counter()
            if start is not None and _mostly_bounded(start, last_C * problems.weights[:, None]):
                start *= C / last_C
            solution = solve(job.quietly(), settings, covariance, training.X, problems, start=start)
            yield self._judge({"C": C, **path}, settings, solution, time.perf_counter() - began, job)
            start, last_C = solution.coefficients, C

    def _judge(
        self, setting: dict[str, float], settings: Settings, solution: Solution, seconds: float, job: native.Job
    ) -> Trial:
        scores: dict[str, list[float]] = defaultdict(list)
        n_support, n_iter, score_times = [], [], []
        variants = len(solution.reports) // len(self.copies)
        for fold, test in enumerate(self._tests):
            began = time.perf_counter()
            model = self._fold_model(
                fold, solution.variants(slice(fold * variants, (fold + 1) * variants)), settings, job
            )
            for name, score in self._score(model, test):
                scores[name].append(float(score))
            n_support.append(len(model.support_))
            n_iter.append(np.sum(vars(model)["n_iter_"]))
            score_times.append(time.perf_counter() - began)
        fit_times = [seconds / len(self.copies)] * len(self.copies)
        measures = {"n_support": n_support, "n_iter": n_iter, "fit_time": fit_times, "score_time": score_times}
        timed_out = Outcome.TIME_LIMIT in solution.reports["outcome"]
        return Trial(setting, scores, measures, describe_shortfall(settings, solution.reports), timed_out)

    def _score(self, model: KernelMachine, rows: Indices) -> Iterator[tuple[str, float]]:
        X, weights = take_rows(self._X, rows), {} if self._weights is None else {"sample_weight": self._weights[rows]}
        for name, scorer in self._scorers.items():
            score = scorer(model, X, self._y[rows], **weights)
            yield from score.items() if isinstance(score, Mapping) else [(name, score)]

    def _fold_model(self, fold: int, solution: Solution, settings: Settings, job: native.Job) -> KernelMachine:
        model = object.__new__(type(self._machine))
        vars(model).update(vars(self._machine))
        if wants_probabilities(model):
            model._solve(
                job.quietly(), self._training._replace(weights=self._training.weights * self.copies[fold]), settings
            )
        model._adopt(self._training, solution)
        return model


def tabulate(trials: list[Trial], Cs: Sequence[float]) -> dict[str, Any]:
    """Columns as GridSearchCV has them, in its order of settings."""
    trials = sorted(trials, key=lambda trial: list(Cs).index(trial.setting["C"]))
    table: dict[str, Any] = {"params": [trial.setting for trial in trials]}
    for name in trials[0].setting:
        table[f"param_{name}"] = np.array([trial.setting[name] for trial in trials])
    for name in trials[0].measures:
        values = np.array([trial.measures[name] for trial in trials], dtype=np.float64)
        table[f"mean_{name}"], table[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)
    for name in trials[0].scores:
        values = np.array([trial.scores[name] for trial in trials])
        table.update({f"split{fold}_test_{name}": column for fold, column in enumerate(values.T)})
        table[f"mean_test_{name}"], table[f"std_test_{name}"] = values.mean(axis=1), values.std(axis=1)
        losses = np.nan_to_num(-values.mean(axis=1), nan=np.inf)
        table[f"rank_test_{name}"] = (1 + np.sort(losses).searchsorted(losses)).astype(np.int32)
    return table
