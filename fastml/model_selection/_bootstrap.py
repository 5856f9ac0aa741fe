"""Estimates from models that are fitted to rows drawn with replacement."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import get_tags, indexable
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.parallel import Parallel, delayed

from fastml._base import draw_seed
from fastml._parameters import AT_LEAST_ONE, AT_LEAST_TWO, CALLABLE, NONE, RANDOM_STATE, check_parameters
from fastml._samples import check_finite, check_size_of_targets, count_rows, densified, take_rows
from fastml._types import Data, Indices, Seed

_RULES = {
    "n_splits": AT_LEAST_ONE,
    "n_rounds": AT_LEAST_TWO,
    "random_state": RANDOM_STATE,
    "true_function": NONE | CALLABLE,
}
_DRAWN = 0.632  # 1 - 1/e, the share of the rows that a sample holds


class BootstrapSplit(BaseCrossValidator):
    """Each split trains on as many rows as there are, drawn with replacement, and tests on those that were not drawn.

    Examples
    --------
    >>> train, test = next(BootstrapSplit(random_state=0).split(range(10)))
    >>> len(train), set(train) & set(test)
    (10, set())
    """

    __module__ = "fastml.model_selection"  # so that this file can move

    def __init__(self, n_splits: int = 100, *, random_state: Seed = None) -> None:
        self.n_splits, self.random_state = n_splits, random_state
        check_parameters("BootstrapSplit", _RULES, vars(self))

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        """`n_splits`."""
        return self.n_splits

    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[tuple[Indices, Indices]]:
        """A sample that leaves no row out is drawn again."""
        if (rows := count_rows(indexable(X, y)[0])) < 2:
            raise ValueError(f"A bootstrap needs at least 2 rows, but X has {rows}.")
        random = np.random.default_rng(draw_seed(self.random_state))
        for _ in range(self.n_splits):
            while (counts := np.bincount(drawn := random.integers(rows, size=rows), minlength=rows)).all():
                pass
            yield drawn, np.flatnonzero(counts == 0)


class BootstrapError(NamedTuple):
    """`error` is the .632+ estimate. It lies between the `apparent` error on the fitted rows and the `out_of_bag` one.

    It is nearer the latter, the nearer that is to the error with `no_information`.
    """

    error: float
    apparent: float
    out_of_bag: float
    no_information: float


class BiasVariance(NamedTuple):
    """`noise` is None if the true function was not given, and `bias` then includes it."""

    error: float
    bias: float
    variance: float
    noise: float | None

    @property
    def bias_includes_noise(self) -> bool:
        return self.noise is None

    def __repr__(self) -> str:
        rest = " (which includes the noise)" if self.noise is None else f", noise {self.noise:.4g}"
        return f"error {self.error:.4g}: variance {self.variance:.4g}, bias {self.bias:.4g}{rest}"


def _as_columns(y: Data, rows: int, classifies: bool) -> NDArray[Any]:
    values = np.asarray(y, None if classifies else np.float64)
    if not values.ndim or len(values) != rows:
        raise ValueError(f"Expected a target for each of {rows} rows, but got shape {values.shape}.")
    if not rows:
        raise ValueError("There are 0 samples, but at least 1 is needed.")
    if values.dtype.kind == "f":
        check_finite(values, "y")
        check_size_of_targets(values, "A target or a prediction")
    return values.reshape(rows, -1)


def _losses(first: NDArray[Any], second: NDArray[Any], classifies: bool) -> NDArray[Any]:
    return (first != second if classifies else (first - second) ** 2).mean(axis=-1)  # type: ignore[no-any-return]


def _predicted(estimator: Any, X: Data, y: Data, rows: Indices, new: Data) -> NDArray[Any]:
    """y is that of those rows."""
    drawn = take_rows(X, rows)
    if get_tags(estimator).input_tags.pairwise:  # so the columns stand for rows too
        drawn, new = (np.asarray(densified(each))[:, rows] for each in (drawn, new))
    return _as_columns(clone(estimator).fit(drawn, y).predict(new), count_rows(new), is_classifier(estimator))


def _splits(targets: NDArray[Any], classifies: bool, count: int, seed: int) -> Iterator[tuple[Indices, Indices]]:
    """A sample of only one class is drawn again."""
    must_vary = classifies and len(targets) > 2 and (targets != targets[0]).any()
    every = BootstrapSplit(2**62, random_state=seed).split(targets)
    return islice((each for each in every if not must_vary or (targets[each[0]] != targets[each[0][0]]).any()), count)


def _chance_error(y: NDArray[Any], predicted: NDArray[Any], classifies: bool) -> float:
    """The mean loss of every target with every prediction."""
    if not classifies:
        return float((y.var(axis=0) + predicted.var(axis=0) + (y.mean(axis=0) - predicted.mean(axis=0)) ** 2).mean())
    return float(1 - sum(((y == each).mean(axis=0) * (predicted == each).mean(axis=0)).mean() for each in np.unique(y)))


def bootstrap_error(
    estimator: Any, X: Data, y: Data, n_splits: int = 100, *, random_state: Seed = None, n_jobs: int | None = None
) -> BootstrapError:
    """Efron and Tibshirani's .632+ estimate of a classifier's error rate, or of a regressor's mean squared error.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.neighbors import KNeighborsClassifier
    >>> found = bootstrap_error(KNeighborsClassifier(1), *load_iris(return_X_y=True), random_state=0)
    >>> found.apparent, round(found.error, 2)
    (0.0, 0.03)
    """
    check_parameters("bootstrap_error", _RULES, locals())
    (X, y), classifies = indexable(X, y), is_classifier(estimator)
    targets, seed = _as_columns(y, rows := count_rows(X), classifies), draw_seed(random_state) % 2**32
    fits = (
        delayed(_predicted)(estimator, X, take_rows(y, train), train, take_rows(X, test))
        for train, test in _splits(targets, classifies, n_splits, seed)
    )
    sums, counts = np.zeros(rows), np.zeros(rows)
    for predicted, (_, test) in zip(Parallel(n_jobs)(fits), _splits(targets, classifies, n_splits, seed), strict=True):
        sums[test] += _losses(predicted, targets[test], classifies)
        counts[test] += 1
    own = _predicted(estimator, X, y, np.arange(rows), X)
    apparent, chance = float(_losses(own, targets, classifies).mean()), _chance_error(targets, own, classifies)
    out_of_bag = float((sums[counts > 0] / counts[counts > 0]).mean())
    capped = min(out_of_bag, chance)
    overfit = (capped - apparent) / (chance - apparent) if capped > apparent else 0
    extra = (capped - apparent) * (1 - _DRAWN) * _DRAWN * overfit / (1 - (1 - _DRAWN) * overfit)
    return BootstrapError((1 - _DRAWN) * apparent + _DRAWN * out_of_bag + extra, apparent, out_of_bag, chance)


def bias_variance_decomposition(
    estimator: Any,
    X: Data,
    y: Data,
    X_test: Data,
    y_test: Data,
    *,
    true_function: Callable[[Data], Data] | None = None,
    n_rounds: int = 100,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> BiasVariance:
    """How much of the error on the test rows is the mean model's, and how much comes from the sample that it was given.

    It fits `n_rounds` bootstrap samples. A regressor's `bias` is squared, and the parts add up to the squared error.
    A classifier's are the rates at which the commonest prediction is wrong, and at which a prediction differs from it
    (Domingos, 2000), which do not add up.

    `true_function` gives the targets of rows without their noise, which is then set apart. A regressor's residuals
    from it also get random signs in each round, or else the noise in y would pass for bias.

    Examples
    --------
    >>> from fastml.linear_model import LinearRegression
    >>> X, y = [[0], [1], [2], [3]] * 9, [0, 2, 4, 6] * 9
    >>> round(bias_variance_decomposition(LinearRegression(), X, y, [[4]], [9], n_rounds=5).bias, 6)
    1.0
    """
    check_parameters("bias_variance_decomposition", _RULES, locals())
    (X, y), classifies, seed = indexable(X, y), is_classifier(estimator), draw_seed(random_state) % 2**32
    observed, random = _as_columns(y_test, count_rows(X_test), classifies), np.random.default_rng([seed, 1])
    truth = observed if true_function is None else _as_columns(true_function(X_test), len(observed), classifies)
    clean = None if true_function is None or classifies else _as_columns(true_function(X), count_rows(X), False)

    def targets(rows: Indices) -> Data:
        if clean is None:
            return take_rows(y, rows)
        residuals = _as_columns(drawn := take_rows(y, rows), len(rows), False) - clean[rows]
        return (clean[rows] + residuals * random.choice([-1, 1], (len(rows), 1))).reshape(np.shape(drawn))

    splits = _splits(_as_columns(y, count_rows(X), classifies), classifies, n_rounds, seed)
    predicted = np.array(
        Parallel(n_jobs)(delayed(_predicted)(estimator, X, targets(rows), rows, X_test) for rows, _ in splits)
    )
    if classifies:
        unique_labels(predicted[0].ravel(), observed.ravel(), truth.ravel())  # which refuses text beside numbers
    usual = _commonest(predicted) if classifies else predicted.mean(axis=0)
    pairs = (predicted, observed), (usual, truth), (predicted, usual), (observed, truth)
    error, bias, variance, noise = (float(_losses(one, other, classifies).mean()) for one, other in pairs)
    return BiasVariance(
        error if classifies else bias + variance + noise, bias, variance, None if true_function is None else noise
    )


def _commonest(predicted: NDArray[Any]) -> NDArray[Any]:
    labels = np.unique(predicted)
    return labels[np.argmax([(predicted == each).sum(axis=0) for each in labels], axis=0)]  # type: ignore[no-any-return]
