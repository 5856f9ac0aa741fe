"""The frozen predictor, and its stored form."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastml._parameters import RUN_RULES, check_parameters
from fastml._stored import stamped, unstamped
from fastml.frozen._c_function import CFunction, open_c_function
from fastml.frozen._forest import FrozenForest
from fastml.frozen._kernel_machine import FrozenKernelMachine
from fastml.frozen._linear import FrozenLinear
from fastml.frozen._methods import Methods
from fastml.frozen._model import Model
from fastml.frozen._network import FrozenNetwork
from fastml.frozen._process import FrozenProcess
from fastml.frozen._steps import Step

_FAMILIES = {
    each.family: each for each in (FrozenForest, FrozenKernelMachine, FrozenLinear, FrozenNetwork, FrozenProcess)
}
_C_DTYPES = ("float64", "float32", "uint8")

METHODS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "predict_joint_log_proba",
    "decision_function",
    "score_samples",
    "transform",
    "latent_mean_and_variance",
)


def _locked(values: NDArray[Any]) -> NDArray[Any]:
    """A copy that can't be made writable, unless it holds objects."""
    copy = np.array(values) if values.dtype.hasobject else np.frombuffer(values.tobytes(), values.dtype)
    copy.flags.writeable = False
    return copy


class FrozenPredictor:
    """What `freeze` returns. It never changes, so any number of threads may share it.

    It has its model's methods that predict, score or transform rows. Each is called as `method(X, out=None)`. X is a
    batch, or one row or image, whose result then has no axis for the rows. `out` is an array of the result's shape.

    Attributes
    ----------
    n_features_in_ : int
    feature_names_in_, classes_ : ndarray
        If the model had them.
    """

    __module__ = "fastml.frozen"  # so that this file can move

    predict: Callable[..., Any]
    predict_proba: Callable[..., Any]
    predict_log_proba: Callable[..., Any]
    predict_joint_log_proba: Callable[..., Any]
    decision_function: Callable[..., Any]
    score_samples: Callable[..., Any]
    transform: Callable[..., Any]
    latent_mean_and_variance: Callable[..., Any]
    n_features_in_: int
    feature_names_in_: NDArray[Any]
    classes_: NDArray[Any]

    _state: dict[str, Any]
    _model: Model
    _methods: Methods
    _c_functions: dict[tuple[str, np.dtype[Any]], CFunction]

    def __init__(self) -> None:
        raise TypeError("A FrozenPredictor is made by fastml.freeze.")

    def c_function(
        self, method: str = "predict", *, dtype: DTypeLike = np.float64, return_std: bool = False
    ) -> CFunction:
        """A method as a C function, for rows of float64, float32 or uint8.

        It writes doubles. A class is given as its label if the labels are numbers, and otherwise as its place in
        `classes_`. Where the method has two results, a row's outputs are the first and then the second.
        """
        name = f"{method} with std" if return_std else method
        if name not in self._model.outputs:
            raise ValueError(f"This predictor has no {name!r}. It has {', '.join(map(repr, self._model.outputs))}.")
        if (dtype := np.dtype(dtype)) not in _C_DTYPES:
            raise ValueError(f"dtype must be one of {', '.join(_C_DTYPES)}. Got {dtype} instead.")
        if (name, dtype) not in self._c_functions:
            core, _ = self._methods.read(name, example := np.ones((1, self.n_features_in_), dtype))
            function = open_c_function(core, example, self._model.outputs[name].labels)
            self._c_functions.setdefault((name, dtype), function)
        return self._c_functions[name, dtype]

    def _open(self, state: dict[str, Any]) -> None:
        check_parameters("freeze", RUN_RULES, state)
        fields = dict(state["model"])
        model = _FAMILIES[fields.pop("family")](**fields)
        model.open()
        steps, names = [Step(**step) for step in state["steps"]], state["feature_names"]
        methods = Methods(steps, model, names, state["n_jobs"])
        arrays = {"feature_names_in_": names, "classes_": model.classes}
        vars(self).update(
            methods.calls() | {name: _locked(array) for name, array in arrays.items() if array is not None},
            n_features_in_=methods.inputs,
            _state=state,
            _model=model,
            _methods=methods,
            _c_functions={},
        )

    def __getstate__(self) -> dict[str, Any]:
        return stamped(self._state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        try:
            self._open(unstamped(self, state))
        except (LookupError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"The frozen predictor is damaged: {error!r}. Freeze the model again.") from error

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("A frozen predictor can't be changed. Change the model, and freeze it again.")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"FrozenPredictor({self._state['source']})"
