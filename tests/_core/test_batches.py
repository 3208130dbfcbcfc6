"""Dense queries among short rows walk the tree in flocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.index import Index
from fastml._core.metric import Metric
from fastml._core.tree import build_tree
from fastml._kernels import partition, search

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


def test_only_a_query_with_a_tie_walks_alone(dtype):
    rows = make_rows("noise", 1000, 2, dtype=dtype)
    if partition.lanes(rows) < 4:
        pytest.skip("too few lanes for a flock")

    def lone_work(rows):
        indexed = search.Rows(rows, 2, 0, build_tree(rows, None), None, None)
        found = search.Search(rows[:256], indexed, None, 2, None, False, None, False)
        found.allow_flocks()
        assert found.walk_tree()
        return found.work

    assert lone_work(rows) == 0
    assert lone_work(np.rint(rows)) > 0
