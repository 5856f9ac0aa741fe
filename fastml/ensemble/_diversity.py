"""How an ensemble's members differ, and what that gains."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from fastml._base import check_targets, find_labels
from fastml._columns import as_rows
from fastml._parameters import NON_NEGATIVE, NONE, Rule, check_parameters
from fastml._samples import check_size_of_targets
from fastml._types import Data, Floats

MEMBER_WEIGHTS = Rule(
    "a sequence of numbers of at least 0, not all zero",
    lambda weights: np.ndim(weights) == 1 and all(map(NON_NEGATIVE.allows, weights)) and any(weights),
)


class Diversity(NamedTuple):
    """Each is a matrix with an entry for each pair of members, but `error`, which has one for each member."""

    disagreement: Floats
    correlation: Floats
    q_statistic: Floats
    kappa: Floats
    error: Floats

    def means(self) -> dict[str, float]:
        """Over the pairs for which each measure is defined."""
        pairs = {
            name: values[np.triu_indices(len(values), 1)] for name, values in self._asdict().items() if values.ndim == 2
        }
        return {
            name: float(np.nanmean(values)) if np.isfinite(values).any() else np.nan for name, values in pairs.items()
        }


class Decomposition(NamedTuple):
    """`error` is `mean_error` less `ambiguity`."""

    error: float
    mean_error: float
    ambiguity: float


def _learnt_class_numbers(ensemble: Any) -> bool:
    """Most ensembles teach their members the classes' numbers, and not their labels."""
    keeps_labels = any(kind.__name__.startswith(("AdaBoost", "OutOfBag")) for kind in type(ensemble).__mro__)
    return is_classifier(ensemble) and not keeps_labels and getattr(ensemble, "cv", None) != "prefit"


def _each_members(ensemble: Any, X: Data) -> NDArray[Any]:
    """A row of predictions for each member, in the ensemble's own labels."""
    if isinstance(ensemble, (list, tuple)):
        if not ensemble:
            raise ValueError("The list of members is empty.")
        return np.array([member.predict(X) for member in ensemble])
    check_is_fitted(ensemble)
    if not isinstance(getattr(ensemble, "estimators_", None), list):
        raise TypeError(f"Expected an ensemble with estimators_, or a list of models. Got a {type(ensemble).__name__}.")
    if hasattr(ensemble, "categories_"):  # which checks X's names, as its members can't
        ensemble._read_X(X)
    members, table, found = ensemble.estimators_, as_rows(X), []
    unnamed = table.to_numpy() if hasattr(table, "columns") else table
    for member, columns in zip(members, getattr(ensemble, "estimators_features_", [None] * len(members)), strict=True):
        whole = table if hasattr(member, "feature_names_in_") else unnamed
        found.append(member.predict(whole if columns is None else unnamed[:, columns]))
    if is_classifier(ensemble) and np.ndim(found[0]) > 1:
        raise ValueError("The ensemble has several outputs, but its members can be compared on only one.")
    return ensemble.classes_[np.array(found, np.intp)] if _learnt_class_numbers(ensemble) else np.array(found)


def diversity(ensemble: Any, X: Data, y: Data) -> Diversity:
    """How differently each pair of an ensemble's classifiers predict.

    Disagreement and kappa compare their labels. So do the correlation and Yule's Q for two classes; for more, those
    compare whether each is right. A measure is NaN where a member's answers do not vary.

    Parameters
    ----------
    ensemble : fitted ensemble of fastml's or scikit-learn's, or a list of fitted classifiers
    X, y

    Returns
    -------
    Diversity
        `means()` averages each measure over the pairs.

    Examples
    --------
    >>> from fastml.tree import DecisionTreeClassifier
    >>> X = [[0], [1], [2], [3]]
    >>> members = [DecisionTreeClassifier().fit(X, labels) for labels in ([0, 0, 1, 1], [0, 1, 1, 1])]
    >>> diversity(members, X, [0, 0, 1, 1]).means()["kappa"]
    0.5
    """
    if not all(map(is_classifier, ensemble if isinstance(ensemble, (list, tuple)) else [ensemble])):
        raise TypeError("diversity compares classifiers. For regressors, use error_ambiguity.")
    predicted = _each_members(ensemble, X)
    labels, codes = find_labels(ensemble, y, rows := predicted.shape[1])
    with np.errstate(invalid="ignore"):
        classes = unique_labels(np.unique(predicted), labels)  # which refuses text beside numbers
    right = predicted == labels[codes]
    agreement = by_chance = np.zeros(1)
    for label in classes:
        chosen = (predicted == label).astype(np.float64)
        agreement, by_chance = (
            agreement + chosen @ chosen.T,
            by_chance + np.outer(chosen.mean(axis=1), chosen.mean(axis=1)),
        )
    yes = (predicted == classes[-1] if len(classes) <= 2 else right).astype(np.float64)
    both, first_alone, neither = yes @ yes.T, yes @ (1 - yes).T, (1 - yes) @ (1 - yes).T
    alike, unlike, spreads = both * neither, first_alone * first_alone.T, np.sqrt(both.diagonal() * neither.diagonal())
    with np.errstate(invalid="ignore"):
        correlation, q = (alike - unlike) / np.outer(spreads, spreads), (alike - unlike) / (alike + unlike)
        return Diversity(
            1 - agreement / rows,
            correlation,
            q,
            (agreement / rows - by_chance) / (1 - by_chance),
            1 - right.mean(axis=1),
        )


def error_ambiguity(ensemble: Any, X: Data, y: Data, weights: Data = None) -> Decomposition:
    """The squared error of the members' weighted mean, as their own mean error less their spread about it.

    Parameters
    ----------
    ensemble : fitted ensemble of regressors, or a list of them
    X, y
    weights : array-like, optional
        Of the members. By default, those of a voting or boosting ensemble, or else equal. Boosting itself predicts a
        median, so its own error differs from that of the mean.

    Examples
    --------
    >>> from fastml.tree import DecisionTreeRegressor
    >>> error_ambiguity([DecisionTreeRegressor().fit([[0]], [value]) for value in (1, 3)], [[0]], [2])
    Decomposition(error=0.0, mean_error=1.0, ambiguity=1.0)
    """
    if any(map(is_classifier, ensemble if isinstance(ensemble, (list, tuple)) else [ensemble])):
        raise TypeError("error_ambiguity holds for regressors. For classifiers, use diversity.")
    check_parameters("error_ambiguity", {"weights": NONE | MEMBER_WEIGHTS}, locals())
    predicted = _each_members(ensemble, X)
    targets = check_targets(ensemble, y, predicted.shape[1]).reshape(predicted.shape[1:])
    if weights is None and getattr(ensemble, "weights", None) is not None:
        weights = [
            weight
            for weight, (_, member) in zip(ensemble.weights, ensemble.estimators, strict=True)
            if member != "drop"
        ]
    elif weights is None:
        weights = getattr(ensemble, "estimator_weights_", np.ones(len(predicted)))[: len(predicted)]
    if len(weights) != len(predicted):
        raise ValueError(f"There are {len(weights)} weights, but {len(predicted)} members.")
    check_size_of_targets(targets, "y")
    check_size_of_targets(predicted, "A prediction")
    mean = np.average(predicted, 0, weights)
    errors, spreads = (np.average((predicted - centre) ** 2, 0, weights).mean() for centre in (targets, mean))
    return Decomposition(float(((mean - targets) ** 2).mean()), float(errors), float(spreads))
