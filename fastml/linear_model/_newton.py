"""Minimises the log loss with an L2 penalty, by L-BFGS that starts each step from a stand-in for the Hessian.

The stand-in is made again when the rows' curvatures have drifted, and the passes since the last have paid for it. With
few features that is Newton's method.
"""

from scipy.linalg.blas import dasum

from fastml._core import native
from fastml._types import Floats
from fastml.linear_model._curvature import kinds_for
from fastml.linear_model._log_loss import Listener, LogLoss, Outcome, Point

_FIRST_CREDIT, _CREDIT_FOR_A_PASS = 12, 3  # in passes, to spend on stand-ins
_PATIENCE = 40  # iterations, after which the best stand-in is made whatever it costs
_DRIFT = 0.1  # of the curvatures, as a share of their sum
_COMPARED_ROWS = 4096
_ROUNDING = 1e-15


class _Steering:
    def __init__(self, loss: LogLoss, point: Point) -> None:
        self._loss, self._kinds, self._credit, self._age = loss, kinds_for(loss), float(_FIRST_CREDIT), 0
        self._rows = slice(None, None, 1 + len(loss.labels) // _COMPARED_ROWS)
        self.memory, self.kind = native.Memory(loss.offsets[:, 0], loss.outputs), self._kinds[-1]
        self._rebuild(point, is_needed=True)

    def _rebuild(self, point: Point, is_needed: bool) -> bool:
        """`is_needed` says that the one in hand is out of date. A better kind is made in any case."""
        self._age += 1
        kind = next((kind for kind in self._kinds if kind.cost <= self._credit or self._age > _PATIENCE), self.kind)
        rank, present = self._kinds.index(kind), self._kinds.index(self.kind)
        if not (rank < present or (rank == present and is_needed)):
            return False
        self.memory.stand_on(kind.build(self._loss, point), forgets=rank < present or kind.is_whole)
        self.kind, self._credit, self._curvatures = kind, max(0, self._credit - kind.cost), point.curvatures[self._rows]
        self._allowed_drift = _DRIFT * self._curvatures.sum()
        return not self.memory.count

    def learn(self, old: Point, new: Point) -> None:
        self._credit += _CREDIT_FOR_A_PASS
        if not self._rebuild(new, dasum(new.curvatures[self._rows] - self._curvatures) > self._allowed_drift):
            self.memory.remember(self._loss.job, old, new, rescales=not self.kind.is_whole)


def minimise(loss: LogLoss, start: Floats, tol: float, max_iter: int, listen: Listener) -> Outcome:
    """Until the gradient is under `tol`, and the loss left to gain is far less, whatever the columns' scales."""
    point, iteration = loss.at(start), 0
    steering = _Steering(loss, point)
    while True:
        direction, promised, steepest = steering.memory.direction(loss.job, point.gradient)
        enough = 0 if steepest > tol else tol**2 / 10 if steering.kind.is_whole else tol**1.5
        if promised <= max(enough, _ROUNDING * point.value):
            return Outcome(point, iteration, 0)
        if iteration >= max_iter or loss.job.out_of_time():
            return Outcome(point, iteration, steepest)
        if (following := loss.step(point, direction, promised)) is None:
            return Outcome(point, iteration, steepest * (promised > tol**2))
        steering.learn(point, following)
        last, point, iteration = point, following, iteration + 1
        if listen(last, point):
            return Outcome(point, iteration, 0)
