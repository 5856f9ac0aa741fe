"""Generalized linear models, the perceptron, Adaline, and the least-squares probabilistic classifier."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.linear_model as theirs
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from fastml import freeze
from fastml.kernels import RBF
from fastml.linear_model import Adaline, GeneralizedLinearModel, LeastSquaresProbabilisticClassifier, Perceptron

LINKS = {
    "identity": "Identity",
    "log": "Log",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "inverse": "InversePower",
    "sqrt": "Sqrt",
}


def drawn(family, rows=300):
    rng = np.random.default_rng(0)
    X = rng.random((rows, 3))
    mean, trials = 2 + X @ [3, -1, 0.5], rng.integers(1, 6, rows)
    y = {
        "gaussian": rng.normal(mean, 0.8),
        "binomial": rng.binomial(trials, mean / 7) / trials,
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(4, mean / 4),
    }
    return X, y[family], trials


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("gaussian", "identity"),
        ("gaussian", "log"),
        *(("binomial", link) for link in ("logit", "probit", "cloglog", "log")),
        *(("poisson", link) for link in ("log", "sqrt", "identity")),
        ("gamma", "log"),
        ("gamma", "inverse"),
    ],
)
@pytest.mark.parametrize("has_offset", [False, True])
def test_statsmodels_fit(family, link, has_offset):
    X, y, weights = drawn(family)
    offset = np.linspace(0, 0.05, len(y)) if has_offset else None
    model = GeneralizedLinearModel(family, link).fit(X, y, weights, offset=offset)
    their_family = getattr(sm.families, family.title())(getattr(sm.families.links, LINKS[link])())
    their_y = np.column_stack([y, 1 - y]) * weights[:, None] if family == "binomial" else y
    given = {"offset": offset} | ({} if family == "binomial" else {"var_weights": weights})
    start = {"start_params": np.append(model.intercept_, model.coef_) * 0.98}
    expected = sm.GLM(their_y, sm.add_constant(X), their_family, **given).fit(tol=1e-13, **start)
    assert_allclose([model.intercept_, *model.coef_], expected.params, atol=1e-6)
    assert_allclose(model.predict(X, offset=offset), expected.mu, rtol=1e-6)
    for name, value in {
        "standard_errors_": expected.bse,
        "z_values_": expected.tvalues,
        "deviance_": expected.deviance,
        "null_deviance_": expected.null_deviance,
        "dispersion_": expected.scale,
        "log_likelihood_": expected.llf,
        "aic_": expected.aic,
    }.items():
        assert_allclose(getattr(model, name), value, rtol=1e-5, err_msg=name)
    assert_allclose(model.p_values_, expected.pvalues, atol=1e-6)
    assert_allclose(freeze(model).predict(X), model.predict(X))


def test_log_linear_regression_takes_targets_below_zero():
    x = np.linspace(-4, 2, 200)
    y = np.exp(x) + np.random.default_rng(0).normal(0, 0.1, 200)
    assert y.min() < 0
    assert_allclose(GeneralizedLinearModel(link="log").fit(x[:, None], y).coef_, [1], atol=0.02)


def test_what_has_no_fit_is_loud():
    X = np.arange(8.0)[:, None]
    with pytest.warns(ConvergenceWarning):
        GeneralizedLinearModel("binomial").fit(X, X[:, 0] > 3)
    with pytest.raises(ValueError, match="gamma family takes positive"):
        GeneralizedLinearModel("gamma").fit(X, X[:, 0])
    with pytest.raises(ValueError, match="offset"):
        GeneralizedLinearModel().fit(X, X[:, 0], offset=[1, 2])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fit_intercept": False, "eta0": 0.3},
        {"class_weight": "balanced"},
        {"penalty": "l2", "tol": None, "max_iter": 9},
    ],
    ids=str,
)
def test_the_perceptron_takes_scikit_learns_steps(classes, form, settings):
    X, y = labelled(classes=classes)
    found, expected = (
        Perceptron(shuffle=False, **settings).fit(form(X), y),
        theirs.Perceptron(shuffle=False, **settings).fit(X, y),
    )
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-9)
    assert (found.n_iter_, found.t_) == (expected.n_iter_, expected.t_)


def test_the_perceptron_learns_and_from_any_seed():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    assert all(Perceptron(random_state=seed).fit(X, y).score(X, y) == 1 for seed in range(50))


def test_the_perceptrons_options():
    X, y = labelled(600, classes=3, noise=0)
    assert Perceptron(early_stopping=True).fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="coef_init"):
        Perceptron().fit(X, y, coef_init=np.zeros((X.shape[1], 3)))
    wide = np.column_stack([X, 1e-3 * labelled(600, seed=1)[0]])
    assert (Perceptron(penalty="l1", alpha=1e-3).fit(wide, y).coef_[:, 6:] == 0).mean() > 0.5
    assert_allclose(
        *(
            Perceptron(penalty="elasticnet", alpha=0.01).fit(form(X.clip(0)), y).coef_
            for form in (np.array, sp.csr_array)
        )
    )


@pytest.mark.parametrize("estimator", [Perceptron, Adaline])
def test_partial_fits_add_up_to_a_fit(estimator):
    X, y = labelled(classes=3)
    settings = {"shuffle": False, "eta0": 0.01, "tol": None}
    model = estimator(**settings).partial_fit(X[:1], y[:1], [0, 1, 2]).partial_fit(X[1:], y[1:])
    assert_allclose(
        pickle.loads(pickle.dumps(model)).partial_fit(X, y).coef_, estimator(max_iter=2, **settings).fit(X, y).coef_
    )
    with pytest.raises(ValueError, match="do not exist in the initial classes"):
        model.partial_fit(X, y + 1)


def test_adaline_comes_near_to_least_squares():
    X, y = labelled(1000)
    model = Adaline().fit(X, y)
    assert_allclose(model.coef_[0], theirs.LinearRegression().fit(X, 2 * y - 1).coef_, atol=0.02)
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    with pytest.raises(ValueError, match=r"diverged|overflow"):
        Adaline(eta0=10).fit(X, y)


def test_least_squares_probabilities():
    X, y = make_circles(200, noise=0.1, factor=0.4, random_state=0)
    model = LeastSquaresProbabilisticClassifier(gamma=2).fit(X, y)
    bases = [rbf_kernel(X, X[y == label], gamma=2) for label in (0, 1)]
    outputs = np.transpose(
        [theirs.Ridge(0.1, fit_intercept=False).fit(own, y == label).predict(own) for label, own in enumerate(bases)]
    ).clip(0)
    assert_allclose(model.predict_proba(X), outputs / outputs.sum(axis=1, keepdims=True), atol=1e-9)
    assert_allclose(
        LeastSquaresProbabilisticClassifier(RBF(0.5)).fit(X, y).predict_proba(X), model.predict_proba(X), atol=1e-9
    )
    assert LeastSquaresProbabilisticClassifier(max_bases=15).fit(X, y).score(X, y) > 0.97
    assert_array_equal(model.predict_proba([[1e6, 0]]).sum(), 1)


def test_linear_least_squares_probabilities():
    X, y = labelled(classes=3)
    outputs = theirs.Ridge(0.1).fit(X, np.eye(3)[y]).predict(X).clip(0)
    assert_allclose(
        LeastSquaresProbabilisticClassifier("linear").fit(X, y).predict_proba(X),
        outputs / outputs.sum(axis=1, keepdims=True),
    )


@pytest.mark.parametrize("link", ["probit", "cloglog"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
def test_a_strong_signal(link):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 2))
    y = 1.0 * (rng.random(500) < -np.expm1(-np.exp(10 * X[:, 0])))
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(getattr(sm.families.links, LINKS[link])())).fit()
    assert_allclose(GeneralizedLinearModel("binomial", link).fit(X, y).coef_, expected.params[1:], rtol=1e-3)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_few_separated_rows_are_loud(family):
    X, y = labelled(noise=3)
    X[:, 0] = np.arange(len(X)) < 10
    with pytest.warns(ConvergenceWarning, match="separate"):
        GeneralizedLinearModel(family).fit(X, y * (X[:, 0] == 0))
