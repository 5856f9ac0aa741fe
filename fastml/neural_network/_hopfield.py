"""HopfieldNetwork."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.utils.validation import validate_data

from fastml._base import Estimator, draw_seed, sharing_docs, warn_of_shortfall
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, COUNT, RANDOM_STATE, RUN_RULES, Rule, check_parameters, one_of
from fastml._reals import real_array
from fastml._samples import all_finite, check_finite, densified
from fastml._types import Data, Floats, Seed

_ROUNDING = 1e-12  # of a field, as a share of the largest that there can be
_MOST_DIMENSIONS = 4  # those of images with channels
_CALL_RULES = {"states": one_of("bipolar", "binary"), "n_init": AT_LEAST_ONE, "annealing_sweeps": COUNT}


class Cooling(NamedTuple):
    """See fm_hopfield."""

    max_sweeps: int
    tolerance: float
    seed: int
    hot_sweeps: int = 0
    temperature: float = 0


class _Landscape(NamedTuple):
    """The energy for states of 1 and -1: `constant` - s W s / 2 - b s, where W has a zero diagonal."""

    weights: Floats
    biases: Floats
    constant: float
    tolerance: float


def _as_patterns(patterns: Data) -> NDArray[Any]:
    given = real_array(densified(patterns), "patterns")
    if not given.size:
        raise ValueError(f"The patterns are empty: they have shape {given.shape}.")
    if not 1 <= given.ndim <= _MOST_DIMENSIONS:
        raise ValueError(f"The patterns must be rows or images, but have shape {given.shape}.")
    if not np.isin(given, (-1, 0, 1)).all():
        check_finite(given, "patterns")
        raise ValueError("The patterns must hold only 1 and -1, 1 and 0, or booleans.")
    return given


@sharing_docs()
class HopfieldNetwork(Estimator[_Landscape]):
    """A memory that recalls a whole pattern from a noisy one, by turning one unit at a time so that its energy falls.

    A pattern is a row, or an image, of 1 and -1, of 1 and 0, or of booleans. Results come in the form that was given.

    Parameters
    ----------
    rule : {"pseudo_inverse", "hebb"}, default="pseudo_inverse"
        The first keeps any independent patterns stable, however alike. Hebb's holds about 0.14 random ones a unit.
    max_iter : int, default=100
        The most sweeps over the units in a recall.
    random_state : int or RandomState, default=0
        Decides the order of the units.
    %(threads)s

    Attributes
    ----------
    weights_, biases_ : ndarray
        The energy is -s `weights_` s / 2 - `biases_` s. After a fit, s is 1 or -1 whatever the patterns' form.

    Examples
    --------
    >>> memory = HopfieldNetwork().fit([[1, 1, 1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 1, 0, 1, 0]])
    >>> memory.recall([1, 1, 1, 1, 0, 1, 0, 0])
    array([1, 1, 1, 1, 0, 0, 0, 0])
    >>> HopfieldNetwork.from_weights([[0, -3], [-3, 0]], [1, 2], states="binary").minimize()
    (array([0, 1]), -2.0)
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "rule": one_of("pseudo_inverse", "hebb"),
        "max_iter": AT_LEAST_ONE,
        "random_state": RANDOM_STATE,
    }
    _model_attributes = frozenset({"weights_", "biases_"})
    max_time = None
    verbose = False

    rule: str
    max_iter: int
    random_state: Seed
    weights_: Floats
    biases_: Floats
    _low: int  # the other value than 1, where a pattern does not show it
    _weighs_bits: bool  # whether the weights are for 0 and 1

    def __init__(
        self, rule: str = "pseudo_inverse", *, max_iter: int = 100, random_state: Seed = 0, n_jobs: int | None = None
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, patterns: Data, y: Data = None) -> Self:
        """Store the patterns, which lie along the first axis."""
        return self._run_fit(patterns)

    @classmethod
    def from_weights(cls, weights: Data, biases: Data = None, *, states: str = "bipolar", **parameters: Any) -> Self:
        """A network with the energy -s `weights` s / 2 - `biases` s, where each s is 1 or -1, or if "binary" 1 or 0."""
        model = cls(**parameters)
        check_parameters(cls.__name__, {**cls._rules, **_CALL_RULES}, vars(model) | {"states": states})
        matrix = np.array(real_array(densified(weights), "weights"), np.float64, ndmin=1)
        offsets = np.zeros(len(matrix)) if biases is None else real_array(biases, "biases").astype(np.float64)
        model._store(
            weights_=matrix,
            biases_=offsets,
            n_features_in_=len(matrix),
            _low=-(states == "bipolar"),
            _weighs_bits=states == "binary",
        )
        model._predictor = model._build_predictor()
        return model

    def _read(self, patterns: Data, units: int | None) -> tuple[NDArray[Any], Floats, int]:
        """Them as given, their states, and their low value. A fit gives no `units`."""
        given = _as_patterns(patterns)
        if units and "feature_names_in_" in vars(self) and hasattr(patterns, "columns"):
            validate_data(self, patterns, skip_check_array=True, reset=False)
        is_one = given.ndim == 1 or given.size == units
        if (size := given.size if is_one else given[0].size) != (units or size):
            raise ValueError(
                f"Patterns of shape {given.shape} have {size} values each, but the network has {units} units."
            )
        low = 0 if given.dtype.kind in "ub" else int(given.min())
        if low == 1:
            low = self._low if units else -1
        states = np.array(given.reshape(-1, size), np.float64, order="C")
        return given, states if low else 2 * states - 1, low

    def _fit(self, job: native.Job, *data: Any) -> None:
        _, states, low = self._read(data[0], None)
        vars(self).pop("feature_names_in_", None)
        if hasattr(data[0], "columns"):
            validate_data(self, data[0], skip_check_array=True)
        if not states.all():
            raise ValueError("The patterns hold both -1 and 0. Those to store must be 1 and -1, or 1 and 0.")
        units = states.shape[1]
        require_memory(32 * units**2, f"A network of {units} units", "Use smaller patterns.")
        basis = states.T / units**0.5 if self.rule == "hebb" else linalg.orth(states.T)
        if self.rule != "hebb" and basis.shape[1] == units:
            raise ValueError(f"These patterns span all {units} units, so every state would be stable. Store fewer.")
        np.fill_diagonal(weights := basis @ basis.T, 0)
        self._store(weights_=weights, biases_=np.zeros(units), n_features_in_=units, _low=low, _weighs_bits=False)

    def _build_predictor(self) -> _Landscape:
        weights, biases, units = self.weights_, np.asarray(self.biases_, np.float64), self.n_features_in_
        if not (
            units
            and weights.shape == (units, units)
            and biases.shape == (units,)
            and all_finite(weights)
            and all_finite(biases)
        ):
            raise ValueError(
                f"The weights must be a finite square matrix, with a bias for each row. "
                f"Got shapes {weights.shape} and {biases.shape}."
            )
        weights, constant = np.ascontiguousarray(weights + weights.T, np.float64) / 2, 0.0
        if self._weighs_bits:  # each is (s + 1) / 2
            constant = -weights.sum() / 8 - biases.sum() / 2
            weights, biases = weights / 4, biases / 2 + weights.sum(axis=1) / 4
        constant -= weights.trace() / 2
        np.fill_diagonal(weights, 0)
        return _Landscape(weights, biases, constant, _ROUNDING * float((abs(weights).sum(axis=1) + abs(biases)).max()))

    def _energies(self, states: Floats) -> Floats:
        weights, biases, constant, _ = self._predictor
        return constant - np.vecdot(native.matmul(states, weights, self.n_jobs) / 2 + biases, states)  # type: ignore[no-any-return]

    def _settle(self, states: Floats, seed: int, *heat: Any) -> Floats:
        weights, biases, _, tolerance = self._predictor
        fields = native.matmul(states, weights, self.n_jobs) + biases
        if unsettled := native.settle_states(
            native.Job(self.n_jobs), weights, states, fields, Cooling(self.max_iter, tolerance, seed, *heat)
        ):
            warn_of_shortfall(
                f"{unsettled} of {len(states)} states were still changing after max_iter={self.max_iter} sweeps."
            )
        return states

    def recall(self, patterns: Data) -> NDArray[Any]:
        """The stable state that each falls into. Among 1 and -1, a 0 is a unit that is not known."""
        given, states, low = self._read(patterns, len(self._predictor.biases))
        settled = self._settle(states, draw_seed(self.random_state))
        return np.where(settled > 0, 1, low).astype(given.dtype).reshape(given.shape)

    def energy(self, patterns: Data) -> Any:
        """Of each pattern, or a number for one alone."""
        given, states, _ = self._read(patterns, len(self._predictor.biases))
        energies = self._energies(states)
        return energies if given.ndim > 1 and len(given) == len(states) else float(energies[0])

    def minimize(self, n_init: int = 16, annealing_sweeps: int = 200) -> tuple[NDArray[np.int64], float]:
        """The state with the least energy that it finds, and that energy.

        From each of `n_init` random states, it cools over `annealing_sweeps`, in which the energy may rise, and then
        falls as a recall does.
        """
        check_parameters("minimize", _CALL_RULES, locals())
        (weights, biases, *_), seed = self._predictor, draw_seed(self.random_state)
        require_memory(32 * n_init * len(biases), "The states", "Lower n_init.")
        starts = np.random.default_rng(seed).choice([-1.0, 1.0], (n_init, len(biases)))
        usual_field = float(np.sqrt(np.mean(np.vecdot(weights, weights) + biases**2)))
        energies = self._energies(states := self._settle(starts, seed, annealing_sweeps, usual_field))
        return np.where(states[energies.argmin()] > 0, 1, self._low), float(energies.min())
