import tracemalloc

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastml._kernels import silhouette
from fastml.metrics import (
    _clustering,
    adjusted_rand_score,
    dissimilarity,
    silhouette_samples,
    silhouette_score,
    variability,
)

from reference import TOLERANCE, minkowski
from strategies import counts, dtypes, kinds, make_rows, seeds, widths

pytestmark = pytest.mark.kernel


def plain_silhouette(distances, labels):
    scores = []
    for row, label in zip(distances, labels, strict=True):
        mates = labels == label
        own = row[mates].sum() / max(mates.sum() - 1, 1)
        other = min(row[labels == name].mean() for name in set(labels) - {label})
        scores.append((other - own) / max(own, other) if mates.sum() > 1 and own + other else 0)
    return np.array(scores)


@given(kinds, counts, widths, dtypes, st.booleans(), seeds)
def test_variability(kind, count, width, dtype, weighted, seed):
    X, rng = make_rows(kind, count, width, seed, dtype), np.random.default_rng(seed)
    labels = rng.integers(-2, 3, count) * 7
    weights = rng.random(count) if weighted else np.ones(count)
    expected = []
    for label in np.unique(labels):
        rows, shares = X[labels == label].astype(float), weights[labels == label]
        rows -= rows[0].copy()
        expected.append(shares @ ((rows - np.average(rows, 0, shares)) ** 2).sum(axis=1))
    params = {"sample_weight": weights if weighted else None}
    assert_allclose(variability(X, labels, **params), expected, rtol=1e-12)
    assert dissimilarity(X, labels, **params) == pytest.approx(sum(expected), rel=1e-12)


@pytest.mark.parametrize(
    ("values", "weights", "expected"),
    [
        ([0, 1, 1e300, 1e300], None, [0.5, 0]),
        ([0, 1, -1e308, 1e308], None, [0.5, np.inf]),
        ([0, 1, 0, 1.8e154], None, [0.5, 1.62e308]),
        ([0, 1e-150, 5, 5], None, [5e-301, 0]),
        ([0, 1, 0, 1], [1e308] * 4, [5e307, 5e307]),
        ([0, 1, 0, 1e200], [1e-300] * 4, [5e-301, 5e99]),
        ([0, 1e300, 3, 4], [1, 0, 0, 0], [0, 0]),
    ],
)
def test_variability_at_the_ends_of_the_range(values, weights, expected):
    found = variability(np.array(values, float)[:, None], [0, 0, 1, 1], sample_weight=weights)
    assert_allclose(found, expected, rtol=1e-14)


@pytest.mark.parametrize("weighted", [False, True])
def test_very_many_clusters_are_summed_in_slabs(weighted, monkeypatch, threads, rng):
    k = 400_000
    labels = rng.permutation(2 * k) // 2
    X, weights = rng.integers(100, size=(2 * k, 3)) + 1e9, rng.integers(1, 4, 2 * k)
    first, second = labels.argsort().reshape(k, 2).T
    a, b = (weights[first], weights[second]) if weighted else (1, 1)
    expected = ((X[first] - X[second]) ** 2).sum(axis=1) * a * b / (a + b)
    tables, sums = [], _clustering.ClusterSums
    monkeypatch.setattr(_clustering, "ClusterSums", lambda *a: tables.append(len(a[3])) or sums(*a))
    threads(1)
    found = variability(X, labels, sample_weight=weights if weighted else None)
    assert_allclose(found, expected, rtol=1e-13)
    assert max(tables) < k / 2
    threads(3)
    assert_array_equal(variability(X, labels, sample_weight=weights if weighted else None), found)


@settings(max_examples=60)
@given(kinds, counts, widths, st.integers(2, 12), dtypes, seeds)
def test_the_silhouette_of_any_shape(kind, count, width, k, dtype, seed):
    X = make_rows(kind, count + 3, width, seed, dtype)
    labels = np.append([0, 0, 1], np.random.default_rng(seed).integers(k, size=count))
    found = silhouette_samples(X, labels)
    assert found.dtype == dtype
    assert_allclose(found, plain_silhouette(cdist(X, X), labels), atol=2 * TOLERANCE[dtype])


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *(
            (name, {})
            for name in ("cityblock", "chebyshev", "sqeuclidean", "cosine", "correlation")
        ),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 2.7, "w": [1, 0, 2, 3]}),
        ("seuclidean", {"V": [1, 2, 3, 4]}),
        ("mahalanobis", {"VI": np.eye(4) + 1}),
        (lambda x, y, power: np.abs(x - y).sum() ** power, {"power": 0.5}),
    ],
)
def test_the_silhouette_under_each_metric(metric, params, dtype, rng):
    X, labels = make_rows("blobs", 70, 4, dtype=dtype), rng.choice(list("abcd"), 70)
    expected = plain_silhouette(cdist(X.astype(float), X.astype(float), metric, **params), labels)
    found = silhouette_samples(X, labels, metric=metric, **params)
    assert_allclose(found, expected, atol=10 * TOLERANCE[dtype])


def test_the_silhouette_on_the_globe_and_from_a_matrix_in_strips(rng):
    X, labels = rng.uniform(-1.5, 1.5, (500, 2)), rng.integers(4, size=500)
    distances = sklearn.metrics.pairwise.haversine_distances(X)
    expected = plain_silhouette(distances, labels)
    assert_allclose(silhouette_samples(X, labels, metric="haversine"), expected, atol=1e-12)
    assert_allclose(
        silhouette_samples(distances, labels, metric="precomputed"), expected, atol=1e-12
    )


@pytest.mark.parametrize("share", [-0.9, 0.9])
def test_the_silhouette_has_no_unit(share, dtype, rng):
    X, labels = make_rows("blobs", 40, 3, dtype=dtype), rng.integers(3, size=40)
    found = silhouette_samples(X * 2.0 ** int(share * np.finfo(dtype).maxexp), labels)
    assert_allclose(found, plain_silhouette(minkowski(X, X), labels), atol=2 * TOLERANCE[dtype])


@pytest.mark.parametrize("sample_size", [None, 30, 1000])
@pytest.mark.parametrize("metric", ["manhattan", "precomputed"])
def test_a_seed_samples_as_in_scikit_learn(metric, sample_size, rng):
    X, labels = make_rows("blobs", 90, 3), rng.integers(3, size=90)
    X = cdist(X, X) if metric == "precomputed" else X
    params = {"metric": metric, "sample_size": sample_size, "random_state": 2}
    expected = sklearn.metrics.silhouette_score(X, labels, **params)
    assert silhouette_score(X, labels, **params) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("k", [2, 25, 150])
def test_a_long_silhouette_is_cut_short_for_ctrl_c_and_keeps_its_bits(k, dtype, monkeypatch, rng):
    X, labels = make_rows("blobs", 300, 5, dtype=dtype), rng.permutation(300) % k
    whole, blocks, measure = silhouette_samples(X, labels), [], silhouette.measure
    monkeypatch.setattr(_clustering, "LONGEST_CHUNK", 1)
    monkeypatch.setattr(silhouette, "measure", lambda *a: blocks.append(a[-1]) or measure(*a))
    assert_array_equal(silhouette_samples(X, labels), whole)
    assert_allclose(whole, plain_silhouette(cdist(X, X), labels), atol=2 * TOLERANCE[dtype])
    assert max(last - first for _, _, first, last in blocks) < 30


def test_the_silhouette_holds_no_matrix_and_ignores_the_threads(threads):
    X, labels = make_rows("noise", 4000, 2), np.arange(4000) // 2
    threads(1)
    expected = silhouette_samples(X, labels)
    threads(3)
    tracemalloc.start()
    try:
        assert_array_equal(silhouette_samples(X, labels), expected)
        assert tracemalloc.get_traced_memory()[1] < 32 * X.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("X", "labels", "metric", "match"),
    [
        ([[0], [1], [2]], [0, 0, 0], "euclidean", "Number of labels is 1"),
        ([[0], [1], [2]], [0, 1, 2], "euclidean", "Number of labels is 3"),
        ([[0], [1], [2]], [0, 1], "euclidean", "labels"),
        ([[0], [np.nan], [2]], [0, 0, 1], "euclidean", "NaN at row 1"),
        ([[-1e308], [1e308], [0]], [0, 0, 1], "euclidean", "overflow"),
        ([[0], [1], [2]], [0, 0, 1], "nearness", "Unknown metric"),
        ([[0], [1], [2]], [0, 0, 1], "precomputed", "distances to 3 rows"),
        (np.ones((3, 3)), [0, 0, 1], "precomputed", "diagonal"),
    ],
)
def test_bad_input_to_the_silhouette(X, labels, metric, match):
    with pytest.raises(ValueError, match=match):
        silhouette_score(X, labels, metric=metric)


@given(counts, st.integers(1, 300), st.integers(1, 300), seeds)
def test_adjusted_rand_score(count, first, second, seed):
    rng = np.random.default_rng(seed)
    one, other = rng.integers(first, size=count), rng.integers(second, size=count)
    expected = sklearn.metrics.adjusted_rand_score(one, other)
    assert adjusted_rand_score(one, other.astype(str)) == pytest.approx(expected, rel=1e-13)
    assert adjusted_rand_score(one, -one) == 1


def test_products_of_pair_counts_do_not_overflow():
    rows = np.arange(400_000)
    assert adjusted_rand_score(rows % 2, rows // 2 % 2) == pytest.approx(-1 / 399_998, rel=1e-14)


def test_clusterings_must_have_one_length():
    with pytest.raises(ValueError, match="labels_pred"):
        adjusted_rand_score([0, 1], [0, 1, 1])
