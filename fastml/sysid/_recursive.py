"""RecursiveARMAX."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from fastml._core import native
from fastml._parameters import BOOLEAN, FRACTION, Rule, one_of
from fastml._types import Data, Floats
from fastml.sysid._linear import LinearPlant
from fastml.sysid._model import with_shared_docs
from fastml.sysid._terms import Structure, check_count, table_of


@with_shared_docs
class RecursiveARMAX(LinearPlant):
    """The model of `ARMAX`, learnt one sample at a time, so that it can follow a plant that changes.

    It needs no first guess of the covariance, and a stretch with no excitation does not wind it up.

    Parameters
    ----------
    %(orders)s
    nc : int, default=0
        How many past errors count. With none, both methods are recursive least squares.
    %(delay)s
    forgetting : float, default=1.0
        What each sample multiplies the weight of the earlier ones by. It remembers about 1 / (1 - `forgetting`).
    method : {"likelihood", "least_squares"}, default="likelihood"
        Recursive maximum likelihood, or extended least squares, which takes the past errors as known.
    %(intercept)s
    keep_history : bool, default=False

    Attributes
    ----------
    %(polynomials)s
    errors_ : ndarray
        Of predicting each sample of the last call, before learning from it. The first `n_initial_` of all are NaN.
    history_ : dict
        With `keep_history`, "a", "b" and "c" after each of those samples, as rows.
    intercept_, noise_variance_, n_initial_, n_samples_seen_

    Examples
    --------
    >>> model = RecursiveARMAX(1, 1, forgetting=0.99)
    >>> for u, y in zip([1, 0, 0, 2, 0, 0], [0, 3, 1.5, 0.75, 6.375, 3.1875]):
    ...     _ = model.partial_fit(u, y)
    >>> model.a_.round(6), model.b_.round(6)
    (array([ 1. , -0.5]), array([0., 3.]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **LinearPlant._rules,
        "forgetting": FRACTION,
        "method": one_of("likelihood", "least_squares"),
        "keep_history": BOOLEAN,
    }
    n_jobs = None

    nc: int
    forgetting: float
    method: str
    keep_history: bool
    n_samples_seen_: int
    _state: Floats  # see fm_run_recursion
    _origin: Floats
    _recent: Floats
    _shape: list[Any]

    def __init__(
        self,
        na: int = 2,
        nb: Any = 2,
        nc: int = 0,
        delay: Any = 1,
        *,
        forgetting: float = 1.0,
        method: str = "likelihood",
        fit_intercept: bool = True,
        keep_history: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, u: Data, y: Data) -> Self:
        """Learn from one record, from the start."""
        return self._run_fit(u, y, True)

    def partial_fit(self, u: Data, y: Data) -> Self:
        """Learn from the samples that follow those seen so far. For just one, `y` may be a number."""
        return self._run_fit([u] if np.ndim(y) == 0 and np.ndim(u) == 1 else u, y, "_state" not in vars(self))

    def _history(self, structure: Structure, rows: Floats) -> dict[str, Floats]:
        ones, factors = np.ones((len(rows), 1)), np.array(structure.input_factors)
        b = np.zeros((len(rows), len(structure.counts), factors[:, 1].max() + 1))
        b[:, factors[:, 0] - 1, factors[:, 1]] = rows[:, structure.na : structure.na + len(factors)]
        a, c = np.hstack([ones, -rows[:, : structure.na]]), np.hstack([ones, rows[:, rows.shape[1] - self.nc :]])
        return {"a": a, "b": b if b.shape[1] > 1 else b[:, 0], "c": c}

    def _fit(self, job: native.Job, *data: Any) -> None:
        u, y, is_first = data
        new, structure = self._read(u, y, reset=is_first), self._structure()
        terms, count, first = self._terms(structure), new.shape[1], structure.first
        size, shape = len(terms) + self.nc, [*structure, self.nc, self.fit_intercept]
        if is_first:
            check_count(size)
            state = np.zeros(native.recursion_size(len(terms), self.nc))
            origin = new[:, 0] * self.fit_intercept  # so that an offset costs no digits
            vars(self).update(
                _state=state,
                _origin=origin,
                _recent=new[:, :0],
                _shape=shape,
                _length=0,
                _lows=new[:, 0],
                _highs=new[:, 0],
                n_samples_seen_=0,
            )
        elif shape != self._shape:
            raise ValueError("The orders have changed since the last partial_fit. Start again with fit.")
        signals = np.concatenate([self._recent, new - self._origin[:, None]], axis=1)
        state, errors, history = self._state.copy(), np.full(count, np.nan), np.zeros((count * self.keep_history, size))
        if signals.shape[1] > first:
            samples = native.Lags(job, signals, table_of(terms), first)
            learnt = count - (signals.shape[1] - first)
            errors[learnt:], rows = samples.learn(
                state, self.nc, self.forgetting, self.method == "likelihood", self.keep_history
            )
            if rows is not None:
                history[learnt:] = rows
        self._adopt(structure, self._origin, np.ones(len(new)), state[:size], float(state[size]))
        vars(self).pop("history_", None)
        self._store(
            errors_=errors,
            n_initial_=first,
            n_samples_seen_=self.n_samples_seen_ + count,
            _state=state,
            _recent=signals[:, max(0, signals.shape[1] - first) :].copy(),
            _length=self._length + new.shape[1],
            _lows=np.minimum(self._lows, new.min(axis=1)),
            _highs=np.maximum(self._highs, new.max(axis=1)),
            **({"history_": self._history(structure, history)} if self.keep_history else {}),
        )
