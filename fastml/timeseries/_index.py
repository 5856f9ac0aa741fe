"""A pandas series' times, and those that follow them."""

from typing import Any

import numpy as np

from fastml._base import warn_caller
from fastml._types import Data, Floats

Labels = dict[str, Any] | None  # a pandas series' name and index, as plain data


def labels_of(y: Data) -> Labels:
    if not hasattr(y, "iloc"):
        return None
    index, name = y.index, y.name if y.ndim == 1 else y.columns[0]
    labels = {"name": name, "index_name": index.name}
    has_times = hasattr(index, "asi8") and index.dtype.kind not in "iuf"
    may_be_times = index.inferred_type in ("integer", "floating", "date")
    if not index.is_monotonic_increasing and (has_times or (may_be_times and index.is_monotonic_decreasing)):
        raise ValueError(
            "The times in y's index do not rise. Put them in order with y.sort_index(), or if they are not times, pass "
            "y.to_numpy()."
        )
    if not has_times:
        return labels | {"values": index.to_numpy()}
    if (
        len(index) > 2
        and np.ptp(np.diff(index.asi8))
        and not (index.dtype.kind in "mM" and (index.freq or index.inferred_freq))
    ):
        warn_caller(
            "The times in y's index have no even step, and those that it skips do not count as gaps. Give it a "
            "frequency with asfreq or reindex, which fill them with NaN."
        )
    if index.dtype.kind not in "mM":
        return labels | {"values": index.asi8, "period": index.freqstr}
    zone, step = getattr(index, "tz", None), index.freq
    step = step and (type(step).__name__, step.n, {key: each for key, each in step.kwds.items() if key != "calendar"})
    is_named = zone and not type(zone).__module__.startswith("dateutil")
    return labels | {
        "values": (index.tz_convert(None) if zone else index).to_numpy(),
        "zone": str(zone) if is_named else zone,
        "step": step,
    }


def _index_of(labels: dict[str, Any]) -> Any:
    import pandas as pd

    if "period" in labels:
        return pd.PeriodIndex.from_ordinals(labels["values"], freq=labels["period"])
    index: Any = pd.Index(labels["values"])
    if labels.get("zone"):
        index = index.tz_localize("UTC").tz_convert(labels["zone"])
    if "step" not in labels:
        return index
    step = labels["step"]
    return type(index)(index, freq=getattr(pd.offsets, step[0])(step[1], **step[2]) if step else "infer")


def _next_times(index: Any, steps: int) -> Any:
    import pandas as pd

    if isinstance(index, pd.PeriodIndex):
        return pd.period_range(index[-1], periods=steps + 1, freq=index.freq)[1:]
    if index.dtype.kind in "mM" and index.freq:
        kind: Any = pd.date_range if index.dtype.kind == "M" else pd.timedelta_range
        return kind(index[-1], periods=steps + 1, freq=index.freq, unit=index.unit)[1:]
    if index.dtype.kind in "iuf":
        times = index.to_numpy(np.float64 if index.dtype.kind == "f" else np.int64)
        gaps = np.diff(times) if len(times) > 1 else np.ones(1, times.dtype)
        if gaps[0] > 0 and np.ptp(gaps) <= 1e-6 * gaps[0]:
            step = gaps.mean() if index.dtype.kind == "f" else gaps[0]
            return pd.Index(times[-1] + step * np.arange(1, steps + 1))
    warn_caller("The series' index has no even step, so the forecast is numbered by position.")
    return pd.RangeIndex(len(index), len(index) + steps)


def labelled(labels: Labels, *columns: Floats, follows: bool = False) -> list[Any]:
    """As pandas' series if there are labels, at their times or at those that follow."""
    if labels is None:
        return list(columns)
    import pandas as pd

    index = _index_of(labels)
    index = (_next_times(index, len(columns[0])) if follows else index).rename(labels["index_name"])
    return [pd.Series(column, index, name=labels["name"]) for column in columns]
