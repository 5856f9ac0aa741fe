"""The benchmarks' own machinery, checked with scikit-learn on generated data."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import conv2d, datasets, suite
from benchmarks.contenders import CONTENDERS, FASTML, NotEnteredError
from benchmarks.contenders.chunks import in_fastest_chunks
from benchmarks.fma_limit import operations_per_row
from benchmarks.layers import Dense, MaxPool2D, ReLU, output_shape, pooling_first
from benchmarks.network import Network
from benchmarks.quality import LIKELIHOOD, METRICS
from benchmarks.race import report
from benchmarks.race.lap import Entry, Result
from benchmarks.race.launcher import LapFailedError, Launcher
from benchmarks.race.standings import Standings
from benchmarks.trial import TASKS, prepare
from benchmarks.unsupervised import JUDGES
from benchmarks.workload import Workload
from benchmarks.workloads import BY_NAME, MLP_CLASSIFIER, WORKLOADS, mlp, select
from fastml import neural_network

SCIKIT_LEARN = CONTENDERS["scikit-learn"]


def test_workloads_are_well_formed():
    assert len(BY_NAME) == len({workload.version for workload in WORKLOADS}) == len(WORKLOADS)
    for workload in WORKLOADS:
        assert workload.data in (datasets.generated.SOURCES if workload.group == "quick" else datasets.NAMES)
        assert workload.task in TASKS
        assert workload.metric in (*METRICS, *JUDGES, LIKELIHOOD)


def test_a_benchmarks_version_follows_its_workload():
    workload = BY_NAME["svm/fit-letter"]
    assert suite.svm_fit_letter.version == workload.version
    assert replace(workload, params={"C": 11}).version != workload.version
    # An object's default repr holds its address, which would give each process a version of its own.
    assert not any(" at 0x" in repr(each.params) for each in WORKLOADS)


def test_a_pattern_must_match():
    assert {workload.group for workload in select(["walk/"])} == {"walk"}
    with pytest.raises(ValueError, match="No workload matches"):
        select(["row/", "nothing"])


def test_a_missing_set_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv(datasets.public.CACHE_VARIABLE, str(tmp_path))
    monkeypatch.setattr(datasets.public, "FASHION_FOLDER", tmp_path)
    with pytest.raises(datasets.UnavailableDataError, match="apt-get install"):
        datasets.load("fashion")


@pytest.mark.parametrize("path", ["svm.Absent", "absent.SVC"])
def test_a_contender_without_the_estimator_is_not_entered(path):
    with pytest.raises(NotEnteredError):
        SCIKIT_LEARN.estimator_class(path)


@pytest.mark.parametrize(
    ("data", "estimator", "params"),
    [
        ("overlapping", "svm.SVC", {"kernel": "poly", "coef0": 1.0}),
        ("digits", "svm.SVC", {"C": 10}),
        ("text", "svm.SVC", {}),
        ("digits", "svm.NuSVC", {"nu": 0.3}),
        ("friedman", "svm.SVR", {"C": 3}),
        ("overlapping", "svm.OneClassSVM", {"nu": 0.2}),
    ],
)
@pytest.mark.parametrize("tol", [1e-1, 1e-4])
def test_the_kkt_gap_is_where_libsvm_stopped(data, estimator, params, tol):
    workload = Workload("test/gap", data, 300, estimator, params | {"tol": tol})
    trial = prepare(workload, SCIKIT_LEARN, workload.load("float64"))
    assert tol / 4 < trial.kkt_gap(trial.call()) < tol * 1.1


def test_only_results_of_good_quality_count():
    standings = Standings.of(
        {
            Entry("fastml", "float32"): Result(1.0, quality=0.9, kkt_gap=1e-3),
            Entry("fastml", "float64"): Result(0.1, quality=0.5, kkt_gap=1e-3),
            Entry("inaccurate", "float32"): Result(0.2, quality=0.8, kkt_gap=1e-3),
            Entry("stops-early", "float32"): Result(0.3, quality=0.9, kkt_gap=0.5),
            Entry("sound", "float64"): Result(3.0, quality=0.899, kkt_gap=2e-3),
            Entry("slow", "float64"): Result(9.0, quality=0.9),
        },
        BY_NAME["svm/fit-small"],
    )
    assert standings.ratio("float32") == 3.0
    assert standings.ratio("float64") is None
    assert "geometric mean 3.00x, worst 3.00x (svm/a)" in "".join(report.summary({"svm": {"svm/a": standings}}))


def test_networks_race_in_one_precision_and_may_differ_by_a_seed():
    results = {
        Entry("fastml", "float32"): Result(1.0, quality=0.81),
        Entry("fastml", "float64"): Result(2.0, quality=0.81),
        Entry("lucky", "float32"): Result(3.0, quality=0.85),
        Entry("lucky", "float64"): Result(8.0, quality=0.85),
        Entry("untrained", "float32"): Result(0.1, quality=0.7),
    }
    standings = Standings.of(results, BY_NAME["mlp/small-letter"])
    assert (standings.ratio("float32"), standings.ratio("float64")) == (3.0, 4.0)
    assert "  fastest peer: lucky float64, 8.00 s; 4.00x fastml float64" in report.verdict(standings)


@pytest.mark.parametrize(
    ("name", "n_values", "loss", "outputs"),
    [("mlp/small-letter", 26, "softmax", 26), ("mlp/small-letter", 2, "logistic", 1), ("mlp/regress", 9, "squared", 1)],
)
def test_a_frameworks_network_is_scikit_learns(name, n_values, loss, outputs):
    network = Network.of(*select([name]), np.arange(n_values))
    assert (network.layers, network.loss) == ((Dense(100), ReLU(), Dense(outputs)), loss)


def test_lenet_has_its_usual_shapes_in_either_order():
    layers = BY_NAME["cnn/lenet-fashion"].params["layers"]
    assert layers[1:3] == pooling_first(layers)[2:0:-1] == (ReLU(), MaxPool2D(2))
    shape = (28, 28, 1)
    for layer in layers[:6]:
        shape = output_shape(layer, shape)
    assert shape == (5, 5, 16)


def test_fastml_gets_each_relu_in_the_layer_before():
    assert FASTML.translate(BY_NAME["cnn/colour-batchnorm"].params["layers"])[2:6] == [
        neural_network.Conv2D(64, 3, stride=2, padding=1, activation="identity"),
        neural_network.BatchNorm(activation="relu"),
        neural_network.MaxPool2D(2),
        neural_network.Conv2D(64, 3, padding=1, activation="identity"),
    ]


def test_convolutional_networks_race_in_float32_and_may_differ_more():
    assert suite.quick_cnn_fit.params == ("float32",)
    qualities = {"lucky": 0.88, "unlucky": 0.80, "untrained": 0.1}
    results = {Entry(name, "float32"): Result(1.0, quality) for name, quality in qualities.items()}
    standings = Standings.of(results, BY_NAME["cnn/lenet-fashion"])
    assert standings.clearly_worse == {Entry("untrained", "float32")}


def test_chunks_cover_every_image_in_order():
    images = np.arange(1001)
    np.testing.assert_array_equal(in_fastest_chunks(np.negative, images)(images), -images)


def test_a_convolution_is_compared_in_pytorchs_order_of_axes():
    x, weights, _ = conv2d.ODD[0].arrays()
    assert conv2d.relative_error("output", x, x.transpose(0, 3, 1, 2)) == 0
    assert conv2d.relative_error("weight gradient", 2 * weights, weights.transpose(3, 2, 0, 1)) == 1
    assert conv2d.relative_error("output", x, x) == np.inf


@pytest.mark.filterwarnings("error")
def test_a_network_runs_every_epoch_without_a_warning():
    # With this `tol`, no epoch counts as an improvement.
    workload = Workload("test/epochs", "digits", 100, MLP_CLASSIFIER, mlp((8,), 32, epochs=15) | {"tol": 1e9})
    trial = prepare(workload, SCIKIT_LEARN, workload.load("float32"))
    assert trial.iterations(trial.call()) == 15


def test_a_clearly_lower_likelihood_is_no_rival():
    likelihoods = {"best": -1000.0, "close": -1000.1, "stops-early": -1002.0}
    results = {Entry(name, "float64"): Result(1.0, quality) for name, quality in likelihoods.items()}
    assert Standings.of(results, BY_NAME["gp/fit-small"]).clearly_worse == {Entry("stops-early", "float64")}


@pytest.mark.parametrize("name", ["gp/fit-small", "gp/classify-fit", "gp/classify-multi"])
def test_the_reference_likelihood_is_at_the_fitted_hyperparameters(name):
    workload = replace(BY_NAME[name], n_train=60)
    trial = prepare(workload, SCIKIT_LEARN, workload.load("float64"))
    model = trial.call()
    assert trial.quality(model) == pytest.approx(model.log_marginal_likelihood_value_)


@pytest.mark.parametrize("contender", [FASTML, SCIKIT_LEARN], ids=["updates", "refits"])
def test_an_update_loop_ends_with_every_row(contender):
    workload = replace(BY_NAME["quick/gp-row"], n_train=105, task="update-loop")
    trial = prepare(workload, contender, workload.load("float64"))
    np.testing.assert_array_equal(trial.call().X_train_, trial.data.X_train)


def test_the_first_layer_has_no_input_gradient_to_count():
    assert operations_per_row((5, 3, 2)) == 2 * (2 * 5 * 3 + 3 * 3 * 2)


def test_a_lap_runs_in_its_own_process_under_a_cap():
    launcher = Launcher(Path(sys.executable), max_seconds=300, max_bytes=2**36)
    lap = BY_NAME["quick/fit-digits"], Entry("scikit-learn", "float32")
    assert launcher.measure(*lap).quality > 0.95
    with pytest.raises(LapFailedError, match="over the cap"):
        replace(launcher, max_seconds=0).measure(*lap)
