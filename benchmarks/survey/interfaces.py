"""What happens in a contender's own process: each way to call a subject, timed."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags

from ..contenders import CONTENDERS, FASTML, Contender, NotEnteredError
from ..contenders.scikit_learn import best_settings
from ..timing import best_time
from .functions import FUNCTIONS, MAKERS
from .subjects import ESTIMATORS, KINDS, Subject

SUBJECTS = {subject.path: subject for subject in ESTIMATORS + FUNCTIONS}
METHODS = (
    "predict",
    "predict_proba",
    "decision_function",
    "transform",
    "score_samples",
    "kneighbors",
    "simulate",
    "recall",
)
SAMPLING_SECONDS, PATIENCE_SECONDS = 0.015, 0.1
Call = tuple[str, Callable[[], Any]]


def _find(contender: Contender, path: str) -> Any:
    if contender.name == "statsmodels":
        if path.startswith("timeseries.") and (name := path.partition(".")[2]).islower():
            return getattr(import_module("statsmodels.tsa.stattools"), name, None)
        return None
    try:
        return contender.estimator_class(path)
    except NotEnteredError:
        return None


def _forms(X: np.ndarray, model: Any) -> dict[str, Any]:
    if X.ndim != 2 or not isinstance(model, BaseEstimator):
        return {"": X}
    forms = {"": X, "float32": X.astype(np.float32), "frame": pd.DataFrame(X).add_prefix("x")}
    if get_tags(model).input_tags.sparse:
        forms["sparse"] = sparse.csr_array(np.where(np.quantile(X, 0.8) < X, X, 0))
    return forms


def _fit_into(fitted: list[Any], make: Callable[[], Any], *data: Any) -> None:
    fitted[:] = [make()]
    fitted[0].fit(*data)


def _estimator_calls(contender: Contender, subject: Subject, X: np.ndarray, y: Any) -> Iterator[Call]:
    kind = _find(contender, subject.path)
    keeps_defaults = contender is FASTML or (contender.name == "aoclda" and subject.family != "svm")
    settings = {} if keeps_defaults else best_settings(kind)
    make = partial(kind, **settings, **subject.params, **subject.parts(partial(_find, contender)))
    for form, held in (
        {"": X, "float32": X.astype(np.float32)} if contender.name == "aoclda" else _forms(X, make())
    ).items():
        targets = () if y is None else (y.astype(held.dtype) if contender.name == "aoclda" else y,)
        fitted: list[Any] = []
        yield f"fit {form}", partial(_fit_into, fitted, make, held, *targets)
        model = fitted[0] if fitted else None
        methods = [name for name in METHODS if hasattr(model, name) and (name != "predict" or subject.data != "plant")]
        for name in methods[:1] if form else methods:
            yield f"{name} {form}", partial(getattr(model, name), held)
        if "n_jobs" in settings and methods:  # for which joblib's threads only cost time
            model.set_params(n_jobs=1)
        for name in methods[:1] if form else methods:
            yield f"{name} {form} row", partial(getattr(model, name), held[:1])
        if not form and contender.name != "aoclda" and model is not None:
            yield from _other_calls(make, model, X, targets)


def _other_calls(make: Callable[[], Any], model: Any, X: np.ndarray, targets: tuple[Any, ...]) -> Iterator[Call]:
    yield "pickle", lambda: pickle.loads(pickle.dumps(model))
    if targets and hasattr(model, "score"):
        yield "score", partial(model.score, X, *targets)
    if hasattr(model, "partial_fit"):
        classes = {"classes": np.unique(targets)} if is_classifier(model) else {}
        yield "partial_fit", partial(make().partial_fit, X[:32], *(y[:32] for y in targets), **classes)
    if is_classifier(model) or is_regressor(model):
        # One process fits them in turn, which suits small fits and leaves the threads to large ones.
        yield "search", partial(GridSearchCV(make(), [{}, {}], cv=2, error_score="raise").fit, X, *targets)


def _calls(contender: Contender, subject: Subject, rows: int) -> Iterator[Call]:
    if (found := _find(contender, subject.path)) is None:
        return
    X, y = KINDS[subject.data](rows)
    if subject.path in MAKERS:
        yield "call", MAKERS[subject.path](found, partial(_find, contender), X, y)
    else:
        yield from _estimator_calls(contender, subject, X, y)


def _timed(calls: Iterator[Call]) -> Iterator[tuple[str, float | str]]:
    """A peer may lack a method, or fail even to look it up."""
    interface = "start"
    try:
        for interface, call in calls:
            try:
                start = perf_counter()
                call()
                yield interface, best_time(call, perf_counter() - start, SAMPLING_SECONDS, PATIENCE_SECONDS)
            except Exception as error:
                yield interface, repr(error)
    except Exception as error:
        yield f"after {interface}", repr(error)


def survey(contender_name: str, paths: list[str], sizes: list[str]) -> list[tuple[str, str, str, float | str]]:
    """The path, size and interface of each call, and its seconds or its error."""
    warnings.simplefilter("ignore")
    return [
        (path, size, " ".join(interface.split()), outcome)
        for path in paths
        for size in sizes
        for interface, outcome in _timed(
            _calls(CONTENDERS[contender_name], SUBJECTS[path], SUBJECTS[path].sizes()[size])
        )
    ]
