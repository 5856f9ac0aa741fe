"""Converts models that scikit-learn has fitted. This file alone may use its learners and its private names."""

import re
from collections.abc import Callable
from copy import copy, deepcopy
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, as_configured_csr
from fastml._core import native
from fastml._covariance import is_named, takes_any_samples
from fastml._samples import spaced_rows, take_rows
from fastml._types import Floats

_SIGNS_OF_A_FIT = (
    "support_",
    "coef_",
    "coefs_",
    "X_train_",
    "base_estimator_",
    "tree_",
    "estimators_",
    "class_count_",
    "_fit_X",
)
_COMPARED_ROWS = 64
_AGREEMENT = 1e-8  # as a share of the largest target


def _require_all_classes(theirs: Any, fitted: int) -> None:
    if fitted != len(theirs.classes_):
        raise ValueError(
            f"scikit-learn fitted {fitted} of this model's {len(theirs.classes_)} classes, so it gives wrong labels. "
            "Drop the classes whose weights are all zero, and fit it again."
        )


def _complete_linear_machine(theirs: Any, ours: Any) -> None:
    if hasattr(theirs, "classes_"):
        _require_all_classes(theirs, max(2, theirs.coef_.shape[0]))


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
    sign = -1 if len(getattr(theirs, "classes_", ())) == 2 else 1
    ours._store(
        dual_coef_=sign * theirs._dual_coef_,  # it predicts with these, whatever is assigned to the public ones
        intercept_=sign * theirs._intercept_,
        support_vectors_=as_configured_csr(vectors) if sp.issparse(vectors) else vectors,
        n_support_=np.array(theirs.n_support_),
        _support_objects=objects,
        _kernel=deepcopy(theirs.kernel),
        _gamma=float(theirs._gamma),
        _degree=theirs.degree,
        _coef0=theirs.coef0,
    )
    if hasattr(theirs, "classes_"):
        _require_all_classes(theirs, len(theirs.n_support_))
        ours._store(probA_=np.array(theirs._probA), probB_=np.array(theirs._probB), _has_libsvm_probabilities=True)


def _complete_perceptron(theirs: Any, ours: Any) -> None:
    ours._store(_fitted_activation=theirs.activation)
    if hasattr(theirs, "classes_"):
        binarizer = theirs._label_binarizer
        ours._store(_multilabel=binarizer.y_type_.startswith("multilabel"), _sparse_labels=binarizer.sparse_input_)
        ours.classes_ = binarizer.classes_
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
    # Far from the origin their kernel rounds far worse than ours, and their weights are right only for theirs.
    rows, targets = spaced_rows(ours.X_train_, _COMPARED_ROWS), ours.y_train_
    expected = theirs.kernel_(rows, ours.X_train_) @ theirs.alpha_.reshape(len(targets), -1)

    def error(model: Any) -> float:
        return float(abs(model._predictor.predict(rows, None, False)[0] - expected).max())

    if error(ours) > _AGREEMENT * abs(targets).max():
        solved = type(ours)(theirs.kernel_, alpha=ours._noise, optimizer=None).fit(ours.X_train_, targets)
        if error(solved) < error(ours):
            ours._store(alpha_=solved.alpha_, jitter_=solved.jitter_, _factor=solved._factor)


def _complete_process_classifier(theirs: Any, ours: Any) -> None:
    from fastml.gaussian_process import BinaryGaussianProcessClassifier

    def convert(problem: Any) -> Any:
        binary = _copied(problem, BinaryGaussianProcessClassifier)
        _complete_process(problem, binary)
        binary.f_cached = problem.f_cached.copy()
        return binary

    if hasattr(arrangement := ours.base_estimator_, "estimators_"):
        arrangement.estimator = BinaryGaussianProcessClassifier(**arrangement.estimator.get_params(deep=False))
        arrangement.estimators_ = list(map(convert, arrangement.estimators_))
    else:
        ours._store(base_estimator_=convert(arrangement))


def _convert_tree(tree: Any, classifies: bool) -> Any:
    from fastml.tree._structure import Test, Tree

    nodes, inner = np.zeros(tree.node_count, native.DRAFT_NODE), tree.children_left > 0
    left, right = tree.children_left[inner], tree.children_right[inner]
    if not (np.minimum(left, right) > np.flatnonzero(inner)).all() or len({*left, *right}) != 2 * len(left):
        raise ValueError("The model is damaged: its children_left and children_right do not make a tree.")
    nodes["kind"][inner] = np.where(tree.missing_go_to_left[inner], Test.CUT_GAPS_FIRST, Test.CUT)
    nodes["first_child"][inner], nodes["next_sibling"][left] = left, right
    nodes["feature"], nodes["threshold"], nodes["impurity"] = tree.feature, _widened(tree.threshold), tree.impurity
    nodes["count"], nodes["weight"] = tree.n_node_samples, tree.weighted_n_node_samples
    values, classes = np.array(tree.value).reshape(len(nodes), -1), tree.n_classes.tolist() if classifies else []
    shape = (tree.n_features, tree.n_outputs, max(classes, default=0))
    return Tree(native.pack_tree(nodes, values, None, shape, True), tree.n_features, classes, tree.n_outputs)


def _widened(thresholds: Floats) -> Floats:
    """scikit-learn rounds X to float32 before it compares. These are the greatest doubles that then pass."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        middle = below.astype(np.float64) / 2 + np.nextafter(below, np.float32(np.inf)).astype(np.float64) / 2
        return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)


def _complete_tree(theirs: Any, ours: Any) -> None:
    ours._store(
        tree_=_convert_tree(theirs.tree_, hasattr(theirs, "classes_")), categories_=[None] * theirs.n_features_in_
    )


def _complete_ensemble(theirs: Any, ours: Any) -> None:
    """Boosted learners that are not trees stay as they are."""
    ours._store(n_outputs_=getattr(theirs, "n_outputs_", 1))
    if all(type(member).__name__ in _COMPLETIONS["tree"] for member in theirs.estimators_):
        members = [
            _converted(member, "tree", type(member).__name__.replace("Extra", "Decision"))
            for member in theirs.estimators_
        ]
        ours._store(estimators_=members, estimator_=clone(members[0]), categories_=[None] * theirs.n_features_in_)
    else:
        ours._store(estimators_=deepcopy(theirs.estimators_))


def _complete_discriminant(theirs: Any, ours: Any) -> None:
    ours._store(_n_features_out=min(theirs._n_features_out, getattr(theirs, "scalings_", theirs.coef_).shape[1]))


def _complete_neighbours(theirs: Any, ours: Any) -> None:
    ours._keep_points(theirs._fit_X)
    ours._store(
        _y=np.array(theirs._y),
        **{name: deepcopy(value) for name, value in vars(theirs).items() if name == "feature_names_in_"},
    )


def _needs_nothing(theirs: Any, ours: Any) -> None:
    pass


# For each package, its classes and what they need beyond a copy of the public attributes.
_COMPLETIONS: dict[str, dict[str, Callable[[Any, Any], None]]] = {
    "svm": {
        **dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"), _complete_kernel_machine),
        **dict.fromkeys(("LinearSVC", "LinearSVR"), _complete_linear_machine),
    },
    "neural_network": dict.fromkeys(("MLPClassifier", "MLPRegressor"), _complete_perceptron),
    "tree": {
        f"{kind}Tree{task}": _complete_tree for kind in ("Decision", "Extra") for task in ("Classifier", "Regressor")
    },
    "ensemble": {
        f"{kind}{task}": _complete_ensemble
        for kind in ("RandomForest", "ExtraTrees", "AdaBoost")
        for task in ("Classifier", "Regressor")
    },
    "linear_model": dict.fromkeys(
        (
            "LinearRegression",
            "Ridge",
            "RidgeCV",
            "Lasso",
            "LassoCV",
            "ElasticNet",
            "ElasticNetCV",
            "LogisticRegression",
            "Perceptron",
        ),
        _needs_nothing,
    ),
    "discriminant_analysis": {"LinearDiscriminantAnalysis": _complete_discriminant},
    "naive_bayes": {
        **dict.fromkeys(("GaussianNB", "MultinomialNB", "CategoricalNB"), _needs_nothing),
        "BernoulliNB": lambda theirs, ours: ours._store(_threshold=theirs.binarize),
    },
    "neighbors": dict.fromkeys(("KNeighborsClassifier", "KNeighborsRegressor"), _complete_neighbours),
    "gaussian_process": {
        "GaussianProcessRegressor": _complete_process_regressor,
        "GaussianProcessClassifier": _complete_process_classifier,
    },
}


def _copied(theirs: Any, kind: type[Any]) -> Any:
    """With its public attributes, but for those that are always converted."""
    ours = kind(**deepcopy(theirs.get_params(deep=False)))
    public = {name for name in vars(theirs) if name.endswith("_") and name[0] != "_"} - {"tree_", "estimators_"}
    ours._store(**deepcopy({name: vars(theirs)[name] for name in public}))
    return ours


def _converted(theirs: Any, package: str, name: str) -> Any:
    ours = _copied(theirs, getattr(import_module(f"fastml.{package}"), name))
    _COMPLETIONS[package][name](theirs, ours)
    return ours


def from_sklearn(model: Any) -> Any:
    """The fastml estimator that predicts as a fitted scikit-learn one does. The original is not changed.

    Parameters
    ----------
    model : estimator
        One that predicts, and that fastml has under the same name. A search gives its best estimator, converted, and a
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
    if not hasattr(model, "predict"):
        raise TypeError(f"A model that predicts is needed, alone or at the end of a pipeline. Got {model!r}.")

    library, package, *_ = f"{type(model).__module__}.".split(".")
    if library != "sklearn" or (name := type(model).__name__) not in _COMPLETIONS.get(package, ()):
        known = ", ".join(each for classes in _COMPLETIONS.values() for each in classes)
        raise TypeError(
            f"fastml has nothing that predicts as a {type(model).__name__} does. Of scikit-learn's, it takes {known}."
        )
    check_is_fitted(model, _SIGNS_OF_A_FIT, all_or_any=any)
    ours = _converted(model, package, re.sub("^ExtraTree(?!s)", "DecisionTree", name))
    ours._store(_predictor=ours._build_predictor())
    return ours
