"""The matrix kernel in every layout: its edges, its accuracy and its checks."""

import decimal
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core import matrices
from fastml._core.matrices import Layout
from fastml._core.metric import Final
from fastml._kernels import matrix
from fastml.distance import cdist, pdist
from fastml.metrics import paired_distances, pairwise_distances, pairwise_distances_argmin_min

import reference
import strategies

pytestmark = pytest.mark.kernel

ORDERS = [1, 1.01, 1.5, 2, 2.7, 3, 11.5, 12, 13, 250, 1e6, 1e17, np.inf]
GUARD = 70  # cells on each side of a result, which must stay as they are


def expected_in(layout, X, Y, p):
    full = reference.minkowski(X, Y, p)
    if layout == Layout.CONDENSED:
        return full[np.triu_indices(len(X), 1)]
    return full.T if layout == Layout.TRANSPOSED else full


@pytest.mark.parametrize("layout", Layout)
@settings(max_examples=120)
@given(
    height=strategies.counts,
    length=strategies.counts,
    width=strategies.widths,
    p=st.sampled_from([1, 2, np.inf, 1.5, 2.7, 3]),
    parts=st.sampled_from([1, 2, 7, 64]),
    kind=strategies.kinds,
    dtype=strategies.dtypes,
)
def test_blocks_fill_exactly_the_result(layout, height, length, width, p, parts, kind, dtype):
    upper = layout in (Layout.SYMMETRIC, Layout.CONDENSED)
    height = min(height, int((5e5 / width) ** 0.5) if upper else 500_000 // (length * width) + 1)
    rows = strategies.make_rows(kind, height + length, width, width, dtype)
    X = rows[:height]
    Y = X if upper else rows[height:]
    expected = expected_in(layout, X, Y, p)
    cells = np.full(expected.size + 2 * GUARD, -1, dtype)
    out = cells[GUARD:-GUARD].reshape(expected.shape)
    for block in matrices._blocks(len(X), len(Y), width, parts, upper):
        assert matrix.fill(X, Y, p, Final.ROOT, False, layout, out, block)
    assert_allclose(out, expected, rtol=reference.TOLERANCE[dtype])
    assert (np.r_[cells[:GUARD], cells[-GUARD:]] == -1).all()
    if layout == Layout.SYMMETRIC:
        assert_array_equal(out, out.T)


@pytest.mark.parametrize("p", [1, 2, 2.7, np.inf])
@pytest.mark.parametrize(
    ("height", "length", "width"),
    [(1, 40_001, 3), (40_001, 1, 3), (5003, 37, 2), (3, 3, 20_001), (2, 70, 3001), (401, 403, 2)],
)
def test_thin_long_and_large_shapes(height, length, width, p, dtype, rng, threads):
    X, Y = (rng.normal(size=(count, width)).astype(dtype) for count in (height, length))
    threads(3)
    found = cdist(X, Y, "minkowski", p=p)
    assert_allclose(found, reference.minkowski(X, Y, p), rtol=reference.TOLERANCE[dtype])


@given(strategies.widths, st.sampled_from(ORDERS), strategies.kinds, strategies.dtypes)
def test_paired_rows_around_every_edge(width, p, kind, dtype):
    rows = strategies.make_rows(kind, 6, width, width, dtype)
    expected = reference.minkowski(rows[:3], rows[3:], p).diagonal()
    found = paired_distances(rows[:3], rows[3:], metric="minkowski", p=p)
    assert_allclose(found, expected, rtol=reference.TOLERANCE[dtype])


def exact_distance(x, y, p):
    """To 40 digits. Long rows are cheap if they repeat a few pairs of values."""
    with decimal.localcontext(prec=40):
        pairs = Counter(zip(x.tolist(), y.tolist(), strict=True))
        gaps = [(abs(Decimal(a) - Decimal(b)), count) for (a, b), count in pairs.items()]
        largest = max(gap for gap, _ in gaps)
        if p == np.inf or not largest:
            return float(largest)
        total = sum(count * (gap / largest) ** Decimal(p) for gap, count in gaps)
        return float(largest * total ** (1 / Decimal(p)))


def assert_accurate(x, y, p, slack=1):
    """On each routine that forms a sum: across a panel, across the features, and in a search."""
    params, copies = {"metric": "minkowski", "p": p}, np.tile(y, (33, 1))
    found = [
        cdist(x[None], copies, **params)[0, -1],
        paired_distances(x[None], y[None], **params)[0],
        pairwise_distances_argmin_min(x[None], y[None], metric="minkowski", metric_kwargs={"p": p})[
            1
        ][0],
    ]
    assert_allclose(
        np.float64(found),
        exact_distance(x, y, p),
        rtol=slack * reference.TOLERANCE[x.dtype.type],
        atol=float(np.finfo(x.dtype).smallest_subnormal),
    )


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9, *ORDERS])
def test_accuracy_over_magnitudes_and_offsets(p, dtype, rng):
    limits = np.finfo(dtype)
    exponents = np.linspace(limits.minexp, limits.maxexp - 24, 13).astype(int)
    for exponent in [*exponents, *(int(edge / max(p, 1)) for edge in exponents[[0, -1]])]:
        for offset in (0, 1e5):
            x, y = np.ldexp(rng.uniform(-1, 1, (2, 3)) + offset, exponent).astype(dtype)
            assert_accurate(x, y, p, slack=max(1, 1 / p))


@pytest.mark.parametrize("p", [0.5, 0.9, 1.000001, 8, *ORDERS])
def test_accuracy_at_the_ends_of_the_range(p, dtype):
    limits = np.finfo(dtype)
    least = limits.smallest_subnormal
    for gaps in ([0.99 * limits.max, 1], [limits.tiny, limits.tiny / 8], [3 * least, 40 * least]):
        assert_accurate(np.zeros(2, dtype), dtype(gaps), p)
    assert_accurate(np.zeros(2, dtype), np.full(2, 0.45 * limits.max, dtype), max(p, 1))
    assert_accurate(dtype([limits.max, 0]), dtype([limits.max, limits.tiny]), p)


@pytest.mark.parametrize("p", [0.5, *ORDERS])
def test_a_distance_beyond_the_range_is_infinite(p, dtype):
    X = dtype([[1, 0], [-1, 0]]) * np.finfo(dtype).max
    assert pdist(X, "minkowski", p=p)[0] == np.inf
    assert paired_distances(X[:1], X[1:], metric="minkowski", p=p)[0] == np.inf


@pytest.mark.parametrize("p", [1, 1.01, 1.5, 2, 3, 40])
@pytest.mark.parametrize("width", [784, 100_000])
def test_accuracy_over_long_rows(width, p, dtype, rng):
    values = rng.normal(100, 1, (2, 8)).astype(dtype)
    assert_accurate(*values[:, rng.integers(8, size=width)], p)
    assert_accurate(np.zeros(width, dtype), np.full(width, 0.1, dtype), p)


@pytest.mark.parametrize("p", [1, 1.01, 1.5, 2])
@pytest.mark.parametrize("share", [0.499, 0.501])
@pytest.mark.parametrize("block", [24, 48, 128, 100_000])
def test_accuracy_when_every_addition_rounds_the_same_way(block, share, p, dtype):
    """After a term of 1, each term of its block and each later block is half a unit of the sum."""
    terms = np.full(min(20 * block, 100_000), share * float(np.finfo(dtype).eps))
    terms[block:] /= block
    terms[0] = 1
    assert_accurate(np.zeros(len(terms), dtype), (terms ** (1 / p)).astype(dtype), p)


@pytest.mark.parametrize("p", [2, 2.7, 3, 250])
def test_extreme_rows_and_duplicates_share_a_tile_with_ordinary_ones(p, dtype, rng):
    reach = np.finfo(dtype).maxexp - 20
    X = np.ldexp(rng.normal(size=(40, 5)), rng.choice([-reach, 0, reach], (40, 1))).astype(dtype)
    X = X[rng.integers(40, size=130)]
    found = pairwise_distances(X, metric="minkowski", p=p)
    assert_allclose(found, reference.minkowski(X, X, p), rtol=reference.TOLERANCE[dtype])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "mahalanobis"])
def test_bits_do_not_depend_on_the_threads(metric, dtype, rng, threads):
    X = rng.normal(size=(700, 70)).astype(dtype)
    results = []
    for count in (1, 2, 3, 8):
        threads(count)
        parts = cdist(X, X, metric), cdist(X, X[:90], metric), cdist(X[:200], X, metric)
        results.append(b"".join(part.tobytes() for part in (*parts, pdist(X, metric))))
    assert len(set(results)) == 1


def assert_found(value, X, Y, cells, metric):
    for name, rows in (("XA", X), ("XB", Y)):
        for row, column in cells(rows):
            kept, rows[row, column] = rows[row, column], value
            place = f"contains (NaN|infinity) at row {row}, column {column}\\."
            with pytest.raises(ValueError, match=f"{name} {place}"):
                cdist(X, Y, metric)
            if len(rows) < 1000:
                for alone in (pdist, pairwise_distances):
                    with pytest.raises(ValueError, match=f"X {place}"):
                        alone(rows, metric=metric)
            rows[row, column] = kept


@pytest.mark.parametrize(("value", "metric"), [(np.nan, "chebyshev"), (np.inf, "euclidean")])
@pytest.mark.parametrize(
    ("height", "length", "width"), [(1, 1, 1), (5, 67, 1), (9, 2, 7), (1, 2, 67)]
)
def test_a_bad_value_is_found_in_every_cell(height, length, width, value, metric, dtype):
    X, Y = np.ones((height, width), dtype), np.ones((length, width), dtype)
    assert_found(value, X, Y, lambda rows: np.ndindex(rows.shape), metric)


@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
@pytest.mark.parametrize(
    ("height", "length", "width"), [(500, 601, 20), (30_001, 3, 5), (9, 7, 9001)]
)
def test_a_bad_value_is_found_in_every_block(height, length, width, metric, dtype):
    def cells(rows):
        return np.linspace((0, 0), np.subtract(rows.shape, 1), 6).astype(int)

    X, Y = np.ones((height, width), dtype), np.ones((length, width), dtype)
    assert_found(np.nan, X, Y, cells, metric)
