"""As many processes as cores, each fitting with default threads, against the same with one thread each."""

import argparse
import multiprocessing
import warnings
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits

from .contenders import FASTML
from .race import report
from .survey.subjects import ESTIMATORS, KINDS

SECONDS, ROUNDS = 0.3, 3


def fit_together(place: int, size: str, gate: Any) -> list[float]:
    """The median time of some fits with one thread, and with the default. All processes start each round together."""
    warnings.simplefilter("ignore")
    subject = ESTIMATORS[place]
    make = partial(FASTML.estimator_class(subject.path), **subject.params, **subject.parts(FASTML.estimator_class))
    data = [each for each in KINDS[subject.data](subject.sizes()[size]) if each is not None]
    make().fit(*data)
    times: dict[int | None, list[float]] = {1: [], None: []}
    for limit in ROUNDS * list(times):
        with threadpool_limits(limit):
            gate.wait()
            start, fits = perf_counter(), 0
            while not fits or perf_counter() < start + SECONDS:
                make().fit(*data)
                fits += 1
            times[limit].append((perf_counter() - start) / fits)
    return [median(each) for each in times.values()]


def main() -> None:
    from fastml._core import native

    parser = argparse.ArgumentParser(prog="python -m benchmarks.crowding", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="part of a path, such as svm.SVC (default: all)")
    parser.add_argument("--size", choices=("small", "usual", "tenfold"), default="tenfold")
    arguments, cores, context = parser.parse_args(), native.default_threads(), multiprocessing.get_context("spawn")
    print(report.machine())
    with context.Manager() as manager, context.Pool(cores) as pool:
        for place, subject in enumerate(ESTIMATORS):
            if any(pattern in subject.path for pattern in arguments.patterns):
                times = pool.starmap(fit_together, [(place, arguments.size, manager.Barrier(cores))] * cores, 1)
                serial, default = map(max, zip(*times, strict=True))
                print(f"{default / serial:5.2f}  {subject.path}: {report.duration(serial)} on one thread", flush=True)


if __name__ == "__main__":
    main()
