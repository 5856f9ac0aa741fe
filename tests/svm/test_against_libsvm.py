import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense, documents, dual_objectives, kernel_matrix, kkt_gap, labelled, outputs, wavy

import fastml.svm
from fastml.svm import SVC, SVR, NuSVR

MACHINES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"kernel": "sigmoid", "gamma": 0.01},  # small enough for the problem to be nearly convex
]


def data_for(name, classes=3, n=400):
    X, y = wavy(n) if "SVR" in name else labelled(n, classes=classes, noise=0.3)
    return (X + 1 if name == "OneClassSVM" else X), y


def fit_both(name, X, y, sample_weight=None, **parameters):
    if "SVC" in name:
        parameters["decision_function_shape"] = "ovo"
    return [getattr(module, name)(**parameters).fit(X, y, sample_weight) for module in (fastml.svm, sklearn.svm)]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("name", MACHINES)
def test_objective_and_predictions(name, kernel, cpu_level):
    X, y = data_for(name)
    ours, theirs = fit_both(name, X, y, tol=1e-6, **kernel)
    K = kernel_matrix(ours, X)
    assert kkt_gap(ours, K, y) <= 2e-6
    assert_allclose(ours.dual_objective_, dual_objectives(ours, K, y), rtol=1e-6)
    assert_allclose(ours.dual_objective_, dual_objectives(theirs, K, y), rtol=1e-3)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=5e-3)


@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("name", MACHINES)
def test_kkt_gap_at_the_default_tolerance(name, shrinking, cpu_level):
    X, y = data_for(name, classes=2, n=2500)
    model = getattr(fastml.svm, name)(shrinking=shrinking).fit(X, y)
    gap = kkt_gap(model, kernel_matrix(model, X), y)
    assert gap <= 2 * model.tol
    assert model.kkt_gap_ == pytest.approx(gap, abs=model.tol / 2)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", MACHINES)
def test_fitted_attributes(name, classes, sparse):
    X, y = data_for(name, classes, n=120)
    ours, theirs = fit_both(name, sp.csr_matrix(X) if sparse else X, y, tol=1e-8)
    for attribute in [each for each in dir(theirs) if each.endswith("_") and each[0] != "_"]:
        if attribute in ("probA_", "probB_") or not hasattr(theirs, attribute):
            continue
        mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert type(mine) is type(expected), attribute
        assert np.shape(mine) == np.shape(expected), attribute
        if attribute != "n_iter_":
            assert_allclose(dense(mine), dense(expected), atol=2e-3, err_msg=attribute)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 4), ("SVR", 1)])
def test_linear_weights_and_margin(name, classes, sparse):
    X, y = data_for(name, classes)
    ours, theirs = fit_both(name, sp.csr_matrix(X) if sparse else X, y, kernel="linear", tol=1e-7)
    assert type(ours.coef_) is type(theirs.coef_)
    assert_allclose(dense(ours.coef_), dense(theirs.coef_), atol=1e-3)
    assert_allclose(ours.margin_, 2 / np.linalg.norm(dense(theirs.coef_), axis=1), rtol=1e-3)
    assert not hasattr(SVC().fit(*labelled()), "coef_")


@pytest.mark.parametrize("name", MACHINES)
def test_sample_weights(name):
    X, y = data_for(name)
    ours, theirs = fit_both(name, X, y, np.random.default_rng(0).uniform(0.1, 3, len(y)), gamma=0.2, tol=1e-6)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-3)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 2: 0.3}])
def test_class_weights(class_weight):
    X, y = data_for("SVC")
    ours, theirs = fit_both("SVC", X, y, class_weight=class_weight, tol=1e-6)
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-3)


@pytest.mark.parametrize("name", MACHINES)
def test_laplacian_and_precomputed(name):
    X, y = data_for(name)
    named = getattr(fastml.svm, name)(kernel="laplacian", tol=1e-6).fit(X, y)
    K = kernel_matrix(named, X)
    ours, theirs = fit_both(name, K, y, kernel="precomputed", tol=1e-6)
    named.decision_function_shape = "ovo"
    assert_allclose(outputs(ours, K[:50]), outputs(theirs, K[:50]), atol=1e-3)
    assert_allclose(outputs(named, X[:50]), outputs(theirs, K[:50]), atol=1e-3)


@pytest.mark.parametrize("parameters", [{}, {"gamma": 40.0}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1}])
def test_wide_sparse_rows(parameters, cpu_level):
    X, y = documents()
    ours, theirs = fit_both("SVC", X[:250], y[:250], tol=1e-5, **parameters)
    assert_allclose(outputs(ours, X[250:]), outputs(theirs, X[250:]), atol=1e-3)
    assert_allclose(outputs(ours, X[250:].toarray()), outputs(ours, X[250:]), atol=1e-12)


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_and_class_scores(break_ties, cpu_level):
    X, y = labelled(900, classes=9, noise=2)
    ours, theirs = (
        module.SVC(tol=1e-7, break_ties=break_ties).fit(X[:500], y[:500]) for module in (fastml.svm, sklearn.svm)
    )
    assert_allclose(ours.decision_function(X[500:]), theirs.decision_function(X[500:]), atol=1e-4)
    assert_array_equal(ours.predict(X[500:]), theirs.predict(X[500:]))


def test_labels_are_exact_on_the_boundary(cpu_level):
    """Single precision cannot tell these rows' sides, so they must be computed again."""
    X, y = labelled(600)
    model = SVC(C=10).fit(X, y)
    low, high = X[model.predict(X) == 0][:100], X[model.predict(X) == 1][:100]
    for _ in range(32):
        middle = (low + high) / 2
        positive = model.decision_function(middle)[:, None] > 0
        low, high = np.where(positive, low, middle), np.where(positive, middle, high)
    assert not model.predict(low).any()
    assert model.predict(high).all()


@pytest.mark.parametrize("machine", [SVR, NuSVR])
@pytest.mark.parametrize("targets", [2, 7])
def test_several_targets_equal_separate_fits(machine, targets):
    X, y = wavy()
    Y = np.column_stack([y * np.cos(j) + X[:, j % 4] for j in range(targets)])
    together = machine(tol=1e-6).fit(X, Y)
    apart = [machine(tol=1e-6).fit(X, column) for column in Y.T]
    assert_allclose(together.predict(X), np.column_stack([each.predict(X) for each in apart]), atol=1e-9)
    assert_allclose(together.dual_objective_, [each.dual_objective_ for each in apart])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_hard_margin(kernel):
    X, y = labelled(classes=3, noise=0)
    hard = SVC(C=np.inf, kernel=kernel, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    nearly = sklearn.svm.SVC(C=1e7, kernel=kernel, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    assert_allclose(hard.decision_function(X), nearly.decision_function(X), rtol=5e-3, atol=5e-2)
    assert_allclose(hard.dual_objective_, 2 / hard.margin_**2, rtol=1e-4)


def test_hard_margin_says_when_classes_do_not_separate():
    X, y = labelled()
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=np.inf, kernel="linear").fit(X, y)
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=np.inf).fit([[0], [1], [1], [2]], [0, 0, 1, 1])
