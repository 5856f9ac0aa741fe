"""The best time of a call."""

import math
import timeit
from collections.abc import Callable
from typing import Any

MIN_SAMPLES = 3
BATCHES = 50  # a shorter call is timed in batches, of which this many fill the sampling


def best_time(call: Callable[[], Any], first_seconds: float, sampling: float = 1.0, patience: float = 8.0) -> float:
    """Of a call that a first one has warmed up. It stops after `sampling` seconds, once there are `MIN_SAMPLES`.

    A slow call gets fewer, so that they take no longer than `patience`. One that is slower still has no warm-up.
    """
    if first_seconds > patience:
        return first_seconds
    timer = timeit.Timer(call)
    samples = [timer.timeit(1)]
    spent = samples[0]
    while spent < sampling or (len(samples) < MIN_SAMPLES and spent + min(samples) < patience):
        calls = math.ceil(sampling / BATCHES / min(samples))
        seconds = timer.timeit(calls)
        samples.append(seconds / calls)
        spent += seconds
    return min(samples)
