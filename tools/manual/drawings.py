"""Pictures for the families that fastml.plot has none for. A docstring is its picture's caption."""

import numpy as np
from scipy.signal import lfilter
from sklearn.datasets import make_blobs, make_moons

from examples.gallery import moons
from fastml.cluster import KMeans
from fastml.discriminant_analysis import KernelDiscriminantAnalysis, LinearDiscriminantAnalysis
from fastml.kernels import RBF, Laplacian, Matern, Periodic, gram
from fastml.knowledge import BayesianNetwork
from fastml.mixture import GaussianMixture
from fastml.neighbors import KNeighborsClassifier, LocalOutlierFactor
from fastml.neural_network import LSTM, RNNRegressor
from fastml.reinforcement import value_iteration
from fastml.semi_supervised import LaplacianSVC
from fastml.sysid import ARMAX

_STREAKS = make_blobs(450, centers=[[0, 0], [0, 3], [1, 6]], cluster_std=0.6, random_state=0)[0]
_STREAKS = _STREAKS @ [[4, 1.5], [0, 0.7]]


def _regions(ax, model, X, y):
    across, up = np.meshgrid(*np.linspace(X.min(axis=0) - 0.3, X.max(axis=0) + 0.3, 200).T)
    classes = model.fit(X, y).predict(np.column_stack([across.ravel(), up.ravel()]))
    ax.contourf(across, up, classes.reshape(across.shape), [-0.5, 0.5, 1.5], colors=["C0", "C1"], alpha=0.15)
    ax.scatter(*X.T, c=[f"C{label}" if label >= 0 else "grey" for label in y], s=np.where(y >= 0, 24, 3))


def _groups(ax, model):
    ax.scatter(*_STREAKS.T, c=[f"C{label}" for label in model.fit_predict(_STREAKS)], s=8)


def kernel_shapes(ax):
    """Four kernels, between 0 and x."""
    x = np.linspace(-5, 5, 401)[:, None]
    for kernel in RBF(), Matern(nu=1.5), Laplacian(), Periodic(periodicity=4):
        ax.plot(x, gram(kernel, x, [[0.0]]), label=type(kernel).__name__)
    ax.set(xlabel="x", ylabel="k(0, x)")
    ax.legend(loc="center left")


def echo(ax):
    """An `LSTM` has learnt to repeat its input three steps later."""
    X = np.random.default_rng(0).standard_normal((500, 30, 1))
    y = np.pad(X[:, :-3, 0], [(0, 0), (3, 0)])
    model = RNNRegressor([LSTM(16)], learning_rate_init=0.02, tol=0.01, random_state=0).fit(X[1:], y[1:])
    ax.plot(X[0], color="silver", label="input")
    ax.plot(y[0], "o", color="black", markersize=4, label="target")
    ax.plot(model.predict(X[:1])[0], label="prediction")
    ax.set_xlabel("step")
    ax.legend()


def linear_discriminant(ax):
    """`LinearDiscriminantAnalysis` draws a line."""
    _regions(ax, LinearDiscriminantAnalysis(), *moons)


def kernel_discriminant(ax):
    """`KernelDiscriminantAnalysis` follows the classes."""
    _regions(ax, KernelDiscriminantAnalysis(), *moons)


def one_neighbour(ax):
    """One neighbour follows every row."""
    _regions(ax, KNeighborsClassifier(1), *moons)


def many_neighbours(ax):
    """Fifteen outvote the strays."""
    _regions(ax, KNeighborsClassifier(15), *moons)


def k_means(ax):
    """`KMeans` looks for round clusters."""
    _groups(ax, KMeans(3, random_state=0))


def mixture(ax):
    """`GaussianMixture` learns their shapes."""
    _groups(ax, GaussianMixture(3, n_init=10, init_params="random_from_data", random_state=0))


def outlier_factors(ax):
    """Each ring grows with its row's `LocalOutlierFactor`, which allows for the density around it."""
    X = make_blobs(200, centers=[[0, 0], [5, 2]], cluster_std=[0.2, 1], random_state=0)[0]
    X = np.vstack([X, [[1.2, 0.6], [0, 4], [8.5, -1]]])
    factors = -LocalOutlierFactor().fit(X).negative_outlier_factor_
    ax.scatter(*X.T, s=4, color="black")
    ax.scatter(*X.T, s=100 * (factors - 1).clip(0), facecolors="none", edgecolors="C3")


def two_labels(ax):
    """`LaplacianSVC` parts two moons from one label on each."""
    X, truth = make_moons(400, noise=0.08, random_state=0)
    y = np.full(400, -1)
    y[truth.argmin()], y[truth.argmax()] = 0, 1
    _regions(ax, LaplacianSVC(), X, y)


def free_run(ax):
    """An `ARMAX` model runs freely on input that it has not seen."""
    rng = np.random.default_rng(0)
    u = rng.choice([-1.0, 1.0], 100).repeat(10)
    y = lfilter([0, 1, 0.5], [1, -1.2, 0.5], u) + lfilter([1, 0.6], [1, -1.2, 0.5], rng.normal(0, 0.15, 1000))
    ax.step(range(120), u[880:], color="silver", where="post", label="input")
    ax.plot(y[880:], ".", color="black", label="output")
    ax.plot(ARMAX(2, 2, 1).fit(u[:880], y[:880]).simulate(u[880:], y[880:882]), label="free run")
    ax.set_xlabel("sample")
    ax.legend()


def maze(ax):
    """The values and the policy that `value_iteration` finds in a maze, where each step costs 1."""
    plan = np.array([list(row) for row in ("...#......", ".#.#.####.", ".#...#....", ".#####.###", ".....#...*")])
    states = np.arange(plan.size).reshape(plan.shape)
    bordered = np.pad(np.where(plan == "#", -1, states), 1, constant_values=-1)
    reached = np.array([bordered[:-2, 1:-1], bordered[2:, 1:-1], bordered[1:-1, :-2], bordered[1:-1, 2:]])
    reached = np.where((reached < 0) | (plan == "*"), states, reached).reshape(4, -1)
    best = value_iteration(np.eye(plan.size)[reached], np.tile(-1.0 * (plan != "*").reshape(-1, 1), 4), discount=0.99)
    values = np.where(plan == "#", np.nan, best.values[states])
    ax.figure.colorbar(ax.imshow(values, cmap="summer"), ax=ax, label="value", shrink=0.8)
    for row, column in np.argwhere(plan != "#"):
        mark = "★" if plan[row, column] == "*" else "↑↓←→"[best.policy[states[row, column]]]
        ax.text(column, row, mark, ha="center", va="center", fontsize="x-large")
    ax.set(xticks=[], yticks=[], facecolor="dimgrey")


def explaining_away(ax):
    """A wet lawn makes rain likelier, until the sprinkler explains it."""
    wet = {("yes", "on"): 0.99, ("yes", "off"): 0.8, ("no", "on"): 0.9, ("no", "off"): 0.0}
    tables = {
        "rain": {"yes": 0.2, "no": 0.8},
        "sprinkler": {"on": 0.4, "off": 0.6},
        "lawn": {causes: {"wet": chance, "dry": 1 - chance} for causes, chance in wet.items()},
    }
    network = BayesianNetwork.from_tables([("rain", "lawn"), ("sprinkler", "lawn")], tables)
    for evidence in {}, {"lawn": "wet"}, {"lawn": "wet", "sprinkler": "on"}, {"lawn": "wet", "sprinkler": "off"}:
        known = ", ".join(map(" ".join, evidence.items())) or "nothing known"
        ax.bar_label(ax.barh(known, network.query("rain", evidence)["yes"], color="C0"), fmt=" %.2f")
    ax.set(xlabel="probability of rain", xlim=(0, 1.1))
    ax.invert_yaxis()


PICTURES = [
    kernel_shapes,
    echo,
    linear_discriminant,
    kernel_discriminant,
    one_neighbour,
    many_neighbours,
    k_means,
    mixture,
    outlier_factors,
    two_labels,
    free_run,
    maze,
    explaining_away,
]
