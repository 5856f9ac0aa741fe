"""The part of the list of workloads for networks other than perceptrons and convolutional ones."""

from functools import partial
from typing import Any

from .layers import LSTM, Elman, Recurrent
from .workload import Workload

_SEEDED = {"random_state": 0}
_BRIEF = {"hidden_layer_sizes": (16,), "max_iter": 20, "tol": 0} | _SEEDED


def _network(name: str, data: str, rows: int, kind: str, params: dict[str, Any], **rest: str) -> Workload:
    return Workload(name, data, rows, f"neural_network.{kind}", params, **rest)


def _map(name: str, data: str, rows: int, side: int, passes: int, **more: Any) -> Workload:
    params = {"shape": (side, side), "max_iter": passes, "final_radius": 0} | _SEEDED | more
    return _network(name, data, rows, "SelfOrganizingMap", params, metric="centres")


def _recurrent(name: str, data: str, rows: int, layer: Recurrent, batch_size: int, **rest: str) -> Workload:
    length = {"batch_size": batch_size, "max_iter": 2, "n_iter_no_change": 2}
    params = {"layers": (layer,), "learning_rate_init": 3e-3, "alpha": 0.0} | length | _SEEDED
    return _network(name, data, rows, "RNNClassifier", params, **rest)


_rows_of_pixels = partial(_recurrent, data="fashion-rows", rows=8000, batch_size=64)
_tones = partial(_recurrent, data="tones", rows=3000, batch_size=32)

NEURONS = (
    _map("som/letter", "letter", 16_000, 20, 5),
    _map("som/small", "clusters", 500, 5, 20),
    _map("som/fashion", "fashion", 3000, 10, 3),
    *(
        each(f"rnn/{kind.__name__.lower()}-{units}-{data}", layer=kind(units))
        for kind in (Elman, LSTM)
        for units in (32, 128)
        for data, each in (("fashion", _rows_of_pixels), ("tones", _tones))
    ),
    # These have no peer.
    _network("quick/rbf", "overlapping", 5000, "RBFNetworkClassifier", {"bp_iter": 10} | _SEEDED),
    _map("quick/som-batch", "overlapping", 5000, 15, 10, algorithm="batch"),
    _network("quick/art", "clusters", 20_000, "ART", {"vigilance": 0.7}, metric="centres"),
    _network("quick/fuzzy-art", "clusters", 20_000, "FuzzyART", {"vigilance": 0.7}, metric="centres"),
    _network("quick/art1", "bits", 2000, "ART1", {}, metric="prototypes"),
    _network("quick/hopfield", "bits", 60, "HopfieldNetwork", {}, task="recall", metric="recall"),
    _network("quick/cascade", "overlapping", 2000, "CascadeCorrelationClassifier", {"max_units": 10} | _SEEDED),
    _network("quick/genetic", "clusters", 2000, "MLPClassifier", _BRIEF | {"solver": "genetic"}),
    _network("quick/annealing", "clusters", 2000, "MLPClassifier", _BRIEF | {"solver": "annealing"}),
    _network("quick/pretraining", "clusters", 2000, "MLPClassifier", _BRIEF | {"pretraining": "autoencoder"}),
    _recurrent("quick/lstm", "tones", 1000, LSTM(32), 32),
    Workload(
        "quick/negative-correlation", "friedman", 2000, "ensemble.NegativeCorrelationRegressor", _SEEDED, metric="r2"
    ),
)
