import numpy as np
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold

from fastml.linear_model import Ridge, RidgeCV

import rational


def plain(rng):
    return rng.normal(1, 1, (12, 4))


def wide(rng):
    return rng.normal(1, 1, (6, 8))


def one_more_row_than_columns(rng):
    return 1e4 * rng.normal(1, 1, (6, 5))


def far_and_badly_scaled(rng):
    return (plain(rng) + 1e6) * [1e9, 1, 1e-3, 1e4]


def lone_category(rng):
    return 1e6 * np.column_stack([plain(rng), np.arange(12) == 3])


def outlier(rng):
    return plain(rng) * np.where(np.arange(12) == 5, 1e5, 1)[:, None]


def repeated_rows(rng):
    return np.repeat(wide(rng)[:4], [1, 2, 1, 3], axis=0)


def repeated_columns(rng):
    return np.tile(plain(rng)[:, :2], 2)


def repeated_but_for_rounding(rng):
    X = plain(rng)[:, :3]
    return np.column_stack([X, X.sum(axis=1) + 1e4 - 1e4])


def lone_category_beside_those(rng):
    return np.column_stack([repeated_but_for_rounding(rng), np.arange(12) == 3])


@pytest.mark.parametrize(
    "design",
    [
        plain,
        wide,
        one_more_row_than_columns,
        far_and_badly_scaled,
        lone_category,
        outlier,
        repeated_rows,
        repeated_columns,
        repeated_but_for_rounding,
        lone_category_beside_those,
    ],
)
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_errors_are_those_of_exact_refits(design, intercept):
    rng, alphas = np.random.default_rng(0), [1e-6, 10]
    X = design(rng)
    y, weights = rng.standard_normal(len(X)), rng.integers(1, 4, len(X))
    expected = np.empty((len(X), 2))
    for row, column in np.ndindex(expected.shape):
        others = weights * (np.arange(len(X)) != row)
        refit = rational.Fit(X, y, alphas[column], others, intercept)
        expected[row, column] = weights[row] * (y[row] - refit.predict(X[[row]])[0]) ** 2
    model = RidgeCV(alphas, fit_intercept=intercept, store_cv_results=True).fit(X, y, weights)
    assert_allclose(model.cv_results_, expected, rtol=1e-6)
    assert_allclose(model.best_score_, -expected.mean(axis=0).min(), rtol=1e-6)


@pytest.mark.parametrize("shape", [(3000, 40), (30, 50)])
@pytest.mark.parametrize(
    "options",
    [
        {"store_cv_results": True},
        {"store_cv_results": True, "alpha_per_target": True},
        {"store_cv_results": True, "scoring": "neg_mean_absolute_error"},
        {"alpha_per_target": True, "scoring": "r2"},
        {"cv": 3},
        {"cv": 3, "scoring": "neg_mean_absolute_error"},
    ],
    ids=str,
)
def test_agrees_with_scikit_learn(shape, options):
    rng, alphas = np.random.default_rng(0), np.logspace(-1, 4, 6)
    X = rng.normal(1, 1, shape)
    y = X @ rng.standard_normal((shape[1], 2)) + [1, 40] * rng.standard_normal((len(X), 2))
    weights = rng.uniform(0.5, 2, len(X))
    ours = RidgeCV(alphas, **options).fit(X, y, weights)
    theirs = sklearn.linear_model.RidgeCV(alphas, **options).fit(X, y, weights)
    for name in {"alpha_", "best_score_", "coef_", "intercept_", "cv_results_"} & set(vars(theirs)):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, 1e-9, strict=True)


@pytest.mark.parametrize("design", [plain, wide, repeated_columns, outlier])
def test_very_many_targets_are_each_fitted_as_if_alone(design):
    rng = np.random.default_rng(0)
    X = design(rng)
    y = rng.standard_normal((len(X), 100_000))  # their products would take 80 GB
    together = RidgeCV(store_cv_results=True).fit(X, y)
    alone = RidgeCV(store_cv_results=True).fit(X, y[:, -1])
    assert_allclose(together.cv_results_[:, -1], alone.cv_results_, rtol=1e-4)
    assert_allclose(together.coef_[-1], Ridge(together.alpha_).fit(X, y[:, -1]).coef_, rtol=1e-6)


def test_groups_reach_the_splitter():
    X, y = np.random.default_rng(0).standard_normal((2, 30, 3))
    groups = np.arange(30) % 5
    by_groups = RidgeCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    by_pairs = RidgeCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    assert by_groups.best_score_ == by_pairs.best_score_
    assert_allclose(by_groups.coef_, Ridge(by_groups.alpha_).fit(X, y).coef_)


def test_one_row_is_refused():
    with pytest.raises(ValueError, match="needs 2 rows"):
        RidgeCV().fit([[1]], [1])


@pytest.mark.parametrize("sharpness", [10, 50, 800])
def test_leaving_one_out_ignores_directions_that_are_nearly_noise(sharpness):
    rng = np.random.default_rng(0)
    x = rng.random((300, 1))
    X, y = np.exp(-sharpness * (x - np.linspace(-1, 2, 130)) ** 2), np.sin(9 * x[:, 0])
    y += rng.standard_normal(300) / 10
    centred = X - X.mean(axis=0)
    hat = centred @ np.linalg.solve(centred.T @ centred + np.eye(130), centred.T) + 1 / 300
    errors = RidgeCV([1], store_cv_results=True).fit(X, y).cv_results_[:, 0]
    assert_allclose(errors, ((y - hat @ y) / (1 - hat.diagonal())) ** 2, atol=1e-7)


@pytest.mark.parametrize("size", [1e3, 1e5, 1e7, 1e10, 1e15])
@pytest.mark.parametrize("targets", [1, 2])
def test_the_only_row_with_a_value_in_a_large_column_is_left_out_exactly(size, targets):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_normal((30, 3)), size * (np.arange(30) == 7)])
    y, weights = rng.standard_normal((30, targets)), rng.integers(1, 4, 30)
    model = RidgeCV(store_cv_results=True).fit(X, y, weights)
    for column, alpha in enumerate(model.alphas):
        refit = rational.Fit(X, y[:, -1], alpha, weights * (np.arange(30) != 7))
        expected = weights[7] * (y[7, -1] - refit.predict(X[[7]])[0]) ** 2
        assert model.cv_results_[7, -1, column] == pytest.approx(expected, rel=1e-6)
