"""A small fitted model of every estimator and of every way to predict, and all that each predicts."""

import warnings
from functools import cache

import numpy as np
import scipy.sparse as sp
from reference import documents, labelled, orchard, wavy
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastml import (
    cluster,
    decomposition,
    discriminant_analysis,
    distributed,
    ensemble,
    freeze,
    knowledge,
    linear_model,
    mixture,
    naive_bayes,
    neighbors,
    neural_network,
    reinforcement,
    semi_supervised,
    sysid,
    timeseries,
    tree,
)
from fastml.frozen._predictor import METHODS
from fastml.gaussian_process import (
    BinaryGaussianProcessClassifier,
    GaussianProcessClassifier,
    GaussianProcessRegressor,
    SparseGaussianProcessRegressor,
)
from fastml.kernels import RBF, DotProduct, Laplacian, Matern, OnColumns, Periodic, WhiteKernel
from fastml.neural_network import (
    LSTM,
    AvgPool1D,
    BatchNorm,
    CNNClassifier,
    CNNRegressor,
    Conv1D,
    Conv2D,
    Dense,
    Dropout,
    Elman,
    GlobalAvgPool,
    MaxPool2D,
    MLPClassifier,
    MLPRegressor,
    Subsample2D,
)
from fastml.svm import SVC, SVCCV, SVR, SVRCV, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

_X, _CODES = labelled(45, 4, classes=3)
_TWO = (_X, _CODES > 0)
_THREE = (_X, np.array(["ash", "elm", "oak"])[_CODES])
_VALUES = wavy(45)
_PAIRS = (_VALUES[0], np.column_stack([_VALUES[1], 50 - 3 * _VALUES[1] ** 2]))
_TEXT = documents(30, words=1500)
_BYTES = np.random.default_rng(0).integers(0, 256, (45, 7, 8, 2), dtype=np.uint8)
_SIGNALS = np.random.default_rng(0).standard_normal((45, 12))
_COMPOSITE = 2 * OnColumns(Matern([1.0, 2.0]), [0, 3]) * Periodic(2, 9) + 0.1 * DotProduct() ** 2 + WhiteKernel(0.1)
_LAYERS = [Conv2D(3, 2, activation="identity"), BatchNorm(activation="relu"), MaxPool2D(), Subsample2D(), Dropout(0.1)]
_SEARCH = {"Cs": [1, 10], "gammas": ["scale"], "cv": 2}
_BRIEF = {"max_iter": 3, "random_state": 0}
_FEW = {"n_estimators": 3, "random_state": 0}
_CART = tree.DecisionTreeClassifier(max_depth=3, random_state=0)
_REGRESSION_TREE = tree.DecisionTreeRegressor(max_depth=3, random_state=0)
_FEW_LABELS = (_X, np.where(np.arange(45) < 12, _CODES, -1))
_SIX_SCORES = _X[:, :2].repeat(3, axis=1) + 0.5 * _SIGNALS[:, 6:]
_RESPONSE = lfilter([0, 1], [1, -0.6], _SIGNALS[:, 0] + _SIGNALS[:, 1]) + 0.1 * _SIGNALS[:, 2]
_STEPS = _SIGNALS.reshape(45, 4, 3)
_PLANT = (_SIGNALS[:, :2], _RESPONSE)
_CODED = (np.column_stack([_X[:, 0], (3 * _X[:, 1]).astype(int) % 4]), _CODES)

FREEZABLE = {
    "svc": (SVC(probability=True, random_state=0), *_THREE),
    "svc-ties": (SVC(break_ties=True, probability=True, kernel="poly", random_state=0), *_THREE),
    "svc-pairs": (SVC(decision_function_shape="ovo", kernel="linear"), *_THREE),
    "svc-text": (SVC(), *_TEXT),
    "svc-linear-text": (SVC(kernel="linear"), *_TEXT),
    "svc-precomputed": (SVC(kernel="precomputed"), _X @ _X.T, _CODES),
    "svc-composite": (SVC(kernel=_COMPOSITE), *_TWO),
    "nu-svc": (NuSVC(nu=0.3, probability=True, random_state=0), *_TWO),
    "svr": (SVR(kernel=Laplacian(0.3)), *_PAIRS),
    "nu-svr": (NuSVR(), sp.csr_array(_VALUES[0].clip(0)), _VALUES[1]),
    "one-class": (OneClassSVM(nu=0.3), _X, None),
    "linear-svc": (LinearSVC(random_state=0), *_THREE),
    "linear-svc-text": (LinearSVC(fit_intercept=False, random_state=0), *_TEXT),
    "linear-svr": (LinearSVR(random_state=0), *_VALUES),
    "svc-search": (SVCCV(**_SEARCH), *_THREE),
    "svr-search": (SVRCV(**_SEARCH), *_VALUES),
    "mlp": (MLPClassifier((7, 5), **_BRIEF), _X.astype(np.float32), _THREE[1]),
    "mlp-binary": (MLPClassifier(5, "tanh", **_BRIEF), *_TWO),
    "mlp-multilabel": (MLPClassifier(5, **_BRIEF), _X, (_X[:, :3] > 0).astype(int)),
    "mlp-regressor": (MLPRegressor(hidden_layer_sizes=5, **_BRIEF), *_PAIRS),
    "cnn": (CNNClassifier([*_LAYERS, Dense(5)], **_BRIEF), _BYTES, _CODES * 10),
    "cnn-regressor": (CNNRegressor([Conv1D(4, 3, 2), AvgPool1D(), GlobalAvgPool()], **_BRIEF), _SIGNALS, _VALUES[1]),
    "mlp-genetic": (MLPRegressor(hidden_layer_sizes=3, solver="genetic", **_BRIEF), *_VALUES),
    "negative-correlation": (ensemble.NegativeCorrelationRegressor(2, hidden_layer_sizes=(3, 2), **_BRIEF), *_PAIRS),
    "gp": (GaussianProcessRegressor(RBF([1.0] * 4) + WhiteKernel(), normalize_y=True), *_VALUES),
    "gp-composite": (GaussianProcessRegressor(_COMPOSITE, optimizer=None, normalize_y=True), *_PAIRS),
    "gp-sparse": (SparseGaussianProcessRegressor(inducing_points=9, random_state=0), *_VALUES),
    "gp-problem": (BinaryGaussianProcessClassifier(), *_TWO),
    "gp-binary": (GaussianProcessClassifier(), *_TWO),
    "gp-rest": (GaussianProcessClassifier(1.0 * RBF()), _X[:24], _THREE[1][:24]),
    "gp-pairs": (GaussianProcessClassifier(multi_class="one_vs_one"), _X[:24], np.arange(24) % 4),
    "cart": (tree.DecisionTreeClassifier(random_state=0), *_THREE),
    "cart-subsets": (tree.DecisionTreeClassifier(categorical_features=[1], random_state=0), *_CODED),
    "cart-regressor": (tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4, random_state=0), *_PAIRS),
    "id3": (tree.ID3Classifier(), *_CODED),
    "c45": (tree.C45Classifier(), *_THREE),
    "oblique": (tree.ObliqueTreeClassifier(), *_THREE),
    "forest": (ensemble.RandomForestClassifier(min_samples_leaf=3, **_FEW), *_THREE),
    "forest-regressor": (ensemble.RandomForestRegressor(**_FEW), *_VALUES),
    "extra-trees": (ensemble.ExtraTreesClassifier(voting="hard", **_FEW), *_TEXT),
    "extra-trees-regressor": (ensemble.ExtraTreesRegressor(**_FEW), *_PAIRS),
    "adaboost": (ensemble.AdaBoostClassifier(**_FEW), *_THREE),
    "adaboost-regressor": (ensemble.AdaBoostRegressor(**_FEW), *_VALUES),
    "least-squares": (linear_model.LinearRegression(), *_PAIRS),
    "ridge": (linear_model.Ridge(), _VALUES[0].astype(np.float32), _VALUES[1]),
    "ridge-search": (linear_model.RidgeCV(), *_PAIRS),
    "lasso": (linear_model.Lasso(0.01), *_TEXT),
    "lasso-search": (linear_model.LassoCV(alphas=3), *_VALUES),
    "elastic-net": (linear_model.ElasticNet(0.1), *_PAIRS),
    "elastic-net-search": (linear_model.ElasticNetCV(alphas=3), *_VALUES),
    "logistic": (linear_model.LogisticRegression(), *_THREE),
    "logistic-text": (linear_model.LogisticRegression(l1_ratio=1, C=100), *_TEXT),
    "polynomial": (linear_model.PolynomialRegression(2), *_PAIRS),
    "glm": (linear_model.GeneralizedLinearModel("binomial", "probit"), _X, _TWO[1]),
    "perceptron": (linear_model.Perceptron(), *_THREE),
    "adaline": (linear_model.Adaline(), *_TWO),
    "lspc-linear": (linear_model.LeastSquaresProbabilisticClassifier("linear"), *_THREE),
    "lda": (discriminant_analysis.LinearDiscriminantAnalysis(), *_THREE),
    "gaussian-nb": (naive_bayes.GaussianNB(), *_THREE),
    "multinomial-nb": (naive_bayes.MultinomialNB(), *_TEXT),
    "bernoulli-nb": (naive_bayes.BernoulliNB(), *_THREE),
    "categorical-nb": (naive_bayes.CategoricalNB(), abs(2 * _X).astype(int), _CODES),
    "mixture": (mixture.GaussianMixture(2, random_state=0), _X, None),
    "mixture-diagonal": (
        mixture.GaussianMixture(2, covariance_type="diag", random_state=0),
        _X.astype(np.float32),
        None,
    ),
}

# These run Python to predict, or take text.
_ORCHARD = tuple(np.array(each, object) for each in orchard(60))
CASES = FREEZABLE | {
    "cart-text": (tree.DecisionTreeClassifier(random_state=0), *_ORCHARD),
    "c45-text": (tree.C45Classifier(), *_ORCHARD),
    "oblique-svc": (tree.ObliqueTreeClassifier(node_estimator=SVC(), max_depth=2), *_THREE),
    "adaboost-c45": (ensemble.AdaBoostClassifier(tree.C45Classifier(max_depth=1), **_FEW), *_THREE),
    "out-of-bag": (ensemble.OutOfBagClassifier(_CART, **_FEW), *_THREE),
    "out-of-bag-regressor": (ensemble.OutOfBagRegressor(_REGRESSION_TREE, **_FEW), *_VALUES),
    "flipped": (ensemble.FlippedLabels(_CART, random_state=0), *_THREE),
    "smeared": (ensemble.SmearedOutputs(_REGRESSION_TREE, random_state=0), *_VALUES),
    "random-parameters": (ensemble.RandomParameters(_CART, {"max_depth": [1, 2]}, random_state=0), *_THREE),
    "majority": (ensemble.MajorityVoteClassifier([("tree", _CART), ("svc", SVC())]), *_THREE),
    "multi-response": (ensemble.MultiResponseLinearClassifier(), *_THREE),
    "weighted-average": (ensemble.WeightedAverageRegressor(), *_VALUES),
    "lspc": (linear_model.LeastSquaresProbabilisticClassifier(), *_THREE),
    "kda": (discriminant_analysis.KernelDiscriminantAnalysis(), *_THREE),
    "nearest": (neighbors.NearestNeighbors(metric="cosine"), *_TEXT),
    "knn": (neighbors.KNeighborsClassifier(), *_THREE),
    "knn-regressor": (neighbors.KNeighborsRegressor(weights="distance", p=1), *_PAIRS),
    "k-means": (cluster.KMeans(3, random_state=0), _X, None),
    "ward": (cluster.AgglomerativeClustering(3), _X, None),
    "density": (neighbors.KernelDensity(), _X, None),
    "density-compact": (neighbors.KernelDensity(kernel="epanechnikov", bandwidth=4), _X, None),
    "outliers": (neighbors.LocalOutlierFactor(5, novelty=True), _X, None),
    "pca": (decomposition.PCA(2, whiten=True), _X, None),
    "truncated-svd": (decomposition.TruncatedSVD(random_state=0), *_TEXT),
    "kernel-pca": (decomposition.KernelPCA(2, kernel="rbf"), _X, None),
    "factors": (decomposition.FactorAnalysis(2, rotation="promax"), _SIX_SCORES, None),
    "confirmatory": (decomposition.ConfirmatoryFactorAnalysis({"a": [0, 1, 2], "b": [3, 4, 5]}), _SIX_SCORES, None),
    "propagation": (semi_supervised.LabelPropagation(gamma=1), *_FEW_LABELS),
    "spreading": (semi_supervised.LabelSpreading("knn"), *_FEW_LABELS),
    "laplacian-svc": (semi_supervised.LaplacianSVC(), *_FEW_LABELS),
    "laplacian-ridge": (semi_supervised.LaplacianRidge(), _VALUES[0], np.where(np.arange(45) < 12, _VALUES[1], np.nan)),
    "rnn": (neural_network.RNNClassifier([LSTM(3), Dropout(0.1), Dense(4)], **_BRIEF), _STEPS, _THREE[1]),
    "rnn-steps": (neural_network.RNNRegressor([Dense(2), Elman(3)], **_BRIEF), _STEPS, _STEPS[:, :, 0]),
    "rbf": (neural_network.RBFNetworkClassifier(5, random_state=0), *_THREE),
    "rbf-regressor": (neural_network.RBFNetworkRegressor(5, bp_iter=3, random_state=0), *_PAIRS),
    "cascade": (neural_network.CascadeCorrelationClassifier(2, random_state=0), *_THREE),
    "cascade-regressor": (neural_network.CascadeCorrelationRegressor(2, random_state=0), *_VALUES),
    "som": (neural_network.SelfOrganizingMap((2, 3), random_state=0), _X, None),
    "art": (neural_network.ART(), _X, None),
    "fuzzy-art": (neural_network.FuzzyART(), _X, None),
    "art1": (neural_network.ART1(), _SIGNALS > 0, None),
    "hopfield": (neural_network.HopfieldNetwork(), _SIGNALS.T > 0, None),
    "arima": (timeseries.ARIMA((1, 1, 1), (0, 0, 1, 4)), np.where(np.arange(45) == 30, np.nan, _RESPONSE), None),
    "auto-arima": (timeseries.AutoARIMA((2, 0, 1)), _RESPONSE, None),
    "arx": (sysid.ARX(2, [1, 2], [0, 1]), *_PLANT),
    "armax": (sysid.ARMAX(), *_PLANT),
    "recursive-armax": (sysid.RecursiveARMAX(nc=1), *_PLANT),
    "volterra": (sysid.Volterra(2, na=1), *_PLANT),
    "hammerstein": (sysid.Hammerstein(1, 1), *_PLANT),
    "wiener": (sysid.Wiener(1, 1, 2), *_PLANT),
    "narx": (sysid.NARX(SVR()), *_PLANT),
    "cascade-svc": (distributed.CascadeSVC(), *_THREE),
    "q-learning": (reinforcement.QLearning(0.9, random_state=0), _CODES, _X[:, 0]),
    "sarsa": (reinforcement.SARSA(0.9, random_state=0), _CODES, _X[:, 0]),
    "bayesian-network": (knowledge.BayesianNetwork(), _X.cumsum(axis=1) > 0, None),
    "neural-expert": (knowledge.NeuralExpertSystem(3), *_ORCHARD),
}


READINGS = (*METHODS, "kneighbors", "transform", "simulate", "recall")


def seeded_clone(model):
    return clone(model).set_params(**{name: 0 for name in model.get_params() if name.endswith("random_state")})


def quietly_fitted(model, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        if hasattr(model, "fit_transitions"):
            return model.fit_transitions(X, y > 0, y, np.roll(X, 7), None, y < 0)
        return model.fit(X) if y is None else model.fit(X, y)


@cache
def fitted(name):
    """The model, and rows that are like those it was fitted on, but that lie on no boundary."""
    model, X, y = CASES[name]
    if X.dtype in (object, bool) or hasattr(model, "fit_transitions"):
        return quietly_fitted(model, X, y), X[:20]
    mixed = X[:20] // 2 + X[1:21] // 3 if X.dtype == np.uint8 else X[:20] * 0.6 + X[1:21] * 0.5
    return quietly_fitted(model, X, y), mixed


def forms(name):
    """The fitted model, and its frozen predictor if it has one."""
    model = fitted(name)[0]
    return {"model": model} | ({"frozen": freeze(model)} if name in FREEZABLE else {})


def _chance_of_first(network, row):
    first, second, *_ = network.values_
    return max(network.query(first, {second: row[1]}).items())[1]


def readings(model):
    """Each way that the model has to answer for some rows, by its name."""
    found = {name: getattr(model, name) for name in READINGS if hasattr(model, name)}
    if getattr(model, "multi_class", None) == "one_vs_one":
        del found["predict_proba"]
    if "simulate" in found:
        found["predict"] = lambda u: model.predict(u, np.asarray(u)[:, 0])
    if hasattr(model, "forecast"):
        found["forecast"] = lambda y: model.forecast(3, return_interval=True)
    if hasattr(model, "query"):
        found["query"] = lambda rows: np.array([_chance_of_first(model, row) for row in np.asarray(rows)])
    if len(getattr(model, "classes_", ())) > 2:
        found.pop("latent_mean_and_variance", None)
    if "GaussianProcessRegressor" in repr(model):
        found["predict with std"] = lambda X: model.predict(X, return_std=True)
    return found


def predictions(model, X):
    """Where a method has two results, they are side by side."""
    found = {name: method(X) for name, method in readings(model).items()}
    return {name: np.column_stack(result) if isinstance(result, tuple) else result for name, result in found.items()}


def assert_same_predictions(found, expected, tolerance=1e-9):
    """The tolerance is for float64."""
    assert found.keys() >= expected.keys()
    for name, values in expected.items():
        assert (found[name].shape, found[name].dtype) == (values.shape, values.dtype), name
        if values.dtype.kind == "f":
            allowed = max(tolerance, 2e-5 * (values.dtype == np.float32))
            np.testing.assert_allclose(found[name], values, rtol=allowed, atol=allowed, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], values, err_msg=name)
