"""Stored models keep opening, by any means and at any CPU level."""

import pickle
from importlib import import_module
from pathlib import Path

import joblib
import pytest
import skops.io
from sklearn.base import clone
from zoo import CASES, assert_same_predictions, fitted, forms, predictions

import fastml
from fastml._base import Estimator
from fastml._stored import FORMAT

HERE = Path(__file__).parent
FILES = sorted((HERE / "stored").glob("*/*.pickle"))

# scikit-learn gives this for its own arrangements of classifiers, when it is not the version that stored them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def test_every_estimator_is_stored_in_this_format():
    packages = [import_module(f"fastml.{name}") for name in fastml._PACKAGES]
    public = [getattr(package, name) for package in packages for name in package.__all__]
    estimators = {each for each in public if isinstance(each, type) and issubclass(each, Estimator)}
    assert {type(model) for model, *_ in CASES.values()} == estimators
    assert {path.stem for path in FILES if path.parent.name == f"format-{FORMAT}"} >= CASES.keys()


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_models_predict_as_they_did(path):
    stored = pickle.loads(path.read_bytes())
    model = stored["model"]
    for each in (model, stored["frozen"], fastml.freeze(model)) if "frozen" in stored else (model,):
        assert_same_predictions(predictions(each, stored["X"]), stored["predictions"], tolerance=1e-8)
    assert repr(clone(model)) == repr(model)


def through_joblib(model, path, mode=None):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode=mode)


def through_skops(model, path):
    skops.io.dump(model, path)
    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "store",
    [through_joblib, lambda *given: through_joblib(*given, "r"), through_skops],
    ids=["joblib", "mapped", "skops"],
)
def test_each_way_of_storing(name, store, tmp_path):
    X = fitted(name)[1]
    for form, each in forms(name).items():
        assert_same_predictions(predictions(store(each, tmp_path / form), X), predictions(each, X), tolerance=0)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_newer_format_is_refused(frozen):
    model = fastml.freeze(fitted("svc")[0]) if frozen else fitted("svc")[0]
    with pytest.raises(ValueError, match="Upgrade fastml"):
        object.__new__(type(model)).__setstate__(model.__getstate__() | {"_format": FORMAT + 1})
