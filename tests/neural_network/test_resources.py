"""Threads, memory, time limits and interrupts."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from network_reference import assert_same_bits
from numpy.testing import assert_array_equal
from reference import added_megabytes, documents, interrupted, labelled, printed_by
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastml.neural_network import MLPClassifier

REPEATABLE = {
    "narrow": (MLPClassifier(dropout=0.1), lambda: labelled(20_000, features=16, classes=7)),
    "wide": (MLPClassifier((300, 200, 20), dropout=0.1), lambda: labelled(2000, features=200)),
    "clipped": (MLPClassifier((300, 200), batch_size=900, max_grad_norm=0.1), lambda: labelled(2000, features=200)),
    "sparse": (MLPClassifier(70, early_stopping=True), lambda: documents(2000)),
    "lbfgs": (MLPClassifier(solver="lbfgs"), lambda: labelled(20_000, features=16)),
}


@pytest.mark.parametrize("name", REPEATABLE)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_threads_give_the_same_bits(name, dtype):
    model, load = REPEATABLE[name]
    X, y = load()
    X = X.astype(dtype)
    alone, *others = (clone(model).set_params(n_jobs=n, max_iter=2, random_state=0).fit(X, y) for n in (1, 2, 3, 7))
    for other in others:
        assert_same_bits(other, alone)
        assert_array_equal(other.predict_proba(X), alone.predict_proba(X))


def test_many_threads_predict_with_one_fresh_model():
    X, y = labelled(3000, features=50)
    model = MLPClassifier(max_iter=1).fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(pickle.loads(pickle.dumps(model)).predict_proba, [X] * 16):
            assert_array_equal(found, model.predict_proba(X))


@pytest.mark.parametrize("options", [{"batch_size": 1}, {"batch_size": "full"}, {"solver": "lbfgs"}], ids=str)
def test_an_interrupt_in_a_very_long_epoch_leaves_the_model_as_it_was(options):
    X, y = labelled(500_000)
    model = MLPClassifier((2000, 2000), max_iter=1, **options).fit(X[:4], [0, 1, 0, 1])
    before = model.predict_proba(X[:100])
    with interrupted():
        model.fit(X, y)
    assert_array_equal(model.predict_proba(X[:100]), before)


@pytest.mark.parametrize(("solver", "rows"), [("adam", 1_000_000), ("lbfgs", 2000)])
def test_max_time_gives_a_useful_model(solver, rows):
    X, y = labelled(rows, noise=1)
    model = MLPClassifier((300, 300), solver=solver, max_iter=10**6, tol=0, max_time=0.5, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(X, y)
    assert model.score(X[:2000], y[:2000]) > 0.65


@pytest.mark.parametrize(("dtype", "order"), [("float32", "C"), ("float16", "C"), ("float64", "F")])
def test_a_memory_map_is_never_copied(dtype, order, tmp_path):
    """The limit counts what the process allocates, and not the file."""
    code = f"""
    import resource, numpy as np
    from fastml.neural_network import MLPClassifier

    shape = (60_000, 8000 // np.dtype("{dtype}").itemsize // 4)
    np.memmap("{tmp_path}/X", "{dtype}", "w+", shape=shape)
    X, y = np.memmap("{tmp_path}/X", "{dtype}", "r", shape=shape, order="{order}"), np.arange(60_000) % 5 == 0
    model = MLPClassifier(8, max_iter=1, early_stopping=True, learning_rate_init=0.1, n_jobs=1).fit(X[:99], y[:99])
    used = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmData")) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (used + X.nbytes // 4,) * 2)
    print(model.fit(X, y, np.arange(60_000) > 0).score(X, y))
    """
    assert printed_by(code) == "0.8"


def test_a_full_batch_and_prediction_take_little_memory():
    set_up = "X = rng.standard_normal((200_000, 4)); y = X[:, 0] > 0"
    assert added_megabytes(set_up, "MLPClassifier((250, 250), batch_size='full', max_iter=1).fit(X, y).predict(X)") < 60


def test_a_network_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="smaller hidden_layer_sizes"):
        MLPClassifier((10**7, 10**7)).fit(*labelled())
