"""The one list of workloads. Parameters that are not named keep their defaults."""

from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from sklearn.gaussian_process.kernels import RBF, Kernel, Matern, WhiteKernel
from sklearn.model_selection import StratifiedKFold

from .dynamic_workloads import DYNAMIC
from .layers import BatchNorm, Conv2D, Dense, Layer, MaxPool2D, ReLU
from .neuron_workloads import NEURONS
from .quality import LIKELIHOOD
from .unsupervised_workloads import UNSUPERVISED
from .workload import GP_REGRESSOR, Workload

C10 = {"C": 10}
CUBIC = {"kernel": "poly", "degree": 3, "coef0": 1.0}
ROW_SCALED = "predict-row-scaled"
SEEDED = {"random_state": 0}
# The splitter doesn't shuffle, so every contender searches on the same folds.
SEARCH = {"Cs": (0.1, 1, 10, 100), "gammas": (0.003, 0.01, 0.03, 0.1), "cv": StratifiedKFold(5)}

MLP_CLASSIFIER = "neural_network.MLPClassifier"
MLP_REGRESSOR = "neural_network.MLPRegressor"
CNN_CLASSIFIER = "neural_network.CNNClassifier"
GP_CLASSIFIER = "gaussian_process.GaussianProcessClassifier"
CART_CLASSIFIER, CART_REGRESSOR = "tree.DecisionTreeClassifier", "tree.DecisionTreeRegressor"
FOREST_CLASSIFIER, FOREST_REGRESSOR = "ensemble.RandomForestClassifier", "ensemble.RandomForestRegressor"
BOOST_CLASSIFIER, BOOST_REGRESSOR = "ensemble.AdaBoostClassifier", "ensemble.AdaBoostRegressor"


def _training(batch_size: int, epochs: int) -> dict[str, Any]:
    """Return the parameters for Adam, no penalty, and a stopping rule too patient to skip an epoch."""
    length = {"batch_size": batch_size, "max_iter": epochs, "n_iter_no_change": epochs}
    return length | {"learning_rate_init": 1e-3, "alpha": 0.0} | SEEDED


def mlp(hidden: tuple[int, ...], batch_size: int, epochs: int) -> dict[str, Any]:
    return {"hidden_layer_sizes": hidden} | _training(batch_size, epochs)


def cnn(*hidden: Layer, epochs: int = 1) -> dict[str, Any]:
    """Return the parameters for these layers, with a ReLU after each `Conv2D` and `Dense`, or after its `BatchNorm`."""
    layers: list[Layer] = []
    for layer, following in zip(hidden, (*hidden[1:], None), strict=True):
        is_rectified = not isinstance(layer, MaxPool2D) and not isinstance(following, BatchNorm)
        layers += [layer, ReLU()] if is_rectified else [layer]
    return {"layers": tuple(layers)} | _training(batch_size=64, epochs=epochs)


def _same(filters: int, stride: int = 1) -> Conv2D:
    return Conv2D(filters, 3, stride, padding=1)


def _noisy(shape: Kernel) -> dict[str, Any]:
    return {"kernel": 1.0 * shape + WhiteKernel(0.1)}


SMALL_MLP = mlp((100,), batch_size=200, epochs=30)
WIDE_MLP = mlp((256, 128), batch_size=128, epochs=3)
QUICK_MLP = mlp((64, 32), batch_size=64, epochs=10)

POOL, NORM = MaxPool2D(2), BatchNorm()
LENET = cnn(Conv2D(6, 5, padding=2), POOL, Conv2D(16, 5), POOL, Dense(120), Dense(84))
TWO_CONV = cnn(_same(32), POOL, _same(64), POOL, Dense(128))
VGG = cnn(_same(32), _same(32), POOL, _same(64), _same(64), POOL, Dense(256))
NORMALISED_CNN = cnn(_same(32), NORM, _same(64, stride=2), NORM, POOL, _same(64), NORM, POOL, Dense(64))
MIXED_CNN = cnn(Conv2D(24, 5, padding=2), POOL, Conv2D(48, 3), _same(48), POOL, Conv2D(80, 1), _same(96), Dense(100))
QUICK_CNN = cnn(_same(16), POOL, _same(32), POOL, Dense(64), epochs=10)

# A length scale for each of california's 8 features, or friedman's 10.
RBF_8, RBF_10, MATERN_10 = _noisy(RBF([1.0] * 8)), _noisy(RBF([1.0] * 10)), _noisy(Matern([1.0] * 10, nu=2.5))
FIXED_8, FIXED_10 = RBF_8 | {"optimizer": None}, RBF_10 | {"optimizer": None}
SCALED_RBF = {"kernel": 1.0 * RBF()}

# Each is fitted, and some are then walked: by all the held-out rows, and by one.
TREES = (
    Workload("tree/cart-bio", "bio", 50_000, CART_CLASSIFIER, SEEDED),
    Workload("tree/forest-letter", "letter", 16_000, FOREST_CLASSIFIER, SEEDED),
    Workload("tree/forest-california", "california", 16_640, FOREST_REGRESSOR, SEEDED, metric="r2"),
    Workload("tree/forest-bio", "bio", 30_000, FOREST_CLASSIFIER, SEEDED),
    Workload("boost/stumps-adult", "adult", 27_000, BOOST_CLASSIFIER, SEEDED),
    Workload("boost/trees-california", "california", 16_640, BOOST_REGRESSOR, SEEDED, metric="r2"),
)
WALKS = [
    replace(each, name=f"{group}/{each.name.partition('/')[2]}", task=task)
    for group, task in (("walk", "predict"), ("walk-one", "predict-row"))
    for each in TREES
]

LOGISTIC, LASSO, PATIENT = "linear_model.LogisticRegression", "linear_model.Lasso", {"max_iter": 1000}
KNN_CLASSIFIER, KNN_REGRESSOR = "neighbors.KNeighborsClassifier", "neighbors.KNeighborsRegressor"

# Each is fitted on 500 rows and on 500,000, and predicts one row.
BASELINES = (
    Workload("least-squares", "plane", 500, "linear_model.LinearRegression", metric="r2"),
    Workload("ridge", "plane", 500, "linear_model.Ridge", metric="r2"),
    Workload("ridge-search", "plane", 500, "linear_model.RidgeCV", metric="r2"),
    Workload("elastic-net", "plane", 500, "linear_model.ElasticNet", {"alpha": 0.01}, metric="r2"),
    Workload("lasso-search", "plane", 500, "linear_model.LassoCV", metric="r2"),
    Workload("logistic", "overlapping", 500, LOGISTIC),
    Workload("perceptron", "separated", 500, "linear_model.Perceptron"),
    Workload("lda", "overlapping", 500, "discriminant_analysis.LinearDiscriminantAnalysis"),
    Workload("gaussian-nb", "overlapping", 500, "naive_bayes.GaussianNB"),
    Workload("multinomial-nb", "counts", 500, "naive_bayes.MultinomialNB"),
    Workload("bernoulli-nb", "counts", 500, "naive_bayes.BernoulliNB"),
    Workload("categorical-nb", "counts", 500, "naive_bayes.CategoricalNB", {"min_categories": 20}),
)
SIZED_BASELINES = [
    replace(each, name=f"{group}/{each.name}", n_train=rows, task=task)
    for group, rows, task in (("small", 500, "fit"), ("large", 500_000, "fit"), ("baseline-row", 500, "predict-row"))
    for each in BASELINES
]

WORKLOADS = (
    Workload("svm/fit-letter", "letter", 16_000, "svm.SVC", C10),
    Workload("svm/fit-adult", "adult", 27_000, "svm.SVC"),
    Workload("svm/fit-fashion", "fashion", 10_000, "svm.SVC", C10),
    Workload("svm/fit-california", "california", 16_640, "svm.SVR", C10, metric="r2"),
    Workload("svm/fit-small", "adult", 500, "svm.SVC"),
    Workload("svm/fit-few-support", "separated", 100_000, "svm.SVC"),
    Workload("svm/fit-bio", "bio", 30_000, "svm.SVC"),
    Workload("svm/fit-nu-adult", "adult", 10_000, "svm.NuSVC", {"nu": 0.4}),
    Workload("svm/fit-one-class-bio", "bio", 15_000, "svm.OneClassSVM", {"nu": 0.1}, metric="coverage"),
    Workload("svm/fit-poly-adult", "adult", 10_000, "svm.SVC", CUBIC),
    Workload("svm/fit-text", "text", 4000, "svm.SVC"),
    Workload("svm/predict-letter", "letter", 16_000, "svm.SVC", C10, task="predict"),
    Workload("svm/predict-adult", "adult", 10_000, "svm.SVC", task="predict"),
    Workload("svm/predict-fashion", "fashion", 5000, "svm.SVC", C10, task="predict"),
    Workload("svm/predict-california", "california", 10_000, "svm.SVR", C10, task="predict", metric="r2"),
    Workload("svm/search-adult", "adult", 4000, "svm.SVCCV", SEARCH),
    # Networks: the same layers, batches and epochs for everybody.
    Workload("mlp/small-letter", "letter", 16_000, MLP_CLASSIFIER, SMALL_MLP),
    Workload("mlp/batch32-bio", "bio", 60_000, MLP_CLASSIFIER, mlp((64, 64), batch_size=32, epochs=2)),
    Workload("mlp/wide-fashion", "fashion", 30_000, MLP_CLASSIFIER, WIDE_MLP),
    Workload("mlp/regress-california", "california", 16_640, MLP_REGRESSOR, SMALL_MLP, metric="r2"),
    Workload("mlp/deep-adult", "adult", 27_000, MLP_CLASSIFIER, mlp((128, 128, 128), batch_size=64, epochs=3)),
    Workload("mlp/widest-fashion", "fashion", 20_000, MLP_CLASSIFIER, mlp((1024, 1024), batch_size=256, epochs=1)),
    Workload("mlp/sparse-text", "text", 4000, MLP_CLASSIFIER, mlp((64,), batch_size=200, epochs=4)),
    Workload("mlp/predict-letter", "letter", 16_000, MLP_CLASSIFIER, SMALL_MLP, task="predict"),
    Workload("mlp/predict-fashion", "fashion", 30_000, MLP_CLASSIFIER, WIDE_MLP, task="predict"),
    Workload("cnn/lenet-fashion", "fashion-images", 30_000, CNN_CLASSIFIER, LENET),
    Workload("cnn/two-conv-fashion", "fashion-images", 15_000, CNN_CLASSIFIER, TWO_CONV),
    Workload("cnn/vgg-fashion", "fashion-images", 8000, CNN_CLASSIFIER, VGG),
    Workload("cnn/colour-batchnorm", "stripes", 4000, CNN_CLASSIFIER, NORMALISED_CNN),
    Workload("cnn/colour-mixed", "stripes", 4000, CNN_CLASSIFIER, MIXED_CNN),
    # Prediction takes as long however well a network was trained, so these train briefly.
    Workload("image/predict-lenet", "fashion-images", 2000, CNN_CLASSIFIER, LENET, task="predict"),
    Workload("image/predict-two-conv", "fashion-images", 2000, CNN_CLASSIFIER, TWO_CONV, task="predict"),
    Workload("image/predict-vgg", "fashion-images", 2000, CNN_CLASSIFIER, VGG, task="predict"),
    Workload("image/predict-batchnorm", "stripes", 2000, CNN_CLASSIFIER, NORMALISED_CNN, task="predict"),
    Workload("image/predict-mixed", "stripes", 2000, CNN_CLASSIFIER, MIXED_CNN, task="predict"),
    Workload("image/one-lenet", "fashion-images", 2000, CNN_CLASSIFIER, LENET, task="predict-row"),
    Workload("image/one-two-conv", "fashion-images", 2000, CNN_CLASSIFIER, TWO_CONV, task="predict-row"),
    Workload("image/one-vgg", "fashion-images", 2000, CNN_CLASSIFIER, VGG, task="predict-row"),
    Workload("image/one-batchnorm", "stripes", 2000, CNN_CLASSIFIER, NORMALISED_CNN, task="predict-row"),
    Workload("image/one-mixed", "stripes", 2000, CNN_CLASSIFIER, MIXED_CNN, task="predict-row"),
    # One row at a time, as a service predicts.
    Workload("row/svc-adult", "adult", 4000, "svm.SVC", task="predict-row"),
    Workload("row/svc-letter", "letter", 4000, "svm.SVC", C10, task="predict-row"),
    Workload("row/svr-california", "california", 4000, "svm.SVR", C10, task="predict-row", metric="r2"),
    Workload("row/mlp-letter", "letter", 16_000, MLP_CLASSIFIER, SMALL_MLP, task="predict-row"),
    Workload("row/mlp-fashion", "fashion", 30_000, MLP_CLASSIFIER, WIDE_MLP, task="predict-row"),
    # Linear models, on wide sparse text and on narrow dense tables.
    Workload("linear/svc-text", "text", 100_000, "svm.LinearSVC", SEEDED),
    Workload("linear/svc-text-topics", "text-topics", 20_000, "svm.LinearSVC", SEEDED),
    Workload("linear/svc-adult", "adult", 27_000, "svm.LinearSVC", SEEDED),
    Workload("linear/svc-bio", "bio", 141_751, "svm.LinearSVC", SEEDED),
    Workload("linear/svr-text", "text-ratings", 100_000, "svm.LinearSVR", SEEDED, metric="r2"),
    Workload("linear/svr-california", "california", 16_640, "svm.LinearSVR", SEEDED, metric="r2"),
    # Gaussian processes: everybody starts from the same hyperparameters.
    Workload("gp/gradient-500", "california", 500, GP_REGRESSOR, FIXED_8, task="gradient", metric=LIKELIHOOD),
    Workload("gp/gradient-4000", "california", 4000, GP_REGRESSOR, FIXED_8, task="gradient", metric=LIKELIHOOD),
    Workload("gp/fit-california", "california", 1500, GP_REGRESSOR, RBF_8, metric=LIKELIHOOD),
    Workload("gp/fit-small", "friedman", 150, GP_REGRESSOR, RBF_10, metric=LIKELIHOOD),
    Workload("gp/fit-matern", "friedman", 800, GP_REGRESSOR, MATERN_10, metric=LIKELIHOOD),
    Workload("gp/fit-labels", "clusters", 1100, GP_REGRESSOR, _noisy(RBF([1.0] * 6)), metric=LIKELIHOOD),
    Workload("gp/fit-letter", "letter", 600, GP_REGRESSOR, _noisy(Matern([1.0] * 16, nu=2.5)), metric=LIKELIHOOD),
    Workload("gp/predict-std-500", "california", 500, GP_REGRESSOR, FIXED_8, task="predict-std", metric="r2"),
    Workload("gp/predict-std-2000", "california", 2000, GP_REGRESSOR, FIXED_8, task="predict-std", metric="r2"),
    Workload("gp/one-300", "california", 300, GP_REGRESSOR, FIXED_8, task="predict-row-std", metric="r2"),
    Workload("gp/one-1500", "california", 1500, GP_REGRESSOR, FIXED_8, task="predict-row-std", metric="r2"),
    Workload("gp/update-loop", "california", 300, GP_REGRESSOR, FIXED_8, task="update-loop", metric="r2"),
    Workload("gp/classify-fixed", "clusters", 2000, GP_CLASSIFIER),
    Workload("gp/classify-fit", "clusters", 600, GP_CLASSIFIER, SCALED_RBF, metric=LIKELIHOOD),
    Workload("gp/classify-multi", "clusters-four", 500, GP_CLASSIFIER, SCALED_RBF, metric=LIKELIHOOD),
    Workload("gp/classify-predict", "clusters", 2000, GP_CLASSIFIER, task="predict-probabilities"),
    *TREES,
    Workload("tree/cart-letter", "letter", 16_000, CART_CLASSIFIER, SEEDED),
    Workload("tree/cart-california", "california", 16_640, CART_REGRESSOR, SEEDED, metric="r2"),
    Workload("tree/forest-adult", "adult", 27_000, FOREST_CLASSIFIER, SEEDED),
    Workload("tree/forest-fashion", "fashion", 10_000, FOREST_CLASSIFIER, SEEDED),
    Workload("tree/forest-small", "overlapping", 500, FOREST_CLASSIFIER, SEEDED),
    Workload("tree/forest-text", "text", 2000, FOREST_CLASSIFIER, SEEDED),
    Workload("tree/extra-letter", "letter", 16_000, "ensemble.ExtraTreesClassifier", SEEDED),
    Workload("boost/stumps-bio", "bio", 20_000, BOOST_CLASSIFIER, SEEDED),
    *WALKS,
    Workload("classic/logistic-bio", "bio", 141_751, LOGISTIC, PATIENT),
    Workload("classic/logistic-letter", "letter", 16_000, LOGISTIC, PATIENT),
    Workload("classic/logistic-adult", "adult", 27_000, LOGISTIC, PATIENT),
    Workload("classic/logistic-fashion", "fashion", 5000, LOGISTIC, PATIENT),
    Workload("classic/logistic-text", "text", 100_000, LOGISTIC, PATIENT),
    Workload("classic/lasso-california", "california", 16_640, LASSO, {"alpha": 0.01}, metric="r2"),
    Workload("classic/lasso-bio", "bio", 141_751, LASSO, {"alpha": 0.001}, metric="r2"),
    Workload("classic/lasso-wide", "wide-plane", 1000, LASSO, {"alpha": 0.01}, metric="r2"),
    Workload("classic/lasso-text", "text-ratings", 20_000, LASSO, {"alpha": 1e-4}, metric="r2"),
    Workload("classic/knn-letter", "letter", 16_000, KNN_CLASSIFIER, task="predict"),
    Workload("classic/knn-fashion", "fashion", 10_000, KNN_CLASSIFIER, task="predict"),
    Workload("classic/knn-california", "california", 16_640, KNN_REGRESSOR, task="fit-predict", metric="r2"),
    Workload("classic/knn-text", "text", 10_000, KNN_CLASSIFIER, task="predict"),
    *SIZED_BASELINES,
    Workload("small/knn", "clusters", 500, KNN_CLASSIFIER, task="fit-predict"),
    Workload("large/knn", "clusters", 500_000, KNN_CLASSIFIER, task="fit-predict"),
    Workload("baseline-row/knn", "letter", 16_000, KNN_CLASSIFIER, task="predict-row"),
    *UNSUPERVISED,
    *DYNAMIC,
    *NEURONS,
    # One row through a scaler and a model, and then a batch.
    Workload("frozen/mlp-letter", "letter", 16_000, MLP_CLASSIFIER, SMALL_MLP, task=ROW_SCALED),
    Workload("frozen/mlp-fashion", "fashion", 10_000, MLP_CLASSIFIER, WIDE_MLP, task=ROW_SCALED),
    Workload("frozen/svc-adult", "adult", 4000, "svm.SVC", task=ROW_SCALED),
    Workload("frozen/svc-letter", "letter", 4000, "svm.SVC", C10, task=ROW_SCALED),
    Workload("frozen/svr-california", "california", 4000, "svm.SVR", C10, task=ROW_SCALED, metric="r2"),
    Workload("frozen/linear-bio", "bio", 20_000, "svm.LinearSVC", SEEDED, task=ROW_SCALED),
    Workload("frozen/gp-california", "california", 500, GP_REGRESSOR, FIXED_8, task=ROW_SCALED, metric="r2"),
    Workload("frozen/cnn-lenet", "fashion-images", 2000, CNN_CLASSIFIER, LENET, task=ROW_SCALED),
    Workload("frozen-batch/mlp-letter", "letter", 16_000, MLP_CLASSIFIER, SMALL_MLP, task="predict-scaled"),
    Workload("frozen-batch/svc-letter", "letter", 4000, "svm.SVC", C10, task="predict-scaled"),
    Workload("frozen-batch/linear-bio", "bio", 20_000, "svm.LinearSVC", SEEDED, task="predict-scaled"),
    # What `make bench` runs: no download, no peer, and a few minutes in all.
    Workload("quick/fit-binary", "overlapping", 5000, "svm.SVC"),
    Workload("quick/fit-digits", "digits", None, "svm.SVC", C10),
    Workload("quick/fit-regression", "friedman", 4000, "svm.SVR", metric="r2"),
    Workload("quick/fit-few-support", "separated", 50_000, "svm.SVC"),
    Workload("quick/fit-text", "text", 1000, "svm.SVC"),
    Workload("quick/predict", "overlapping", 2000, "svm.SVC", task="predict"),
    Workload("quick/row", "overlapping", 2000, "svm.SVC", task="predict-row"),
    Workload("quick/search", "overlapping", 500, "svm.SVCCV", SEARCH),
    Workload("quick/linear-text", "text", 10_000, "svm.LinearSVC", SEEDED),
    Workload("quick/mlp-fit", "overlapping", 10_000, MLP_CLASSIFIER, QUICK_MLP),
    Workload("quick/mlp-row", "overlapping", 10_000, MLP_CLASSIFIER, QUICK_MLP, task="predict-row"),
    Workload("quick/frozen-row", "overlapping", 10_000, MLP_CLASSIFIER, QUICK_MLP, task=ROW_SCALED),
    Workload("quick/cnn-fit", "digit-images", None, CNN_CLASSIFIER, QUICK_CNN),
    Workload("quick/forest-fit", "overlapping", 5000, FOREST_CLASSIFIER, SEEDED),
    Workload("quick/forest-row", "overlapping", 5000, FOREST_CLASSIFIER, SEEDED, task="predict-row"),
    Workload("quick/logistic", "overlapping", 50_000, LOGISTIC),
    Workload("quick/knn", "overlapping", 10_000, KNN_CLASSIFIER, task="predict"),
    Workload("quick/gp-fit", "friedman", 300, GP_REGRESSOR, RBF_10, metric="r2"),
    Workload("quick/gp-row", "friedman", 300, GP_REGRESSOR, FIXED_10, task="predict-row-std", metric="r2"),
)

BY_NAME = {workload.name: workload for workload in WORKLOADS}


def select(patterns: list[str]) -> list[Workload]:
    """Return the workloads whose names contain any of the patterns, which may hold shell wildcards."""
    chosen: set[str] = set()
    for pattern in patterns:
        names = {name for name in BY_NAME if fnmatchcase(name, f"*{pattern}*")}
        if not names:
            raise ValueError(f"No workload matches {pattern!r}. The workloads are {', '.join(BY_NAME)}.")
        chosen |= names
    return [workload for workload in WORKLOADS if workload.name in chosen]
