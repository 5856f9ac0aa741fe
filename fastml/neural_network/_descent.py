"""Stochastic descent, epoch by epoch: the schedule and the stopping rule."""

import math

from fastml._core import native
from fastml._engine import Arrays, Vector, divergence_error
from fastml.neural_network._divergence import blew_up
from fastml.neural_network._lesson import Lesson, Outcome
from fastml.neural_network._progress import Progress, fingerprint
from fastml.neural_network._validation import Validation

# scikit-learn's adaptive schedule.
_SLOWDOWN, _LEAST_RATE = 5, 1e-6


class Descent:
    """One call's epochs. An `incremental` call has one, on a batch that the next call won't see."""

    def __init__(self, lesson: Lesson, progress: Progress, validation: Validation | None, incremental: bool) -> None:
        self._lesson, self._progress, self._validation, self._incremental = lesson, progress, validation, incremental
        self._options, self._trainer = options, trainer = lesson.options, lesson.trainer
        self._epochs = 1 if incremental else options.max_iter
        # As in scikit-learn, its own schedules are for SGD alone.
        scheduled = options._descent == "sgd" or options.learning_rate == "cosine"
        self._schedule = options.learning_rate if scheduled else "constant"
        self._moment_names = [name for name in (Vector.FIRST_MOMENTS, Vector.SECOND_MOMENTS) if trainer.has(name)]
        self._losses: list[float] = []
        self._scores: list[float] = []
        self._best, self._converged, self._earlier_loss = lesson.start, False, progress.first_loss

        if progress.epochs and not incremental and progress.fingerprint != self._fingerprint(lesson.start):
            progress.forget_the_best()
        trainer.write(Vector.PARAMETERS, (options.early_stopping and progress.latest) or lesson.start)
        shapes = [array.shape for array in lesson.start]
        if [[array.shape for array in moments] for moments in progress.moments] != [shapes] * len(self._moment_names):
            # The solver or the network has changed.
            progress.moments, progress.steps = [], 0
        for name, moments in zip(self._moment_names, progress.moments, strict=False):
            trainer.write(name, moments)

    def run(self) -> Outcome:
        try:
            shortfall = self._run_epochs()
            outcome = self._outcome()
            diverged = blew_up(self._lesson, max(self._losses), self._earlier_loss)
        except native.NotFiniteResultError:
            diverged = True
        if diverged:
            raise divergence_error("learning_rate_init", self._options.learning_rate_init, self._lesson.examples.X)
        return outcome._replace(shortfall=shortfall and self._describe(shortfall))

    def _run_epochs(self) -> str | None:
        """Returns the name of the limit that cut them short, if one did."""
        lesson = self._lesson

        def snapshot() -> dict[str, object]:
            return lesson.snapshot(self._outcome())

        while True:
            lesson.watchers.begin_iteration("epoch", snapshot)
            whole = self._run_epoch()
            self._judge_epoch()
            stopped = lesson.watchers.end_iteration(snapshot)
            if whole and (stopped or self._converged or self._incremental):
                return None
            if whole and len(self._losses) == self._epochs:
                return "max_iter"
            if lesson.job.out_of_time():
                return "max_time"

    def _fingerprint(self, parameters: Arrays) -> int:
        held_out = [self._validation.examples] if self._validation else []
        return fingerprint([self._lesson.examples, *held_out], parameters)

    def _rate(self) -> float:
        rate = float(self._options.learning_rate_init)
        if self._schedule == "invscaling":
            return rate * math.pow(self._progress.rows + 1, -self._options.power_t)
        return rate * math.pow(_SLOWDOWN, -self._progress.slowdowns) if self._schedule == "adaptive" else rate

    def _angles(self) -> tuple[float, float]:
        if self._schedule != "cosine":
            return 0, 0
        period = self._options.cosine_period or self._options.max_iter
        done = self._progress.epochs % period
        return math.pi * done / period, math.pi * (done + 1) / period

    def _run_epoch(self) -> bool:
        """Returns whether there was time for all of it."""
        lesson, progress = self._lesson, self._progress
        done = (len(self._losses) / self._epochs, (len(self._losses) + 1) / self._epochs)
        loss, penalty, rows, steps = self._trainer.train(
            lesson.job, progress.epochs, progress.steps, self._rate(), self._angles(), done
        )
        self._losses.append(lesson.loss_scale * loss + penalty)
        if self._validation:
            self._scores.append(self._validation.score(self._trainer, self._options.n_jobs))
        progress.first_loss = progress.first_loss or self._losses[-1]
        progress.epochs += 1
        progress.rows += rows
        progress.steps += steps
        lesson.job.report(done[1])
        return rows == lesson.examples.size

    def _judge_epoch(self) -> None:
        options, progress = self._options, self._progress
        loss_gain, progress.best_loss = progress.best_loss - self._losses[-1], min(progress.best_loss, self._losses[-1])
        score_gain = self._scores[-1] - progress.best_score if self._scores else 0
        if score_gain > 0:
            progress.best_score = self._scores[-1]
            if options.early_stopping:
                self._best = self._trainer.read(Vector.PARAMETERS)
        gain = score_gain if options.early_stopping else loss_gain
        progress.stale_epochs = 0 if gain >= options.tol else progress.stale_epochs + 1
        if progress.stale_epochs <= options.n_iter_no_change:
            return
        if self._schedule == "adaptive" and self._rate() > _LEAST_RATE:
            progress.slowdowns, progress.stale_epochs = progress.slowdowns + 1, 0
        else:
            self._converged = True

    def _outcome(self) -> Outcome:
        progress, early_stopping = self._progress, self._options.early_stopping
        latest = self._trainer.read(Vector.PARAMETERS)
        parameters = self._best if early_stopping else latest
        resumable = not (self._converged or self._incremental)
        state = vars(progress) | {
            "moments": [self._trainer.read(name) for name in self._moment_names],
            "fingerprint": self._fingerprint(parameters) if resumable else None,
            "latest": latest if early_stopping and resumable else None,
        }
        record = {
            "_progress": state,
            "n_iter_": len(self._losses),
            "t_": progress.rows,
            "loss_": self._losses[-1] if self._losses else math.nan,
            "loss_curve_": list(self._losses),
            "best_loss_": None if early_stopping else progress.best_loss,
            "validation_scores_": list(self._scores) if self._validation else None,
            "best_validation_score_": progress.best_score if self._validation else None,
        }
        return Outcome(parameters, record)

    def _describe(self, limit: str) -> str:
        curve, name = (self._scores, "validation score") if self._options.early_stopping else (self._losses, "loss")
        change = f", and the last epoch changed it by {abs(curve[-1] - curve[-2]):.2g}" if len(curve) > 1 else ""
        reached = (
            f"Maximum iterations ({self._epochs})" if limit == "max_iter" else f"max_time ({self._options.max_time})"
        )
        return (
            f"Stochastic Optimizer: {reached} reached before convergence. The {name} is {curve[-1]:.4g}{change}; "
            f"tol is {self._options.tol:g}. Raise {limit} to go on."
        )
