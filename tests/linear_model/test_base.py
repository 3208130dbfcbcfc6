"""What every linear model promises about its input and its predictions."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml.exceptions import DataConversionWarning
from fastml.linear_model import BayesianRidge, Lasso, LassoCV, LinearRegression, Ridge, RidgeCV

pytestmark = pytest.mark.kernel

MODELS = {
    "LinearRegression": LinearRegression,
    "Ridge": Ridge,
    "RidgeCV": RidgeCV,
    "Lasso": partial(Lasso, 0.1, tol=1e-12),
    "LassoCV": partial(LassoCV, alphas=5, tol=1e-12),
    "BayesianRidge": BayesianRidge,
}


@pytest.fixture(params=MODELS)
def make(request):
    return MODELS[request.param]


@pytest.fixture(params=[(40, 4), (15, 20)], ids=["tall", "wide"])
def data(request):
    rng = np.random.default_rng(0)
    X = 2 * rng.integers(-5, 6, request.param).astype(float)
    return X, X[:, 0] - 2 * X[:, 1] + rng.integers(-2, 3, len(X))


def test_any_container_gives_the_same_model(make, data):
    X, y = data
    expected = make().fit(X, y).predict(X)
    locked = X.copy()
    locked.flags.writeable = False
    forms = [X.tolist(), X.astype(np.int8), X.astype(">f8"), np.asfortranarray(X), locked]
    for form in [*forms, pd.DataFrame(X), pl.DataFrame(X), np.repeat(X, 2, axis=1)[:, ::2]]:
        assert_array_equal(make().fit(form, pd.Series(y)).predict(form), expected)


@pytest.mark.parametrize(("offset", "dtype"), [(1.7e9, "f8"), (1e15, "f8"), (2**24 - 64, "f4")])
def test_predictions_are_accurate_far_from_zero(make, data, offset, dtype):
    X, y = data
    far = (X + offset).astype(dtype)
    model = pickle.loads(pickle.dumps(make().fit(far, y)))
    assert model.coef_.dtype == model.predict(far).dtype == dtype
    tolerance = 1e-4 if dtype == "f4" else 1e-8
    assert_allclose(model.predict(far), make().fit(X, y).predict(X), atol=tolerance)


def test_predictions_follow_edited_weights():
    model = LinearRegression().fit([[1000], [1001]], [0, 1])
    model.coef_, model.intercept_ = np.array([2.0]), 5.0
    assert_allclose(model.predict([[1000], [0]]), [2005, 5])


@pytest.mark.parametrize("count", [2, 100])
def test_edited_weights_owe_nothing_to_the_fitted_ones(count, dtype, rng):
    X = (rng.standard_normal((100, 3)) + 1e6).astype(dtype)
    model = LinearRegression().fit(X, (X - 1e6) @ rng.random((3, 2)))
    model.coef_, model.intercept_ = np.array([1, -1, 0], dtype), 0.0
    assert_array_equal(model.predict(X[:count]), X[:count, 0] - X[:count, 1], strict=True)


def test_the_model_shares_no_memory_with_its_input(make, data):
    X, y = data
    before = X.copy(), y.copy()
    model = make().fit(X, y)
    assert_array_equal(X, before[0])
    assert_array_equal(y, before[1])
    saved = pickle.dumps(model)
    X[:], y[:] = 0, 0
    assert pickle.dumps(model) == saved


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_missing_value_is_named_and_leaves_the_model_alone(make, data, value, intercept):
    X, y = data
    model = make(fit_intercept=intercept).fit(X, y)
    saved = pickle.dumps(model)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.loc[7, "x2"] = value
    with pytest.raises(ValueError, match=r"X contains (NaN|infinity) at row 7, column 'x2'"):
        model.fit(frame, y, sample_weight=np.arange(len(y)) != 7)
    assert pickle.dumps(model) == saved


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV", "Lasso", "BayesianRidge"])
def test_rows_without_weight_do_not_count(name, data):
    X, y = data
    expected = MODELS[name]().fit(X[1:], y[1:]).predict(X[1:])
    X[0], y[0] = 1e30, -1e30
    model = MODELS[name]().fit(X, y, sample_weight=np.arange(len(y)) > 0)
    assert_allclose(model.predict(X[1:]), expected, atol=1e-7)


def test_a_constant_target_is_predicted_exactly(make, data):
    X, y = data
    assert_array_equal(make().fit(X, np.full(len(y), 0.1)).predict(X), 0.1)


@pytest.mark.parametrize("name", ["LassoCV", "BayesianRidge"])
def test_models_of_one_target(name, data):
    X, y = data
    with pytest.warns(DataConversionWarning):
        assert MODELS[name]().fit(X, y[:, None]).predict(X).shape == y.shape
    with pytest.raises(ValueError, match="takes one target, but y has 2 columns"):
        MODELS[name]().fit(X, X[:, :2])


def test_weights_beyond_the_range_of_float32_are_refused():
    with pytest.raises(ValueError, match="too large for float32"):
        LinearRegression().fit(np.float32([[0], [1e-30], [2e-30]]), [0, 1e9, 2e9])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearRegression(fit_intercept="yes"), "fit_intercept must be True or False"),
        (Ridge(-1), "alpha must hold one or more numbers of at least 0"),
        (Ridge(np.nan), "alpha contains NaN"),
        (Ridge([1, 2]), "alpha holds 2 numbers, but y has 1 target"),
        (Ridge(solver="sag"), "solver must be one of"),
        (RidgeCV([]), "alphas must hold one or more"),
        (RidgeCV([0, 1]), "alphas must be above 0 to leave one out"),
        (RidgeCV(cv=3, store_cv_results=True), "store_cv_results=True works only when leaving"),
        (RidgeCV(scoring=3), "scoring must be"),
        (Lasso(-1), "alpha must be at least 0"),
        (Lasso(max_iter=0), "max_iter must be at least 1"),
        (Lasso(precompute=np.eye(4)), "precompute must be one of"),
        (LassoCV(alphas=0), "alphas must be at least 1"),
        (LassoCV(eps=0), "eps must be above 0"),
        (BayesianRidge(alpha_fixed=0), "alpha_fixed must be above 0"),
        (BayesianRidge(lambda_init=1, lambda_fixed=1), "lambda_init has no effect"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(np.eye(10, 4), np.arange(10))
