"""CascadeSVC, after Graf and others (2004)."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import combinations
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fastml._base import sharing_docs, warn_of_shortfall
from fastml._core import native
from fastml._covariance import is_named, scale_gamma
from fastml._parameters import AT_LEAST_ONE, Rule
from fastml._samples import check_finite, runs_of
from fastml._types import ClassWeight, Data, Floats, Indices
from fastml._weights import class_weights
from fastml.distributed._blocks import blocks_of, combined, is_lazy, predict_blocks, results, shared, task
from fastml.svm import SVC

_FEWEST_SENT = 200  # rows that a block may send, even beside few support vectors
_NEAR_MARGIN = 1.05  # a row within this stays for the next pass, which would likely want it back
_PAIR_VALUES = 1 << 22  # in memory at once


class _Rows(NamedTuple):
    X: NDArray[Any]
    y: NDArray[Any]
    numbers: Indices

    def take(self, rows: Any) -> "_Rows":
        return _Rows(*(each[rows] for each in self))


def _numbered(X: Data, y: Data, start: int) -> _Rows:
    return _Rows(X, y.reshape(len(X)), np.arange(start, start + len(X)))


def _joined(*parts: _Rows) -> _Rows:
    return _Rows(*map(np.concatenate, zip(*parts, strict=True)))


def _survey(rows: _Rows) -> tuple[dict[Any, int], int, float, float]:
    check_finite(rows.X)
    if rows.y.dtype.kind == "f":
        check_finite(rows.y, "y")
    check_classification_targets(rows.y)
    labels, counts = np.unique(rows.y, return_counts=True)
    with np.errstate(all="ignore"):  # the machine says so if the rows overflow
        mean, variance = rows.X.mean(dtype=np.float64), rows.X.var(dtype=np.float64)
    return dict(zip(labels.tolist(), counts.tolist(), strict=True)), rows.X.size, mean, variance


def _support_of(machine: SVC, *parts: _Rows) -> _Rows:
    """Rows of one class have no boundary, so a few of them stand in until feedback finds the right ones."""
    rows = _joined(*parts)
    present, firsts = np.unique(rows.y, return_index=True)
    weights = {label: machine.class_weight[label] for label in present.tolist()}  # type: ignore[index]
    if np.count_nonzero(list(weights.values())) < 2:
        support = np.linspace(0, len(rows.y) - 1, _FEWEST_SENT, dtype=np.int64)
    else:
        support = clone(machine).set_params(class_weight=weights).fit(rows.X, rows.y).support_
    return rows.take(np.union1d(support, firsts))


def _margins(machine: SVC, rows: _Rows) -> Floats:
    """The least, over the pairs of classes that each row is in. A row with no weight can't violate one."""
    pairs, codes = np.array(list(combinations(range(len(machine.classes_)), 2))), machine.classes_.searchsorted(rows.y)
    margins = np.empty(len(codes))
    for run in runs_of(len(codes), max(1, _PAIR_VALUES // len(pairs))):
        # In float64, because a float32 row's values may be rounded by as much as `tol`.
        values = machine.decision_function(rows.X[run].astype(np.float64))
        values, own = -values[:, None] if values.ndim == 1 else values, codes[run, None]
        margins[run] = np.where(own == pairs[:, 0], values, np.where(own == pairs[:, 1], -values, np.inf)).min(axis=1)
    return np.where(vars(machine)["class_weight_"][codes] > 0, margins, np.inf)


def _violators(machine: SVC, rows: _Rows, trained: Indices, most: int) -> tuple[_Rows, float]:
    """Among the rows that it was not trained on, the worst that are inside the margin, and the greatest violation."""
    violations = np.where(np.isin(rows.numbers, trained), 0, 1 - _margins(machine, rows))
    chosen = np.flatnonzero(violations > machine.tol / 2)
    return rows.take(chosen[np.argsort(-violations[chosen], kind="stable")[:most]]), float(violations.max())


def _fitted(machine: SVC, rows: _Rows) -> tuple[SVC, NDArray[np.bool_]]:
    machine = clone(machine).fit(rows.X, rows.y)
    is_kept = _margins(machine, rows) < _NEAR_MARGIN
    is_kept[machine.support_] = is_kept[np.unique(rows.y, return_index=True)[1]] = True
    return machine, is_kept


@sharing_docs()
class CascadeSVC(SVC):
    """`fastml.svm.SVC` for Dask arrays. It ends at the same optimum, and then is that model.

    Each block finds its support vectors, and pairs of those sets are merged and thinned until one is left. Then each
    block sends back its rows that violate the KKT conditions, until none does. Only the support vectors and the rows
    beside them gather, so it suits problems in which those are a small share.

    Parameters
    ----------
    C, kernel, degree, gamma, coef0, tol, cache_size, class_weight, decision_function_shape, break_ties
        As `SVC` has them. "scale" and "balanced" come from all the rows. The kernel can't be "precomputed".
    max_passes : int, default=50
        Of feedback.
    %(threads)s

    Attributes
    ----------
    n_passes_ : int
    support_, support_vectors_, dual_coef_, intercept_, dual_objective_, kkt_gap_
        And the others of `SVC`.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.arange(100.0, chunks=25)[:, None]
    >>> model = CascadeSVC(kernel="linear", C=10).fit(X, X[:, 0] >= 50)
    >>> model.support_.tolist(), model.predict(X)[48:52].compute()
    ([49, 50], array([False, False,  True,  True]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**SVC._rules, "max_passes": AT_LEAST_ONE}
    max_time = None
    verbose = False

    max_passes: int

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        max_passes: int = 50,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:  # type: ignore[override]
        """Persist the arrays first if they are costly to make, because every pass reads them."""
        return self._run_fit(X, y)

    def _machine(self, blocks: list[Any], n_features: int) -> SVC:
        """With the settings that depend on all the rows."""
        tallies, sizes, means, variances = zip(*results([task(_survey, each) for each in blocks]), strict=True)
        counts = dict(sorted(sum(map(Counter, tallies), Counter[Any]()).items()))
        factors = class_weights(
            self.class_weight,
            np.array(list(counts)),
            np.arange(len(counts)),
            np.array(list(counts.values()), np.float64),
        )
        with np.errstate(all="ignore"):
            variance = np.average(np.add(variances, (means - np.average(means, weights=sizes)) ** 2), weights=sizes)
        gamma = scale_gamma(n_features, float(variance)) if self.gamma == "scale" else self.gamma
        own: dict[str, Any] = {
            name: value
            for name, value in self.get_params(deep=False).items()  # type: ignore[no-untyped-call]
            if name != "max_passes"
        }
        settings: dict[str, Any] = {
            "class_weight": dict(zip(counts, factors.tolist(), strict=True)),
            "decision_function_shape": "ovo",
        }
        own.update(settings, gamma=gamma, break_ties=False)
        return SVC(**own)

    def _fit(self, job: native.Job, *data: Any) -> None:
        if is_named(self.kernel, "precomputed"):
            raise ValueError("A cascade compares rows of different blocks, so its kernel can't be 'precomputed'.")
        parts = blocks_of(*data)
        blocks, shape = [task(_numbered, *part[:3]) for part in parts], np.shape(data[0])
        machine = self._machine(blocks, shape[1])
        thinned = [task(partial(_support_of, machine), each) for each in blocks]
        rows = results(combined(partial(_support_of, machine), thinned, fan_in=2))
        for passes in range(1, self.max_passes + 1):
            self.n_passes_ = passes
            (fitted, is_kept), trained = _fitted(machine, rows), rows.numbers
            sent, most = (shared(fitted), shared(trained)), max(_FEWEST_SENT, len(trained) // len(blocks))
            found, violations = zip(
                *results([task(_violators, sent[0], each, sent[1], most) for each in blocks]), strict=True
            )
            if max(violations) <= self.tol / 2:
                break
            rows = _joined(rows.take(is_kept), *found)
        else:
            warn_of_shortfall(
                f"After max_passes={self.max_passes}, a row still violates the KKT conditions by {max(violations):.3g}."
            )
        state = {name: value for name, value in vars(fitted).items() if name not in fitted.get_params(deep=False)}  # type: ignore[no-untyped-call]
        validate_data(self, data[0], skip_check_array=True)  # which keeps a frame's names
        self._store(
            **state
            | {
                "support_": trained[fitted.support_],
                "shape_fit_": shape,
                "kkt_gap_": max(state["kkt_gap_"], *violations),
            }
        )

    def predict(self, X: Data) -> Any:
        """The class that wins the most pairs. For a Dask array, the result is one too."""
        return predict_blocks(self, X) if is_lazy(X) else super().predict(X)

    def decision_function(self, X: Data) -> Any:
        """As `SVC`'s. For a Dask array, the result is one too."""
        return predict_blocks(self, X, "decision_function") if is_lazy(X) else super().decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = False
        return tags  # type: ignore[no-any-return]
