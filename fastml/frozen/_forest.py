"""Trees, forests, and boosted trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._columns import Categories, Encoder
from fastml._core import native
from fastml._predictors import ForestOutput, ForestPredictor, Packed
from fastml._types import Floats
from fastml.frozen._checks import are_exact_doubles, require
from fastml.frozen._model import Finish, Model, Output


@dataclass
class FrozenForest(Model):
    family = "forest"

    trees: list[Packed]
    categories: Categories
    output_count: int
    labels: list[NDArray[Any]]
    weights: Floats
    votes: bool
    is_boosted: bool = False

    def open(self) -> None:
        super().open()
        self.inputs, self.takes_gaps = len(self.categories), True
        # The core looks up numbers itself, so that the C function takes them. Text reaches it as codes.
        texts = [None if each is None or are_exact_doubles(each) else each for each in self.categories]
        known = [
            np.array(range(len(text)) if text else each or [], float)
            for text, each in zip(texts, self.categories, strict=True)
        ]
        self.encoder, self.has_categories = Encoder(texts), any(self.categories)
        forest = ForestPredictor(
            self.trees, self.inputs, self.output_count, self.labels, self.weights, self.votes, known
        )
        self._core, means = forest.core, Output(ForestOutput.MEAN_VALUES, keeps_axis=bool(self.labels))
        require((self.classes is not None) == (len(self.labels) == 1), "classes")
        if not self.labels:
            self.outputs = {"predict": Output(ForestOutput.MEDIAN_VALUE) if self.is_boosted else means}
            return
        winners = Output(ForestOutput.BEST_CLASSES, labels=self.labels[0])
        if self.output_count > 1:
            winners, means = Output(winners.asked, arrange=forest.as_labels), means._replace(arrange=forest.by_output)
        chances = means._replace(asked=ForestOutput.BOOSTED_CHANCES) if self.is_boosted else means
        self.outputs = {
            "predict": winners,
            "predict_proba": chances,
            "predict_log_proba": chances._replace(finish=Finish.LOGARITHMS),
        }
        if self.is_boosted:
            self.outputs["decision_function"] = Output(ForestOutput.MARGINS, keeps_axis=len(self.labels[0]) != 2)

    def parts(self, asked: int, dtype: np.dtype[Any], scale: float) -> list[native.Part]:
        return [native.Part(self._core, asked)]
