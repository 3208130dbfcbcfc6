from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.clusters import MEMBERS, ClusterSums, safe_unit, safe_weights

from strategies import make_rows

pytestmark = pytest.mark.kernel


def summary(sums, anchors):
    """The means and the squares about them."""
    means, scatters = anchors.copy(), np.empty(len(anchors))
    sums.kernel.scatters(scatters)
    sums.kernel.move(means, False, np.empty(len(anchors)))
    return means, scatters


@pytest.mark.parametrize(("count", "width"), [(63, 1), (65, 9), (2049, 17), (40_000, 3)])
def test_sums_follow_the_labels(count, width, dtype, rng):
    X, weights = make_rows("blobs", count, width, dtype=dtype), rng.integers(4, size=count) / 2
    labels = rng.integers(3, size=count, dtype=np.int32)
    sums = ClusterSums(X, weights, labels, X[:3], None)
    for moved in count, count // 2, 1, 0:
        labels[rng.permutation(count)[:moved]] = rng.integers(3, size=moved)
        sums.update(moved)
        assert_array_equal(sums.kernel.table[:, MEMBERS], np.bincount(labels[weights > 0]))
        for label, (mean, scatter) in enumerate(zip(*summary(sums, X[:3]), strict=True)):
            rows, shares = X[labels == label].astype(float), weights[labels == label]
            expected = np.average(rows, axis=0, weights=shares)
            assert_allclose(mean, expected, rtol=np.finfo(dtype).eps, atol=1e-12)
            assert scatter == pytest.approx(
                shares @ ((rows - expected) ** 2).sum(axis=1), rel=1e-11
            )


@pytest.mark.parametrize(
    ("place", "weight"), [(1e4, 1), (1e9, 1), (1e18, 1), (1e100, 1), (0.5, 1e18), (1e9, 1e-9)]
)
def test_an_outlier_leaves_no_trace(place, weight, rng):
    X, weights = np.append(rng.random(50), place)[:, None], np.append(np.ones(50), weight)
    labels, anchors = np.zeros(51, np.int32), np.zeros((2, 1))
    sums = ClusterSums(X, weights, labels, anchors, None)
    sums.update(51)
    labels[-1] = 1
    sums.update(1)
    means, scatters = summary(sums, anchors)
    assert_allclose(means.ravel(), [float(sum(map(Fraction, X[:50, 0])) / 50), place], rtol=1e-13)
    assert_allclose(scatters, [50 * X[:50].var(), 0], rtol=1e-12)


@pytest.mark.parametrize("place", [1e8, 1e30, 1e300])
def test_a_far_anchor_costs_no_digits(place):
    X, anchors = np.array([[1.0], [2], [6]]) / 1024, np.array([[place]])
    sums = ClusterSums(X, None, np.zeros(3, np.int32), anchors, None)
    sums.update(3)
    means, scatters = summary(sums, anchors)
    assert_allclose([means[0, 0], scatters[0]], [3 / 1024, 14 / 1024**2], rtol=1e-12)


def test_the_unit_keeps_squares_in_range(dtype):
    limits = np.finfo(dtype)
    assert {safe_unit(size, limits.dtype) for size in (0, 1e-3, 1, 1e12)} == {1}
    for size in map(float, (limits.smallest_subnormal, limits.tiny, limits.max)):
        unit = safe_unit(size, limits.dtype)
        assert np.frexp(unit)[0] == 0.5
        assert float(limits.tiny / limits.eps**2) < (size / unit) ** 2 < float(limits.max) / 1e9


def test_safe_weights_keep_their_ratios_and_which_count():
    weights, unit = safe_weights(np.array([3e300, 1e290, 0, 1e-300]))
    assert (weights[:3] * unit).tolist() == [3e300, 1e290, 0]
    assert 1e-300 < weights[3] < 1e-200
    assert weights.max() < 2


@pytest.mark.parametrize(
    ("k", "cost"),
    [(3, 1), (3, 100), (3, 1e5), (200, 100)],
    ids=["one part", "summed in parts", "long chunks", "large tables"],
)
def test_relabelling_visits_each_row_once_and_sums_alike_on_any_threads(k, cost, rng, threads):
    X, results = make_rows("offset", 10_007, 3), set()
    rounds = rng.integers(k, size=(2, len(X)))
    for count in 1, 3:
        threads(count)
        labels = np.zeros(len(X), np.int32)
        sums = ClusterSums(X, None, labels, X[:k], None)
        for wanted in rounds:

            def task(start, stop, labels=labels, wanted=wanted):
                changed = np.count_nonzero(labels[start:stop] != wanted[start:stop])
                labels[start:stop] = wanted[start:stop]
                return changed, start, stop

            ranges = [range(*counts[1:]) for counts in sums.relabel(task, cost)]
            assert (len(ranges) == 1) == (cost == 1)
            assert [row for part in ranges for row in part] == list(range(len(X)))
            assert_array_equal(sums.kernel.table[:, MEMBERS], np.bincount(wanted))
        means, scatters = summary(sums, X[:k])
        clusters = [X[labels == label] - 1e12 for label in range(k)]
        assert_allclose(means, [rows.mean(axis=0) + 1e12 for rows in clusters], rtol=2e-16)
        assert_allclose(scatters, [len(rows) * rows.var(axis=0).sum() for rows in clusters], 1e-11)
        results.add(scatters.tobytes())
    assert len(results) == 1
