"""The measures that scikit-learn's metrics lack."""

from fastml.metrics._clusters import ClusterSpreads, cluster_spreads, dunn_index, pair_jaccard_score
from fastml.metrics._ranking import break_even_point

__all__ = ["ClusterSpreads", "break_even_point", "cluster_spreads", "dunn_index", "pair_jaccard_score"]
