"""Estimators that predict through the same description of their model that a frozen predictor has."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastml._base._estimator import Estimator
from fastml._base._input import check_features
from fastml._types import Data
from fastml.frozen._methods import Methods
from fastml.frozen._model import Model


class Answers(dict[tuple[str, np.dtype[Any]], Callable[[Data, None], Any]]):
    """The call into the core for each method and dtype of X, made when it is first needed."""

    def __init__(self, model: Model, n_jobs: int | None) -> None:
        self._described, self._n_jobs = model, n_jobs

    @cached_property
    def model(self) -> Model:
        self._described.open()
        return self._described

    def __missing__(self, key: tuple[str, np.dtype[Any]]) -> Callable[[Data, None], Any]:
        return self.setdefault(key, Methods([], self.model, None, self._n_jobs).build(*key).run)


class Described(Estimator[Answers]):
    """A subclass writes `_describe`. It takes no `max_time` or `verbose` unless it says so."""

    max_time = None
    verbose = False

    def _describe(self) -> Model:
        raise NotImplementedError

    def _build_predictor(self) -> Answers:
        return Answers(self._describe(), self.n_jobs)

    def _freeze(self) -> Model:
        check_is_fitted(self)
        return self._describe()

    def _answer(self, method: str, X: Data) -> Any:
        answers = self._predictor
        X = check_features(self, X)
        return answers[method, X.dtype](X, None)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "n_jobs":
            vars(self).pop("_predictor", None)
        super().__setattr__(name, value)
