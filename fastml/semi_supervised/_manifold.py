"""LaplacianSVC and LaplacianRidge.

A penalty on a function's roughness along a graph of all the rows is the same as a change of the kernel, so each is the
plain model, fitted to the labelled rows with that kernel.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy import linalg
from sklearn.metrics import r2_score
from sklearn.utils import check_array, column_or_1d

from fastml import ops
from fastml._base import (
    KERNEL_DOCS,
    Classifier,
    Estimator,
    KernelBases,
    Regressor,
    TakesSparse,
    check_features,
    check_length,
    sharing_docs,
)
from fastml._core import native
from fastml._covariance import is_named
from fastml._parameters import AT_LEAST_ONE, NON_NEGATIVE, POSITIVE, Rule, one_of
from fastml._predictors import KernelPredictor
from fastml._types import Data, Floats, Indices, Matrix
from fastml._weights import check_sample_weight
from fastml.neighbors import NearestNeighbors
from fastml.semi_supervised._labels import read_labels

_with_shared_docs = sharing_docs(
    kernel=KERNEL_DOCS,
    graph="""
        graph_weight : float
            The weight of the roughness, which is the mean over the rows of their squared differences from their
            neighbours, beside the function's squared norm. With 0, the rows with no label count for nothing.
        n_neighbors : int, default=10
            Edges are weighted by a Gaussian of their length. `gamma="graph"`, the default, gives the "rbf" kernel a
            width of two typical neighbourhoods, and is "scale" for the others.
        n_jobs : int, optional
            The most threads to use. By default, all usable cores.
        """,
    attributes="""
        X_fit_, dual_coef_, intercept_ : ndarray
            The outputs are the kernel with `X_fit_`, times `dual_coef_`, plus `intercept_`.
        transduction_ : ndarray of shape (n_samples,)
            The prediction for each fitted row.
        """,
)

# An edge's weight and the kernel fall to 1 / e at these lengths, in radii of a typical row's neighbourhood.
_EDGE_WIDTH, _KERNEL_WIDTH = 0.7, 2
_LEAST_RADIUS = 1e-150  # whose square is still a float
_MOST_DRAWN, _LEAST_SHRINKAGE = 0.1, 1e-10  # a share of the labelled rows; and below which rounding decides


def _laplacian(X: Matrix, count: int, n_jobs: int | None) -> tuple[Any, float]:
    """Also the typical radius. One scale for all the edges keeps those that cross a sparse gap weak."""
    rows, search = X.shape[0], NearestNeighbors(algorithm="brute", n_jobs=n_jobs)
    distinct = np.unique(search.fit(X).kneighbors(X, 1, False))  # copies would fill one another's neighbourhoods
    if len(distinct) < 2:
        return sp.csr_array((rows, rows)), 0
    distances, points = search.fit(X[distinct]).kneighbors(None, min(count, len(distinct) - 1))
    radius = float(np.median(distances[:, -1]))
    with np.errstate(over="ignore"):  # an edge that long has no weight
        weights = np.exp(-((distances / (_EDGE_WIDTH * radius)) ** 2))
    graph = sp.csr_array((weights.ravel(), (distinct.repeat(points.shape[1]), distinct[points.ravel()])), (rows, rows))
    graph = graph.maximum(graph.T)
    return (sp.diags_array(graph.sum(axis=1)) - graph) / graph.sum(), radius


def _shrinkage(plain: Floats, smoothed: Floats, targets: Any) -> float:
    """How far smoothing has drawn rows towards their nearest of another target, where it has drawn them most."""
    squares = plain.diagonal() + plain.diagonal()[:, None] - 2 * plain
    squares[(targets == targets[:, None]) | (squares <= _LEAST_SHRINKAGE * squares.max())] = np.inf
    rows = np.flatnonzero(squares.min(axis=1) < np.inf)
    others = squares[rows].argmin(axis=1)
    shares = (smoothed[rows, rows] + smoothed[others, others] - 2 * smoothed[rows, others]) / squares[rows, others]
    return max(_LEAST_SHRINKAGE, float(np.quantile(shares, _MOST_DRAWN))) if len(rows) else 1


class _Manifold(TakesSparse, KernelBases, Estimator[KernelPredictor]):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **KernelBases._kernel_rules,
        "gamma": KernelBases._kernel_rules["gamma"] | one_of("graph"),
        "graph_weight": NON_NEGATIVE,
        "n_neighbors": AT_LEAST_ONE,
    }
    _model_attributes = frozenset({"X_fit_", "dual_coef_", "intercept_"})
    max_time, verbose = None, False

    graph_weight: float
    n_neighbors: int
    dual_coef_: Floats
    intercept_: Floats

    def _solve(self, kernel: Floats, targets: Any) -> tuple[Floats, Floats]:
        """The labelled rows' coefficients, with a column for each output, and the intercepts."""
        raise NotImplementedError

    def _learn(self, job: native.Job, X: Matrix, known: Indices, targets: Any) -> Floats:
        """Returns the outputs at the rows."""
        if (rows := X.shape[0]) < 2:
            raise ValueError("A graph needs at least 2 rows, but X has 1 sample.")
        laplacian, radius = _laplacian(X, self.n_neighbors, self.n_jobs)
        if radius and not _LEAST_RADIUS < radius < 1 / _LEAST_RADIUS:
            raise ValueError(
                f"Neighbours are about {radius:.3g} apart, which no kernel can square. Scale the features."
            )
        by_graph = (_KERNEL_WIDTH * radius) ** -2 if radius and is_named(self.kernel, "rbf") else "scale"
        self._fix_kernel(job, X, np.ones(rows), by_graph if self.gamma == "graph" else self.gamma)
        K, picks = self._gram(job, X, copies=3), np.zeros((rows, len(known)))
        picks[known, np.arange(len(known))] = 1
        means = K.mean(axis=0)  # the intercept is free, so centring changes only the rounding
        K -= means - means.mean()
        K -= means[:, None]
        system = (self.graph_weight * laplacian) @ K
        system.flat[:: rows + 1] += 1
        spread = linalg.lu_solve(linalg.lu_factor(system.T, overwrite_a=True, check_finite=False), picks, trans=1)
        images = K @ spread
        # Smoothing shrinks the kernel. Its scale is put back, so that C and alpha mean the same at any graph_weight.
        smoothed = (images[known] + images[known].T) / 2
        factor = 1 / _shrinkage(K[np.ix_(known, known)], smoothed, targets)
        coefficients, intercepts = self._solve(smoothed * factor, targets)
        duals = spread @ coefficients * factor
        duals -= duals.mean(axis=0)
        self._store(X_fit_=X.astype(np.float64), dual_coef_=duals, intercept_=intercepts - means @ duals)
        return images @ coefficients * factor + intercepts

    def _build_predictor(self) -> KernelPredictor:
        return self._expansion(self.dual_coef_, self.intercept_)


@_with_shared_docs
class LaplacianSVC(Classifier, _Manifold):
    """A support vector classifier that changes little between neighbouring rows, of which most may be marked -1.

    With more than two classes, each is set against the rest. A fit holds three matrices of the rows squared.

    Parameters
    ----------
    C : float, default=10
    %(kernel)s
    %(graph)s

    Attributes
    ----------
    classes_
    %(attributes)s

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(200, noise=0.05, random_state=0)
    >>> LaplacianSVC().fit(X, [*y[:2], *[-1] * 198]).score(X, y)
    1.0
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_Manifold._rules, "C": POSITIVE}

    C: float
    classes_: NDArray[Any]

    def __init__(
        self,
        *,
        C: float = 10.0,
        kernel: Any = "rbf",
        gamma: str | float = "graph",
        degree: int = 3,
        coef0: float = 0.0,
        graph_weight: float = 1e7,
        n_neighbors: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Fit to the labelled rows, and to the shape of them all."""
        return self._run_fit(X, y)

    def _solve(self, kernel: Floats, targets: Any) -> tuple[Floats, Floats]:
        count = len(self.classes_)
        machines = [
            ops.smo(kernel, np.where(targets == label, 1, -1), self.C, n_jobs=self.n_jobs)
            for label in range(count == 2, count)
        ]
        return np.column_stack([each.coefficients for each in machines]), np.array(
            [each.intercept for each in machines]
        )

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = check_features(self, data[0], reset=True)
        self.classes_, known, codes = read_labels(self, data[1], X.shape[0])
        if len(self.classes_) < 2:
            raise ValueError("The labelled rows have 1 class, but it needs at least two. The mark -1 is no class.")
        self.transduction_ = self._winners(self._learn(job, X, known, codes))

    def _winners(self, outputs: Floats) -> NDArray[Any]:
        return self.classes_.take(
            outputs.argmax(axis=1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0).astype(np.intp)
        )

    def decision_function(self, X: Data) -> Floats:
        """Of two classes, one value that is positive for the second. Of more, one for each."""
        outputs = self._kernel_outputs(self._predictor, X)
        return outputs if outputs.shape[1] > 1 else outputs[:, 0]

    def predict(self, X: Data) -> NDArray[Any]:
        """The class with the greatest decision value."""
        return self._winners(self._kernel_outputs(self._predictor, X))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The accuracy on the rows that have a label."""
        predicted = self.predict(X)
        classes, known, codes = read_labels(self, y, len(predicted))
        weights = check_sample_weight(sample_weight, len(predicted))[known]
        return float(np.average(classes[codes] == predicted[known], weights=weights))


@_with_shared_docs
class LaplacianRidge(Regressor, _Manifold):
    """Kernel ridge regression that changes little between neighbouring rows, of which most may have a target of NaN.

    A fit holds three matrices of the rows squared.

    Parameters
    ----------
    alpha : float, default=0.01
        The weight of the two penalties, beside the sum of the squared errors.
    %(kernel)s
    %(graph)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> from numpy import nan
    >>> LaplacianRidge(n_neighbors=1).fit([[0], [1], [8], [9]], [2, nan, nan, 4]).transduction_.round(1)
    array([2., 2., 4., 4.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_Manifold._rules, "alpha": POSITIVE}

    alpha: float

    def __init__(
        self,
        *,
        alpha: float = 0.01,
        kernel: Any = "rbf",
        gamma: str | float = "graph",
        degree: int = 3,
        coef0: float = 0.0,
        graph_weight: float = 1e5,
        n_neighbors: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Fit to the rows that have a target, and to the shape of them all."""
        return self._run_fit(X, y)

    def _solve(self, kernel: Floats, targets: Any) -> tuple[Floats, Floats]:
        kernel.flat[:: len(kernel) + 1] += self.alpha
        for_targets, for_ones = np.linalg.solve(
            kernel, np.column_stack([targets - targets.mean(), np.ones(len(kernel))])
        ).T
        offset = for_targets.sum() / for_ones.sum()
        return (for_targets - offset * for_ones)[:, None], np.array([targets.mean() + offset])

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y = check_features(self, data[0], reset=True), data[1]
        if y is None:
            raise ValueError("LaplacianRidge requires y to be passed, but the target y is None.")
        y = column_or_1d(
            check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y"), warn=True
        )
        check_length(y, X.shape[0])
        if not len(known := np.flatnonzero(~np.isnan(y))):
            raise ValueError("Input y contains NaN in every row, so there is no target to learn from.")
        self.transduction_ = self._learn(job, X, known, y[known])[:, 0]

    def predict(self, X: Data) -> Floats:
        """A value for each row."""
        return self._kernel_outputs(self._predictor, X)[:, 0]

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R squared on the rows that have a target."""
        y = column_or_1d(y, dtype=np.float64)
        weights = check_sample_weight(sample_weight, len(y)) * ~np.isnan(y)
        return float(r2_score(np.where(np.isnan(y), 0, y), self.predict(X), sample_weight=weights))
