"""Time every public estimator and function through each interface, beside the fastest peer, and rank the ratios.

It is wider and rougher than the race: the data is generated, the samples are short, and quality is not judged.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from ..contenders import FASTML
from ..race import report
from ..race.launcher import PEERS_PYTHON, LapFailedError, Launcher
from .interfaces import SUBJECTS

PEERS = ("scikit-learn", "intelex", "aoclda", "statsmodels")
SIZES = ("small", "usual", "tenfold")

Times = dict[tuple[str, str, str], dict[str, float]]  # by subject, size and interface, and then by contender


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="pattern", default=[""], help="part of a path, such as svm.SVC (default: all)")
    add("--sizes", nargs="+", choices=SIZES, default=SIZES)
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--worst", type=int, default=30, help="how many lines to print (default: %(default)s)")
    add("--json", type=Path, help="a file for all the times")
    return parser.parse_args()


def gather(arguments: argparse.Namespace) -> Times:
    launcher, times = Launcher(PEERS_PYTHON, max_seconds=1800, max_bytes=12 * 2**30), defaultdict(dict)
    chosen = sorted(path for path in SUBJECTS if any(pattern in path for pattern in arguments.patterns))
    for contender in (FASTML.name, *arguments.peers):
        try:
            results = launcher.survey(contender, chosen, arguments.sizes)
        except LapFailedError as reason:
            print(f"{contender} failed, {reason}")
            continue
        for *key, outcome in results:
            if not isinstance(outcome, str):
                times[tuple(key)][contender] = outcome
            elif contender == FASTML.name:
                print(*key, "failed:", outcome)
    return {key: each for key, each in times.items() if FASTML.name in each}


def rank(times: Times, worst: int) -> None:
    lines = []
    for key, each in times.items():
        if peer := min(each.keys() - {FASTML.name}, key=each.__getitem__, default=None):
            ours, theirs = (report.duration(each[name]) for name in (FASTML.name, peer))
            lines.append((each[peer] / each[FASTML.name], f"{', '.join(key)}: {ours}, and {peer} {theirs}"))
    print("\nThe fastest peer's time over fastml's, from the worst")
    for ratio, line in sorted(lines)[:worst]:
        print(f"{ratio:7.2f}  {line}")
    if ratios := [ratio for ratio, _ in lines]:
        slower = sum(each < 1 for each in ratios)
        print(f"Of {len(ratios)}, {slower} are below 1. The geometric mean is {geometric_mean(ratios):.1f}.")


def rank_growth(times: Times, worst: int) -> None:
    print("\nWith no peer, how many times as long ten times the rows take")
    growths = [
        (each[FASTML.name] / times[path, "usual", interface][FASTML.name], f"{path}, {interface}", each[FASTML.name])
        for (path, size, interface), each in times.items()
        if size == "tenfold" and len(each) == 1 and (path, "usual", interface) in times
    ]
    for growth, name, seconds in sorted(growths, reverse=True)[:worst]:
        print(f"{growth:7.1f}  {name}: {report.duration(seconds)}")


def main() -> None:
    arguments = parse_arguments()
    print(report.machine(), flush=True)
    times = gather(arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps([[*key, each] for key, each in times.items()]))
    rank(times, arguments.worst)
    rank_growth(times, arguments.worst)


if __name__ == "__main__":
    main()
