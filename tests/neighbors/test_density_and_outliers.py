"""KernelDensity and LocalOutlierFactor."""

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from scipy import special
from scipy.spatial.distance import cdist

from fastml.neighbors import KernelDensity, LocalOutlierFactor

KERNELS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_densities_are_scikit_learns(kernel, metric):
    X, weights = blobs(701, 3), np.arange(701) % 3 + 1.0
    ours, theirs = (
        kind(kernel=kernel, metric=metric, bandwidth=1.5).fit(X, sample_weight=weights).score_samples(X[:99] + 0.1)
        for kind in (KernelDensity, sklearn.neighbors.KernelDensity)
    )
    assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_density_integrates_to_one(kernel):
    grid = np.mgrid[-8:8:0.02, -8:8:0.02].reshape(2, -1).T + 0.003
    density = np.exp(KernelDensity(kernel=kernel, bandwidth=0.7).fit([[0, 0], [1, 0.5]]).score_samples(grid))
    assert density.sum() * 0.02**2 == pytest.approx(1, abs=3e-3)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("bandwidth", [1e-3, 0.3, "scott", "silverman"])
def test_far_tails_and_offsets_are_exact(offset, bandwidth):
    X = (blobs(200) * 1024).round() / 1024
    queries, model = (
        np.vstack([X[:9], X[:9] + 1 / 1024, 50 * X[:9]]),
        KernelDensity(bandwidth=bandwidth).fit(X + offset),
    )
    width = sklearn.neighbors.KernelDensity(bandwidth=bandwidth).fit(X).bandwidth_
    sums = special.logsumexp(-cdist(queries, X, "sqeuclidean") / (2 * width**2), axis=1)
    assert_allclose(model.score_samples(queries + offset), sums - np.log(200 * (2 * np.pi * width**2) ** 2.5))


@pytest.mark.parametrize(("kernel", "variance"), [("gaussian", 4), ("tophat", 4 / 5)])
def test_samples(kernel, variance):
    model = KernelDensity(kernel=kernel, bandwidth=2).fit([[1, 2, 3], [90, 90, 90]], sample_weight=[1, 0])
    assert_allclose(np.cov(model.sample(50_000, 0).T), variance * np.eye(3), atol=0.08)


@pytest.mark.parametrize("parameters", [{}, {"n_neighbors": 3, "contamination": 0.1}, {"p": 1}, {"metric": "cosine"}])
def test_factors_are_scikit_learns(parameters):
    X, new = blobs(600), blobs(90, seed=1)
    kinds = LocalOutlierFactor, sklearn.neighbors.LocalOutlierFactor
    assert_array_equal(*(kind(**parameters).fit_predict(X) for kind in kinds))
    ours, theirs = (kind(**parameters, novelty=True).fit(X) for kind in kinds)
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_, rtol=1e-6)
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), rtol=1e-6, atol=1e-6)
    assert_array_equal(ours.predict(new), theirs.predict(new))


@pytest.mark.parametrize("change", [lambda X: X + 1e9, lambda X: X * 1e-12])
def test_offsets_and_scales_change_no_factor(change):
    X = blobs()
    assert_allclose(*(LocalOutlierFactor().fit(each).negative_outlier_factor_ for each in (change(X), X)), rtol=1e-5)


def test_many_copies_are_finite_and_loud():
    with pytest.warns(UserWarning, match="Duplicate"):
        model = LocalOutlierFactor(3).fit([[0]] * 9 + [[1], [2], [3]])
    assert np.isfinite(model.negative_outlier_factor_).all()
