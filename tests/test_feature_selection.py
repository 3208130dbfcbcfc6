import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.feature_selection import f_classif

from fastml.feature_selection import SelectKBest, VarianceThreshold, signal_to_noise

pytestmark = pytest.mark.kernel


@pytest.fixture
def data():
    """Multiples of 2**-10, so that the shifts and scales below are exact."""
    random = np.random.default_rng(0)
    y = random.integers(0, 4, 200)
    return np.round(1024 * (random.normal(size=(200, 4)) + np.outer(y, [0, 2, 0.3, 1]))) / 1024, y


def test_classes_give_the_f_statistic_without_its_degrees_of_freedom(data):
    X, y = data
    expected = stats.f_oneway(*(X[y == label] for label in range(4))).statistic * 3 / 196
    for labels in y, y.astype(float), [f"class {label}" for label in y], pd.Series(y * 1000):
        assert_allclose(signal_to_noise(X, labels), expected, rtol=1e-11)


def test_real_targets_give_the_odds_of_r_squared(data):
    X, y = data
    prices = np.arange(200) // 2 + 50 * y  # whole, but they rarely repeat
    for values, target in (y + 0.5, "auto"), (y, "real"), (prices, "auto"):
        r = np.corrcoef(X.T, values)[-1, :-1]
        assert_allclose(signal_to_noise(X, values, target=target), r**2 / (1 - r**2), rtol=1e-11)
    assert_array_equal(
        signal_to_noise(X, prices, target="classes"),
        signal_to_noise(X, prices + 0.0, target="classes"),
    )
    assert (signal_to_noise(X, prices, target="classes") > signal_to_noise(X, prices)).all()


@pytest.mark.parametrize("target", ["classes", "real"])
@pytest.mark.parametrize(("offset", "unit"), [(2.0**40, 1), (0, 2.0**700), (0, 2.0**-700)])
def test_the_score_ignores_offset_and_unit(data, target, offset, unit):
    X, y = data
    moved = signal_to_noise(X * unit + offset, y, target=target)
    assert_allclose(moved, signal_to_noise(X, y, target=target), rtol=1e-11)


def test_the_ends_of_the_scale():
    X = [[0.1, 0.3], [0.1, 0.3], [0.1, 0.3], [0.1, 0.7], [0.1, 0.7]]
    assert signal_to_noise(X, [0, 0, 0, 1, 1]).tolist() == [0, np.inf]
    assert signal_to_noise(X, [0.5] * 5).tolist() == [0, 0]


def test_faint_noise_is_measured():
    y = np.array([-1.0, -1, 1, 1])
    X = (y + 2.0**-30 * np.array([1, -1, 1, -1]))[:, None]
    assert_allclose(signal_to_noise(X, y, target="real"), 2.0**60, rtol=1e-6)


@pytest.mark.parametrize(
    ("y", "message"),
    [(["a", None], "missing label"), ([0.5, np.nan], "NaN"), (np.eye(2), "one value for each")],
)
def test_a_bad_target_is_explained(y, message):
    with pytest.raises(ValueError, match=message):
        signal_to_noise([[1], [2]], y)


def test_the_best_features_keep_their_order_and_names(data):
    X, y = data
    model = SelectKBest(k=2).fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert model.get_feature_names_out().tolist() == ["b", "d"]
    assert_array_equal(model.transform(X), X[:, [1, 3]])
    assert_array_equal(model.inverse_transform(X[:, [1, 3]]), X * [0, 1, 0, 1])
    with pytest.raises(ValueError, match="2 were selected"):
        model.inverse_transform(X)


def test_another_score_may_bring_p_values(data):
    model = SelectKBest(f_classif, k=1).fit(*data)
    assert_array_equal((model.scores_, model.pvalues_), f_classif(*data))


@pytest.mark.parametrize(("k", "kept"), [(0, []), (1, [1]), (3, [1, 2, 3]), ("all", [0, 1, 2, 3])])
def test_ties_go_to_the_first_and_nan_ranks_last(data, k, kept):
    model = SelectKBest(lambda X, y: [np.nan, 5, -np.inf, 5], k=k).fit(*data)
    assert model.get_support(indices=True).tolist() == kept
    assert_array_equal(model.transform(data[0]), data[0][:, kept])


def test_asking_for_too_many_keeps_all(data):
    with pytest.warns(UserWarning, match="k=10"):
        assert SelectKBest().fit(*data).get_support().all()


def test_only_constant_features_have_no_variance():
    X = np.array([[1e9 + 0.1, 1e-200, np.nan, 0], [1e9 + 0.1, 2e-200, np.nan, 2]] * 500)
    X[0, 3] = np.nan
    assert_array_equal(VarianceThreshold().fit_transform(X), X[:, [1, 3]])
    assert VarianceThreshold(0.5).fit(X).get_support(indices=True).tolist() == [3]
    with pytest.raises(ValueError, match="No feature"):
        VarianceThreshold(1).fit(X)
