from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._covariance import Term
from fastml._engine import Arrays, Direction, Examples, LayerSpec, Readout, Reals, Shape, Training, Vector
from fastml._types import Floats, Indices, Matrix
from fastml.ops._smo import Settings
from fastml.svm._linear import LinearSettings

def cpu_level() -> int: ...
def cap_cpu_level(cap: int) -> None: ...
def default_threads() -> int: ...
def has_openmp() -> bool: ...
def free_memory() -> float: ...

class NotFiniteResultError(ValueError): ...

class Job:
    def __init__(
        self,
        n_jobs: int | None = None,
        max_time: float | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> None: ...
    def report(self, progress: float) -> None: ...
    def out_of_time(self) -> bool: ...
    def quietly(self) -> Job: ...

def matmul(a: ArrayLike, b: ArrayLike, n_jobs: int | None) -> NDArray[np.floating[Any]]: ...

class Samples:
    def __init__(
        self, sources: tuple[Matrix, ...], function: Callable[[Indices, Indices], Floats] | None = None
    ) -> None: ...

class Kernel:
    def __init__(self, terms: tuple[Term, ...]) -> None: ...

def gram(job: Job, kernel: Kernel, left: Samples, right: Samples | None) -> Floats: ...
def pooled_variance(job: Job, X: Matrix, rows: Indices, weights: Floats) -> float: ...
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
        tolerance: float,
    ) -> None: ...
    def predict(self, samples: Samples, prediction: int, n_jobs: int | None) -> NDArray[Any]: ...

def linear_train(
    job: Job,
    settings: LinearSettings,
    X: Matrix,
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
        self, X: Matrix, readout: Readout, n_jobs: int | None, scale: float = 1, rows: Indices | None = None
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
