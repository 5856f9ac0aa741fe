"""The training options that every network has, and their translation for the engine."""

import math

from fastml._base import warn_caller
from fastml._engine import LOSSES, Optimiser, Training
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    RANDOM_STATE,
    RUN_RULES,
    number,
    one_of,
)
from fastml._types import Seed

DESCENTS = ("adam", "adamw", "sgd", "lbfgs")
BELOW_ONE = number("a number of at least 0 and below 1", lambda value: 0 <= value < 1)

TRAINING_RULES = RUN_RULES | {
    "solver": one_of(*DESCENTS),
    "alpha": NON_NEGATIVE,
    "batch_size": one_of("auto", "full") | AT_LEAST_ONE,
    "learning_rate": one_of("constant", "invscaling", "adaptive", "cosine"),
    "learning_rate_init": POSITIVE,
    "power_t": NON_NEGATIVE,
    "max_iter": AT_LEAST_ONE,
    "shuffle": BOOLEAN,
    "random_state": RANDOM_STATE,
    "tol": NON_NEGATIVE,
    "warm_start": BOOLEAN,
    "momentum": number("a number from 0 to 1", lambda value: 0 <= value <= 1),
    "nesterovs_momentum": BOOLEAN,
    "early_stopping": BOOLEAN,
    "validation_fraction": BELOW_ONE,
    "beta_1": BELOW_ONE,
    "beta_2": BELOW_ONE,
    "epsilon": POSITIVE,
    "n_iter_no_change": AT_LEAST_ONE | number("inf", lambda value: value == math.inf),
    "max_fun": AT_LEAST_ONE,
    "dropout": BELOW_ONE,
    "weight_decay": NON_NEGATIVE,
    "penalize_biases": BOOLEAN,
    "max_grad_norm": NONE | POSITIVE,
    "cosine_period": NONE | AT_LEAST_ONE,
}


class TrainingOptions:
    loss: str
    solver: str
    alpha: float
    batch_size: int | str
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    random_state: Seed
    tol: float
    warm_start: bool
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    validation_fraction: float
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: float
    max_fun: int
    dropout: float
    weight_decay: float
    penalize_biases: bool
    max_grad_norm: float | str | None
    cosine_period: int | None
    max_time: float | None
    n_jobs: int | None

    n_init = 1
    _auto_batch_size = 200

    @property
    def _descent(self) -> str | None:
        """The solver that follows the gradient, if any does."""
        return self.solver

    @property
    def _gradient_limit(self) -> float | None:
        if isinstance(self.max_grad_norm, str):
            return None if self.solver == "lbfgs" else 1.0
        return self.max_grad_norm

    def _batch_rows(self, rows: int) -> int:
        if self._descent in ("lbfgs", None) or self.batch_size == "full":
            return rows
        return min(rows, self._auto_batch_size if isinstance(self.batch_size, str) else self.batch_size)


def translate(options: TrainingOptions, rows: int, seed: int) -> Training:
    training = Training(LOSSES.index(options.loss), options.alpha, options.penalize_biases, batch_size=rows)
    if options._descent in ("lbfgs", None):
        return training
    if not isinstance(options.batch_size, str) and options.batch_size > rows:
        warn_caller(f"batch_size is {options.batch_size}, but there are {rows} rows, so it is clipped to that.")
    optimiser, first_decay = Optimiser.ADAM, options.beta_1
    if options._descent == "sgd":
        optimiser = Optimiser.NESTEROV if options.nesterovs_momentum else Optimiser.MOMENTUM
        optimiser, first_decay = optimiser if options.momentum else Optimiser.PLAIN_DESCENT, options.momentum
    return training._replace(
        batch_size=options._batch_rows(rows),
        optimiser=optimiser,
        first_decay=first_decay,
        second_decay=options.beta_2,
        epsilon=options.epsilon,
        weight_decay=options.weight_decay if options._descent == "adamw" else 0,
        max_gradient_norm=options._gradient_limit or math.inf,
        shuffle=options.shuffle,
        seed=seed,
    )
