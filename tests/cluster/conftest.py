import pytest
import sklearn.cluster  # noqa: F401 (loads the OpenMP library that the fixture limits)
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def _serial_scikit_learn():
    """On a busy machine its spinning threads turn milliseconds into seconds."""
    with threadpool_limits(1):
        yield
