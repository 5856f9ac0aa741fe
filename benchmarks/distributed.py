"""What Dask costs: each fit on a cluster of one worker process for each core, beside one process on the same cores."""

import time
from collections.abc import Callable
from typing import Any

import dask.array as da
import joblib
import numpy as np
from dask.distributed import Client, LocalCluster, wait
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from fastml.distributed import CascadeSVC, fit_forest, fit_sparse_process, predict_blocks
from fastml.ensemble import RandomForestClassifier
from fastml.gaussian_process import SparseGaussianProcessRegressor
from fastml.svm import SVC

from . import datasets

BLOCKS = 8


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The better of two runs."""
    runs = []
    for _ in range(2):
        start, result = time.perf_counter(), call()
        runs.append(time.perf_counter() - start)
    return min(runs), result


def compare(name: str, alone: Callable[[], Any], spread: Callable[[], Any], judge: Callable[[Any], Any]) -> None:
    (first, one), (second, other) = timed(alone), timed(spread)
    print(f"{name}: {first:.2f} s alone, {second:.2f} s on Dask; quality {judge(one):.6g} and {judge(other):.6g}")


def main() -> None:
    bio = datasets.load("bio", None).converted("float64", "C")
    X, y = bio.X_train, bio.y_train
    rng = np.random.default_rng(0)
    points = rng.uniform(-2, 2, (400_000, 3))
    wave = np.sin(points).sum(axis=1) + 0.1 * rng.standard_normal(len(points))
    process = SparseGaussianProcessRegressor(inducing_points=points[:128], optimizer=None)
    forest, search = RandomForestClassifier(random_state=0), GridSearchCV(SVC(), {"C": [0.1, 1, 10, 100]})

    def search_on_dask() -> Any:
        with joblib.parallel_config("dask", n_jobs=-1):
            return clone(search).fit(X[:30_000], y[:30_000])

    with (
        LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster),
    ):
        lazy = [
            da.from_array(each, (-(-len(each) // BLOCKS), *each.shape[1:])).persist() for each in (X, y, points, wave)
        ]
        wait(lazy)
        tasks = da.zeros(1000, chunks=1)
        print(f"an empty task: {timed(tasks.compute)[0]:.2f} ms")
        compare("SVC", lambda: SVC().fit(X, y), lambda: CascadeSVC().fit(*lazy[:2]), lambda each: each.dual_objective_)
        model = CascadeSVC().fit(*lazy[:2])
        print(f"  {len(model.support_)} support vectors of {len(X)} rows, in {model.n_passes_} passes")
        compare("predict", lambda: model.predict(X), lambda: predict_blocks(model, lazy[0]).compute(), np.mean)
        compare(
            "one pass of the sparse process",
            lambda: clone(process).fit(points, wave),
            lambda: fit_sparse_process(clone(process), *lazy[2:]),
            lambda each: each.score(points[:9999], wave[:9999]),
        )
        compare(
            "forest",
            lambda: clone(forest).fit(X, y),
            lambda: fit_forest(forest, *lazy[:2], n_groups=2),
            lambda each: each.score(bio.X_test, bio.y_test),
        )
        compare(
            "grid search",
            lambda: clone(search).fit(X[:30_000], y[:30_000]),
            search_on_dask,
            lambda each: each.best_score_,
        )


if __name__ == "__main__":
    main()
