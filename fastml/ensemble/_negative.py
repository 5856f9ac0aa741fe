"""NegativeCorrelationRegressor."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import block_diag
from sklearn.base import MultiOutputMixin

from fastml._base import (
    Estimator,
    Regressor,
    TakesSparse,
    check_features,
    check_targets,
    dense_features,
    draw_seed,
    sharing_docs,
    warn_of_shortfall,
)
from fastml._core import native
from fastml._engine import (
    HIDDEN_ACTIVATIONS,
    LOSSES,
    Arrays,
    Examples,
    Optimiser,
    Readout,
    Training,
    Vector,
    dense_layers,
    features,
)
from fastml._memory import require_memory
from fastml._moments import standard_units
from fastml._parameters import (
    AT_LEAST_ONE,
    NON_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    RUN_RULES,
    SHARE,
    Rule,
    one_of,
    sequence_of,
)
from fastml._types import Data, Floats, Seed
from fastml._weights import check_sample_weight
from fastml.frozen._model import Model
from fastml.neural_network import MLPRegressor


@sharing_docs()
class NegativeCorrelationRegressor(TakesSparse, MultiOutputMixin, Regressor, Estimator[MLPRegressor]):
    """The mean of perceptrons that are trained together, with a reward for differing from that mean.

    They minimise their own mean squared error less `penalty` times their variance. In each epoch they take turns, and
    each aims at the targets that are best for that, given the others' predictions. The data needs no scaling.

    Parameters
    ----------
    n_estimators : int, default=5
    penalty : float, default=0.5
        From 0, which trains them apart, to 1, which trains only their mean.
    hidden_layer_sizes : int or sequence of int, default=(16,)
    activation : {"tanh", "relu", "logistic", "identity"}, default="tanh"
    alpha : float, default=0.01
        As `MLPRegressor` has it.
    batch_size : int, default=64
    learning_rate_init : float, default=0.01
        Adam's, which falls to zero along a cosine.
    max_iter : int, default=100
        The epochs.
    random_state : int or RandomState, optional
    %(run)s

    Attributes
    ----------
    estimators_ : list of MLPRegressor
        They take X as it is. They are for reading, as by `error_ambiguity`.
    loss_curve_ : list of float
        The mean's squared error after each epoch, as a share of the targets' variance.
    n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 6, 200)[:, None]
    >>> NegativeCorrelationRegressor(random_state=0).fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) > 0.95
    True
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "n_estimators": AT_LEAST_ONE,
        "penalty": SHARE,
        "hidden_layer_sizes": AT_LEAST_ONE | sequence_of(AT_LEAST_ONE),
        "activation": one_of(*HIDDEN_ACTIVATIONS),
        "alpha": NON_NEGATIVE,
        "batch_size": AT_LEAST_ONE,
        "learning_rate_init": POSITIVE,
        "max_iter": AT_LEAST_ONE,
        "random_state": RANDOM_STATE,
    }
    _model_attributes = frozenset({"estimators_"})

    n_estimators: int
    penalty: float
    hidden_layer_sizes: int | Sequence[int]
    activation: str
    alpha: float
    batch_size: int
    learning_rate_init: float
    max_iter: int
    random_state: Seed
    estimators_: list[MLPRegressor]

    def __init__(
        self,
        n_estimators: int = 5,
        *,
        penalty: float = 0.5,
        hidden_layer_sizes: int | Sequence[int] = (16,),
        activation: str = "tanh",
        alpha: float = 0.01,
        batch_size: int = 64,
        learning_rate_init: float = 0.01,
        max_iter: int = 100,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train the members."""
        return self._run_fit(X, y, sample_weight)

    def _member(self, widths: list[int], examples: Examples, random: np.random.Generator) -> native.Trainer:
        rows, seed = min(self.batch_size, examples.size), int(random.integers(2**31))
        adam = Training(
            LOSSES.index("squared_error"),
            self.alpha,
            False,
            rows,
            Optimiser.ADAM,
            0.9,
            0.999,
            1e-8,
            shuffle=True,
            seed=seed,
        )
        member = native.Trainer(
            dense_layers(widths[1:], self.activation, "identity"),
            features(widths[0]),
            np.dtype(np.float64),
            examples,
            adam,
        )
        start = [
            random.uniform(-1, 1, size) * (6 / sum(shape)) ** 0.5
            for shape in pairwise(widths)
            for size in (shape, shape[1])
        ]
        member.write(Vector.PARAMETERS, start)
        return member

    def _train(self, job: native.Job, X: Floats, y: Floats, weights: Floats) -> list[Arrays]:
        count, aims, curve = self.n_estimators, np.empty_like(y), []
        widths = [X.shape[1], *map(int, np.ravel(self.hidden_layer_sizes)), y.shape[1]]
        require_memory(
            8 * count * (y.size + 8 * count * max(widths) ** 2), "The members", "Use fewer, or smaller ones."
        )
        random, examples = np.random.default_rng(draw_seed(self.random_state)), Examples(X, aims).weighted(weights)
        members = [self._member(widths, examples, random) for _ in range(count)]
        errors = np.array([member.predict(X, Readout.UNITS, self.n_jobs) - y for member in members])
        pull, steps = self.penalty / (count * (1 - self.penalty) + self.penalty), 0
        for epoch in range(self.max_iter):
            total, angles = errors.sum(axis=0), (np.pi * epoch / self.max_iter, np.pi * (epoch + 1) / self.max_iter)
            for member, own in zip(members, errors, strict=True):
                total -= own
                np.subtract(y, pull * total, out=aims)
                taken = member.train(job.quietly(), epoch, steps, self.learning_rate_init, angles)[3]
                total += np.subtract(member.predict(X, Readout.UNITS, self.n_jobs), y, out=own)
            steps += taken
            curve.append(float(np.average(((total / count) ** 2).mean(axis=1), weights=weights)))
            job.report(len(curve) / self.max_iter)
            if job.out_of_time() and len(curve) < self.max_iter:
                warn_of_shortfall(f"max_time ran out after {len(curve)} of {self.max_iter} epochs.")
                break
        self._store(loss_curve_=curve, n_iter_=len(curve))
        return [member.read(Vector.PARAMETERS) for member in members]

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = dense_features(self, data[0], reset=True)
        y, weights = check_targets(self, data[1], len(X)).reshape(len(X), -1), check_sample_weight(data[2], len(X))
        (means, scales), (levels, spreads) = (standard_units(job.quietly(), each, weights) for each in (X, y))
        members = []
        for arrays in self._train(job, np.ascontiguousarray((X - means) / scales), (y - levels) / spreads, weights):
            arrays[0] /= scales[:, None]
            arrays[1] -= means @ arrays[0]
            arrays[-2:] = arrays[-2] * spreads, arrays[-1] * spreads + levels
            members.append(MLPRegressor.from_weights(arrays[::2], arrays[1::2], activation=self.activation))
        self._store(estimators_=members)

    def _own_copy(self, name: str, value: Any) -> Any:
        return list(value)

    def _build_predictor(self) -> MLPRegressor:
        """The members side by side are one network."""
        members = self.estimators_
        first, *middle, last = zip(*(member.coefs_ for member in members), strict=True)
        *hidden, outputs = zip(*(member.intercepts_ for member in members), strict=True)
        coefs = [np.hstack(first), *(block_diag(*each) for each in middle), np.vstack(last) / len(members)]
        intercepts = [*map(np.concatenate, hidden), np.mean(outputs, axis=0)]
        return MLPRegressor.from_weights(coefs, intercepts, activation=members[0].activation, n_jobs=self.n_jobs)

    def _freeze(self) -> Model:
        return self._predictor._freeze()

    def predict(self, X: Data) -> Floats:
        """The members' mean."""
        return self._predictor.predict(check_features(self, X))  # type: ignore[return-value]
