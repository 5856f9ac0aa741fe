"""Models of Dask arrays, whose rows never gather in one process. It needs the `dask` extra."""

from fastml.distributed._blocks import predict_blocks
from fastml.distributed._cascade import CascadeSVC
from fastml.distributed._fitting import fit_forest, fit_sparse_process

__all__ = ["CascadeSVC", "fit_forest", "fit_sparse_process", "predict_blocks"]
