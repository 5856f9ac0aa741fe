"""Train an SVC and an SVR on scikit-learn's bundled data, beside scikit-learn's own."""

from functools import partial
from timeit import repeat

import numpy as np
import sklearn.svm
from scipy.ndimage import shift
from sklearn.datasets import load_diabetes, load_digits
from sklearn.model_selection import train_test_split

import fastml
import fastml.svm


def shifted_digits() -> list[np.ndarray]:
    """Handwritten digits, with each training image also moved one pixel in each direction."""
    X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    moves = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
    images = np.concatenate([shift(X_train.reshape(-1, 8, 8), (0, *move), order=0) for move in moves])
    return [images.reshape(-1, 64), X_test, np.tile(y_train, len(moves)), y_test]


def compare(name: str, score: str, data: list[np.ndarray], **parameters: float) -> None:
    X_train, X_test, y_train, y_test = data
    print(f"\n{name} on {len(X_train)} rows of {X_train.shape[1]} features")
    for library in (sklearn, fastml):
        model = getattr(library.svm, name)(**parameters)
        fit = min(repeat(partial(model.fit, X_train, y_train), number=1, repeat=3))
        predict = min(repeat(partial(model.predict, X_test), number=1, repeat=3))
        print(
            f"{library.__name__:>12}: {score} {model.score(X_test, y_test):.4f}, "
            f"fit {1e3 * fit:7.2f} ms, predict {1e3 * predict:7.2f} ms"
        )


if __name__ == "__main__":
    fastml.show_config()
    compare("SVC", "accuracy", shifted_digits(), C=10)
    compare("SVR", "R2", train_test_split(*load_diabetes(return_X_y=True), random_state=0), C=30, epsilon=10)
