import numpy as np
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose

from fastml.linear_model import Ridge

import rational


def test_no_penalty_gives_the_smallest_weights():
    x = np.array([0.1, 0.2, 0.4, 0.7])
    assert_allclose(Ridge(0).fit(np.column_stack([x, 3 * x]), 10 * x).coef_, [1, 3], rtol=1e-14)


@pytest.mark.parametrize("unit", [1, 2**10, 2**30])
def test_large_proportional_columns_in_float32(unit):
    x = np.float32([1000, 2000, 4000, 7000]) * unit
    coef = Ridge(1).fit(np.column_stack([x, 3 * x]), 10 * x).coef_
    assert coef.dtype == np.float32
    assert_allclose(coef, [1, 3], rtol=1e-6)


@pytest.mark.parametrize("shape", [(25, 7), (6, 10)])
@pytest.mark.parametrize("orders", [0, 3, 12])
@pytest.mark.parametrize("alpha", [1e-9, 1, 1e9])
@pytest.mark.parametrize("intercept", [True, False])
def test_agrees_with_exact_arithmetic_in_any_units(shape, orders, alpha, intercept):
    rng = np.random.default_rng(orders)
    X = rng.normal(1, 1, shape) * 10 ** rng.uniform(-orders, orders, shape[1])
    y, weights = rng.standard_normal(len(X)), rng.integers(1, 4, len(X))
    truth = rational.Fit(X, y, alpha, weights, intercept)
    model = Ridge(alpha, fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.coef_, truth.coef, rtol=1e-8)
    assert_allclose(model.predict(X), truth.predict(X), atol=1e-10)


@pytest.mark.parametrize("alpha", [1e-6, 1, 1e6])
def test_unscaled_polynomial_features(alpha):
    x = np.arange(1.0, 100, 3)
    X, y = x[:, None] ** np.arange(1, 11), np.sin(x / 10)
    assert_allclose(Ridge(alpha).fit(X, y).coef_, rational.Fit(X, y, alpha).coef, rtol=1e-6)


@pytest.mark.parametrize("shape", [(300, 120), (120, 300)])
@pytest.mark.parametrize("alpha", [3.0, [0.1, 1, 10]])
def test_agrees_with_scikit_learn_on_several_targets(shape, alpha):
    rng = np.random.default_rng(0)
    X, y = rng.normal(1, 1, shape), rng.standard_normal((shape[0], 3))
    ours, theirs = Ridge(alpha).fit(X, y), sklearn.linear_model.Ridge(np.array(alpha)).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-11, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-11, strict=True)


def test_a_penalty_that_is_lost_beside_huge_dependent_columns_is_refused():
    x = np.random.default_rng(0).uniform(0, 10, 300)
    with pytest.raises(ValueError, match="Scale them first"):
        Ridge().fit(x[:, None] ** np.arange(40), np.sin(x))
