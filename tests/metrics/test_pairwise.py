import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import pairwise as theirs

from fastml.metrics import pairwise

import reference

pytestmark = pytest.mark.kernel

METRICS = [
    *((name, {}) for name in ("euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev")),
    *((name, {}) for name in ("sqeuclidean", "cosine", "correlation", "haversine")),
    ("euclidean", {"squared": True}),
    ("minkowski", {"p": 3, "w": [1, 2, 0, 4]}),
    ("seuclidean", {"V": np.array([1.0, 2, 3, 4])}),
    ("mahalanobis", {"VI": np.eye(4) + 1}),
    (lambda x, y, p: (abs(x - y) ** p).sum(), {"p": 3}),
]


@pytest.fixture(params=METRICS, ids=lambda case: getattr(case[0], "__name__", case[0]))
def case(request, dtype, rng):
    """Two inputs, a metric, its parameters, and scikit-learn's float64 matrix."""
    metric, params = request.param
    width = 2 if metric == "haversine" else 4
    X, Y = (rng.uniform(-1.5, 1.5, (count, width)).astype(dtype) for count in (19, 35))
    expected = theirs.pairwise_distances(X.astype(float), Y.astype(float), metric, **params)
    return X, Y, metric, params, expected


def assert_close(found, expected, dtype):
    tolerance = 10 * reference.TOLERANCE[dtype]
    assert found.dtype == dtype
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_a_matrix_agrees_with_scikit_learn(case, dtype):
    X, Y, metric, params, expected = case
    assert_close(pairwise.pairwise_distances(X, Y, metric, **params), expected, dtype)


def test_one_input_gives_an_exactly_symmetric_matrix(case, dtype):
    X, Y, metric, params, expected = case
    square = pairwise.pairwise_distances(np.vstack([X, Y]), metric=metric, **params)
    assert_close(square[: len(X), len(X) :], expected, dtype)
    assert_array_equal(square, square.T)
    assert not square.diagonal().any()


def test_paired_distances_are_the_diagonal(case, dtype):
    X, Y, metric, params, expected = case
    found = pairwise.paired_distances(X, Y[: len(X)], metric=metric, **params)
    assert_close(found, expected.diagonal(), dtype)


@pytest.mark.parametrize("axis", [0, 1])
def test_argmin_finds_the_least_of_the_matrix(case, axis, dtype):
    X, Y, metric, params, expected = case
    options = {"axis": axis, "metric": metric, "metric_kwargs": params}
    nearest, distances = pairwise.pairwise_distances_argmin_min(X, Y, **options)
    assert_array_equal(nearest, expected.argmin(axis), strict=True)
    assert_array_equal(pairwise.pairwise_distances_argmin(X, Y, **options), nearest)
    assert_close(distances, expected.min(axis), dtype)


@pytest.mark.parametrize(("height", "heights"), [(0, [1] * 19), (8.5, [8, 8, 3]), (99, [19])])
def test_strips_fit_the_working_memory_and_make_up_the_matrix(case, height, heights, dtype):
    X, Y, metric, params, expected = case
    size = height * len(Y) * Y.itemsize / 2**20
    strips = list(
        pairwise.pairwise_distances_chunked(X, Y, metric=metric, working_memory=size, **params)
    )
    assert list(map(len, strips)) == heights
    assert_close(np.vstack(strips), expected, dtype)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_strips_share_the_defaults_of_the_whole_input(metric, rng):
    X = rng.normal(size=(12, 3))
    strips = pairwise.pairwise_distances_chunked(X, metric=metric, working_memory=0)
    assert_close(np.vstack(list(strips)), theirs.pairwise_distances(X, metric=metric), np.float64)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("euclidean_distances", {}),
        ("euclidean_distances", {"squared": True}),
        ("manhattan_distances", {}),
        ("cosine_distances", {}),
        ("haversine_distances", {}),
    ],
)
def test_the_named_functions_agree_with_scikit_learn(name, options, rng):
    X, Y = rng.random((7, 2)), rng.random((5, 2))
    for inputs in [(X,), (X, Y)]:
        found, expected = (getattr(side, name)(*inputs, **options) for side in (pairwise, theirs))
        assert_close(found, expected, np.float64)


def test_argmin_gives_ties_to_the_lowest_index(dtype, rng):
    X, Y = (rng.integers(4, size=(count, 3)).astype(dtype) for count in (90, 300))
    assert_array_equal(pairwise.pairwise_distances_argmin(X + 0.5, Y), reference.assign(X + 0.5, Y))


def test_argmin_forms_no_matrix(rng):
    X = rng.normal(size=(3000, 8))
    tracemalloc.start()
    try:
        pairwise.pairwise_distances_argmin(X, X + 1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(X) ** 2 * X.itemsize / 8


def test_precomputed_distances_pass_through(rng):
    given, Y = rng.random((4, 6)), np.zeros((6, 2))
    found = pairwise.pairwise_distances(given, Y, "precomputed")
    assert_array_equal(found, given)
    assert not np.shares_memory(found, given)
    nearest = pairwise.pairwise_distances_argmin(given, Y, metric="precomputed")
    assert_array_equal(nearest, given.argmin(axis=1))
    with pytest.raises(ValueError, match=r"distances to 4 rows, but has shape \(4, 6\)"):
        pairwise.pairwise_distances(given, metric="precomputed")
    given[2, 3] = -1
    with pytest.raises(ValueError, match=r"Negative .* row 2, column 3"):
        pairwise.pairwise_distances(given, Y, "precomputed")


def test_reduce_func_sees_each_strip_and_its_start():
    def with_start(strip, start):
        return strip.max(axis=1), [start]

    X = [[0], [1], [5]]
    results = pairwise.pairwise_distances_chunked(X, reduce_func=with_start, working_memory=0)
    assert [(far[0], start[0]) for far, start in results] == [(5, 0), (4, 1), (5, 2)]
    assert list(pairwise.pairwise_distances_chunked(X, reduce_func=lambda *_: None)) == [None]


@pytest.mark.parametrize(
    ("result", "error"), [(3, TypeError), (([1, 2], 3), TypeError), ([1], ValueError)]
)
def test_reduce_func_must_return_an_entry_for_each_row(result, error):
    with pytest.raises(error, match="reduce_func returned"):
        next(pairwise.pairwise_distances_chunked([[0], [1]], reduce_func=lambda *_: result))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_must_order_their_columns_alike(frame):
    X = frame({"a": [0, 3], "b": [0.0, 4.0]})
    assert pairwise.pairwise_distances(X).tolist() == [[0, 5], [5, 0]]
    with pytest.raises(ValueError, match="same order"):
        pairwise.pairwise_distances(X, X[["b", "a"]])


def test_mixed_types_give_float64():
    found = pairwise.pairwise_distances(np.float32([[1]]), [[1 + 2**-40]])
    assert_array_equal(found, np.float64([[2**-40]]), strict=True)


@pytest.mark.parametrize(
    "function",
    [
        pairwise.pairwise_distances,
        pairwise.paired_distances,
        pairwise.pairwise_distances_argmin,
        pairwise.pairwise_distances_chunked,
    ],
)
@pytest.mark.parametrize("name", ["X", "Y"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_every_function_and_metric_finds_values_that_are_not_finite(function, name, value, word):
    inputs = {"X": np.ones((3, 2)), "Y": np.ones((3, 2))}
    inputs[name][2, 1] = value
    for metric in [*(metric for metric, _ in METRICS), "precomputed"]:
        with pytest.raises(ValueError, match=f"{name} contains {word} at row 2, column 1"):
            function(**inputs, metric=metric)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: pairwise.paired_distances(X, X[:1]), "X has 2 rows and Y 1"),
        (lambda X: pairwise.pairwise_distances_argmin(X, X, axis=2), "axis must be 0 or 1"),
        (lambda X: pairwise.pairwise_distances_chunked(X, working_memory=-1), "working_memory"),
        (lambda X: pairwise.pairwise_distances(X, n_jobs=0), "n_jobs=0"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.eye(2))


@pytest.mark.parametrize(
    "function",
    [
        pairwise.paired_distances,
        pairwise.pairwise_distances_argmin,
        pairwise.pairwise_distances_argmin_min,
    ],
)
def test_a_required_second_input_does_not_default_to_the_first(function):
    with pytest.raises(TypeError, match="Y must be an array of rows, not None"):
        function(np.eye(2), None)
