"""LinearDiscriminantAnalysis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from fastml._base import GivesChances, LinearClassifier, TakesSparse, check_features, encode_labels, float_type
from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._moments import centred_rows, find_moments, group_moments, with_steady_signs
from fastml._parameters import BOOLEAN, NON_NEGATIVE, NONE, RUN_RULES, SHARE, Rule, one_of
from fastml._types import Data, Floats, Indices, Matrix
from fastml.discriminant_analysis._covariances import estimate_covariance, towards_a_sphere, within_classes
from fastml.discriminant_analysis._projection import RULES, Projection, log_priors
from fastml.frozen._linear import FrozenLinear

# scikit-learn measures from the origin with "lsqr" and "eigen". Beyond this squared distance that would cost the scores
# their digits, so they are measured from the mean, which moves all of a row's alike.
_FAR_OFF = 1e7


class _Classes(NamedTuple):
    job: native.Job
    X: Matrix
    labels: Indices
    counts: Floats
    means: Floats
    variances: Floats
    priors: Floats

    def covariance(self) -> Floats:
        """Each class's counts by its prior."""
        return within_classes(self.job, self.X, self.labels, self.means, (self.priors / self.counts)[self.labels])


def _whitener(covariance: Floats, least: float) -> Floats:
    """For the directions in which the standardised columns have more than the least deviation."""
    deviations = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    values, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
    kept = values > max(least**2, len(values) * np.finfo(np.float64).eps * values[-1])
    return vectors[:, kept] / np.sqrt(values[kept]) / deviations[:, None]  # type: ignore[no-any-return]


class LinearDiscriminantAnalysis(TakesSparse, Projection, GivesChances, LinearClassifier):
    """Normal classes that share a covariance. It also projects onto the directions that best separate them.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        As in scikit-learn, "svd" weights the classes' covariances by their rows, and the others by their priors; only
        the others shrink; and "lsqr" has no `transform`.
    shrinkage : float or "auto", optional
        How far to move the covariance towards a sphere. "auto" is Ledoit and Wolf's choice.
    priors : array-like of shape (n_classes,), optional
    n_components : int, optional
        For `transform`. By default as many as there can be.
    store_covariance : bool, default=False
        Whether "svd" keeps `covariance_`, as the others do.
    tol : float, default=1e-4
        With "svd", directions in which the standardised columns vary less are ignored.
    covariance_estimator : estimator, optional
        One that finds a `covariance_`, to use in place of shrinkage.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Attributes
    ----------
    coef_, intercept_, classes_, means_, priors_, covariance_, scalings_, xbar_, explained_variance_ratio_

    Examples
    --------
    >>> model = LinearDiscriminantAnalysis().fit([[0, 0], [1, 2], [2, 1], [5, 5], [6, 7], [7, 6]], list("aaabbb"))
    >>> model.predict([[6, 5]]), model.transform([[6, 5]]).round(2)
    (array(['b'], dtype='<U1'), array([[2.83]]))
    """

    _task = "log odds"
    _rules: ClassVar[Mapping[str, Rule]] = (
        RUN_RULES
        | RULES
        | {
            "solver": one_of("svd", "lsqr", "eigen"),
            "shrinkage": NONE | one_of("auto") | SHARE,
            "store_covariance": BOOLEAN,
            "tol": NON_NEGATIVE,
            "covariance_estimator": NONE | Rule("an estimator", lambda value: hasattr(value, "fit")),
        }
    )
    _model_attributes = LinearClassifier._model_attributes | {"scalings_", "xbar_"}

    solver: str
    shrinkage: Any
    store_covariance: bool
    tol: float
    covariance_estimator: Any
    scalings_: Any
    xbar_: Any
    _n_features_out: int

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: Any = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Find the classes' means and their shared covariance."""
        return self._run_fit(X, y)

    def transform(self, X: Data) -> NDArray[Any]:
        """Each row's place along the discriminants. Within a class, each has variance 1."""
        if "transform" not in self._predictor.model.outputs:
            if "scalings_" not in vars(self):
                raise NotImplementedError("transform not implemented for 'lsqr' solver (use 'svd' or 'eigen').")
            return np.empty((len(self.predict(X)), 0), self.coef_.dtype)
        return self._answer("transform", X)  # type: ignore[no-any-return]

    def _pooled_whitener(self, data: _Classes) -> Floats:
        rows, features = data.X.shape
        if features <= rows:
            return _whitener(within_classes(data.job, data.X, data.labels, data.means, None) / rows, self.tol)
        variances = data.counts @ data.variances / rows
        scales = np.where(variances > 0, variances, 1) ** -0.5
        standardised = centred_rows(data.X, data.means[data.labels]) * (scales / rows**0.5)
        values, vectors = np.linalg.eigh(standardised @ standardised.T)
        kept = values > max(self.tol**2, rows * np.finfo(np.float64).eps * values[-1])
        return scales[:, None] * (standardised.T @ (vectors[:, kept] / values[kept]))  # type: ignore[no-any-return]

    def _by_svd(self, data: _Classes, centre: Floats) -> tuple[Floats, dict[str, Floats]]:
        """A matrix whose square is the precision, and the attributes that this solver has."""
        if self.shrinkage is not None:
            raise NotImplementedError("shrinkage not supported with 'svd' solver.")
        if self.covariance_estimator is not None:
            raise ValueError("covariance estimator is not supported with svd solver. Try another solver")
        whitener = self._pooled_whitener(data)
        _, lengths, directions = np.linalg.svd(
            np.sqrt(data.priors)[:, None] * (data.means - centre) @ whitener, full_matrices=False
        )
        scalings = with_steady_signs(whitener @ directions[lengths > max(self.tol, 1e-12) * lengths.max(initial=0)].T)
        found = {"scalings_": scalings, "xbar_": centre, "explained_variance_ratio_": lengths**2}
        return scalings, found | ({"covariance_": data.covariance()} if self.store_covariance else {})

    def _by_covariance(self, data: _Classes) -> tuple[Floats, dict[str, Floats]]:
        job, X, estimator = data.job, data.X, self.covariance_estimator
        if estimator is not None and self.shrinkage:
            raise ValueError(
                "covariance_estimator and shrinkage parameters are not None. Only one of the two can be set."
            )
        if is_estimated := (estimator is not None or self.shrinkage == "auto"):
            each = (
                prior * estimate_covariance(job, X[data.labels == label], estimator)
                for label, prior in enumerate(data.priors)
            )
            covariance: Any = sum(each)
        else:
            covariance = towards_a_sphere(data.covariance(), self.shrinkage or 0)
        whitener = _whitener(covariance, 0)
        if self.solver == "lsqr":
            return whitener, {"covariance_": covariance}
        if is_estimated:
            total = estimate_covariance(job, X, estimator)
        else:
            total = towards_a_sphere(find_moments(job, X, None).scatter / X.shape[0], self.shrinkage or 0)
        values, vectors = np.linalg.eigh(whitener.T @ (total - covariance) @ whitener)
        scalings = with_steady_signs(whitener @ vectors[:, ::-1])
        return whitener, {"covariance_": covariance, "scalings_": scalings, "explained_variance_ratio_": values[::-1]}

    def _fit(self, job: native.Job, *given: Any) -> None:
        X = check_features(self, given[0], reset=True)
        classes, labels = encode_labels(self, given[1], X.shape[0])
        if len(labels) == len(classes):
            raise ValueError("The number of samples must be more than the number of classes.")
        moments = group_moments(job, X, None, labels, len(classes))
        data = _Classes(job, X, labels, *moments, self._find_priors(moments.weights))
        components, dtype = self._count_components(min(len(classes) - 1, X.shape[1])), float_type(X)
        centre = data.means[0] + data.priors @ (data.means - data.means[0])
        with serial_blas_for(min(X.shape)):
            root, found = self._by_svd(data, centre) if self.solver == "svd" else self._by_covariance(data)
            if self.solver != "svd" and len(classes) > 2 and ((centre @ root) ** 2).sum() < _FAR_OFF:
                centre = np.zeros_like(centre)
            whitened = (data.means - centre) @ root
            coefficients, intercepts = whitened @ root.T, log_priors(data.priors) - (whitened**2).sum(axis=1) / 2
        if len(classes) == 2:
            coefficients, intercepts = coefficients[1:] - coefficients[:1], intercepts[1:] - intercepts[:1]
        if (ratios := found.get("explained_variance_ratio_")) is not None:
            found["explained_variance_ratio_"] = ratios[:components] / (ratios.sum() or 1)
        intercepts = intercepts - coefficients.astype(dtype) @ centre
        found |= {"coef_": coefficients, "intercept_": intercepts, "means_": data.means, "priors_": data.priors}
        for name in ("scalings_", "xbar_", "covariance_", "explained_variance_ratio_"):
            vars(self).pop(name, None)
        self._store(
            **{name: values.astype(dtype) for name, values in found.items()},
            classes_=classes,
            _n_features_out=min(components, found["scalings_"].shape[1]) if "scalings_" in found else components,
        )

    def _describe(self) -> FrozenLinear:
        if "scalings_" not in vars(self) or not self._n_features_out:
            return super()._describe()
        centre = self.xbar_.astype(np.float64) if "xbar_" in vars(self) else None
        return replace(super()._describe(), projection=(self.scalings_[:, : self._n_features_out].T, centre))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]  # type: ignore[union-attr]
        return tags
