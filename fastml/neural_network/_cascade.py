"""Fahlman and Lebiere's cascade-correlation."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from fastml._base import draw_seed, sharing_docs, warn_of_shortfall
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    NON_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    integer,
    number,
)
from fastml._types import Data, Floats, Seed
from fastml.linear_model import LogisticRegression, Ridge
from fastml.neural_network._shallow import Rows, Shallow, ShallowClassifier, ShallowRegressor

_MOST_UNITS = 1000
_FEWEST_HELD_OUT = 3
_PATIENCE = 8  # units after the best, before the held-out rows may stop the trial
_DECAY = 1e-4  # of a candidate's weights, beside a correlation of up to 1
# To beat a guess, a classifier saves this share of its log loss, or else so many standard errors.
_CLEAR_SHARE, _CLEAR_ERRORS = 0.1, 3

_with_shared_docs = sharing_docs(
    parameters="""
        max_units : int, default=40
            The most hidden units. Each sees the inputs and all the units before it, and is frozen once it is added.
        n_candidates : int, default=16
            They are trained together to correlate with the errors that are left, and the best becomes the next unit.
        max_iter : int, default=100
            Epochs of Rprop for each pool of candidates.
        alpha : float, default=0.1
            The penalty on the output weights' squares.
        tol : float, default=1e-4
            It stops growing when the share of wrong labels, or of the targets' variance that is left, is under this.
        validation_fraction : float, default=0.2
            A trial network first grows without this share of the rows. If more units do worse on them, twice, the real
            one, on all the rows, stops at 1.5 times the best number. A classifier goes by the log loss, and only if its
            best beats a guess. 0 skips that.
        standardize : bool, default=True
        random_state : int or RandomState, optional
        """,
    attributes="""
        n_units_ : int
        hidden_weights_ : ndarray of shape (n_units, 1 + n_features + n_units)
            Unit j is tanh of row j times 1, the features as (x - mean_) / scale_, and the units before it.
        coef_, intercept_ : ndarray
            Each output's weights on those features and on all the units.
        loss_curve_ : list of float
            That share, with each number of units from 0.
        mean_, scale_, n_iter_
        """,
)


class _Stage(NamedTuple):
    hidden: Floats
    coefficients: Floats
    intercepts: Floats
    loss: float


class _Trial(NamedTuple):
    """The most units that some held-out rows allow, and those rows' losses at the best size."""

    units: int
    held: Rows
    losses: Floats


def _values_of(job: native.Job, X: Floats, hidden: Floats) -> Floats:
    values = np.zeros((len(X), hidden.shape[1]))
    values[:, 0], values[:, 1 : 1 + X.shape[1]] = 1, X
    if len(hidden):
        native.extend_cascade(job, values, hidden, 1 + X.shape[1])
    return values


def _outputs_of(job: native.Job, X: Floats, hidden: Floats, coefficients: Floats, intercepts: Floats) -> Floats:
    return native.Scorer(coefficients, intercepts).score(job, _values_of(job, X, hidden)[:, 1:])


class _Cascade(Shallow[Floats]):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "max_units": integer(f"an integer from 0 to {_MOST_UNITS}", lambda value: 0 <= value <= _MOST_UNITS),
        "n_candidates": integer(f"an integer from 1 to {_MOST_UNITS}", lambda value: 1 <= value <= _MOST_UNITS),
        "max_iter": AT_LEAST_ONE,
        "alpha": POSITIVE,
        "tol": NON_NEGATIVE,
        "validation_fraction": number("a number from 0 to 0.5", lambda value: 0 <= value <= 0.5),
        "standardize": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _model_attributes = Shallow._model_attributes | {"hidden_weights_"}

    max_units: int
    n_candidates: int
    max_iter: int
    alpha: float
    tol: float
    validation_fraction: float
    hidden_weights_: Floats

    def __init__(
        self,
        max_units: int = 40,
        *,
        n_candidates: int = 16,
        max_iter: int = 100,
        alpha: float = 0.1,
        tol: float = 1e-4,
        validation_fraction: float = 0.2,
        standardize: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _fit_outputs(self, values: Floats, rows: Rows, last: _Stage | None) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def _errors(self, outputs: Floats, targets: Floats) -> Floats:
        raise NotImplementedError

    def _losses(self, outputs: Floats, targets: Floats) -> Floats:
        """Of each row."""
        raise NotImplementedError

    def _trial_losses(self, outputs: Floats, targets: Floats) -> Floats:
        return self._losses(outputs, targets)

    def _trusts(self, trials: list[_Trial]) -> bool:
        return True

    def _strata(self, targets: Floats) -> Any:
        return np.zeros(len(targets))

    def _grow(self, job: native.Job, rows: Rows, random: np.random.Generator) -> Iterator[_Stage]:
        first, shares, stage = 1 + rows.X.shape[1], rows.weights / rows.weights.sum(), None
        hidden = np.zeros((self.max_units, first + self.max_units))
        values = _values_of(job, rows.X, hidden[:0])
        for units in range(self.max_units + 1):
            used = first + units
            coefficients, intercepts = self._fit_outputs(values[:, 1:used], rows, stage)
            outputs = native.Scorer(coefficients, intercepts).score(job, values[:, 1:used])
            loss = float(np.einsum("i,i", shares, self._losses(outputs, rows.targets)))
            yield (stage := _Stage(hidden[:units, :used].copy(), coefficients, intercepts, loss))
            if loss <= self.tol or units == self.max_units or job.out_of_time():
                return
            errors = self._errors(outputs, rows.targets)
            errors = shares[:, None] * (errors - np.einsum("i,ij", shares, errors))
            candidates = random.standard_normal((used, self.n_candidates)) * (2 / used**0.5)
            scores = native.train_candidates(
                job, values, errors / (abs(errors).sum() or 1), candidates, self.max_iter, _DECAY
            )
            hidden[units, :used] = candidates[:, scores.argmax()]
            native.extend_cascade(job, values, hidden[units : units + 1], used)

    def _hold_out(self, rows: Rows, random: np.random.Generator) -> tuple[Rows, Rows]:
        """A class keeps its first row."""
        order, strata = random.permutation(len(rows.X)), self._strata(rows.targets)
        order = order[strata[order].argsort(stable=True)]
        places = np.arange(len(order)) - strata[order].searchsorted(strata[order])
        is_held = np.diff(np.floor(self.validation_fraction * places), prepend=0) > 0
        kept, held = (Rows(*(each[order[chosen]] for each in rows)) for chosen in (~is_held, is_held))
        return kept, held

    def _try_sizes(self, job: native.Job, rows: Rows, random: np.random.Generator) -> _Trial | None:
        """None if the held-out rows set no limit."""
        kept, held = self._hold_out(rows, random)
        if len(held.X) < _FEWEST_HELD_OUT:
            return None
        step, least = job.quietly(), np.inf
        for size, stage in enumerate(self._grow(step, kept, random)):
            job.report(size / (2 * self.max_units + 2))
            losses = self._trial_losses(_outputs_of(step, held.X, *stage[:3]), held.targets)
            loss = np.einsum("i,i", held.weights, losses)
            if not size or loss < least:
                best_size, best_losses, least = size, losses, loss
            if loss > least and size >= best_size + _PATIENCE:
                break
        units = best_size + best_size // 2  # more rows can bear more units
        return _Trial(units, held, best_losses) if loss > least and units < self.max_units else None

    def _most_units(self, job: native.Job, rows: Rows, random: np.random.Generator) -> int:
        """Two trials must agree that there is a limit, because a few held-out rows can mislead."""
        first = self._try_sizes(job, rows, random)
        second = first and self._try_sizes(job.quietly(), rows, random)
        return max(first.units, second.units) if first and second and self._trusts([first, second]) else self.max_units

    def _learn(self, job: native.Job, rows: Rows) -> tuple[Floats, Floats]:
        require_memory(16 * len(rows.X) * (rows.X.shape[1] + self.max_units), "The units' values", "Lower max_units.")
        random, step, curve = np.random.default_rng(draw_seed(self.random_state)), job.quietly(), []
        most = self._most_units(job, rows, random)
        for stage in islice(self._grow(step, rows, random), most + 1):
            curve.append(stage.loss)
            job.report(0.5 + len(curve) / (2 * most + 2))
        if job.out_of_time() and len(curve) <= most and stage.loss > self.tol:
            warn_of_shortfall(f"max_time ran out with {len(stage.hidden)} units, and a loss of {stage.loss:.3g}.")
        self._store(hidden_weights_=stage.hidden, n_units_=len(stage.hidden), loss_curve_=curve, n_iter_=len(curve))
        return stage.coefficients, stage.intercepts

    def _build_predictor(self) -> Floats:
        return np.ascontiguousarray(self.hidden_weights_, np.float64)

    def _outputs_of(self, X: Floats) -> Floats:
        return _outputs_of(native.Job(self.n_jobs), X, self._predictor, self.coef_, self.intercept_)


@_with_shared_docs
class CascadeCorrelationClassifier(ShallowClassifier[Floats], _Cascade):
    """A network that finds its own size: it starts as logistic regression, and adds one hidden unit at a time.

    Parameters
    ----------
    %(parameters)s
    %(run)s

    Attributes
    ----------
    classes_ : ndarray
    %(attributes)s

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> model = CascadeCorrelationClassifier(random_state=0).fit(X, y)
    >>> model.n_units_, model.predict([[1, 0], [1, 1]]).tolist()
    (1, ['differ', 'same'])
    """

    def _fit_outputs(self, values: Floats, rows: Rows, last: _Stage | None) -> tuple[Floats, Floats]:
        outputs = LogisticRegression(C=1 / self.alpha, max_iter=1000, warm_start=True, n_jobs=self.n_jobs)
        if last:
            outputs.coef_, outputs.intercept_ = np.pad(last.coefficients, ((0, 0), (0, 1))), last.intercepts
        outputs.fit(values, _labels(rows.targets), rows.weights)
        return outputs.coef_, outputs.intercept_

    def _errors(self, outputs: Floats, targets: Floats) -> Floats:
        return (targets > 0) - _chances(outputs)

    def _losses(self, outputs: Floats, targets: Floats) -> Floats:
        return 1.0 * (_labels(outputs) != _labels(targets))  # type: ignore[no-any-return]

    def _trial_losses(self, outputs: Floats, targets: Floats) -> Floats:
        """The log loss shows noise being learnt long before the wrong labels do."""
        if outputs.shape[1] == 1:
            return np.logaddexp(0, -(outputs * targets)[:, 0])
        return -special.log_softmax(outputs, axis=1)[targets > 0]

    def _trusts(self, trials: list[_Trial]) -> bool:
        """It also rises before a hard boundary is learnt, so a best size that is only a guess sets no limit."""
        parts = [(_labels(trial.held.targets), trial.held.weights, trial.losses) for trial in trials]
        labels, weights, losses = map(np.concatenate, zip(*parts, strict=True))
        shares = weights / weights.sum()
        guesses = -np.log(np.bincount(labels, shares)[labels])
        gain = (shares * (guesses - losses)).sum()
        error = np.sqrt(((shares * (guesses - losses - gain)) ** 2).sum())
        return bool(gain > min(_CLEAR_SHARE * (shares * guesses).sum(), _CLEAR_ERRORS * error))

    def _strata(self, targets: Floats) -> Any:
        return _labels(targets)

    def predict_proba(self, X: Data) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        outputs = self._outputs(X)
        return special.expit(np.hstack([-outputs, outputs])) if outputs.shape[1] == 1 else _chances(outputs)


def _labels(outputs: Floats) -> Any:
    return outputs.argmax(axis=1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0).astype(np.int64)


def _chances(outputs: Floats) -> Floats:
    return special.softmax(outputs, axis=1) if outputs.shape[1] > 1 else special.expit(outputs)


@_with_shared_docs
class CascadeCorrelationRegressor(ShallowRegressor[Floats], _Cascade):
    """A network that finds its own size: it starts as ridge regression, and adds one hidden unit at a time.

    Parameters
    ----------
    %(parameters)s
    %(run)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(-1, 1, 200)[:, None]
    >>> CascadeCorrelationRegressor(random_state=0).fit(x, abs(x[:, 0])).score(x, abs(x[:, 0])) > 0.99
    True
    """

    def _fit_outputs(self, values: Floats, rows: Rows, last: _Stage | None) -> tuple[Floats, Floats]:
        outputs = Ridge(self.alpha, n_jobs=self.n_jobs).fit(values, rows.targets, rows.weights)
        return outputs.coef_.reshape(-1, values.shape[1]), np.ravel(outputs.intercept_)

    def _errors(self, outputs: Floats, targets: Floats) -> Floats:
        return targets - outputs

    def _losses(self, outputs: Floats, targets: Floats) -> Floats:
        return ((targets - outputs) ** 2).mean(axis=1)  # type: ignore[no-any-return]
