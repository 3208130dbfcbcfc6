"""Each shortcut against plain Lloyd, one step at a time."""

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastml._core.codes import byte_speedup
from fastml._core.metric import Final
from fastml._kernels import assignment
from fastml.cluster import KMeans
from fastml.cluster._lloyd import Lloyd, _State
from fastml.cluster._sample import Sample

from reference import TOLERANCE, nearest
from strategies import KINDS, counts, dtypes, kinds, make_rows, seeds, widths

pytestmark = pytest.mark.kernel
with_bytes = pytest.mark.skipif(not byte_speedup(np.zeros((1, 1))), reason="no byte dot product")
every_kind = pytest.mark.parametrize("kind", [*KINDS, "sheet", "lattice", "huge", "tiny", "marker"])
weighted_or_not = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


def rows_of(kind, count, width, dtype, seed=0):
    """Few true dimensions make long runs in which bounds skip much, and so can go wrong."""
    if kind in KINDS:
        return make_rows(kind, count, width, seed, dtype)
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    if kind == "lattice":
        return (rng.integers(30, size=(count, 2)) @ rng.integers(-2, 3, (2, width))).astype(dtype)
    rows = rng.random((count, 2)) @ rng.uniform(-1, 1, (2, width))
    rows *= {"huge": limits.max / 4, "tiny": limits.tiny * 1e3}.get(kind, 1)
    if kind == "marker":  # of a missing value, beside which the others' squares underflow
        rows[-1] = 1e37 if dtype == np.float32 else 1e140
    return rows.astype(dtype)


class Counted:
    """An `Assignment` that adds up how many rows it examined, and how many took the tile."""

    def __init__(self, kernel):
        self.kernel, self.calls = kernel, []

    def __getattr__(self, name):
        return getattr(self.kernel, name)

    def assign(self, start, stop):
        changed, examined, tiled = self.kernel.assign(start, stop)
        self.calls.append((stop - start, examined, tiled))
        return changed, examined, tiled


def check_labels(state):
    rows, centres, labels = state.sample.rows, state.centres, state.labels
    distances = cdist(rows.astype(float), centres.astype(float))
    own = distances[np.arange(len(rows)), labels]
    assert (own <= distances.min(axis=1) * (1 + 2 * TOLERANCE[rows.dtype.type])).all()
    # Within rounding, the tile with no shortcut decides.
    found = np.empty(len(rows), rows.dtype), np.empty(len(rows), np.intp)
    assignment.nearest(rows, centres, 2, Final.ROOT, False, *found, 0, len(rows))
    assert_array_equal(labels, found[1])
    weights = 1 if state.sample.weights is None else state.sample.weights
    assert state.inertia == pytest.approx((weights * own**2).sum(), rel=1e-8, abs=0)


def check_means(sample, labels, centres):
    weights = np.ones(len(labels)) if sample.weights is None else sample.weights
    rows, labels, weights = sample.rows[weights > 0], labels[weights > 0], weights[weights > 0]
    order = labels.argsort(kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    gaps, weights = (rows.astype(float) - centres[labels])[order], weights[order, None]
    errors = np.add.reduceat(gaps * weights, starts) / np.add.reduceat(weights, starts)
    spreads = np.maximum.reduceat(np.abs(gaps).max(axis=1), starts)[:, None]
    assert (np.abs(errors) <= np.spacing(np.abs(centres[present])) + 1e-11 * spreads).all()


def follow(X, k, weighted, steps, seed=0, spherical=False):
    """Check every step of a run. Returns its state, and the shares of rows examined and tiled."""
    rng = np.random.default_rng(seed)
    weights = None
    if weighted:
        weights = 10 ** rng.uniform(-3, 3, len(X)) * (rng.random(len(X)) < 0.8)
        weights[0] = 1
    sample = Sample(X, weights, spherical)
    state = _State(Lloyd(sample, k, steps, 0, False), sample.rows[rng.permutation(len(X))[:k]])
    state.assignment = Counted(state.assignment)
    check_labels(state)
    for _ in range(steps):
        if state.empty:
            state.adopt_far_rows()
        labels = state.labels.copy()
        state.move()
        if not spherical:
            check_means(sample, labels, state.centres)
        check_labels(state)
    total, examined, tiled = np.sum(state.assignment.calls, axis=0)
    return state, examined / total, tiled / total


@settings(max_examples=80)
@given(kinds, counts, widths, counts, dtypes, st.booleans(), seeds)
def test_any_shape(kind, count, width, k, dtype, weighted, seed):
    follow(make_rows(kind, count, width, seed, dtype), min(k, count), weighted, 3, seed)


@every_kind
@weighted_or_not
def test_margins_of_one_tier(kind, weighted, dtype):
    state, examined, _ = follow(rows_of(kind, 1500, 3, dtype), 9, weighted, 15)
    assert not state._spacing()
    assert examined < 0.8 or kind in ("duplicates", "marker")


@every_kind
@weighted_or_not
def test_margins_with_tiers(kind, weighted, dtype):
    state, examined, _ = follow(rows_of(kind, 5000, 2, dtype), 12, weighted, 15)
    assert (state._spacing() and examined < 0.8) or kind in ("duplicates", "marker")


@with_bytes
@every_kind
@weighted_or_not
@pytest.mark.parametrize(("count", "width", "k"), [(400, 257, 45), (900, 97, 203)], ids=str)
def test_the_byte_screen_without_and_with_zones(kind, weighted, dtype, count, width, k):
    state, examined, tiled = follow(rows_of(kind, count, width, dtype), k, weighted, 5)
    assert (np.diff(state.order) < 0).any() == (k > 128)
    assert (state.codes and tiled < examined / 2) or kind in ("duplicates", "scales", "marker")


@with_bytes
@pytest.mark.parametrize("seed", range(3))
def test_zones_follow_centres_that_travel_far(seed, dtype):
    """All centres start in one corner, so rows keep changing zone."""
    X = rows_of("sheet", 1500, 96, dtype, seed)
    sample = Sample(X, None)
    state = _State(Lloyd(sample, 260, 1, 0, False), X[X[:, 0].argsort()[:260]])
    for _ in range(25):
        state.move()
        check_labels(state)
    assert state.codes


@with_bytes
def test_the_screen_with_tiers():
    state, examined, tiled = follow(rows_of("sheet", 8100, 256, np.float64), 20, False, 4)
    assert state._spacing()
    assert state.codes
    assert tiled < examined / 2 < 0.5


@with_bytes
def test_a_screen_that_tells_nothing_apart_is_given_up(rng, dtype):
    X = rng.standard_normal((600, 256))
    X[::2, 0] += 1e5
    state, _, _ = follow(X.astype(dtype), 64, False, 4)
    assert len(state.order) == 64
    assert state.codes is None


@weighted_or_not
@pytest.mark.parametrize(("count", "width", "k"), [(3000, 3, 6), (500, 128, 150)], ids=str)
def test_on_the_sphere(weighted, dtype, count, width, k):
    follow(make_rows("blobs", count, width, 0, dtype), k, weighted, 5, spherical=True)


@every_kind
@pytest.mark.parametrize(
    ("count", "width", "k"), [(1024, 1, 32), (2101, 2, 65), (1100, 6, 33)], ids=str
)
def test_districts(kind, dtype, count, width, k):
    state, examined, tiled = follow(rows_of(kind, count, width, dtype), k, width == 2, 4)
    if kind in ("sheet", "huge", "tiny", "sorted"):  # rows that equal their centres take the tile
        assert state.districts
        assert tiled < examined / 2


def test_districts_on_the_sphere(dtype):
    X = make_rows("noise", 2100, 3, 0, dtype)
    state, examined, tiled = follow(X, 64, False, 4, spherical=True)
    assert state.districts
    assert tiled < examined / 2


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("copies", [0, 2, 16, 17, 18, 30])
@pytest.mark.parametrize("start", ["last of equals", "anywhere"])
def test_districts_give_ties_to_the_first_centre(start, copies, width, dtype, rng):
    """Whole numbers, so ties are exact. One centre may have more copies than a district holds."""
    side = round(100 ** (1 / width))
    centres = rng.permutation(2 * np.indices([side] * width).reshape(width, -1).T)
    centres[rng.permutation(len(centres))[:copies]] = centres[0]
    X = rng.integers(2 * side - 1, size=(2501, width))
    squares = cdist(X, centres, "sqeuclidean")
    labels = (len(centres) - 1 - squares[:, ::-1].argmin(axis=1)).astype(np.int32)
    if start == "anywhere":
        labels[:] = rng.integers(len(centres), size=len(X))
    before = labels.copy()
    gaps, neighbours = nearest(cdist(centres, centres), 17)
    kernel = assignment.Assignment(X.astype(dtype), centres.astype(dtype), labels, 0)
    kernel.draw_districts(gaps.astype(dtype), neighbours.copy())
    changed, examined, tiled = kernel.assign(0, len(X))
    assert_array_equal(labels, squares.argmin(axis=1))
    assert changed == np.count_nonzero(labels != before) > 0
    assert tiled < (examined if start == "anywhere" else 0.75 * examined)


def test_districts_that_rule_nothing_out_are_given_up(rng, dtype):
    """The rows surround the centres at a distance."""
    X = rng.standard_normal((2048, 6)).astype(dtype)
    state = _State(Lloyd(Sample(X, None), 64, 1, 0, False), X[:64] / 1000)
    assert state.districts
    state._forget()
    state._assign()
    assert not state.districts
    state.move()
    check_labels(state)


@weighted_or_not
@pytest.mark.parametrize("count", [1, 3])
def test_far_rows_are_the_first_distinct_ones_of_all_chunks(count, weighted, dtype, rng, threads):
    threads(count)
    X = rng.integers(-40, 41, (90_000, 2)).astype(dtype)
    weights = rng.integers(2, size=len(X)) if weighted else np.ones(len(X))
    centres = dtype([[900, 0], [0, 0], *([901 + place, 0] for place in range(6))])
    empty, far = _State(Lloyd(Sample(X, weights), 8, 1, 0, False), centres)._far_rows()
    order = np.argsort(-(X**2).sum(axis=1) * weights, kind="stable")[:1000]
    firsts = np.sort(np.unique(X[order], axis=0, return_index=True)[1])
    assert empty.tolist() == [0, 2, 3, 4, 5, 6, 7]
    assert_array_equal(far, order[firsts[:7]])


@every_kind
@weighted_or_not
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sums_by_slab_give_the_clusters_of_running_sums(kind, weighted, metric, dtype, monkeypatch):
    X = rows_of(kind, 300, 5, dtype)
    weights = np.arange(300) % 4 if weighted else None
    start = np.vstack([X[X.any(axis=1)][:68], X[-1:] + 1, X[-1:] + 1])  # a cluster starts empty
    fits = []
    for crowded in False, True:
        monkeypatch.setattr(Sample, "is_crowded", lambda *_, crowded=crowded: crowded)
        sample = Sample(X, weights, metric == "cosine")
        centres = sample.import_centres(start, len(start))
        fits.append(Lloyd(sample, len(start), 1, 0, False).run(centres.copy))
    running, by_slab = fits
    assert by_slab.empty == running.empty
    assert by_slab.squares == pytest.approx(running.squares, rel=1e-5, abs=1e-12)
    assert_allclose(by_slab.centres, running.centres, rtol=1e-6, atol=1e-7 * abs(centres).max())


def test_nearly_as_many_clusters_as_rows_are_plain_lloyds(rng):
    X = rng.standard_normal((3000, 60))
    assert Sample(X, None).is_crowded(1000, 10)
    ours = KMeans(1000, init=X[:1000], tol=0).fit(X)
    theirs = sklearn.cluster.KMeans(1000, init=X[:1000], tol=0).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-13)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
