import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.projection import project
from fastml.decomposition import PCA
from fastml.linear_model import Ridge

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("count", [1, 47, 48, 129, 1003])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 16, 96, 97, 200])
@pytest.mark.parametrize("functions", [(), (1,), (6,), (33,)])
def test_integers_are_projected_exactly(count, width, functions, dtype, rng):
    X, origin, weights, offsets = (
        rng.integers(-9, 10, shape).astype(dtype)
        for shape in [(count, width), width, (*functions, width), functions]
    )
    for rows in X, np.asfortranarray(X):
        found = project(rows, origin, weights, offsets, X)
        assert_array_equal(found, (X - origin) @ weights.T + offsets, strict=True)


def test_the_layout_changes_no_bit(dtype, rng):
    X, weights = (rng.standard_normal((count, 150)).astype(dtype) for count in (500, 5))
    found = project(X, X[0], weights, 0, X)
    assert_array_equal(project(np.asfortranarray(X), X[0], weights, 0, X), found)
    assert_allclose(found, (X - X[0]).astype(float) @ weights.T, atol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("weights", [np.float32([[1, 0]]), [[1, 0]], np.empty((0, 2))])
@pytest.mark.parametrize("count", [1, 100])
def test_weights_of_another_type_leave_the_origin_unrounded(count, weights):
    rows = np.full((count, 2), 2**24, np.float32)
    found = project(rows, np.full(2, 2**24 + 0.5), weights, 0, rows)
    assert found.tolist() == [[-0.5] * len(weights)] * count


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("count", [10, 1000])
def test_a_value_that_is_not_finite_is_named_even_if_it_has_no_weight(value, count, rng):
    frame = pd.DataFrame({"size": rng.random(count), "flat": 1.0})
    calls = Ridge().fit(frame, frame["size"]).predict, PCA(1).fit(frame).transform
    frame.loc[count - 1, "flat"] = value
    for call in calls:
        with pytest.raises(ValueError, match=f"row {count - 1}, column 'flat'"):
            call(frame)
