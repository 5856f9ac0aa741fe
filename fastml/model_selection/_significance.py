"""Whether a difference between models is real, and a bound on one model's error. All p values are two-sided."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.base import is_classifier
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold, cross_val_score
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import unique_labels

from fastml._base import draw_seed
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, POSITIVE, PROPER_FRACTION, SHARE, check_parameters, one_of
from fastml._types import Data, Floats, Seed

_RULES = dict.fromkeys(("alpha", "confidence"), PROPER_FRACTION) | {
    "n_train": POSITIVE,
    "n_test": POSITIVE,
    "exact": BOOLEAN,
    "greater_is_better": BOOLEAN,
    "statistic": one_of("t", "f"),
    "training_error": SHARE,
    "n_samples": AT_LEAST_ONE,
    "vc_dimension": POSITIVE,
}


class Significance(NamedTuple):
    """A small `pvalue` says that chance would seldom make such a difference."""

    statistic: float
    pvalue: float


class Ranking(NamedTuple):
    """Friedman's test, and each model's mean rank, of which 1 is the best.

    If `pvalue` is small, two models differ where their mean ranks are `critical_difference` apart.
    """

    statistic: float
    pvalue: float
    mean_ranks: dict[Any, float]
    critical_difference: float


def _ratio(above: float, below: float) -> float:
    """No difference at all is no evidence of one."""
    return float(above / below) if below else math.copysign(math.inf, above) if above else 0.0


def _differences(one: Floats, other: Floats) -> Floats:
    """As shares of the largest, so that their squares neither overflow nor vanish. Rounding is no difference."""
    if not np.isfinite([one, other]).all():
        raise ValueError("Some scores are NaN or infinite. Check that the scorer suits the folds' sizes.")
    differences = np.where(np.isclose(one, other, rtol=1e-14, atol=0), 0, one - other)
    return differences / (abs(differences).max() or 1)


def mcnemar_test(y: Data, first: Data, second: Data, *, exact: bool = True) -> Significance:
    """For two classifiers' predictions of one test set. Only the rows on which just one is right count.

    The statistic is the lesser of those two counts, or if not `exact` chi-square with a continuity correction.

    Examples
    --------
    >>> mcnemar_test([1] * 8, [1] * 8, [0] * 6 + [1] * 2)
    Significance(statistic=0.0, pvalue=0.03125)
    """
    check_parameters("mcnemar_test", _RULES, locals())
    check_consistent_length(y, first, second)
    y, first, second = map(column_or_1d, (y, first, second))
    with np.errstate(invalid="ignore"):
        unique_labels(y, first, second)  # which refuses NaN, scores, and text beside numbers
    wins, losses = (
        int(np.count_nonzero((one == y) & (other != y))) for one, other in ((first, second), (second, first))
    )
    if exact:
        return Significance(
            float(min(wins, losses)), min(1.0, 2 * float(stats.binom.cdf(min(wins, losses), wins + losses, 0.5)))
        )
    statistic = (abs(wins - losses) - 1) ** 2 / (wins + losses) if wins + losses else 0.0
    return Significance(statistic, float(stats.chi2.sf(statistic, 1)))


def corrected_t_test(first: Data, second: Data, *, n_train: float, n_test: float) -> Significance:
    """Nadeau and Bengio's paired t test, for two models' scores on the same splits of one data set.

    It widens the variance, because the training sets overlap. Only the sizes' ratio counts: for k folds, k - 1 to 1.

    Examples
    --------
    >>> round(corrected_t_test([0.9, 0.8, 0.9, 0.95], [0.8, 0.8, 0.85, 0.8], n_train=3, n_test=1).pvalue, 3)
    0.226
    """
    check_parameters("corrected_t_test", _RULES, locals())
    check_consistent_length(first, second)
    one, other = (
        column_or_1d(check_array(each, ensure_2d=False, ensure_min_samples=2, dtype=np.float64))
        for each in (first, second)
    )
    differences = _differences(one, other)
    statistic = _ratio(differences.mean(), differences.std(ddof=1) * math.sqrt(1 / len(one) + n_test / n_train))
    return Significance(statistic, 2 * float(stats.t.sf(abs(statistic), len(one) - 1)))


def five_by_two_test(
    first: Any,
    second: Any,
    X: Data,
    y: Data,
    *,
    statistic: str = "f",
    scoring: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> Significance:
    """For two estimators, which it fits to both halves of five random splits.

    "t" is Dietterich's statistic, which is positive if the first scores higher. It rests on one of the ten differences,
    so it varies more from seed to seed than Alpaydin's "f", which uses them all.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.tree import DecisionTreeClassifier as Tree
    >>> five_by_two_test(Tree(), Tree(max_depth=1), *load_iris(return_X_y=True), random_state=0).pvalue < 0.01
    True
    """
    check_parameters("five_by_two_test", _RULES, locals())
    kind = RepeatedStratifiedKFold if is_classifier(first) and np.ndim(y) == 1 else RepeatedKFold
    cv = kind(n_splits=2, n_repeats=5, random_state=draw_seed(random_state) % 2**32)
    one, other = (
        cross_val_score(each, X, y, cv=cv, scoring=scoring, n_jobs=n_jobs, error_score="raise")
        for each in (first, second)
    )
    differences = _differences(one, other).reshape(5, 2)
    variance = differences.var(axis=1, ddof=1).mean()
    if statistic == "t":
        return Significance(t := _ratio(differences[0, 0], math.sqrt(variance)), 2 * float(stats.t.sf(abs(t), 5)))
    return Significance(f := _ratio((differences**2).mean(), variance), float(stats.f.sf(f, 10, 5)))


def friedman_test(scores: Data, *, alpha: float = 0.05, greater_is_better: bool = True) -> Ranking:
    """For several models on several data sets, with Nemenyi's critical difference at the level `alpha`.

    `scores` has a row for each data set and a column for each model. A frame's or a mapping's names are kept.

    Examples
    --------
    >>> friedman_test({"a": [0.9, 0.8, 0.7], "b": [0.8, 0.7, 0.7], "c": [0.5, 0.6, 0.4]}).mean_ranks["c"]
    3.0
    """
    check_parameters("friedman_test", _RULES, locals())
    indexes = (
        {tuple(each.index) for each in scores.values() if hasattr(each, "iloc")} if isinstance(scores, Mapping) else ()
    )
    if len(indexes) > 1:
        raise ValueError("The series list the data sets in different orders. Pass pandas.DataFrame(scores).")
    given = np.transpose(list(scores.values())) if isinstance(scores, Mapping) else scores
    table: Floats = check_array(
        given, dtype=np.float64, ensure_min_samples=2, ensure_min_features=2, input_name="scores"
    )
    (sets, models), ranks = table.shape, stats.rankdata(-table if greater_is_better else table, axis=1)
    names = scores if isinstance(scores, Mapping) else getattr(scores, "columns", range(models))
    # Over the ranks' own variance, which allows for ties.
    statistic = _ratio(sets * (models - 1) * ranks.mean(axis=0).var(), ranks.var())
    reach = float(stats.studentized_range.ppf(1 - alpha, models, np.inf))
    return Ranking(
        statistic,
        float(stats.chi2.sf(statistic, models - 1)),
        dict(zip(names, ranks.mean(axis=0).tolist(), strict=True)),
        reach * math.sqrt(models * (models + 1) / (12 * sets)),
    )


def vc_bound(training_error: float, n_samples: int, vc_dimension: float, *, confidence: float = 0.95) -> float:
    """Vapnik's bound on a two-class model's true error rate, which holds with that probability for any distribution.

    It is loose: often ten times the error or more, and 1 until there are several times more rows than dimensions. Use
    held-out rows to estimate an error. A linear classifier on d features has the dimension d + 1.

    Examples
    --------
    >>> round(vc_bound(0.05, 10_000, 11), 3)
    0.149
    """
    check_parameters("vc_bound", _RULES, locals())
    if vc_dimension >= n_samples:
        return 1.0
    capacity = vc_dimension * (math.log(2 * n_samples / vc_dimension) + 1) + math.log(4 / (1 - confidence))
    return min(1.0, training_error + math.sqrt(capacity / n_samples))
