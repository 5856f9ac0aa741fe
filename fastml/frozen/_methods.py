"""A frozen predictor's methods. Each reaches the core in as few Python steps as it can."""

from collections.abc import Callable
from operator import index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml._images import is_scaled_by_its_values
from fastml._types import Data
from fastml.frozen._checks import require
from fastml.frozen._input import as_rows, copy_to, read_rows
from fastml.frozen._model import Finish, Images, Model
from fastml.frozen._steps import Step, make_step

Call = Callable[..., Any]


class Methods:
    """The steps and the model together, checked."""

    def __init__(self, steps: list[Step], model: Model, names: NDArray[Any] | None, n_jobs: int | None) -> None:
        self._model, self._names, self._n_jobs = model, names, n_jobs
        self._images = model.images
        self._encoder = None if steps else model.encoder
        if steps and model.has_categories:
            raise TypeError("A tree that splits categories can't be frozen behind other steps.")
        self._steps = steps + model.first_steps
        if not (self._steps or model.is_read_in_full):
            self._steps = [make_step(model.inputs)]  # which sees that every value is finite
        self.inputs = width = len(steps[0].scales) if steps else index(model.inputs)
        if steps and model.images:  # which then reach the network as floats, on the scale that it was fitted on
            self._images = model.images._replace(first_pixels="large") if width == model.inputs else None
        for step in self._steps:
            step.check(width)
            width = step.outputs
        require(not steps or steps[-1].outputs == model.inputs, "steps")
        require(names is None or names.shape == (self.inputs,), "feature names")
        self._core_inputs = [width, *map(len, model.picks())]
        self._core_steps: dict[np.dtype[Any], list[Step]] = {}
        self._built: dict[tuple[str, np.dtype[Any], float], native.Method] = {}

    def read(self, name: str, X: Data) -> tuple[native.Method, Any]:
        """The core's method for such rows, and the rows in its form."""
        if self._model.has_categories and hasattr(X, "tocsr"):
            raise TypeError("Sparse X can't hold categories. Pass an array or a data frame.")
        X, scale = read_rows(X, self.inputs, self._names, self._images, self._encoder)
        key = (name, X.dtype, scale)
        return self._built.get(key) or self._built.setdefault(key, self.build(*key)), X

    def build(self, name: str, dtype: np.dtype[Any], scale: float = 1.0) -> native.Method:
        if dtype.kind not in "fiub":
            raise ValueError(f"X has dtype {dtype}, but it must hold real numbers.")
        steps, output = self._steps, self._model.outputs[name]
        if steps:
            single = dtype == np.float32 and all(step.keeps_float32 for step in steps)
            dtype = np.dtype(np.float32 if single else np.float64)
            steps = self._core_steps.setdefault(dtype, [step.for_the_core(dtype) for step in steps])
        parts = self._model.parts(output.asked, dtype, scale)
        require(all(part.inputs == self._core_inputs for part in parts), "steps")
        return native.Method(
            self.inputs, steps, self._model.picks(), parts, output, self._n_jobs, self._model.takes_gaps
        )

    def _call(self, name: str) -> Call:
        ready: dict[np.dtype[Any], Call] = {}  # for arrays that need no reading
        ndarray = np.ndarray

        def method(X: Data, *, out: Any = None) -> Any:
            if type(X) is not ndarray or (run := ready.get(X.dtype)) is None:
                core, X = self.read(name, X)
                run = core.run
                if not (self._images or (self._encoder and self._encoder.has_categories)):
                    ready[X.dtype] = run
                elif self._images and not is_scaled_by_its_values(X.dtype, self._images.first_pixels):
                    ready[X.dtype] = _on_images(run, self._images, self.inputs)
            result = run(X, out)
            return result if out is None or result is out else copy_to(out, result)

        return method

    def calls(self) -> dict[str, Call]:
        calls = {name: self._call(name) for name in self._model.outputs}
        for name, output in self._model.outputs.items():
            if output.finish in (Finish.WITH_DEVIATIONS, Finish.WITH_VARIANCES):
                calls[name] = _in_halves(calls[name])
            if output.arrange:
                calls[name] = _arranged(calls[name], output.arrange)
        if with_std := calls.pop("predict with std", None):
            calls["predict"] = _with_option(calls["predict"], with_std)
        for name, call in calls.items():
            call.__name__ = call.__qualname__ = name
            call.__doc__ = f"The model's `{name}`, for one row or a batch. `out` is an array of the result's shape."
        return calls


def _on_images(run: Call, images: Images, features: int) -> Call:
    return lambda X, out: run(as_rows(X, images, features), out)


def _arranged(call: Call, arrange: Call) -> Call:
    def method(X: Data, *, out: Any = None) -> Any:
        result = arrange(call(X))
        if out is None:
            return result
        return (
            [copy_to(*pair) for pair in zip(out, result, strict=True)]
            if isinstance(result, list)
            else copy_to(out, result)
        )

    return method


def _in_halves(call: Call) -> Call:
    def method(X: Data, *, out: Any = None) -> Any:
        both = call(X)
        targets = both.shape[-1] // 2
        if both.shape == (2,):
            halves = both[0], both[1]
        elif targets == 1:
            halves = both[:, 0].copy(), both[:, 1].copy()
        else:
            halves = both[..., :targets].copy(), both[..., targets:].copy()
        if out is None:
            return halves
        if not (isinstance(out, tuple) and len(out) == 2):
            raise ValueError("There are two results, so out must be a tuple of two arrays.")
        return tuple(map(copy_to, out, halves))

    return method


def _with_option(means: Call, with_std: Call) -> Call:
    def method(X: Data, return_std: bool = False, return_cov: bool = False, *, out: Any = None) -> Any:
        if return_cov:
            raise ValueError("A frozen predictor takes rows one by one, so it has no covariance. Ask the estimator.")
        return (with_std if return_std else means)(X, out=out)

    return method
