"""Calls that between them reach every part of the core."""

import doctest
import warnings
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.utils import get_tags
from zoo import CASES, FREEZABLE, predictions, quietly_fitted, seeded_clone

import fastml

# They only arrange other estimators, and scikit-learn's searches turn a failed fit into a warning.
ARRANGING = ("distributed", "model_selection", "plot")
LARGER = 40  # times the rows, from which threads and other roads come in


def fit_and_predict(model, X, y, freezes):
    model = quietly_fitted(seeded_clone(model), X, y)
    for each in (model, fastml.freeze(model)) if freezes else (model,):
        predictions(each, X[:1]), predictions(each, X[:300])


def _larger(X, y):
    rows = np.arange(LARGER * len(X)) % len(X)
    noise = 0.3 * np.random.default_rng(0).standard_normal((len(rows), *X.shape[1:]), X.dtype)
    return X[rows] + noise, None if y is None else y[rows]


def _run_example(item):
    with warnings.catch_warnings(), redirect_stdout(None):
        warnings.simplefilter("ignore")
        namespace = {item.__name__: item}
        for example in doctest.DocTestParser().get_examples(item.__doc__):
            exec(example.source, namespace)


def jobs():
    for name, (model, X, y) in CASES.items():
        forms = {"": (X, y)}
        if isinstance(X, np.ndarray) and X.dtype.kind == "f" and not get_tags(model).input_tags.pairwise:
            forms[" in float32"] = X.astype(np.float32), y
            if get_tags(model).input_tags.sparse and X.ndim == 2 and name != "cart-subsets":
                forms[" sparse"] = sp.csr_array(X.clip(0)), y
            if np.isfinite(X).all() and name != "categorical-nb" and not name.startswith("gp-"):
                forms[" larger"] = _larger(X, y)
        for form, data in forms.items():
            yield name + form, partial(fit_and_predict, model, *data, name in FREEZABLE)
    for package in (getattr(fastml, name) for name in fastml._PACKAGES if name not in ARRANGING):
        for item in map(partial(getattr, package), package.__all__):
            if getattr(item, "__module__", "").startswith("fastml") and ">>>" in item.__doc__:
                yield f"the example of {item.__name__}", partial(_run_example, item)
