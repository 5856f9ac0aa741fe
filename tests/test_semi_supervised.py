"""Propagation against scikit-learn, and manifold regularisation against its plain models."""

import numpy as np
import pytest
import sklearn.semi_supervised
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, wavy
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_circles, make_moons
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from fastml.semi_supervised import LabelPropagation, LabelSpreading, LaplacianRidge, LaplacianSVC


def hidden(y, each):
    """With so many labels of each class left."""
    kept = np.concatenate([np.flatnonzero(y == label)[:each] for label in np.unique(y)])
    return np.where(np.isin(np.arange(len(y)), kept), y, -1)


@pytest.mark.parametrize("kind", [LabelPropagation, LabelSpreading])
@pytest.mark.parametrize("kernel", ["rbf", "knn", rbf_kernel])
def test_distributions_are_scikit_learns(kind, kernel):
    X, y = labelled(300, 3, classes=3)
    ours, theirs = (
        each(kernel, gamma=1, tol=1e-9, max_iter=5000).fit(X, hidden(y, 15))
        for each in (kind, getattr(sklearn.semi_supervised, kind.__name__))
    )
    assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-6)
    assert_array_equal(ours.transduction_, theirs.transduction_)
    assert_allclose(ours.predict_proba(X + 0.1), theirs.predict_proba(X + 0.1), atol=1e-6)


@pytest.mark.parametrize(
    "model", [LabelPropagation(), LabelSpreading(), LabelPropagation("knn", n_neighbors=3)], ids=repr
)
def test_a_component_with_no_label_takes_the_nearest(model):
    X = (np.array([0, 100, 150])[:, None] + [0, 0.1, 0.2]).reshape(-1, 1)
    model.fit(X, np.array(["near", -1, -1, "far", -1, -1, -1, -1, -1], object))
    assert model.transduction_.tolist() == ["near"] * 3 + ["far"] * 6
    assert_allclose(model.predict_proba([[-1e4], [150], [1e4]]), [[0, 1], [1, 0], [1, 0]])


@pytest.mark.parametrize("model", [LabelPropagation(), LabelSpreading("knn"), LaplacianSVC()], ids=repr)
def test_an_offset_changes_no_label(model):
    X, y = make_moons(200, noise=0.05, random_state=0)
    assert_array_equal(*(model.fit(each, hidden(y, 10)).predict(each) for each in (X + 1e9, X)))


def test_a_hundred_thousand_rows():
    X, y = make_moons(100_000, noise=0.08, random_state=0)
    assert np.mean(LabelSpreading("knn").fit(X, hidden(y, 500)).transduction_ == y) > 0.99


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("rows", "noise"), [(200, 0.05), (400, 0.08), (700, 0.1)])
def test_one_label_each_separates_two_moons(seed, rows, noise):
    X, y = make_moons(rows, noise=noise, random_state=seed)
    model = LaplacianSVC().fit(X, hidden(y, 1))
    assert model.score(*make_moons(500, noise=noise, random_state=99)) > 0.98
    assert_array_equal(model.transduction_, model.predict(X))


def test_three_rings():
    X, y = make_circles(400, noise=0.03, factor=0.6, random_state=0)
    X, y = np.vstack([X, 0.3 * X[y == 1]]), np.append(y, [2] * 200)
    assert LaplacianSVC().fit(X, hidden(y, 1)).score(X, y) > 0.99


def test_with_no_graph_they_are_the_plain_models():
    X, y = labelled(200)
    known = hidden(y, 30) >= 0
    found = LaplacianSVC(graph_weight=0, gamma=0.2).fit(X, hidden(y, 30)).decision_function(X)
    assert_allclose(found, SVC(C=10, gamma=0.2).fit(X[known], y[known]).decision_function(X), atol=0.01)
    X, y = wavy(200)
    model = LaplacianRidge(graph_weight=0, gamma=0.2).fit(X, np.where(known, y, np.nan))
    kernel = rbf_kernel(X, X[known], gamma=0.2) + 1e6  # which leaves the intercept all but free
    assert_allclose(model.predict(X), kernel @ np.linalg.solve(kernel[known] + 0.01 * np.eye(60), y[known]), atol=1e-3)


def test_regression_follows_a_spiral():
    turn = np.sqrt(np.linspace(9, 160, 600))
    X = turn[:, None] * np.column_stack([np.cos(turn), np.sin(turn)]) + 0.1 * np.random.default_rng(0).standard_normal(
        (600, 2)
    )
    y = np.where(np.isin(np.arange(600), [0, 200, 400, 599]), turn, np.nan)
    assert LaplacianRidge().fit(X, y).score(X, turn) > 0.9 > LaplacianRidge(graph_weight=0).fit(X, y).score(X, turn)


@pytest.mark.parametrize("model", [LabelPropagation(), LaplacianSVC(), LaplacianRidge()], ids=repr)
def test_no_label_at_all(model):
    with pytest.raises(ValueError, match="to learn from"):
        model.fit(np.eye(3), [np.nan if isinstance(model, LaplacianRidge) else -1] * 3)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
@pytest.mark.parametrize("each", [15, 1000])
def test_classes_that_touch_stay_apart(load, each):
    X, y = load(return_X_y=True)
    assert LaplacianSVC().fit(scale(X), hidden(y, each)).score(scale(X), y) > 0.88


@pytest.mark.parametrize("copies", [6, 12])
def test_copies_of_rows_change_no_label(copies):
    X, y = make_moons(100, noise=0.05, random_state=0)
    assert LaplacianSVC().fit(X.repeat(copies, 0), hidden(y, 3).repeat(copies)).score(X, y) == 1


def test_an_offset_changes_no_linear_model():
    X, y = wavy(200)
    y[50:] = np.nan
    assert_allclose(*(LaplacianRidge(kernel="linear").fit(each, y).predict(each) for each in (X + 1e3, X)), atol=0.01)


def test_scores_skip_rows_with_no_label():
    X, y = labelled(200)
    model, known = LaplacianSVC().fit(X, hidden(y, 5)), hidden(y, 40) >= 0
    assert model.score(X, hidden(y, 40)) == np.mean(model.predict(X[known]) == y[known])
    model = LaplacianRidge().fit(X[::2], y[::2])
    assert model.score(X, np.where(known, y, np.nan)) == pytest.approx(r2_score(y[known], model.predict(X[known])))


@pytest.mark.parametrize("weights", [np.full((3, 3), np.nan), np.ones((3, 2))])
def test_a_kernel_that_gives_no_graph_is_refused(weights):
    with pytest.raises(ValueError, match="finite weight for each pair"):
        LabelSpreading(lambda X, Y: weights).fit(np.eye(3), [0, 1, -1])
