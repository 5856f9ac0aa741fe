"""The metrics, against all the pairs."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import precision_recall_curve

from fastml.metrics import break_even_point, cluster_spreads, dunn_index, pair_jaccard_score


def test_break_even_is_where_precision_equals_recall():
    rng = np.random.default_rng(0)
    y, weights = rng.random(200) < 0.3, rng.integers(3, size=200)
    scores = y + rng.standard_normal(200)
    precision, recall, _ = precision_recall_curve(y, scores)
    assert break_even_point(np.where(y, "yes", "no"), scores) == pytest.approx(precision[precision == recall].max())
    assert break_even_point(y, np.ones(200)) == pytest.approx(y.mean())
    assert break_even_point(y, scores, sample_weight=weights) == break_even_point(
        y.repeat(weights), scores.repeat(weights)
    )
    assert break_even_point(~y, scores, pos_label=False) == break_even_point(y, scores)


def test_jaccard_counts_pairs():
    labels = np.random.default_rng(0).integers(4, size=(2, 60))
    first, second = (pdist(each[:, None]) == 0 for each in labels)
    assert pair_jaccard_score(*labels) == pytest.approx((first & second).sum() / (first | second).sum())


@pytest.mark.parametrize(
    ("metric", "form"),
    [
        ("euclidean", np.array),
        ("euclidean", lambda X: X + 1e9),
        ("euclidean", sp.csr_array),
        ("cityblock", np.array),
        ("cosine", np.array),
    ],
)
def test_spreads_and_dunn_across_blocks(metric, form, monkeypatch):
    monkeypatch.setattr("fastml.metrics._clusters._BLOCK_ROWS", 7)
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((90, 3)), np.append(rng.choice(list("abc"), 89), "d")
    own = [pdist(X[labels == each], metric) for each in "abc"]
    found = cluster_spreads(form(X), labels, metric=metric)
    assert found.labels.tolist() == list("abcd")
    assert_allclose(found[1:], [[*map(np.mean, own), 0], [*map(np.max, own), 0]], rtol=1e-6)
    gap = squareform(pdist(X, metric))[labels != labels[:, None]].min()
    assert dunn_index(form(X), labels, metric=metric) == pytest.approx(gap / found.diameters.max(), rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: break_even_point([0, 0], [1, 2]), "pos_label"),
        (lambda: break_even_point([0, 1], [1, 2], pos_label=2), "no positive"),
        (lambda: break_even_point([0, 1], [1, np.nan]), "NaN"),
        (lambda: dunn_index([[0], [1]], [0, 0]), "at least 2 clusters"),
        (lambda: cluster_spreads([[0], [1]], [0]), "inconsistent"),
        (lambda: cluster_spreads(np.eye(2), [0, 1], metric="precomputed"), "not supported"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
