"""The part of the list of workloads that learns from no labels, or from few."""

from functools import partial
from typing import Any

from .workload import Workload

_SEEDED = {"random_state": 0}
_DENSITY, _OUTLIERS = "neighbors.KernelDensity", "neighbors.LocalOutlierFactor"
_ITERATIONS = {"max_iter": 10, "tol": 0, "init_params": "random_from_data", "reg_covar": 1e-3} | _SEEDED


def _kmeans(name: str, data: str, rows: int, clusters: int) -> Workload:
    params = {"n_clusters": clusters, "max_iter": 30, "n_init": 1, "tol": 0.0}
    return Workload(name, data, rows, "cluster.KMeans", params, "fit-from-first-rows", "centres")


def _linkage(name: str, data: str, rows: int, linkage: str) -> Workload:
    params = {"linkage": linkage, "compute_distances": True}
    return Workload(name, data, rows, "cluster.AgglomerativeClustering", params, metric="heights")


def _mixture(name: str, data: str, rows: int, components: int, kind: str) -> Workload:
    params = _ITERATIONS | {"n_components": components, "covariance_type": kind}
    return Workload(name, data, rows, "mixture.GaussianMixture", params, "fit-from-first-rows", "density")


def _reduction(
    name: str, data: str, rows: int, kind: str, count: int, metric: str = "components", **more: Any
) -> Workload:
    return Workload(name, data, rows, f"decomposition.{kind}", {"n_components": count} | _SEEDED | more, metric=metric)


_density = partial(Workload, estimator=_DENSITY, task="predict-densities", metric="density")
_outliers = partial(Workload, estimator=_OUTLIERS, metric="factors")
_few_labels = partial(Workload, task="fit-few-labels", metric="transduction")

UNSUPERVISED = (
    _kmeans("cluster/kmeans-bio", "bio", 141_751, 64),
    _kmeans("cluster/kmeans-letter", "letter", 16_000, 26),
    _kmeans("cluster/kmeans-fashion", "fashion", 20_000, 10),
    _kmeans("cluster/kmeans-text", "text", 20_000, 20),
    _kmeans("cluster/kmeans-small", "clusters", 500, 8),
    Workload(
        "cluster/kmeans-seeded", "california", 16_640, "cluster.KMeans", {"n_clusters": 100} | _SEEDED, metric="centres"
    ),
    _linkage("cluster/ward-california", "california", 10_000, "ward"),
    _linkage("cluster/ward-bio", "bio", 6000, "ward"),
    _linkage("cluster/ward-small", "clusters", 500, "ward"),
    _mixture("cluster/mixture-letter", "letter", 16_000, 10, "full"),
    _mixture("cluster/mixture-bio", "bio", 20_000, 5, "full"),
    _mixture("cluster/mixture-diagonal", "bio", 20_000, 16, "diag"),
    _mixture("cluster/mixture-small", "clusters", 500, 3, "full"),
    _density("cluster/density-california", "california", 5000),
    _density("cluster/density-compact", "california", 16_640, params={"kernel": "epanechnikov", "bandwidth": 1.0}),
    _outliers("cluster/outliers-letter", "letter", 16_000),
    _outliers("cluster/outliers-bio", "bio", 20_000),
    _reduction("reduce/pca-fashion", "fashion", 30_000, "PCA", 50),
    _reduction("reduce/pca-bio", "bio", 141_751, "PCA", 10),
    _reduction("reduce/pca-wide", "wide-plane", 1000, "PCA", 20),
    _reduction("reduce/pca-small", "clusters", 500, "PCA", 2),
    _reduction("reduce/svd-text", "text", 20_000, "TruncatedSVD", 50),
    _reduction("reduce/kernel-pca", "letter", 3000, "KernelPCA", 5, "eigenvalues", kernel="rbf"),
    _reduction("reduce/factors-bio", "bio", 5000, "FactorAnalysis", 5, "density"),
    _linkage("reduce/single-letter", "letter", 10_000, "single"),
    _linkage("reduce/average-letter", "letter", 6000, "average"),
    _few_labels("reduce/propagation", "letter", 2000, "semi_supervised.LabelPropagation", {"gamma": 1}),
    _few_labels("reduce/spreading", "clusters", 100_000, "semi_supervised.LabelSpreading", {"kernel": "knn"}),
)
