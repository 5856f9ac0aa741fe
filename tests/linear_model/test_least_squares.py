"""Ordinary, ridge and polynomial regression, and their statistics."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.linear_model as theirs
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import documents, wavy
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.stats.stattools import durbin_watson

from fastml.linear_model import LinearRegression, PolynomialRegression, Ridge, RidgeCV


def table(rows, features, targets=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features)) * (rng.random((rows, features)) < 0.7) * rng.uniform(0.5, 3, features)
    Y = X @ rng.standard_normal((features, targets)) + rng.standard_normal((rows, targets)) + 5
    return X, Y[:, 0] if targets == 1 else Y, rng.uniform(0.1, 3, rows)


def exact_fit(X, y):
    """The intercept and the coefficients, in rational arithmetic."""
    A = np.array([[1, *map(Fraction, row)] for row in np.column_stack([X, y]).tolist()], object)
    system = A[:, :-1].T @ A
    for k in range(len(system)):
        system[k] /= Fraction(system[k, k])
        others = np.arange(len(system)) != k
        system[others] -= np.outer(system[others, k], system[k])
    return system[:, -1].astype(float)


@pytest.mark.usefixtures("cpu_level")
@given(
    rows=st.integers(2, 400),
    features=st.integers(1, 210),
    targets=st.integers(1, 5),
    intercept=st.booleans(),
    weighted=st.booleans(),
    form=st.sampled_from([np.array, np.asfortranarray, sp.csr_array]),
)
def test_any_shape_gives_the_shortest_best_fit(rows, features, targets, intercept, weighted, form):
    X, y, weights = table(rows, features, targets)
    weights = weights if weighted else None
    expected = theirs.LinearRegression(fit_intercept=intercept, tol=1e-11).fit(X, y, weights)
    found = LinearRegression(fit_intercept=intercept).fit(form(X), y, weights)
    assert_allclose(found.coef_, expected.coef_, atol=1e-7)
    assert_allclose(found.predict(form(X)), expected.predict(X), atol=1e-8)
    assert found.rank_ == expected.rank_
    assert_allclose(found.singular_, expected.singular_, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dependent_columns(dtype):
    X, y, _ = table(500, 3)
    X = np.column_stack([X, X[:, 0] + 3 * X[:, 1] + 20, np.eye(4)[np.arange(500) % 4], np.zeros(500)])
    model, expected = LinearRegression().fit(X.astype(dtype), y), theirs.LinearRegression().fit(X, y)
    assert model.rank_ == 6
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)


def test_longley():
    data = sm.datasets.longley.load_pandas()
    model = LinearRegression().fit(data.exog, data.endog)
    assert_allclose([model.intercept_, *model.coef_], exact_fit(data.exog, data.endog), rtol=1e-11)


@pytest.mark.parametrize(("degree", "start", "tolerance"), [(5, 0, 1e-9), (10, -9, 1e-6)])
def test_powers_are_as_accurate_as_by_qr(degree, start, tolerance):
    x = np.linspace(start, start + 6, 80)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(x) + np.random.default_rng(0).normal(0, 0.01, 80)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == degree
    assert_allclose([model.intercept_, *model.coef_], exact_fit(X, y), rtol=tolerance)


def test_no_small_column_is_cut_off():
    rng, scales = np.random.default_rng(0), np.array([1, 1e3, 1e-2])
    X = (rng.standard_normal((500_000, 3)) * scales).astype(np.float32)
    model = LinearRegression().fit(X, X @ (1 / scales) + rng.normal(0, 0.1, len(X)))
    assert model.coef_.dtype == model.predict(X).dtype == np.float32
    assert_allclose(model.coef_ * scales, 1, rtol=1e-3)


@pytest.mark.parametrize("estimator", [LinearRegression, Ridge, RidgeCV])
def test_a_constant_column_with_weights(estimator):
    X, y, weights = table(100, 3)
    X[:, 1] = 1e6 + 0.1
    assert abs(estimator().fit(X, y, weights).coef_[1]) < 1e-12


def test_a_shift_changes_no_coefficient():
    X, y, _ = table(300, 4)
    X = X.round(3)
    assert_allclose(LinearRegression().fit(X + 1e9, y).coef_, LinearRegression().fit(X, y).coef_, atol=1e-6)


def test_the_same_bits_on_any_threads():
    X, y, weights = table(60_000, 30)
    assert_array_equal(*(LinearRegression(n_jobs=n).fit(X, y, weights).coef_ for n in (1, 3)))


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
def test_positive(name):
    X, Y, weights = table(80, 9, 2)
    expected = getattr(theirs, name)(positive=True, tol=1e-12).fit(X, Y, weights)
    assert_allclose(globals()[name](positive=True).fit(X, Y, weights).coef_, expected.coef_, atol=1e-4)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_positive_with_many_features(form):
    X, Y, weights = table(12, 510, 2)
    expected = theirs.LinearRegression(positive=True).fit(X, Y, weights)
    assert_allclose(LinearRegression(positive=True).fit(form(X), Y, weights).coef_, expected.coef_, atol=1e-8)
    model = Ridge([30, 100], positive=True).fit(form(X), 1e-9 * Y, weights)
    slopes = (weights[:, None] * (Y - 1e9 * model.predict(X))).T @ X
    assert_allclose(1e9 * model.coef_, slopes.clip(0) / [[30], [100]], atol=1e-5)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        Ridge(positive=True, max_iter=1).fit(form(X), Y)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("shape", [(90, 7), (20, 60)])
@pytest.mark.parametrize("intercept", [True, False])
def test_ridge(form, shape, intercept):
    X, Y, weights = table(*shape, 3)
    settings = {"alpha": np.array([0.1, 5, 0.1]), "fit_intercept": intercept}
    assert_allclose(
        Ridge(**settings).fit(form(X), Y, weights).predict(X + 1),
        theirs.Ridge(**settings).fit(X, Y, weights).predict(X + 1),
    )


@pytest.mark.parametrize(
    ("model", "expected"),
    [(Ridge(tol=1e-10), theirs.Ridge()), (LinearRegression(tol=1e-10), theirs.LinearRegression())],
)
def test_large_sparse_rows_are_iterated_on(model, expected):
    X, y = documents(400)
    weights = 1.0 + np.arange(400) % 3
    assert_allclose(model.fit(X, y, weights).coef_, expected.fit(X.toarray(), y, weights).coef_, atol=1e-7)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        Ridge(max_iter=1).fit(X, y)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("shape", [(90, 7), (20, 60)])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fit_intercept": False},
        {"alpha_per_target": True},
        {"scoring": "r2"},
        {"scoring": "r2", "alpha_per_target": True},
    ],
    ids=str,
)
def test_ridge_by_leave_one_out(form, shape, settings):
    X, Y, weights = table(*shape, 2)
    settings = settings | {"alphas": [0.1, 3, 100], "store_cv_results": True}
    found, expected = RidgeCV(**settings).fit(form(X), Y, weights), theirs.RidgeCV(**settings).fit(X, Y, weights)
    for name in ("alpha_", "best_score_", "cv_results_", "coef_", "intercept_"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6, err_msg=name)


def test_ridge_by_folds():
    X, y, _ = table(50, 9)
    found, expected = RidgeCV(cv=3).fit(X, y), theirs.RidgeCV(cv=3).fit(X, y)
    assert_allclose(
        [found.alpha_, found.best_score_, *found.coef_], [expected.alpha_, expected.best_score_, *expected.coef_]
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_statistics_are_statsmodels(intercept, weighted):
    X, y, weights = table(60, 4)
    weights, terms = weights if weighted else np.ones(60), sm.add_constant(X) if intercept else X
    model, expected = LinearRegression(fit_intercept=intercept).fit(X, y, weights), sm.WLS(y, terms, weights).fit()
    found, influence = (
        model.diagnose(X, y, weights, level=0.9),
        sm.OLS(expected.model.wendog, expected.model.wexog).fit().get_influence(),
    )
    for name, values in {
        "coefficients": expected.params,
        "standard_errors": expected.bse,
        "t_values": expected.tvalues,
        "p_values": expected.pvalues,
        "confidence_intervals": expected.conf_int(0.1),
        "r_squared": expected.rsquared,
        "adjusted_r_squared": expected.rsquared_adj,
        "f_statistic": expected.fvalue,
        "f_p_value": expected.f_pvalue,
        "residuals": expected.resid,
        "leverage": influence.hat_matrix_diag,
        "studentized_residuals": influence.resid_studentized_internal,
        "externally_studentized_residuals": influence.resid_studentized_external,
        "cooks_distance": influence.cooks_distance[0],
        "durbin_watson": durbin_watson(expected.wresid),
        "autocorrelation": sm.tsa.acovf(expected.wresid, demean=False)[1] / np.mean(expected.wresid**2),
    }.items():
        assert_allclose(getattr(found, name), values, rtol=1e-8, err_msg=name)
    prediction = expected.get_prediction(terms, weights=np.ones(60))
    assert_allclose(np.transpose(model.predict_interval(X)), prediction.conf_int(obs=True))
    assert_allclose(np.transpose(model.predict_interval(X, 0.5, of="mean")), prediction.conf_int(alpha=0.5))


def test_several_targets_and_the_table():
    X, Y, _ = table(60, 2, 3)
    X = pd.DataFrame(X, columns=["温度", "pressure"])
    model = LinearRegression().fit(X, Y)
    found, last = model.diagnose(X, Y), LinearRegression().fit(X, Y[:, 2])
    assert_allclose(found.partial_correlations, np.corrcoef((Y - model.predict(X)).T))
    assert_allclose(found.residual_covariance, np.cov((Y - model.predict(X)).T, ddof=3))
    assert_allclose(found.p_values[2], last.diagnose(X, Y[:, 2]).p_values)
    assert_allclose(model.predict_interval(X)[1][:, 2], last.predict_interval(X)[1])
    assert str(found).count("温度") == str(found).count("Durbin-Watson") == 3


def test_statistics_that_would_be_wrong_are_refused():
    X, y, _ = table(40, 3)
    with pytest.raises(ValueError, match="that it was fitted on"):
        LinearRegression().fit(X[:20], y[:20]).diagnose(X[20:], y[20:])
    with pytest.raises(ValueError, match="2 targets"):
        LinearRegression().fit(X, X).diagnose(X, X[:, :2])
    with pytest.raises(ValueError, match="degrees of freedom"):
        LinearRegression().fit(X[:4], y[:4]).predict_interval(X)
    with pytest.raises(ValueError, match="positive=False"):
        LinearRegression(positive=True).fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="level"):
        LinearRegression().fit(X, y).predict_interval(X, 95)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X: X[::-1].copy()[::-1], None),
        (lambda X: X.astype(">f8"), None),
        (lambda X: X.astype(np.float16), None),
        (lambda X: X.astype(object), None),
        (lambda X: pd.DataFrame(X).convert_dtypes(), None),
        (sp.csc_array, None),
        (lambda X: X[:0], "0 sample"),
        (lambda X: X[:, 1:], "features"),
        (lambda X: X * np.nan, "NaN"),
        (lambda X: X + np.inf, "inf"),
        (lambda X: X * 1e300, "overflow"),
    ],
)
def test_statistics_on_awkward_data(change, cause):
    X, y, _ = table(20, 3)
    model = LinearRegression().fit(X := X.round(), y)
    for run in (model.predict_interval, lambda rows: model.diagnose(rows, y).p_values):
        if cause:
            with pytest.raises(ValueError, match=cause):
                run(change(X))
        else:
            assert_allclose(run(change(X)), run(X))


def test_an_edit_of_the_coefficients_takes_effect():
    X, y, _ = table(40, 3)
    model = LinearRegression().fit(X, y)
    model.predict(X)
    model.coef_[:] = [1, 0, 0]
    model.intercept_ = 2
    assert_allclose(model.predict(X), X[:, 0] + 2)


def test_a_polynomial_in_several_features():
    X, y = wavy(200, 3)
    model, terms = PolynomialRegression(3).fit(X, y), PolynomialFeatures(3, include_bias=False).fit(X)
    expected = theirs.LinearRegression().fit(terms.transform(X), y)
    assert_array_equal(model.powers_, terms.powers_)
    assert_allclose([model.intercept_, *model.coef_], [expected.intercept_, *expected.coef_], atol=1e-10)
    assert_allclose(model.predict(2 * X), expected.predict(terms.transform(2 * X)), atol=1e-9)


def test_a_high_degree_far_from_zero():
    x = np.linspace(0, 6, 300)[:, None]
    assert_allclose(
        PolynomialRegression(25).fit(x + 2000, np.sin(x[:, 0])).predict(x + 2000), np.sin(x[:, 0]), atol=1e-11
    )


def test_the_degree_is_chosen_by_leave_one_out():
    X, y = wavy(40, 1)
    model = PolynomialRegression(max_degree=5).fit(X, y)
    errors = [
        np.mean((cross_val_predict(PolynomialRegression(d), X, y, cv=LeaveOneOut()) - y) ** 2) for d in range(1, 6)
    ]
    assert_allclose(model.loo_errors_, errors)
    assert model.degree_ == 1 + np.argmin(errors)
    with pytest.raises(ValueError, match="terms"):
        PolynomialRegression(9).fit(*wavy(40, 30))


@pytest.mark.parametrize("estimator", [Ridge, RidgeCV])
@pytest.mark.parametrize("scale", [1e8, 1e14])
def test_one_huge_column_among_many(estimator, scale):
    X = np.random.default_rng(0).standard_normal((30, 60))
    y, first = X[:, 1].copy(), np.arange(60) == 0
    assert_allclose(
        *(
            estimator().fit(each, y).predict(each)
            for each in (X * np.where(first, scale, 1), X * np.where(first, 1e3, 1))
        ),
        atol=1e-5,
    )


@pytest.mark.parametrize("estimator", [LinearRegression, RidgeCV])
def test_huge_dependent_columns(estimator):
    rng = np.random.default_rng(0)
    small, start, length = rng.standard_normal((300, 2)), 1.7e18 + rng.uniform(0, 3e16, 300), rng.uniform(0, 1e15, 300)
    X = np.column_stack([start, length, start + length, small])
    assert_allclose(estimator().fit(X, small.sum(axis=1)).coef_[3:], 1, atol=1e-3)


def test_copies_of_a_huge_column_share_alike():
    X, y, _ = table(100, 2)
    first, second, _ = LinearRegression().fit(X[:, [0, 0, 1]] * [1e6, 1e6, 1e-6], y).coef_
    assert_allclose(first, second)


def test_a_direction_just_above_float32s_rounding_is_kept():
    rng = np.random.default_rng(0)
    start, length = 1.7e9 + rng.uniform(0, 3e7, 300), rng.uniform(0, 1000, 300)
    assert_allclose(LinearRegression().fit(np.float32([start, start + length]).T, length).coef_, [-1, 1], atol=0.1)


def test_hard_sparse_problems():
    rng = np.random.default_rng(0)
    wide = sp.random_array((300, 3000), density=0.003, format="csr", random_state=0)
    y = rng.standard_normal(300)
    assert_allclose(Ridge(1e-6).fit(wide, y).coef_, Ridge(1e-6).fit(wide.toarray(), y).coef_, atol=0.01)
    unscaled, y = (
        sp.csr_array(sp.random_array((1500, 500), density=0.01, random_state=0) * 10 ** rng.uniform(-3, 3, 500)),
        rng.standard_normal(1500),
    )
    assert_allclose(*(LinearRegression().fit(each, y).score(each, y) for each in (unscaled, unscaled.toarray())))


def test_a_column_of_ones_is_an_intercept():
    X, y, _ = table(60, 3)
    found, expected = (
        LinearRegression(fit_intercept=False).fit(sm.add_constant(X), y),
        LinearRegression().fit(X, y).diagnose(X, y),
    )
    found = found.diagnose(sm.add_constant(X), y)
    assert_allclose([found.r_squared, found.f_p_value], [expected.r_squared, expected.f_p_value])
