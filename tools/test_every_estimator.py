"""Every estimator of an installed build fits the model that the checkout's own build does.

Run as a script, by the checkout's build, it writes down what to expect.
"""

import pickle
from pathlib import Path

import pytest
from zoo import CASES, assert_same_predictions, fitted, predictions, quietly_fitted, seeded_clone

EXPECTED = Path(__file__).parent.parent / "build" / "predictions.pickle"


def fit_and_predict(name):
    model, X, y = CASES[name]
    return predictions(quietly_fitted(seeded_clone(model), X, y), fitted(name)[1])


@pytest.mark.parametrize("name", CASES)
def test_a_fit_agrees_with_the_checkouts(name):
    # The gradient of a bias before BatchNorm is all rounding, which Adam makes into whole steps.
    tolerance = 3e-2 if name == "cnn" else 5e-3
    assert_same_predictions(fit_and_predict(name), pickle.loads(EXPECTED.read_bytes())[name], tolerance)


if __name__ == "__main__":
    EXPECTED.write_bytes(pickle.dumps({name: fit_and_predict(name) for name in CASES}))
