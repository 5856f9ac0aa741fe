"""PCA, TruncatedSVD and KernelPCA against scikit-learn's exact solvers."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition as theirs
from numpy.testing import assert_allclose
from reference import blobs, documents
from sklearn.pipeline import make_pipeline

from fastml import freeze
from fastml.decomposition import PCA, KernelPCA, TruncatedSVD
from fastml.kernels import RBF
from fastml.linear_model import Ridge

SPECTRUM = ["components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"]


def fading(rows, features, rate=0.8):
    """Each component is that share of the one before."""
    rng, rank = np.random.default_rng(0), min(rows, features)
    turn = np.linalg.qr(rng.standard_normal((features, rank)))[0]
    return rng.standard_normal((rows, rank)) * rate ** np.arange(rank) @ turn.T + 0.1 * rng.random(features)


def assert_same(found, expected, names, X, tolerance):
    for name in names:
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=tolerance, atol=tolerance, err_msg=name)
    assert_allclose(found.transform(X), expected.transform(X), atol=10 * tolerance)


@pytest.mark.parametrize("shape", [(500, 9), (20, 60), (3000, 150)])
@pytest.mark.parametrize("count", [1, 6, 0.9])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
@pytest.mark.parametrize("whiten", [False, True])
def test_pca(shape, count, dtype, tolerance, whiten):
    X = fading(*shape).astype(dtype)
    found, expected = (
        PCA(count, whiten=whiten).fit(X),
        theirs.PCA(count, whiten=whiten, svd_solver="full").fit(X.astype(float)),
    )
    assert_same(found, expected, [*SPECTRUM, "mean_", "noise_variance_", "n_components_"], X, tolerance)
    places = found.transform(X)
    assert places.dtype == found.components_.dtype == dtype
    assert_allclose(found.inverse_transform(places), expected.inverse_transform(places), atol=10 * tolerance)
    if not whiten:
        assert_allclose(found.score_samples(X), expected.score_samples(X), rtol=100 * tolerance, atol=100 * tolerance)
        assert_allclose(found.get_covariance() @ found.get_precision(), np.eye(shape[1]), atol=1000 * tolerance)


def test_minkas_rank():
    X = fading(400, 12, 0.5) + 0.05 * np.random.default_rng(1).standard_normal((400, 12))
    assert 1 < PCA("mle").fit(X).n_components_ == theirs.PCA("mle").fit(X).n_components_ < 11


def test_a_matrix_that_is_large_both_ways():
    X = fading(1200, 1100)
    assert_same(PCA(4, random_state=0).fit(X), theirs.PCA(4, svd_solver="arpack").fit(X), SPECTRUM, X, 1e-7)


@pytest.mark.parametrize("shape", [(400, 6), (9, 40)])
def test_small_components_and_offsets_keep_their_digits(shape):
    X = fading(*shape, rate=0.03 if shape[0] > 9 else 0.1)
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:6]
    assert_allclose(PCA().fit(X).singular_values_[:6], expected, rtol=1e-6)
    assert_allclose(PCA(2).fit_transform(X + 1e9), PCA(2).fit_transform(X), atol=1e-5)


@pytest.mark.parametrize(
    "X", [np.ones((9, 4)), np.ones((3, 8)), sp.csr_array((600, 900))], ids=["tall", "wide", "sparse"]
)
def test_constant_rows(X):
    assert_allclose(PCA(2, whiten=True).fit_transform(X), 0)


@pytest.mark.parametrize(
    "X",
    [documents(700, 2000)[0], sp.csr_array(blobs(900, 20).clip(0)), blobs(90, 200)],
    ids=["text", "narrow", "dense"],
)
def test_sparse_and_uncentred(X):
    assert_same(PCA(3, random_state=0).fit(X), theirs.PCA(3, svd_solver="arpack").fit(X), SPECTRUM, X, 1e-7)
    expected = theirs.TruncatedSVD(3, algorithm="arpack").fit(X)
    assert_same(TruncatedSVD(3, algorithm="arpack").fit(X), expected, SPECTRUM, X, 1e-7)
    assert_allclose(TruncatedSVD(3, random_state=0).fit(X).singular_values_, expected.singular_values_, rtol=0.01)


def test_our_pca_freezes():
    X = fading(100, 6)
    model = make_pipeline(PCA(3, whiten=True), Ridge()).fit(X, X[:, 0])
    assert_allclose(freeze(model).predict(X), model.predict(X))


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "cosine", "precomputed", RBF(2.0), np.dot], ids=str)
@pytest.mark.parametrize("rows", [50, 250])
def test_kernel_pca(kernel, rows):
    X, new = blobs(rows), blobs(20, seed=1)
    X, new = (X @ X.T, new @ X.T) if kernel == "precomputed" else (X, new)
    reference = {"kernel": "rbf", "gamma": 1 / 8} if isinstance(kernel, RBF) else {"kernel": kernel}
    found, expected = KernelPCA(3, kernel=kernel), theirs.KernelPCA(3, eigen_solver="dense", **reference)
    assert_allclose(found.fit_transform(X), expected.fit_transform(X), atol=1e-7)
    assert_same(found, expected, ["eigenvalues_", "eigenvectors_"], new, 1e-8)


def test_the_way_back_from_kernel_components():
    X, kinds = blobs(80), (KernelPCA, theirs.KernelPCA)
    models = [kind(4, kernel="rbf", fit_inverse_transform=True, alpha=0.1).fit(X) for kind in kinds]
    assert_allclose(*(model.inverse_transform(model.transform(X)) for model in models), atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_offset_changes_no_kernel_component(kernel):
    X = blobs(80)
    assert_allclose(*(KernelPCA(3, kernel=kernel).fit(each).transform(each) for each in (X + 1e9, X)), atol=1e-5)


def test_an_offset_hides_no_singular_value():
    X = blobs(300_000, 4) + 1e9
    assert_allclose(TruncatedSVD(3).fit(X).singular_values_, np.linalg.svd(X, compute_uv=False)[:3], rtol=1e-5)


def test_rounding_is_no_kernel_component():
    assert len(KernelPCA(kernel="cosine").fit(blobs(150).astype(np.float32)).eigenvalues_) == 5


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("features", [75, 192, 401])
def test_many_float32_rows_are_multiplied_without_losing_an_offset(cpu_level, features, order):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.standard_normal((4100, features)) * 0.8 ** np.arange(features) + 300, np.float32, order=order)
    ours, exact = PCA(4, svd_solver="covariance_eigh").fit(X), np.linalg.eigh(np.cov(X.astype(np.float64).T))
    np.testing.assert_allclose(ours.explained_variance_, exact.eigenvalues[:-5:-1], rtol=1e-5)
    np.testing.assert_allclose(abs(ours.components_), abs(exact.eigenvectors.T[:-5:-1]), atol=1e-4)
    alone = PCA(4, svd_solver="covariance_eigh", n_jobs=1).fit(X)
    np.testing.assert_array_equal(alone.components_, ours.components_)


def test_a_sparse_column_far_from_zero_keeps_its_variance():
    X = sp.random(300, 40, 0.2, random_state=0).toarray()
    shifted = sp.csr_array(X + 1e9 * (np.arange(40) == 3))
    ours, dense = TruncatedSVD(2).fit(shifted), shifted.toarray()
    total = ours.explained_variance_ / ours.explained_variance_ratio_
    np.testing.assert_allclose(total, dense.var(axis=0).sum(), rtol=1e-6)


@pytest.mark.parametrize("solver", ["full", "covariance_eigh"])
def test_exact_solvers_do_not_approximate_sparse_rows(solver):
    X = sp.random_array((300, 250), density=0.01, format="csr", rng=0)
    found, expected = PCA(1, svd_solver=solver).fit(X), theirs.PCA(1, svd_solver="full").fit(X.toarray())
    assert_allclose(found.components_, expected.components_, atol=1e-10)


@pytest.mark.parametrize("count", [1, 3])
def test_a_row_too_far_off_to_square_has_no_density(count):
    model = PCA(count).fit(np.random.default_rng(0).random((20, 3)))
    assert (model.score_samples([[1e300, 0, 0], [1e308, -1e308, 0]]) == -np.inf).all()
