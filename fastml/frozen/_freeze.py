"""From a fitted model, however it is wrapped, to a frozen predictor."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from fastml.frozen._predictor import METHODS, FrozenPredictor
from fastml.frozen._steps import read_step


def _refuse_overrides(model: Any) -> None:
    for kind in type(model).__mro__:
        overridden = [name for name in METHODS if name in vars(kind)]
        if overridden and kind.__module__.partition(".")[0] not in ("fastml", "sklearn"):
            raise TypeError(f"A {type(model).__name__} can't be frozen, because its {overridden[0]} runs in Python.")


def _stages(name: str, model: Any) -> Iterator[tuple[str, Any]]:
    """The transformers in order, and then the estimator."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline) or hasattr(model, "predict"):
        _refuse_overrides(model)
    if isinstance(model, FrozenEstimator):
        yield from _stages(name, model.estimator)
    elif isinstance(model, Pipeline):
        for step in model.steps:
            yield from _stages(*step)
    elif hasattr(model, "best_estimator_"):
        yield from _stages(name, model.best_estimator_)
    elif model is not None and not isinstance(model, str):  # which is "passthrough"
        yield name, model


def freeze(model: Any, *, n_jobs: int | None = None) -> FrozenPredictor:
    """Make an immutable predictor, whose methods are each one call into the core.

    Parameters
    ----------
    model : estimator
        A fitted support vector machine, network, Gaussian process, tree, forest, boosted trees, linear model or naive
        Bayes classifier, of fastml's or of scikit-learn's; a search that has refitted one; or a `Pipeline` of scalers
        and PCA that ends in one. Later changes to it have no effect.
    n_jobs : int, optional
        The most threads for a large batch. By default, as many as the estimator uses.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from fastml.svm import SVC
    >>> pipeline = make_pipeline(StandardScaler(), SVC()).fit([[0, 900], [1, 950], [4, 100], [5, 50]], list("aabb"))
    >>> frozen = freeze(pipeline)
    >>> print(frozen.predict([0.5, 800]), frozen.predict([[0.5, 800], [6, 0]]))
    a ['a' 'b']
    """
    from fastml._from_sklearn import from_sklearn

    *transformers, (_, last) = stages = list(_stages("", model)) or [("", model)]
    steps = [read_step(*transformer) for transformer in transformers]
    estimator = from_sklearn(last)
    for step, (name, _), (_, following) in zip(steps, transformers, stages[1:], strict=True):
        if step.outputs != (taken := getattr(following, "n_features_in_", step.outputs)):
            raise ValueError(f"The step {name!r} gives {step.outputs} features, but what follows it takes {taken}.")
    state = {
        "source": ", ".join(type(stage).__name__ for _, stage in stages),
        "steps": [step._asdict() for step in steps],
        "model": estimator._freeze().state(),
        "feature_names": getattr(stages[0][1], "feature_names_in_", None),
        "n_jobs": estimator.n_jobs if n_jobs is None else n_jobs,
    }
    frozen = object.__new__(FrozenPredictor)
    frozen._open(deepcopy(state))
    return frozen
