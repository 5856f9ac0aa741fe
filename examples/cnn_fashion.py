"""Train a network of two convolutions on Fashion-MNIST."""

import time
import warnings

from fashion_mnist import load
from sklearn.exceptions import ConvergenceWarning

from fastml.neural_network import CNNClassifier, Conv2D, Dense, Dropout, MaxPool2D

layers = [Conv2D(32, 3), MaxPool2D(2), Conv2D(64, 3), MaxPool2D(2), Dense(128), Dropout(0.25)]
model = CNNClassifier(
    layers, batch_size=64, learning_rate="cosine", learning_rate_init=0.002, max_iter=6, random_state=0
)
warnings.simplefilter("ignore", ConvergenceWarning)  # the schedule decides when to stop
images, labels = load("train")
start = time.perf_counter()
model.fit(images, labels)
seconds = time.perf_counter() - start
print(model.summary())
print(f"{model.n_iter_} epochs in {seconds:.1f} s; test accuracy {model.score(*load('t10k')):.3f}")
