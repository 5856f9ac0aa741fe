"""Each model recovers a simulated plant, and agrees with plain least squares or a plain loop."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.polynomial.polynomial import polyval
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from fastml.linear_model import LinearRegression, PolynomialRegression
from fastml.svm import SVR
from fastml.sysid import ARMAX, ARX, NARX, Hammerstein, RecursiveARMAX, Volterra, Wiener

A, B, C, F = [1, -1.2, 0.5], [0, 0.8, 0.6], [1, 0.6, 0.2], [0, 1, 0.3, -0.1]
U, V, E = np.random.default_rng(0).standard_normal((3, 4000))
Y = lfilter(B, A, U) + 0.3 * lfilter(C, A, E) + 7
MODELS = [ARX(), ARMAX(), RecursiveARMAX(nc=1), Volterra(3, na=2), Hammerstein(), Wiener(), NARX(LinearRegression())]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def lagged(x, lags, first):
    return np.column_stack([x[first - lag : len(x) - lag] for lag in lags])


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("delay", [0, 1, 4])
def test_arx_is_least_squares(delay):
    model, first = ARX(3, [2, 1], [delay, 2]).fit(np.c_[U, V], Y), max(3, delay + 1)
    X = np.c_[
        -lagged(Y, [1, 2, 3], first), lagged(U, [delay, delay + 1], first), lagged(V, [2], first), np.ones(4000 - first)
    ]
    weights = np.linalg.lstsq(X, Y[first:])[0]
    assert_allclose([*model.a_[1:], *model.b_[0, delay : delay + 2], model.b_[1, 2], model.intercept_], weights)
    assert not model.b_[0, :delay].any()
    assert_allclose(model.predict(np.c_[U, V], Y), np.r_[Y[:first], X @ weights])
    assert_allclose(model.noise_variance_, np.mean((Y[first:] - X @ weights) ** 2))


@pytest.mark.parametrize("model", [ARX(), ARMAX()])
def test_the_polynomials_are_lfilters(model):
    model.fit(U, Y)
    assert_allclose(model.simulate(V), lfilter(model.b_, model.a_, V) + model.intercept_ / model.a_.sum())
    errors = lfilter(model.a_, 1, Y) - lfilter(model.b_, 1, U) - model.intercept_
    assert_allclose((Y - model.predict(U, Y))[2:], lfilter([1], model.c_, errors[2:]), atol=1e-10)


def test_an_oversampled_plant_keeps_its_digits():
    a = np.poly([0.99, 0.98, 0.97])
    assert_allclose(ARX(3, 1).fit(U, lfilter([0, 1e-5], a, U)).a_, a, atol=1e-8)


@pytest.mark.usefixtures("cpu_level")
def test_armax_is_the_optimum():
    def errors(p):
        return lfilter([1], [1, *p[4:6]], (lfilter([1, *p[:2]], 1, Y) - lfilter([0, *p[2:4]], 1, U) - p[6])[2:])

    model = ARMAX(2, 2, 2).fit(U, Y)
    found = np.r_[model.a_[1:], model.b_[1:], model.c_[1:], model.intercept_]
    assert_allclose(found[:6], [*A[1:], *B[1:], *C[1:]], atol=0.04)
    assert_allclose(found, optimize.least_squares(errors, np.r_[A[1:], B[1:], C[1:], 2], gtol=1e-14).x, atol=1e-4)
    assert model.n_iter_ <= 8


@pytest.mark.parametrize("forgetting", [1, 0.98])
def test_recursive_least_squares_is_weighted_least_squares(forgetting):
    model = RecursiveARMAX(forgetting=forgetting).fit(U[:300], Y[:300])
    X, roots = (
        np.c_[-lagged(Y[:300], [1, 2], 2), lagged(U[:300], [1, 2], 2), np.ones(298)],
        forgetting ** (np.arange(298)[::-1] / 2),
    )
    assert_allclose(
        [*model.a_[1:], *model.b_[1:], model.intercept_],
        np.linalg.lstsq(X * roots[:, None], Y[2:300] * roots)[0],
        atol=1e-7,
    )


@pytest.mark.parametrize("method", ["likelihood", "least_squares"])
def test_recursive_armax_learns_the_noise(method):
    model = RecursiveARMAX(2, 2, 2, method=method).fit(U, Y)
    assert_allclose([model.a_, model.b_, model.c_], [A, B, C], atol=0.06)
    assert_allclose(model.errors_[500:].var(), 0.09, rtol=0.06)


def test_sample_by_sample_has_the_same_bits():
    inputs, stepped = np.c_[U, V][:40], RecursiveARMAX(2, 2, 1, keep_history=True)
    whole = clone(stepped).fit(inputs, Y[:40])
    for t in range(40):
        stepped = pickle.loads(pickle.dumps(stepped.partial_fit(inputs[t], Y[t])))
        assert_array_equal(stepped.b_, whole.history_["b"][t])
        assert_array_equal(stepped.errors_, whole.errors_[t : t + 1])
    assert_array_equal([whole.c_, stepped.c_], [whole.history_["c"][-1]] * 2)
    with pytest.raises(ValueError, match="orders have changed"):
        stepped.set_params(na=3).partial_fit(inputs, Y[:40])


def test_forgetting_follows_a_change_and_survives_a_lull():
    u = np.r_[U[:500], np.zeros(50_000), V[:500]]
    y = lfilter([0, 1], [1, -0.5], u * np.where(np.arange(len(u)) < 1000, 1, 3))
    model = RecursiveARMAX(1, 1, forgetting=0.95, keep_history=True).fit(u, y)
    assert_allclose(model.history_["b"][[499, 50_000, -1], 1], [1, 1, 3], atol=1e-4)


def test_volterra_kernels():
    u = U + 3
    X, first, second = (
        lagged(u, [1, 2, 3], 3),
        [1, -0.5, 0.2],
        np.array([[0.3, 0.1, 0], [0.1, 0, -0.2], [0, -0.2, 0.4]]),
    )
    y = lfilter(
        [1], [1, -0.5], np.r_[0, 0, 0, 2 + X @ first + np.einsum("ti,ij,tj->t", X, second, X) + 0.6 * X.prod(axis=1)]
    )
    model = Volterra(3, 3, na=1).fit(u, y)
    for found, expected in zip(model.kernels_, [2, first, second], strict=False):
        assert_allclose(found, expected, atol=1e-8)
    assert_allclose([model.kernels_[3][2, 0, 1], model.kernels_[3].sum(), model.a_[1]], [0.1, 0.6, -0.5])
    assert_allclose(model.simulate(u, y[:3]), y, atol=1e-8)


def test_diagonal_volterra():
    y = lfilter([1, 2], 1, U) + lfilter([0, 3], 1, V**2)
    model = Volterra([2, 2], 2, 0, diagonal=True).fit(np.c_[U, V], y)
    assert_allclose(model.kernels_[1:], [[1, 2, 0, 0], [0, 0, 0, 3]], atol=1e-9)


@pytest.mark.parametrize("noise", ["output", "equation"])
def test_hammerstein(noise):
    y = lfilter(B, A, polyval(U, F)) + 0.3 * (E if noise == "output" else lfilter([1], A, E)) + 2
    model = Hammerstein().fit(U, y)
    assert model.noise_ == noise
    assert_allclose([*model.a_, *model.b_, *model.polynomial_], A + B + F, atol=0.03)
    expected = lfilter(model.b_, model.a_, polyval(V, model.polynomial_)) + model.intercept_ / model.a_.sum()
    assert_allclose(model.simulate(V), expected, atol=1e-9)
    assert_allclose(np.mean((y - model.predict(U, y))[2:] ** 2), model.noise_variance_)


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("polynomial", [[2, 1, 0.3, -0.1], [2, 0, 1, 0]])
def test_wiener(polynomial):
    u = U / 2
    model = Wiener().fit(u[100:], (polyval(lfilter(B, A, u), polynomial) + 0.1 * E)[100:])
    assert_allclose([*model.a_, *model.b_, *model.polynomial_], A + B + polynomial, atol=0.02)
    assert_allclose(model.simulate(V), polyval(lfilter(model.b_, model.a_, V), model.polynomial_), atol=1e-8)


def test_blocks_with_two_inputs():
    inputs = np.c_[U, V] / 2
    x = [lfilter(B, A, inputs[:, 0]), lfilter([0, 0, 1], A, inputs[:, 1])]
    for kind, y in (
        (Wiener, polyval(sum(x), F)),
        (Hammerstein, x[0] + lfilter([0, 0, 1], A, polyval(inputs[:, 1], F))),
    ):
        assert_allclose(kind(2, [2, 1], 3, [1, 2]).fit(inputs, y).simulate(inputs), y, atol=1e-7)


@pytest.mark.parametrize(
    "regressor", [PolynomialRegression(2), make_pipeline(PolynomialFeatures(), HuberRegressor(max_iter=500))]
)
def test_narx(regressor):
    u, y = np.tanh(U[:300]), np.zeros(300)
    for t in range(2, 300):
        y[t] = 0.5 * y[t - 1] + 0.3 * y[t - 2] * u[t - 1] + u[t - 1] - 0.2 * u[t - 2] ** 2
    model = NARX(regressor).fit(u, y)
    assert_allclose([model.simulate(u, y[:2]), model.predict(u, y)], [y, y], atol=1e-3)


def test_a_free_run_in_c_is_the_plain_loop():
    model = NARX(make_pipeline(StandardScaler(), SVR()), 1, 1).fit(U[:300], Y[:300])
    y = [7.0]
    for value in V[:29]:
        y.append(model.regressor_.predict([[y[-1], value]])[0])
    assert model._predictor.function
    assert_allclose(model.simulate(V[:30], [7]), y)


@each_model
@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e7)])
def test_units_change_nothing(model, factor, offset):
    plain, changed = clone(model).fit(U, Y), clone(model).fit(U / factor + offset, Y * factor + offset)
    assert_allclose((changed.simulate(V / factor + offset)[100:] - offset) / factor, plain.simulate(V)[100:], atol=1e-4)


@each_model
def test_data_as_people_hold_it(model):
    u, y = (10 * U[:500]).astype(np.int8), (3 * Y[:500]).astype(np.int16)
    expected = clone(model).fit(u.astype(float), y.astype(float)).simulate(u.astype(float))
    for held in (
        np.asarray,
        np.ndarray.tolist,
        pd.Series,
        pl.Series,
        lambda x: x[:, None],
        lambda x: pd.DataFrame({"a": x}, dtype="Int64"),
    ):
        assert_array_equal(clone(model).fit(held(u), held(y)).simulate(held(u)), expected)


@each_model
def test_a_prediction_sees_no_later_sample(model):
    model, changed = clone(model).fit(U, Y), np.arange(4000) >= 50
    assert_allclose(model.predict(U + changed, Y + changed)[:51], model.predict(U, Y)[:51], rtol=1e-14)
    assert_array_equal(model.predict(U[:1], Y[:1]), Y[:1])


@each_model
def test_constant_and_repeated_signals(model):
    inputs = np.c_[U, U, np.full(4000, 0.1)]
    assert clone(model).fit(inputs, Y).score(inputs, Y) > 0.85
    assert_allclose(clone(model).fit(U, np.full(4000, 3.0)).simulate(V), 3)


@each_model
def test_bad_input(model):
    model, frame = clone(model), pd.DataFrame({"gas": U, "air": V})
    with pytest.raises(NotFittedError):
        model.simulate(U)
    model.fit(frame, Y)
    before = pickle.dumps(model)
    for call, cause in [
        (lambda: model.fit(U, Y[1:]), "4000 samples"),
        (lambda: model.fit(U, np.r_[np.nan, Y[1:]]), "y contains NaN"),
        (lambda: model.fit(np.r_[np.inf, U[1:]], Y), "u contains NaN"),
        (lambda: model.simulate(U), "takes 2"),
        (lambda: model.simulate(frame[["air", "gas"]]), "columns"),
        (lambda: model.simulate(frame, [1]), "y_initial"),
        (lambda: model.predict(frame), "use simulate"),
        (lambda: clone(model).set_params(delay=[1, 2, 3]).fit(frame, Y), "delay has 3 values"),
        (lambda: clone(model).set_params(na=10**9).fit(frame, Y), "limit"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert pickle.dumps(model) == before
    for name in model.get_params(deep=False):
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            clone(model).set_params(**{name: object()}).fit(U, Y)


def test_too_few_samples_and_too_few_steps():
    with pytest.raises(ValueError, match="need at least 8"):
        ARMAX().fit(U[:7], Y[:7])
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        ARMAX(max_iter=1).fit(U, Y)


def test_an_edit_takes_effect_and_divergence_is_loud():
    model = ARX().fit(U, Y)
    model.a_, model.b_, model.intercept_ = [1, -0.5], [0, 0, 0, 0, 2], 0
    assert_allclose(model.simulate(V), lfilter(model.b_, model.a_, V))
    model.a_ = [1, -2]
    with pytest.raises(ValueError, match="diverged"):
        model.simulate(V)


@pytest.mark.parametrize("model", [ARX(6, 6), Volterra(4, 3)])
def test_threads_change_no_bit(model):
    u, y = np.tile(U, 30), np.tile(Y, 30)
    assert_array_equal(model.fit(u, y).simulate(u), clone(model).set_params(n_jobs=1).fit(u, y).simulate(u))


def test_a_search_finds_the_delay():
    search = GridSearchCV(ARX(), {"delay": [1, 2, 3, 4]}, cv=TimeSeriesSplit(3)).fit(U, np.roll(Y, 2))
    assert search.best_params_ == {"delay": 3}


def test_the_check_of_residuals():
    right, coloured, late = (
        model.fit(U, Y).check_residuals(U, Y) for model in (ARMAX(2, 2, 2), ARX(), ARMAX(2, 2, 2, 2))
    )
    assert (right.is_white, right.is_independent, coloured.is_white, late.is_independent) == (True, True, False, False)
    assert late.input_correlation[0].argmax() == 20 + 1
    assert "not white" in str(coloured)


def test_the_check_holds_its_level_with_a_coloured_input():
    model, rng = ARX().fit(U, lfilter(B, A, U)), np.random.default_rng(1)
    inputs = lfilter([1], [1, -0.95], rng.standard_normal((200, 500)))
    checks = [
        model.check_residuals(u, lfilter(B, A, u) + lfilter([1], A, rng.standard_normal(500)), level=0.9)
        for u in inputs
    ]
    assert_allclose(np.mean([(each.is_white, each.is_independent) for each in checks], axis=0), 0.9, atol=0.06)


def test_a_wiener_plant_that_is_not_at_rest_when_the_record_starts():
    rng = np.random.default_rng(0)
    u = np.concatenate([[8], rng.uniform(0, 10, 48), [0]]).repeat(20)
    x = lfilter([0, 0.05], [1, -0.95], np.append(np.full(300, 8), u))[300:]
    y = x + 0.1 * x * x + 0.01 * rng.standard_normal(1000)
    model = Wiener(1, 1, 2).fit(u, y)
    for outputs in (model.predict(u, y), model.simulate(u, y[:5]), model.simulate(u, y[:1])):
        assert np.std(outputs - y) < 0.012


@pytest.mark.parametrize("seed", range(4))
def test_an_integrating_plant_starts_at_zero(seed):
    u, noise = np.random.default_rng(seed).standard_normal((2, 1000))
    y = lfilter([0, 1], [1, -1.5, 0.5], u) + 0.05 * noise
    assert abs(ARX(2, 1).fit(u, y).simulate(u)[0]) < 0.5
