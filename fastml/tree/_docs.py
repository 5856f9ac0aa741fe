"""The parameters that trees and forests share."""

from fastml._base import sharing_docs

with_tree_docs = sharing_docs(
    classes="""
        criterion : {"gini", "entropy", "log_loss", "error"}, default="gini"
            "error" counts wrong rows, which suits the stumps of boosting.
        class_weight : dict, list of dicts or "balanced", optional
        """,
    values="""
        criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        """,
    growth="""
        max_depth, max_leaf_nodes : int, optional
            With a limit on the leaves, the best split anywhere is made first.
        min_samples_split, min_samples_leaf : int or float, default=2 and 1
            Rows, or a share of them.
        min_weight_fraction_leaf, min_impurity_decrease : float, default=0
        max_features : int, float, "sqrt", "log2" or None
            How many features each node draws.
        ccp_alpha : float, default=0
            The cost of a leaf, in cost-complexity pruning.
        monotonic_cst : array-like of -1, 0 and 1, optional
            For each feature, the way that the value, or the second class's probability, must go with it.
        max_bins : int, optional
            Cut each column of numbers only between so many quantiles. By default every cut is tried.
        random_state : int or RandomState, optional
            It also settles ties between features.
        """,
    run="""
        categorical_features : list of names, numbers or booleans, optional
            Columns of numbers to split as categories. Text and categorical columns always are.
        verbose : bool, default=False
            Show a progress bar.
        n_jobs : int, optional
            The most threads to use. By default, all usable cores.
        max_time : float, optional
            Seconds after which growing stops, with a warning.
        """,
    attributes="""
        categories_ : list
            For each column, its values in order, or None if it is split as numbers.
        feature_importances_ : ndarray
        """,
)
