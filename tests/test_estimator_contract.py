"""What every estimator promises."""

import inspect
import pickle
import re
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.svm
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, outputs
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastml import (
    cluster,
    decomposition,
    ensemble,
    knowledge,
    linear_model,
    mixture,
    neighbors,
    neural_network,
    semi_supervised,
)
from fastml.discriminant_analysis import KernelDiscriminantAnalysis, LinearDiscriminantAnalysis
from fastml.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fastml.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, SparseGaussianProcessRegressor
from fastml.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from fastml.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from fastml.neural_network import CNNClassifier, CNNRegressor, MLPClassifier, MLPRegressor
from fastml.svm import SVC, SVCCV, SVR, SVRCV, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from fastml.tree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    ObliqueTreeClassifier,
)

ENSEMBLES = [
    RandomForestClassifier,
    RandomForestRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    AdaBoostClassifier,
    AdaBoostRegressor,
]
# Their fits take no steps, so they have no progress bar and no time limit.
CLOSED_FORMS = [
    linear_model.RidgeCV,
    LinearDiscriminantAnalysis,
    GaussianNB,
    MultinomialNB,
    BernoulliNB,
    CategoricalNB,
    NearestNeighbors,
    KNeighborsClassifier,
    KNeighborsRegressor,
    cluster.AgglomerativeClustering,
    decomposition.PCA,
    decomposition.TruncatedSVD,
    decomposition.KernelPCA,
    neighbors.KernelDensity,
    neighbors.LocalOutlierFactor,
]
DROP_INS = [
    SVC,
    NuSVC,
    SVR,
    NuSVR,
    OneClassSVM,
    LinearSVC,
    LinearSVR,
    MLPClassifier,
    MLPRegressor,
    GaussianProcessRegressor,
    GaussianProcessClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    *ENSEMBLES,
    *CLOSED_FORMS,
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.Lasso,
    linear_model.ElasticNet,
    linear_model.LassoCV,
    linear_model.ElasticNetCV,
    linear_model.LogisticRegression,
    linear_model.Perceptron,
    cluster.KMeans,
    mixture.GaussianMixture,
    decomposition.FactorAnalysis,
    semi_supervised.LabelPropagation,
    semi_supervised.LabelSpreading,
]
OUR_BASELINES = [
    linear_model.PolynomialRegression,
    linear_model.GeneralizedLinearModel,
    linear_model.Adaline,
    linear_model.LeastSquaresProbabilisticClassifier,
    KernelDiscriminantAnalysis,
    semi_supervised.LaplacianSVC,
    semi_supervised.LaplacianRidge,
    neural_network.RBFNetworkClassifier,
    neural_network.RBFNetworkRegressor,
    neural_network.ART,
    neural_network.FuzzyART,
    ensemble.NegativeCorrelationRegressor,
    knowledge.NeuralExpertSystem,
]
CASCADES = [neural_network.CascadeCorrelationClassifier, neural_network.CascadeCorrelationRegressor]
RECURRENT = [neural_network.RNNClassifier, neural_network.RNNRegressor]
OUR_TREES = [ID3Classifier, C45Classifier, ObliqueTreeClassifier]
OUR_OWN = [
    SVCCV,
    SVRCV,
    CNNClassifier,
    CNNRegressor,
    SparseGaussianProcessRegressor,
    *OUR_TREES,
    *OUR_BASELINES,
    *CASCADES,
    *RECURRENT,
    neural_network.SelfOrganizingMap,
]
SHALLOW_CLASSIFIER = DecisionTreeClassifier(max_depth=3, random_state=0)
SHALLOW_REGRESSOR = DecisionTreeRegressor(max_depth=5, random_state=0)
SMALL_SEARCH = {"Cs": [1, 10], "gammas": ["scale"], "cv": 2}


def expected_failures(estimator):
    equivalences = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    if getattr(estimator, "probability", None) is True:
        return dict.fromkeys(equivalences, "a repeated row's copies fall into different calibration folds")
    if isinstance(estimator, OneClassSVM):
        return dict.fromkeys(equivalences, "free support vectors lie on the boundary, so rounding decides their labels")
    if getattr(estimator, "bootstrap", False) or isinstance(estimator, AdaBoostRegressor):
        return dict.fromkeys(equivalences, "weights are chances of being drawn, so the samples differ")
    if isinstance(estimator, (linear_model.Perceptron, linear_model.Adaline)):
        return dict.fromkeys(equivalences, "one long step is not two short ones")
    if isinstance(estimator, linear_model.PolynomialRegression):
        return dict.fromkeys(equivalences, "leaving out one copy of a row leaves the others in")
    if getattr(estimator, "max_bases", None) and estimator.kernel != "linear":
        return dict.fromkeys(equivalences, "each copy of a row is a basis")
    if isinstance(estimator, linear_model.Ridge):
        return {"check_non_transformer_estimators_n_iter": "a direct solve has n_iter_ of None, as in scikit-learn"}
    if type(estimator).__name__.startswith(("RBF", "Cascade", "Negative")):
        return dict.fromkeys(equivalences, "its centres, held-out rows or batches are drawn from the rows as they lie")
    if isinstance(estimator, cluster.KMeans):
        return dict.fromkeys(equivalences, "the check shuffles the rows, so other starts are drawn")
    if isinstance(estimator, semi_supervised.LaplacianSVC):
        return {"check_classifiers_classes": "it uses -1 as a class, which marks a row with no label"}
    if isinstance(estimator, NuSVC):
        return {"check_class_weight_classifiers": "no useful nu is feasible when one class outweighs another 1e7 times"}
    return {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The least populated class")
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # VotingClassifier's, on an infinite label
@pytest.mark.filterwarnings("ignore:n_neighbors .* is greater than the total")
@parametrize_with_checks(
    [
        *(estimator() for estimator in DROP_INS + OUR_TREES + OUR_BASELINES if estimator not in (NuSVC, *ENSEMBLES)),
        *(estimator(n_estimators=8) for estimator in ENSEMBLES),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=2, class_weight="balanced"), n_estimators=4),
        ObliqueTreeClassifier(LinearSVC(dual=False)),
        ensemble.MajorityVoteClassifier([("tree", SHALLOW_CLASSIFIER), ("stumps", AdaBoostClassifier(random_state=0))]),
        ensemble.MultiResponseLinearClassifier(),
        ensemble.WeightedAverageRegressor(),
        ensemble.OutOfBagClassifier(SHALLOW_CLASSIFIER, 4),
        ensemble.OutOfBagRegressor(SHALLOW_REGRESSOR, 4, prune=True),
        ensemble.FlippedLabels(SHALLOW_CLASSIFIER, 0.02),
        ensemble.SmearedOutputs(SHALLOW_REGRESSOR, 0.1),
        ensemble.RandomParameters(SHALLOW_CLASSIFIER, {"max_depth": [3, 4]}),
        linear_model.LogisticRegression(l1_ratio=0.5),
        linear_model.GeneralizedLinearModel("poisson"),
        linear_model.LeastSquaresProbabilisticClassifier("linear"),
        LinearDiscriminantAnalysis("eigen", "auto"),
        KNeighborsClassifier(metric="precomputed"),
        neighbors.LocalOutlierFactor(novelty=True),
        semi_supervised.LabelSpreading("knn"),
        decomposition.KernelPCA(2, kernel="rbf"),
        NuSVC(nu=0.3),
        MLPClassifier(solver="lbfgs", max_iter=15),
        MLPClassifier(loss="squared_error", solver="adamw", learning_rate_init=0.01),
        MLPRegressor(solver="sgd", learning_rate_init=0.01, max_grad_norm=1),
        *(cascade(3, max_iter=20) for cascade in CASCADES),
        *(network([neural_network.LSTM(8)], learning_rate_init=0.03, max_iter=60) for network in RECURRENT),
        neural_network.SelfOrganizingMap((1, 3)),
        neural_network.SelfOrganizingMap((3, 1), algorithm="batch"),
        MLPClassifier(5, solver="genetic", fine_tune="lbfgs", pretraining="supervised", max_iter=15, n_init=2),
        CNNClassifier(),
        CNNRegressor(),
        SparseGaussianProcessRegressor(inducing_points=40),
        SVC(probability=True),
        SVC(kernel="precomputed"),
        SVCCV(**SMALL_SEARCH),
        SVRCV(**SMALL_SEARCH),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__ and "svm" in estimator.__module__:  # it compares to 1e-7
        estimator = clone(estimator).set_params(tol=1e-12, max_iter=10**6)
    check(estimator)


@pytest.mark.parametrize("estimator", DROP_INS)
def test_signature_is_scikit_learns(estimator):
    original = getattr(import_module(estimator.__module__.replace("fastml", "sklearn")), estimator.__name__)
    ours, theirs = (inspect.signature(each).parameters for each in (estimator, original))
    assert list(ours)[: len(theirs)] == list(theirs)
    assert ({"n_jobs"} if estimator in CLOSED_FORMS else {"n_jobs", "max_time", "verbose"}) <= ours.keys()
    assert all(ours[name].kind == inspect.Parameter.KEYWORD_ONLY for name in ours.keys() - theirs.keys())
    for name in theirs.keys() - {"cache_size"}:
        assert (ours[name].default, ours[name].kind) == (theirs[name].default, theirs[name].kind)


@pytest.mark.parametrize("estimator", [*DROP_INS, *OUR_OWN])
def test_a_bad_parameter_is_named(estimator):
    for name in estimator().get_params().keys() - {"cv", "scoring"}:
        with pytest.raises(ValueError, match=f"'{name}' parameter of {estimator.__name__} must be"):
            estimator(**{name: object()}).fit(*labelled(20))


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "misaligned": lambda X: np.frombuffer(b"x" + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X.astype(float)).astype("Float64"),
    "polars": lambda X: pl.DataFrame(X.astype(float), orient="row"),
}


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("layout", LAYOUTS)
@given(
    rows=st.integers(4, 150),
    features=st.integers(1, 70),
    dtype=st.sampled_from(["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]),
    model=st.sampled_from(
        [
            SVC(tol=1e-6),
            SVR(kernel="laplacian", tol=1e-6),
            LinearSVC(dual=False, tol=1e-9),
            MLPRegressor(solver="sgd", batch_size=3, max_iter=2, random_state=0),
        ]
    ),
)
def test_any_layout_and_dtype(layout, rows, features, dtype, model):
    X = np.random.default_rng(rows).integers(0, 5, (rows, features)).astype(dtype)
    y, held = np.arange(rows) % 2, LAYOUTS[layout](X)
    expected = outputs(clone(model).fit(X.astype(float), y), X.astype(float))
    assert_allclose(outputs(clone(model).fit(held, y), held), expected, atol=1e-4)


@pytest.mark.parametrize(
    "labels",
    [["no", "yes"], [False, True], [-1.0, 4.0], pd.Categorical(["b", "a"]), pd.array(["x", "y"], "string")],
    ids=str,
)
def test_any_labels(labels):
    X, y = labelled()
    assert_array_equal(SVC().fit(X, pd.Series(labels)[y]).predict(X), np.asarray(labels)[SVC().fit(X, y).predict(X)])


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_missing_labels(missing):
    with pytest.raises(ValueError, match="y contains NaN"):
        SVC().fit(np.eye(3), np.array(["a", "b", missing], dtype=object))


@pytest.mark.parametrize("weights", [[1, 1, -1], [1, 1, np.nan], [1, 1], [0, 0, 0]])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        SVC().fit(np.eye(3), [0, 1, 1], weights)


def test_works_in_a_pipeline_and_a_grid_search():
    X, y = labelled()
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), machine(tol=1e-6)), {"svc__C": [0.01, 1]}).fit(X, y)
        for machine in (SVC, sklearn.svm.SVC)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("estimator", [*DROP_INS, *OUR_OWN])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_stored_models(estimator):
    X, y = labelled(100, classes=3)
    X = abs(X)
    model = estimator().fit(X, y)
    assert getattr(import_module(estimator.__module__), estimator.__name__) is estimator
    assert not re.search(rb"fastml[.\w]*\._", pickle.dumps(model))
    stored = skops.io.dumps(model)
    for opened in (
        pickle.loads(pickle.dumps(model)),
        skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored)),
    ):
        assert_array_equal(outputs(opened, X), outputs(model, X))


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="stored in format 2"):
        SVC().__setstate__(SVC().__getstate__() | {"_format": 2})


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("support_vectors_", lambda value: value[:3]),
        ("support_vectors_", lambda value: value[:, :2]),
        ("support_vectors_", lambda value: value * np.nan),
        ("support_vectors_", np.ravel),
        ("dual_coef_", lambda value: value[:1]),
        ("dual_coef_", lambda value: value * np.nan),
        ("intercept_", lambda value: value[:1]),
        ("n_support_", lambda value: value + 1),
        ("n_support_", lambda value: value + np.array([1000, -1000, 0])),
        ("classes_", lambda value: value[:2]),
        ("probA_", lambda value: value[:1]),
        ("probB_", lambda value: value * np.nan),
    ],
)
def test_a_damaged_model_is_an_error(name, damage):
    X, y = labelled(classes=3)
    model = SVC(probability=True).fit(X, y)
    setattr(model, name, damage(getattr(model, name)))
    with pytest.raises(ValueError, match=r"damaged|features|finite"):
        pickle.loads(pickle.dumps(model)).predict(X)


def test_an_edit_takes_effect_or_raises():
    X, y = labelled()
    model = SVC().fit(X, y)
    before = model.decision_function(X)
    for each in (model, pickle.loads(pickle.dumps(model)), clone(model).fit(X, y)):
        with pytest.raises(ValueError, match="read-only"):
            each.dual_coef_[0, 0] = 1
    model.intercept_ = model.intercept_ + 1
    assert_allclose(model.set_params(kernel="poly", gamma=9).decision_function(X), before + 1)


def test_a_failed_fit_changes_nothing():
    X, y = labelled()
    model = SVC().fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((3, 2), np.nan), ["a", "b", "c"])
    assert pickle.dumps(model) == before


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("estimator", [SVC, LinearSVC, SVCCV, MLPClassifier, GaussianProcessClassifier])
def test_verbose_shows_a_progress_bar(estimator, capsys):
    estimator(verbose=True).fit(*labelled())
    assert f"{estimator.__name__}: 100%" in capsys.readouterr().err
