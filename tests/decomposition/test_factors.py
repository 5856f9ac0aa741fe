"""Exploratory factors against scikit-learn and statsmodels, and confirmatory ones against a plain optimiser."""

import numpy as np
import pandas as pd
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.multivariate.factor_rotation import rotate_factors
from statsmodels.tools.numdiff import approx_fprime

from fastml.decomposition import ConfirmatoryFactorAnalysis, FactorAnalysis

PATTERN = np.eye(3).repeat(3, axis=0) * np.linspace(0.9, 0.6, 9)[:, None]
CORRELATIONS = np.array([[1, 0.4, 0.2], [0.4, 1, 0.3], [0.2, 0.3, 1]])
MODEL = {"a": [0, 1, 2], "b": [3, 4, 5], "c": [6, 7, 8]}


def scores(rows=400, pattern=PATTERN):
    rng = np.random.default_rng(0)
    factors = rng.multivariate_normal(np.zeros(3), CORRELATIONS, rows)
    return factors @ pattern.T + 0.6 * rng.standard_normal((rows, len(pattern)))


def in_order(loadings):
    loadings = loadings * np.sign(loadings.sum(axis=0))
    return loadings[:, abs(loadings).argmax(axis=0).argsort()]


@pytest.mark.parametrize(("rows", "copies"), [(400, 1), (400, 9), (40, 9)])
def test_the_likelihood_is_scikit_learns(rows, copies):
    X = scores(rows, np.tile(PATTERN, (copies, 1)))
    found = FactorAnalysis(3, tol=1e-9).fit(X)
    expected = sklearn.decomposition.FactorAnalysis(3, tol=1e-9, svd_method="lapack").fit(X)
    assert_allclose(found.loglike_[-1], expected.loglike_[-1])
    assert_allclose(found.get_covariance(), expected.get_covariance(), atol=1e-4)
    assert_allclose(found.score_samples(X), expected.score_samples(X), atol=1e-2)
    assert_allclose(found.transform(X) @ found.components_, expected.transform(X) @ expected.components_, atol=1e-3)
    assert_allclose(FactorAnalysis(3, tol=1e-9).fit(X + 1e9).components_, found.components_, atol=1e-4)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("varimax", "varimax"), ("quartimax", "quartimax"), ("oblimin", "quartimin")]
)
def test_rotations_are_statsmodels(ours, theirs):
    X = scores()
    expected = rotate_factors(FactorAnalysis(3).fit(X).loadings_, theirs)[0]
    assert_allclose(in_order(FactorAnalysis(3, rotation=ours).fit(X).loadings_), in_order(expected), atol=1e-3)


@pytest.mark.parametrize("rotation", ["varimax", "quartimax", "promax", "oblimin"])
@pytest.mark.parametrize("normalize", [False, True])
def test_a_rotation_keeps_the_model_and_finds_the_pattern(rotation, normalize):
    X = scores(20_000)
    plain, model = FactorAnalysis(3).fit(X), FactorAnalysis(3, rotation=rotation, normalize=normalize).fit(X)
    assert_allclose(model.get_covariance(), plain.get_covariance())
    assert_allclose(model.communalities_ + model.noise_variance_, X.var(axis=0), rtol=1e-3)
    assert (np.diff(model.explained_variance_) < 0).all()
    weights = np.linalg.solve(model.get_covariance(), model.loadings_ @ model.factor_correlations_)
    assert_allclose(model.transform(X), (X - model.mean_) @ weights, atol=1e-9)
    is_oblique = rotation in ("promax", "oblimin")
    assert_allclose(model.loadings_, PATTERN, atol=0.03 if is_oblique else 0.25)
    assert_allclose(model.factor_correlations_, CORRELATIONS if is_oblique else np.eye(3), atol=0.04)


def test_a_constant_feature_loads_on_nothing():
    model = FactorAnalysis(3, rotation="oblimin", normalize=True).fit(np.column_stack([scores(), np.full(400, 7)]))
    assert_allclose(
        model.loadings_,
        np.vstack([FactorAnalysis(3, rotation="oblimin", normalize=True).fit(scores()).loadings_, [0] * 3]),
        atol=1e-6,
    )


def implied(parameters):
    loadings, factors = np.eye(3).repeat(3, axis=0) * parameters[:9, None], np.zeros((3, 3))
    factors[np.triu_indices(3, 1)] = parameters[9:12]
    return loadings @ (factors + factors.T + np.eye(3)) @ loadings.T + np.diag(parameters[12:])


def test_estimates_errors_and_indices_are_the_textbook_ones():
    X = scores() * np.linspace(1, 2, 9)
    sample, model = np.cov(X.T, bias=True), ConfirmatoryFactorAnalysis(MODEL).fit(X)

    def chi_square(covariance):
        ratio = np.linalg.solve(covariance, sample)
        return 400 * (ratio.trace() - np.linalg.slogdet(ratio)[1] - 9)

    best = optimize.minimize(
        lambda each: chi_square(implied(each)),
        np.repeat([1, 0, 1], [9, 3, 9]),
        method="SLSQP",
        bounds=[(0.1, 3)] * 9 + [(0, 0.6)] * 3 + [(0.1, 3)] * 9,
        tol=1e-12,
    )
    assert_allclose(model.loadings_.sum(axis=1), best.x[:9], atol=1e-4)
    slopes, inverse = approx_fprime(best.x, lambda each: implied(each).ravel()), np.linalg.inv(implied(best.x))
    errors = np.sqrt(np.linalg.inv(200 * slopes.T @ np.kron(inverse, inverse) @ slopes).diagonal())
    assert_allclose(model.standard_errors_.sum(axis=1), errors[:9], rtol=1e-3)
    assert_allclose(model.factor_covariance_errors_[np.triu_indices(3, 1)], errors[9:12], rtol=1e-3)
    found, null = best.fun, chi_square(np.diag(sample.diagonal()))
    residuals = ((sample - implied(best.x)) / np.sqrt(np.outer(*[sample.diagonal()] * 2)))[np.triu_indices(9)]
    expected = {
        "chi_square_": found,
        "degrees_of_freedom_": 24,
        "p_value_": stats.chi2.sf(found, 24),
        "cfi_": 1 - max(0, found - 24) / (null - 36),
        "tli_": (null / 36 - found / 24) / (null / 36 - 1),
        "rmsea_": np.sqrt(max(0, found - 24) / (24 * 400)),
        "srmr_": np.sqrt(np.mean(residuals**2)),
        "log_likelihood_": stats.multivariate_normal(X.mean(axis=0), implied(best.x)).logpdf(X).sum(),
    }
    assert {name: getattr(model, name) for name in expected} == pytest.approx(expected, rel=1e-3)


def test_names_units_and_scaling_change_no_fit():
    X = scores()
    plain = ConfirmatoryFactorAnalysis(MODEL).fit(X)
    frame = pd.DataFrame(X * 10.0 ** np.arange(-2, 7) + 1e5, columns=list("甲乙丙丁戊己庚辛壬")).assign(
        school="Pasteur"
    )
    named = {factor: list(frame.columns[columns]) for factor, columns in MODEL.items()}
    model = ConfirmatoryFactorAnalysis(named, scaling="marker").fit(frame)
    assert_allclose(model.chi_square_, plain.chi_square_, rtol=1e-6)
    assert_allclose(model.standardized_loadings_, plain.standardized_loadings_, atol=1e-6)
    assert_allclose([model.loadings_[::3].diagonal(), model.standard_errors_[::3].diagonal()], [[1] * 3, [0] * 3])
    assert_allclose(
        model.transform(frame) / np.sqrt(model.factor_covariance_.diagonal()), plain.transform(X), atol=1e-5
    )


def test_freeing_and_fixing_parameters():
    X = scores()
    X[:, [0, 4]] += 0.6 * np.random.default_rng(1).standard_normal((400, 1))
    fixed, plain, freed = (
        ConfirmatoryFactorAnalysis(MODEL, **each).fit(X)
        for each in ({"orthogonal": True}, {}, {"correlated_errors": [(4, 0)]})
    )
    assert [each.degrees_of_freedom_ for each in (fixed, plain, freed)] == [27, 24, 23]
    assert fixed.chi_square_ > plain.chi_square_ > freed.chi_square_ + 30
    assert freed.noise_covariance_[0, 4] == pytest.approx(0.36, abs=0.1)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"factors": {"a": [0], "b": [3, 4, 5]}}, "not identified: the factor 'a' has 1"),
        ({"factors": {"a": [0, 1]}}, "not identified: it has 4 free parameters"),
        ({"factors": {"a": [0, 1], "b": [3, 4, 5]}, "orthogonal": True}, "not identified.*loading of 0 on 'a'"),
        ({"factors": {"a": range(9), "b": range(9)}}, "not identified.*loading of 0 on 'b'"),
        ({"factors": {"a": [0, 1, "x"]}}, "no column 'x'"),
    ],
)
def test_a_bad_model_says_why(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        ConfirmatoryFactorAnalysis(**parameters).fit(scores())


def test_numbered_items_are_found_by_their_labels():
    X = scores()
    items = pd.DataFrame(X, columns=range(1, 10))
    model = ConfirmatoryFactorAnalysis({name: np.add(places, 1) for name, places in MODEL.items()}).fit(items)
    assert_allclose(400 * model.score(items), ConfirmatoryFactorAnalysis(MODEL).fit(X).log_likelihood_)


def test_with_no_factors_the_features_are_independent():
    X = np.random.default_rng(0).random((20, 3))
    model = FactorAnalysis(0, rotation="promax").fit(X)
    assert model.transform(X).shape == (20, 0)
    assert_allclose(model.score_samples(X), stats.norm.logpdf(X, X.mean(axis=0), X.std(axis=0)).sum(axis=1))
