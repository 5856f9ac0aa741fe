"""Bootstrap estimates against theory, and tests of significance against SciPy, statsmodels and their own level."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import RepeatedKFold, cross_val_score
from statsmodels.stats.contingency_tables import mcnemar

from fastml.linear_model import LinearRegression, PolynomialRegression
from fastml.model_selection import (
    BootstrapSplit,
    bias_variance_decomposition,
    bootstrap_error,
    corrected_t_test,
    five_by_two_test,
    friedman_test,
    mcnemar_test,
    vc_bound,
)
from fastml.neighbors import KNeighborsClassifier
from fastml.svm import SVC
from fastml.tree import DecisionTreeClassifier


class OnColumn(LinearRegression):
    def __init__(self, column=0):
        vars(self).update(vars(LinearRegression()), column=column)

    def fit(self, X, y):
        return super().fit(X[:, [self.column]], y)

    def predict(self, X):
        return super().predict(X[:, [self.column]])


def test_a_split_tests_on_the_rows_that_were_not_drawn():
    splits = list(BootstrapSplit(50, random_state=0).split(np.zeros(200)))
    assert all(len(train) == 200 and set(test) == set(range(200)) - set(train) for train, test in splits)
    assert np.mean([len(test) for _, test in splits]) == pytest.approx(200 / np.e, rel=0.02)
    assert all(len(test) == 1 for _, test in BootstrapSplit(20).split([0, 1]))
    assert cross_val_score(
        LinearRegression(), np.arange(30)[:, None], np.arange(30), cv=BootstrapSplit(3)
    ) == pytest.approx([1] * 3)


def test_632_plus_is_not_fooled_by_a_model_that_learns_by_heart():
    """Efron and Tibshirani's case, for which the plain .632 rule gives 0.316."""
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((400, 3))), pd.Series(["a", "b"] * 200, index=range(400, 0, -1))
    found = bootstrap_error(KNeighborsClassifier(1), X, y, 30, random_state=0)
    assert (found.apparent, found.no_information) == (0, 0.5)
    assert found.error == pytest.approx(0.5, abs=0.06)


def test_632_plus_is_its_weighted_mean():
    X, noise = np.split(np.random.default_rng(0).standard_normal((60, 11)), [10], 1)
    y = X[:, 0] + noise[:, 0]
    error, apparent, out_of_bag, chance = bootstrap_error(LinearRegression(), X, y, random_state=0)
    assert chance == pytest.approx(((y[:, None] - LinearRegression().fit(X, y).predict(X)) ** 2).mean())
    weight = 0.632 / (1 - 0.368 * (out_of_bag - apparent) / (chance - apparent))
    assert error == pytest.approx((1 - weight) * apparent + weight * out_of_bag)


def test_the_parts_of_a_regressors_error():
    def curve(X):
        return 3 * X[:, 0] ** 2

    rng = np.random.default_rng(0)
    X, X_test = rng.uniform(-1, 1, (400, 1)), rng.uniform(-1, 1, (4000, 1))
    data = X, curve(X) + rng.standard_normal(400), X_test, curve(X_test) + rng.standard_normal(4000)
    flat, right = (
        bias_variance_decomposition(each, *data, true_function=curve, random_state=0)
        for each in (DummyRegressor(), PolynomialRegression(2))
    )
    assert (flat.bias, flat.noise) == pytest.approx((0.8, 1), rel=0.06)
    assert right.variance == pytest.approx(3 / 400, rel=0.3)
    assert right.bias < right.variance / 10
    blind = bias_variance_decomposition(PolynomialRegression(2), *data, random_state=0)
    assert blind.bias == pytest.approx(right.noise, rel=0.03)
    assert blind.bias_includes_noise
    assert "includes the noise" in str(blind)


def test_the_parts_of_a_classifiers_error():
    def label(X):
        return np.where(X.sum(axis=1) > 1, "up", "down")

    X = np.random.default_rng(0).random((1200, 2))
    y = np.where(np.arange(1200) % 10, label(X), label(1 - X))
    shallow, deep = (
        bias_variance_decomposition(
            DecisionTreeClassifier(max_depth=depth),
            X[:600],
            y[:600],
            X[600:],
            y[600:],
            true_function=label,
            random_state=0,
        )
        for depth in (1, None)
    )
    assert shallow.bias > deep.bias
    assert max(deep.variance, deep.bias) < deep.error
    assert deep.noise == pytest.approx(0.1)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("wins", "losses"), [(3, 9), (40, 21), (5, 5), (0, 1)])
def test_mcnemar_is_statsmodels(exact, wins, losses):
    first, second = (np.repeat(each, [7, wins, losses, 2]) for each in (list("aabb"), list("abac")))
    expected = mcnemar([[7, wins], [losses, 2]], exact)
    assert mcnemar_test(["a"] * len(first), first, second, exact=exact) == pytest.approx(
        (expected.statistic, expected.pvalue)
    )


def test_without_overlap_the_corrected_t_is_scipys():
    first, second = np.random.default_rng(0).random((2, 10))
    assert corrected_t_test(first, second, n_train=1e15, n_test=1) == pytest.approx(
        tuple(stats.ttest_rel(first, second))
    )
    assert corrected_t_test(first, second, n_train=9, n_test=1).statistic == pytest.approx(
        stats.ttest_rel(first, second)[0] * (9 / 19) ** 0.5
    )


def test_five_by_two_follows_the_papers_formulas(monkeypatch):
    gaps = np.random.default_rng(0).random((5, 2))
    spread = ((gaps - gaps.mean(axis=1, keepdims=True)) ** 2).sum()
    monkeypatch.setattr(
        "fastml.model_selection._significance.cross_val_score", lambda model, *_, **__: gaps.ravel() * model.C
    )
    t, f = (five_by_two_test(SVC(C=2), SVC(C=1), None, [0, 1], statistic=each) for each in "tf")
    assert t == pytest.approx((gaps[0, 0] / (spread / 5) ** 0.5, 2 * stats.t(5).sf(t.statistic)))
    assert f == pytest.approx(((gaps**2).sum() / (2 * spread), stats.f(10, 5).sf(f.statistic)))


@pytest.mark.parametrize(("models", "q"), [(3, 2.343), (4, 2.569), (10, 3.164)])
def test_friedman_is_scipys_and_the_critical_difference_is_demsars(models, q):
    scores = pd.DataFrame(np.random.default_rng(0).random((14, models)).round(1)).add_prefix("$")
    found = friedman_test(scores)
    assert found[:2] == pytest.approx(tuple(stats.friedmanchisquare(*scores.to_numpy().T)))
    assert found.critical_difference == pytest.approx(q * (models * (models + 1) / (6 * 14)) ** 0.5, rel=1e-3)
    assert (
        found.mean_ranks
        == friedman_test(-scores, greater_is_better=False).mean_ranks
        == scores.rank(axis=1, ascending=False).mean().to_dict()
    )


def test_equal_models_do_not_differ():
    X, y = np.arange(40)[:, None], np.arange(40) % 2
    found = (
        mcnemar_test(y, y, y),
        corrected_t_test(y, y, n_train=4, n_test=1),
        five_by_two_test(SVC(), SVC(), X, y),
        friedman_test(np.ones((4, 3))),
    )
    assert [each.pvalue for each in found] == [1] * 4


def test_each_holds_its_level_between_equally_good_models():
    rng, models, rejections = np.random.default_rng(0), (OnColumn(0), OnColumn(1)), []
    for seed in range(120):
        X, right = rng.standard_normal((80, 3)), rng.random((2, 200)) < 0.8
        scores = [
            cross_val_score(each, X, X.sum(axis=1), cv=RepeatedKFold(n_repeats=2, random_state=seed)) for each in models
        ]
        found = [
            mcnemar_test(np.ones(200, bool), *right),
            corrected_t_test(*scores, n_train=4, n_test=1),
            five_by_two_test(*models, X, X.sum(axis=1), random_state=seed),
            friedman_test(rng.random((12, 4))),
        ]
        rejections.append([each.pvalue < 0.05 for each in found])
    assert (np.mean(rejections, axis=0) < 0.09).all()  # two standard errors above 0.05
    assert np.any(rejections, axis=0).all()


def test_the_vc_bound():
    assert vc_bound(0.1, 1000, 10, confidence=0.9) == pytest.approx(
        0.1 + ((10 * (np.log(200) + 1) - np.log(0.1 / 4)) / 1000) ** 0.5
    )
    assert vc_bound(0, 10, 1e6) == vc_bound(0, 20, 10) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mcnemar_test([0, 1], [0.2, 0.9], [0, 1]), "Mix type"),
        (lambda: mcnemar_test([0, 1], ["0", "1"], [0, 1]), "Mix of"),
        (lambda: corrected_t_test([1, np.nan], [1, 1], n_train=1, n_test=1), "NaN"),
        (lambda: corrected_t_test([1, 2, 3], [1, 1], n_train=1, n_test=1), "inconsistent"),
        (lambda: friedman_test([[1, 2, 3]]), "minimum of 2"),
        (lambda: list(BootstrapSplit().split([1])), "at least 2 rows"),
        (lambda: vc_bound(1.5, 10, 2), "training_error"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_precomputed_kernel_and_a_rare_class():
    X, y = np.random.default_rng(0).standard_normal((40, 2)), np.arange(40) < 2
    X[:2] += 5
    expected = bootstrap_error(SVC(kernel="linear"), X, y, 30, random_state=0)
    assert bootstrap_error(SVC(kernel="precomputed"), X @ X.T, y, 30, random_state=0) == expected
