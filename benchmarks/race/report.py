"""The lines that a race prints."""

import os
import platform
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

from ..workload import PRECISIONS, Workload
from .lap import Entry, Result
from .standings import Standings

COLUMNS = "  {:<26}{:>11}{:>12}{:>11}{:>12}{:>10}"


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{model[1] if model else platform.machine()}, {threads} threads, Python {platform.python_version()}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def heading(workload: Workload) -> str:
    return f"\n{workload.name}\n" + COLUMNS.format("", "time", workload.metric, "added MB", "iterations", "KKT gap")


def row(entry: Entry, result: Result) -> str:
    return COLUMNS.format(
        str(entry),
        duration(result.seconds),
        f"{result.quality:.4f}",
        "" if result.added_bytes is None else f"{result.added_bytes / 1e6:.0f}",
        "" if result.iterations is None else result.iterations,
        "" if result.kkt_gap is None else f"{result.kkt_gap:.1e}",
    ).rstrip()


def verdict(standings: Standings) -> Iterator[str]:
    if standings.clearly_worse:
        yield f"  clearly worse, so not counted: {', '.join(sorted(map(str, standings.clearly_worse)))}"
    for peer, precisions in groupby(PRECISIONS, standings.fastest_peer):
        if peer:
            ratios = "".join(f"; {ratio:.2f}x fastml {each}" for each in precisions if (ratio := standings.ratio(each)))
            yield f"  fastest peer: {peer}, {duration(standings.results[peer].seconds)}{ratios}"


def summary(groups: dict[str, dict[str, Standings]]) -> Iterator[str]:
    """`groups` holds the standings by group and then by workload name."""
    yield "\nThe fastest peer's time over fastml's (above 1, fastml is faster)"
    for group, workloads in groups.items():
        for precision in PRECISIONS:
            ratios = {name: ratio for name, standings in workloads.items() if (ratio := standings.ratio(precision))}
            line = f"  {group + '/':<8} {precision}  "
            if not ratios:
                yield line + "no ratios"
                continue
            worst = min(ratios, key=ratios.__getitem__)
            line += f"geometric mean {geometric_mean(ratios.values()):.2f}x, worst {ratios[worst]:.2f}x ({worst})"
            missing = [name for name in workloads if name not in ratios]
            yield line + (f"; no ratio for {', '.join(missing)}" if missing else "")
