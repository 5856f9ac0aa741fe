"""The estimator base: parameters, all-or-nothing fits, one predictor for each fitted state, and stored models."""

import inspect
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fastml._core import native
from fastml._parameters import RUN_RULES, Rule, check_parameters
from fastml._stored import stamped, unstamped

if TYPE_CHECKING:
    from fastml.frozen._model import Model

Predictor = TypeVar("Predictor")

_CSR_TYPES = frozenset({sp.csr_matrix, sp.csr_array})  # for which isinstance takes a microsecond


def make_read_only(value: Any) -> None:
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    elif type(value) in _CSR_TYPES:
        make_read_only([value.data, value.indices, value.indptr])
    elif isinstance(value, list):
        for item in value:
            make_read_only(item)


def as_configured_csr(matrix: Any, shape: tuple[int, int] | None = None) -> Any:
    """A sparse attribute, of the kind that scikit-learn is set to give."""
    return (sp.csr_array if get_config()["sparse_interface"] == "sparray" else sp.csr_matrix)(matrix, shape)


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into fastml."""
    names = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    ours = takewhile(lambda name: name.startswith(("fastml.", "sklearn.callback.")), names)
    warnings.warn(message, category, stacklevel=1 + len(list(ours)))


def warn_of_shortfall(message: str) -> None:
    """Warn that a fit did not converge."""
    warn_caller(message, ConvergenceWarning)


@contextmanager
def _job_with_a_bar(name: str, n_jobs: int | None, max_time: float | None) -> Iterator[native.Job]:
    from tqdm.auto import tqdm

    with tqdm(total=100, desc=name, bar_format="{l_bar}{bar}| {elapsed}") as bar:
        yield native.Job(n_jobs, max_time, lambda progress: bar.update(max(0, int(100 * progress) - bar.n)))
        bar.update(100 - bar.n)


@lru_cache(256)
def _defaults(kind: Any) -> list[tuple[str, object]]:
    """Of each parameter that has a rule. Those of a user's subclass are not to be trusted."""
    ours = next(each for each in kind.__mro__ if each.__module__.startswith("fastml."))
    usual = {name: parameter.default for name, parameter in inspect.signature(ours).parameters.items()}
    return [(name, usual.get(name, inspect.Parameter.empty)) for name in kind._rules]


class Estimator(BaseEstimator, Generic[Predictor]):
    """A subclass declares `_rules` and `_model_attributes`, and writes `_fit` and `_build_predictor`."""

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES
    # What the predictor is built from. Assigning to one rebuilds it, and they are read-only so that no edit is missed.
    _model_attributes: ClassVar[frozenset[str]] = frozenset()
    # Those of them that the predictor reads in place, if they are arrays, and that so stay writable.
    _editable_attributes: ClassVar[frozenset[str]] = frozenset()

    n_jobs: int | None
    max_time: float | None
    verbose: bool | int
    n_features_in_: int

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)  # type: ignore[no-untyped-call]
        # A public class pickles under its package, so that its file can move.
        if cls.__module__.startswith("fastml.") and not cls.__name__.startswith("_"):
            cls.__module__ = cls.__module__.partition("._")[0]

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        del arguments["self"]
        vars(self).update(arguments)

    def _fit(self, job: native.Job, *data: Any) -> None:
        raise NotImplementedError

    def _build_predictor(self) -> Predictor:
        """Check the model's attributes, and hand them to the core."""
        raise NotImplementedError

    def _freeze(self) -> "Model":
        """The fitted model as plain data, for `fastml.freeze`."""
        check_is_fitted(self)
        raise TypeError(f"This {type(self).__name__} has no model that can be frozen.")

    def _job(self) -> AbstractContextManager[native.Job]:
        if self.verbose:
            return _job_with_a_bar(type(self).__name__, self.n_jobs, self.max_time)
        return nullcontext(native.Job(self.n_jobs, self.max_time))

    def _run_fit(self, *data: Any) -> Self:
        """Run `_fit` on a copy, and adopt its state only if it succeeds."""
        # Defaults keep their rules, and checking them all would take a tenth of a small fit's time.
        kind: Any = type(self)
        state = vars(self)
        given = {name: state[name] for name, usual in _defaults(kind) if state.get(name, usual) is not usual}
        check_parameters(kind.__name__, self._rules, given)
        draft = object.__new__(kind)
        vars(draft).update(state)
        with self._job() as job:
            draft._fit(job, *data)
        draft._predictor = draft._build_predictor()
        self.__dict__ = draft.__dict__
        return self

    def _store(self, **attributes: object) -> None:
        """Set fitted attributes that nothing else refers to, so that they need no copy."""
        for name in self._model_attributes.intersection(attributes):
            if not (name in self._editable_attributes and isinstance(attributes[name], np.ndarray)):
                make_read_only(attributes[name])
        vars(self).update(attributes)
        if "_predictor" not in attributes:
            vars(self).pop("_predictor", None)

    @cached_property
    def _predictor(self) -> Predictor:
        check_is_fitted(self)
        return self._build_predictor()

    def _own_copy(self, name: str, value: Any) -> Any:
        """Of a value that is assigned to a model attribute."""
        return value.tocsr(copy=True) if hasattr(value, "tocsr") else np.array(value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._model_attributes:
            self._store(**{name: self._own_copy(name, value)})
        else:
            object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        state = stamped(vars(self))
        state.pop("_predictor", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in state.values():
            if type(value) in _CSR_TYPES:
                value.check_format()  # SciPy's own loops trust the indexes
        self._store(**unstamped(self, state))
