import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.preprocessing
from numpy.testing import assert_allclose, assert_array_equal

from fastml.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

pytestmark = pytest.mark.kernel

SCALERS = [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler]
MODELS = [
    *(scaler() for scaler in SCALERS),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    StandardScaler(with_mean=False, with_std=False),
    MinMaxScaler((-3, 5), clip=True),
    RobustScaler(with_centering=False, quantile_range=(10, 70), unit_variance=True),
    RobustScaler(with_scaling=False),
]


@pytest.fixture
def X():
    X = np.random.default_rng(0).normal([0, 5, -90, 3, 0], [1, 0.1, 30, 0, 0], (200, 5))
    X[::7, 1] = np.nan
    return X


def column(values, dtype=np.float64):
    return np.array(values, dtype).reshape(-1, 1)


def assert_same_attributes(model, expected):
    for name, value in vars(expected).items():
        if name.endswith("_") and value is None:
            assert getattr(model, name) is None
        elif name.endswith("_"):
            assert_allclose(getattr(model, name), value, rtol=1e-11, err_msg=name)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_matches_scikit_learn(model, X):
    theirs = eval(repr(model), vars(sklearn.preprocessing).copy()).fit(X)
    assert_allclose(model.fit_transform(X), theirs.transform(X), atol=1e-12)
    assert_same_attributes(model, theirs)
    assert_allclose(model.transform(2 * X), theirs.transform(2 * X), atol=1e-12)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "X", "expected"),
    [
        (StandardScaler(), np.full((1000, 2), 1e9 + 0.1), np.zeros((1000, 2))),
        (StandardScaler(), column([1e15, 1e15 + 2] * 50), [-1, 1] * 50),
        (StandardScaler(), column([2**24 - 2, 2**24 - 1], np.float32), [-1, 1]),
        (StandardScaler(), column([2**53 - 2, 2**53 - 1]), [-1, 1]),
        (StandardScaler(), column([-3e200, 3e200]), [-1, 1]),
        (StandardScaler(), column([-3e-200, 3e-200]), [-1, 1]),
        (StandardScaler(), column([-3e38, 3e38], np.float32), [-1, 1]),
        (MinMaxScaler(), column([-3e38, 0, 3e38], np.float32), [0, 0.5, 1]),
        (MinMaxScaler(), column([1e15, 1e15 + 1, 1e15 + 49]), [0, 1 / 49, 1]),
        (MinMaxScaler(), column([0, 5e-324, 1e-323]), [0, 0.5, 1]),
        (MinMaxScaler((2, 3)), column([7, 7]), [2, 2]),
        (MaxAbsScaler(), column([-1e-300, 5e-301]), [-1, 0.5]),
        (RobustScaler(), column([2**53 - 2, 2**53 - 1]), [-1, 1]),
    ],
)
def test_hard_cases_are_exact(model, X, expected):
    scaled = model.fit_transform(X)
    assert_array_equal(scaled, np.reshape(expected, X.shape).astype(X.dtype), strict=True)
    assert_array_equal(model.inverse_transform(scaled), X, strict=True)


def test_a_tiny_float32_range_is_not_taken_for_constant():
    scaled = MinMaxScaler().fit_transform(column([1e-7, 2e-7, 3e-7], np.float32))
    assert_allclose(scaled, column([0, 0.5, 1]), rtol=1e-7)


def test_fitted_rows_never_leave_the_feature_range(X):
    for low, high in np.sort(np.random.default_rng(0).normal(size=(50, 2))):
        scaled = MinMaxScaler((low, high)).fit_transform(X[:, :1])
        assert scaled.min() == low
        assert high - 1e-15 < scaled.max() <= high


def test_max_abs_clips_on_request():
    assert MaxAbsScaler(clip=True).fit([[2]]).transform([[-5], [1]]).tolist() == [[-1], [0.5]]


@pytest.mark.parametrize("scaler", SCALERS[:3])
def test_batches_give_the_fit_of_all_rows(scaler, X):
    X[:50, 0] = X[150:, 2] = np.nan  # columns that some batches lack
    model = scaler()
    for batch in np.split(X, [1, 50, 150]):
        model.partial_fit(batch)
    assert_same_attributes(model, scaler().fit(X))
    assert_same_attributes(model.fit(X[60:70]), scaler().fit(X[60:70]))


def test_a_bad_batch_leaves_the_model_as_it_was():
    model = StandardScaler().partial_fit(pd.DataFrame({"a": [1, 3]})).partial_fit([[2]])
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit([[5], [np.inf]])
    assert (model.mean_, model.n_samples_seen_, model.feature_names_in_) == (2, 3, ["a"])


def test_weights_count_as_repeats(X):
    repeats = np.arange(len(X)) % 4
    expected = StandardScaler().fit(X.repeat(repeats, axis=0))
    model = StandardScaler()
    assert_allclose(
        model.fit_transform(X, sample_weight=repeats), expected.transform(X), atol=1e-12
    )
    assert_same_attributes(model, expected)


@pytest.mark.parametrize("scaler", SCALERS)
def test_a_column_of_only_nan_stays_so(scaler):
    scaled = scaler().fit_transform([[np.nan, 1], [np.nan, 2]])
    assert np.isnan(scaled).tolist() == [[True, False]] * 2


@pytest.mark.parametrize("scaler", SCALERS)
def test_any_container_gives_the_same_bits_and_is_left_alone(scaler):
    whole = np.random.default_rng(0).integers(0, 255, (40, 3))
    clean = whole.astype(np.float64)
    expected = scaler(copy=False).fit_transform(clean)
    assert_array_equal(clean, whole)
    layouts = whole.astype(np.uint8), clean.astype(">f8"), np.asfortranarray(clean)
    for data in *layouts, whole.tolist(), pd.DataFrame(whole), pl.DataFrame(whole):
        assert_array_equal(scaler().fit_transform(data), expected, strict=True)


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, RobustScaler])
def test_a_span_beyond_float64_is_refused(scaler):
    with pytest.raises(ValueError, match=r"Column 'far' .* cannot hold"):
        scaler().fit(pd.DataFrame({"near": [0, 1], "far": [-1.7e308, 1.7e308]}))


@pytest.mark.parametrize(
    ("scaler", "name", "value"),
    [
        (StandardScaler, "with_mean", "no"),
        (StandardScaler, "copy", None),
        (MinMaxScaler, "feature_range", (1, 1)),
        (MinMaxScaler, "feature_range", 1),
        (MinMaxScaler, "feature_range", (0, np.nan)),
        (MaxAbsScaler, "clip", 1),
        (RobustScaler, "quantile_range", (75, 25)),
        (RobustScaler, "quantile_range", (0, 101)),
    ],
)
def test_a_bad_parameter_is_named(scaler, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        scaler(**{name: value}).fit([[1]])
