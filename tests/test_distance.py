import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance as scipy_distance

from fastml.distance import cdist, minkowski, pdist, squareform

import reference

pytestmark = pytest.mark.kernel

T = 1.7e9
WEIGHTS = [0.5, 0, 2, 1, 3]
WEIGHTED = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"]
METRICS = [
    *((name, {}) for name in [*WEIGHTED, "minkowski", "seuclidean", "mahalanobis", "Euclidean"]),
    *((name, {"w": WEIGHTS}) for name in WEIGHTED),
    *(("minkowski", {"p": p}) for p in (0.3, 0.5, 1, 1.5, 2.7, 3, 13, np.inf)),
    *(("minkowski", {"p": p, "w": WEIGHTS}) for p in (0.5, 1, 2.7, 3, np.inf)),
    ("seuclidean", {"V": [1.0, 2, 3, 4, 5]}),
    ("mahalanobis", {"VI": np.eye(5) + 0.5}),
    ("mahalanobis", {"VI": np.eye(5) + np.tri(5)}),
    (lambda u, v, scale: scale * abs(u[0] - 2 * v[1]), {"scale": 3}),
]


@pytest.mark.parametrize(("metric", "params"), METRICS)
def test_every_metric_agrees_with_scipy(metric, params, dtype, rng):
    X, Y = (rng.normal(1, 2, (count, 5)).astype(dtype) for count in (23, 70))
    wide = {id(X): X.astype(float), id(Y): Y.astype(float)}
    tolerance = 10 * reference.TOLERANCE[dtype]
    for name, ours, inputs in [
        ("cdist", cdist, (X, Y)),
        ("cdist", cdist, (X, X)),
        ("pdist", pdist, (Y,)),
    ]:
        expected = getattr(scipy_distance, name)(*(wide[id(x)] for x in inputs), metric, **params)
        found = ours(*inputs, metric, **params)
        assert found.dtype == dtype
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("w", [None, WEIGHTS])
@pytest.mark.parametrize("p", [0.5, 1, 2, 3.3])
def test_minkowski_of_two_vectors_agrees_with_scipy(p, w, rng):
    u, v = rng.normal(size=(2, 5))
    assert minkowski(u, v, p, w) == pytest.approx(scipy_distance.minkowski(u, v, p, w), rel=1e-13)


def test_the_nearer_point_depends_on_p():
    points = [[0, 3], [2, 2]]
    assert cdist([[0, 0]], points, "minkowski", p=1).tolist() == [[3, 4]]
    assert cdist([[0, 0]], points, "minkowski", p=2).tolist() == [[3, math.sqrt(8)]]


def test_unix_times_keep_their_gaps():
    assert cdist([[T]], [[T + 7], [T + 3], [T + 1], [T + 12]]).tolist() == [[7, 3, 1, 12]]


@pytest.mark.parametrize("metric", [*WEIGHTED, "seuclidean"])
def test_a_row_is_at_exactly_zero_from_its_copy(metric, dtype):
    X = (np.arange(1, 61).reshape(3, 20) / 7 + 100).astype(dtype)
    assert not cdist(X, X.copy(), metric).diagonal().any()


def test_a_high_order_neither_overflows_nor_underflows(dtype):
    found = cdist(dtype([[0, 0]]), dtype([[30, 40], [0.003, 0.004]]), "minkowski", p=250)
    assert_allclose(found, [[40, 0.004]], rtol=reference.TOLERANCE[dtype])


@pytest.mark.parametrize(
    ("dtype", "unit"), [(np.float64, 1e200), (np.float64, 1e-200), (np.float32, 1e20)]
)
def test_squares_out_of_range_do_no_harm(dtype, unit):
    found = minkowski(dtype([0, 0]), dtype([3 * unit, 4 * unit]))
    assert found.dtype == dtype
    assert_allclose(found, 5 * unit, rtol=reference.TOLERANCE[dtype])


def test_a_row_of_zeros_is_at_one_under_cosine(dtype):
    X = dtype([[0, 0], [3, 4], [-1e-30, 0], [0, 0]])
    assert cdist(X[:1], X, "cosine").tolist() == [[0, 1, 1, 0]]


@pytest.mark.parametrize(("p", "expected"), [(2, 5), (1, 7), (np.inf, 4)])
def test_bytes_do_not_wrap_around(p, expected):
    assert minkowski(np.uint8([10, 200]), np.uint8([13, 196]), p) == expected


def unaligned(rows, _):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


def mapped(rows, folder):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", mmap_mode="r")


STORAGE = {
    "read-only": lambda rows, _: np.broadcast_to(rows, rows.shape),
    "mapped": mapped,
    "Fortran": lambda rows, _: np.asfortranarray(rows),
    "swapped": lambda rows, _: rows.astype(rows.dtype.newbyteorder()),
    "reversed": lambda rows, _: np.flip(np.flip(rows).copy()),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("storage", STORAGE)
def test_storage_does_not_matter(storage, dtype, tmp_path):
    X = STORAGE[storage](dtype([[0, 0], [3, 4], [6, 8]]), tmp_path)
    assert_array_equal(cdist(X, X)[0], dtype([0, 5, 10]), strict=True)
    assert_array_equal(pdist(X), dtype([5, 10, 5]), strict=True)


@pytest.mark.slow
def test_a_matrix_may_have_more_than_2_to_the_31_cells():
    line = np.arange(46342, dtype=np.float32)
    X, out = line[:, None], np.empty((len(line), len(line)), np.float32)
    for Y in (X, X.copy()):
        out.fill(-1)
        for place, row in zip(line, cdist(X, Y, out=out), strict=True):
            assert np.array_equal(row, np.abs(line - place))


@pytest.mark.parametrize("metric", ["euclidean", "haversine", scipy_distance.cityblock])
def test_out_may_be_a_memory_map(metric, dtype, rng, tmp_path):
    X = rng.random((9, 2)).astype(dtype)
    for function, inputs in [(cdist, (X[:4], X)), (pdist, (X,))]:
        expected, path = function(*inputs, metric), tmp_path / function.__name__
        out = np.memmap(path, dtype, "w+", shape=expected.shape)
        assert function(*inputs, metric, out=out) is out
        out.flush()
        assert_array_equal(np.fromfile(path, dtype), expected.ravel())


def test_a_float64_out_measures_float32_rows_in_float64(rng):
    X = rng.random((9, 4), np.float32)
    assert_allclose(cdist(X, X, out=np.empty((9, 9))), reference.minkowski(X, X), rtol=1e-13)


@pytest.mark.parametrize(
    "out",
    [
        np.empty((3, 2)),
        np.empty((2, 3), np.float32),
        np.empty((2, 3), order="F"),
        np.empty((2, 3), np.dtype(float).newbyteorder()),
        np.frombuffer(bytes(48)).reshape(2, 3),
    ],
)
def test_an_unfit_out_is_refused(out):
    with pytest.raises(ValueError, match=r"out must be a writable C-ordered float64 .* \(2, 3\)"):
        cdist(np.ones((2, 1)), np.ones((3, 1)), out=out)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda X: cdist(X, X, out=X), ValueError, "out shares memory"),
        (lambda X: cdist(X, X, out=X.tolist()), TypeError, "out must be a numpy array"),
        (lambda X: cdist(X, None), TypeError, "use pdist"),
        (lambda X: cdist(X, X[:, :1]), ValueError, "XA has 2 columns and XB has 1"),
        (lambda X: cdist(X, X[0]), ValueError, "XB must be a 2D array"),
        (lambda X: minkowski(X, X), ValueError, "u and v must be 1-D"),
        (lambda X: minkowski(X[0], [1]), ValueError, "u has 2 columns and v has 1"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(np.eye(2))


@pytest.mark.parametrize(
    ("call", "size"), [(lambda X: cdist(X, X), "32,000.0 GB"), (pdist, "16,000.0 GB")]
)
def test_a_result_too_large_for_memory_names_the_ways_out(call, size):
    with pytest.raises(MemoryError, match=f"{size}.*pairwise_distances_chunked.*out="):
        call(np.zeros((2_000_000, 1)))


def test_one_row_has_no_pairs():
    assert pdist([[1, 2]]).shape == (0,)


@pytest.mark.parametrize("kind", [np.float32, np.int64, bool])
@pytest.mark.parametrize("count", [1, 2, 3, 127, 128, 129, 300])
def test_squareform_agrees_with_scipy(count, kind, rng):
    vector = rng.integers(9, size=count * (count - 1) // 2).astype(kind)
    square = scipy_distance.squareform(vector)
    assert_array_equal(squareform(vector), square, strict=True)
    assert_array_equal(squareform(square), vector, strict=True)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ((0, 1), "symmetric"),
        ((199, 3), "symmetric"),
        ((130, 199), "symmetric"),
        ((9, 9), "diagonal"),
    ],
)
def test_squareform_checks_a_matrix_unless_told_not_to(cell, message):
    square = np.zeros((200, 200))
    square[cell] = 1
    with pytest.raises(ValueError, match=message):
        squareform(square)
    assert_array_equal(squareform(square, checks=False), square[np.triu_indices(200, 1)])


@pytest.mark.parametrize(
    ("shape", "force", "message"),
    [
        ((4,), "no", "4 values"),
        ((2, 3), "no", "must be square"),
        ((2, 2, 2), "no", "cannot convert"),
        ((3,), "tovector", "cannot convert"),
        ((3, 3), "tomatrix", "cannot convert"),
        ((3,), "yes", "force must be one of"),
    ],
)
def test_squareform_refuses_other_shapes(shape, force, message):
    with pytest.raises(ValueError, match=message):
        squareform(np.zeros(shape), force)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_squareform_changes_no_bit(kind, order, rng):
    """Random bytes, some of which are signalling NaNs when read as floats."""
    kind = np.dtype(order + kind)
    for count in 2, 16, 17, 33, 131:
        upper = np.triu_indices(count, 1)
        vector = np.frombuffer(rng.bytes(len(upper[0]) * kind.itemsize + 1), kind, offset=1)
        expected = np.zeros((count, count), kind)
        expected[upper] = expected.T[upper] = vector
        for found, wanted in [
            (squareform(vector), expected),
            (squareform(vector[::-1].copy()[::-1]), expected),
            (squareform(np.triu(expected).astype(kind, order="F"), checks=False), vector),
        ]:
            assert (found.dtype, found.shape) == (kind, wanted.shape)
            assert found.tobytes() == wanted.tobytes()


def test_squareform_in_several_chunks(dtype, threads):
    threads(3)
    vector = np.arange(1001 * 500, dtype=dtype)
    square = scipy_distance.squareform(vector)
    assert_array_equal(squareform(vector), square, strict=True)
    assert_array_equal(squareform(square), vector, strict=True)
