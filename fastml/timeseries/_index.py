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
    if not hasattr(index, "asi8") or index.dtype.kind in "iuf":
        return labels | {"values": index.to_numpy()}
    if not index.is_monotonic_increasing:
        raise ValueError("The times in y's index do not rise. Put them in order with y.sort_index().")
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
    warn_caller(
        "The series' index has no even step, so the forecast is numbered by position. Times that it skips did not "
        "count as gaps: give it a frequency with asfreq, which fills them with NaN."
    )
    return pd.RangeIndex(len(index), len(index) + steps)


def labelled(labels: Labels, *columns: Floats, follows: bool = False) -> list[Any]:
    """As pandas' series if there are labels, at their times or at those that follow."""
    if labels is None:
        return list(columns)
    import pandas as pd

    index = _index_of(labels)
    index = (_next_times(index, len(columns[0])) if follows else index).rename(labels["index_name"])
    return [pd.Series(column, index, name=labels["name"]) for column in columns]
