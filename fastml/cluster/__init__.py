"""k-means and hierarchical clustering."""

from fastml.cluster._agglomerative import AgglomerativeClustering
from fastml.cluster._kmeans import KMeans, kmeans_plusplus

__all__ = ["AgglomerativeClustering", "KMeans", "kmeans_plusplus"]
