"""Neighbours and distance matrices, against one machine's bits and against SciPy."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics.pairwise import haversine_distances

from fastml import metrics, neighbors
from fastml.distributed import NearestNeighbors, pairwise_distances
from fastml.exceptions import NotFittedError

from reference import nearest

W = [1, 0.3, 2]
METRICS = [
    *((name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine")),
    *((name, {}) for name in ("correlation", "seuclidean", "mahalanobis", "haversine")),
    ("minkowski", {"p": 2.5}),
    ("minkowski", {"p": 3, "w": W}),
    ("euclidean", {"w": W}),
    ("seuclidean", {"V": W}),
    ("mahalanobis", {"VI": np.diag(W) + 0.1}),
    (lambda x, y: abs(x - y).min() - 0.1, {}),
]
every_metric = pytest.mark.parametrize(("metric", "params"), METRICS)


def lattice(rng, count, metric=None, dtype=np.float64):
    """Tenths, so that many distances are equal and many more differ only by rounding."""
    X = (rng.integers(1, 6, (count, 2 if metric == "haversine" else 3)) / 10).astype(dtype)
    X[:, 0] += 0.55  # no row is constant
    return X


def in_chunks(X, height):
    return da.from_array(X, (height, -1))


def assert_same(found, expected):
    for ours, theirs in zip(dask.compute(*found), expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


def test_ties_go_to_the_lowest_index_in_any_layout(spread, rng):
    X, queries = rng.integers(4, size=(80, 3)), rng.integers(4, size=(7, 3))
    model = NearestNeighbors(n_neighbors=9).fit(spread(X))
    assert_same(model.kneighbors(queries), nearest(cdist(queries, X), 9))
    assert_same(model.kneighbors(spread(queries), 80), nearest(cdist(queries, X), 80))


@pytest.mark.parametrize("k", [1, 4, 29])
def test_each_row_leaves_itself_out(k, rng):
    X = rng.integers(2, size=(30, 2))
    found = NearestNeighbors().fit(in_chunks(X, 7)).kneighbors(n_neighbors=k)
    assert found[0].shape == found[1].shape == (30, k)
    assert_same(found, nearest(cdist(X, X) + np.diag([np.inf] * 30), k))


@every_metric
def test_neighbours_have_one_machines_bits(metric, params, dtype, rng):
    X, queries = lattice(rng, 63, metric, dtype), lattice(rng, 20, metric)
    options = {"n_neighbors": 12, "metric": metric, "metric_params": params}
    ours = NearestNeighbors(**options).fit(in_chunks(X, 22))
    theirs = neighbors.NearestNeighbors(**options).fit(X)
    assert ours.effective_metric_ == theirs.effective_metric_
    assert_same(ours.kneighbors(), theirs.kneighbors())
    assert_same(ours.kneighbors(queries), theirs.kneighbors(queries))


@pytest.mark.kernel
@pytest.mark.parametrize("width", [3, 40, 500])
def test_distances_that_only_round_to_one_number_keep_their_order(width, dtype, rng):
    """Every row is a shuffle of nearly the same values, so the sums differ in their last bits."""
    X = rng.permuted(np.tile(rng.random(width), (200, 1)), axis=1).astype(dtype)
    X *= 1 + np.finfo(dtype).eps * rng.integers(12, size=(200, 1))
    origin = np.zeros((1, width), dtype)
    distances, indices = expected = neighbors.NearestNeighbors().fit(X).kneighbors(origin, 150)
    assert ((np.diff(distances) == 0) & (np.diff(indices) < 0)).any()
    assert_same(NearestNeighbors().fit(in_chunks(X, 30)).kneighbors(origin, 150), expected)


@pytest.mark.parametrize("unit", [2.0**-539, 2.0**600, 2.0**1021], ids=["tiny", "huge", "limit"])
def test_ties_hold_where_squares_leave_the_float_range(unit):
    X = np.array([[5, 5], [7, 1], [0, 1], [5, -5], [1, 7]]) * unit
    distances, indices = NearestNeighbors().fit(in_chunks(X, 2)).kneighbors([[0, 0]])
    assert (distances / unit).tolist() == [[1, *[np.sqrt(50)] * 4]]
    assert indices.tolist() == [[2, 0, 1, 3, 4]]


@pytest.mark.parametrize("algorithm", ["kd_tree", "screen", "scan"])
def test_every_method_within_a_chunk(algorithm, rng):
    X = rng.integers(5, size=(3000, 6))
    model = NearestNeighbors(algorithm=algorithm).fit(in_chunks(X, 1100))
    assert_same(model.kneighbors(X[:300]), nearest(cdist(X[:300], X), 5))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_defaults_from_many_blocks_have_one_machines_bits(metric, rng, monkeypatch):
    monkeypatch.setattr("fastml._core.totals._BLOCK_VALUES", 6000)
    X = 1e6 + rng.standard_normal((40_000, 3)) @ rng.random((3, 3))
    found = NearestNeighbors(metric=metric).fit(in_chunks(X, 7777)).kneighbors(X[:9])
    assert_same(found, neighbors.NearestNeighbors(metric=metric).fit(X).kneighbors(X[:9]))
    matrix = pairwise_distances(in_chunks(X, 7777), X[:2], metric).compute()
    assert_array_equal(matrix, metrics.pairwise_distances(X, X[:2], metric))
    assert_allclose(matrix, cdist(X, X[:2], metric), 1e-8)


def test_precomputed(rng):
    X = rng.integers(3, size=(30, 2))
    matrix = cdist(X, X)
    model = NearestNeighbors(metric="precomputed").fit(da.from_array(matrix, 11))
    assert_same(model.kneighbors(matrix[:4]), nearest(matrix[:4], 5))
    assert_same(model.kneighbors(), nearest(matrix + np.diag([np.inf] * 30), 5))
    assert_array_equal(pairwise_distances(in_chunks(matrix, 11), metric="precomputed"), matrix)
    for call in model.fit, lambda rows: pairwise_distances(rows, metric="precomputed"):
        with pytest.raises(ValueError, match=r"distances to 29 rows, but has shape \(29, 30\)"):
            call(in_chunks(matrix[1:], 11))
    matrix[25, 3] = -1
    with pytest.raises(ValueError, match="X has one at row 25, column 3"):
        model.fit(in_chunks(matrix, 11))


def test_a_model_pickles_and_clones(rng):
    X = lattice(rng, 40)
    model = NearestNeighbors(metric="mahalanobis").fit(in_chunks(X, 9))
    expected = model.kneighbors(X, return_distance=False)
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(X)[1], expected)
    assert_array_equal(clone(model).fit(in_chunks(X, 17)).kneighbors(X)[1], expected)
    with pytest.raises(NotFittedError):
        clone(model).kneighbors()


def test_bad_searches():
    X = da.zeros((4, 2), chunks=2)
    model = NearestNeighbors(n_neighbors=4).fit(X)
    with pytest.raises(ValueError, match="Expected n_neighbors < n_samples_fit"):
        model.kneighbors()
    with pytest.raises(ValueError, match="X has 1 features, but NearestNeighbors is expecting 2"):
        model.kneighbors(X[:, :1])
    with pytest.raises(ValueError, match="Column 0 is constant"):
        NearestNeighbors(metric="seuclidean").fit(X)
    with pytest.raises(ValueError, match="algorithm must be one of"):
        NearestNeighbors(algorithm="guess").fit(X)
    with pytest.raises(ValueError, match=r"the latitude 50\.0 at row 3"):
        NearestNeighbors(metric="haversine").fit(in_chunks(np.eye(4, 2, -3) * 50, 2))


def test_a_matrix_in_any_layout(spread, rng):
    X, Y = rng.integers(9, size=(25, 3)), rng.integers(9, size=(4, 3))
    assert_array_equal(pairwise_distances(spread(X), spread(Y)).compute(), cdist(X, Y))
    assert_array_equal(pairwise_distances(spread(Y)).compute(), cdist(Y, Y))
    assert_array_equal(pairwise_distances(Y, spread(X)).compute(), cdist(Y, X))


@every_metric
def test_a_matrix_has_one_machines_bits(metric, params, dtype, rng):
    X, Y = lattice(rng, 63, metric, dtype), lattice(rng, 20, metric, np.float32)
    lazy = pairwise_distances(in_chunks(X, 22), in_chunks(Y, 11), metric, **params)
    matrix = lazy.compute()
    assert lazy.dtype == dtype
    assert_array_equal(matrix, metrics.pairwise_distances(X, Y, metric, **params), strict=True)
    X, Y = X.astype(float), Y.astype(float)
    plain = haversine_distances(X, Y) if metric == "haversine" else cdist(X, Y, metric, **params)
    assert_allclose(matrix, plain, 1e-5, 1e-6)


def test_blocks_keep_to_dasks_chunk_size(rng):
    X = rng.integers(9, size=(60, 2))
    with dask.config.set({"array.chunk-size": "7200B"}):
        square, thin = pairwise_distances(in_chunks(X, 60)), pairwise_distances(X[:5], X)
        found = NearestNeighbors(n_neighbors=2).fit(in_chunks(X, 60)).kneighbors(in_chunks(X, 60))
    assert (square.chunksize, thin.chunksize, found[0].chunksize) == ((30, 30), (5, 60), (15, 2))
    assert_array_equal(square.compute(), cdist(X, X))
    assert_same(found, nearest(cdist(X, X), 2))


def test_bad_matrices():
    X, Y = da.zeros((6, 2), chunks=2), np.zeros((6, 2))
    frame = dd.from_pandas(pd.DataFrame(Y, columns=["a", "b"]), npartitions=2)
    with pytest.raises(ValueError, match="X has 2 columns and Y has 1"):
        pairwise_distances(X, X[:, :1])
    with pytest.raises(ValueError, match="Put them in the same order"):
        pairwise_distances(frame, frame[["b", "a"]])
    with pytest.raises(TypeError, match="no parameter 'n_jobs'"):
        pairwise_distances(X, n_jobs=2)
    Y[5, 1] = np.inf
    for metric in "euclidean", "seuclidean":
        with pytest.raises(ValueError, match="Y contains infinity at row 5, column 1"):
            pairwise_distances(X, in_chunks(Y, 2), metric).compute()
