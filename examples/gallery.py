"""Every picture that fastml.plot draws, on one sheet: `python examples/gallery.py gallery.png`."""

import sys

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
from fastml.neural_network import CNNClassifier, Conv2D, MaxPool2D, SelfOrganizingMap
from fastml.svm import SVC, SVCCV, SVR
from fastml.timeseries import ARIMA
from fastml.tree import C45Classifier, DecisionTreeRegressor

figure = Figure((24, 17), layout="constrained")
axes, rng = iter(figure.subplots(5, 4).flat), np.random.default_rng(0)

moons, iris = datasets.make_moons(150, noise=0.2, random_state=0), datasets.load_iris(return_X_y=True, as_frame=True)
petals = iris[0].iloc[:, 2:], iris[1]
plot.svm_margins(SVC(C=10).fit(*moons), *moons, ax=next(axes))
plot.svm_margins(SVC().fit(*petals), *petals, ax=next(axes))
plot.search_map(SVCCV().fit(*moons), ax=next(axes))
plot.tree(C45Classifier().fit(*iris), class_names=["setosa", "versicolor", "virginica"], ax=next(axes))

x = rng.uniform(0, 6, (400, 1))
wave = np.sin(x[:, 0]) + 0.2 * rng.standard_normal(400)
plot.svm_margins(SVR(epsilon=0.3).fit(x[:60], wave[:60]), x[:60], wave[:60], ax=next(axes))
plot.process_band(
    GaussianProcessRegressor(RBF() + WhiteKernel()).fit(x[:20], wave[:20]), x[:20], wave[:20], ax=next(axes)
)
parts = [
    bias_variance_decomposition(
        DecisionTreeRegressor(max_depth=depth),
        x[:99],
        wave[:99],
        x[99:],
        wave[99:],
        true_function=np.sin,
        random_state=0,
    )
    for depth in range(1, 9)
]
plot.bias_variance(range(1, 9), parts, name="depth", ax=next(axes))
scores = rng.normal([0.9, 0.89, 0.86, 0.85, 0.8], 0.02, (15, 5))
plot.critical_difference(friedman_test(pd.DataFrame(scores, columns=list("ABCDE"))), ax=next(axes))

digits = datasets.load_digits()
network = CNNClassifier(
    [Conv2D(12, 3), MaxPool2D(), Conv2D(8, 3)], early_stopping=True, max_iter=300, tol=0.01, random_state=0
)
network.fit(digits.images / 16, digits.target)
plot.loss_curve(network, ax=next(axes))
plot.filters(network, ax=next(axes))
plot.feature_maps(network, digits.images[3] / 16, ax=next(axes))
plot.u_matrix(SelfOrganizingMap((10, 14), topology="hexagonal", random_state=0).fit(iris[0]), ax=next(axes))

diabetes = datasets.load_diabetes(return_X_y=True, as_frame=True)
plot.residuals(line := LinearRegression().fit(*diabetes), *diabetes, ax=next(axes))
plot.leverage(line, *diabetes, ax=next(axes))
plot.loadings(FactorAnalysis(2, rotation="varimax").fit(diabetes[0].drop(columns=["s1", "s4"]) * 21), ax=next(axes))
forest = RandomForestClassifier(40, random_state=0).fit(digits.data[::2], digits.target[::2])
plot.kappa_error(forest, digits.data[1::2], digits.target[1::2], ax=next(axes))

sales = 5 * np.sin(np.arange(96) * np.pi / 6) + rng.normal(0.1, 0.5, 96).cumsum()
series = pd.Series(sales, pd.period_range("2019-01", periods=96, freq="M"), name="sales, in $ or $1,000")
plot.correlogram(series, 24, ax=next(axes))
plot.correlogram(series, 24, partial=True, ax=next(axes))
plot.forecast(ARIMA((0, 1, 1), (0, 1, 1, 12)).fit(series), series, 24, ax=next(axes))
plot.filters(network, 2, ax=next(axes))

if __name__ == "__main__":
    figure.savefig(sys.argv[1] if sys.argv[1:] else "gallery.png", dpi=80)
