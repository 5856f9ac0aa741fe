"""Read Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research) for the examples that use it.

On Debian and Ubuntu, `apt install dataset-fashion-mnist` has it. Elsewhere, give the folder of its four files as the
example's argument.
"""

import gzip
import sys
from pathlib import Path

import numpy as np


def load(part: str) -> tuple[np.ndarray, np.ndarray]:
    """The 28 x 28 images of "train" or "t10k", and their labels."""
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        sys.exit(__doc__)
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return images.reshape(-1, 28, 28), labels
