"""Sets that need no download: generated from a fixed seed, or bundled with scikit-learn."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import scale

from .dataset import Rows

VOCABULARY = 100_000
MEDIAN_DOCUMENT_LENGTH = 100
# The share of a document's words that come from its topic. It sets how hard the topics are to tell apart.
TOPICAL_SHARE = 0.1
# The commonest words are equally common in every topic, as function words are.
STOP_WORDS = 100


def _digits(n_rows: int) -> Rows:
    X, y = load_digits(return_X_y=True)
    shuffle = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return X[shuffle] / 16, y[shuffle]


def _digit_images(n_rows: int) -> Rows:
    X, y = _digits(n_rows)
    return X.reshape(-1, 8, 8, 1), y


def _stripes(n_rows: int) -> Rows:
    """Noisy 32 x 32 images of coloured stripes, in ten classes by their angle. Neighbouring classes overlap."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=n_rows)
    angle = (np.pi / 10 * rng.normal(y, 0.3))[:, None, None]
    down, across = np.ogrid[:32, :32]
    waves = np.sin(down * np.sin(angle) + across * np.cos(angle) + rng.uniform(0, 2 * np.pi, angle.shape))
    colours = rng.uniform(0.1, 0.3, (n_rows, 1, 1, 3))
    return waves[..., None] * colours + rng.uniform(0.3, 0.7, (n_rows, 32, 32, 3)), y


def _tones(n_rows: int) -> Rows:
    """100 steps of three noisy waves, in four classes by their pitch."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=n_rows)
    angles = rng.normal(0.3 + 0.2 * y, 0.05)[:, None, None] * np.arange(100)[:, None] + rng.uniform(
        0, 7, (n_rows, 1, 1)
    )
    return np.sin(angles + np.arange(3)) + 0.5 * rng.standard_normal((n_rows, 100, 3)), y


def _bits(n_rows: int) -> Rows:
    """Noisy copies of 60 patterns of 400 bits. Each run of 60 rows has them all."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 60
    return 1.0 * ((rng.random((60, 400)) < 0.5)[y] ^ (rng.random((n_rows, 400)) < 0.03)), y


def _overlapping(n_rows: int) -> Rows:
    """Two noisy classes, so that many rows become support vectors."""
    X, y = make_classification(n_rows, 40, n_informative=15, n_clusters_per_class=4, flip_y=0.1, random_state=0)
    return scale(X), y


def _clusters(n_rows: int, n_classes: int) -> Rows:
    """Classes with curved borders, in so few features that rows have neighbours within a length scale of 1."""
    X, y = make_classification(n_rows, 6, n_informative=5, n_redundant=0, n_classes=n_classes, random_state=0)
    return scale(X), y


def _separated(n_rows: int) -> Rows:
    """Two clouds far apart, so that a few dozen rows become support vectors."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows)
    return rng.standard_normal((n_rows, 10)) + 6.0 * y[:, None], y


def _friedman(n_rows: int) -> Rows:
    X, y = make_friedman1(n_rows, noise=1.0, random_state=0)
    return scale(X), scale(y)


def _plane(n_rows: int, n_features: int) -> Rows:
    """Correlated features, of which 15 give the target."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features)) + rng.standard_normal((n_rows, 5)) @ rng.normal(
        0, 0.4, (5, n_features)
    )
    return X, scale(X[:, :15] @ rng.standard_normal(15) + rng.standard_normal(n_rows))


def _counts(n_rows: int) -> Rows:
    """Small whole numbers, whose means depend on one of four classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=n_rows)
    return rng.poisson(rng.uniform(0.3, 2, (4, 20))[y]).astype(np.float64), y


def _text(n_rows: int, n_topics: int) -> Rows:
    """Tf-idf of documents whose words follow Zipf's law; each topic ranks the vocabulary in its own way."""
    rng = np.random.default_rng(0)
    rankings = np.array([STOP_WORDS + rng.permutation(VOCABULARY - STOP_WORDS) for _ in range(n_topics)])
    topics = rng.integers(n_topics, size=n_rows)
    lengths = np.ceil(MEDIAN_DOCUMENT_LENGTH * rng.lognormal(sigma=0.6, size=n_rows)).astype(int)
    documents = np.repeat(np.arange(n_rows, dtype=np.int32), lengths)

    # A log-uniform rank has a probability close to 1 / rank.
    words = (rankings.shape[1] ** rng.random(len(documents))).astype(np.int32) - 1
    topical = rng.random(len(documents)) < TOPICAL_SHARE
    words[topical] = rankings[topics[documents[topical]], words[topical]]

    counts = sparse.csr_array((np.ones(len(words)), (documents, words)), shape=(n_rows, VOCABULARY))
    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts)), topics


def _text_ratings(n_rows: int) -> Rows:
    """The same documents, with a noisy linear function of their words as the target."""
    X, _ = _text(n_rows, n_topics=20)
    rng = np.random.default_rng(1)
    return X, scale(scale(X @ rng.standard_normal(VOCABULARY)) + 0.3 * rng.standard_normal(n_rows))


SOURCES: dict[str, Callable[[int], Rows]] = {
    "digits": _digits,
    "digit-images": _digit_images,
    "stripes": _stripes,
    "tones": _tones,
    "bits": _bits,
    "overlapping": _overlapping,
    "clusters": partial(_clusters, n_classes=2),
    "clusters-four": partial(_clusters, n_classes=4),
    "separated": _separated,
    "friedman": _friedman,
    "plane": partial(_plane, n_features=20),
    "wide-plane": partial(_plane, n_features=5000),
    "counts": _counts,
    "text": partial(_text, n_topics=2),
    "text-topics": partial(_text, n_topics=20),
    "text-ratings": _text_ratings,
}
