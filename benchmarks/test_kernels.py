"""Each kernel beside pure numpy. A case gives the two calls, which return the same array."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.data import blobs
from fastml.cluster import KMeans
from fastml.metrics import cosine_distances, pairwise_distances
from fastml.neighbors import NearestNeighbors
from fastml.preprocessing import StandardScaler

import plain_numpy

SIDES = ("fastml", "numpy")
STEPS = 10


def matrix(count, width, dtype, p):
    X, Y = np.split(blobs(2 * count, width, dtype), 2)
    ours = partial(pairwise_distances, X, Y, "minkowski", p=p)
    return ours, partial(plain_numpy.minkowski, X, Y, p)


def cosines(count, width, dtype):
    X, Y = np.split(blobs(2 * count, width, dtype), 2)
    return partial(cosine_distances, X, Y), partial(plain_numpy.cosine, X, Y)


def search(count, width, dtype):
    """Ten neighbours for each of 2,000 queries, with the fit."""
    rows, queries = np.split(blobs(count + 2000, width, dtype), [count])
    return (
        lambda: NearestNeighbors(n_neighbors=10).fit(rows).kneighbors(queries)[0],
        lambda: plain_numpy.kneighbors(rows, queries, 10)[0],
    )


def kmeans(count, width, k):
    """In float64, so that rounding moves no row to another cluster."""
    X = blobs(count, width, np.float64)
    return (
        lambda: KMeans(k, init=X[:k], max_iter=STEPS, tol=0).fit(X).cluster_centers_,
        lambda: plain_numpy.lloyd(X, X[:k], STEPS)[0],
    )


def scaling(count, width, dtype):
    X = blobs(count, width, dtype)
    return lambda: StandardScaler().fit_transform(X), partial(plain_numpy.standardise, X)


CASES = {
    "matrix p=2, 3000 x 3, float64": (matrix, 3000, 3, np.float64, 2),
    "matrix p=2, 3000 x 32, float64": (matrix, 3000, 32, np.float64, 2),
    "matrix p=2, 3000 x 384, float32": (matrix, 3000, 384, np.float32, 2),
    "matrix p=1, 1500 x 64, float64": (matrix, 1500, 64, np.float64, 1),
    "matrix p=inf, 1500 x 64, float32": (matrix, 1500, 64, np.float32, np.inf),
    "matrix p=3, 1000 x 32, float64": (matrix, 1000, 32, np.float64, 3),
    "matrix p=2.7, 1000 x 32, float64": (matrix, 1000, 32, np.float64, 2.7),
    "matrix cosine, 3000 x 64, float32": (cosines, 3000, 64, np.float32),
    "search, 50000 x 3, float64": (search, 50_000, 3, np.float64),
    "search, 30000 x 128, float32": (search, 30_000, 128, np.float32),
    "k-means k=16, 250000 x 3, float64": (kmeans, 250_000, 3, 16),
    "k-means k=100, 50000 x 64, float64": (kmeans, 50_000, 64, 100),
    "z-scaling, 200000 x 32, float64": (scaling, 200_000, 32, np.float64),
}


@pytest.fixture(scope="module")
def calls(case):
    build, *arguments = CASES[case]
    return dict(zip(SIDES, build(*arguments), strict=True))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("case", CASES, scope="module")
def test_speed(case, side, calls, benchmark, record_property):
    found = benchmark(calls[side])
    if side == "numpy":  # its matrix product keeps about half the digits
        tolerance = np.finfo(found.dtype).eps ** 0.5
        assert_allclose(found, calls["fastml"](), rtol=tolerance, atol=tolerance)
    if benchmark.stats:
        record_property("timing", (case, side, benchmark.stats["min"]))
