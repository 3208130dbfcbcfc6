"""The matrix kernel in every layout: its edges, its accuracy and its checks."""

import decimal
import itertools
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance as scipy_distance

from fastml._core import matrices
from fastml._core.matrices import Layout, Pairs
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
    tallest=st.sampled_from([1, 5, 1000, 1000]),
    kind=strategies.kinds,
    dtype=strategies.dtypes,
)
def test_blocks_fill_exactly_the_result(
    layout, height, length, width, p, parts, tallest, kind, dtype
):
    upper = layout in (Layout.SYMMETRIC, Layout.CONDENSED)
    height = min(height, int((5e5 / width) ** 0.5) if upper else 500_000 // (length * width) + 1)
    rows = strategies.make_rows(kind, height + length, width, width, dtype)
    X = rows[:height]
    Y = X if upper else rows[height:]
    expected = expected_in(layout, X, Y, p)
    cells = np.full(expected.size + 2 * GUARD, -1, dtype)
    out = cells[GUARD:-GUARD].reshape(expected.shape)
    for block in matrices._blocks(len(X), len(Y), width, parts, upper, tallest):
        assert block[1] - block[0] <= tallest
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


@pytest.mark.parametrize("width", [3, 64, 65, 100])
@pytest.mark.parametrize("p", [1, 2, 2.7])
def test_the_shortcut_for_small_matrices_changes_no_bit(p, width, dtype, rng):
    sizes, params = (1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 70), {"p": p}
    for height, length in itertools.product(sizes, sizes[:-1]):
        X, Y = (rng.normal(size=(count, width)).astype(dtype) for count in (height, length))
        small = matrices.small_matrix(X, Y, "minkowski", params)
        assert small is not None or height == 70
        found = cdist(X, Y, "minkowski", p=p)
        assert_allclose(found, reference.minkowski(X, Y, p), rtol=reference.TOLERANCE[dtype])
        assert_array_equal(found, pairwise_distances(X, Y, "minkowski", n_jobs=1, p=p))
        assert_array_equal(found, cdist(np.asfortranarray(X), Y, "minkowski", p=p))


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda rows: rows.astype(rows.dtype.newbyteorder()),
        lambda rows: rows.astype(np.float32),
        lambda rows: rows.astype(np.int64),
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
        lambda rows: np.frombuffer(b" " + rows.tobytes(), offset=1).reshape(rows.shape),
    ],
    ids=["Fortran", "list", "swapped", "float32", "integers", "strided", "unaligned"],
)
def test_a_small_input_that_needs_converting_is_not_misread(change):
    X = np.array([[0.0, 0], [3, 4], [6, 8]])
    for pair in (change(X), X), (X, change(X)):
        assert_array_equal(cdist(*pair), [[0.0, 5, 10], [5, 0, 5], [10, 5, 0]], strict=True)


TRANSFORMED = [
    ("cosine", {}),
    ("correlation", {}),
    ("seuclidean", {"V": np.arange(1.0, 71)}),
    ("mahalanobis", {"VI": np.eye(70) + 0.5}),
    ("minkowski", {"p": 3, "w": np.arange(70.0)}),
]


@pytest.mark.parametrize(("metric", "params"), TRANSFORMED)
@pytest.mark.parametrize("count", [1, 16])
def test_the_long_side_of_a_thin_matrix_is_transformed_in_pieces(
    count, metric, params, dtype, rng, threads, monkeypatch
):
    few, many = (rng.normal(size=(size, 70)).astype(dtype) for size in (count, 1091))
    mixing = np.linalg.cholesky(params["VI"]) if "VI" in params else np.eye(70)
    expected = scipy_distance.cdist(
        few @ mixing, many @ mixing, **({} if "VI" in params else {"metric": metric, **params})
    )
    monkeypatch.setattr(matrices, "_PIECE_BYTES", 20_000)
    monkeypatch.delattr(matrices.Pairs, "_rows")
    threads(1)
    wide = cdist(few, many, metric, **params)
    threads(3)
    assert_array_equal(cdist(few, many, metric, **params), wide)
    for found in wide, cdist(many, few, metric, **params).T:
        assert_allclose(found, expected, rtol=reference.TOLERANCE[dtype])


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *((name, {}) for name in ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine")),
        ("minkowski", {"p": 0.5}),
        ("minkowski", {"p": 2.7}),
        ("euclidean", {"w": 0}),
        ("cosine", {"w": 0}),
    ],
)
@pytest.mark.parametrize(
    ("height", "length", "width"),
    [(1, 131, 9), (3, 1100, 2), (1100, 2, 9), (3, 3, 67), (2, 33, 67)],
)
def test_no_metric_hides_a_bad_value(height, length, width, metric, params, value, dtype):
    """Not in a column of no weight, among zeros or overflows, or if both sides hold it."""
    params = {"w": np.arange(width)} if "w" in params else params
    for fill in 0, np.finfo(dtype).max / 16:
        X, Y = np.full((height, width), fill, dtype), np.full((length, width), fill, dtype)
        X[:, 1] *= -1
        for row, column in (0, 0), (-1, 0), (-1, width - 1):
            for sides in "A", "B", "AB":
                given = {"A": X.copy(), "B": Y.copy()}
                for side in sides:
                    given[side][row, column] = value
                place = f"row {row % len(given[sides[0]])}, column {column}\\."
                with pytest.raises(ValueError, match=f"X{sides[0]} contains .* at {place}"):
                    cdist(*given.values(), metric, **params)


@pytest.mark.parametrize("width", [2, 70])
@pytest.mark.parametrize("metric", ["manhattan", "euclidean", "sqeuclidean"])
def test_an_overflow_in_a_thin_matrix_is_not_a_bad_value(metric, width, dtype):
    Y = np.full((70, width), np.finfo(dtype).max, dtype)
    Y[1] *= -1
    for count in 3, 70:
        assert cdist(Y[1:2], Y[:count], metric).tolist() == [[np.inf, 0] + [np.inf] * (count - 2)]


@pytest.mark.parametrize("p", [1, 2, 2.7, 250, np.inf])
@pytest.mark.parametrize("width", [1, 17, 32, 33])
def test_many_paired_rows_of_every_magnitude(width, p, dtype, rng):
    reach = np.finfo(dtype).maxexp - 20
    exponents = rng.choice([-reach, 0, reach], (131, 1))
    X, Y = np.ldexp(rng.normal(size=(2, 131, width)), exponents).astype(dtype)
    Y[::7] = X[::7]
    expected = reference.minkowski(X.astype(float) - Y, np.zeros((1, width)), p).ravel()
    found = paired_distances(X, Y, metric="minkowski", p=p)
    assert_allclose(found, expected, rtol=reference.TOLERANCE[dtype])


@pytest.mark.parametrize("width", [1, 3, 8, 45])
def test_the_cosines_of_one_row_are_those_in_a_whole_matrix(width, dtype, rng):
    X, reach = rng.normal(size=(60, width)), np.finfo(dtype).maxexp - 20
    X[1:20] = X[0] + X[1:20] * np.logspace(-6, 0, 19)[:, None]  # ever less close to the first
    X[20:24] = np.outer([0, 0, -1, 4], X[0])
    X = np.ldexp(X, rng.choice([-reach, 0, reach], (60, 1))).astype(dtype)
    whole = cdist(X, X.copy(), "cosine")
    for row in 0, 20, 40:
        found = cdist(X[[row]], X, "cosine")[0]
        assert_array_equal(cdist(X, X[[row]], "cosine")[:, 0], found)
        assert_allclose(found, whole[row], rtol=50 * np.finfo(dtype).eps)
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="XB contains NaN at row 59"):
        cdist(X[:1], X, "cosine")


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine"])
@pytest.mark.parametrize(("few", "many", "width"), [(1, 101, 2), (5, 4099, 17), (99, 130, 700)])
def test_a_long_side_by_column_gives_the_same_bits(metric, few, many, width, dtype):
    short, long = np.split(strategies.make_rows("noise", few + many, width, dtype=dtype), [few])
    long[7], long[-1] = short[0], long[-1] * np.finfo(dtype).max ** 0.7
    by_column = np.asfortranarray(long)
    assert_array_equal(
        Pairs(short, by_column, metric, {}).matrix(), Pairs(short, long, metric, {}).matrix()
    )
    assert_array_equal(
        Pairs(by_column, short, metric, {}).matrix(), Pairs(long, short, metric, {}).matrix()
    )
    for row in 0, many - 1:
        spoiled = by_column.copy(order="F")
        spoiled[row, 1] = np.nan
        with pytest.raises(ValueError, match=f"Y contains NaN at row {row}, column 1"):
            Pairs(short, spoiled, metric, {}).matrix()


def test_paired_rows_name_a_bad_place_among_all_pieces():
    angles = np.zeros((400_000, 2), order="F")
    spoiled = angles.copy(order="F")
    spoiled[390_000, 0] = 45
    with pytest.raises(ValueError, match=r"Y has the latitude 45\.0 at row 390000"):
        paired_distances(angles, spoiled, metric="haversine")
    assert np.flatnonzero(paired_distances(angles, spoiled)).tolist() == [390_000]
    spoiled[390_000, 0] = np.inf
    with pytest.raises(ValueError, match="Y contains infinity at row 390000, column 0"):
        paired_distances(angles, spoiled, metric="chebyshev")
