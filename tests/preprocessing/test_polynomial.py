import numpy as np
import pytest
import sklearn.preprocessing
from numpy.testing import assert_allclose, assert_array_equal

from fastml.preprocessing import PolynomialFeatures

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("degree", [1, 2, 5, (2, 3), (3, 3), (0, 1)])
@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize(("width", "bias"), [(1, True), (3, False), (9, True)])
def test_matches_scikit_learn(degree, interaction_only, width, bias):
    X = np.random.default_rng(0).normal(size=(6, width))
    model = PolynomialFeatures(degree, interaction_only=interaction_only, include_bias=bias)
    theirs = sklearn.preprocessing.PolynomialFeatures(**model.get_params())
    assert_allclose(model.fit_transform(X), theirs.fit_transform(X), rtol=1e-14)
    assert_array_equal(model.powers_, theirs.powers_)
    assert_array_equal(model.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("order", ["C", "F"])
def test_many_rows_in_either_order(order):
    a, b = X = np.random.default_rng(0).normal(size=(2, 30_001)).astype(np.float32)
    result = PolynomialFeatures(order=order).fit_transform(X.T)
    assert result.flags[f"{order}_CONTIGUOUS"]
    assert_array_equal(result.T, np.array([a**0, a, b, a * a, a * b, b * b]), strict=True)


def test_a_float32_product_that_fits_does_not_overflow_on_the_way():
    model = PolynomialFeatures((3, 3), interaction_only=True, include_bias=False)
    assert_allclose(model.fit_transform(np.float32([[1e30, 1e30, 1e-30]])), [[1e30]], rtol=1e-6)


def test_degree_zero_is_the_column_of_ones():
    assert PolynomialFeatures(0).fit_transform([[2, 3]]).tolist() == [[1]]
    with pytest.raises(ValueError, match="no products"):
        PolynomialFeatures(0, include_bias=False).fit([[2, 3]])


@pytest.mark.parametrize(("width", "degree"), [(1000, 5), (1, 10**6), (3, (10**30, 10**30))])
def test_too_many_products_are_refused(width, degree):
    with pytest.raises(ValueError, match="too many"):
        PolynomialFeatures(degree).fit(np.ones((1, width)))


def test_interactions_stop_at_the_number_of_features():
    assert PolynomialFeatures(10**9, interaction_only=True).fit([[1, 2, 3]]).n_output_features_ == 8


@pytest.mark.parametrize("degree", [-1, 1.5, (3, 2), (1, 2, 3), "2"])
def test_a_bad_degree_is_named(degree):
    with pytest.raises((TypeError, ValueError), match="degree must be"):
        PolynomialFeatures(degree).fit([[1]])
