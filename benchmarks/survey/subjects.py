"""What the survey times: each estimator's parameters, the kind of its data, and its usual number of rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

SMALL_ROWS, FEATURES = 200, 20
# By how a peer's time grows with the rows.
MANY, SOME, FEW = 20_000, 2_000, 400


@dataclass(frozen=True)
class Subject:
    path: str  # below `fastml`
    data: str  # a key of `KINDS`
    rows: int
    params: dict[str, Any] = field(default_factory=dict)
    # Parameters that are estimators themselves, given a function from a path to the contender's class.
    parts: Callable[[Callable[[str], type]], dict[str, Any]] = lambda find: {}

    @property
    def family(self) -> str:
        return self.path.partition(".")[0]

    def sizes(self) -> dict[str, int]:
        return {"small": SMALL_ROWS, "usual": self.rows, "tenfold": 10 * self.rows}


def _classes(rows: int, count: int = 3) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    centres, mixing = 0.6 * rng.standard_normal((count, FEATURES)), 0.2 * rng.standard_normal((FEATURES, FEATURES))
    y = np.arange(rows) % count
    X = centres[y] + rng.standard_normal((rows, FEATURES)) @ (np.eye(FEATURES) + mixing)
    return X / X.std(axis=0), y


def _values(rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = _classes(rows)[0]
    return X, X[:, :5].sum(axis=1) / 3 + np.sin(X[:, 5]) + 0.3 * np.random.default_rng(1).standard_normal(rows)


def _signal(rows: int) -> tuple[np.ndarray, np.ndarray]:
    u, noise = np.random.default_rng(0).standard_normal((2, rows))
    return u[:, None], np.convolve(np.roll(u, 1) + 0.1 * noise, 0.6 ** np.arange(30))[:rows]


def _changed(make: Callable[[int], Any], X: Callable = lambda X: X, y: Callable = lambda y: y) -> Callable[[int], Any]:
    return lambda rows: (X((made := make(rows))[0]), y(made[1]))


KINDS = {
    "classes": _classes,
    "binary": lambda rows: _classes(rows, 2),
    "values": _values,
    "counts": _changed(_classes, lambda X: (X + 1).clip(0).round()),
    "bits": _changed(_classes, lambda X: 1.0 * (X > 0), lambda y: None),
    "rows": _changed(_classes, y=lambda y: None),
    "few labels": _changed(_classes, y=lambda y: np.where(np.arange(len(y)) % 10, -1, y)),
    "few values": _changed(_values, y=lambda y: np.where(np.arange(len(y)) % 10, np.nan, y)),
    "images": _changed(_classes, lambda X: X.reshape(-1, 5, 4, 1)),
    "image values": _changed(_values, lambda X: X.reshape(-1, 5, 4, 1)),
    "plant": _signal,
    "series": lambda rows: (_signal(rows)[1], None),
}

_SEEDED = {"random_state": 0}
_BRIEF = _SEEDED | {"max_iter": 5}
_TEN = _SEEDED | {"n_estimators": 10}


def _each(family: str, names: str, data: str, rows: int, parts: Any = Subject.parts, **params: Any) -> list[Subject]:
    """A name that ends in * stands for a classifier and a regressor."""
    subjects = []
    for name in names.split():
        twins = {"Classifier": data, "Regressor": "image values" if data == "images" else "values"}
        for ending, kind in twins.items() if name.endswith("*") else [("", data)]:
            subjects.append(Subject(f"{family}.{name.rstrip('*')}{ending}", kind, rows, params, parts))
    return subjects


def _around(path: str, name: str = "estimator") -> Any:
    return lambda find: {name: find(path)(max_depth=6)}


_CLASSIFYING, _REGRESSING = _around("tree.DecisionTreeClassifier"), _around("tree.DecisionTreeRegressor")

ESTIMATORS = [
    *_each("svm", "SVC NuSVC", "classes", SOME // 2),
    *_each("svm", "SVR NuSVR", "values", SOME // 2),
    *_each("svm", "OneClassSVM", "rows", SOME // 2),
    *_each("svm", "SVCCV", "classes", FEW),
    *_each("svm", "SVRCV", "values", FEW // 2),
    *_each("svm", "LinearSVC", "classes", MANY // 2, **_SEEDED),
    *_each("svm", "LinearSVR", "values", SOME, **_SEEDED),
    *_each("neural_network", "MLP*", "classes", SOME * 2, **_BRIEF),
    *_each("neural_network", "CNN*", "images", SOME, **_BRIEF),
    *_each("neural_network", "RNN*", "classes", SOME, **_BRIEF),
    *_each("neural_network", "RBFNetwork* CascadeCorrelation*", "classes", SOME // 2, **_SEEDED),
    *_each("neural_network", "SelfOrganizingMap ART FuzzyART", "rows", SOME // 2),
    *_each("neural_network", "ART1", "bits", SOME // 2),
    *_each("neural_network", "HopfieldNetwork", "bits", SOME // 2, rule="hebb"),
    *_each("gaussian_process", "GaussianProcess* SparseGaussianProcessRegressor", "binary", FEW // 2),
    *_each("tree", "DecisionTree*", "classes", SOME * 2, **_SEEDED),
    *_each("tree", "ID3Classifier C45Classifier ObliqueTreeClassifier", "classes", SOME),
    *_each("ensemble", "RandomForest* ExtraTrees* AdaBoost*", "classes", SOME, **_TEN),
    *_each("ensemble", "OutOfBagClassifier FlippedLabels", "classes", SOME, _CLASSIFYING),
    *_each("ensemble", "OutOfBagRegressor SmearedOutputs", "values", SOME, _REGRESSING),
    *_each("ensemble", "RandomParameters", "classes", SOME, _CLASSIFYING, distributions={"max_depth": [2, 4]}),
    *_each(
        "ensemble",
        "MajorityVoteClassifier",
        "classes",
        SOME,
        lambda find: {"estimators": [*_CLASSIFYING(find).items()]},
    ),
    *_each("ensemble", "MultiResponseLinearClassifier", "classes", MANY),
    *_each("ensemble", "WeightedAverageRegressor", "values", MANY),
    *_each("ensemble", "NegativeCorrelationRegressor", "values", SOME, **_BRIEF),
    *_each("linear_model", "LinearRegression Ridge RidgeCV GeneralizedLinearModel", "values", MANY),
    *_each("linear_model", "Lasso ElasticNet", "values", MANY, alpha=0.01),
    *_each("linear_model", "LassoCV ElasticNetCV", "values", MANY // 4),
    *_each("linear_model", "PolynomialRegression", "values", SOME, degree=2),
    *_each("linear_model", "LogisticRegression Perceptron Adaline", "classes", MANY),
    *_each("linear_model", "LeastSquaresProbabilisticClassifier", "classes", SOME),
    *_each("discriminant_analysis", "LinearDiscriminantAnalysis", "classes", MANY),
    *_each("discriminant_analysis", "KernelDiscriminantAnalysis", "classes", FEW),
    *_each("naive_bayes", "GaussianNB BernoulliNB", "classes", MANY),
    *_each("naive_bayes", "MultinomialNB CategoricalNB", "counts", MANY),
    *_each("neighbors", "KNeighbors*", "classes", SOME),
    *_each("neighbors", "NearestNeighbors", "rows", SOME),
    *_each("neighbors", "KernelDensity", "rows", FEW),
    *_each("neighbors", "LocalOutlierFactor", "rows", SOME, novelty=True),
    *_each("cluster", "KMeans", "rows", MANY, **_SEEDED),
    *_each("cluster", "AgglomerativeClustering", "rows", SOME // 2),
    *_each("mixture", "GaussianMixture", "rows", MANY // 4, n_components=3, **_SEEDED),
    *_each("decomposition", "PCA TruncatedSVD", "rows", MANY, n_components=3),
    *_each("decomposition", "FactorAnalysis", "rows", SOME, n_components=3),
    *_each("decomposition", "KernelPCA", "rows", FEW, n_components=3, kernel="rbf"),
    *_each("decomposition", "ConfirmatoryFactorAnalysis", "rows", MANY, factors={"all": [*range(FEATURES)]}),
    *_each("semi_supervised", "LabelPropagation LabelSpreading", "few labels", FEW, gamma=0.2),
    *_each("semi_supervised", "LaplacianSVC", "few labels", FEW),
    *_each("semi_supervised", "LaplacianRidge", "few values", FEW),
    *_each("timeseries", "ARIMA AutoARIMA", "series", SOME),
    *_each("sysid", "ARX ARMAX RecursiveARMAX Volterra Hammerstein Wiener", "plant", MANY),
    *_each("sysid", "NARX", "plant", SOME, _around("tree.DecisionTreeRegressor", "regressor")),
    *_each("knowledge", "BayesianNetwork", "bits", SOME),
    *_each("knowledge", "NeuralExpertSystem", "counts", SOME),
    *_each("distributed", "CascadeSVC", "classes", SOME // 2),
]
