import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._core.cholesky import Cholesky


@pytest.mark.parametrize("size", [1, 48, 49, 201])
def test_solutions_and_the_condition_do_not_depend_on_units(size):
    rng = np.random.default_rng(0)
    correlations = 0.999 + 0.001 * np.eye(size)
    units, x = 10 ** rng.uniform(-30, 30, (size, 1)), rng.standard_normal((size, 2))
    cholesky = Cholesky.of(units * correlations * units.T, 1e6)
    assert_allclose(cholesky.solve(units * (correlations @ x)) * units, x, atol=1e-9)
    assert cholesky.condition == pytest.approx(1000 if size > 1 else 1, rel=0.01)


@pytest.mark.parametrize("correlation", [1 - 1e-8, 1, 2, np.nan, np.inf])
def test_a_worse_matrix_has_no_factor(correlation):
    assert Cholesky.of(np.array([[1, correlation], [correlation, 1.0]]), 1e6) is None
