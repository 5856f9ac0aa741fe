"""Models whose outputs are weighted sums of terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml._predictors import ScoreOutput, Terms
from fastml._types import Floats, Indices
from fastml.frozen._checks import require
from fastml.frozen._model import Model, Output

_PROJECTION = -1

_SCORES = {"decision_function": ScoreOutput.SCORES}
_CHANCES = {"predict_proba": ScoreOutput.CHANCES, "predict_log_proba": ScoreOutput.LOG_CHANCES}

# What each kind of classifier gives, besides its classes.
_CLASS_OUTPUTS = {
    "margins": _SCORES,
    "log odds": _SCORES | _CHANCES,
    "log joints": {"predict_joint_log_proba": ScoreOutput.SCORES} | _CHANCES,
    "mixture": {"predict_proba": ScoreOutput.CHANCES, "score_samples": ScoreOutput.LOG_TOTAL},
    "shares": {"predict_proba": ScoreOutput.CLIPPED_SHARES},
}


@dataclass
class FrozenLinear(Model):
    """See fm_scorer."""

    family = "linear"

    weights: NDArray[Any]  # [outputs][terms]; or for one value with no axis of its own, [terms]
    intercepts: NDArray[Any]
    task: str = "values"  # or one of the kinds of classifier
    terms: int = Terms.PLAIN.value
    centres: Floats | None = None
    scales: Floats | None = None
    table: Indices | None = None
    threshold: float = 0.0
    link: int = 0
    keeps_float32: bool = False  # for rows of it
    projection: tuple[NDArray[Any], Floats | None] | None = None  # the weights and the centre for `transform`

    def open(self) -> None:
        super().open()
        self.inputs = self.scorer().features
        if self.task == "values":
            self.outputs = {"predict": Output(ScoreOutput.LINKED_MEANS, keeps_axis=self.weights.ndim == 2)}
            return
        outputs = len(self.intercepts)
        require(self.classes is not None and len(self.classes) in (outputs, max(2, outputs)), "classes")
        self.outputs = {
            name: Output(asked, keeps_axis=name.endswith("proba")) for name, asked in _CLASS_OUTPUTS[self.task].items()
        }
        self.outputs["predict"] = Output(ScoreOutput.TOP_CLASS, labels=self.classes)
        if self.projection:
            self.outputs["transform"] = Output(_PROJECTION, keeps_axis=True)

    def scorer(self, gives_floats: bool = False) -> native.Scorer:
        weights = self.weights[None] if self.weights.ndim == 1 else self.weights
        others = self.centres, self.terms, self.scales, self.table, self.threshold, self.link
        return native.Scorer(
            weights, self.intercepts, *others, gives_floats, self.classes is not None and len(self.classes) == 2
        )

    def parts(self, asked: int, dtype: np.dtype[Any], scale: float) -> list[native.Part]:
        gives_floats = self.keeps_float32 and dtype == np.float32
        if asked == _PROJECTION and self.projection:
            weights, centre = self.projection
            return [native.Part(native.Scorer(weights, None, centre, gives_floats=gives_floats), ScoreOutput.SCORES)]
        return [native.Part(self.scorer(gives_floats), asked)]
