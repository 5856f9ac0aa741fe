"""scikit-learn's callbacks, for a fit that goes in iterations."""

from collections.abc import Callable
from typing import Any

from sklearn.callback import CallbackContext, CallbackSupportMixin

from fastml._types import Data

# Gives the attributes that the estimator would have if its fit ended now. It is called only if a callback asks.
Snapshot = Callable[[], dict[str, Any]]


def _has_callbacks(estimator: CallbackSupportMixin) -> bool:
    """scikit-learn has no public name for them, but clearing them on a copy shows whether there were any."""
    copy = CallbackSupportMixin()
    vars(copy).update(vars(estimator))
    return len(vars(copy.set_callbacks())) < len(vars(estimator))


class Watchers:
    """The callbacks of one fit, whose method is decorated `with_callbacks`. With none, each call here is free."""

    def __init__(self, estimator: CallbackSupportMixin, iterations: int, X: Data, y: Data, sample_weight: Data) -> None:
        self._told = {"estimator": estimator, "X": X, "y": y, "metadata": {"sample_weight": sample_weight}}
        self._fit: CallbackContext | None = None
        if _has_callbacks(estimator):
            self._fit = estimator._init_callback_context(max_subtasks=iterations).call_on_fit_task_begin(**self._told)

    def begin_iteration(self, name: str, snapshot: Snapshot | None) -> None:
        if self._fit:
            self._iteration = self._fit.subcontext(task_name=name)
            self._iteration.call_on_fit_task_begin(**self._told, reconstruction_attributes=snapshot)

    def end_iteration(self, snapshot: Snapshot) -> bool:
        """Returns whether a callback asks to stop."""
        return bool(
            self._fit and self._iteration.call_on_fit_task_end(**self._told, reconstruction_attributes=snapshot)
        )

    def end_fit(self) -> None:
        if self._fit:
            self._fit.call_on_fit_task_end(**self._told, reconstruction_attributes={})
