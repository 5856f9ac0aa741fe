"""A search whose next candidates depend on the scores so far."""

from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from itertools import compress
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import RandomizedSearchCV, check_cv

from fastml._base import draw_seed
from fastml._parameters import Rule, check_parameters
from fastml._types import Data, Floats

Candidates: TypeAlias = list[dict[str, Any]]
Rounds: TypeAlias = Generator[Candidates, Floats, None]  # it is sent their scores, with -inf for a failure

SEARCH_DOCS = """
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, random_state, error_score, return_train_score
        As in scikit-learn's `RandomizedSearchCV`, whose attributes and methods it has. With several scores, the search
        follows the one that `refit` names, or else the first.
    """


class _SameSplits:
    """Every round gets the first one's, even from a splitter that shuffles anew."""

    def __init__(self, cv: Any, classifies: bool) -> None:
        self._cv, self._classifies, self._splits = cv, classifies, list[Any]()

    def split(self, X: Data, y: Data, **metadata: Any) -> list[Any]:
        self._splits = self._splits or list(check_cv(self._cv, y, classifier=self._classifies).split(X, y, **metadata))
        return self._splits


class AdaptiveSearch(RandomizedSearchCV):
    _rules: ClassVar[Mapping[str, Rule]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)  # type: ignore[no-untyped-call]
        cls.__module__ = "fastml.model_selection"  # so that its file can move

    def fit(self, X: Data, y: Data = None, **params: Any) -> Self:
        """Search, and then with `refit` fit the best candidate on all the rows."""
        vars(self).pop("_repeated", None)
        super().fit(X, y, **params)
        if (first := vars(self).pop("_repeated", None)) is not None:
            last = len(self.cv_results_["params"]) - 1
            self._drop_row(first if vars(self).get("best_index_") == last else last)
        return self

    def _drop_row(self, row: int) -> None:
        """Of `cv_results_`. It is not the best one."""
        results = dict(self.cv_results_)
        kept = np.arange(len(results["params"])) != row
        for name, column in results.items():
            results[name] = list(compress(column, kept)) if name == "params" else column[kept]
            if name.startswith("rank_"):
                results[name] -= results[name] > column[row]
        self.cv_results_ = results
        if vars(self).get("best_index_", 0) > row:
            self.best_index_ -= 1

    def _rounds(self, random: np.random.Generator) -> Rounds:
        raise NotImplementedError

    def _scores_in(self, results: dict[str, Any]) -> Floats:
        names = [f"mean_test_{self.refit}", *(name for name in results if name.startswith("mean_test_"))]
        scores = next(results[name] for name in names if name in results)
        return np.where(np.isfinite(scores), scores, -np.inf)

    def _run_search(self, evaluate_candidates: Callable[..., Any]) -> None:  # type: ignore[override]
        """scikit-learn raises, and records nothing, if all of a round's fits fail. So they go again with the next."""
        check_parameters(type(self).__name__, self._rules, vars(self))
        cv = None if np.iterable(self.cv) else _SameSplits(self.cv, is_classifier(self.estimator))
        rounds, failed, results = self._rounds(np.random.default_rng(draw_seed(self.random_state))), Candidates(), None
        with suppress(StopIteration):
            candidates = next(rounds)
            while True:
                try:
                    results, failed = evaluate_candidates(failed + candidates, cv), []
                    scores = self._scores_in(results)[-len(candidates) :]
                except ValueError as error:
                    if self.error_score == "raise" or "fits failed" not in str(error):
                        raise
                    failed, scores, last_error = failed + candidates, np.full(len(candidates), -np.inf), error
                candidates = rounds.send(scores)
        if results is None:
            raise last_error
        if failed:  # they need a round in which something succeeds, so the best goes again
            self._repeated = int(self._scores_in(results).argmax())
            evaluate_candidates([*failed, results["params"][self._repeated]], cv)
