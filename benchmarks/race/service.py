"""What a service sees of a contender: each call's latency beside other threads, and the cost of starting."""

import importlib.metadata
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from time import perf_counter_ns
from timeit import repeat
from typing import Any

import numpy as np

from ..contenders import CONTENDERS
from ..trial import Predict, prepare
from ..workloads import BY_NAME

THREADS = (1, 16)
SECONDS = 2.0
STARTS = 7


def latencies(predict: Callable[[np.ndarray], Any], rows: list[np.ndarray], threads: int) -> dict[str, float]:
    """Each thread predicts row after row. A call's time includes any wait for the GIL or for a core within it."""
    gate = threading.Barrier(threads)

    def keep_calling(_: int) -> list[int]:
        times: list[int] = []
        gate.wait()
        for row in cycle(rows):
            start = perf_counter_ns()
            predict(row)
            times.append(perf_counter_ns() - start)
            if start > deadline:
                break
        return times

    began = perf_counter_ns()
    deadline = began + SECONDS * 1e9
    with ThreadPoolExecutor(threads) as pool:
        seconds = np.concatenate(list(pool.map(keep_calling, range(threads)))) / 1e9
    median, tail = np.percentile(seconds, [50, 99])
    return {"median": median, "p99": tail, "rate": len(seconds) / (perf_counter_ns() - began) * 1e9}


def seconds_to_first_prediction(trial: Predict) -> float:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "row.npy"), trial.data.X_test[:1])
        code = "import numpy; row = numpy.load('row.npy'); " + trial.contender.store(
            trial.fitted, trial.data, Path(folder)
        )
        command = [sys.executable, "-P", "-c", code]
        return min(repeat(lambda: subprocess.run(command, cwd=folder, check=True), number=1, repeat=STARTS))


def serve(workload_name: str, contender_name: str, precision: str) -> dict[str, Any]:
    workload, contender = BY_NAME[workload_name], CONTENDERS[contender_name]
    trial = prepare(workload, contender, workload.load(precision))
    assert isinstance(trial, Predict)
    predict, rows = trial.predictor(), [row[None].copy() for row in trial.data.X_test]
    predict(rows[0])
    files = importlib.metadata.files(contender.distribution) or []
    return {
        "latencies": [latencies(predict, rows, threads) for threads in THREADS],
        "start": seconds_to_first_prediction(trial),
        "bytes": sum(Path(file.locate()).stat().st_size for file in files if file.suffix != ".pyc"),
    }
