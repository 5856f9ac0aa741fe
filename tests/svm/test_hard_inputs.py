import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import documents, kernel_matrix, kkt_gap, labelled, outputs, wavy
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastml.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

MACHINES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def assert_right_or_loud(model, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            model.fit(X, y)
        except (ConvergenceWarning, ValueError) as complaint:
            message = str(complaint)
        else:
            assert kkt_gap(model, kernel_matrix(model, X), y) <= 2 * model.tol
            return
    assert "Scale the features" in message


@pytest.mark.parametrize("factor", [1e5, 1e9])
def test_one_column_far_larger_than_the_rest(factor):
    X, y = labelled(200)
    X[:, 0] *= factor
    assert_right_or_loud(SVC(kernel="linear"), X, y)


@pytest.mark.parametrize("degree", [10, 200])
def test_polynomial_that_overflows(degree):
    X, y = labelled(100)
    assert_right_or_loud(SVC(kernel="poly", degree=degree, gamma=1.0), X + 1e3, y)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("machine", MACHINES)
def test_shifted_features(machine, kernel):
    X, y = labelled()
    X = (X + 1e9) - 1e9
    plain, shifted = (outputs(machine(kernel=kernel, tol=1e-6).fit(X + by, y), X + by) for by in (0, 1e9))
    assert_allclose(shifted, plain, atol=1e-5)


def test_a_small_cluster_far_from_the_rest():
    X, y = labelled(2000)
    X[-20:] += 1e6
    model = SVC(gamma=0.3, C=10).fit(X, y)
    K = np.exp(-0.3 * ((X[:, None] - X) ** 2).sum(axis=2))
    assert kkt_gap(model, K, y) <= 2e-3
    assert_array_equal(model.predict(X), model.decision_function(X) > 0)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("C", "tol"), [(1e5, 1e-3), (1, 1e-6), (1e5, 1e-6)])
def test_large_c_and_tight_tolerance(C, tol, kernel):
    X, y = labelled(400, features=3, noise=1.5)
    model = SVC(C=C, tol=tol, kernel=kernel).fit(X, y)
    assert kkt_gap(model, kernel_matrix(model, X), y) <= 2 * tol


def test_many_duplicate_rows():
    X, y = labelled(3000, features=3, noise=1)
    X = np.sign(X).astype(np.float32) * np.float32(1.1)
    model = SVC(C=30).fit(X, y)
    assert kkt_gap(model, kernel_matrix(model, X.astype(float)), y) <= 2e-3


@pytest.mark.parametrize("machine", MACHINES)
def test_rows_of_weight_zero(machine):
    X, y = labelled()
    model = machine().fit(X, y, sample_weight=np.arange(len(y)) >= 30)
    assert_array_equal(model.support_, machine().fit(X[30:], y[30:]).support_ + 30)
    assert_array_equal(model.support_vectors_, X[model.support_])


def test_a_class_of_weight_zero_is_dropped():
    X, y = labelled(classes=3)
    assert SVC().fit(X, y, sample_weight=y != 1).classes_.tolist() == [0, 2]


@pytest.mark.parametrize("model", [*(machine() for machine in MACHINES), SVC(class_weight="balanced")], ids=repr)
def test_whole_weights_equal_repeated_rows(model):
    X, y = labelled(classes=3)
    counts = np.where(X[:, 0] > 1, 5, np.arange(len(y)) % 3)
    weighted = clone(model).set_params(tol=1e-8).fit(X, y, sample_weight=counts)
    repeated = clone(weighted).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-5)


@pytest.mark.parametrize("wide", [False, True])
def test_untidy_csr(wide):
    X, y = documents() if wide else labelled()
    tidy = sp.csr_array(X)
    backwards = np.concatenate(
        [np.arange(end - 1, start - 1, -1) for start, end in zip(tidy.indptr, tidy.indptr[1:], strict=False)]
    )
    untidy = tidy.copy()
    untidy.data, untidy.indices = tidy.data[backwards].repeat(2) / 2, tidy.indices[backwards].repeat(2).astype(np.int64)
    untidy.indptr = 2 * tidy.indptr.astype(np.int64)
    arrays = [untidy.data, untidy.indices, untidy.indptr]
    copies = [array.copy() for array in arrays]
    for array in arrays:
        array.flags.writeable = False

    expected = SVC(tol=1e-7).fit(tidy.toarray(), y).decision_function(tidy.toarray())
    assert_allclose(SVC(tol=1e-7).fit(untidy, y).decision_function(untidy), expected, atol=1e-5)
    for now, before in zip([untidy.data, untidy.indices, untidy.indptr], copies, strict=True):
        assert_array_equal(now, before)


def test_damaged_csr():
    X, y = documents()
    X.indices[5] = X.shape[1]
    with pytest.raises(ValueError, match="damaged"):
        SVC().fit(X, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_tube_that_holds_every_row(kernel, container):
    X, y = wavy()
    model = pickle.loads(pickle.dumps(SVR(epsilon=100, kernel=kernel).fit(container(X), y)))
    assert model.support_vectors_.shape == (0, 4)
    assert_allclose(model.predict(X), (y.min() + y.max()) / 2)


@pytest.mark.parametrize("shift", [0, 1e9])
def test_constant_features_and_shifted_targets(shift):
    X, y = wavy()
    assert_allclose(SVR().fit(X, y + shift).predict(X) - shift, SVR().fit(X, y).predict(X), atol=5e-3)
    assert_allclose(SVR(epsilon=0).fit(np.ones((5, 2)), np.arange(5) + shift).predict([[1, 1]]), 2 + shift)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian", "precomputed"])
def test_input_that_is_not_finite(kernel, poison):
    X, y = labelled(40, features=40)
    model = SVC(kernel=kernel).fit(X @ X.T, y)
    X[33, 7] = poison
    for call in (model.predict, model.decision_function, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="NaN or infinity"):
            call(X)


def test_huge_values():
    X, y = labelled()
    assert_array_equal(SVC().fit(X * 1e100, y).predict(X * 1e100), SVC().fit(X, y).predict(X))
    assert SVC().fit(X, y).predict(np.full((1, 6), 1e50)).shape == (1,)
    with pytest.raises(ValueError, match="overflowed"):
        SVC().fit(X * 1e300, y)


def test_nu_that_is_too_large_or_too_small():
    X, y = labelled(noise=3)
    with pytest.raises(ValueError, match=r"nu is infeasible.* at most 0\.2\b"):
        NuSVC(nu=0.5).fit(X, np.arange(300) < 30)
    with pytest.warns(ConvergenceWarning, match="Raise nu"):
        NuSVC(nu=0.05, kernel="linear").fit(X, y)


def test_max_iter_warns_with_the_gap():
    with pytest.warns(ConvergenceWarning, match=r"max_iter=5\) with a KKT gap of") as caught:
        model = SVC(max_iter=5).fit(*labelled())
    assert (model.fit_status_, model.n_iter_.tolist()) == (1, [5])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_nu_machine_that_starts_with_no_margin(kernel):
    X = [[0], [0], [1], [0], [0]]
    with pytest.warns(ConvergenceWarning, match="no margin"):
        model = NuSVC(kernel=kernel, nu=0.05).fit(X, [0, 1, 0, 1, 0])
    assert abs(model.decision_function(X)).max() < 1


@pytest.mark.parametrize("max_time", [None, 1e6])
def test_a_tolerance_below_rounding_ends(max_time):
    X, y = labelled(60)
    with pytest.warns(ConvergenceWarning, match="stopped making progress"):
        SVC(tol=1e-300, max_time=max_time).fit(X, y)


@pytest.mark.parametrize("C", [1, 30, 100, 300])
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_float32_rows_get_outputs_within_the_stated_rounding(machine, C, cpu_level):
    X, y = labelled(700, features=2, noise=10)
    X = X.astype(np.float32)
    model = machine(C=C).fit(X, y)
    assert_allclose(outputs(model, X), outputs(model, X.astype(np.float64)), rtol=0, atol=1e-3)
