"""NARX."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone

from fastml._base import LEARNER
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import Rule
from fastml._samples import runs_of
from fastml._types import Floats, Indices
from fastml.frozen import freeze
from fastml.frozen._c_function import CFunction
from fastml.sysid._model import Plant, with_shared_docs
from fastml.sysid._terms import table_of

_BLOCK_VALUES = 1 << 20
_SETTLING_STEPS = 100


class _Stepper:
    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    @cached_property
    def function(self) -> CFunction | None:
        try:
            function = freeze(self.regressor).c_function()
        except (TypeError, ValueError):
            return None
        return function if function.n_outputs == 1 else None


@with_shared_docs
class NARX(MetaEstimatorMixin, Plant[_Stepper]):
    """Any regressor of the output on past outputs and inputs.

    A row is y[t - 1] to y[t - na], and then each input's values from its delay back. They are not scaled, so put a
    scaler in a pipeline if the regressor needs one. If `fastml.freeze` takes the regressor, a free run stays in C.

    Parameters
    ----------
    regressor : estimator
        `PolynomialRegression` gives the polynomial NARX model.
    %(orders)s
    %(delay)s

    Attributes
    ----------
    regressor_, n_initial_

    Examples
    --------
    >>> import numpy as np
    >>> from fastml.linear_model import PolynomialRegression
    >>> u, y = np.random.default_rng(0).uniform(-1, 1, 50), [0.0]
    >>> for value in u[:-1]:
    ...     y.append(0.5 * y[-1] * value + value)
    >>> NARX(PolynomialRegression(2), 1, 1).fit(u, y).simulate([1, 1, 1, 1], y_initial=[0]).round(6)
    array([0.  , 1.  , 1.5 , 1.75])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**Plant._rules, "regressor": LEARNER}
    n_jobs = None

    regressor: Any
    regressor_: Any
    _table: Indices

    def __init__(self, regressor: Any, na: int = 2, nb: Any = 2, delay: Any = 1) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        signals, structure = self._read(data[0], data[1], reset=True), self._structure()
        table, first = table_of(structure.past_outputs + structure.input_powers(1)), structure.first
        if signals.shape[1] <= first:
            raise ValueError(f"There are {signals.shape[1]} samples, but lags of up to {first} need more.")
        require_memory(16 * len(table) * signals.shape[1], "The matrix of lagged values", "Use a shorter record.")
        regressor = clone(self.regressor).fit(native.Lags(job, signals, table, first).matrix(), signals[0, first:])
        self._store(
            regressor_=regressor, n_initial_=first, _table=table, _lows=signals.min(axis=1), _highs=signals.max(axis=1)
        )

    def _build_predictor(self) -> _Stepper:
        return _Stepper(self.regressor_)

    def _predicted(self, job: native.Job, signals: Floats, samples: slice) -> Floats:
        window = np.ascontiguousarray(signals[:, samples.start - self.n_initial_ : samples.stop])
        return np.ravel(self.regressor_.predict(native.Lags(job, window, self._table, self.n_initial_).matrix()))

    def _errors(self, job: native.Job, signals: Floats) -> Floats:
        errors, first = np.zeros(signals.shape[1]), self.n_initial_
        for run in runs_of(len(errors) - first, _BLOCK_VALUES / len(self._table)):
            samples = slice(first + run.start, first + run.stop)
            errors[samples] = signals[0, samples] - self._predicted(job, signals, samples)
        return errors

    def _run(self, job: native.Job, signals: Floats, first: int) -> Floats:
        outputs, function = signals[0], self._predictor.function
        if function:
            outputs[native.Lags(job, signals, self._table, first).run_freely(function.address) :] = np.nan
            return outputs  # type: ignore[no-any-return]
        for t in range(first, len(outputs)):
            outputs[t] = self._predicted(job, signals, slice(t, t + 1))[0]
            if not abs(outputs[t]) < 1e30:  # beyond which a regressor may refuse its input
                outputs[t:] = np.nan
                break
        return outputs  # type: ignore[no-any-return]

    def _resting_output(self, job: native.Job, inputs: Floats) -> float:
        low, high = self._lows[0], self._highs[0]
        middle = 0 if low <= 0 <= high else low / 2 + high / 2
        held = np.append(middle, inputs)[:, None].repeat(self.n_initial_ + _SETTLING_STEPS, axis=1)
        settled = self._run(job, held, self.n_initial_)[-1]
        return float(settled if low <= settled <= high else middle)
