from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._covariance import Term
from fastml._types import Floats, Indices, Matrix
from fastml.ops._smo import Settings
from fastml.svm._linear import LinearSettings

def cpu_level() -> int: ...
def cap_cpu_level(cap: int) -> None: ...
def default_threads() -> int: ...
def has_openmp() -> bool: ...
def free_memory() -> float: ...

class Job:
    def __init__(
        self,
        n_jobs: int | None = None,
        max_time: float | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> None: ...
    def report(self, progress: float) -> None: ...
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
