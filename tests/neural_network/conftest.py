import warnings

import pytest
from sklearn.exceptions import ConvergenceWarning


@pytest.fixture(autouse=True)
def _few_epochs():
    """Most of these fits stop after a few epochs on purpose."""
    warnings.simplefilter("ignore", ConvergenceWarning)
