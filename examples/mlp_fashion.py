"""Train a 784-256-128-10 perceptron on Fashion-MNIST."""

import time
import warnings

import numpy as np
from fashion_mnist import load
from sklearn.exceptions import ConvergenceWarning

from fastml.neural_network import MLPClassifier

(X, y), (X_test, y_test) = (
    (images.reshape(-1, 784) / np.float32(255), labels) for images, labels in map(load, ("train", "t10k"))
)
model = MLPClassifier(
    (256, 128),
    batch_size=128,
    learning_rate="cosine",
    dropout=0.1,
    max_iter=20,
    random_state=0,
)
warnings.simplefilter("ignore", ConvergenceWarning)  # the schedule decides when to stop
start = time.perf_counter()
model.fit(X, y)
print(f"{model.n_iter_} epochs in {time.perf_counter() - start:.1f} s; test accuracy {model.score(X_test, y_test):.3f}")
