"""LabelPropagation and LabelSpreading."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastml._base import Classifier, Estimator, TakesSparse, check_features, sharing_docs, warn_of_shortfall
from fastml._core import native
from fastml._covariance import Covariance, named_term
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, CALLABLE, NON_NEGATIVE, PROPER_FRACTION, RUN_RULES, Rule, one_of
from fastml._predictors import Expansion, KernelPredictor, Prediction, Voting
from fastml._samples import all_finite, check_finite, densified
from fastml._types import Data, Floats, Indices, Matrix
from fastml.neighbors import NearestNeighbors
from fastml.semi_supervised._labels import read_labels

_LEAST_SUM = 1e-280  # below which a row's weights have underflowed

_with_shared_docs = sharing_docs(
    graph="""
        kernel : {"rbf", "knn"} or callable, default="rbf"
            "rbf" holds a matrix of the rows squared, and "knn" suits any number of rows. A callable is given two sets
            of rows, and returns the weights between them.
        gamma : float, default=20
        n_neighbors : int, default=7
        tol : float, default=1e-3
            It stops when the changes of all the distributions add up to less.
        n_jobs : int, optional
            The most threads to use. By default, all usable cores.
        max_time : float, optional
            Seconds after which the fit stops, with a usable model and a warning.
        verbose : bool, default=False
            Whether to show a progress bar.
        """,
    attributes="""
        label_distributions_ : ndarray of shape (n_samples, n_classes)
            A row that no label reaches has that of the nearest row that one does.
        transduction_, classes_, X_, n_iter_
        """,
)


class _Sources(NamedTuple):
    neighbours: NearestNeighbors
    sums: KernelPredictor | None


def _row_sums(values: Floats) -> Floats:
    """As a column. `sum` is slow along short rows."""
    sums: Floats = np.einsum("ij->i", values)
    return sums[:, None]


class _Propagating(TakesSparse, Classifier, Estimator[_Sources]):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "kernel": one_of("rbf", "knn") | CALLABLE,
        "gamma": NON_NEGATIVE,
        "n_neighbors": AT_LEAST_ONE,
        "max_iter": AT_LEAST_ONE,
        "tol": NON_NEGATIVE,
    }
    _model_attributes = frozenset({"X_", "label_distributions_"})

    kernel: Any
    gamma: float
    n_neighbors: int
    max_iter: int
    tol: float
    X_: Any
    classes_: NDArray[Any]
    label_distributions_: Floats
    _fitted: tuple[Any, float, int]  # the kernel, gamma and n_neighbors

    def fit(self, X: Data, y: Data) -> Self:
        """Spread the labels to the rows that are marked -1."""
        return self._run_fit(X, y)

    def _stepper(self, graph: Any, given: Floats, known: Indices) -> Callable[[Floats], Floats]:
        """It may overwrite the graph."""
        raise NotImplementedError

    def _product(self, graph: Any, spread: Floats) -> Floats:
        """BLAS would copy the whole graph at each step."""
        product: Floats = native.matmul(graph, spread, self.n_jobs) if isinstance(graph, np.ndarray) else graph @ spread
        return product

    def _graph(self, job: native.Job, X: Matrix) -> Any:
        if callable(self.kernel):
            graph = self.kernel(X, X)
            graph = (sp.csr_array(graph) if hasattr(graph, "tocsr") else np.asarray(graph)).astype(np.float64)
            if graph.shape != (X.shape[0],) * 2 or not all_finite(graph.data if sp.issparse(graph) else graph):
                raise ValueError("The kernel must return a finite weight for each pair of rows, as a square matrix.")
            return graph
        if self.kernel == "knn":
            return sp.csr_array(
                NearestNeighbors(n_neighbors=self.n_neighbors, n_jobs=self.n_jobs).fit(X).kneighbors_graph(X)
            )
        require_memory(8 * X.shape[0] ** 2, "The rbf graph", "Use kernel='knn'.")
        covariance = Covariance((named_term("rbf", self.gamma),))
        return native.gram(job, covariance.kernel, covariance.samples(X), None)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = check_features(self, data[0], reset=True)
        check_finite(X)
        classes, known, codes = read_labels(self, data[1], X.shape[0])
        spread = np.zeros((X.shape[0], len(classes)))
        spread[known, codes] = 1
        step, change, steps = self._stepper(self._graph(job.quietly(), X), spread, known), np.inf, 0
        while change >= self.tol and steps < self.max_iter and not (steps and job.out_of_time()):
            previous, spread, steps = spread, step(spread), steps + 1
            change = abs(spread - previous).sum()
            job.report(steps / self.max_iter)
        if change >= self.tol:
            limit = f"max_iter={self.max_iter}" if steps == self.max_iter else "max_time"
            warn_of_shortfall(
                f"{limit} was reached without convergence: the distributions still changed by {change:.3g}."
            )
        sums = _row_sums(spread)
        if not (reached := sums[:, 0] > _LEAST_SUM).all():
            nearest = NearestNeighbors(n_jobs=self.n_jobs).fit(X[reached]).kneighbors(X[~reached], 1, False)[:, 0]
            spread[~reached], sums[~reached] = spread[reached][nearest], sums[reached][nearest]
        self._store(
            X_=X.astype(np.float64),
            classes_=classes,
            label_distributions_=spread / sums,
            transduction_=classes[spread.argmax(axis=1)],
            n_iter_=steps,
            _fitted=(self.kernel, self.gamma, self.n_neighbors),
        )

    def _build_predictor(self) -> _Sources:
        (kernel, gamma, _), rows = self._fitted, self.X_.shape[0]
        neighbours = NearestNeighbors(n_jobs=self.n_jobs).fit(self.X_)
        if kernel != "rbf":
            return _Sources(neighbours, None)
        lines = np.ascontiguousarray(self.label_distributions_.T, np.float64)
        expansion = Expansion(self.X_, np.arange(rows), lines, np.array([0, rows]))
        return _Sources(
            neighbours,
            KernelPredictor(Covariance((named_term("rbf", gamma),)), expansion, np.zeros(len(lines)), Voting(), 0),
        )

    def predict_proba(self, X: Data) -> Floats:
        """The weighted mean of the fitted rows' distributions, or if the weights are all 0, the nearest one's."""
        neighbours, sums = self._predictor
        X, (kernel, _, count), spread = check_features(self, X), self._fitted, self.label_distributions_
        if sums:
            found = sums.predict(X.astype(np.float64, copy=False), Prediction.OUTPUTS, self.n_jobs).reshape(
                X.shape[0], -1
            )
        elif callable(kernel):
            found = np.array(densified(kernel(self.X_, X).T @ spread))
        else:
            found = spread[neighbours.kneighbors(X, count, False)].sum(axis=1)
        if (far := _row_sums(found)[:, 0] <= _LEAST_SUM).any():
            found[far] = spread[neighbours.kneighbors(X[far], 1, False)[:, 0]]
        return found / _row_sums(found)  # type: ignore[no-any-return]

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable class."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(winners)  # type: ignore[no-any-return]


@_with_shared_docs
class LabelPropagation(_Propagating):
    """Gives each row that is marked -1 the mean of its neighbours' labels, again and again. Given labels stay.

    Parameters
    ----------
    max_iter : int, default=1000
    %(graph)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> LabelPropagation(gamma=1).fit([[0], [1], [2], [7], [8]], [5, -1, -1, -1, 6]).transduction_
    array([5, 5, 5, 6, 6])
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float = 20,
        n_neighbors: int = 7,
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _stepper(self, graph: Any, given: Floats, known: Indices) -> Callable[[Floats], Floats]:
        fixed = given[known]

        def step(spread: Floats) -> Floats:
            mixed = self._product(graph, spread)
            mixed /= np.maximum(_row_sums(mixed), np.finfo(np.float64).tiny)
            mixed[known] = fixed
            return mixed

        return step


@_with_shared_docs
class LabelSpreading(_Propagating):
    """As `LabelPropagation`, on the normalised graph, and a given label may give way to its neighbours'.

    Parameters
    ----------
    alpha : float, default=0.2
        How much of a row's distribution comes from its neighbours.
    max_iter : int, default=30
    %(graph)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> LabelSpreading(gamma=1).fit([[0], [1], [2], [7], [8]], [5, -1, -1, -1, 6]).predict([[9]])
    array([6])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Propagating._rules,
        "alpha": PROPER_FRACTION,
    }

    alpha: float

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float = 20,
        n_neighbors: int = 7,
        alpha: float = 0.2,
        max_iter: int = 30,
        tol: float = 1e-3,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _stepper(self, graph: Any, given: Floats, known: Indices) -> Callable[[Floats], Floats]:
        if isinstance(graph, np.ndarray):
            np.fill_diagonal(graph, 0)
        else:
            graph = graph - sp.diags_array(graph.diagonal())
        degrees, kept = graph.sum(axis=0), (1 - self.alpha) * given
        scales = np.where(degrees > 0, degrees, 1)[:, None] ** -0.5

        def step(spread: Floats) -> Floats:
            return self.alpha * scales * self._product(graph, spread * scales) + kept

        return step
