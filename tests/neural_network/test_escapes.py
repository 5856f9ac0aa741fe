"""Restarts, pre-training, annealing and the genetic search."""

import numpy as np
import pytest
from network_reference import assert_same_bits
from numpy.testing import assert_allclose, assert_array_equal
from reference import interrupted, labelled, wavy
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from fastml.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(), (4, "logistic")])
@pytest.mark.parametrize(
    "options", [{}, {"selection": "roulette"}, {"selection": "rank"}, {"solver": "annealing"}], ids=str
)
def test_xor(options, shape, seed):
    assert MLPClassifier(*shape, random_state=seed, **{"solver": "genetic"} | options).fit(*XOR).score(*XOR) == 1


@pytest.mark.parametrize("solver", ["genetic", "annealing"])
def test_a_search_reports_its_error_and_can_be_finished(solver):
    (X, y), weights = wavy(), np.arange(300) % 3
    model = MLPRegressor(
        hidden_layer_sizes=(6, 3), activation="tanh", solver=solver, generations=60, random_state=0
    ).fit(X, y, weights)
    assert_allclose(model.loss_, np.average((model.predict(X) - y) ** 2, weights=weights) / 2)
    assert (np.diff(model.loss_curve_) <= 0).all()
    assert model.score(X, y) > 0.5
    assert_same_bits(model, clone(model).set_params(n_jobs=1).fit(X, y, weights))
    finished = clone(model).set_params(fine_tune="lbfgs").fit(X, y, weights)
    assert finished.search_curve_ == model.search_curve_
    assert finished.loss_ < 0.9 * model.loss_
    assert not hasattr(model, "partial_fit")


def test_each_operator_counts():
    X, y = labelled(classes=3)

    def curve(**options):
        return MLPClassifier(5, solver="genetic", max_iter=30, random_state=0, **options).fit(X, y).search_curve_

    assert np.ptp(curve(crossover_rate=0, mutation_rate=0)) == 0
    assert np.ptp(curve(mutation_rate=0)) > 0 < np.ptp(curve(crossover_rate=0))
    assert curve(population_size=200)[-1] < curve(population_size=4)[-1]


def test_restarts_keep_the_best():
    once, often = (
        [MLPClassifier(2, "tanh", solver="lbfgs", n_init=count, random_state=seed).fit(*XOR) for seed in range(10)]
        for count in (1, 12)
    )
    assert all(many.loss_ <= one.loss_ for one, many in zip(once, often, strict=True))
    assert min(model.score(*XOR) for model in once) < min(model.score(*XOR) for model in often) == 1
    stopped = [
        [
            MLPClassifier(3, early_stopping=True, n_init=count, random_state=seed)
            .fit(*labelled())
            .best_validation_score_
            for count in (1, 4)
        ]
        for seed in range(4)
    ]
    assert np.diff(stopped).min() >= 0 < np.diff(stopped).max()
    with pytest.warns(ConvergenceWarning) as heard:
        MLPClassifier(max_iter=2, n_init=3).fit(*XOR)
    assert len(heard) == 1


@pytest.mark.parametrize("pretraining", ["supervised", "autoencoder"])
def test_pretraining_starts_a_deep_network(pretraining):
    X, y = load_digits(return_X_y=True)
    model = MLPClassifier((32,) * 3, "logistic", learning_rate_init=0.01, max_iter=5, random_state=0)
    assert clone(model).set_params(pretraining=pretraining).fit(X / 16, y).loss_ < 0.8 * model.fit(X / 16, y).loss_


def test_limits():
    with pytest.raises(ValueError, match="dropout does not work with solver='genetic'"):
        MLPClassifier(solver="genetic", dropout=0.1).fit(*XOR)
    with pytest.raises(ValueError, match="NaN"):
        MLPClassifier(solver="annealing").fit([[np.nan], [1]], [0, 1])
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert_array_equal(MLPClassifier(solver="genetic", max_time=1e-9).fit(*XOR).n_iter_, 1)
    with interrupted():
        MLPClassifier(solver="annealing", max_iter=10**5, tol=0).fit(*labelled(3000))
