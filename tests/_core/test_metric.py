import math

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance as scipy_distance
from sklearn.datasets import load_digits

from fastml._core.metric import DEFINITIONS, resolve_metric
from fastml.distance import cdist, pdist

import reference
import strategies
from rational import exact

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize(
    ("name", "p"), [("l1", 1), ("l2", 2), ("p", 2), ("chebychev", np.inf), ("infinity", np.inf)]
)
def test_aliases(name, p, rng):
    X = rng.normal(size=(4, 3))
    assert_allclose(cdist(X, X, name), reference.minkowski(X, X, p), rtol=1e-13)


@settings(max_examples=60)
@given(strategies.around(4, 8), strategies.around(4, 8, 16, 32, 64), strategies.dtypes)
def test_transforms_around_every_edge(count, width, dtype):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(count + 1, width + 2)).astype(dtype)
    w, root = rng.random(width + 2), rng.normal(size=(width + 2, width))
    cases = {name: {"w": w} for name in ("cityblock", "cosine", "correlation")}
    cases["mahalanobis"] = {"VI": root @ root.T}
    tolerance = 10 * reference.TOLERANCE[dtype]
    for metric, params in cases.items():
        expected = scipy_distance.pdist(X.astype(float), metric, **params)
        assert_allclose(pdist(X, metric, **params), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis", "cosine", "correlation"])
def test_a_row_is_transformed_alike_alone_and_in_a_batch(name, dtype, rng):
    X = rng.normal(size=(50, 19)).astype(dtype)
    metric = resolve_metric(name, {}, [X])
    alone = [metric.prepare(row[None], "X") for row in X]
    assert_array_equal(np.vstack(alone), metric.prepare(X, "X"))


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("minkowski", {"p": 3, "w": [0.3, 0.7, 5]}),
        ("seuclidean", {}),
        ("mahalanobis", {}),
        ("mahalanobis", {"VI": np.eye(3) + 0.3}),
        ("correlation", {}),
    ],
)
def test_an_offset_costs_no_digits(metric, params, dtype, rng):
    X = rng.permutation(60).reshape(20, 3).astype(dtype)
    offset, tolerance = 0.25 / np.finfo(dtype).eps, 10 * reference.TOLERANCE[dtype]
    expected = scipy_distance.pdist(X.astype(float), metric, **params)
    assert_allclose(pdist(X + offset, metric, **params), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis", "cosine", "correlation"])
@pytest.mark.parametrize("sign", [-1, 1])
def test_metrics_without_a_unit_ignore_it(metric, sign, dtype, rng):
    X = rng.integers(-99, 99, (20, 4)).astype(dtype)
    scaled = np.ldexp(X, sign * (np.finfo(dtype).maxexp - 9))
    assert_allclose(pdist(scaled, metric), pdist(X, metric), rtol=10 * reference.TOLERANCE[dtype])


def test_cosine_keeps_small_angles_and_stays_within_two(rng):
    assert_allclose(cdist([[1, 0]], [[1, 1e-10]], "cosine"), 5e-21, rtol=1e-13)
    X = rng.normal(size=(200, 7))
    assert cdist(X, -X, "cosine").max() == 2


def test_a_constant_row_is_at_one_under_correlation(dtype):
    X = dtype([[0.1] * 7, [3.3] * 7, range(7)])
    assert pdist(X, "correlation").tolist() == [0, 1, 1]


@pytest.mark.parametrize("metric", ["cosine", "correlation", "euclidean", "chebyshev"])
@pytest.mark.parametrize("ignored", [0.7, 1e20, 1e308])
def test_a_column_of_weight_zero_has_no_effect(metric, ignored, rng):
    X, w = np.vstack([np.full((2, 6), 0.1), rng.normal(size=(5, 6))]), rng.random(6)
    padded = np.column_stack([ignored * (-1) ** np.arange(7), X])
    assert_allclose(pdist(padded, metric, w=[0, *w]), pdist(X, metric, w=w), rtol=1e-12)


def test_a_singular_weight_matrix_measures_within_its_range(rng):
    X, direction = rng.normal(size=(9, 4)), np.array([1.0, -2, 0, 3])
    found = pdist(X, "mahalanobis", VI=np.outer(direction, direction))
    assert_allclose(found, scipy_distance.pdist(X @ direction[:, None]), atol=1e-13)
    assert not pdist(X, "mahalanobis", VI=np.zeros((4, 4))).any()


def test_the_pseudo_inverse_that_the_error_suggests_is_accepted(dtype):
    X = load_digits().data[:300]  # some pixels are always blank
    with pytest.raises(ValueError, match="Column 0 is constant"):
        pdist(X, "mahalanobis")
    VI = np.linalg.pinv(np.cov(X.T)).astype(dtype)
    expected = scipy_distance.pdist(X[:20], "mahalanobis", VI=VI.astype(float))
    assert_allclose(pdist(X[:20], "mahalanobis", VI=VI), expected, rtol=np.finfo(dtype).eps ** 0.5)


def test_mahalanobis_is_accurate_whatever_the_columns_units(rng):
    units = np.array([1e-9, 1, 1e9])
    X, VI = rng.normal(size=(6, 3)) * units, (np.eye(3) + 0.5) / units / units[:, None]
    gaps = exact(X[1:]) - exact(X[0])
    expected = np.sqrt(((gaps @ exact(VI)) * gaps).sum(axis=1).astype(float))
    assert_allclose(cdist(X[:1], X[1:], "mahalanobis", VI=VI)[0], expected, rtol=1e-13)


def test_haversine_at_known_places():
    places = [[0, 1e-9], [math.pi / 2, 1], [0, -math.pi / 2], [0, math.pi]]
    expected = [[1e-9, math.pi / 2, math.pi / 2, math.pi]]
    assert_allclose(cdist([[0, 0]], places, "haversine"), expected, rtol=1e-13)


def test_haversine_resolves_adjacent_float32_latitudes():
    X = np.float32([[0.9, 2], [0.9 + 2**-23, 2]])
    for found in (pdist(X, "haversine")[0], cdist(X, X, "haversine")[0, 1]):
        assert_allclose(found, X[1, 0] - X[0, 0], rtol=2e-6)


def test_a_function_cannot_change_the_input():
    def spoiling(x, y):
        x -= y
        y.fill(0)
        return abs(x).sum()

    X = np.array([[1.0], [3], [7]])
    assert pdist(X, spoiling).tolist() == [2, 6, 4]
    assert X.ravel().tolist() == [1, 3, 7]


@pytest.mark.parametrize("metric", ["euclidian", None, 2])
def test_an_unknown_metric_lists_the_known_ones(metric):
    with pytest.raises(ValueError, match=f"Unknown metric {metric!r}") as caught:
        pdist(np.eye(2), metric)
    assert all(name in str(caught.value) for name in DEFINITIONS)


@pytest.mark.parametrize(
    ("metric", "params", "message"),
    [
        ("minkowski", {"p": 0}, "p must be above 0"),
        ("minkowski", {"p": np.nan}, "p must be a finite number"),
        ("minkowski", {"w": [1, -2]}, r"w\[1\] is -2.0, but weights must not be negative"),
        ("cosine", {"w": [-1, 2]}, "must not be negative"),
        ("minkowski", {"w": [0, 0]}, "Every weight in w is zero"),
        ("minkowski", {"w": [1, 2, 3]}, r"w must have shape \(2,\)"),
        ("minkowski", {"w": [1, np.nan]}, "w contains NaN at index 1"),
        ("minkowski", {"p": 0.001, "w": [0.9, 0.1]}, r"w\[1\] \*\* \(1 / p\) is outside"),
        ("minkowski", {"p": 0.001, "w": [9, 1]}, r"w\[0\] \*\* \(1 / p\) is outside"),
        ("manhattan", {"w": [1, 1e308]}, "overflows float64 once weighted"),
        ("seuclidean", {"V": [1, 0]}, r"V\[1\] is 0.0"),
        ("mahalanobis", {"VI": [[1, 2], [2, 1]]}, "VI is indefinite"),
        ("mahalanobis", {"VI": [[0, 1], [1, 0]]}, "VI is indefinite"),
        ("mahalanobis", {"VI": -np.eye(2)}, "VI is indefinite"),
        ("mahalanobis", {"VI": np.diag([1e10, -1])}, "VI is indefinite"),
        ("mahalanobis", {"VI": np.eye(3)}, r"VI must have shape \(2, 2\)"),
        ("mahalanobis", {}, "covariance of the data is singular"),
        ("haversine", {}, "latitude 40.0 at row 2, which looks like degrees"),
        (lambda x, y: np.nan, {}, "never NaN"),
        (lambda x, y: x - y, {}, "one number"),
    ],
)
def test_bad_parameters_say_what_is_wrong(metric, params, message):
    with pytest.raises(ValueError, match=message):
        pdist([[0, 0], [1, 2], [40, 80]], metric, **params)


@pytest.mark.parametrize(
    ("X", "metric", "message"),
    [
        ([[0, 0], [1, -74]], "haversine", "longitude -74.0 at row 1, which looks like degrees"),
        (np.eye(3), "haversine", "takes 2 columns"),
        ([[0, 5], [1, 5]], "seuclidean", "Column 1 is constant.*pass V"),
    ],
)
def test_rows_that_do_not_suit_the_metric_are_refused(X, metric, message):
    with pytest.raises(ValueError, match=message):
        pdist(X, metric)


def test_a_parameter_of_another_metric_is_refused():
    with pytest.raises(TypeError, match="'manhattan' has no parameter 'p'"):
        pdist(np.eye(2), "manhattan", p=3)


@pytest.mark.parametrize("width", [1, 2, 7, 8, 9, 33])
def test_a_direction_is_the_same_at_every_length(width, dtype, rng):
    """Ordinary lengths take a shorter route than the others."""
    limits, row = np.finfo(dtype), rng.integers(1, 8, width) * rng.choice([-1, 1], width)
    exponents = np.arange(limits.minexp - limits.nmant, limits.maxexp - 3)
    rows = np.ldexp(row, exponents[:, None]).astype(dtype)
    found = resolve_metric("cosine", {}, [rows]).prepare(rows, "X")
    expected = np.append(row / math.sqrt(row @ row), 0).astype(dtype)
    assert_array_equal(found, np.tile(expected, (len(rows), 1)))
