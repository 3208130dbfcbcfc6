"""Calls the functions that `cimport fastml.capi` binds, through the same table of pointers."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastml import capi
from fastml.distance import cdist
from fastml.neighbors import NearestNeighbors

import reference
from strategies import counts, dtypes, kinds, make_rows, seeds, widths

pytestmark = pytest.mark.kernel

OK, BAD_ARGUMENT, NOT_FINITE, NO_MEMORY = range(4)
ORDERS = [0.5, 1, 1.5, 2, 2.7, 3, np.inf]
ROUTINES = ["pairwise", "nearest", "assign"]
GUARD = 64  # cells on either side of an output, which must stay as they are


def address_of(name):
    capsule, api = capi.__pyx_capi__[name], ctypes.pythonapi
    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return pointer(("PyCapsule_GetPointer", api))(capsule, signature(capsule))


def call(routine, rows, others, p=2, k=1, wrong=None):
    """The status, the distances and the indices. `wrong` replaces arguments by name."""
    shape = len(rows), len(others) if routine == "pairwise" else k
    padded = [np.full(np.prod(shape) + 2 * GUARD, -7, kind) for kind in (rows.dtype, np.intp)]
    distances, indices = (cells[GUARD:-GUARD].reshape(shape) for cells in padded)
    arguments = {
        "X": ctypes.c_void_p(rows.ctypes.data),
        "x_count": ctypes.c_ssize_t(len(rows)),
        "Y": ctypes.c_void_p(others.ctypes.data),
        "y_count": ctypes.c_ssize_t(len(others)),
        "width": ctypes.c_ssize_t(rows.shape[1]),
        "p": ctypes.c_double(p),
        "k": ctypes.c_ssize_t(k),
        "distances": ctypes.c_void_p(distances.ctypes.data),
        "indices": ctypes.c_void_p(indices.ctypes.data),
    }
    for name, value in (wrong or {}).items():
        arguments[name].value = value
    for name in {"pairwise": ["k", "indices"], "nearest": [], "assign": ["k"]}[routine]:
        del arguments[name]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, *map(type, arguments.values()))
    status = prototype(address_of(f"{routine}_{rows.dtype}"))(*arguments.values())
    assert all((cells[:GUARD] == -7).all() and (cells[-GUARD:] == -7).all() for cells in padded)
    return status, distances, indices


def results(routine, X, Y, p=2, k=1):
    status, distances, indices = call(routine, X, Y, p, k)
    assert status == OK
    return distances, indices


def assert_as_a_model(routine, X, Y, p, k):
    expected = NearestNeighbors(n_neighbors=k, p=p).fit(Y).kneighbors(X)
    for ours, theirs in zip(results(routine, X, Y, p, k), expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@st.composite
def pairs(draw):
    split = draw(counts)
    rows = make_rows(draw(kinds), split + draw(counts), draw(widths), draw(seeds), draw(dtypes))
    return rows[:split], rows[split:]


@given(pairs(), st.sampled_from([p for p in ORDERS if p >= 1]))
def test_distances_are_accurate(pair, p):
    X, Y = pair
    expected, tolerance = reference.minkowski(X, Y, p), reference.TOLERANCE[X.dtype.type]
    assert_allclose(results("pairwise", X, Y, p)[0], expected, rtol=tolerance)


@given(pairs(), st.sampled_from(ORDERS))
def test_distances_have_the_bits_of_the_python_interface(pair, p):
    X, Y = pair
    distances = results("pairwise", X, Y, p)[0]
    reported, order = NearestNeighbors(n_neighbors=len(Y), p=p).fit(Y).kneighbors(X)
    assert_array_equal(np.take_along_axis(distances, order, axis=1), reported)
    if X.shape[1] <= 64:
        assert_array_equal(distances, cdist(X, Y, "minkowski", p=p))


@given(pairs(), st.sampled_from(ORDERS), counts)
def test_neighbours_and_centres_are_those_of_a_model(pair, p, k):
    X, Y = pair
    assert_as_a_model("nearest", X, Y, p, min(k, len(Y)))
    assert_as_a_model("assign", X, Y, p, 1)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize(
    ("routine", "k"), [("assign", 1), ("nearest", 1), ("nearest", 10), ("nearest", 2500)]
)
@pytest.mark.parametrize("queries", [1, 250])
def test_ties_go_to_the_lowest_index(queries, routine, k, p, dtype):
    X, Y = np.split(make_rows("grid", queries + 3000, 3, dtype=dtype), [queries])
    expected = reference.nearest(reference.minkowski(X, Y, p), k)
    distances, indices = results(routine, X, Y, p, k)
    assert_array_equal(indices, expected[1])
    assert_allclose(distances, expected[0], rtol=reference.TOLERANCE[dtype])


@pytest.mark.parametrize("p", [1, 2, 2.7, 3])
@pytest.mark.parametrize("reach", [-0.9, 0.9], ids=["tiny", "huge"])
def test_no_sum_leaves_the_range(reach, p, dtype):
    X, Y = np.split(make_rows("noise", 500, 5, dtype=dtype), [300])
    unit = dtype(2.0 ** int(reach * np.finfo(dtype).maxexp))
    X[::2] *= unit
    Y[::2] *= unit
    expected, tolerance = reference.minkowski(X, Y, p), reference.TOLERANCE[dtype]
    assert_allclose(results("pairwise", X, Y, p)[0], expected, rtol=tolerance)
    for routine, k in ("nearest", 4), ("assign", 1):
        distances, indices = results(routine, X, Y, p, k)
        assert_allclose(distances, reference.nearest(expected, k)[0], rtol=tolerance)
        assert_allclose(distances, np.take_along_axis(expected, indices, axis=1), rtol=tolerance)
        assert_as_a_model(routine, X, Y, p, k)


@pytest.mark.parametrize("routine", ROUTINES)
def test_threads_that_split_the_rows_get_the_same_bits(routine, dtype):
    X, Y = np.split(make_rows("blobs", 1000, 70, dtype=dtype), [700])
    parts = np.split(X, [1, 4, 60, 200, 400, 550])
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda part: results(routine, part, Y), parts))
    for whole, pieces in zip(results(routine, X, Y), zip(*found, strict=True), strict=True):
        assert_array_equal(np.concatenate(pieces), whole)


@pytest.mark.parametrize("routine", ROUTINES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (300, 300)], ids=str)
@pytest.mark.parametrize("p", [1, 2, 2.7, np.inf])
def test_a_value_that_is_not_finite_is_reported(p, shape, routine, dtype):
    for value in np.nan, np.inf, -np.inf:
        for side, place in np.ndindex(2, 2):
            sides = [make_rows("noise", count, 9, dtype=dtype) for count in shape]
            sides[side].flat[-place] = value
            assert call(routine, *sides, p)[0] == NOT_FINITE


WRONG = [
    *({name: None} for name in ("X", "Y", "distances")),
    *({name: size} for name in ("x_count", "y_count", "width") for size in (-1, sys.maxsize)),
    *({"p": p} for p in (0, -1, np.nan)),
    {"width": 0},
    {"x_count": 2**32, "width": 2**32},
]


@pytest.mark.parametrize(
    ("routine", "wrong"),
    [
        *((routine, wrong) for routine in ROUTINES for wrong in WRONG),
        *((routine, {"indices": None}) for routine in ("nearest", "assign")),
        *((routine, {"y_count": 0}) for routine in ("nearest", "assign")),
        *(("nearest", {"k": k}) for k in (-1, 0, 4)),
    ],
    ids=str,
)
def test_a_bad_argument_is_reported(routine, wrong, dtype):
    X = np.ones((3, 2), dtype)
    assert call(routine, X, X, wrong=wrong)[0] == BAD_ARGUMENT


@pytest.mark.parametrize("routine", ["nearest", "assign"])
def test_more_rows_than_float32_lanes_can_number_are_refused(routine):
    X = np.ones((3, 1), np.float32)
    assert call(routine, X, X, wrong={"y_count": 2**31 - 1})[0] == BAD_ARGUMENT


@pytest.mark.parametrize("routine", ROUTINES)
def test_no_rows_are_no_work(routine, dtype):
    Y = np.ones((3, 2), dtype)
    assert call(routine, Y[:0], Y, wrong={"X": None, "distances": None, "indices": None})[0] == OK


CAPPED = """
import resource
import numpy as np
from test_capi import ROUTINES, call

X = np.zeros((1, 2**24))
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + X.nbytes, resource.RLIM_INFINITY))
print(*(call(routine, X, X)[0] for routine in ROUTINES))
"""


@pytest.mark.native
@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_a_failed_allocation_is_reported(python):
    code = f"import sys; sys.path.append({str(Path(__file__).parent)!r})" + CAPPED
    assert python(code).stdout.split() == [str(NO_MEMORY)] * len(ROUTINES)
