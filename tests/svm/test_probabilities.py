import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from fastml.svm import SVC, NuSVC


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("break_ties", [False, True])
@pytest.mark.parametrize("sizes", [(52, 8), (40, 12, 5, 2, 1)])
def test_the_most_probable_class_is_the_predicted_one(sizes, break_ties, dtype):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(len(sizes)), sizes)
    model = SVC(C=10, probability=True, break_ties=break_ties, random_state=0).fit(
        rng.standard_normal((60, 2)) + y[:, None] / 2, y
    )
    everywhere = rng.uniform(-4, 5, (20_000, 2)).astype(dtype)
    probabilities = model.predict_proba(everywhere)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(everywhere))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() > 0


@pytest.mark.parametrize("machine", [SVC, NuSVC])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_four_separable_rows(machine, kernel):
    model = machine(kernel=kernel, probability=True, random_state=0).fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    assert (np.diff(model.predict_proba(np.linspace(-1, 1, 9)[:, None])[:, 1]) > 0).all()


@pytest.mark.parametrize("classes", [2, 5])
def test_as_well_calibrated_as_scikit_learns_wrapper(classes):
    X, y = labelled(3000, classes=classes, noise=1)
    ours = SVC(probability=True, random_state=0).fit(X[:1000], y[:1000])
    theirs = CalibratedClassifierCV(SVC(), ensemble=False).fit(X[:1000], y[:1000])
    assert log_loss(y[1000:], ours.predict_proba(X[1000:])) < 1.03 * log_loss(y[1000:], theirs.predict_proba(X[1000:]))
    assert_array_equal(ours.dual_coef_, SVC().fit(X[:1000], y[:1000]).dual_coef_)
    assert_allclose(np.exp(ours.predict_log_proba(X)), ours.predict_proba(X))


def test_probabilities_must_be_asked_for_before_the_fit():
    model = SVC().fit(*labelled())
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=True"):
        model.set_params(probability=True).predict_proba([[0] * 6])


def test_weights_that_sum_to_one():
    X, y = labelled()
    plain = SVC(probability=True, random_state=0, tol=1e-6).fit(X, y)
    scaled = SVC(probability=True, random_state=0, tol=1e-6, C=len(y)).fit(X, y, np.full(len(y), 1 / len(y)))
    assert_allclose(scaled.predict_proba(X), plain.predict_proba(X), atol=1e-4)
