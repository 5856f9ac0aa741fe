"""CNNClassifier and CNNRegressor."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from fastml._parameters import Rule
from fastml._types import ClassWeight, Seed
from fastml.neural_network._convolutional import RULES, Convolutional
from fastml.neural_network._docs import with_shared_docs
from fastml.neural_network._layers import Layer
from fastml.neural_network._tasks import CLASSIFIER_RULES, REGRESSOR_RULES, NetworkClassifier, NetworkRegressor


@with_shared_docs
class CNNClassifier(NetworkClassifier, Convolutional):
    """A convolutional network for two or more classes, or for several labels at once.

    %(images)s

    Parameters
    ----------
    %(convolutional)s
    %(classes)s
    %(training)s

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    %(convolutional_attributes)s
    %(attributes)s

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = CNNClassifier(early_stopping=True, n_iter_no_change=3, random_state=0)
    >>> model.fit(digits.images[100:] / 16, digits.target[100:]).predict(digits.images[:5] / 16)
    array([0, 1, 2, 3, 4])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RULES | CLASSIFIER_RULES

    def __init__(
        self,
        layers: Sequence[Layer] | None = None,
        *,
        input_shape: tuple[int, ...] | None = None,
        random_shift: int = 0,
        random_flip: bool | str = False,
        loss: str = "log_loss",
        class_weight: ClassWeight = None,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 30,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        weight_decay: float = 0.01,
        penalize_biases: bool = False,
        max_grad_norm: float | None = None,
        cosine_period: int | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


@with_shared_docs
class CNNRegressor(NetworkRegressor, Convolutional):
    """A convolutional network for one real target or several.

    %(images)s

    Parameters
    ----------
    %(convolutional)s
    %(regression)s
    %(training)s

    Attributes
    ----------
    %(convolutional_attributes)s
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from fastml.neural_network import Conv1D, GlobalAvgPool
    >>> signals = np.random.default_rng(0).standard_normal((100, 20))
    >>> roughness = abs(np.diff(signals)).mean(axis=1)
    >>> layers = [Conv1D(8, 2, padding="valid"), GlobalAvgPool()]
    >>> model = CNNRegressor(layers, solver="lbfgs", max_iter=999, random_state=0)
    >>> round(model.fit(signals, roughness).score(signals, roughness), 2)
    1.0
    """

    _rules: ClassVar[Mapping[str, Rule]] = RULES | REGRESSOR_RULES

    def __init__(
        self,
        layers: Sequence[Layer] | None = None,
        *,
        input_shape: tuple[int, ...] | None = None,
        random_shift: int = 0,
        random_flip: bool | str = False,
        loss: str = "squared_error",
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 30,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        weight_decay: float = 0.01,
        penalize_biases: bool = False,
        max_grad_norm: float | None = None,
        cosine_period: int | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())
