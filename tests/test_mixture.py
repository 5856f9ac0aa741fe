"""Gaussian mixtures against scikit-learn from equal starts."""

import numpy as np
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.exceptions import ConvergenceWarning

from fastml.mixture import GaussianMixture

every_kind = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


def started(maker, kind, X, count=3, **parameters):
    unit = np.eye(X.shape[1])
    precisions = {"full": [unit] * count, "tied": unit, "diag": np.ones(X[:count].shape), "spherical": np.ones(count)}
    starts = {"weights_init": np.ones(count) / count, "means_init": X[:count], "precisions_init": precisions[kind]}
    return maker(count, covariance_type=kind, **starts, **parameters).fit(X)


@pytest.mark.usefixtures("cpu_level")
@every_kind
@pytest.mark.parametrize(("rows", "features"), [(101, 1), (5003, 7), (900, 37)])
def test_equal_starts_give_scikit_learns_mixture(kind, rows, features):
    X = blobs(rows, features)
    ours, theirs = (started(maker, kind, X) for maker in (GaussianMixture, sklearn.mixture.GaussianMixture))
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bounds_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9, err_msg=name)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), rtol=1e-7, atol=1e-9, err_msg=name)


@every_kind
def test_an_offset_changes_nothing(kind):
    X = blobs(500)
    plain, far = (started(GaussianMixture, kind, each) for each in (X, X + 1e9))
    assert_allclose(far.score_samples(X + 1e9), plain.score_samples(X), atol=1e-4)


@every_kind
@pytest.mark.parametrize("scale", [1, 1e8])
def test_a_collapsed_component_is_finite(kind, scale):
    line = np.linspace(0, 1, 30)[:, None] * [1, 2] + 40
    X = scale * np.vstack([blobs(100, 2, count=1), np.full((20, 2), -50), line])
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    assert np.isfinite(model.score_samples(X)).all()
    assert_allclose(np.sort(model.weights_), np.array([20, 30, 100]) / 150)


def test_collapse_with_no_floor_says_what_to_do():
    with pytest.raises(ValueError, match="Raise reg_covar"):
        GaussianMixture(2, reg_covar=0).fit(np.eye(2).repeat(5, axis=0))


@every_kind
def test_fewer_distinct_rows_than_components(kind):
    X = np.eye(2).repeat(10, axis=0)
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = GaussianMixture(4, covariance_type=kind, random_state=0).fit(X)
    assert_allclose(model.score_samples(X), np.log(0.5 / (2 * np.pi * 1e-6)))


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random", "random_from_data"])
def test_each_start_finds_the_clumps(start):
    X = blobs(600, count=2)
    ours = GaussianMixture(2, init_params=start, n_init=3, tol=1e-7, max_iter=1000, random_state=0).fit(X)
    assert_allclose(ours.score(X), sklearn.mixture.GaussianMixture(2, random_state=0).fit(X).score(X), atol=1e-3)


@every_kind
def test_samples_have_the_models_moments(kind):
    model = started(GaussianMixture, kind, blobs(), random_state=0)
    drawn, labels = model.sample(60_000)
    assert_allclose(np.bincount(labels) / 60_000, model.weights_, atol=0.01)
    own = np.cov(drawn[labels == model.weights_.argmax()].T)
    spread = model.covariances_ if kind == "tied" else model.covariances_[model.weights_.argmax()]
    assert_allclose(own, spread if spread.ndim == 2 else spread * np.eye(5), atol=0.04 * own.max())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_starts_go_on_and_threads_change_no_bit():
    X = blobs(30_000, 9)
    twice = GaussianMixture(5, max_iter=2, tol=0, warm_start=True, random_state=0).fit(X).fit(X)
    assert_array_equal(twice.means_, GaussianMixture(5, max_iter=4, tol=0, random_state=0, n_jobs=1).fit(X).means_)


def test_samples_of_features_of_very_different_sizes():
    X = blobs(500) @ blobs(5) * [1, 1, 1e8, 1, 1]
    assert_allclose(GaussianMixture(random_state=0).fit(X).sample(20_000)[0].std(axis=0), X.std(axis=0), rtol=0.03)
