"""Parameters that several linear models share."""

from fastml._base import KERNEL_DOCS, sharing_docs

with_shared_docs = sharing_docs(
    kernel=KERNEL_DOCS,
    descent="""
        fit_intercept : bool, default=True
        max_iter : int, default=1000
            The most rounds. Each checks every weight, and then sweeps those that are not zero up to 30 times.
        tol : float, default=1e-4
            The duality gap to reach, as a share of the targets' sum of squares.
        positive : bool, default=False
            Whether to keep the weights from being negative.
        precompute, copy_X, selection, random_state
            Hints, which change nothing. X is never changed, and its shape decides the method.
        """,
    online="""
        fit_intercept : bool, default=True
        max_iter : int, default=1000
            The most passes over the rows.
        n_iter_no_change : int, default=5
        shuffle : bool, default=True
        random_state : int or RandomState, default=0
        class_weight : dict or "balanced", optional
        warm_start : bool, default=False
            Whether a fit begins at the last one's weights.
        """,
)
