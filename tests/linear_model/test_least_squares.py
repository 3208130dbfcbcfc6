import numpy as np
import pytest
import scipy.linalg
import scipy.stats
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal

from fastml.linear_model import LinearRegression

import rational

T = 1.7e9
A, B = np.arange(6.0), np.array([0.0, 1, 0, 1, 1, 0])


@pytest.mark.parametrize("unit", [1e7, 1e-7, 1e20, 1e-20, 1e200, 1e-200])
def test_a_column_in_a_far_larger_or_smaller_unit_hides_nothing(unit):
    X, y = np.column_stack([unit * A, B]), A + 5 * B
    model = LinearRegression().fit(X, y)
    assert_allclose(model.coef_, [1 / unit, 5], rtol=1e-14)
    assert model.rank_ == 2
    assert model.score(X, y) == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, 100])
def test_proportional_columns_get_the_smallest_weights(dtype, offset):
    x = np.array([0.1, 0.2, 0.4, 0.7]) + offset
    model = LinearRegression().fit(np.column_stack([x, 3 * x]).astype(dtype), 10 * x)
    assert_allclose(model.coef_, [1, 3], rtol=10 * (1 + offset) * np.finfo(dtype).eps)
    assert model.rank_ == 1


@pytest.mark.parametrize("ratio", [1, 1e4, 1e8, 1e16, 1e40])
def test_the_smallest_weights_hold_within_groups_of_different_units(ratio):
    a, b, c = np.random.default_rng(0).standard_normal((3, 50))
    X = np.column_stack([b / ratio, a * ratio, c, 2 * b / ratio, 3 * a * ratio])
    model = LinearRegression().fit(X, 10 * a + 5 * b + c)
    assert_allclose(model.coef_, [ratio, 1 / ratio, 1, 2 * ratio, 3 / ratio], rtol=1e-12)
    assert model.rank_ == 3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-8])
@pytest.mark.parametrize("unit", [1, 1e-4, 1e-12])
def test_correlated_columns_do_not_shift_one_hot_weights(unit, gap, seed):
    rng = np.random.default_rng(seed)
    a, b, y = rng.standard_normal((3, 60))
    X = np.column_stack([unit * a, unit * (a + gap * b), np.eye(3)[np.arange(60) % 3]])
    truth, model = rational.Fit(X[:, :-1], y), LinearRegression().fit(X, y)
    levels = np.append(truth.coef[2:], 0)
    assert_allclose(model.coef_, [*truth.coef[:2], *levels - levels.mean()], rtol=1e-11 / gap)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("rows", "columns", "rank"), [(80, 30, 30), (80, 30, 12), (20, 45, 8)])
def test_fitted_values_and_rank_do_not_depend_on_units(rows, columns, rank, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, columns)) + 10
    y = rng.standard_normal(rows)
    basis = np.linalg.svd(X - X.mean(axis=0))[0][:, :rank]
    X *= 10.0 ** rng.uniform(-2 * seed, 2 * seed, columns)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == rank
    assert_allclose(model.predict(X), basis @ (basis.T @ y) + y.mean(), atol=1e-9)


def test_a_difference_of_large_columns_adds_nothing_to_the_rank():
    rng = np.random.default_rng(0)
    start, length = T + 1e7 * rng.random(200), 100 * rng.random(200)
    X = np.column_stack([start, start + length, length, 1e-9 * rng.random(200)])
    y = length + 1e9 * X[:, 3]
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 3
    assert_allclose(model.coef_, [-1 / 3, 1 / 3, 2 / 3, 1e9], rtol=1e-6)


def test_one_hot_columns_over_many_blocks():
    rng = np.random.default_rng(0)
    group = rng.integers(5, size=100_000)
    model = LinearRegression().fit(np.eye(5)[group], group**2)
    assert model.rank_ == 4
    assert_allclose(model.coef_, np.arange(5) ** 2 - 6, rtol=1e-11)


def polynomial(low, high):
    def design(rng):
        x = rng.uniform(low, high, 60)
        return x[:, None] ** np.arange(1, 11), np.sin(x) + rng.standard_normal(60) / 100

    return design


def yearly_series(rng):
    """Sixteen years of prices, output, population and the like, which all grow together."""
    year = np.arange(1947.0, 1963)
    trends = (1 + rng.uniform(0.01, 0.06, 5)) ** (year[:, None] - 1947) * [80, 2e5, 2e3, 1e3, 1e5]
    X = np.column_stack([np.round(trends * rng.normal(1, 0.002, trends.shape), 1), year])
    return X, np.round(X @ [15, -0.03, -2, -1, -0.05, 1800] + rng.normal(0, 300, 16))


@pytest.mark.parametrize(
    "design", [polynomial(0, 1), polynomial(-9, -3), polynomial(0, 100), yearly_series]
)
def test_nearly_collinear_designs_get_as_many_digits_as_qr(design):
    def digits(got, want):
        return -np.log10(np.abs(got / want - 1).max())

    gains = []
    for seed in range(6):
        X, y = design(np.random.default_rng(seed))
        truth, model = rational.Fit(X, y), LinearRegression().fit(X, y)
        q, r = np.linalg.qr(np.column_stack([np.ones(len(X)), X]))
        want = np.append(truth.intercept, truth.coef)
        ours = digits(np.append(model.intercept_, model.coef_), want)
        gains.append(ours - digits(scipy.linalg.solve_triangular(r, q.T @ y), want))
        assert model.rank_ == X.shape[1]
    assert np.mean(gains) > -0.25, gains  # either may be lucky on one sample
    assert min(gains) > -1.5, gains


@pytest.mark.parametrize("gap", [1, 1e-1, 3e-3, 1e-6])
@pytest.mark.parametrize("noise", [1, 1e-7])
@pytest.mark.parametrize("intercept", [True, False])
def test_weights_and_standard_errors_at_every_condition(gap, noise, intercept):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 1)) + gap * rng.standard_normal((40, 3))
    y = X @ [1, 2, 3] + noise * rng.standard_normal(40)
    weights = rng.uniform(0.5, 2, 40) * (np.arange(40) > 2)
    truth = rational.Fit(X, y, 0, weights, intercept)
    model = LinearRegression(fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.coef_, truth.coef, rtol=1e-13 / gap)
    variance = truth.residual_square / (37 - 3 - intercept)
    assert_allclose(model.coef_stderr_**2, variance * truth.inverse.diagonal(), rtol=1e-7)
    mean = np.average(X, axis=0, weights=weights)
    expected = variance * (1 / weights.sum() + mean @ truth.inverse @ mean) * intercept
    assert_allclose(model.intercept_stderr_**2, expected, rtol=1e-5)


@pytest.mark.parametrize("unit", [5e-324, 1e-315, 1e300])
@pytest.mark.parametrize("shape", [(30, 3), (5, 9)])
@pytest.mark.parametrize("size", [1, 1e-3])
def test_the_unit_of_the_sample_weights_changes_nothing(unit, shape, size):
    rng = np.random.default_rng(0)
    X, y = size * rng.standard_normal(shape), rng.standard_normal(shape[0])
    weights = 2.0 ** rng.integers(3, size=len(X))
    plain, scaled = (LinearRegression().fit(X, y, each) for each in (weights, unit * weights))
    for name in ("coef_", "intercept_", "coef_stderr_", "intercept_stderr_"):
        assert_allclose(getattr(scaled, name), getattr(plain, name), rtol=1e-11)


def test_standard_errors_of_a_line():
    x, y = np.random.default_rng(0).random((2, 30))
    line, model = scipy.stats.linregress(x, y), LinearRegression().fit(x[:, None], y)
    assert_allclose(model.coef_stderr_, [line.stderr], rtol=1e-12)
    assert_allclose(model.intercept_stderr_, line.intercept_stderr, rtol=1e-12)


def test_standard_errors_are_unknown_without_spare_rows():
    model = LinearRegression().fit([[0], [1]], [3, 5])
    assert_allclose(model.coef_, [2])
    assert np.isnan([*model.coef_stderr_, model.intercept_stderr_]).all()


@pytest.mark.parametrize("shape", [(50, 6), (12, 11), (12, 12), (12, 40), (5000, 70)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("intercept", [True, False])
def test_agrees_with_scikit_learn_on_plain_data(shape, targets, intercept):
    rng = np.random.default_rng(0)
    X, y = rng.normal(1, 1, shape), rng.standard_normal((shape[0], *targets))
    weights = rng.uniform(0.5, 2, len(X))
    ours = LinearRegression(fit_intercept=intercept).fit(X, y, weights)
    theirs = sklearn.linear_model.LinearRegression(fit_intercept=intercept).fit(X, y, weights)
    for name in ("coef_", "intercept_", "singular_", "rank_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    assert ours.coef_stderr_.shape == ours.coef_.shape


def test_constant_columns_get_no_weight():
    X = np.column_stack([np.full(6, T + 0.1), A, np.zeros(6)])
    model = LinearRegression().fit(X, 2 * A)
    assert_array_equal(model.coef_[::2], 0)
    assert (model.rank_, model.coef_[1]) == (1, pytest.approx(2))
    assert LinearRegression().fit(X[:, ::2], A).predict(X[:1, ::2]) == pytest.approx(2.5)
    assert LinearRegression().fit([[1, 2]], [7]).predict([[5, 5]]) == 7


BASES = {
    "powers": lambda x: (10 * x) ** np.arange(40),
    "bumps": lambda x: np.exp(-50 * (x - np.linspace(-1, 2, 130)) ** 2),
    "narrow bumps": lambda x: np.exp(-200 * (x - np.linspace(-0.5, 1.5, 60)) ** 2),
    "bumps that underflow": lambda x: np.exp(-800 * (x - np.linspace(-1, 2, 130)) ** 2),
}


def test_the_smallest_weights_must_still_fit_once_rounded_to_float32():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = np.float32(rng.random((8, 1)) ** np.arange(30) * 10 ** rng.uniform(-10, 10, 30))
        y = rng.standard_normal(8)
        assert np.std(LinearRegression().fit(X, y).predict(X) - y) < np.std(y)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("seed", range(3))
def test_nearly_dependent_columns_of_all_sizes_still_fit(basis, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((300, 1))
    X, y = BASES[basis](x), np.sin(9 * x[:, 0]) + rng.standard_normal(300) / 10
    assert 0.07 < np.std(LinearRegression().fit(X, y).predict(X) - y) < 0.11
