"""Race fastml against its peers, each in a process of its own and one after another."""

import argparse
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

from .. import datasets
from ..contenders import CONTENDERS, FASTML, NotEnteredError
from ..workload import Workload
from ..workloads import WORKLOADS, select
from . import report
from .lap import Entry, Result
from .launcher import PEERS_PYTHON, LapFailedError, Launcher
from .standings import Standings


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="pattern", help="part of a workload's name (default: all but quick/)")
    add("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), help="default: all")
    add("--peers-python", type=Path, default=PEERS_PYTHON, help="default: that of .venv/peers")
    add("--max-seconds", type=float, default=300, help="cap on each process (default: %(default)s)")
    add("--max-gigabytes", type=float, default=8, help="cap on each process (default: %(default)s)")
    arguments = parser.parse_args()

    try:
        arguments.workloads = select(arguments.patterns) or [each for each in WORKLOADS if each.group != "quick"]
    except ValueError as error:
        parser.error(str(error))
    if set(arguments.contenders) != {FASTML.name} and not arguments.peers_python.exists():
        parser.error(f"{arguments.peers_python} is missing. Install benchmarks/peers.txt there, or run `make race`.")
    return arguments


def roll_call(launcher: Launcher, contenders: list[str]) -> list[str]:
    """Print each contender's versions, and return those that are installed."""
    present = []
    for contender in contenders:
        try:
            print(f"  {contender} {launcher.describe(contender)}")
            present.append(contender)
        except (NotEnteredError, LapFailedError) as reason:
            print(f"  {contender} is left out: {reason}")
    return present


def race(launcher: Launcher, workload: Workload, contenders: list[str]) -> Standings:
    results: dict[Entry, Result] = {}
    for contender in contenders:
        for precision, order in product(workload.precisions, CONTENDERS[contender].orders):
            entry = Entry(contender, precision, order)
            try:
                results[entry] = launcher.measure(workload, entry)
                print(report.row(entry, results[entry]))
            except NotEnteredError:
                break
            except LapFailedError as reason:
                print(f"  {entry} failed, {reason}")
    return Standings.of(results, workload)


def main() -> None:
    arguments = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)  # a race is long, so show its progress through a pipe too
    launcher = Launcher(arguments.peers_python, arguments.max_seconds, int(arguments.max_gigabytes * 2**30))
    print(report.machine())
    contenders = roll_call(launcher, arguments.contenders)

    groups: dict[str, dict[str, Standings]] = defaultdict(dict)
    for workload in arguments.workloads:
        try:
            datasets.load(workload.data, workload.n_train)  # fills the cache, so the peers need no Parquet reader
        except datasets.UnavailableDataError as reason:
            print(f"\n{workload.name} is skipped: {reason}")
            continue
        print(report.heading(workload))
        standings = groups[workload.group][workload.name] = race(launcher, workload, contenders)
        for line in report.verdict(standings):
            print(line)
    print(*report.summary(groups), sep="\n")


if __name__ == "__main__":
    main()
