"""The data that workloads run on: `load("adult", 4000)` gives training rows and held-out rows."""

from . import generated, public, records
from .dataset import REVISION, Dataset, Matrix, UnavailableDataError

__all__ = ["NAMES", "REVISION", "Dataset", "Matrix", "UnavailableDataError", "load"]

NAMES = (*public.SOURCES, *generated.SOURCES, *records.SOURCES)

HELD_OUT = 4000
# Rows that a generated set trains on when no number is asked for.
DEFAULT_GENERATED_ROWS = 20_000


def load(name: str, n_train: int | None = None) -> Dataset:
    """Return a set in float64, with at most `n_train` training rows. Classes are integers from 0.

    A public set is fetched on first use and then read from the cache; `UnavailableDataError` says how to get one that
    can't be fetched.
    """
    if name in records.SOURCES:
        return records.SOURCES[name](n_train or DEFAULT_GENERATED_ROWS)
    if name in public.SOURCES:
        X, y = public.read(name)
    elif name in generated.SOURCES:
        X, y = generated.SOURCES[name](HELD_OUT + (n_train or DEFAULT_GENERATED_ROWS))
    else:
        raise ValueError(f"There is no data set called {name!r}. Choose from {', '.join(NAMES)}.")

    # Only the small bundled sets have too few rows to spare the usual number.
    n_test = HELD_OUT if len(y) > HELD_OUT else len(y) // 4
    train = slice(n_test, None if n_train is None else n_test + n_train)
    return Dataset(X[train], y[train], X[:n_test], y[:n_test]).converted("float64")
