"""ARX and ARMAX."""

from typing import Any

import numpy as np

from fastml._core import native
from fastml._types import Floats
from fastml.sysid._equation import ONE, Equation
from fastml.sysid._model import EquationPlant, Record, with_shared_docs
from fastml.sysid._search import Errors, regress
from fastml.sysid._terms import Structure, Term, check_count


class LinearPlant(EquationPlant):
    _model_attributes = frozenset({"a_", "b_", "c_"})

    fit_intercept: bool
    a_: Floats
    b_: Floats
    c_: Floats
    intercept_: float

    def _terms(self, structure: Structure) -> tuple[Term, ...]:
        return structure.past_outputs + structure.input_powers(1) + ((),) * bool(self.fit_intercept)

    def _adopt(
        self, structure: Structure, centres: Floats, scales: Floats, parameters: Floats, variance: float
    ) -> None:
        """From the terms' weights and then C's, for signals less their centres and over their scales."""
        na, end, (scale, *others) = structure.na, structure.na + sum(structure.counts), scales.tolist()
        a, c = (
            np.concatenate([ONE, -parameters[:na]]),
            np.concatenate([ONE, parameters[end + bool(self.fit_intercept) :]]),
        )
        b = structure.as_polynomials(parameters[na:end])
        intercept = scale * float(parameters[end]) + float(centres[0]) * sum(a.tolist()) if self.fit_intercept else 0.0
        for row, centre, other in zip(b, centres[1:].tolist(), others, strict=True):
            row *= scale / other
            intercept -= centre * sum(row.tolist())
        self._store(
            a_=a, b_=b if len(b) > 1 else b[0], c_=c, intercept_=intercept, noise_variance_=variance * scale * scale
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "intercept_":
            vars(self).pop("_predictor", None)
        super().__setattr__(name, value)

    def _build_predictor(self) -> Equation:
        return Equation.linear(self.a_, self.b_, self.c_, self.intercept_)

    def _regress(self, record: Record) -> tuple[Floats, float]:
        return regress(record, self._terms(record.structure))


@with_shared_docs
class ARX(LinearPlant):
    """A(q) y = B(q) u + a constant + e, by least squares.

    Parameters
    ----------
    %(orders)s
    %(delay)s
    %(intercept)s
    %(threads)s

    Attributes
    ----------
    %(polynomials)s
    intercept_, noise_variance_, n_initial_

    Examples
    --------
    >>> model = ARX(1, 1).fit([1, 0, 0, 2, 0, 0], [0, 3, 1.5, 0.75, 6.375, 3.1875])
    >>> model.a_.round(6), model.b_.round(6)
    (array([ 1. , -0.5]), array([0., 3.]))
    """

    def __init__(
        self, na: int = 2, nb: Any = 2, delay: Any = 1, *, fit_intercept: bool = True, n_jobs: int | None = None
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        record = self._open_record(job, data[0], data[1], centres=self.fit_intercept, spare=1)
        weights, squares = self._regress(record)
        self._adopt(record.structure, record.centres, record.scales, weights, squares / record.samples)


@with_shared_docs
class ARMAX(LinearPlant):
    """A(q) y = B(q) u + a constant + C(q) e, by maximum likelihood given the first samples.

    It takes Newton's steps from the `ARX` model, and keeps C stable.

    Parameters
    ----------
    %(orders)s
    nc : int, default=1
        How many past errors count.
    %(delay)s
    %(intercept)s
    max_iter : int, default=200
    %(run)s

    Attributes
    ----------
    %(polynomials)s
    intercept_, noise_variance_, n_initial_, n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> u, e = np.random.default_rng(0).standard_normal((2, 5000))
    >>> model = ARMAX(1, 1, 1).fit(u, lfilter([0, 2], [1, -0.8], u) + lfilter([1, 0.5], [1, -0.8], e))
    >>> model.a_.round(1), model.b_.round(1), model.c_.round(1)
    (array([ 1. , -0.8]), array([0., 2.]), array([1. , 0.5]))
    """

    nc: int
    max_iter: int

    def __init__(
        self,
        na: int = 2,
        nb: Any = 2,
        nc: int = 1,
        delay: Any = 1,
        *,
        fit_intercept: bool = True,
        max_iter: int = 200,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        record = self._open_record(job.quietly(), data[0], data[1], centres=self.fit_intercept, spare=2)
        terms = self._terms(record.structure)
        check_count(len(terms) + self.nc)
        record.require(len(terms) + self.nc)
        start = np.concatenate([self._regress(record)[0], np.zeros(self.nc)])
        found = Errors.of_equation(terms, self.nc, record.spare).minimise(job, record, start, self.max_iter)
        found.warn(job)
        self._adopt(record.structure, record.centres, record.scales, found.parameters, found.squares / record.samples)
        self.n_iter_ = found.iterations
