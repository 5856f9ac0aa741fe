"""Converts models that scikit-learn has fitted. This file alone may use its learners and its private names."""

from collections.abc import Callable
from copy import copy, deepcopy
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, as_configured_csr
from fastml._covariance import is_named, takes_any_samples
from fastml._samples import take_rows


def _complete_kernel_machine(theirs: Any, ours: Any) -> None:
    vectors, objects = ours.support_vectors_, None
    if callable(theirs.kernel):
        vectors = take_rows(theirs._BaseLibSVM__Xfit, theirs.support_)
        if takes_any_samples(theirs.kernel, vectors):
            vectors, objects = np.empty((0, 0)), vectors
        else:
            vectors = vectors if hasattr(vectors, "tocsr") else np.array(vectors, np.float64)
            ours._store(n_features_in_=vectors.shape[1])
    elif is_named(theirs.kernel, "precomputed"):
        vectors = np.empty((0, 0))
    vars(ours).pop("offset_", None)
    ours._store(
        support_vectors_=as_configured_csr(vectors) if sp.issparse(vectors) else vectors,
        n_support_=np.array(theirs.n_support_),
        _support_objects=objects,
        _kernel=deepcopy(theirs.kernel),
        _gamma=float(theirs._gamma),
        _degree=theirs.degree,
        _coef0=theirs.coef0,
    )
    if hasattr(theirs, "classes_"):
        ours._store(probA_=np.array(theirs._probA), probB_=np.array(theirs._probB), _has_libsvm_probabilities=True)


def _complete_perceptron(theirs: Any, ours: Any) -> None:
    ours._store(_fitted_activation=theirs.activation)
    if hasattr(theirs, "classes_"):
        binarizer = theirs._label_binarizer
        ours._store(_multilabel=binarizer.y_type_.startswith("multilabel"), _sparse_labels=binarizer.sparse_input_)
        if len(theirs.classes_) == 1:  # whose one logistic unit is ignored
            ours._store(out_activation_="softmax")


def _complete_process(theirs: Any, ours: Any) -> None:
    ours.L_ = vars(ours).pop("L_")
    ours._store(X_train_=np.array(theirs.X_train_, order="C"))


def _complete_process_regressor(theirs: Any, ours: Any) -> None:
    _complete_process(theirs, ours)
    noise = np.array(theirs.alpha, np.float64)
    ours._store(
        jitter_=0.0,
        y_train_=np.array(theirs.y_train_, np.float64),
        _y_train_mean=np.array(theirs._y_train_mean, np.float64),
        _y_train_std=np.array(theirs._y_train_std, np.float64),
        _noise=noise if noise.size > 1 else noise.item(),
        _normalises=theirs.normalize_y,
        _given_kernel=deepcopy(theirs.kernel),
        _factored_kernel=deepcopy(theirs.kernel_),
    )


def _complete_process_classifier(theirs: Any, ours: Any) -> None:
    from fastml.gaussian_process import BinaryGaussianProcessClassifier

    def convert(problem: Any) -> Any:
        binary = _copied(problem, BinaryGaussianProcessClassifier)
        _complete_process(problem, binary)
        return binary

    if hasattr(arrangement := ours.base_estimator_, "estimators_"):
        arrangement.estimator = BinaryGaussianProcessClassifier(**arrangement.estimator.get_params(deep=False))
        arrangement.estimators_ = list(map(convert, arrangement.estimators_))
    else:
        ours._store(base_estimator_=convert(arrangement))


# For each package, its classes and what they need beyond a copy of the public attributes.
_COMPLETIONS: dict[str, dict[str, Callable[[Any, Any], None]]] = {
    "svm": {
        **dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"), _complete_kernel_machine),
        **dict.fromkeys(("LinearSVC", "LinearSVR"), lambda theirs, ours: None),
    },
    "neural_network": dict.fromkeys(("MLPClassifier", "MLPRegressor"), _complete_perceptron),
    "gaussian_process": {
        "GaussianProcessRegressor": _complete_process_regressor,
        "GaussianProcessClassifier": _complete_process_classifier,
    },
}


def _copied(theirs: Any, kind: type[Any]) -> Any:
    ours = kind(**deepcopy(theirs.get_params(deep=False)))
    ours._store(
        **deepcopy({name: value for name, value in vars(theirs).items() if name.endswith("_") and name[0] != "_"})
    )
    return ours


def from_sklearn(model: Any) -> Any:
    """The fastml estimator that predicts as a fitted scikit-learn one does. The original is not changed.

    Parameters
    ----------
    model : estimator
        A support vector machine, perceptron or Gaussian process. A search gives its best estimator, converted, and a
        `Pipeline` gives one whose last step is. An estimator of fastml's is returned as it is.

    Examples
    --------
    >>> import sklearn.svm
    >>> model = from_sklearn(sklearn.svm.SVC().fit([[0], [1], [4], [5]], [0, 0, 1, 1]))
    >>> type(model), model.predict([[6]])
    (<class 'fastml.svm.SVC'>, array([1]))
    """
    if isinstance(model, Estimator):
        return model
    if isinstance(model, FrozenEstimator):
        return FrozenEstimator(from_sklearn(model.estimator))
    if isinstance(model, Pipeline):
        (*transformers, (name, last)), pipeline = model.steps, copy(model)
        pipeline.steps = [*deepcopy(transformers), (name, from_sklearn(last))]
        return pipeline
    if hasattr(model, "best_estimator_"):
        return from_sklearn(model.best_estimator_)
    if hasattr(model, "refit"):
        raise ValueError(f"This {type(model).__name__} has no best_estimator_. Fit it with refit=True first.")

    library, package, *_ = f"{type(model).__module__}.".split(".")
    complete = _COMPLETIONS.get(package, {}).get(name := type(model).__name__)
    if library != "sklearn" or complete is None:
        known = ", ".join(each for classes in _COMPLETIONS.values() for each in classes)
        raise TypeError(f"fastml has nothing that predicts as a {name} does. Of scikit-learn's, it takes {known}.")
    check_is_fitted(model, ["support_", "coef_", "coefs_", "X_train_", "base_estimator_"], all_or_any=any)
    ours = _copied(model, getattr(import_module(f"fastml.{package}"), name))
    complete(model, ours)
    ours._store(_predictor=ours._build_predictor())
    return ours
