import pickle

import numpy as np
import pytest
import scipy.stats
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal

from fastml.exceptions import ConvergenceWarning, NotFittedError
from fastml.linear_model import BayesianRidge

import rational

Z90 = scipy.stats.norm.ppf(0.95)


def drawn_from_the_model(rng, rows, columns):
    """Weights of precision 1/4 and noise of precision 4, about an offset."""
    X, coef = rng.normal(3, 1, (rows, columns)), rng.normal(0, 2, columns)
    return X, X @ coef + 7 + rng.normal(0, 0.5, rows), coef


@pytest.mark.parametrize("shape", [(20, 5), (5, 8)])
@pytest.mark.parametrize("orders", [0, 6])
def test_the_posterior_for_fixed_precisions_is_exact(shape, orders):
    X, y, _ = drawn_from_the_model(np.random.default_rng(0), *shape)
    X *= np.logspace(-orders, orders, shape[1])
    truth = rational.Fit(X, y, 0.25 / 4)
    model = BayesianRidge(alpha_fixed=4, lambda_fixed=0.25).fit(X, y)
    assert (model.alpha_, model.lambda_) == (4, 0.25)
    assert_allclose(model.coef_, truth.coef, rtol=1e-9)
    scales = np.outer(*[np.sqrt(truth.inverse.diagonal())] * 2)
    assert_allclose(4 * model.sigma_ / scales, truth.inverse / scales, atol=1e-9)
    gaps = X[:3] * 1.5 - X.mean(axis=0)
    variances = (np.vecdot(gaps @ truth.inverse, gaps) + 1 + 1 / len(X)) / 4
    assert_allclose(model.predict(X[:3] * 1.5, return_std=True)[1] ** 2, variances, rtol=1e-8)


@pytest.mark.parametrize(
    ("rows", "columns", "rank"), [(20, 8, 5), (20, 8, 3), (5, 9, 9), (7, 9, 3)]
)
@pytest.mark.parametrize("bits", [20, 40, 80])
@pytest.mark.parametrize("seed", range(3))
def test_the_posterior_is_exact_for_dependent_columns_of_any_size(rows, columns, rank, bits, seed):
    rng = np.random.default_rng(seed)
    mixing = rng.integers(-2, 3, (rank, columns)) * 2.0 ** rng.integers(-bits, bits, columns)
    X, y = rng.integers(-99, 100, (rows, rank)) @ mixing, rng.standard_normal(rows)
    truth = rational.Fit(X, y, 0.25 / 4)
    model = BayesianRidge(alpha_fixed=4, lambda_fixed=0.25).fit(X, y)
    model = pickle.loads(pickle.dumps(model))
    deviations = np.sqrt(truth.inverse.diagonal() / 4)
    correlations = truth.inverse / 4 / np.outer(deviations, deviations)
    assert_allclose(model.sigma_ / np.outer(deviations, deviations), correlations, atol=1e-7)
    draws = (model.sample_posterior(20_000, 0) - model.coef_) / deviations
    assert_allclose(np.cov(draws.T), correlations, atol=0.05)
    new = np.vstack([X, 2 * X[0] - X[1], X[:3] * rng.uniform(0.5, 2, columns)])
    variances = (truth.leverages(new) + 1 + 1 / rows) / 4
    assert_allclose(model.predict(new, return_std=True)[1] ** 2, variances, rtol=1e-7)


@pytest.mark.parametrize("gap", [1, 0.1, 1e-4])
@pytest.mark.parametrize("reach", [1, 1e25])
def test_float32_deviations_are_accurate_at_every_condition(gap, reach, rng):
    X = np.float32(100 + rng.standard_normal((12, 1)) + gap * rng.standard_normal((12, 5)))
    y, new = rng.standard_normal(12), X * np.float32(reach)
    model = BayesianRidge(alpha_fixed=1, lambda_fixed=1e-9).fit(X, y)
    expected = np.sqrt(rational.Fit(X, y, 1e-9).leverages(new) + 1 + 1 / 12)
    assert_allclose(model.predict(new, return_std=True)[1], expected, rtol=5e-6)


def test_the_leverages_of_high_powers_add_up_to_fewer_than_the_columns():
    x = np.random.default_rng(0).uniform(0, 10, (300, 1))
    X = x ** np.arange(40)
    model = BayesianRidge(alpha_fixed=1, lambda_fixed=1).fit(X, np.sin(x[:, 0]))
    leverages = model.predict(X, return_std=True)[1] ** 2 - 1
    assert leverages.max() < 1.01
    assert 20 < leverages.sum() < 40


@pytest.mark.parametrize("shape", [(60, 8), (15, 40)])
@pytest.mark.parametrize("intercept", [True, False])
def test_agrees_with_scikit_learn(shape, intercept):
    X, y, _ = drawn_from_the_model(np.random.default_rng(0), *shape)
    weights, options = (
        1 + np.arange(len(X)) % 3,
        {"fit_intercept": intercept, "compute_score": True},
    )
    ours = BayesianRidge(**options).fit(X, y, weights)
    theirs = sklearn.linear_model.BayesianRidge(**options).fit(X, y, weights)
    for name in ("coef_", "intercept_", "alpha_", "lambda_", "sigma_", "scores_", "X_offset_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("fixed", [{}, {"alpha_fixed": 1.0}, {"lambda_fixed": 9.0}], ids=str)
def test_the_learned_precisions_maximise_the_evidence(fixed):
    X, y, _ = drawn_from_the_model(np.random.default_rng(0), 30, 4)

    def evidence(noise, prior):
        return scipy.stats.multivariate_normal.logpdf(y, cov=X @ X.T / prior + np.eye(30) / noise)

    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    model = BayesianRidge(fit_intercept=False, tol=1e-9, compute_score=True, **flat, **fixed)
    model.fit(X, y)
    best = evidence(model.alpha_, model.lambda_)
    assert model.scores_[-1] == pytest.approx(best)
    for factor in (0.999, 1.001):
        assert "alpha_fixed" in fixed or evidence(model.alpha_ * factor, model.lambda_) < best
        assert "lambda_fixed" in fixed or evidence(model.alpha_, model.lambda_ * factor) < best


@pytest.mark.parametrize("units", [[1e7, 1], [1e-7, 1e-7], [1, 1e-7], [1e9, 1e9]], ids=str)
def test_no_unit_hides_a_column(units):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 2))
    model = BayesianRidge().fit(X * units, X @ [1, 5] + rng.normal(0, 0.01, 200))
    assert_allclose(model.coef_ * units, [1, 5], rtol=0.01)
    assert model.alpha_ == pytest.approx(1e4, rel=0.3)


@pytest.mark.parametrize(
    ("rows", "columns", "fixed"), [(150, 10, {}), (6, 10, {"alpha_fixed": 4, "lambda_fixed": 0.25})]
)
def test_ninety_percent_intervals_cover_ninety_percent(rows, columns, fixed):
    rng, weights, targets = np.random.default_rng(0), [], []
    for _ in range(300):
        X, y, coef = drawn_from_the_model(rng, rows + 10, columns)
        model = BayesianRidge(**fixed).fit(X[:rows], y[:rows])
        mean, deviation = model.predict(X[rows:], return_std=True)
        weights.append(np.abs(coef - model.coef_) < Z90 * np.sqrt(model.sigma_.diagonal()))
        targets.append(np.abs(y[rows:] - mean) < Z90 * deviation)
    assert np.mean(weights) == pytest.approx(0.9, abs=0.025)
    assert np.mean(targets) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("shape", [(20, 4), (3, 5)])
def test_draws_have_the_posterior_mean_and_covariance(shape):
    X, y, _ = drawn_from_the_model(np.random.default_rng(0), *shape)
    model = BayesianRidge(alpha_fixed=4).fit(X, y)
    draws = model.sample_posterior(40_000, random_state=0)
    white = np.linalg.solve(np.linalg.cholesky(model.sigma_), (draws - model.coef_).T)
    assert_allclose(white.mean(axis=1), 0, atol=0.02)
    assert_allclose(np.cov(white), np.eye(shape[1]), atol=0.03)
    assert_array_equal(model.sample_posterior(5, 1), model.sample_posterior(5, 1))


def test_expectation_is_the_mean_of_the_draws_with_its_error():
    X, y, _ = drawn_from_the_model(np.random.default_rng(0), 20, 40)
    model = BayesianRidge(alpha_fixed=4).fit(X, y)
    mean, error = model.expectation(np.square, 4000, random_state=0)
    squares = np.square(model.sample_posterior(4000, random_state=0))
    assert_allclose(mean, squares.mean(axis=0))
    assert_allclose(error, scipy.stats.sem(squares))
    assert (np.abs(mean - model.coef_**2 - model.sigma_.diagonal()) < 4 * error).all()


def test_expectation_refuses_what_has_no_mean():
    with pytest.raises(NotFittedError):
        BayesianRidge().expectation(sum)
    model = BayesianRidge(alpha_fixed=1, lambda_fixed=1).fit(np.eye(3), [1, 2, 3])
    with pytest.raises(ValueError, match="f returned NaN or infinity"):
        model.expectation(lambda w: np.inf if w[0] > 0 else 0, 100, 0)
    with pytest.raises(ValueError, match="A result has shape"):
        model.expectation(lambda w: w[w > 0], 100, 0)


def test_very_wide_data_needs_no_square_matrix():
    X, y, _ = drawn_from_the_model(np.random.default_rng(0), 4, 100_000)
    model = BayesianRidge(alpha_fixed=4, lambda_fixed=0.25).fit(X, y)
    assert model.sample_posterior(2, 0).shape == (2, 100_000)
    assert_allclose(model.predict(X, return_std=True)[1], 0.5**0.5, rtol=1e-5)
    with pytest.raises(ValueError, match="With 100,000 columns this needs a square matrix"):
        _ = model.sigma_


def test_running_out_of_updates_warns():
    X, y, _ = drawn_from_the_model(np.random.default_rng(0), 20, 4)
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        assert BayesianRidge(max_iter=1).fit(X, y).n_iter_ == 1


def test_columns_too_small_to_square_leave_the_mean():
    X, y = np.random.default_rng(0).normal(size=(200, 4)), np.arange(200.0)
    X = X * 1e-154 + y[:, None] * 1e-155
    assert_allclose(BayesianRidge().fit(X, y).predict(X), y.mean())
