"""Classical machine learning on a tuned C core. The estimators live where scikit-learn's do, as in `fastml.svm`."""

from importlib import import_module
from types import ModuleType

from fastml._config import show_config

__all__ = ["show_config"]
__version__ = "0.1.0"

# Loaded on first use, because most of them import scikit-learn, which takes a second.
_PACKAGES = ("gaussian_process", "kernels", "neural_network", "ops", "svm")


def __getattr__(name: str) -> ModuleType:
    if name in _PACKAGES:
        return import_module(f"fastml.{name}")
    raise AttributeError(f"module 'fastml' has no attribute {name!r}")
