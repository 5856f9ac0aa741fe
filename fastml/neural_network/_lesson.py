"""What a solver is given, and what it gives back."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastml._base import Watchers
from fastml._core import native
from fastml._engine import Arrays, Examples
from fastml.neural_network._options import TrainingOptions


class Outcome(NamedTuple):
    parameters: Arrays
    record: dict[str, Any]  # the other fitted attributes, with the curves of this call alone
    shortfall: str | None = None  # the warning to give if it is kept


class Lesson(NamedTuple):
    job: native.Job
    options: TrainingOptions
    watchers: Watchers
    trainer: native.Trainer
    examples: Examples
    start: Arrays
    loss_scale: float  # the factor on the engine's loss in what is reported
    snapshot: Callable[[Outcome], dict[str, Any]]  # all the attributes that the estimator would have
