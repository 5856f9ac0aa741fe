import pytest
from hypothesis import HealthCheck, settings

from fastml._core import CPU_LEVELS, native

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

BEST_LEVEL = native.cpu_level()


@pytest.fixture(params=range(BEST_LEVEL + 1), ids=CPU_LEVELS.__getitem__)
def cpu_level(request):
    """Runs a test at each level that this CPU has."""
    native.cap_cpu_level(request.param)
    yield
    native.cap_cpu_level(BEST_LEVEL)
