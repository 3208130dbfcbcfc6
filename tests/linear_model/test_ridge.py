import numpy as np
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose

from fastml.linear_model import BayesianRidge, Ridge, RidgeCV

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


def test_wide_rows_of_very_different_sizes():
    X, y = np.array([[1e15, 1e3, 1, 0], [7, 1, 3, 1], [3, 2, 1, 5]]), np.array([1.0, 2, 3])
    truth, model = rational.Fit(X, y, 1, intercept=False), Ridge(fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, truth.coef, rtol=1e-9)
    assert_allclose(model.predict(X), truth.predict(X), rtol=1e-9)


def noisy_wave(rows):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, rows)
    return x[:, None], np.sin(x) + rng.standard_normal(rows) / 10


BASES = {
    "40 powers": lambda x: x ** np.arange(40),
    "huge bumps": lambda x: 1e20 * np.exp(-((x - np.linspace(-10, 20, 50)) ** 2) / 2),
    "float32 powers": lambda x: np.float32(x ** np.arange(25)),
    "float32 bumps": lambda x: np.float32(
        1e20 * np.exp(-((x - np.linspace(-10, 20, 50)) ** 2) / 2)
    ),
}


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("rows", [35, 300])
@pytest.mark.parametrize("model", [Ridge, RidgeCV, BayesianRidge])
def test_a_penalty_that_is_lost_beside_huge_dependent_columns_still_fits(basis, rows, model):
    x, y = noisy_wave(rows)
    X = BASES[basis](x)
    assert np.std(model().fit(X, y).predict(X) - y) < (0.11 if rows == 300 else 0.2)


@pytest.mark.parametrize("rows", [35, 300])
def test_small_columns_keep_their_weights_beside_huge_dependent_ones(rows):
    x, y = noisy_wave(rows)
    small = np.random.default_rng(1).standard_normal((rows, 3)) * [1, 1e-4, 1e-12]
    X, y = np.hstack([small, x ** np.arange(40)]), y + small @ [1, 1e4, 1e12]
    model = Ridge().fit(X, y)
    assert_allclose(model.coef_[:3], (y - model.predict(X)) @ small, rtol=0.02)  # no gradient
    assert model.coef_[3] == 0


def test_huge_dependent_columns_reach_the_least_objective():
    x, y = noisy_wave(40)
    X = x ** np.arange(1, 23)
    truth, model = rational.Fit(X, y, 1), Ridge().fit(X, y)
    residuals = rational.exact(y) - rational.exact(X) @ rational.exact(model.coef_)
    objective = np.var(residuals) * len(y) + model.coef_ @ model.coef_
    assert objective == pytest.approx(truth.residual_square + truth.coef @ truth.coef, rel=0.01)


def test_each_target_keeps_its_alpha_beside_huge_dependent_columns():
    x, y = noisy_wave(300)
    X, alphas = x ** np.arange(40), [0, 1, 1e9]
    together = Ridge(alphas).fit(X, np.column_stack([y] * 3)).predict(X)
    for alpha, predicted in zip(alphas, together.T, strict=True):
        assert_allclose(predicted, Ridge(alpha).fit(X, y).predict(X), atol=0.01)


def test_leaving_one_out_of_huge_dependent_columns_agrees_with_refits():
    x, y = noisy_wave(300)
    X = x ** np.arange(40)
    model = RidgeCV([1, 1e9], store_cv_results=True).fit(X, y)
    for row, column in np.ndindex(5, 2):
        refit = Ridge(model.alphas[column]).fit(np.delete(X, row, axis=0), np.delete(y, row))
        error = abs(y[row] - refit.predict(X[[row]])[0])
        assert model.cv_results_[row, column] ** 0.5 == pytest.approx(error, abs=0.005)


def test_a_float32_total_beside_its_parts_keeps_the_exact_weights(rng):
    parts, small = rng.lognormal([11, 9], 1, (2000, 2)), rng.standard_normal((2000, 3))
    X = np.float32(np.column_stack([parts, parts.sum(axis=1), small]))
    y = np.float32(parts[:, 0] / 5e4 + small.sum(axis=1) + rng.standard_normal(2000))
    theirs = sklearn.linear_model.Ridge(0.01, solver="svd").fit(np.float64(X), np.float64(y))
    assert_allclose(Ridge(0.01).fit(X, y).coef_, theirs.coef_, rtol=1e-4)
