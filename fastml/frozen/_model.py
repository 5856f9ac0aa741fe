"""What a family of models tells a frozen predictor. The enumeration follows src_c/frozen/frozen.h."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._columns import Encoder
from fastml._core import native
from fastml._types import Floats, Indices
from fastml.frozen._checks import require
from fastml.frozen._steps import Step


class Finish(IntEnum):
    AS_GIVEN, LOGARITHMS, SIGNS, RESCALED = range(4)
    WITH_DEVIATIONS, WITH_VARIANCES, CHANCES, LIKELIEST, WINNER_OF_THE_PAIRS = range(4, 9)


class Output(NamedTuple):
    """How a method gets its result. See fm_method."""

    asked: int
    finish: Finish = Finish.AS_GIVEN
    labels: NDArray[Any] | None = None  # to give in place of class numbers
    scales: Floats | None = None
    offsets: Floats | None = None
    classes: int = 0
    keeps_axis: bool = False  # even if a row has one value
    arrange: Callable[[Any], Any] | None = None  # a last step in Python, for the classes of several outputs


class Images(NamedTuple):
    shape: tuple[int, ...]
    first_pixels: str


@dataclass
class Model:
    """A subclass's fields are plain data, and are what is stored. Opening them checks them, and builds the rest."""

    family: ClassVar[str]

    classes: NDArray[Any] | None

    def open(self) -> None:
        """Set `inputs` and `outputs`, and whichever of the others apply."""
        self.inputs = 0
        self.outputs: dict[str, Output] = {}  # by the name of the method
        self.first_steps: list[Step] = []  # its own, after the pipeline's
        self.is_read_in_full = True  # if not, the model would miss a NaN
        self.takes_gaps = self.has_categories = False
        self.encoder: Encoder | None = None
        self.images: Images | None = None
        require(self.classes is None or self.classes.ndim == 1, "classes")

    def parts(self, asked: int, dtype: np.dtype[Any], scale: float) -> list[native.Part]:
        """For rows of `dtype`. If they hold integers, they are read times `scale`."""
        raise NotImplementedError

    def picks(self) -> Sequence[Indices]:
        return ()

    def state(self) -> dict[str, Any]:
        return {"family": self.family} | {field.name: getattr(self, field.name) for field in fields(self)}
