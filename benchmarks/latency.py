"""Latency with one calling thread and with many, the time to a first prediction, and the installed size.

Run it from an environment that has fastml's wheel, because an editable install checks its build on every import.
"""

import argparse

from .contenders import FASTML
from .race import report
from .race.launcher import PEERS_PYTHON, Launcher
from .race.service import THREADS
from .workloads import select

CONTENDERS = (FASTML.name, "onnx-serial", "scikit-learn")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.latency", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["frozen/mlp-letter", "frozen/svc-adult"])
    launcher = Launcher(PEERS_PYTHON, max_seconds=300, max_bytes=8 * 2**30)
    print(report.machine())
    for workload in select(parser.parse_args().patterns):
        print(f"\n{workload.name}")
        for contender in CONTENDERS:
            found = launcher.serve(workload, contender)
            print(
                f"  {contender}: first prediction after {found['start']:.3f} s; {found['bytes'] / 1e6:.1f} MB installed"
            )
            for threads, each in zip(THREADS, found["latencies"], strict=True):
                print(
                    f"    {threads:2} threads: median {each['median'] * 1e6:.1f} µs, "
                    f"99th percentile {each['p99'] * 1e6:.1f} µs, {each['rate']:,.0f} rows a second"
                )


if __name__ == "__main__":
    main()
