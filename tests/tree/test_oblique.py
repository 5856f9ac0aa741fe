import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import labelled
from sklearn.neighbors import KNeighborsClassifier

from fastml import freeze
from fastml.svm import SVC
from fastml.tree import DecisionTreeClassifier, ObliqueTreeClassifier, export_text


def test_one_test_parts_separable_classes_wherever_they_lie():
    X, y = labelled(noise=0)
    X = X * [1, 1e5, 1e-5, 1, 1, 1] + [1e9, 0, 0, 0, 0, 0]
    model = ObliqueTreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y)) == (2, 1)
    assert "* feature_5 <=" in export_text(model)


def test_it_beats_cart_on_slanting_borders():
    X, y = labelled(2000, classes=4, noise=0.1)
    oblique, upright = (kind().fit(X[:1000], y[:1000]) for kind in (ObliqueTreeClassifier, DecisionTreeClassifier))
    assert oblique.score(X[1000:], y[1000:]) > upright.score(X[1000:], y[1000:]) + 0.08
    assert_array_equal(
        np.bincount(oblique.apply(X[:1000]))[leaves := oblique.tree_.children_left < 0],
        oblique.tree_.n_node_samples[leaves],
    )


def test_any_classifier_can_be_the_test():
    X, _ = labelled(features=2)
    y = np.where(np.hypot(*X.T) < 1, "inner", "outer")
    model = ObliqueTreeClassifier(SVC(C=100), max_depth=1).fit(X, y)
    assert_array_equal(model.predict(X * 0.9), SVC(C=100).fit(X, y).predict(X * 0.9))
    assert "node_estimators_[0] = inner" in export_text(model)
    with pytest.raises(TypeError, match="can't be frozen"):
        freeze(model)


def test_a_node_estimators_error_comes_through():
    with pytest.raises(ValueError, match="n_neighbors"):
        ObliqueTreeClassifier(KNeighborsClassifier(500)).fit(*labelled())
    with pytest.raises(ValueError, match="takes no sample or class weights"):
        ObliqueTreeClassifier(KNeighborsClassifier(), class_weight="balanced").fit(*labelled())
