"""Classical machine learning on a tuned C core. The estimators live where scikit-learn's do, as in `fastml.svm`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastml._config import show_config

__all__ = ["freeze", "from_sklearn", "get_include", "show_config"]
__version__ = "0.1.0"

# Loaded on first use, because most of them import scikit-learn, which takes a second.
_PACKAGES = (
    "cluster",
    "decomposition",
    "discriminant_analysis",
    "distributed",
    "ensemble",
    "frozen",
    "gaussian_process",
    "kernels",
    "knowledge",
    "linear_model",
    "metrics",
    "mixture",
    "model_selection",
    "naive_bayes",
    "neighbors",
    "neural_network",
    "ops",
    "plot",
    "reinforcement",
    "semi_supervised",
    "svm",
    "sysid",
    "timeseries",
    "tree",
)
_FUNCTIONS = {"freeze": "frozen", "from_sklearn": "_from_sklearn", "get_include": "frozen"}

if TYPE_CHECKING:
    from fastml._from_sklearn import from_sklearn
    from fastml.frozen import freeze, get_include


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"fastml.{name}")
    if name in _FUNCTIONS:
        return getattr(import_module(f"fastml.{_FUNCTIONS[name]}"), name)
    raise AttributeError(f"module 'fastml' has no attribute {name!r}")
