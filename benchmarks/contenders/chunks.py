"""A peer predicts many images faster in chunks whose feature maps stay in cache."""

from functools import partial
from timeit import repeat

import numpy as np

from .contender import Predictor

CHUNK_SIZES = (8, 16, 32, 64, 128, 256, 512)


def in_fastest_chunks(predict: Predictor, images: np.ndarray) -> Predictor:
    """Time each size of chunk on some of the images, and return a predictor that uses the best."""

    def in_chunks(size: int, X: np.ndarray) -> np.ndarray:
        if len(X) <= size:
            return predict(X)
        return np.concatenate([predict(X[start : start + size]) for start in range(0, len(X), size)])

    def seconds(size: int) -> float:
        return min(repeat(partial(in_chunks, size, images[: max(CHUNK_SIZES)]), number=1, repeat=3))

    return partial(in_chunks, min(CHUNK_SIZES, key=seconds))
