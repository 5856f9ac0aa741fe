"""Seeded damage to stored state: wrong lengths, indexes, dtypes, values and types, anywhere in a model."""

import faulthandler
import pickle
import resource
import sys
import warnings
from collections import Counter
from itertools import islice

import numpy as np
from zoo import CASES, READINGS, fitted, forms

import fastml

NUMBERS = [0, 1, 2, 7, -1, 2**20, 2**31 - 1, 2**40, -(2**62), 2**70, 0.5, 1e300, np.nan, np.inf]
STRANGERS = [None, "text", [], {}, np.empty(0), np.ones((2, 2))]
DTYPES = ["?", "i1", "u8", "i4", "f2", "f4", ">f8", "g", "c16", "O", "U3"]


class Stored:
    """An object's class and state, which can be changed before the object sees it."""

    def __init__(self, model):
        self.kind, self.state = type(model), taken_apart(model.__getstate__())


def taken_apart(value):
    if type(value) is dict:
        return {name: taken_apart(each) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(taken_apart, value))
    is_object = type(value).__module__.startswith(("fastml", "sklearn", "scipy.sparse")) and hasattr(value, "__dict__")
    return Stored(value) if is_object else value


def parts_of(value):
    value = value.state if isinstance(value, Stored) else value
    return value.items() if type(value) is dict else enumerate(value) if type(value) in (list, tuple) else ()


def places_in(value):
    """The items of a long list are alike, so its first few stand for it."""
    for key, part in islice(parts_of(value), 12 if type(value) is list else None):
        yield (key,)
        yield from ((key, *place) for place in places_in(part))


def put_together(value, place, harm):
    if place == ():
        return harm(put_together(value, None, harm))
    parts = {
        key: put_together(part, place[1:] if place and place[0] == key else None, harm) for key, part in parts_of(value)
    }
    if isinstance(value, Stored):
        model = object.__new__(value.kind)
        model.__setstate__(parts) if hasattr(model, "__setstate__") else vars(model).update(parts)
        return model
    return parts if type(value) is dict else type(value)(parts.values()) if type(value) in (list, tuple) else value


def harmed(value, rng):
    def any_of(choices):
        return choices[rng.integers(len(choices))]

    def with_a_wrong_entry(array):
        number = any_of(NUMBERS)
        array = array.astype(object if array.dtype.kind in "OU" else array.dtype)
        array.flat[rng.integers(array.size)] = np.array(float(number)).astype(array.dtype)
        return array

    if rng.random() < 0.15:
        return any_of(STRANGERS)
    if isinstance(value, np.ndarray) and value.ndim and value.size:
        return any_of(
            [
                with_a_wrong_entry,
                with_a_wrong_entry,
                lambda array: array[: rng.integers(len(array))],
                lambda array: array[..., 1:],
                lambda array: np.concatenate([array, array], axis=rng.integers(array.ndim)),
                lambda array: array[::-1],
                lambda array: array.T[None] if rng.random() < 0.5 else array.T,
                lambda array: array.astype(any_of(DTYPES)),
            ]
        )(value)
    if type(value) in (list, tuple):
        return any_of([value[1:], value[:-1], value[::-1], value * 2])
    return any_of(NUMBERS)


def use(model, X):
    """Every way in, so that one's error hides no other's crash."""
    calls = [lambda name=name: getattr(model, name)(X) for name in READINGS if hasattr(model, name)]
    if "GaussianProcessRegressor" in type(model).__name__ + repr(getattr(model, "_state", {}).get("source")):
        calls.append(lambda: model.predict(X, return_std=True))
    calls.append(lambda: model.c_function() if hasattr(model, "c_function") else fastml.freeze(model).predict(X))
    return [outcome(call) for call in calls]


def outcome(call):
    try:
        call()
    except Exception:
        return "error"
    return "prediction"


def run(seed=0, rounds=2):
    warnings.simplefilter("ignore")
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))  # a damaged width of 2^31 is slow to honour
    counts = Counter()
    for number, name in enumerate(CASES):
        X = fitted(name)[1]
        rng = np.random.default_rng([seed, number])
        for model in forms(name).values():
            stored = Stored(pickle.loads(pickle.dumps(model)))
            for place in list(places_in(stored)) * rounds:
                print(name, type(model).__name__, place, file=sys.stderr)
                faulthandler.dump_traceback_later(60, exit=True)
                try:
                    counts.update(use(put_together(stored, place, lambda value, rng=rng: harmed(value, rng)), X))
                except Exception:
                    counts["error"] += 1
    faulthandler.cancel_dump_traceback_later()
    print(counts["error"], counts["prediction"])
