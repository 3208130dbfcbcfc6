import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from fastml.linear_model import LinearRegression
from fastml.model_selection._bias_variance import bias_variance


@pytest.fixture
def split():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (120, 1))
    y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.3, 120)
    return X[:80], y[:80], X[80:], y[80:]


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_the_parts_are_those_of_the_predictions_and_add_up(split, offset):
    X, y, X_test, y_test = split
    predictions = []

    class Recorder(LinearRegression):
        def predict(self, X):
            predictions.append(super().predict(X))
            return predictions[-1]

    y, y_test = np.column_stack([y, -2 * y]) + offset, np.column_stack([y_test, y_test]) + offset
    model = Recorder()
    result = bias_variance(model, X, y, X_test, y_test, n_rounds=20, random_state=0)
    errors = np.array(predictions) - y_test
    assert len(errors) == 20
    assert_allclose(
        result, [np.mean(errors**2), np.mean(errors.mean(0) ** 2), errors.var(0).mean()]
    )
    assert not hasattr(model, "coef_")


def test_the_variance_of_a_mean_is_the_known_one(split):
    result = bias_variance(DummyRegressor(), *split, n_rounds=500, random_state=0)
    assert result.variance == pytest.approx(split[1].var() / 80, rel=0.2)


def test_more_neighbours_trade_variance_for_bias(split):
    few, many = (
        bias_variance(KNeighborsRegressor(k), *split, n_rounds=20, random_state=0) for k in (1, 40)
    )
    assert few.variance > many.variance
    assert few.bias_squared < many.bias_squared


def test_frames_reach_a_pipeline_and_lists_give_the_same(split):
    X, y, X_test, y_test = split
    frame, test_frame = (pd.DataFrame(rows, columns=["x"]) for rows in (X, X_test))
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["x"])), LinearRegression())
    options = {"n_rounds": 3, "random_state": 0}
    got = bias_variance(
        pipeline, frame, pd.Series(y, range(80, 0, -1)), test_frame, y_test, **options
    )
    assert got == bias_variance(LinearRegression(), *(part.tolist() for part in split), **options)


def test_bad_input_is_named(split):
    X, y, X_test, y_test = split
    with pytest.raises(TypeError, match="estimator must be an object"):
        bias_variance(LinearRegression, *split)
    with pytest.raises(ValueError, match="X_train has 80, y_train has 79"):
        bias_variance(LinearRegression(), X, y[1:], X_test, y_test)
    with pytest.raises(ValueError, match="y_test has 2 target"):
        bias_variance(LinearRegression(), X, y, X_test, np.column_stack([y_test, y_test]))
    with pytest.raises(ValueError, match="n_rounds must be at least 2"):
        bias_variance(LinearRegression(), *split, n_rounds=1)
