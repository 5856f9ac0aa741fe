"""ConfirmatoryFactorAnalysis."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.base import TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from fastml._base import Estimator, warn_caller, warn_of_shortfall
from fastml._core import native
from fastml._moments import find_moments
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, NONE, POSITIVE, RUN_RULES, Rule, is_list_of, one_of
from fastml._types import Data, Floats
from fastml.decomposition._projecting import Projector
from fastml.decomposition._structure import Matrices, Structure, entangled, fit_by_scoring, misfit


class ConfirmatoryFactorAnalysis(TransformerMixin, Estimator[Projector]):
    """Tests a stated pattern of loadings, by maximum likelihood. `transform` gives the factors' scores.

    Parameters
    ----------
    factors : dict, optional
        From each factor's name to the columns that load on it, by name or by number. Other columns are ignored. By
        default, one factor has them all.
    scaling : {"variance", "marker"}, default="variance"
        What fixes a factor's units: its variance is 1, or its first variable's loading is.
    orthogonal : bool, default=False
        Whether the factors are uncorrelated.
    correlated_errors : list of pairs of columns, optional
    tol : float, default=1e-7
    max_iter : int, default=500
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Attributes
    ----------
    variables_, factors_ : list
        The columns that the model names, in X's order, and the factors' names.
    loadings_, standard_errors_, standardized_loadings_ : ndarray of shape (n_variables, n_factors)
        What is fixed has a standard error of 0.
    factor_covariance_, factor_covariance_errors_, factor_correlations_ : ndarray of shape (n_factors, n_factors)
    noise_covariance_, noise_covariance_errors_, covariance_ : ndarray of shape (n_variables, n_variables)
    noise_variance_, mean_ : ndarray of shape (n_variables,)
    chi_square_, degrees_of_freedom_, p_value_, cfi_, tli_, rmsea_, srmr_, log_likelihood_, aic_, bic_, n_iter_
        The chi-square is the number of rows times the misfit to the covariance, which is itself over that number.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 2)).repeat(3, axis=1) + rng.standard_normal((500, 6))
    >>> model = ConfirmatoryFactorAnalysis({"verbal": [0, 1, 2], "spatial": [3, 4, 5]}).fit(X)
    >>> model.degrees_of_freedom_, model.cfi_ > 0.98
    (8, True)
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "factors": NONE
        | Rule(
            "a dict from each factor to a list of columns",
            lambda value: (
                isinstance(value, Mapping) and value and all(np.ndim(columns) == 1 for columns in value.values())
            ),
        ),
        "scaling": one_of("variance", "marker"),
        "orthogonal": BOOLEAN,
        "correlated_errors": NONE
        | Rule("a list of pairs of columns", lambda value: is_list_of(lambda pair: np.shape(pair) == (2,), value)),
        "tol": POSITIVE,
        "max_iter": AT_LEAST_ONE,
    }
    _model_attributes = frozenset({"loadings_", "factor_covariance_", "noise_covariance_", "mean_"})
    max_time, verbose = None, False

    factors: Mapping[Any, Any] | None
    scaling: str
    orthogonal: bool
    correlated_errors: Any
    tol: float
    max_iter: int

    variables_: list[Any]
    factors_: list[Any]
    loadings_: Floats
    factor_covariance_: Floats
    noise_covariance_: Floats
    mean_: Floats
    _columns: list[int]

    def __init__(
        self,
        factors: Mapping[Any, Any] | None = None,
        *,
        scaling: str = "variance",
        orthogonal: bool = False,
        correlated_errors: Any = None,
        tol: float = 1e-7,
        max_iter: int = 500,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Estimate the free parameters, and judge the fit."""
        return self._run_fit(X)

    def _note_columns(self, X: Data, reset: bool) -> Any:
        """Without reading the values, because those that the model does not name may be text."""
        if not hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, ensure_all_finite=False)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _read(self, X: Any) -> NDArray[Any]:
        picked = X.iloc[:, self._columns] if hasattr(X, "iloc") else X[:, self._columns]
        return check_array(picked, input_name="X")  # type: ignore[no-any-return]

    def _column(self, names: list[Any], column: Any) -> int:
        """A number is a place only where no column is labelled by one."""
        if column in names:
            return names.index(column)
        if (
            isinstance(column, (int, np.integer))
            and 0 <= column < len(names)
            and all(isinstance(name, str) for name in names)
        ):
            return int(column)
        raise ValueError(f"X has no column {column!r}. Its columns are {names}.")

    def _pose(self, names: list[Any]) -> tuple[Structure, list[int]]:
        """With each factor's variance fixed. Also each one's first variable."""
        named = {
            name: [self._column(names, column) for column in columns]
            for name, columns in (self.factors or {"factor": names}).items()
        }
        self._columns, self.factors_ = sorted({column for columns in named.values() for column in columns}), list(named)
        self.variables_, count = [names[column] for column in self._columns], len(named)
        for name, columns in named.items():
            if len(set(columns)) < 2:
                raise ValueError(
                    f"The model is not identified: the factor {name!r} has {len(set(columns))} feature(s), and needs "
                    "at least 2."
                )
        noise = np.eye(len(self._columns), dtype=bool)
        for pair in self.correlated_errors or ():
            if not set(columns := [self._column(names, column) for column in pair]) <= set(self._columns):
                raise ValueError(f"correlated_errors names {pair}, but both must load on a factor.")
            noise[tuple(sorted(map(self._columns.index, columns)))] = True
        loadings = np.column_stack([np.isin(self._columns, columns) for columns in named.values()])
        masks = loadings, np.triu(np.full((count, count), not self.orthogonal), 1), noise
        return Structure(masks), [self._columns.index(columns[0]) for columns in named.values()]

    def _refuse_entangled(self, structure: Structure, matrices: Matrices, cause: str) -> None:
        if not (tangled := entangled(structure.score(matrices, matrices.covariance())[1])).any():
            return
        variables, factors = self.variables_, self.factors_
        loadings, correlations, noises = (list(zip(*places, strict=True)) for places in structure.places)
        names = [
            *(f"the loading of {variables[i]!r} on {factors[j]!r}" for i, j in loadings),
            *(f"the correlation of {factors[i]!r} and {factors[j]!r}" for i, j in correlations),
            *(f"the noise of {variables[i]!r}" + f" with {variables[j]!r}" * int(i != j) for i, j in noises),
        ]
        raise ValueError(
            f"The model is not identified{cause}: these can change together without changing the fit: "
            f"{', '.join(np.array(names)[tangled][:12])}."
        )

    def _check_identified(self, structure: Structure) -> int:
        """Returns the degrees of freedom."""
        size, count = len(self.variables_), len(self.factors_)
        if (freedom := size * (size + 1) // 2 - structure.size) < 0:
            raise ValueError(
                f"The model is not identified: it has {structure.size} free parameters, but its {size} feature(s) "
                "have only "
                f"{structure.size + freedom} variances and covariances. Add variables, or free fewer loadings."
            )
        anywhere = np.random.default_rng(0).uniform(0.5, 1, structure.size) * np.repeat(
            [1, 0.5 / count, 1 / size], [len(rows) for rows, _ in structure.places]
        )
        self._refuse_entangled(
            structure, structure.added(Matrices(np.zeros((size, count)), np.eye(count), np.eye(size)), anywhere), ""
        )
        return freedom

    def _start(self, structure: Structure, correlations: Floats) -> Matrices:
        """From each factor's first principal component."""
        variables, factors = structure.places[0]
        components = np.zeros((len(correlations), len(self.factors_)))
        for factor, column in enumerate(components.T):
            own = variables[factors == factor]
            values, vectors = np.linalg.eigh(correlations[np.ix_(own, own)])
            column[own] = vectors[:, -1] / np.sqrt(values[-1])
        between = components.T @ correlations @ components
        shares = np.bincount(variables)[:, None] ** -0.5
        loadings = 0.8 * (correlations @ components) * (components != 0) * shares
        factor_start = np.eye(len(between)) if self.orthogonal else 0.8 * between + 0.2 * np.eye(len(between))
        return Matrices(loadings, factor_start, np.diag(np.maximum(1 - (loadings**2).sum(axis=1), 0.1)))

    def _in_users_units(
        self, structure: Structure, found: Matrices, deviations: Floats, markers: list[int]
    ) -> tuple[Structure, Matrices]:
        loadings, each = found.loadings * deviations[:, None], np.arange(len(markers))
        units = (
            loadings[markers, each] if self.scaling == "marker" else np.where(loadings[markers, each] < 0, -1.0, 1.0)
        )
        matrices = Matrices(
            loadings / units + 0.0,
            found.factors * np.outer(units, units),
            found.noise * np.outer(deviations, deviations),
        )
        if self.scaling == "variance":
            return structure, matrices
        masks = [np.zeros(matrix.shape, bool) for matrix in matrices]
        for mask, places in zip(masks, structure.places, strict=True):
            mask[places] = True
        masks[0][markers, each], masks[1][each, each] = False, True
        return Structure(tuple(masks)), matrices

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = self._note_columns(data[0], reset=True)
        structure, markers = self._pose(list(getattr(X, "columns", range(X.shape[1]))))
        X = self._read(X)
        freedom = self._check_identified(structure)
        means, scatter, rows = find_moments(job, X, None)
        deviations = np.sqrt(scatter.diagonal() / rows)
        if (
            not deviations.all()
            or np.linalg.eigvalsh(correlations := scatter / rows / np.outer(deviations, deviations))[0] < 1e-12
        ):
            raise ValueError(
                f"The variables' covariance is singular: one is constant or a sum of others, or {len(X)} sample(s) "
                "are too few."
            )
        found, iterations, left = fit_by_scoring(
            structure, self._start(structure, correlations), correlations, self.tol, self.max_iter
        )
        if left > max(self.tol, 1e-6):
            warn_of_shortfall(
                f"It did not converge: after {iterations} iterations, a step of {left:.3g} is left. The model may not "
                "suit the data."
            )
        else:
            self._refuse_entangled(structure, found, " by this data")
        if min(np.linalg.eigvalsh(found.noise)[0], np.linalg.eigvalsh(found.factors)[0]) < 0:
            warn_caller(
                "A noise variance is negative, or the factors' correlations are impossible. The model may not suit "
                "the data."
            )
        reported, matrices = self._in_users_units(structure, found, deviations, markers)
        information = reported.score(matrices, scatter / rows)[1]
        scales = information.diagonal() ** -0.5
        errors = scales * np.sqrt(
            2 / rows * np.linalg.pinv(information * scales * scales[:, None], 1e-14, hermitian=True).diagonal().clip(0)
        )
        errors = reported.added(Matrices(*map(np.zeros_like, matrices)), errors)
        spreads, covariance = np.sqrt(matrices.factors.diagonal()), matrices.covariance()
        self._store(
            **dict(zip(("loadings_", "factor_covariance_", "noise_covariance_"), matrices, strict=True)),
            **dict(
                zip(("standard_errors_", "factor_covariance_errors_", "noise_covariance_errors_"), errors, strict=True)
            ),
            **_judge(found.covariance(), correlations, len(X), freedom, structure.size, 2 * np.log(deviations).sum()),
            standardized_loadings_=matrices.loadings * spreads / np.sqrt(covariance.diagonal())[:, None],
            factor_correlations_=matrices.factors / np.outer(spreads, spreads),
            noise_variance_=matrices.noise.diagonal().copy(),
            covariance_=covariance,
            mean_=means,
            n_iter_=iterations,
        )

    def _build_predictor(self) -> Projector:
        matrices = Matrices(self.loadings_, self.factor_covariance_, self.noise_covariance_)
        weights: Any = np.linalg.solve(matrices.covariance(), matrices.loadings @ matrices.factors)
        return Projector(weights.T, self.mean_, False)

    def transform(self, X: Data) -> Floats:
        """Each factor's mean, given each row."""
        return self._predictor.project(self._read(self._note_columns(X, reset=False)), self.n_jobs)

    def score(self, X: Data, y: Data = None) -> float:
        """The rows' mean log likelihood."""
        check_is_fitted(self)
        covariance = Matrices(self.loadings_, self.factor_covariance_, self.noise_covariance_).covariance()
        centred = self._read(self._note_columns(X, reset=False)) - self.mean_
        squares = np.linalg.solve(covariance, centred.T @ centred).trace() / len(centred)
        return -float(squares + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The factors' names."""
        check_is_fitted(self)
        return np.array(list(map(str, self.factors_)), object)


def _judge(
    fitted: Floats, correlations: Floats, rows: int, freedom: int, parameters: int, log_scale: float
) -> dict[str, Any]:
    """Beside the model in which nothing is correlated."""
    size, log_determinant = len(fitted), np.linalg.slogdet(correlations)[1]
    chi_square, baseline, baseline_freedom = (
        max(0, rows * misfit(fitted, correlations)),
        -rows * log_determinant,
        size * (size - 1) / 2,
    )
    excess = max(chi_square - freedom, 0) if freedom else 0
    log_likelihood = -(rows * (size * (np.log(2 * np.pi) + 1) + log_determinant + log_scale) + chi_square) / 2
    indices = {
        "chi_square_": chi_square,
        "p_value_": special.chdtrc(freedom, chi_square) if freedom else np.nan,
        "cfi_": 1 - excess / (max(baseline - baseline_freedom, excess) or 1),
        "tli_": (baseline / baseline_freedom - chi_square / freedom) / (baseline / baseline_freedom - 1)
        if freedom
        else 1,
        "rmsea_": np.sqrt(excess / rows / max(1, freedom)),
        "srmr_": np.sqrt(np.mean((fitted - correlations)[np.triu_indices(size)] ** 2)),
        "log_likelihood_": log_likelihood,
        "aic_": 2 * parameters - 2 * log_likelihood,
        "bic_": np.log(rows) * parameters - 2 * log_likelihood,
    }
    return {name: float(value) for name, value in indices.items()} | {"degrees_of_freedom_": freedom}
