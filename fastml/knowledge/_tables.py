"""A network's parts as users give them: edges, observations, and tables as nested mappings."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._chances import as_distributions
from fastml._columns import as_table, columns_of, is_gap
from fastml._types import Data, Floats, Indices
from fastml.knowledge._rules import plain

_SHOWN = 12  # of the names that an error lists


def listed(names: Iterable[Any]) -> str:
    every = list(map(repr, names))
    return ", ".join(every[:_SHOWN] + ["..."] * (len(every) > _SHOWN))


def parents_first(parents: Mapping[Any, Iterable[Any]]) -> list[Any]:
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise ValueError(f"The edges have a cycle: {' -> '.join(map(repr, error.args[1]))}.") from None


def parents_of(edges: Iterable[Any], variables: Sequence[Any], lack: str) -> dict[Any, list[Any]]:
    """In the order of the edges. `lack` is what the user must give for each variable."""
    parents: dict[Any, dict[Any, None]] = {variable: {} for variable in variables}
    for edge in edges:
        if isinstance(edge, (str, set)) or not hasattr(edge, "__len__") or len(edge) != 2:
            raise ValueError(f"Each edge must be a pair, (parent, child). Got {edge!r}.")
        for end in edge:
            if end not in parents:
                raise ValueError(
                    f"The edges name {end!r}, but there is no {lack} for it, only for {listed(variables)}."
                )
        parents[edge[1]][edge[0]] = None
    parents_first(parents)
    return {child: list(each) for child, each in parents.items()}


def _as_meant(column: NDArray[Any], source: Data) -> NDArray[Any]:
    """NumPy makes floats of integers that have gaps, and float32's 0.1 would become 0.10000000149."""
    declared = str(getattr(source, "dtype", "")).lower()
    if declared.startswith(("int", "uint")) and column.dtype.kind == "f":
        return np.array(source.to_list(), object)
    if declared == "float32":
        distinct, places = np.unique(np.asarray(source, np.float32), return_inverse=True)
        return np.array(list(map(plain, distinct)))[places]
    return column


def named_columns(frame: Data) -> dict[Any, NDArray[Any]]:
    """Of a frame, a mapping of columns, or an array, whose columns are known by their numbers."""
    if isinstance(frame, Mapping):
        names, columns = list(frame), [as_table(each) for each in frame.values()]
    elif len((frame := as_table(frame)).shape) == 2:
        names, columns = list(getattr(frame, "columns", range(frame.shape[1]))), columns_of(frame)
        frame = frame if hasattr(frame, "columns") else columns
    else:
        names, columns = [], []
    if len({each.shape for each in columns}) != 1 or columns[0].ndim != 1:
        raise ValueError("Expected a data frame, or a mapping of columns of one length.")
    if not len(columns[0]):
        raise ValueError("The frame has no rows, but at least one row is needed.")
    if len(set(names)) < len(names):
        raise ValueError(f"The columns' names must differ. Got {listed(names)}.")
    return {name: _as_meant(column, frame[name]) for name, column in zip(names, columns, strict=True)}


def _is_fraction(value: Any) -> bool:
    return isinstance(value, (float, np.floating)) and abs(float(value)) < 2**24 and not value.is_integer()


class Codes(dict[Any, int]):
    """The number of each of a variable's values. A gap has the number after the last."""

    def __init__(self, name: Any, values: Sequence[Any]) -> None:
        super().__init__(zip(values, range(len(values)), strict=True))
        self._name = name

    @cached_property
    def _in_float32(self) -> dict[np.float32, int]:
        return {np.float32(value): code for value, code in self.items() if _is_fraction(value)}

    def __missing__(self, value: Any) -> int:
        """A fraction is the same value whether or not it has been through float32."""
        if is_gap(value):
            return len(self)
        if _is_fraction(value) and (code := self._in_float32.get(np.float32(value))) is not None:
            return code
        raise unknown_value(self._name, value, self)

    def of(self, column: NDArray[Any]) -> Indices:
        return np.fromiter(map(self.__getitem__, column.tolist()), np.int64, len(column))


def unknown_value(name: Any, value: Any, values: Iterable[Any]) -> ValueError:
    return ValueError(f"{value!r} is an unknown value of {name!r}, whose values are {listed(values)}.")


def _rows_of(name: Any, table: Any, parents: Sequence[Any]) -> dict[tuple[Any, ...], Mapping[Any, float]]:
    if isinstance(table, Mapping) and table:
        if not parents and not any(isinstance(each, Mapping) for each in table.values()):
            return {(): table}
        if parents and all(isinstance(row, Mapping) for row in table.values()):
            if len(parents) > 1:
                return dict(table)
            return {key if isinstance(key, tuple) and len(key) == 1 else (key,): row for key, row in table.items()}
    form = f"the values of its parents ({listed(parents)}) to a mapping from " if parents else ""
    raise ValueError(f"The table of {name!r} must be a mapping from {form}each of its values to a probability.")


def read_tables(tables: Mapping[Any, Any], parents: Mapping[Any, list[Any]]) -> tuple[list[list[Any]], list[Floats]]:
    """Each variable's values, and its probabilities with an axis for each parent and then one for itself."""
    rows = {name: _rows_of(name, table, parents[name]) for name, table in tables.items()}
    values = {name: list(dict.fromkeys(value for row in own.values() for value in row)) for name, own in rows.items()}

    def as_array(name: Hashable) -> Floats:
        keys = []
        for key in product(*(values[parent] for parent in parents[name])):
            if key not in rows[name]:
                raise ValueError(f"The table of {name!r} has no row for {key}, as values of {listed(parents[name])}.")
            keys.append(key)
        if strangers := rows[name].keys() - keys:
            raise ValueError(
                f"The table of {name!r} has unknown values of {listed(parents[name])}: {listed(strangers)}."
            )
        chances = np.array([[rows[name][key].get(value, 0) for value in values[name]] for key in keys], np.float64)
        chances = as_distributions(chances, lambda row: f"of {name!r}" + f" given {keys[row]}" * bool(keys[row]))
        return chances.reshape([len(values[each]) for each in (*parents[name], name)])  # type: ignore[no-any-return]

    return list(values.values()), list(map(as_array, tables))


def written_table(chances: Floats, values: Sequence[Sequence[Any]]) -> dict[Any, Any]:
    """The reverse, given the values along each axis."""
    *of_parents, own = values
    rows = [dict(zip(own, row, strict=True)) for row in chances.reshape(-1, len(own)).tolist()]
    keys = product(*of_parents) if len(of_parents) != 1 else of_parents[0]
    return dict(zip(keys, rows, strict=True)) if of_parents else rows[0]
