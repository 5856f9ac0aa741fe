"""Seeded data, and slow and obvious versions of what the core computes."""

import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import pairwise_kernels


def labelled(n=300, features=6, classes=2, noise=0.7, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, features))
    return X, (X @ rng.standard_normal((features, classes)) + noise * rng.standard_normal((n, classes))).argmax(axis=1)


def wavy(n=300, features=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, features))
    return X, np.sin(X).sum(axis=1) + 0.2 * rng.standard_normal(n)


def orchard(n=200, seed=0, gaps=0.1):
    """A frame of text and numbers with that share of gaps, and three noisy classes."""
    rng = np.random.default_rng(seed)
    colour, size = rng.choice(["green", "red", "yellow"], n), rng.uniform(4, 9, n).round(2)
    skin = rng.choice(["bruised", "dull", "smooth", "waxy"], n)
    merit = (colour == "red") + (size > 6) - 2 * (skin == "bruised") + 0.4 * rng.standard_normal(n)
    X = pd.DataFrame({"colour": colour, "size": size, "skin": skin})
    return X.mask(rng.random(X.shape) < gaps), np.array(["bin", "juice", "sell"])[np.digitize(merit, [0.5, 1.5])]


def documents(n=300, words=5000, seed=0):
    """Wide sparse rows of unit length, and labels."""
    rng = np.random.default_rng(seed)
    rows, columns = np.repeat(np.arange(n), 30), (words ** rng.random(30 * n)).astype(int) - 1
    X = sp.csr_array((np.ones(len(rows)), (rows.astype(np.int32), columns.astype(np.int32))), shape=(n, words))
    X = sp.csr_array(X / np.sqrt((X**2).sum(axis=1))[:, None])
    scores = X @ rng.standard_normal(words)
    return X, (scores > np.median(scores)).astype(int)


def outputs(model, X):
    names = "decision_function", "predict", "kneighbors", "transform", "score_samples", "fit_predict"
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


def blobs(n=300, features=5, count=4, seed=0):
    """Overlapping clumps of unlike shapes."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(count, size=n)
    spreads, centres = rng.uniform(0.5, 1.5, (count, features)), 2 * rng.standard_normal((count, features))
    return centres[labels] + spreads[labels] * rng.standard_normal((n, features))


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def kernel_matrix(model, X):
    gamma = {"scale": 1 / (X.shape[1] * dense(X).var()), "auto": 1 / X.shape[1]}.get(model.gamma, model.gamma)
    X = dense(X).astype(np.float64)
    return pairwise_kernels(
        X, metric=model.kernel, filter_params=True, gamma=gamma, degree=model.degree, coef0=model.coef0
    )


def problems(model, y):
    """Each of a fitted model's problems: its rows, their coefficients, and their targets."""
    coefficients = np.zeros((model.dual_coef_.shape[0], len(y)))
    coefficients[:, model.support_] = dense(model.dual_coef_)
    if not is_classifier(model):
        yield np.arange(len(y)), coefficients[0], y
        return
    codes, sign = model.classes_.searchsorted(y), -1 if len(model.classes_) == 2 else 1
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((codes == i) | (codes == j))
        first = codes[rows] == i
        yield rows, sign * np.where(first, coefficients[j - 1, rows], coefficients[i, rows]), np.where(first, 1.0, -1.0)


def _spread(scores_up, can_rise, scores_down, can_fall):
    return scores_up[can_rise].max(initial=-np.inf) - scores_down[can_fall].min(initial=np.inf)


def kkt_gap(model, K, y):
    """The worst violation of the optimality conditions, in float64, by an unweighted model of either library."""
    name, gaps = type(model).__name__, []
    for rows, b, t in problems(model, y):
        f = K[np.ix_(rows, rows)] @ b
        cap = {"NuSVC": abs(b).max(), "OneClassSVM": 1}.get(name) or model.C
        inside = abs(b) < cap * (1 - 1e-9)
        if name == "OneClassSVM":
            gaps.append(_spread(-f, inside, -f, b > 0))
        elif name == "SVR":
            up, down = np.where(b < 0, 1, -1) * model.epsilon, np.where(b > 0, -1, 1) * model.epsilon
            gaps.append(_spread(t - f + up, inside | (b < 0), t - f + down, inside | (b > 0)))
        elif name == "NuSVR":
            gaps += [_spread(t - f, inside | (b < 0), t - f, b > 0), _spread(t - f, b < 0, t - f, inside | (b > 0))]
        else:
            can_rise, can_fall = np.where(t > 0, inside, b < 0), np.where(t > 0, b > 0, inside)
            sides = [t > 0, t < 0] if name == "NuSVC" else [True]
            gaps += [_spread(t - f, can_rise & side, t - f, can_fall & side) for side in sides]
    return max(gaps)


def dual_objectives(model, K, y):
    values = []
    for rows, b, t in problems(model, y):
        linear = 0 if type(model).__name__ == "OneClassSVM" else t @ b - getattr(model, "epsilon", 0) * abs(b).sum()
        values.append(linear - b @ K[np.ix_(rows, rows)] @ b / 2)
    return np.array(values)


def run_python(code, *options, timeout=300, **keywords):
    """Runs code in a fresh interpreter. The time limit only keeps a hang from stopping the suite."""
    command = [sys.executable, *options, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False, **keywords)


def printed_by(code, **keywords):
    finished = run_python(code, "-P", **keywords)
    assert finished.returncode == 0, finished.stderr[-5000:]
    return finished.stdout.strip()


def added_megabytes(set_up, work):
    return float(
        printed_by(f"""
        import numpy as np
        from fastml.gaussian_process import *
        from fastml.kernels import *
        from fastml.neural_network import *
        from fastml.svm import *

        def megabytes(field):
            with open("/proc/self/status") as status:
                return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1000

        rng = np.random.default_rng(0)
        {set_up}
        before = megabytes("VmRSS")
        {work}
        print(megabytes("VmHWM") - before)
        """)
    )


@contextmanager
def interrupted():
    """Expects its body to be still running, and to raise, when Ctrl-C comes."""
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
