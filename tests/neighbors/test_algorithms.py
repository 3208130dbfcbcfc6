"""The tree against the scan, on jobs with enough queries for teams and flocks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal

import fastml
from fastml.neighbors import NearestNeighbors

from strategies import around, dtypes, kinds, make_rows, seeds

pytestmark = pytest.mark.kernel

metrics = st.sampled_from(
    [{"p": p} for p in (1, 2, 3, np.inf)] + [{"metric": "cosine"}, {"metric": "sqeuclidean"}]
)


@pytest.mark.usefixtures("threads")
@settings(max_examples=60)
@given(
    kind=kinds,
    count=st.integers(150, 4000),
    asked=st.sampled_from([0, 100, 101, 511, 513, 1025, 2100]),  # 0 is the rows themselves
    width=around(2, 4, 8, 16),
    k=around(2, 16, 32),
    metric=metrics,
    size=st.sampled_from([0, 0, 0, -0.5, 0.5]),  # as a power of the largest float
    allowed=st.sampled_from([None, 2, 3]),
    thread_count=st.sampled_from([1, 3, 64]),
    dtype=dtypes,
    seed=seeds,
)
def test_the_tree_finds_what_the_scan_finds(
    kind, count, asked, width, k, metric, size, allowed, thread_count, dtype, seed
):
    fastml.set_num_threads(thread_count)
    rows = make_rows(kind, count + asked, width, seed, dtype) * np.finfo(dtype).max ** size
    X, queries = rows[:count], rows[count:] if asked else None
    where = None if allowed is None else np.arange(count) % allowed > 0

    def search(algorithm):
        model = NearestNeighbors(algorithm=algorithm, **metric).fit(X)
        distances, indices = model.kneighbors(queries, k, where=where)
        graph = model.radius_neighbors_graph(queries, distances[:, -1], "distance", where=where)
        assert np.diff(graph.indptr).min() >= k
        return distances, indices, graph.indptr, graph.indices, graph.data

    assert_equal(search("kd_tree"), search("scan"))
