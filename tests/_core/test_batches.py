"""Many queries share their work: in teams, in flocks, and among few rows by ladders."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fastml._core.costs import Costs
from fastml._core.index import Index
from fastml._core.metric import Metric
from fastml._core.tree import build_tree
from fastml._core.trials import Method
from fastml._kernels import search, values

import reference
from strategies import KINDS, make_rows

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("width", "k"), [(1, 3), (2, 1), (3, 10), (4, 32), (3, 33)])
def test_flocks_find_what_the_scan_finds(kind, width, k, dtype):
    rows, queries = np.split(make_rows(kind, 9011, width, dtype=dtype), [6000])
    tree, scan = (Index(rows, Metric(2), algorithm) for algorithm in ("kd_tree", "scan"))
    for asked in None, queries:
        found = tree.nearest(asked, k)
        for ours, theirs in zip(found, scan.nearest(asked, k), strict=True):
            assert_array_equal(ours, theirs)
    expected = reference.nearest(reference.minkowski(queries[-40:], rows), k)[0]
    assert_allclose(found[0][-40:], expected, rtol=reference.TOLERANCE[dtype])


@pytest.mark.parametrize("scale", [1e-30, 1e25])
def test_flocks_leave_sums_out_of_range_to_the_careful_search(scale):
    rows = make_rows("noise", 2500, 2, dtype=np.float32)
    rows[::4] *= np.float32(scale)
    expected = reference.nearest(reference.minkowski(rows, rows), 3)[0]
    assert_allclose(Index(rows, Metric(2), "kd_tree").nearest(rows, 3)[0], expected, rtol=2e-6)


def test_a_flock_settles_ties_but_gives_up_if_it_is_spread_out(dtype):
    def lone_work(rows, k):
        indexed = search.Rows(rows, 2, 0, None)
        indexed.take_tree(build_tree(rows, None))
        found = search.Search(rows[:256], indexed, None, k, None, False, None, False)
        assert found.allow_flocks()
        assert found.walk_tree()
        distances, neighbours = np.empty((256, k), dtype), np.empty((256, k), np.intp)
        assert not found.report(distances, neighbours)
        expected = reference.nearest(reference.minkowski(rows[:20], rows), k)[1]
        assert_array_equal(neighbours[:20], expected)
        return found.work

    grid = np.rint(5 * make_rows("noise", 700, 2, dtype=dtype))
    assert lone_work(grid, 5) == 0
    assert lone_work(np.rint(300 * make_rows("noise", 20_000, 4, dtype=dtype)), 32) > 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("count", "width", "k", "p"),
    [(3, 1, 3, 2), (50, 2, 32, 1), (333, 9, 5, 2), (2000, 1, 31, 2), (700, 60, 1, np.inf),
     (90, 5, 7, 2.5)],
)  # fmt: skip
def test_ladders_find_what_collectors_find(kind, count, width, k, p, dtype):
    rows, queries = np.split(make_rows(kind, count + 139, width, dtype=dtype), [count])
    for ordered in rows, rows[np.argsort(-np.abs(rows - queries[0]).sum(axis=1))]:
        indexed = search.Rows(ordered, p, 0, None)
        for careful in True, p == 2.5:
            found, expected = (
                indexed.nearest(queries, k, method, careful)
                for method in (Method.LADDERS, Method.SCAN)
            )
            assert_equal(found, expected)
    distances = reference.nearest(reference.minkowski(queries, rows, p), k)[0]
    assert_allclose(
        Index(rows, Metric(p)).nearest(queries, k)[0], distances, rtol=reference.TOLERANCE[dtype]
    )


def test_many_queries_among_few_rows_take_ladders_even_if_sums_overflow():
    rows = make_rows("noise", 100, 3, dtype=np.float32)
    rows[5:] *= np.float32(1e25)
    index = Index(rows, Metric(2))
    if values.lanes(rows) >= 4:
        assert index.methods.best(8, len(rows))[1] is Method.LADDERS
    expected = reference.nearest(reference.minkowski(rows, rows), 8)[0]
    assert_allclose(index.nearest(rows, 8)[0], expected, rtol=2e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("width", "k", "p"), [(1, 2, 1), (5, 1, 2), (7, 40, np.inf), (17, 5, 2), (6, 200, 2), (5, 3, 3)]
)
def test_teams_find_what_the_scan_finds(kind, width, k, p, dtype):
    rows, queries = np.split(make_rows(kind, 5211, width, dtype=dtype), [4100])
    tree, scan = (Index(rows, Metric(p), algorithm) for algorithm in ("kd_tree", "scan"))
    assert tree.methods.costs.team_size(k, len(queries)) > 100
    for allowed in np.arange(len(rows)) % 7 > 0, None:
        found = tree.nearest(queries, k, allowed)
        for ours, theirs in zip(found, scan.nearest(queries, k, allowed), strict=True):
            assert_array_equal(ours, theirs)
    expected = reference.nearest(reference.minkowski(queries[-40:], rows, p), k)[0]
    assert_allclose(found[0][-40:], expected, rtol=reference.TOLERANCE[dtype])


@pytest.mark.parametrize("kind", KINDS)
def test_teams_find_the_rows_within_each_radius(kind, dtype):
    rows = make_rows(kind, 1500, 6, dtype=dtype)
    tree, scan = (Index(rows, Metric(2), algorithm) for algorithm in ("kd_tree", "scan"))
    radii = scan.nearest(None, 9)[0][np.arange(len(rows)), np.arange(len(rows)) % 9]
    ours, theirs = tree.within(None, radii), scan.within(None, radii)
    assert_array_equal(ours.counts, theirs.counts)
    for one, other, count in zip(ours.starts, theirs.starts, ours.counts, strict=True):
        assert_array_equal(ours.neighbours[one:][:count], theirs.neighbours[other:][:count])


def test_a_team_shrinks_as_its_longest_walk_grows():
    rows = np.zeros((200_000, 20))
    sizes = [Costs(rows, Metric(p), p != 2).team_size(5, 1000) for p in (2, 3, 2.7)]
    assert sizes[0] > sizes[1] > sizes[2] > 0
