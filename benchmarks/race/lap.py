"""What happens inside a contender's own process: one measurement, or a description of its environment."""

import importlib.metadata
import json
import resource
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import Literal

from threadpoolctl import threadpool_info

from .. import memory
from ..contenders import CONTENDERS, NotEnteredError
from ..timing import best_time
from ..trial import prepare
from ..workloads import BY_NAME
from .service import serve


@dataclass(frozen=True)
class Entry:
    """A contender with one form of the data."""

    contender: str
    precision: str
    order: Literal["C", "F"] = "C"

    def __str__(self) -> str:
        return f"{self.contender} {self.precision}" + (" Fortran" if self.order == "F" else "")


@dataclass(frozen=True)
class Result:
    seconds: float
    quality: float
    added_bytes: int | None = None  # of this process only, so joblib's workers are not counted
    iterations: int | None = None
    kkt_gap: float | None = None


def measure(workload_name: str, entry: Entry) -> Result:
    workload = BY_NAME[workload_name]
    trial = prepare(workload, CONTENDERS[entry.contender], workload.load(entry.precision, entry.order))
    if trial.contender.starts_lazily:
        trial.call()

    # Memory is read on the first call, before any allocator has a pool to reuse.
    baseline = memory.peak() if memory.reset_peak() else None
    start = perf_counter()
    outcome = trial.call()
    first_seconds = perf_counter() - start
    added_bytes = None if baseline is None else memory.peak() - baseline

    # Judging wakes BLAS's threads, so it comes after the timing.
    seconds = best_time(trial.call, first_seconds)
    return Result(seconds, trial.quality(outcome), added_bytes, trial.iterations(outcome), trial.kkt_gap(outcome))


def describe(contender_name: str) -> str:
    """Return the contender's version, and those of NumPy and its BLAS."""
    try:
        version = importlib.metadata.version(CONTENDERS[contender_name].distribution)
    except importlib.metadata.PackageNotFoundError as error:
        raise NotEnteredError(f"not installed for {sys.executable}") from error
    kernels = {
        f"{pool['internal_api']} kernel {pool.get('architecture')} on {pool['num_threads']} threads"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    return ", ".join([version, f"NumPy {importlib.metadata.version('numpy')}", *sorted(kernels)])


def main(request_json: str, answer_path: str) -> None:
    """Answer in a file, because libraries print what they like."""
    request = json.loads(request_json)
    # A cap on address space would count the large ranges that allocators reserve and never touch.
    resource.setrlimit(resource.RLIMIT_DATA, (request["max_bytes"], request["max_bytes"]))
    try:
        if "workload" in request:
            answer = {"value": asdict(measure(request["workload"], Entry(**request["entry"])))}
        elif "survey" in request:
            from ..survey.interfaces import survey  # which imports pandas

            answer = {"value": survey(*request["survey"])}
        elif "serve" in request:
            answer = {"value": serve(*request["serve"])}
        else:
            answer = {"value": describe(request["contender"])}
    except NotEnteredError as reason:
        answer = {"not_entered": str(reason)}
    Path(answer_path).write_text(json.dumps(answer))
