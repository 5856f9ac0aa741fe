"""The asv suite: a class for each workload, so that `svm/fit-letter` is `suite.svm_fit_letter`."""

import math
import re
import time
from functools import cache

from . import memory
from .contenders import FASTML, NotEnteredError
from .datasets import UnavailableDataError
from .trial import Trial, prepare
from .workload import Workload
from .workloads import BY_NAME, WORKLOADS

# asv times one call a sample when a benchmark has a set-up, which is too coarse for calls of microseconds.
CALLS_PER_SAMPLE = {"predict-row": 1000, "predict-row-std": 1000}


@cache  # asv repeats the set-up before every sample
def _trial(name: str, precision: str) -> Trial:
    workload = BY_NAME[name]
    trial = prepare(workload, FASTML, workload.load(precision))
    memory.reset_peak()  # or loading the data would often set the peak
    return trial


class _Benchmarks:
    workload: Workload
    calls: int
    params: tuple[str, ...]

    param_names = ("precision",)
    timeout = 600
    # In each of asv's two rounds: at least 5 samples, at most 20, and stop after a second. With 3, asv's rank test can
    # never reach its threshold, and no slowdown of any size is flagged.
    repeat = (5, 20, 1.0)

    def setup(self, precision: str) -> None:
        try:
            self.trial = _trial(self.workload.name, precision)
        except (NotEnteredError, UnavailableDataError) as reason:
            raise NotImplementedError(str(reason)) from reason  # asv's signal to skip

    def timer(self) -> float:
        """A clock slowed by the calls in a sample, so that asv reports the time of one."""
        return time.perf_counter() / self.calls

    def time_call(self, precision: str) -> None:
        call = self.trial.call
        for _ in range(self.calls):
            call()

    def peakmem_call(self, precision: str) -> None:
        self.trial.call()

    def track_error(self, precision: str) -> float:
        """One minus the quality, because asv takes a rise for a regression."""
        return 1 - self.trial.quality(self.trial.call())

    def track_iterations(self, precision: str) -> float:
        iterations = self.trial.iterations(self.trial.call())
        return math.nan if iterations is None else iterations

    track_error.unit = "1 - quality"
    track_iterations.unit = "iterations"


def _benchmarks_of(workload: Workload) -> type[_Benchmarks]:
    attributes = {"workload": workload, "version": workload.version, "calls": CALLS_PER_SAMPLE.get(workload.task, 1)}
    return type(re.sub(r"\W", "_", workload.name), (_Benchmarks,), attributes | {"params": workload.precisions})


# asv finds benchmarks among a module's public names.
globals().update({benchmarks.__name__: benchmarks for benchmarks in map(_benchmarks_of, WORKLOADS)})
