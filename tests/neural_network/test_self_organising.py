"""Maps, adaptive resonance and Hopfield's memory, against plain loops."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, interrupted
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fastml.neural_network import ART, ART1, FuzzyART, HopfieldNetwork, SelfOrganizingMap

SQUARE = np.random.default_rng(0).random((2000, 2))


@pytest.mark.parametrize("algorithm", ["online", "batch"])
@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize(("init", "seed"), [("pca", 0), ("random", 1), ("random", 2)])
def test_a_square_unfolds_without_a_twist(algorithm, topology, init, seed):
    som = SelfOrganizingMap((9, 11), algorithm=algorithm, topology=topology, init=init, random_state=seed).fit(SQUARE)
    grid = som.cluster_centers_.reshape(9, 11, 2)
    across, down = grid[:-1, 1:] - grid[:-1, :-1], grid[1:, :-1] - grid[:-1, :-1]
    assert abs(np.sign(across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]).mean()) == 1
    assert som.quantization_error(SQUARE) < 0.045
    assert som.topographic_error(SQUARE) < 0.06


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (9, 8)])
def test_online_steps_are_kohonens(shape):
    start, row = blobs(shape[0] * shape[1]), blobs(1, seed=1)
    som = SelfOrganizingMap(shape, 5, topology="hexagonal", init=start, radius=2, final_radius=0).fit(row)
    for done in np.linspace(0, 1, 5):
        squares = ((som.positions_ - som.positions_[cdist(row, start).argmin()]) ** 2).sum(axis=1, keepdims=True)
        start = start + (0.5 - 0.49 * done) * np.exp(-squares / (2 * max(2 * (1 - done) ** 3, 0.01) ** 2)) * (
            row - start
        )
    assert_allclose(som.cluster_centers_, start, atol=1e-3)


def test_the_winner_alone_in_batches_is_k_means():
    X = blobs()
    som = SelfOrganizingMap((2, 2), 4, algorithm="batch", radius=0, init=X[:4]).fit(X)
    assert_allclose(som.cluster_centers_, KMeans(4, init=X[:4], max_iter=4, tol=0).fit(X).cluster_centers_)


@pytest.mark.parametrize(("topology", "most"), [("rectangular", 8), ("hexagonal", 6)])
@pytest.mark.parametrize("shape", [(4, 5), (6, 1), (3, 2)])
def test_a_maps_measures(shape, topology, most):
    X = blobs()
    som = SelfOrganizingMap(shape, topology=topology, random_state=0).fit(X)
    distances, centres = cdist(X, som.cluster_centers_), som.cluster_centers_
    touch = (cdist(som.positions_, som.positions_) < 1.5) & ~np.eye(len(centres), dtype=bool)
    assert shape != (4, 5) or touch.sum(axis=1).max() == most
    assert_allclose(som.transform(X), distances)
    assert_array_equal([som.predict(X), som.labels_], [distances.argmin(axis=1)] * 2)
    assert_allclose(som.quantization_error(X), distances.min(axis=1).mean())
    assert_allclose(som.topographic_error(X), 1 - touch[*distances.argsort()[:, :2].T].mean())
    assert_allclose(som.u_matrix_.ravel(), cdist(centres, centres).mean(axis=1, where=touch))


@pytest.mark.parametrize(
    "model",
    [SelfOrganizingMap((3, 3), 3, random_state=0), SelfOrganizingMap((3, 3), algorithm="batch"), ART(), FuzzyART()],
)
@pytest.mark.parametrize(("factor", "offset"), [(1, 1e9), (1e-60, -1e-58), (1e60, 0)])
def test_units_change_no_label(model, factor, offset):
    assert_array_equal(clone(model).fit_predict(blobs() * factor + offset), clone(model).fit_predict(blobs()))


def test_a_maps_limits():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        SelfOrganizingMap(max_iter=10**6, max_time=0.01).fit(SQUARE)
    with interrupted():
        SelfOrganizingMap(max_iter=10**6).fit(SQUARE)


def search_and_reset(rows, vigilance, rate):
    prototypes, labels = [], []
    for row in rows:
        overlaps = [np.minimum(row, each).sum() for each in prototypes]
        order = sorted(range(len(prototypes)), key=lambda j: -overlaps[j] / (0.001 + prototypes[j].sum()))
        labels.append(label := next((j for j in order if overlaps[j] >= vigilance * row.sum()), len(prototypes)))
        prototypes += [row] * (label == len(prototypes))
        prototypes[label] = rate * np.minimum(row, prototypes[label]) + (1 - rate) * prototypes[label]
    return prototypes, labels


@pytest.mark.usefixtures("cpu_level")
def test_resonance_is_the_textbooks():
    rng = np.random.default_rng(0)
    bits, shares = 1.0 * (rng.random((300, 23)) < 0.5), rng.random((300, 5))
    for model, X, rows in (
        (ART1(0.65), bits, bits),
        (FuzzyART(0.85, learning_rate=0.7), shares, np.c_[shares, 1 - shares]),
    ):
        prototypes, labels = search_and_reset(rows, model.vigilance, getattr(model, "learning_rate", 1))
        assert_array_equal(model.partial_fit(X).labels_, labels)
        assert_allclose(model.weights_, prototypes)
        assert len(prototypes) > 64


def test_art_keeps_each_centre_at_its_rows_mean():
    X = blobs()
    model = ART(0.7, scale=10).partial_fit(X)
    assert_allclose(model.cluster_centers_, pd.DataFrame(X).groupby(model.labels_).mean())
    distances = cdist(X * 1.3, model.cluster_centers_)
    assert_array_equal(model.predict(X * 1.3), distances.argmin(axis=1))
    assert_array_equal(model.predict(X * 1.3, mark_novel=True) < 0, distances.min(axis=1) > 3)


@pytest.mark.parametrize("kind", [ART1, FuzzyART, ART])
def test_vigilance_gives_finer_categories_and_new_rows_keep_the_old(kind):
    X = blobs(200, 12) > 0 if kind is ART1 else blobs(200, 12)
    counts = [kind(vigilance).fit(X).n_clusters_ for vigilance in (0.2, 0.6, 0.9, 1)]
    assert counts[0] < counts[1] < counts[2] <= counts[3] == len(np.unique(X, axis=0))
    width = np.zeros((200, 12))
    old, new = (np.c_[X, width], np.c_[width, X]) if kind is ART1 else (X, X + 30)
    model = kind(0.6).fit(old)
    labels, count = model.labels_, model.n_clusters_
    assert model.partial_fit(new).n_clusters_ > count
    assert_array_equal(model.predict(old), labels)


def test_art1s_odd_rows():
    assert_array_equal(ART1().fit_predict([[1, 1], [0, 0], [1, 1], [0, 0]]), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="only 0 and 1"):
        ART1().fit([[0.5, 1]])


def noisy_patterns(count=30, units=400):
    rng = np.random.default_rng(0)
    patterns = rng.choice([-1, 1], (count, units))
    return patterns, patterns * rng.permuted(np.tile(np.where(np.arange(units) % 10, 1, -1), (count, 1)), axis=1)


@pytest.mark.parametrize(
    "form", [np.asarray, lambda s: s > 0, lambda s: (s + 1.0) / 2, lambda s: s.reshape(-1, 20, 20), np.ndarray.tolist]
)
def test_hopfield_recalls_in_the_form_it_is_given(form):
    patterns, noisy = noisy_patterns()
    memory = HopfieldNetwork().fit(form(patterns))
    assert_array_equal(memory.recall(form(noisy)), form(patterns), strict=True)
    assert_array_equal(memory.recall(form(noisy)[3]), form(patterns)[3])
    assert_allclose(memory.energy(form(noisy)), -np.einsum("ni,ij,nj->n", noisy, memory.weights_, noisy) / 2)


def test_hebbs_rule_and_unknown_units():
    patterns, noisy = noisy_patterns(12)
    memory = HopfieldNetwork("hebb").fit(patterns)
    assert_allclose(memory.weights_, (patterns.T @ patterns - 12 * np.eye(400)) / 400, atol=1e-15)
    assert_array_equal([memory.recall(noisy), memory.recall(patterns * (np.arange(400) < 200))], [patterns] * 2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_energy_never_rises():
    rng = np.random.default_rng(0)
    network, states = (
        HopfieldNetwork.from_weights(rng.standard_normal((60, 60)), rng.standard_normal(60), max_iter=1),
        rng.choice([-1, 1], (40, 60)),
    )
    energies = [network.energy(states := network.recall(states)) for _ in range(25)]
    assert (np.diff(energies, axis=0) <= 1e-12).all()
    flipped = states[0] * (1 - 2 * np.eye(60))
    assert energies[0][0] > energies[-1][0] < network.energy(flipped).min()


@pytest.mark.parametrize(("states", "values"), [("bipolar", (-1, 1)), ("binary", (0, 1))])
def test_a_users_energy_is_minimised(states, values):
    rng, every = np.random.default_rng(0), np.array(list(product(values, repeat=13)))
    weights, biases = rng.standard_normal((13, 13)), rng.standard_normal(13)
    energies = -np.einsum("ni,ij,nj->n", every, weights, every) / 2 - every @ biases
    network = HopfieldNetwork.from_weights(weights, biases, states=states)
    state, energy = network.minimize()
    assert_allclose([energy, *network.energy(every)], [energies.min(), *energies], atol=1e-12)
    assert_array_equal(state, every[energies.argmin()])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: HopfieldNetwork().fit([[0, 2]]), "only 1 and -1"),
        (lambda: HopfieldNetwork().fit([[0, np.nan]]), "NaN"),
        (
            lambda: (
                HopfieldNetwork().fit(pd.DataFrame({"a": [1], "b": [0]})).energy(pd.DataFrame({"b": [0], "a": [1]}))
            ),
            "order",
        ),
        (lambda: HopfieldNetwork().fit([[0, 1, -1]]), "both -1 and 0"),
        (lambda: HopfieldNetwork().fit([[1, 1], [1, -1]]), "span all"),
        (lambda: HopfieldNetwork().fit([[1, 0, 1]]).recall([1, 0]), "has 3 units"),
        (lambda: HopfieldNetwork.from_weights(np.ones((2, 3))), "square"),
    ],
)
def test_hopfields_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
