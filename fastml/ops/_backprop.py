"""Back-propagation through a perceptron whose weights the caller holds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastml._core import native
from fastml._engine import (
    ACTIVATIONS,
    HIDDEN_ACTIVATIONS,
    LOSSES,
    Arrays,
    Examples,
    Reals,
    Training,
    Vector,
    dense_layers,
    divergence_error,
    features,
    interleave,
    precision_of,
)
from fastml._parameters import NON_NEGATIVE, NONE, POSITIVE, RUN_RULES, check_parameters, one_of
from fastml._reals import real_array, real_matrix
from fastml._samples import check_finite, densified
from fastml._types import Data, Matrix
from fastml._weights import check_sample_weight

_RULES = {
    "activation": one_of(*HIDDEN_ACTIVATIONS),
    "output": one_of(*ACTIVATIONS),
    "loss": NONE | one_of(*LOSSES),
    "alpha": NON_NEGATIVE,
    "learning_rate": POSITIVE,
    "n_jobs": RUN_RULES["n_jobs"],
}

# The losses that can follow each output. The first is its default.
_LOSSES_AFTER = {
    "softmax": ["log_loss"],
    "logistic": ["log_loss", "squared_error"],
    "exp": ["poisson", "squared_error"],
}


class LossAndGradient(NamedTuple):
    """A batch's loss, with its penalty, and its gradient in each layer's weights and biases."""

    loss: float
    coefs: Arrays
    intercepts: Arrays


def _read_y(y: ArrayLike, output: str, outputs: int, loss: str) -> Matrix:
    targets = real_array(densified(y), "y")
    if targets.ndim not in (1, 2):
        raise ValueError(f"y must have 1 or 2 dimensions, but its shape is {targets.shape}.")
    check_finite(targets, "y")
    if output == "softmax" and targets.ndim == 2:
        if not ((targets == (targets != 0)).all() and (targets.sum(axis=1) == 1).all()):
            raise ValueError("After softmax, y must be class numbers, or rows that have one 1 and otherwise 0.")
        return np.nonzero(targets)[1].copy()
    if targets.ndim == 1 and (outputs > 1 or output == "softmax"):
        if targets.dtype.kind == "f" and (targets % 1).any():
            raise ValueError(f"y must be class numbers, or have a column for each of the {outputs} outputs.")
        return targets.astype(np.int64)
    if loss != "squared_error" and ((targets < 0).any() or (loss == "log_loss" and (targets > 1).any())):
        raise ValueError(f"With loss={loss!r}, y must be {'from 0 to 1' if loss == 'log_loss' else 'at least 0'}.")
    return targets[:, None] if targets.ndim == 1 else targets


def _prepare(name: str, arguments: dict[str, Any]) -> tuple[native.Trainer, Matrix]:
    """A trainer for the arguments of either function."""
    check_parameters(name, _RULES, arguments)
    X, output, weights = real_matrix(arguments["X"]), arguments["output"], arguments["sample_weight"]
    losses = _LOSSES_AFTER.get(output, ["squared_error"])
    if (loss := arguments["loss"] or losses[0]) not in losses:
        raise ValueError(f"loss={loss!r} cannot follow output={output!r}. Use {' or '.join(map(repr, losses))}.")
    arrays = interleave(*([real_array(each, part) for each in arguments[part]] for part in ("coefs", "intercepts")))
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but its shape is {X.shape}.")
    y = _read_y(arguments["y"], output, len(arrays[-1]), loss)
    trainer = native.Trainer(
        dense_layers([len(biases) for biases in arrays[1::2]], arguments["activation"], output),
        features(len(arrays[0])),
        precision_of(X.dtype, *(array.dtype for array in arrays)),
        Examples(X, y).weighted(None if weights is None else check_sample_weight(weights, X.shape[0])),
        Training(LOSSES.index(loss), arguments["alpha"], penalise_biases=False, batch_size=X.shape[0]),
    )
    trainer.write(Vector.PARAMETERS, arrays)
    return trainer, X


def loss_and_gradient(
    X: Data,
    y: ArrayLike,
    coefs: Sequence[ArrayLike],
    intercepts: Sequence[ArrayLike],
    *,
    activation: str = "relu",
    output: str = "identity",
    loss: str | None = None,
    alpha: float = 0.0,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> LossAndGradient:
    """The loss of a multi-layer perceptron on a batch, and its gradient.

    The loss is summed over the outputs and averaged over the rows. The work is in float32 if X and the weights are.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    y : array-like of shape (n_samples, n_outputs) or (n_samples,)
        A target for each output. For several outputs, one dimension means class numbers.
    coefs, intercepts : sequences of arrays of shapes (inputs, outputs) and (outputs,)
        Each layer's weights and biases, as in `MLPClassifier.coefs_` and `intercepts_`.
    activation : {"relu", "logistic", "tanh", "identity"}, default="relu"
        Of the hidden layers.
    output : {"identity", "softmax", "logistic", "exp", "tanh", "relu"}, default="identity"
        The last layer's activation.
    loss : {"squared_error", "log_loss", "poisson"}, optional
        By default, the log loss after softmax or the logistic function, half the Poisson deviance after exp, and
        otherwise half the squared error, which can follow anything but softmax.
    alpha : float, default=0.0
        Adds alpha / 2 times the weights' sum of squares, over the number of rows.
    sample_weight : array-like of shape (n_samples,), optional
        How many times each row counts.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Returns
    -------
    LossAndGradient
        A named tuple of `loss`, `coefs` and `intercepts`.

    Examples
    --------
    >>> loss_and_gradient([[2.0]], [1.0], coefs=[[[3.0]]], intercepts=[[0.0]])
    LossAndGradient(loss=12.5, coefs=[array([[10.]])], intercepts=[array([5.])])
    """
    trainer, _ = _prepare("loss_and_gradient", locals())
    total = sum(trainer.evaluate(native.Job(n_jobs)))
    gradient = trainer.read(Vector.GRADIENT)
    if not math.isfinite(total):
        raise ValueError("The loss overflowed. Scale X, y and the weights to about 1.")
    return LossAndGradient(total, gradient[::2], gradient[1::2])


def backprop_step(
    X: Data,
    y: ArrayLike,
    coefs: Sequence[Reals],
    intercepts: Sequence[Reals],
    learning_rate: float,
    *,
    activation: str = "relu",
    output: str = "identity",
    loss: str | None = None,
    alpha: float = 0.0,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> float:
    """Move `coefs` and `intercepts`, in place, by `learning_rate` times the gradient of `loss_and_gradient`.

    One row makes a step of standard back-propagation, and the whole set a step of accumulated back-propagation. The
    other parameters are those of `loss_and_gradient`. A step that fails changes nothing.

    Returns
    -------
    float
        The loss before the step.

    Examples
    --------
    >>> import numpy as np
    >>> weights, biases = np.array([[3.0]]), np.array([0.0])
    >>> backprop_step([[2.0]], [1.0], [weights], [biases], learning_rate=0.1)
    12.5
    >>> weights, biases
    (array([[2.]]), array([-0.5]))
    """
    trainer, X = _prepare("backprop_step", locals())
    held = [*coefs, *intercepts]
    if not all(isinstance(array, np.ndarray) and array.dtype.kind == "f" and array.flags.writeable for array in held):
        raise ValueError("coefs and intercepts are changed in place, so each must be a writeable array of floats.")
    try:
        data_loss, penalty, _, _ = trainer.train(native.Job(n_jobs), 0, 0, learning_rate)
        moved = trainer.read(Vector.PARAMETERS)
        with np.errstate(over="raise"):
            moved = [
                values.astype(array.dtype, copy=False)
                for array, values in zip(held, moved[::2] + moved[1::2], strict=True)
            ]
    except (native.NotFiniteResultError, FloatingPointError):
        raise divergence_error("learning_rate", learning_rate, X) from None
    for array, values in zip(held, moved, strict=True):
        array[...] = values
    return data_loss + penalty
