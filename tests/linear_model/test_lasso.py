import numpy as np
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal

from fastml.exceptions import ConvergenceWarning
from fastml.linear_model import Lasso, LinearRegression, lasso_path

import rational

pytestmark = pytest.mark.kernel


def sparse_problem(rows, columns, seed=0):
    """Columns that share a few strong factors, of which five make the target."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 3)) @ rng.standard_normal((3, columns))
    X += rng.normal(1, 1, X.shape)
    return X, X[:, :5] @ rng.normal(2, 1, min(5, columns)) + rng.standard_normal(rows)


def assert_optimal(X, y, coef, alpha, tolerance):
    """No correlation with the residual exceeds alpha, and each one in use equals it."""
    correlations = X.T @ (y - X @ coef) / len(X) / alpha
    assert np.abs(correlations).max() <= 1 + tolerance
    assert_allclose(correlations[coef != 0], np.sign(coef[coef != 0]), atol=tolerance)


def objective(X, y, model):
    return np.mean((y - model.predict(X)) ** 2) / 2 + model.alpha * np.abs(model.coef_).sum()


@pytest.mark.parametrize("shape", [(30, 1), (200, 37), (41, 40), (33, 500), (450, 410)])
@pytest.mark.parametrize("alpha", [1, 0.03])
@pytest.mark.parametrize("intercept", [True, False])
def test_meets_the_optimality_conditions(shape, alpha, intercept):
    X, y = sparse_problem(*shape)
    weights = np.arange(len(X)) % 3
    model = Lasso(alpha, fit_intercept=intercept, tol=1e-12, max_iter=10**4).fit(X, y, weights)
    X, y = np.repeat(X, weights, axis=0), np.repeat(y, weights) - model.intercept_
    assert_optimal(X, y, model.coef_, alpha, 1e-6)
    assert np.mean(y - X @ model.coef_) * intercept == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("shape", [(200, 60), (40, 300)])
@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_the_gap_bounds_the_excess_of_the_objective(shape, tol):
    X, y = sparse_problem(*shape)
    best = sklearn.linear_model.Lasso(0.05, tol=1e-12, max_iter=10**6).fit(X, y)
    model = Lasso(0.05, tol=tol).fit(X, y)
    excess = objective(X, y, model) - objective(X, y, best)
    assert excess - 1e-13 <= model.dual_gap_ <= tol * y.var()


@pytest.mark.parametrize("shape", [(100, 12), (12, 30)])
def test_columns_of_very_different_units(shape):
    X, y = sparse_problem(*shape)
    X[:, :3] *= [1e15, 1e-15, 1e7]
    X, y = X - X.mean(axis=0), y - y.mean()
    coef = Lasso(0.05, tol=1e-12).fit(X, y).coef_
    # The two large columns are all but free of the penalty, so they could be projected out.
    free = np.linalg.qr(X[:, [0, 2]])[0]
    rest = np.delete(X - free @ (free.T @ X), [0, 2], axis=1)
    assert_optimal(rest, y - free @ (free.T @ y), np.delete(coef, [0, 2]), 0.05, 1e-5)
    assert_allclose(free.T @ (y - X @ coef), 0, atol=1e-6)


def test_polynomial_features_converge_within_the_default_sweeps():
    rng = np.random.default_rng(0)
    x = rng.random(40)
    X, y = x[:, None] ** np.arange(1, 13), np.sin(6 * x) + rng.normal(0, 0.2, 40)
    assert Lasso(1e-4).fit(X, y).dual_gap_ <= 1e-4 * y.var()


def test_equal_and_constant_columns():
    X, y = sparse_problem(50, 2)
    single = Lasso(0.1, tol=1e-12).fit(X, y)
    repeated = np.column_stack([np.tile(X, 200), np.full(50, 0.1)])
    model = Lasso(0.1, tol=1e-12).fit(repeated, y)
    assert model.coef_[-1] == 0
    assert_allclose(model.coef_[:-1].reshape(200, 2).sum(axis=0), single.coef_, rtol=1e-8)


def test_no_penalty_is_least_squares():
    X, y = sparse_problem(100, 8)
    assert_allclose(Lasso(0).fit(X, y).coef_, LinearRegression().fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("gap", [1e-6, 1e-8, 1e-10])
@pytest.mark.parametrize("share", [0, 1e-3, 0.1])
@pytest.mark.parametrize("unit", [1, 1e12])
def test_a_slight_penalty_sees_columns_that_nearly_repeat(gap, share, unit):
    a, b, c = np.random.default_rng(0).standard_normal((3, 50))
    X, y, alpha = unit * np.column_stack([a, a + gap * b, c]), a + b + c, share * gap * unit
    # Where no weight is 0, the penalty moves those of least squares by a known amount.
    truth = rational.Fit(X, y)
    expected = truth.coef - len(X) * alpha * truth.inverse @ np.sign(truth.coef)
    assert_allclose(
        Lasso(alpha, tol=1e-8).fit(X, y).predict(X) - y.mean(),
        (X - X.mean(axis=0)) @ expected,
        atol=1e-3,
    )


@pytest.mark.parametrize("copies", [1, 30])
def test_no_penalty_leaves_dependent_columns_small_weights(copies):
    a, y = np.random.default_rng(0).standard_normal((2, 60))
    X = np.tile(np.column_stack([a, np.eye(3)[np.arange(60) % 3]]), copies)
    model = Lasso(0).fit(X, y)
    assert_allclose(model.predict(X), rational.Fit(X[:, :3], y).predict(X[:, :3]), atol=1e-9)
    assert np.abs(model.coef_).sum() < 10


def test_float32_weights_are_not_too_large_to_predict_with(rng):
    x = rng.uniform(0, 10, (60, 1))
    X, y = np.float32(x ** np.arange(25)), np.sin(x[:, 0]) + rng.standard_normal(60) / 10
    assert np.std(Lasso(1e-6).fit(X, y).predict(X) - y) < 0.11


def test_running_out_of_sweeps_warns():
    X, y = sparse_problem(100, 60)
    with pytest.warns(ConvergenceWarning, match="did not converge in max_iter=2 sweeps") as caught:
        model = Lasso(1e-3, max_iter=2).fit(X, y)
    assert caught[0].filename == __file__
    assert model.n_iter_ == 2
    assert model.dual_gap_ > 1e-4 * y.var()


def test_a_warm_start_resumes_the_last_fit():
    X, y = sparse_problem(100, 60)
    model = Lasso(0.01, tol=1e-10, warm_start=True).fit(X, y)
    first, copy = model.coef_, model.coef_.copy()
    assert model.n_iter_ > 10
    assert model.set_params(tol=1e-8).fit(X, y).n_iter_ == 1
    assert_optimal(X, y - model.set_params(alpha=1).fit(X, y).intercept_, model.coef_, 1, 1e-4)
    assert_array_equal(first, copy)
    with pytest.raises(ValueError, match="With warm_start, coef_ must have 59 weights"):
        model.fit(X[:, 1:], y)


def test_each_target_is_fitted_alone():
    X, y = sparse_problem(60, 10)
    model = Lasso(0.1).fit(X, np.column_stack([y, X[:, 7]]))
    assert model.n_iter_.shape == model.dual_gap_.shape == model.intercept_.shape == (2,)
    assert_allclose(model.coef_[1], Lasso(0.1).fit(X, X[:, 7]).coef_, atol=1e-12)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
@pytest.mark.parametrize("shape", [(20, 3), (3, 20)])
def test_values_that_cannot_be_squared_are_refused(unit, shape):
    X, y = sparse_problem(*shape)
    with pytest.raises(ValueError, match="Rescale"):
        Lasso().fit(X * unit, y)


@pytest.mark.parametrize("shape", [(120, 30), (30, 120)])
def test_the_path_is_optimal_at_scikit_learns_alphas(shape):
    X, y = sparse_problem(*shape)
    alphas, coefs, gaps, sweeps = lasso_path(X, y, eps=0.01, tol=1e-12, return_n_iter=True)
    assert_allclose(alphas, sklearn.linear_model.lasso_path(X, y, eps=0.01, alphas=100, tol=1)[0])
    assert coefs.shape == (shape[1], 100)
    assert gaps.shape == sweeps.shape == (100,)
    assert_array_equal(coefs[:, :2].any(axis=0), [False, True])
    for alpha, coef in zip(alphas, coefs.T, strict=True):
        assert_optimal(X, y, coef, alpha, 1e-7)


def test_a_path_starts_from_coef_init():
    X, y = sparse_problem(120, 30)
    start = lasso_path(X, y, alphas=[0.01], tol=1e-12)[1][:, 0]
    assert lasso_path(X, y, alphas=[0.01], coef_init=start, return_n_iter=True)[3] == [1]


def test_an_alpha_that_overflows_once_weighted_zeroes_every_weight():
    model = Lasso(1e308).fit([[0], [1], [2]], [0, 1, 5])
    assert (model.coef_.tolist(), model.dual_gap_) == ([0], 0)


@pytest.mark.parametrize(("shape", "max_iter"), [((150, 500), 50), ((30, 90), 5)])
def test_a_descent_that_runs_out_beside_timestamps_is_not_made_worse(shape, max_iter, rng):
    X = rng.standard_normal(shape)
    y = X[:, :20].sum(axis=1) + rng.standard_normal(len(X))
    seconds = rng.integers(0, 3 * 10**7, (len(X), 2))

    def misfit(unit):
        X[:, -2:] = unit * seconds
        with pytest.warns(ConvergenceWarning):
            model = Lasso(1e-3, max_iter=max_iter).fit(X, y)
        return np.mean((model.predict(X) - y) ** 2) / 2 + 1e-3 * np.abs(model.coef_).sum()

    assert misfit(1e6) < 1.2 * misfit(1e-3)
