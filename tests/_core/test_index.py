"""Every path of the search, against the plain reference and against each other."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fastml._core import batches
from fastml._core import index as index_module
from fastml._core.codes import byte_speedup
from fastml._core.index import Index
from fastml._core.methods import Methods
from fastml._core.metric import Final, Metric, Precomputed, PythonMetric
from fastml._core.trials import Method, screen_works
from fastml._kernels import search

import reference
from strategies import KINDS, around, counts, dtypes, kinds, make_rows, seeds, widths

pytestmark = pytest.mark.kernel

PATHS = ("scan", "kd_tree", "screen", "auto")
EUCLIDEAN, SQUARED = Metric(2), Metric(2, Final.SUM)
orders = st.sampled_from([2, 2, 2, 1, math.inf, 0.5, 1.5, 3, 3.7, 250])
short_widths = around(2, 4, 8, 16)
# Collectors change their method at 16 entries, and at 1, 2, 3 and 8 vectors.
ks = around(2, 4, 8, 16, 24, 32, 48, 64, 128) | st.just(10**9)


def make_job(kind, count, queries, width, seed, dtype):
    """Rows, and queries like them, of which the first is one of the rows."""
    both = make_rows(kind, count + queries, width, seed, dtype)
    np.random.default_rng(seed).shuffle(both[count // 2 :])
    both[count] = both[seed % count]
    return both[:count], both[count:]


def on_every_path(rows, metric, ask):
    """What `ask` gets from an index, which must be the same bits on every path."""
    first, *others = (ask(Index(rows, metric, path)) for path in PATHS)
    for path, other in zip(PATHS[1:], others, strict=True):
        if isinstance(first, list):
            assert other == first, path
        else:
            assert_equal(other, first, err_msg=path)
    return first


def true_distances(rows, queries, p=2, allowed=None):
    """NaN marks the rows that a query may not report."""
    truth = reference.minkowski(rows if queries is None else queries, rows, p)
    if queries is None:
        np.fill_diagonal(truth, np.nan)
    return truth if allowed is None else np.where(allowed, truth, np.nan)


def assert_nearest(found, truth, exact=False):
    """Rounding may swap rows that are nearly level, unless every sum is `exact`."""
    distances, neighbours = found
    least, places = reference.nearest(truth, neighbours.shape[1])
    tolerance = reference.TOLERANCE[distances.dtype.type]
    assert_allclose(distances, least, rtol=tolerance)
    assert_allclose(distances, np.take_along_axis(truth, neighbours, 1), rtol=tolerance)
    assert np.diff(np.sort(neighbours)).all()
    assert (np.diff(distances) >= 0).all()
    if exact:
        assert_array_equal(neighbours, places)


def listed(found):
    return [
        (found.distances[start:stop].tolist(), found.neighbours[start:stop].tolist())
        for start, stop in zip(found.starts, found.starts + found.counts, strict=True)
    ]


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@settings(max_examples=250)
@given(kinds, counts, around(2, 6, 16, 48), widths, ks, orders, seeds, dtypes)
def test_every_path_finds_the_nearest(kind, count, queries, width, k, p, seed, dtype):
    rows, queries = make_job(kind, count, min(queries, 2000 // width + 1), width, seed, dtype)
    found = on_every_path(rows, Metric(p), lambda index: index.nearest(queries, min(k, count)))
    assert found[0].dtype == dtype
    exact = kind == "duplicates" and p == 2 and dtype == np.float64
    exact |= kind == "grid" and p in (1, 2, 3, math.inf)
    assert_nearest(found, true_distances(rows, queries, p), exact)


@settings(max_examples=100)
@given(kinds, st.integers(200, 9000), short_widths, ks, orders, seeds, dtypes)
def test_every_path_finds_the_nearest_of_many(kind, count, width, k, p, seed, dtype):
    rows, queries = make_job(kind, count, 7, width, seed, dtype)
    found = on_every_path(rows, Metric(p), lambda index: index.nearest(queries, min(k, count)))
    exact = kind == "grid" and p in (1, 2, math.inf)
    assert_nearest(found, true_distances(rows, queries, p), exact)


@pytest.mark.parametrize("path", PATHS)
def test_any_number_of_rows_can_be_searched(path, dtype):
    for count in range(1, 200):
        rows = np.arange(count, dtype=dtype)[::-1, None].copy()
        _, neighbours = Index(rows, EUCLIDEAN, path).nearest(rows[-1:], count)
        assert neighbours[0].tolist() == list(range(count))[::-1]


@given(kinds, st.integers(2, 400), short_widths, ks, orders, seeds, dtypes, st.floats(0, 1))
def test_rows_leave_themselves_out_within_a_mask(kind, count, width, k, p, seed, dtype, share):
    rows = make_rows(kind, count, width, seed, dtype)
    allowed = np.random.default_rng(seed).random(count) < share
    allowed = allowed if allowed.sum() > 1 else None
    k = min(k, (count if allowed is None else int(allowed.sum())) - 1)
    found = on_every_path(rows, Metric(p), lambda index: index.nearest(None, k, allowed))
    exact = kind == "grid" and p in (1, 2, math.inf)
    assert_nearest(found, true_distances(rows, None, p, allowed), exact)


@given(kinds, st.sampled_from([1, 5, 60]), short_widths, ks, seeds, dtypes, st.integers(0, 8))
def test_a_mask_is_like_dropping_the_other_rows(kind, queries, width, k, seed, dtype, sparsity):
    rows, queries = make_job(kind, 3000, queries, width, seed, dtype)
    allowed = np.random.default_rng(seed).random(3000) < 0.95 / 2**sparsity
    allowed[seed % 3000] = True
    names = np.flatnonzero(allowed)
    k = min(k, len(names))
    found = on_every_path(rows, EUCLIDEAN, lambda index: index.nearest(queries, k, allowed))
    distances, places = Index(rows[names], EUCLIDEAN, "scan").nearest(queries, k)
    assert_equal(found, (distances, names[places]))


@settings(max_examples=150)
@given(
    kinds,
    counts | st.just(2500),
    short_widths,
    orders.map(Metric) | st.just(SQUARED),
    seeds,
    dtypes,
    st.booleans(),
    st.booleans(),
)
def test_a_radius_takes_the_rows_reported_within_it(
    kind, count, width, metric, seed, dtype, masked, below
):
    rng = np.random.default_rng(seed)
    rows, queries = make_job(kind, count, 9, width, seed, dtype)
    distances, neighbours = Index(rows, metric, "scan").nearest(queries, count)
    radii = distances[np.arange(9), (count * rng.random(9) ** 4).astype(int)]
    radii = np.nextafter(radii, dtype(0)) if below else radii
    allowed = rng.random(count) < (rng.random() if masked else 1)
    wanted = (distances <= radii[:, None]) & allowed[neighbours]
    found = on_every_path(
        rows,
        metric,
        lambda index: listed(index.within(queries, radii, allowed if masked else None)),
    )
    assert found == [
        (distances[query, kept].tolist(), neighbours[query, kept].tolist())
        for query, kept in enumerate(wanted)
    ]


@pytest.mark.parametrize("radius", [0, 1, 2.5, math.inf])
def test_rows_leave_themselves_out_of_a_radius(radius, dtype):
    rows = make_rows("grid", 300, 3, dtype=dtype)
    radii = np.full(300, radius, float)
    found = on_every_path(rows, EUCLIDEAN, lambda index: listed(index.within(None, radii)))
    least, places = reference.nearest(true_distances(rows, None), 299)
    expected = [row[near].tolist() for row, near in zip(places, least <= radius, strict=True)]
    assert [neighbours for _, neighbours in found] == expected


def magnitudes(dtype):
    """Powers of two at which squares vanish, lose digits, begin to overflow, and all overflow."""
    top = np.finfo(dtype).maxexp
    return [8 - top, -top // 2 - 30, -top // 2 - 9, -top // 2 + 10, top // 2 - 2, top - 10]


@pytest.mark.parametrize("p", [1, 2, 3, math.inf])
@pytest.mark.parametrize("level", range(6))
def test_a_change_of_unit_changes_no_neighbour(level, p, dtype):
    rows, queries = make_job("grid", 700, 20, 5, level, dtype)
    rows, queries = (np.ldexp(part, magnitudes(dtype)[level]) for part in (rows, queries))
    truth = true_distances(rows, queries, p)
    for k in 1, 7, 150:
        found = on_every_path(rows, Metric(p), lambda index, k=k: index.nearest(queries, k))
        assert_nearest(found, truth, exact=p != 3)
    radii = found[0][:, 30]
    within = on_every_path(rows, Metric(p), lambda index: listed(index.within(queries, radii)))
    for (_, near), neighbours in zip(within, found[1], strict=True):
        assert near[:31] == neighbours[:31].tolist()


@pytest.mark.parametrize("level", range(6))
@pytest.mark.parametrize("k", [1, 7])
def test_squares_that_leave_the_range_tie_alike_on_every_path(k, level, dtype):
    job = make_job("noise", 700, 20, 5, level, dtype)
    rows, queries = (np.ldexp(part, magnitudes(dtype)[level]) for part in job)
    found = on_every_path(rows, SQUARED, lambda index: index.nearest(queries, k))
    if level in (0, 1):  # every square is 0
        assert (found[1] == np.arange(k)).all()
    radii = found[0][:, -1]
    on_every_path(rows, SQUARED, lambda index: listed(index.within(queries, radii)))


@given(st.integers(20, 600), short_widths, ks, st.sampled_from([1, 2, 3]), seeds, dtypes)
def test_rows_of_every_magnitude_at_once(count, width, k, p, seed, dtype):
    top = np.finfo(dtype).maxexp - 12
    exponents = np.random.default_rng(seed).integers(-top + 20, top, (count + 17, 1))
    both = np.ldexp(make_rows("noise", count + 17, width, seed, dtype), exponents)
    rows, queries = both[:count], both[count:]
    found = on_every_path(rows, Metric(p), lambda index: index.nearest(queries, min(k, count)))
    assert_nearest(found, true_distances(rows, queries, p))


def test_gaps_that_overflow_are_infinite_and_come_last(dtype):
    top = np.finfo(dtype).max
    rows = np.tile(np.array([[-top], [top], [0]], dtype), (100, 1))
    found = on_every_path(rows, EUCLIDEAN, lambda index: index.nearest(rows[1:2], 300))
    assert found[0][0].tolist() == [0] * 100 + [top] * 100 + [math.inf] * 100
    assert found[1][0].tolist() == [*range(1, 300, 3), *range(2, 300, 3), *range(0, 300, 3)]


@given(kinds, around(2, 8, 48), widths, orders, seeds, dtypes)
def test_the_shortcut_for_one_neighbour_equals_the_search(kind, count, width, p, seed, dtype):
    rows, queries = make_job(kind, count, 70, width, seed, dtype)
    index = Index(rows, Metric(p), "scan")
    expected = index.nearest(queries, 1, np.ones(count, bool))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Methods, "labelling_cost", lambda *_: 0)
        assert_equal(index.nearest(queries, 1), expected)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("kind", ["blobs", "grid", "sorted"])
def test_the_batch_and_the_threads_change_no_bit(kind, path, dtype, threads, monkeypatch):
    """Five queries share out the rows, and hundreds share out the queries."""
    monkeypatch.setattr(index_module, "SHORTEST_CHUNK", 0)  # no job is too small to share
    monkeypatch.setattr(batches, "chunk_count", lambda cost: 8)
    rows, queries = make_job(kind, 15_001, 200, 12, 0, dtype)
    index = Index(rows, EUCLIDEAN, path)
    truth = true_distances(rows, queries[:5])
    for k in 3, 200:
        threads(1)
        distances, neighbours = index.nearest(queries, k)
        assert_nearest((distances[:5], neighbours[:5]), truth, exact=kind == "grid")
        radii = distances[:5, -1]
        within = listed(index.within(queries[:5], radii))
        assert [near[:k] for _, near in within] == neighbours[:5].tolist()
        for count, size in (1, 1), (3, 1), (2, 5), (8, 5), (3, 200):
            threads(count)
            assert_equal(index.nearest(queries[:size], k), (distances[:size], neighbours[:size]))
            assert listed(index.within(queries[:5], radii)) == within


@pytest.mark.parametrize("path", ["scan", "screen"])
def test_a_long_pass_in_several_steps_equals_one_step(path, dtype, monkeypatch):
    rows, queries = make_job("grid", 5000, 100, 20, 0, dtype)
    allowed = np.arange(5000) % 50 > 0
    monkeypatch.setattr(batches, "LONGEST_CHUNK", 2000)
    monkeypatch.setattr(Index, "_narrow", lambda self, request: (self, request))
    truth = true_distances(rows, queries, 2, allowed)
    for k in 5, 300:
        assert_nearest(Index(rows, EUCLIDEAN, path).nearest(queries, k, allowed), truth, exact=True)


def test_queries_that_the_tree_reorders_come_back_in_order():
    rows, queries = make_job("grid", 50_000, 2100, 3, 0, np.float64)
    queries[::7] += 1e-170  # doubtful wherever a row is at the origin
    tree, scan = Index(rows, EUCLIDEAN, "kd_tree"), Index(rows, EUCLIDEAN, "scan")
    found = tree.nearest(queries, 4)
    assert_equal(found, scan.nearest(queries, 4))
    rows, queries = make_job("noise", 50_000, 2100, 3, 0, np.float64)
    radii = np.linspace(0, 0.1, 2100)
    on_every_path(rows, EUCLIDEAN, lambda index: listed(index.within(queries, radii)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_screen_is_exact_on_long_rows(kind, dtype):
    rows, queries = make_job(kind, 3000, 60, 200, 1, dtype)
    on_every_path(rows, EUCLIDEAN, lambda index: index.nearest(queries, 10))


@given(st.integers(1, 40), st.integers(-22, -4), seeds, dtypes)
def test_the_screen_allows_for_its_own_rounding(width, exponent, seed, dtype):
    """Bytes hold these rows almost exactly, so only float32 arithmetic blurs the small gaps."""
    rng = np.random.default_rng(seed)
    direction = rng.choice([-1.0, 1.0], width)
    lengths = rng.choice([-1, 1], (420, 1)) * (1 + np.ldexp(rng.random((420, 1)), exponent))
    rows, queries = np.split((lengths * direction).astype(dtype), [400])
    on_every_path(rows, EUCLIDEAN, lambda index: index.nearest(queries, 3))


@pytest.mark.parametrize("defeat", ["huge column", "duplicates", None])
def test_the_screen_gives_up_only_when_defeated_and_in_bounded_memory(defeat, threads):
    threads(2)
    rows, queries = make_job("noise", 20_000, 500, 32, 0, np.float32)
    if defeat == "huge column":
        for part in rows, queries:
            part[:, 0] = np.sign(part[:, 0]) * 1e5
    elif defeat == "duplicates":
        rows[:] = rows[0]
    index = Index(rows, EUCLIDEAN, "screen")
    trial = search.Search(queries, index._kernel, None, 5, None, False, None, False)
    trial.run(Method.SCREEN, 0, len(rows))
    assert trial.screen_failed == bool(defeat)
    assert peak_bytes(lambda: index.nearest(queries, 5)) < rows.nbytes
    assert_equal(index.nearest(queries, 5), Index(rows, EUCLIDEAN, "scan").nearest(queries, 5))


def test_threads_do_not_each_hold_all_of_a_large_result(threads):
    threads(8)
    rows, queries = make_job("noise", 20_000, 300, 2, 0, np.float64)
    index, result_bytes = Index(rows, EUCLIDEAN, "scan"), 300 * 10_000 * 16
    assert peak_bytes(lambda: index.nearest(queries, 10_000)) < result_bytes + 8 * 20e6


def test_a_walk_that_costs_more_than_planned_can_still_be_cancelled(monkeypatch, threads):
    """A tree is no help on noise this wide, so each query measures every row."""
    threads(1)
    rows, queries = make_job("noise", 8000, 2000, 64, 0, np.float32)
    index, checks = Index(rows, EUCLIDEAN, "kd_tree"), []
    monkeypatch.setattr(batches, "chunk_count", lambda cost: 1)
    monkeypatch.setattr(batches, "check_cancelled", lambda: checks.append(None))
    found = index.nearest(queries, 3)
    assert len(checks) > 2
    assert_equal(found, Index(rows, EUCLIDEAN, "scan").nearest(queries, 3))


def test_a_radius_that_would_exhaust_memory_is_refused(monkeypatch):
    monkeypatch.setattr(index_module, "usable_memory", lambda: 1 << 20)
    index = Index(np.zeros((4000, 1), np.float32), EUCLIDEAN)
    with pytest.raises(MemoryError, match="smaller radius"):
        index.within(None, np.ones(4000))


@given(counts, ks, seeds, dtypes)
def test_given_distances_are_ranked(count, k, seed, dtype):
    given = np.random.default_rng(seed).integers(9, size=(count + 5, count)).astype(dtype)
    index, k = Index(given[:count], Precomputed()), min(k, count)
    assert_equal(index.nearest(given, k), reference.nearest(given, k))


@pytest.mark.parametrize(
    ("kind", "width", "walks"), [("noise", 3, True), ("scales", 16, True), ("noise", 40, False)]
)
def test_auto_chooses_from_the_data(kind, width, walks):
    methods = Index(make_rows(kind, 50_000, width), EUCLIDEAN, "auto").methods
    methods.invest(5, 1, None)
    assert methods.available == [Method.SCAN]  # one query repays nothing
    methods.invest(5, 10_000, None)
    assert (methods.best(5, 1000)[1] is Method.TREE) == walks


def test_single_queries_soon_get_a_tree():
    rows = make_rows("noise", 200_000, 3)
    index = Index(rows, EUCLIDEAN)
    for query in rows[:10]:
        index.nearest(query[None], 5)
    assert index._quick == {(5, (1, 3)): Method.TREE}


def spread_keys(spread, count, dtype, rng):
    """Distances that fall into buckets of equal width in every awkward way."""
    limits, keys = np.finfo(dtype), rng.random(count)
    with np.errstate(over="ignore"):
        return {
            "even": keys,
            "equal": np.ones(count),
            "two values": np.rint(keys),
            "many ties": np.rint(40 * keys),
            "adjacent": 1 + np.rint(3 * keys) * float(limits.eps),
            "subnormal": np.rint(99 * keys) * float(limits.smallest_subnormal),
            "huge": keys * float(limits.max),
            "one huge": np.where(keys == keys.max(), float(limits.max), keys),
            "every magnitude": np.ldexp(keys, rng.integers(limits.minexp, limits.maxexp, count)),
            "some infinite": np.where(keys < 0.3, np.inf, keys),
            "infinite": np.full(count, np.inf),
            "signed": np.rint(40 * keys - 20) / 20 * float(limits.max),
        }[spread].astype(dtype)


@pytest.mark.parametrize(
    "spread",
    [
        *("even", "equal", "two values", "many ties", "adjacent", "subnormal", "huge", "one huge"),
        *("every magnitude", "some infinite", "infinite", "signed"),
    ],
)
def test_long_results_are_sorted_however_they_are_spread(spread, dtype, rng):
    for count in 8, 9, 17, 33, 64, 65, 128, 129, 130, 1000, 8300:
        keys = spread_keys(spread, count, dtype, rng)
        given = PythonMetric(lambda query, row, keys=keys: keys[int(row[0])])
        if spread == "signed" or "infinite" in spread:
            index, query = Index(np.arange(count, dtype=dtype)[:, None], given), dtype([[0]])
        else:
            index, query = Index(keys[:, None].copy(), Metric(1), "scan"), dtype([[0]])
        order = keys.argsort(kind="stable")
        for k in count, count // 3:
            assert_equal(index.nearest(query, k), (keys[None, order[:k]], order[None, :k]))
        for radius in np.inf, abs(keys[order[count // 2]]):
            inside = order[keys[order] <= radius]
            found = listed(index.within(query, dtype([radius])))
            assert found == [(keys[inside].tolist(), inside.tolist())]


@pytest.mark.parametrize("defeated", [False, True])
@pytest.mark.parametrize("batch", [1, 2000])
def test_codes_are_built_once_queries_repay_them(defeated, batch, rng):
    rows = rng.standard_normal((9000, 128), np.float32)
    if defeated:
        rows[:, 0] = np.sign(rows[:, 0]) * 1e6
    index = Index(rows, EUCLIDEAN, "brute")
    first = index.nearest(rows[:1], 5)
    assert index.methods.available == [Method.SCAN]
    for _ in range(1 + 100 // batch):
        distances, neighbours = index.nearest(rows[:batch], 5)
    assert_equal((distances[:1], neighbours[:1]), first)
    assert (Method.SCREEN in index.methods.available) == (byte_speedup(rows) > 0 and not defeated)


@pytest.mark.parametrize("k", [1, 10, 150])
def test_long_rows_of_noise_are_screened_in_two_rounds(k, dtype, rng):
    """Their distances crowd together, so that bytes leave many rows in doubt."""
    rows, queries = np.split(rng.standard_normal((9007, 700)).astype(dtype), [9000])
    rows[1::2] = rows[::2]
    found = Index(rows, EUCLIDEAN, "screen").nearest(queries, k)
    assert_equal(found, Index(rows, EUCLIDEAN, "scan").nearest(queries, k))
    assert screen_works(rows)


@pytest.mark.parametrize(("share", "careful"), [(-0.7, True), (0, False), (0.7, True), (1, True)])
def test_rows_whose_squares_leave_the_range_are_ranked_by_distance(share, careful, dtype, rng):
    grid = rng.integers(-7, 8, (1005, 3))
    both = np.ldexp(grid, int(share * (np.finfo(dtype).maxexp - 5))).astype(dtype)
    rows, queries = both[5:], both[:5]
    assert Index(rows, EUCLIDEAN).methods.careful == careful
    found = on_every_path(rows, EUCLIDEAN, lambda index: index.nearest(queries, 20))
    assert_nearest(found, true_distances(rows, queries), exact=True)


def test_a_mask_ranks_extreme_rows_alike_in_any_batch(rng):
    rows, queries = np.split(np.float32(rng.integers(0, 12, (1600, 4)) * 1e-12), [1100])
    index, allowed = Index(rows, EUCLIDEAN), rng.random(len(rows)) < 0.5
    alone = [index.nearest(query[None], 5, allowed)[1][0] for query in queries]
    assert_equal(index.nearest(queries, 5, allowed)[1], alone)
