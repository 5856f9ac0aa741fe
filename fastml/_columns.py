"""Tables with text, categories and gaps, as the numbers that the core reads: codes from 0, and NaN for a gap."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastml._types import Data, Floats

# For each column, its values in order, or None if it holds numbers.
Categories: TypeAlias = list[list[Any] | None]

_FEW_ROWS = 64  # of a frame, which are quicker to read together than a column at a time


def as_table(X: Data) -> Data:
    """A frame or an array. A list's numbers stay numbers beside its text."""
    if hasattr(X, "columns") or hasattr(X, "tocsr"):
        return X
    array = np.asarray(X)
    return np.asarray(X, object) if array.dtype.kind in "US" and not isinstance(X, np.ndarray) else array


def as_rows(X: Data) -> Data:
    """`as_table`, for a model that only picks rows, and leaves its members to read them."""
    table = X.tocsr() if hasattr(X, "tocsr") and X.format != "csc" else as_table(X)
    if not table.shape:
        raise ValueError(f"X must have a row for each sample, but is {X!r}, which has no dimensions.")
    if not table.shape[0]:
        raise ValueError("X has 0 samples, but at least 1 is needed.")
    return table


def columns_of(X: Data) -> list[NDArray[Any]]:
    if isinstance(X, np.ndarray):
        return list(X.T)
    if not hasattr(X, "iloc"):
        return [np.asarray(X[name].to_numpy()) for name in X.columns]
    if len(X) <= _FEW_ROWS and not any(dtype.kind in "mM" for dtype in X.dtypes):
        return list(X.to_numpy(object).T)
    columns = (column for _, column in X.items())
    return [(each.dt.tz_convert(None) if hasattr(each.dtype, "tz") else each).to_numpy() for each in columns]


def is_gap(value: Any) -> bool:
    """None, and all that is not equal to itself. pandas' NA won't say."""
    return value is None or not (isinstance(same := value == value, (bool, np.bool_)) and same)


def _as_numbers(column: NDArray[Any]) -> Floats:
    if column.dtype.kind in "mM":  # in seconds, whatever unit they came in
        return (column - (np.datetime64(0, "s") if column.dtype.kind == "M" else 0)) / np.timedelta64(1, "s")  # type: ignore[no-any-return]
    try:
        return column.astype(np.float64, copy=False)
    except TypeError:
        return np.array([np.nan if is_gap(value) else float(value) for value in column.tolist()])


def _holds_text(column: NDArray[Any], name: object) -> bool:
    if column.dtype.kind in "US":  # where NumPy has made text of any numbers
        with suppress(ValueError):
            _as_numbers(column)
            return False
        return True
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} of X holds it.")
    if column.dtype.kind in "fiubmM":
        return False
    values = list(column) if column.dtype.kind != "O" else column.tolist()
    examples = dict(zip(map(type, values), values, strict=True)).values()
    for value in examples:
        if not (isinstance(value, (str, bytes, Number, np.bool_)) or is_gap(value)) or isinstance(
            value, np.timedelta64
        ):
            raise TypeError(
                f"Column {name!r} of X holds a {type(value).__name__}, but each argument must be a string or a number."
            )
    return any(isinstance(value, (str, bytes)) for value in examples)


def distinct_values(column: NDArray[Any]) -> list[Any]:
    values = {value.item() if isinstance(value, np.generic) else value for value in set(column.tolist())}
    known = [value for value in values if not is_gap(value)]
    with suppress(TypeError):
        return sorted(known)
    return sorted(known, key=repr)


def find_categories(X: Data, rows: Any, is_chosen: Callable[[int, Floats], bool]) -> Categories:
    """The values in `rows` of each column of text or categories, and of the columns of numbers that are chosen."""
    names, dtypes = getattr(X, "columns", range(X.shape[1])), getattr(X, "dtypes", [""] * X.shape[1])
    found: Categories = []
    for number, (name, dtype, column) in enumerate(zip(names, dtypes, columns_of(X), strict=True)):
        is_declared = str(dtype).lower().startswith(("categor", "enum", "dictionary", "str"))
        # A column of nothing but gaps has no categories, so it is a gap whatever it holds later.
        is_declared |= column.dtype == object and all(map(is_gap, column))
        categorical = is_declared or _holds_text(column, name) or is_chosen(number, _as_numbers(column))
        found.append(distinct_values(column[rows]) if categorical else None)
    return found


class Encoder:
    """A value that is not among a column's categories becomes a gap."""

    def __init__(self, categories: Sequence[list[Any] | None]) -> None:
        self._codes = [None if each is None else dict(zip(each, range(len(each)), strict=True)) for each in categories]
        self.has_categories = any(codes is not None for codes in self._codes)

    def __call__(self, X: Data) -> NDArray[Any]:
        if not self.has_categories:
            dtypes = [X.dtype] if isinstance(X, np.ndarray) else set(X.dtypes)
            are_numbers = all(getattr(dtype, "kind", "") in ("f", "i", "u") for dtype in dtypes)
            if are_numbers and (plain := X if isinstance(X, np.ndarray) else X.to_numpy()).dtype != object:
                return plain
        encoded = np.empty(X.shape, order="F")
        for number, (codes, column) in enumerate(zip(self._codes, columns_of(X), strict=True)):
            if codes is not None:
                encoded[:, number] = list(map(codes.get, column.tolist(), repeat(np.nan)))
                continue
            try:
                if column.dtype.kind == "c":
                    raise ValueError(f"it has dtype {column.dtype}")
                encoded[:, number] = _as_numbers(column)
            except (TypeError, ValueError) as error:
                name = getattr(X, "columns", range(X.shape[1]))[number]
                raise type(error)(
                    f"Column {name!r} of X held real numbers in the fit, but now does not: {error}"
                ) from None
        return encoded
