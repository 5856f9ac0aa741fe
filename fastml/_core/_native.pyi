from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._covariance import Term
from fastml._engine import Arrays, Direction, Examples, LayerSpec, Readout, Reals, Shape, Training, Vector
from fastml._predictors import Packed
from fastml._types import Floats, Indices
from fastml._types import Matrix as Rows
from fastml.ensemble._boosting import Boosting
from fastml.frozen._model import Output
from fastml.frozen._steps import Step
from fastml.linear_model._descent import Quadratic, Stopping
from fastml.linear_model._epochs import Settings as OnlineSettings
from fastml.linear_model._log_loss import Point
from fastml.neural_network._escapes import Search
from fastml.neural_network._hopfield import Cooling
from fastml.neural_network._map import Schedule
from fastml.neural_network._resonance import Resonance
from fastml.ops._smo import Settings
from fastml.svm._linear import LinearSettings
from fastml.timeseries._orders import Orders
from fastml.tree._settings import Settings as TreeSettings

def cpu_level() -> int: ...
def cap_cpu_level(cap: int) -> None: ...
def set_smallest_chunk(size: int) -> None: ...
def default_threads() -> int: ...
def has_openmp() -> bool: ...
def free_memory() -> float: ...

class NotFiniteResultError(ValueError): ...

class Job:
    n_jobs: int
    def __init__(
        self,
        n_jobs: int | None = None,
        max_time: float | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> None: ...
    def report(self, progress: float) -> None: ...
    def out_of_time(self) -> bool: ...
    def quietly(self) -> Job: ...

class Matrix:
    def __init__(self, X: Rows) -> None: ...

def matmul(a: ArrayLike, b: ArrayLike, n_jobs: int | None) -> NDArray[Any]: ...

class Triangle:
    size: int
    panel_width: int
    values: NDArray[Any]
    def __init__(self, size: int, dtype: np.dtype[Any] = ..., values: Reals | None = None, growth: int = 0) -> None: ...
    def load(self, job: Job, matrix: Reals, scales: Floats | None = None) -> Triangle: ...
    def store(self, job: Job, out: Reals | None = None, mirrored: bool = False) -> NDArray[Any]: ...
    def copy(self) -> Triangle: ...
    def diagonal(self) -> Floats: ...
    def log_determinant(self) -> float: ...
    def add_to_diagonal(self, added: float | Floats) -> Triangle: ...
    def add_products(self, job: Job, rows: Reals, sign: float) -> Triangle: ...
    def factorise(self, job: Job) -> int: ...
    def has_room(self, size: int) -> bool: ...
    def extended(self, job: Job, rows: Reals) -> tuple[Triangle, int]: ...
    def invert(self, job: Job) -> Triangle: ...
    def solve(self, job: Job, b: Reals, forward: bool = True, backward: bool = True) -> Floats: ...

class Samples:
    def __init__(
        self, sources: tuple[Rows, ...], function: Callable[[Indices, Indices], Floats] | None = None
    ) -> None: ...

class Kernel:
    def __init__(self, terms: tuple[Term, ...], exact: bool = False) -> None: ...
    def scaled(self, factors: Floats) -> Kernel: ...

def gram(job: Job, kernel: Kernel, left: Samples, right: Samples | None) -> Floats: ...
def pooled_variance(job: Job, X: Rows, rows: Indices, weights: Floats) -> float: ...
def fill_triangle(job: Job, kernel: Kernel, samples: Samples, out: Triangle) -> Triangle: ...
def kernel_diagonal(job: Job, kernel: Kernel, samples: Samples, noisy: bool) -> Floats: ...
def symmetric_gradient(
    job: Job, kernel: Kernel, samples: Samples, left: Floats, right: Floats, inverse: Triangle, scales: Floats
) -> Floats: ...
def cross_gradient(
    job: Job, kernel: Kernel, left: Samples, right: Samples | None, weights: Floats, moves: bool
) -> tuple[Floats, list[Floats]]: ...
def expected_logistic(means: Floats, variances: Floats) -> Floats: ...

class Posterior:
    def __init__(
        self,
        kernel: Kernel,
        samples: Samples,
        weights: Floats,
        factor: Triangle,
        scales: Floats | None,
        doubt: Triangle | None,
    ) -> None: ...
    def predict(self, job: Job, points: Samples, variance: bool = False, whiten: bool = False) -> tuple[Any, ...]: ...

def svm_train(
    job: Job,
    settings: Settings,
    kernel: Kernel,
    samples: Samples,
    rows: Indices,
    class_starts: Indices,
    weights: Floats,
    targets: Floats | None,
    coefficients: Floats,
    decisions: Floats | None,
) -> NDArray[np.void]: ...
def svm_fit_sigmoids(job: Job, class_starts: Indices, weights: Floats, decisions: Floats) -> tuple[Floats, Floats]: ...

class SvmPredictor:
    def __init__(
        self,
        kernel: Kernel,
        vectors: Samples,
        ids: Indices,
        coefficients: Floats,
        group_starts: Indices,
        intercepts: Floats,
        classes: int,
        slopes: Floats,
        offsets: Floats,
        as_libsvm: bool,
        tolerance: float,
    ) -> None: ...
    def predict(self, samples: Samples, prediction: int, n_jobs: int | None) -> NDArray[Any]: ...

def linear_train(
    job: Job,
    settings: LinearSettings,
    X: Rows,
    costs: Floats,
    targets: Floats,
    class_factors: Floats,
    weights: Floats,
) -> NDArray[np.void]: ...
def apply_layer(
    direction: Direction,
    layer: LayerSpec,
    shape: Sequence[int],
    out: Reals,
    n_jobs: int | None,
    inputs: Reals | None = None,
    weights: Reals | None = None,
    deltas: Reals | None = None,
) -> Reals: ...

class Network:
    dtype: np.dtype[np.floating[Any]]
    def __init__(self, layers: list[LayerSpec], input_shape: Shape, dtype: np.dtype[Any]) -> None: ...
    def has(self, name: Vector) -> bool: ...
    def write(self, name: Vector, arrays: Arrays) -> None: ...
    def read(self, name: Vector, out: Arrays | None = None) -> Arrays: ...
    def predict(
        self, X: Rows, readout: Readout, n_jobs: int | None, scale: float = 1, rows: Indices | None = None
    ) -> NDArray[Any]: ...

class Trainer(Network):
    def __init__(
        self, layers: list[LayerSpec], input_shape: Shape, dtype: np.dtype[Any], examples: Examples, training: Training
    ) -> None: ...
    def train(
        self,
        job: Job,
        number: int,
        steps: int,
        rate: float,
        angles: tuple[float, float] = ...,
        progress: tuple[float, float] = ...,
    ) -> tuple[float, float, int, int]: ...
    def evaluate(self, job: Job) -> tuple[float, float]: ...

DRAFT_NODE: np.dtype[np.void]

def unpack_tree(packed: Packed, shape: tuple[int, int, int]) -> tuple[NDArray[np.void], Floats]: ...
def pack_tree(
    nodes: NDArray[np.void], values: Floats, payloads: Floats | None, shape: tuple[int, int, int], keeps_inner: bool
) -> Packed: ...
def prune(nodes: NDArray[np.void], costs: Floats) -> None: ...
def pruning_path(nodes: NDArray[np.void]) -> Floats: ...

class Forest:
    def __init__(
        self,
        trees: Sequence[Packed],
        shape: tuple[int, int, int],
        weights: Floats,
        votes: bool,
        categories: Sequence[Floats] = (),
    ) -> None: ...
    def predict(self, X: Rows, output: int, n_jobs: int | None) -> NDArray[Any]: ...
    def trace(self, X: Rows) -> NDArray[np.void]: ...

class TreeGrower:
    def __init__(
        self,
        job: Job,
        X: Rows,
        categorical: NDArray[np.uint8],
        shape: tuple[int, int, int],
        y: Floats,
        weights: Floats,
        settings: TreeSettings,
        make_test: Callable[[Indices], Indices | None] | None = None,
    ) -> None: ...
    def grow(
        self,
        seeds: NDArray[np.uint64],
        draws: int = 0,
        balances: bool = False,
        boosting: Boosting | None = None,
        X: Rows | None = None,
    ) -> tuple[list[Any], NDArray[np.void]]: ...
    def score_columns(self) -> tuple[float, Floats, Floats, Floats]: ...

def draw_sample(seed: int, weights: Floats, draws: int) -> Indices: ...
def boost_once(boosting: Boosting, predicted: NDArray[Any]) -> tuple[float, float, int]: ...
def sum_groups(
    job: Job,
    X: Rows | Matrix,
    weights: Floats | None,
    groups: Indices | None,
    count: int,
    centres: Floats | None = None,
    squares: bool = False,
    threshold: float | None = None,
) -> tuple[Floats, Any, bool]: ...
def scatter(
    job: Job,
    X: Rows | Matrix,
    weights: Floats | None,
    centres: Floats,
    groups: Indices | None = None,
    extras: Floats | None = None,
    in_floats: bool = False,
) -> Floats: ...
def with_steady_signs(directions: Floats) -> Floats: ...
def find_moments(
    job: Job, X: Rows | Matrix, weights: Floats | None, extras: Floats | None = None, in_floats: bool = False
) -> tuple[Floats, Floats, float]: ...
def group_moments(
    job: Job, X: Rows | Matrix, weights: Floats | None, groups: Indices | None, count: int
) -> tuple[Floats, Floats, Floats]: ...

class Scorer:
    features: int
    def __init__(
        self,
        weights: NDArray[Any],
        intercepts: NDArray[Any] | None = None,
        centres: Floats | None = None,
        terms: int = 0,
        scales: Floats | None = None,
        table: Indices | None = None,
        threshold: float = 0,
        link: int = 0,
        gives_floats: bool = False,
        is_two_sided: bool = False,
    ) -> None: ...
    def score(self, job: Job, X: Rows | Matrix, output: int = 0) -> NDArray[Any]: ...

def invert_link(link: int, values: Floats) -> Floats: ...

class Objective:
    def __init__(
        self,
        X: Rows | Matrix,
        weights: Floats,
        outputs: int,
        centre: Floats | None = None,
        labels: Indices | None = None,
        targets: Floats | None = None,
        l2: float = 0,
    ) -> None: ...
    def evaluate(
        self, job: Job, parameters: Floats, deltas: Floats | None = None, curvatures: Floats | None = None
    ) -> tuple[float, Floats]: ...

class Memory:
    count: int
    def __init__(self, offsets: Floats, outputs: int) -> None: ...
    def stand_on(self, inverse: Triangle | Floats, forgets: bool) -> None: ...
    def remember(self, job: Job, old: Point, new: Point, rescales: bool) -> None: ...
    def direction(self, job: Job, gradient: Floats) -> tuple[Floats, float, float]: ...

def lasso_path(
    job: Job, problem: Quadratic, penalties: list[tuple[float, float]], settings: Stopping, start: Floats
) -> tuple[Floats, NDArray[np.void]]: ...

ONLINE_UNIT: np.dtype[np.void]

def online_epoch(
    job: Job,
    settings: OnlineSettings,
    X: Matrix,
    rows: Indices,
    labels: Indices,
    weights: Floats,
    units: NDArray[np.void],
    parameters: Floats,
) -> None: ...

class NeighbourIndex:
    def __init__(
        self, points: Rows | None = None, power: float = 2, is_cosine: bool = False, n_jobs: int | None = None
    ) -> None: ...
    def nearest(self, X: Rows, count: int, first_point: int, n_jobs: int | None) -> tuple[Floats, Indices]: ...
    def within(
        self, X: Rows, radius: float | Floats, first_point: int, n_jobs: int | None
    ) -> tuple[Floats, Indices, Indices]: ...

class Cloud:
    def __init__(self, job: Job, X: Rows, count: int, weights: Floats | None = None, trials: int = 0) -> None: ...
    def label(self, centres: Floats, measures: bool = False) -> tuple[NDArray[np.int32], Any]: ...
    def seed(self, seed: int) -> Indices: ...
    def settle(
        self, start: NDArray[Any], max_steps: int, tolerance: float
    ) -> tuple[Floats, NDArray[np.int32], Floats, int, bool]: ...

def link_rows(job: Job, X: Rows, separation: int, linkage: int) -> Floats: ...

STEP_PADDING: int

class Part:
    inputs: list[int]
    def __init__(
        self, predictor: SvmPredictor | Network | Forest | Scorer | Posterior, asked: int, input_scale: float = 1
    ) -> None: ...

class Method:
    def __init__(
        self,
        inputs: int,
        steps: list[Step],
        picks: Sequence[Indices],
        parts: list[Part],
        output: Output,
        n_jobs: int | None,
        takes_gaps: bool,
    ) -> None: ...
    def run(self, X: Rows, out: object) -> Any: ...

class EntryPoint:
    def __init__(self, method: Method, example: NDArray[Any], labels: Floats | None) -> None: ...
    def describe(self) -> tuple[int, int, int, int]: ...

def score_arima(job: Job, values: Floats, orders: Orders, points: Floats) -> NDArray[Any]: ...
def predict_arima(job: Job, values: Floats, orders: Orders, point: Floats, is_exact: bool) -> tuple[Floats, Floats]: ...
def fit_arimas(
    job: Job, requests: list[tuple[Floats, Orders, bool]], is_conditional: bool, max_steps: int
) -> list[tuple[Floats, float, float, int, int, float]]: ...
def standardise(channels: Floats, centres: bool) -> Floats | None: ...
def is_stable(coefficients: Floats) -> bool: ...
def feed_back(job: Job, coefficients: Floats, values: Floats, first: int) -> None: ...
def recursion_size(terms: int, noise_order: int) -> int: ...

class Lags:
    def __init__(self, job: Job, channels: Floats, terms: Indices, first: int) -> None: ...
    def weigh(self, weights: Floats, out: Floats) -> None: ...
    def matrix(self) -> Floats: ...
    def products(self) -> Floats: ...
    def search(
        self, start: Floats, max_steps: int, order: int, filtered: int, factors: Indices | None
    ) -> tuple[Floats, float, int, float]: ...
    def run_freely(self, function: int) -> int: ...
    def learn(
        self, state: Floats, order: int, forgetting: float, filters: bool, keeps_history: bool
    ) -> tuple[Floats, Floats | None]: ...

def search_weights(
    job: Job,
    layers: list[LayerSpec],
    examples: Examples,
    targets: Floats,
    weights: Floats,
    settings: Search,
    genome: Floats,
) -> Floats: ...
def map_radius(schedule: Schedule, done: float) -> float: ...
def train_map(
    job: Job,
    X: Rows,
    weights: Floats,
    places: Floats,
    centre: Floats,
    scale: float,
    schedule: Schedule,
    seed: int,
    passes: int,
) -> int: ...
def learn_categories(
    job: Job, X: Rows, rule: Resonance, prototypes: Floats, counts: Floats, count: int
) -> tuple[Indices, int, float]: ...
def find_categories(job: Job, X: Rows, rule: Resonance, prototypes: Floats) -> Indices: ...
def settle_states(job: Job, weights: Floats, states: Floats, fields: Floats, cooling: Cooling) -> int: ...
def extend_cascade(job: Job, values: Floats, weights: Floats, first: int) -> None: ...
def train_candidates(
    job: Job, values: Floats, errors: Floats, weights: Floats, epochs: int, decay: float
) -> Floats: ...
def iterate_values(
    job: Job, transitions: list[Rows], rewards: Floats, discount: float, values: Floats, enough: float, sweeps: int
) -> tuple[Indices, int, float, float]: ...

class Learner:
    def __init__(self, values: Floats, settings: tuple[bool, float, float, float, float, int]) -> None: ...
    def act(
        self, job: Job, step: Callable[[int], tuple[int, float, bool, bool]], episodes: int, max_steps: int
    ) -> Floats: ...
    def simulate(self, job: Job, arrays: tuple[NDArray[Any], ...], episodes: int, max_steps: int) -> Floats: ...

class BeliefNetwork:
    def __init__(self, *arrays: NDArray[Any]) -> None: ...
    def infer(
        self,
        observed: dict[int, int],
        asked: list[int],
        entries: int,
        rows: int = 0,
        seed: int = 0,
        likeliest: bool = False,
    ) -> tuple[float, float, Floats, Indices]: ...
