"""Fitting ordinary estimators to Dask arrays."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from fastml._base import draw_seed
from fastml._parameters import AT_LEAST_ONE, NONE, check_parameters
from fastml._types import Data, Indices
from fastml.distributed._blocks import blocks_of, combined, results, shared, task
from fastml.ensemble import merge_forests
from fastml.gaussian_process import SparseGaussianProcessRegressor

_FEWEST_GROUPS, _GROUP_BYTES = 4, 256 * 10**6
_SAMPLED_ROWS = 4096
_CANDIDATES_FOR_EACH = 20  # inducing point


def _taken(X: Data, y: Data, rows: Indices) -> tuple[Data, Data]:
    return X[rows], y[rows]


def _joined(*parts: tuple[Data, Data]) -> tuple[Data, Data]:
    X, y = map(np.concatenate, zip(*parts, strict=True))
    return X, y


def _added(*parts: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(sum, zip(*parts, strict=True)))


def _called(function: Any, X: Data, y: Data) -> Any:
    return function[0](X, y)


def fit_sparse_process(model: SparseGaussianProcessRegressor, X: Data, y: Data) -> SparseGaussianProcessRegressor:
    """Fit the model to Dask arrays, and return it. Given the same inducing points, it is the one that `fit` finds.

    Each block sends back only its sums, which are a matrix the size of the inducing points'. One sample of a few
    thousand rows comes to this process, for the inducing points and the default kernel.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastml.gaussian_process import SparseGaussianProcessRegressor
    >>> X = da.linspace(0, 6, 2000, chunks=500)[:, None]
    >>> y = da.sin(X[:, 0]) + da.random.default_rng(0).normal(0, 0.1, 2000).persist()
    >>> fit_sparse_process(SparseGaussianProcessRegressor(inducing_points=15), X, y).predict([[1.57]]).round(1)
    array([1.])
    """
    if not isinstance(model, SparseGaussianProcessRegressor):
        raise TypeError(f"Expected a SparseGaussianProcessRegressor, but got a {type(model).__name__}.")
    blocks, random = blocks_of(X, y), np.random.default_rng(draw_seed(model.random_state))
    rows, points = sum(block.rows for block in blocks), model.inducing_points
    wanted = max(_SAMPLED_ROWS, _CANDIDATES_FOR_EACH * points if isinstance(points, (int, np.integer)) else 0)
    chosen = np.sort(random.choice(rows, min(rows, wanted), replace=False))
    samples = [
        task(_taken, X, y, chosen[(chosen >= start) & (chosen < start + size)] - start) for X, y, start, size in blocks
    ]

    def total(function: Any) -> tuple[Any, ...]:
        sent = shared([function])  # in a list, or Dask would take it for a task
        return results(combined(_added, [task(_called, sent, block.X, block.y) for block in blocks]))  # type: ignore[no-any-return]

    X_sample, y_sample = results(combined(_joined, samples))
    return model.fit_parts(X_sample, y_sample, total)


def _dealt(X: Data, y: Data, hands: int, seed: Any) -> list[tuple[Data, Data]]:
    random = np.random.default_rng(seed)
    order = random.permutation(len(X))
    return [_taken(X, y, order[hand::hands]) for hand in random.permutation(hands)]


def _one_of_each_class(*parts: tuple[Data, Data]) -> tuple[Data, Data]:
    X, y = _joined(*parts)
    return _taken(
        X, y, np.unique(np.concatenate([np.unique(each, return_index=True)[1] for each in y.reshape(len(y), -1).T]))
    )


def _grown(forest: Any, common: tuple[Data, Data] | None, *parts: tuple[Data, Data]) -> Any:
    """The common rows have no weight. They only show it every class."""
    X, y = _joined(*parts, common) if common else _joined(*parts)
    return clone(forest).fit(X, y, common and np.arange(len(y)) < len(y) - len(common[1]))


def fit_forest(forest: Any, X: Data, y: Data, *, n_groups: int | None = None) -> Any:
    """A fitted copy of a random forest or extra trees, grown across the workers.

    The rows are dealt at random into groups, so their order does not matter, and each grows its share of the trees.
    A tree sees one group, so fewer are more accurate, above all for a rare class. By default there are 4, or as many as
    keep each under 256 MB.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastml.ensemble import RandomForestClassifier
    >>> X = da.arange(100, chunks=25)[:, None]
    >>> fit_forest(RandomForestClassifier(), X, X[:, 0] >= 50).predict([[10], [90]])
    array([False,  True])
    """
    if not {"n_estimators", "oob_score"} <= forest.get_params().keys() or not type(forest).__module__.startswith(
        "fastml"
    ):
        raise TypeError(f"Expected one of fastml's forests, but got a {type(forest).__name__}.")
    if forest.oob_score:
        raise ValueError("oob_score needs all the rows in one process. Score held-out rows with predict_blocks.")
    check_parameters(
        "fit_forest", {"n_groups": NONE | AT_LEAST_ONE, "n_estimators": AT_LEAST_ONE}, locals() | vars(forest)
    )
    blocks, seed = blocks_of(X, y), draw_seed(forest.random_state)
    wanted = n_groups or max(_FEWEST_GROUPS, -(-8 * int(np.prod(np.shape(X))) // _GROUP_BYTES))
    groups = min(wanted, forest.n_estimators, max(block.rows for block in blocks))
    hands = [task(_dealt, block.X, block.y, groups, [seed, block.start], outputs=groups) for block in blocks]
    common = None
    if is_classifier(forest):
        common = combined(_one_of_each_class, [task(_one_of_each_class, (block.X, block.y)) for block in blocks])
    seeds = np.random.default_rng(seed).integers(2**32, size=groups).tolist()
    shares = [
        clone(forest).set_params(n_estimators=len(range(k, forest.n_estimators, groups)), random_state=seeds[k])
        for k in range(groups)
    ]
    grown = results(
        [task(_grown, shared(share), common, *(each[k] for each in hands)) for k, share in enumerate(shares)]
    )
    return merge_forests(grown).set_params(random_state=forest.random_state)  # type: ignore[no-untyped-call]
