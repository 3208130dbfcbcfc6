import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as theirs

from fastml.neighbors import KNeighborsClassifier, KNeighborsRegressor

from strategies import make_rows

X, QUERIES = make_rows("noise", 200, 3), make_rows("noise", 100, 3, seed=1)
QUERIES[:10] = X[:10]


def inverse_square(distances):
    exact = distances == 0
    return np.where(exact.any(axis=1, keepdims=True), exact, np.where(exact, 1, distances) ** -2)


def falling(distances):
    return np.exp(-distances)


weightings = pytest.mark.parametrize(
    "weights", ["uniform", None, "distance", "inverse_square", falling, np.ones_like]
)


def fit_both(kind, k, weights, y):
    same = inverse_square if weights == "inverse_square" else weights
    other = getattr(theirs, kind.__name__)(k, weights=same, algorithm="kd_tree")
    return kind(k, weights=weights).fit(X, y), other.fit(X, y)


@weightings
@pytest.mark.parametrize(("k", "classes"), [(1, 2), (2, 2), (4, 3), (4, 40), (15, 70), (199, 5)])
def test_the_classifier_equals_scikit_learns_tied_votes_included(k, classes, weights, rng):
    y = rng.integers(classes, size=200).astype(str)
    model, other = fit_both(KNeighborsClassifier, k, weights, y)
    assert_array_equal(model.classes_, other.classes_)
    for queries in QUERIES, None:
        assert_array_equal(model.predict(queries), other.predict(queries))
        assert_allclose(model.predict_proba(queries), other.predict_proba(queries), rtol=1e-12)


@weightings
@pytest.mark.parametrize("shape", [(200,), (200, 1), (200, 3)])
def test_the_regressor_equals_scikit_learns(shape, weights, rng):
    y = rng.normal(size=shape)
    model, other = fit_both(KNeighborsRegressor, 6, weights, y)
    for queries in QUERIES, None:
        assert_allclose(model.predict(queries), other.predict(queries), atol=1e-13, strict=True)
    assert model.score(QUERIES, y[:100]) == pytest.approx(other.score(QUERIES, y[:100]))


@pytest.mark.parametrize(
    "labels", [[True, False], [7, -3], [2.0, 1.0], ["b", "a"], np.array(["2020", "2010"], "M8[Y]")]
)
def test_a_tied_vote_goes_to_the_first_class_of_any_type(labels):
    model = KNeighborsClassifier(2).fit([[0], [1]], labels)
    assert_array_equal(model.predict([[0]]), np.asarray(labels)[1:], strict=True)


@pytest.mark.parametrize("unit", [1e-320, 1e-200, 1, 1e200, 1e307])
@pytest.mark.parametrize(("weights", "expected"), [("distance", 2.5), ("inverse_square", 1)])
def test_weights_do_not_depend_on_the_unit(weights, expected, unit):
    model = KNeighborsRegressor(2, weights=weights).fit([[unit], [3 * unit]], [0, 10])
    assert_allclose(model.predict([[0]]), [expected], rtol=1e-13)


@pytest.mark.parametrize(
    ("weights", "shares"),
    [([1.5e308, 0.5e308], [0.75, 0.25]), ([5e-324, 5e-324], [0.5, 0.5]), ([9, np.inf], [0, 1])],
)
def test_a_function_may_give_weights_of_any_size(weights, shares):
    model = KNeighborsClassifier(2, weights=lambda _: [weights]).fit([[1], [2]], [0, 1])
    assert_allclose(model.predict_proba([[0]]), [shares])


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, np.nan]])
def test_weights_that_give_no_prediction_are_refused(weights):
    model = KNeighborsRegressor(2, weights=lambda _: [weights]).fit([[1], [2]], [0, 1])
    with pytest.raises(ValueError, match="weights"):
        model.predict([[0]])


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
def test_the_targets_are_copied_and_survive_a_failed_fit(kind):
    y = np.array([3.0, 4.0])
    model = kind(1).fit([[0], [1]], y)
    y[:] = 0
    for faulty in [1, 2, 3], [1, np.nan], None:
        with pytest.raises(ValueError, match="y"):
            model.fit([[5], [6]], faulty)
    with pytest.raises(ValueError, match="weights"):
        kind(weights="nearness").fit([[0], [1]], y)
    assert model.predict([[0], [1]]).tolist() == [3, 4]


def test_float32_targets_stay_float32_and_are_summed_in_float64():
    y = np.float32([2**24, 1, 1, -(2**24)])
    predicted = KNeighborsRegressor(4).fit([[0], [1], [2], [3]], y).predict([[0]])
    assert_array_equal(predicted, np.float32([0.5]), strict=True)
