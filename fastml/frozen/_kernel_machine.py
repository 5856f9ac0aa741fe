"""Support vector machines with a kernel."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastml._core import native
from fastml._predictors import Expansion, KernelPredictor, Prediction, Voting
from fastml._types import Data, Floats, Indices
from fastml.frozen._checks import positions, require
from fastml.frozen._kernels import Terms, open_kernel
from fastml.frozen._model import Finish, Model, Output
from fastml.frozen._steps import make_step

_CSR_FIELDS = ("data", "indices", "indptr", "shape")


def describe_vectors(vectors: Data, dense: bool) -> Data:
    """An array, or the parts of a sparse matrix, so that opening it needs no SciPy."""
    if isinstance(vectors, np.ndarray):
        return vectors
    if dense:
        return vectors.toarray()
    canonical = vectors.tocoo().tocsr()
    return {name: getattr(canonical, name) for name in _CSR_FIELDS}


@dataclass
class FrozenKernelMachine(Model):
    family = "kernel machine"

    terms: Terms
    picked_columns: list[Indices]
    expansion: dict[str, Any]
    intercepts: Floats
    voting: dict[str, Any]
    tolerance: float
    breaks_ties: bool = False
    scores_pairs: bool = False
    finds_outliers: bool = False

    def open(self) -> None:
        super().open()
        expansion, voting = Expansion(**self.expansion), Voting(**self.voting)
        if isinstance(expansion.vectors, dict):
            expansion = expansion._replace(vectors=SimpleNamespace(format="csr", **expansion.vectors))
        self.inputs = width = expansion.vectors.shape[1]
        self._picks = [positions(columns, width, "kernel's columns") for columns in self.picked_columns]
        covariance = open_kernel(self.terms, self._picks, width, exact=False)
        if expansion.projection is not None:
            self.inputs = len(expansion.projection)
            self.first_steps = [make_step(self.inputs, matrix=expansion.projection)]
        self.is_read_in_full = covariance.reads_all
        self._predictor = KernelPredictor(covariance, expansion, self.intercepts, voting, self.tolerance)
        require(voting.classes == (0 if self.classes is None else len(self.classes)), "classes")
        if self.finds_outliers:
            self.outputs = self._outlier_outputs()
        elif self.classes is None:
            self.outputs = {"predict": Output(Prediction.OUTPUTS)}
        else:
            self.outputs = self._class_outputs(voting)

    def _outlier_outputs(self) -> dict[str, Output]:
        require(self.intercepts.shape == (1,), "intercepts")
        return {
            "predict": Output(Prediction.OUTPUTS, Finish.SIGNS, labels=np.array([-1, 1])),
            "decision_function": Output(Prediction.OUTPUTS),
            "score_samples": Output(Prediction.OUTPUTS, Finish.RESCALED, scales=np.ones(1), offsets=-self.intercepts),
        }

    def _class_outputs(self, voting: Voting) -> dict[str, Output]:
        by_pairs = self.scores_pairs or voting.classes == 2
        outputs = {
            "predict": Output(Prediction.of_winners(self.breaks_ties), labels=self.classes),
            "decision_function": Output(Prediction.OUTPUTS if by_pairs else Prediction.CLASS_SCORES),
        }
        if len(voting.slopes):
            outputs["predict_proba"] = Output(Prediction.of_probabilities(self.breaks_ties))
            outputs["predict_log_proba"] = outputs["predict_proba"]._replace(finish=Finish.LOGARITHMS)
        return outputs

    def parts(self, asked: int, dtype: np.dtype[Any], scale: float) -> list[native.Part]:
        return [native.Part(self._predictor.core, asked)]

    def picks(self) -> list[Indices]:
        return self._picks
