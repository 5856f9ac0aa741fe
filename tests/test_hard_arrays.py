"""The functions of series and decision processes, which the sweep of estimators does not reach, on hard arrays."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastml import reinforcement, timeseries

_RNG = np.random.default_rng(0)
SERIES, REWARDS = _RNG.integers(0, 2, 40) * 1.0, _RNG.integers(0, 2, (4, 2)) * 1.0
MOVES, LATER = np.eye(4)[_RNG.integers(0, 4, (2, 4))], np.roll(SERIES, 3)
LEARNER = reinforcement.QLearning(0.5, n_episodes=5, random_state=0)
CALLS = {
    "acf": (lambda x: timeseries.acf(x, 3), SERIES),
    "acovf": (lambda x: timeseries.acovf(x, 3), SERIES),
    "pacf": (lambda x: timeseries.pacf(x, 3), SERIES),
    "ccf": (lambda x: timeseries.ccf(x, x, 3), SERIES),
    "ccovf": (lambda x: timeseries.ccovf(x, x, 3), SERIES),
    "ljung_box": (lambda x: timeseries.ljung_box(x, 3), SERIES),
    "mean_function": (timeseries.mean_function, REWARDS),
    "variance_function": (lambda runs: timeseries.variance_function(runs, 0), REWARDS),
    "transitions": (lambda moves: reinforcement.policy_iteration(moves, REWARDS, 0.5).values, MOVES),
    "rewards": (lambda paid: reinforcement.value_iteration(MOVES, paid, 0.5).values, REWARDS),
    "policy": (
        lambda policy: reinforcement.evaluate_policy(MOVES, REWARDS, 0.5, policy).values,
        np.eye(2)[[0, 1, 1, 0]],
    ),
    "start": (lambda start: LEARNER.fit_matrices(MOVES, REWARDS, start).values_, MOVES[0, 0]),
    "logged states": (lambda states: LEARNER.fit_transitions(states, LATER, SERIES, 0 * LATER).values_, SERIES),
    "logged rewards": (lambda paid: LEARNER.fit_transitions(SERIES, LATER, paid, LATER).values_, SERIES),
}


def _with(values, value):
    spoilt = values.astype(np.array(value).dtype if isinstance(value, float) else object)
    spoilt.flat[1] = value
    return spoilt


@pytest.mark.parametrize(("call", "values"), CALLS.values(), ids=CALLS)
def test_the_clean_result_or_its_cause(call, values):
    held = [np.flip(np.flip(values).copy()), values.tolist(), *map(values.astype, (">f8", "f2", bool, object))]
    if values.ndim < 3:
        frame = (pd.Series if values.ndim == 1 else pd.DataFrame)(values).convert_dtypes()
        held += [frame, pl.Series(values) if values.ndim == 1 else pl.DataFrame(values, orient="row")]
    expected = call(values)
    for each in held:
        assert_allclose(call(each), expected)
    for each in values[:0], values[None, None], _with(values, np.inf), _with(values, "a"), values + 1j:
        with pytest.raises(ValueError, match=r"must|infinity"):
            call(each)
    for each in values[:1], _with(values, np.nan), values * 1e300, values * 1.7e308:
        try:
            found = call(each)
        except ValueError as error:
            if not re.search("must|constant|lag|overflow", str(error)):
                raise
        else:
            assert np.isfinite(found).all()
