import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml.preprocessing import Binarizer, Normalizer

pytestmark = pytest.mark.kernel
every_norm = pytest.mark.parametrize(("norm", "order"), [("l1", 1), ("l2", 2), ("max", np.inf)])


@every_norm
@pytest.mark.parametrize("shape", [(5, 1), (5, 7), (5, 8), (5, 9), (3, 1000), (20_000, 17)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_are_divided_by_their_norms(norm, order, shape, dtype):
    X = np.random.default_rng(0).normal(size=shape).astype(dtype)
    result = Normalizer(norm).fit_transform(X)
    expected = X / np.linalg.norm(X.astype(np.float64), order, axis=1, keepdims=True)
    assert result.dtype == dtype
    assert_allclose(result, expected, rtol=20 * np.finfo(dtype).eps)


@every_norm
@pytest.mark.parametrize("unit", [2.0**-1074, 2.0**-520, 2.0**520, 2.0**1021])
def test_the_unit_of_a_row_does_not_matter(norm, order, unit):
    row = np.array([3.0, -4.0, 6.0])
    result = Normalizer(norm).transform([row * unit, row * 0])
    assert_allclose(result, [row / np.linalg.norm(row, order), row * 0], rtol=1e-15)


@every_norm
@pytest.mark.parametrize("unit", [2.0**-149, 2.0**125])
def test_a_norm_need_not_fit_float32(norm, order, unit):
    row = np.array([7.0, -4.0, 6.0])
    result = Normalizer(norm).transform(np.float32([row * unit]))
    assert_array_equal(result, np.float32([row / np.linalg.norm(row, order)]))


@pytest.mark.parametrize("model", [*map(Normalizer, ["l1", "l2", "max"]), Binarizer()], ids=repr)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_found(model, value):
    X = np.ones((20_000, 9))
    X[15_000, 8] = value
    with pytest.raises(ValueError, match="row 15000, column 8"):
        model.transform(X)


def test_the_binarizer_compares_in_the_type_of_the_data():
    X = np.array([[0.1, 0.2, -1]], np.float32)
    assert_array_equal(Binarizer(threshold=0.1).transform(X), np.float32([[0, 1, 0]]), strict=True)
    assert not Binarizer(threshold=1e300).transform(X).any()


def test_transform_does_not_fit():
    model = Normalizer().set_output(transform="pandas")
    assert model.transform([[1, 0]]).columns.tolist() == ["x0", "x1"]
    assert model.transform([[1, 0, 0]]).shape == (1, 3)


def test_a_bad_parameter_is_named():
    with pytest.raises(ValueError, match="norm must be one of"):
        Normalizer("l3").fit([[1]])
    with pytest.raises(ValueError, match="threshold"):
        Binarizer(threshold=np.nan).transform([[1]])
