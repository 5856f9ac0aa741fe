"""Every estimator serves many threads at once, and works in a forked child."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from zoo import CASES, assert_same_predictions, fitted, forms, predictions, quietly_fitted, seeded_clone

from fastml import ops


@pytest.mark.parametrize("name", CASES)
def test_one_fresh_model_serves_many_threads(name):
    X = fitted(name)[1]
    for model in forms(name).values():
        with ThreadPoolExecutor(8) as pool:
            for found in pool.map(predictions, [pickle.loads(pickle.dumps(model))] * 8, [X] * 8):
                assert_same_predictions(found, predictions(model, X), tolerance=0)


def fit_and_predict(name):
    model, X, y = CASES[name]
    ops.matmul(np.ones((300, 300)), np.ones((300, 300)))  # starts the threads
    return predictions(quietly_fitted(seeded_clone(model), X, y), X[:20])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gives_the_parents_results():
    expected = list(map(fit_and_predict, CASES))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for pair in zip(pool.map_async(fit_and_predict, CASES).get(timeout=240), expected, strict=True):
            assert_same_predictions(*pair)
