"""Tells a fit that blew up, but kept finite weights, from one whose loss is merely large."""

import numpy as np

from fastml._engine import Vector
from fastml.neural_network._lesson import Lesson

# A blow-up takes the loss to so many times both a blind guess's and its own at the start.
_WORSE_THAN_A_GUESS, _WORSE_THAN_THE_START = 100, 10

# A regression whose units have all died still learns the mean, so to recover it must do better.
_BETTER_THAN_THE_MEAN = 0.9


def _present_loss(lesson: Lesson) -> float:
    """As the curve would have it, where each batch bears the whole penalty."""
    loss, penalty = lesson.trainer.evaluate(lesson.job.quietly())
    rows = lesson.examples.size
    return lesson.loss_scale * loss + penalty * rows / lesson.options._batch_rows(rows)


def blew_up(lesson: Lesson, peak: float, earlier_loss: float) -> bool:
    """Whether the loss blew up and did not recover. `earlier_loss` is the first of any call before this one.

    If the epochs' `peak` loss is suspicious, this costs two passes over the data, and spoils the trainer's weights.
    """
    y = lesson.examples.y
    targets = y if isinstance(y, np.ndarray) and y.ndim == 2 else None
    suspicious = _WORSE_THAN_A_GUESS * lesson.loss_scale * len(lesson.start[-1])
    if peak > suspicious and targets is not None:
        suspicious *= 1 + np.square(targets, dtype=np.float64).mean()
    if peak <= suspicious:
        return False
    last = _present_loss(lesson)
    lesson.trainer.write(Vector.PARAMETERS, lesson.start)
    recovered = first = max(_present_loss(lesson), earlier_loss)
    if targets is not None and lesson.options.loss == "squared_error":
        recovered = min(first, _BETTER_THAN_THE_MEAN * targets.var(axis=0, dtype=np.float64).mean() / 2)
    return not (last <= recovered or max(last, peak) <= max(suspicious, _WORSE_THAN_THE_START * first))
