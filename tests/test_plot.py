"""The pictures hold the models' own numbers, and the user's own words."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled

from fastml import plot, tree
from fastml.decomposition import PCA
from fastml.gaussian_process import GaussianProcessRegressor
from fastml.linear_model import LinearRegression
from fastml.model_selection import Ranking
from fastml.svm import SVC
from fastml.timeseries import ARIMA, acf

WORDS = ["价格 $a$", r"_$\oops$"]
POINTS = pd.DataFrame(np.random.default_rng(0).standard_normal((60, 2)), columns=WORDS)
LABELS = np.where(POINTS.sum(axis=1) > 0, *WORDS)
SERIES = POINTS[WORDS[0]].rename_axis(WORDS[1])


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def gallery():
    return runpy.run_path(str(Path(__file__).parent.parent / "examples" / "gallery.py"))


def test_the_gallery_draws_every_picture(gallery):
    gallery["sheet"]().savefig(io.BytesIO(), dpi=20)
    source = Path(gallery["__file__"]).read_text()
    assert [name for name in plot.__all__ if f"plot.{name}(" not in source] == []


@pytest.mark.filterwarnings("ignore:Glyph .* missing from")  # where no Chinese font is installed
@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot.svm_margins(SVC().fit(POINTS, LABELS), POINTS, LABELS, ax=ax),
        lambda ax: plot.tree(tree.ID3Classifier().fit(pd.DataFrame({"k": LABELS}), LABELS), ax=ax),
        lambda ax: plot.loadings(PCA().fit(POINTS), ax=ax),
        lambda ax: plot.forecast(ARIMA().fit(SERIES), SERIES, ax=ax),
        lambda ax: plot.critical_difference(Ranking(1, 0.1, dict(zip(WORDS, (1.2, 1.8), strict=True)), 1), ax=ax),
        lambda ax: plot.process_band(
            GaussianProcessRegressor(alpha=1).fit(POINTS[WORDS[1:]], SERIES), POINTS[WORDS[1:]], SERIES, ax=ax
        ),
    ],
)
def test_text_stays_text(ax, draw):
    assert draw(ax) is ax
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture := io.StringIO(), format="svg")
    assert all(word in picture.getvalue() for word in WORDS)


def test_margins_lie_where_the_decision_is_one(ax):
    model = SVC().fit(X := POINTS.to_numpy(), LABELS)
    contours, *_, rings = plot.svm_margins(model, X, LABELS, ax=ax).collections
    for level, path in zip((-1, 0, 1), contours.get_paths(), strict=True):
        assert_allclose(model.decision_function(path.vertices), level, atol=1e-3)
    assert_array_equal(rings.get_offsets(), model.support_vectors_)


def test_the_search_map_has_c_up_and_gamma_across(ax, gallery):
    search = gallery["SVCCV"](Cs=[10, 0.01], gammas=[0.01, 1, 100]).fit(*gallery["moons"])
    cells = plot.search_map(search, ax=ax).images[0].get_array()
    for each, score in zip(search.cv_results_["params"], search.cv_results_["mean_test_score"], strict=True):
        assert cells[[0.01, 10].index(each["C"]), [0.01, 1, 100].index(each["gamma"])] == score


def test_a_mosaic_keeps_each_filter_the_right_way_up(ax, gallery):
    picture = plot.filters(gallery["network"](), 2, ax=ax).images[0].get_array()
    assert_array_equal(picture[4:7, 8:11], gallery["network"]().filters(2)[:, :, 1, 2])


@pytest.mark.parametrize("name", [name for name in tree.__all__ if name.endswith(("Classifier", "Regressor"))])
def test_every_kind_of_tree_shows_each_leaf(ax, name):
    model = getattr(tree, name)(max_depth=2).fit((X := labelled(n=60)[0].round()), X[:, 0] + X[:, 1] > 0)
    assert sum("→" in text.get_text() for text in plot.tree(model, ax=ax).texts) == model.get_n_leaves() > 1


def test_bars_join_the_models_that_do_not_differ(ax):
    plot.critical_difference(Ranking(9, 0.01, {"c": 2.6, "a": 1.2, "b": 2.0, "d": 4.0}, 1), ax=ax)
    assert_allclose(
        [line.get_xdata() for line in ax.lines if line.get_linewidth() > 2], [[1.2, 2], [2, 2.6]], atol=0.04
    )


def test_without_axes_it_makes_its_own():
    pyplot.switch_backend("agg")
    ax = plot.correlogram(SERIES, 5)
    pyplot.close(ax.figure)
    assert_allclose(ax.containers[0].markerline.get_ydata(), acf(SERIES, 5))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.svm_margins(SVC().fit(np.eye(3), [0, 1, 1]), np.eye(3)), "X has 3"),
        (lambda: plot.loss_curve(LinearRegression().fit(np.eye(2), [0, 1])), "no loss_curve_"),
        (
            lambda: plot.tree(tree.DecisionTreeRegressor().fit(np.c_[:999], range(999)), max_depth=None),
            "Lower max_depth",
        ),
    ],
)
def test_errors_name_the_cause(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_a_wrong_y_is_named(ax):
    with pytest.raises(ValueError, match="y must have one value for each of X's 60 rows"):
        plot.svm_margins(SVC().fit(POINTS, LABELS), POINTS, LABELS[1:], ax=ax)
    with pytest.raises(ValueError, match="y must hold real numbers"):
        plot.forecast(ARIMA().fit(SERIES), None, ax=ax)
