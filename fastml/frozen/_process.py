"""Gaussian processes: one for regression, or one for each of a classifier's problems."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core import native
from fastml._samples import is_memory_mapped
from fastml._types import Floats, Indices
from fastml.frozen._checks import doubles, positions, require
from fastml.frozen._kernels import open_kernel
from fastml.frozen._model import Finish, Model, Output

_MEANS, _WITH_VARIANCES = range(2)


def _open_triangle(problem: dict[str, Any], name: str) -> Any:
    """Unless it is mapped from a file, it moves to the start of a cache line, where solving with it is quicker."""
    if problem[name] is None:
        return None
    triangle = native.Triangle(len(problem["anchors"]), values=problem[name])
    if not is_memory_mapped(triangle.values):
        triangle = triangle.copy()
        problem[name] = triangle.values
    return triangle


@dataclass
class FrozenProcess(Model):
    family = "process"

    problems: list[dict[str, Any]]  # each has its kernel's terms, its anchors, and the fields of fm_gp_posterior
    picked_columns: list[Indices]
    target_means: Floats
    target_scales: Floats
    by_pairs: bool = False

    def open(self) -> None:
        super().open()
        self.inputs, targets = self.problems[0]["anchors"].shape[1], len(self.target_scales)
        self._picks = [positions(columns, self.inputs, "kernel's columns") for columns in self.picked_columns]
        self._posteriors = [self._open_problem(problem, targets) for problem in self.problems]
        scaled = Output(
            _WITH_VARIANCES,
            scales=doubles(self.target_scales, (targets,), "scales"),
            offsets=doubles(self.target_means, (targets,), "means"),
        )
        if self.classes is None:
            require(len(self.problems) == 1, "problems")
            self.outputs = {
                "predict": scaled._replace(asked=_MEANS, finish=Finish.RESCALED),
                "predict with std": scaled._replace(finish=Finish.WITH_DEVIATIONS),
            }
            return
        count = len(self.classes)
        problems = count * (count - 1) // 2 if self.by_pairs or count == 2 else count
        require(count > 1 and targets == 1 and len(self.problems) == problems, "classes")
        chances = Output(_WITH_VARIANCES, Finish.CHANCES, classes=count)
        if count == 2:
            self.outputs = {
                "predict": Output(_MEANS, Finish.SIGNS, self.classes),
                "predict_proba": chances,
                "latent_mean_and_variance": scaled._replace(finish=Finish.WITH_VARIANCES),
            }
        elif self.by_pairs:
            self.outputs = {"predict": chances._replace(finish=Finish.WINNER_OF_THE_PAIRS, labels=self.classes)}
        else:
            winner = chances._replace(finish=Finish.LIKELIEST, labels=self.classes)
            self.outputs = {"predict": winner, "predict_proba": chances}

    def _open_problem(self, problem: dict[str, Any], targets: int) -> native.Posterior:
        anchors = problem["anchors"]
        require(anchors.shape[1:] == (self.inputs,), "samples")
        covariance = open_kernel(problem["terms"], self._picks, self.inputs, exact=True)
        self.is_read_in_full = self.is_read_in_full and covariance.reads_all
        weights = doubles(problem["weights"], (len(anchors), targets), "weights")
        factor, doubt = _open_triangle(problem, "factor"), _open_triangle(problem, "doubt")
        return native.Posterior(
            covariance.kernel, covariance.samples(anchors), weights, factor, problem["scales"], doubt
        )

    def parts(self, asked: int, dtype: np.dtype[Any], scale: float) -> list[native.Part]:
        return [native.Part(posterior, asked) for posterior in self._posteriors]

    def picks(self) -> list[Indices]:
        return self._picks
