"""Dask arrays as blocks of whole rows. Every task is a pure function, so Dask can redo a lost worker's."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from fastml._core import native
from fastml._reals import real_array
from fastml._types import Data

try:
    import dask.array as da
    from dask import config
    from dask.base import compute, get_scheduler
    from dask.delayed import delayed
except ImportError as error:
    raise ImportError("fastml.distributed needs Dask: pip install 'fastml-native[dask]'") from error

_FAN_IN = 4  # results that one task combines


class Block(NamedTuple):
    X: Any  # delayed
    y: Any
    start: int
    rows: int


def task(function: Callable[..., Any], *arguments: Any, outputs: int | None = None) -> Any:
    return delayed(function, pure=False, nout=outputs)(*arguments)


def shared(value: Any) -> Any:
    """It goes into the graph once, however many tasks take it."""
    return delayed(value, pure=False, traverse=False)


def results(tasks: Any) -> Any:
    if get_scheduler() is not None:
        return compute(tasks)[0]
    # Dask's own threads outlive a call, and a forked child would wait for them for ever.
    with ThreadPoolExecutor(config.get("num_workers", None) or native.default_threads()) as pool:
        return compute(tasks, scheduler=pool)[0]


def combined(combine: Callable[..., Any], tasks: Sequence[Any], fan_in: int = _FAN_IN) -> Any:
    """Through a tree of tasks, each of which is given a few results."""
    while len(tasks) > 1:
        groups = [tasks[start : start + fan_in] for start in range(0, len(tasks), fan_in)]
        tasks = [task(combine, *group) if group[1:] else group[0] for group in groups]
    return tasks[0]


def is_lazy(X: Data) -> bool:
    return isinstance(X, da.Array)


def _whole_rows(X: Data, name: str, chunks: Any = None) -> Any:
    if hasattr(X, "to_dask_array"):
        raise TypeError(f"{name} must be a Dask array. Convert a frame with to_dask_array(lengths=True).")
    if hasattr(X._meta if is_lazy(X) else X, "tocsr"):
        raise TypeError(f"{name} is sparse, but fastml.distributed takes only dense arrays.")
    array = X if is_lazy(X) else da.from_array(given := np.asarray(X), "auto" if given.dtype != object else -1)
    if np.isnan(array.shape).any():
        raise ValueError(f"The sizes of {name}'s chunks are not known. Call compute_chunk_sizes() on it first.")
    if not array.ndim or not array.size:
        raise ValueError(f"{name} is empty, or is not an array: its shape is {array.shape}.")
    if chunks and sum(chunks) != len(array):
        raise ValueError(
            f"X and y must have the same number of rows, but their lengths are {sum(chunks)} and {len(array)}."
        )
    return array.rechunk((chunks or tuple(filter(None, array.chunks[0])), *array.shape[1:]))


def blocks_of(X: Data, y: Data) -> list[Block]:
    if (X := _whole_rows(X, "X")).dtype == object:
        X = X.map_blocks(real_array, meta=np.empty((0,) * X.ndim))
    if X.ndim != 2 or X.dtype.kind not in "fiub":
        raise ValueError(f"X must be a 2-D array of numbers, but has shape {X.shape} and dtype {X.dtype}.")
    sizes, y = X.chunks[0], _whole_rows(y, "y", X.chunks[0])
    return list(map(Block, X.to_delayed().ravel(), y.to_delayed().ravel(), np.cumsum([0, *sizes]).tolist(), sizes))


def _answer(X: Data, model: Any, method: str) -> Any:
    return getattr(model, method)(X)


def predict_blocks(model: Any, X: Data, method: str = "predict") -> Any:
    """A lazy Dask array of any fitted estimator's or frozen predictor's results, for each block of X's rows.

    It computes the first block now, to learn their shape.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastml.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0], [1]], [1, 3])
    >>> predict_blocks(model, da.arange(4, chunks=2)[:, None]).compute().round(6)
    array([1., 3., 5., 7.])
    """
    X = _whole_rows(X, "X")
    if not isinstance(first := _answer(results(X[:1]), model, method), np.ndarray):
        raise TypeError(f"{method} must return one NumPy array, but gave a {type(first).__name__}.")
    sent = shared(model)
    return da.concatenate(
        [
            da.from_delayed(task(_answer, block, sent, method), (rows, *first.shape[1:]), first.dtype)
            for block, rows in zip(X.to_delayed().ravel(), X.chunks[0], strict=True)
        ]
    )
