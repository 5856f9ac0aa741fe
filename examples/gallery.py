"""Every picture that fastml.plot draws, on one sheet: `python examples/gallery.py gallery.png`.

The manual shows them too, with their docstrings as captions.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn import datasets

from fastml import plot
from fastml.decomposition import FactorAnalysis
from fastml.ensemble import RandomForestClassifier
from fastml.gaussian_process import GaussianProcessRegressor
from fastml.kernels import RBF, WhiteKernel
from fastml.linear_model import LinearRegression
from fastml.model_selection import bias_variance_decomposition, friedman_test
from fastml.neural_network import CNNClassifier, Conv2D, MaxPool2D, MLPClassifier, SelfOrganizingMap
from fastml.svm import SVC, SVCCV, SVR
from fastml.timeseries import ARIMA
from fastml.tree import C45Classifier, DecisionTreeRegressor

rng = np.random.default_rng(0)
moons = datasets.make_moons(150, noise=0.2, random_state=0)
iris = datasets.load_iris(return_X_y=True, as_frame=True)
diabetes = datasets.load_diabetes(return_X_y=True, as_frame=True)
digits = datasets.load_digits()
x = rng.uniform(0, 6, (400, 1))
wave = np.sin(x[:, 0]) + 0.2 * rng.standard_normal(400)
sales = pd.Series(
    5 * np.sin(np.arange(96) * np.pi / 6) + rng.normal(0.1, 0.5, 96).cumsum(),
    pd.period_range("2019-01", periods=96, freq="M"),
    name="sales, in $1,000",
)

PICTURES = []


def picture(draw):
    PICTURES.append(draw)
    return draw


@cache
def network():
    layers = [Conv2D(12, 3), MaxPool2D(), Conv2D(8, 3)]
    return CNNClassifier(layers, early_stopping=True, tol=0.1, random_state=0).fit(digits.images / 16, digits.target)


@picture
def margins(ax):
    """The boundary and margins of an `SVC`."""
    plot.svm_margins(SVC(C=10).fit(*moons), *moons, ax=ax)


@picture
def regions(ax):
    """An `SVC` of three classes."""
    petals = iris[0].iloc[:, 2:], iris[1]
    plot.svm_margins(SVC().fit(*petals), *petals, ax=ax)


@picture
def tube(ax):
    """The tube of an `SVR`."""
    plot.svm_margins(SVR(epsilon=0.3).fit(x[:60], wave[:60]), x[:60], wave[:60], ax=ax)


@picture
def search_map(ax):
    """The accuracy that `SVCCV` finds for each C and gamma."""
    plot.search_map(SVCCV().fit(*moons), ax=ax)


@picture
def loss_curve(ax):
    """An `MLPClassifier` learns digits, until its validation score stops rising."""
    model = MLPClassifier(32, learning_rate_init=0.005, early_stopping=True, random_state=0)
    plot.loss_curve(model.fit(digits.data / 16, digits.target), ax=ax)


@picture
def filters(ax):
    """The first filters that a `CNNClassifier` learns from digits."""
    plot.filters(network(), ax=ax)


@picture
def feature_maps(ax):
    """What each of its first filters makes of a 3."""
    plot.feature_maps(network(), digits.images[3] / 16, ax=ax)


@picture
def u_matrix(ax):
    """A `SelfOrganizingMap` of the irises. The dark ridge parts one species from the other two."""
    plot.u_matrix(SelfOrganizingMap((10, 14), topology="hexagonal", random_state=0).fit(iris[0]), ax=ax)


@picture
def process_band(ax):
    """A Gaussian process's mean, and its interval for a new row."""
    model = GaussianProcessRegressor(RBF() + WhiteKernel()).fit(x[:20], wave[:20])
    plot.process_band(model, x[:20], wave[:20], ax=ax)


@picture
def tree(ax):
    """A `C45Classifier` of the irises."""
    plot.tree(C45Classifier().fit(*iris), class_names=["setosa", "versicolor", "virginica"], ax=ax)


@picture
def kappa_error(ax):
    """Each pair of a forest's trees. The lower left is best: different, and accurate."""
    forest = RandomForestClassifier(40, random_state=0).fit(digits.data[::2], digits.target[::2])
    plot.kappa_error(forest, digits.data[1::2], digits.target[1::2], ax=ax)


@picture
def residuals(ax):
    """The residuals of a `LinearRegression`."""
    plot.residuals(LinearRegression().fit(*diabetes), *diabetes, ax=ax)


@picture
def leverage(ax):
    """The rows that have most influence on it."""
    plot.leverage(LinearRegression().fit(*diabetes), *diabetes, ax=ax)


@picture
def loadings(ax):
    """Two varimax factors of patients' measurements."""
    measurements = diabetes[0].drop(columns=["s1", "s4"])
    plot.loadings(FactorAnalysis(2, rotation="varimax").fit(measurements / measurements.std()), ax=ax)


@picture
def correlogram(ax):
    """The autocorrelations of a monthly series."""
    plot.correlogram(sales, 24, ax=ax)


@picture
def partial_correlogram(ax):
    """The partial autocorrelations of a monthly series."""
    plot.correlogram(sales, 24, partial=True, ax=ax)


@picture
def forecast(ax):
    """A seasonal `ARIMA` forecasts it."""
    plot.forecast(ARIMA((0, 1, 1), (0, 1, 1, 12)).fit(sales), sales, 24, ax=ax)


@picture
def bias_variance(ax):
    """A deeper tree trades bias for variance."""
    data, depths = (x[:99], wave[:99], x[99:], wave[99:]), range(1, 9)
    trees = [DecisionTreeRegressor(max_depth=depth) for depth in depths]
    parts = [bias_variance_decomposition(each, *data, true_function=np.sin, random_state=0) for each in trees]
    plot.bias_variance(depths, parts, name="depth", ax=ax)


@picture
def critical_difference(ax):
    """A bar joins models that `friedman_test` does not tell apart."""
    scores = np.random.default_rng(0).normal([0.9, 0.89, 0.86, 0.85, 0.8], 0.02, (15, 5))
    plot.critical_difference(friedman_test(pd.DataFrame(scores, columns=list("ABCDE"))), ax=ax)


def sheet():
    figure = Figure((24, 17), layout="constrained")
    for number, draw in enumerate(PICTURES, 1):
        draw(figure.add_subplot(5, 4, number))
    return figure


if __name__ == "__main__":
    sheet().savefig(sys.argv[1] if sys.argv[1:] else "gallery.png", dpi=80)
