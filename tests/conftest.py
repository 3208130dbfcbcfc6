import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastml

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=[np.float32, np.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def threads():
    """`set_num_threads`, undone after the test."""
    yield fastml.set_num_threads
    fastml.set_num_threads(None)


@pytest.fixture
def python():
    """Runs code in a new interpreter, with more environment variables."""

    def run(code, check=True, **variables):
        command, environment = [sys.executable, "-c", code], os.environ | variables
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=120
        )
        assert not (check and result.returncode), result.stderr
        return result

    return run
