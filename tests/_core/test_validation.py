from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from fastml._core.validation import (
    check_rows,
    check_vector,
    check_weights,
    largest_magnitude,
    private_copy,
    reject_infinity,
)

ROWS = [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        [[Fraction(1), Decimal(0)], [False, np.int8(1)]],
        *(np.array(ROWS, kind) for kind in (bool, "u1", ">i4", "f2", ">f8", np.longdouble, object)),
        np.ma.array(ROWS),
        pd.DataFrame(ROWS, columns=["nnz", "iter_columns"]),
        pl.DataFrame(ROWS),
    ],
)
def test_all_but_float32_becomes_float64(data):
    rows = check_rows(data)
    assert type(rows) is np.ndarray
    assert rows.flags.c_contiguous
    assert_array_equal(rows, np.eye(2), strict=True)


@pytest.mark.parametrize("wrap", [np.asfortranarray, pd.DataFrame, pl.DataFrame])
def test_float32_stays_float32(wrap):
    assert_array_equal(check_rows(wrap(np.float32(ROWS))), np.float32(ROWS), strict=True)


def test_a_clean_array_is_not_copied(dtype):
    rows = dtype(ROWS)
    assert check_rows(rows) is rows


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([1, 2], ValueError, r"Z must be a 2D array.*Z\.reshape\(-1, 1\)"),
        (None, ValueError, "Z must be a 2D array"),
        (np.ones((2, 2, 2)), ValueError, "Flatten each sample"),
        (np.ones((0, 2)), ValueError, "Z has 0 sample"),
        (np.ones((2, 0)), ValueError, "Z has 0 feature"),
        ([[1, 2], [3]], ValueError, "rows of Z differ in length"),
        ([[1, "2"]], ValueError, "text '2' at row 0, column 1"),
        ([[1, None]], ValueError, "NaN at row 0, column 1"),
        ([[1, {}]], TypeError, "row 0, column 1"),
        ([[1j]], ValueError, "Complex"),
        (np.array([[1, np.complex128(1j)]], object), TypeError, "row 0, column 1"),
        (np.zeros((1, 1), "M8[s]"), TypeError, "datetime64"),
        (np.ma.array(ROWS, mask=ROWS), ValueError, "masked"),
        (scipy.sparse.csr_array(ROWS), TypeError, r"Z\.toarray\(\)"),
        (scipy.sparse.dok_matrix(np.eye(2)), TypeError, r"Z\.toarray\(\)"),
        (pd.DataFrame({"a": [1, np.inf]}), ValueError, "infinity at row 1, column 'a'"),
        (pl.DataFrame({"a": [1, None]}), ValueError, "NaN at row 1, column 'a'"),
    ],
)
def test_bad_rows_are_explained(data, error, message):
    with pytest.raises(error, match=message):
        check_rows(data, "Z")


@pytest.mark.kernel
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -7])
def test_the_largest_magnitude_sees_every_position(value, dtype):
    cases = [(size, place) for size in range(1, 131) for place in range(size)]
    for size, place in [*cases, (3_000_001, 0), (3_000_001, 1_500_000), (3_000_001, -1)]:
        values = np.ones(size, dtype)
        values[place] = value
        found = largest_magnitude(values)
        assert found == 7 if value == -7 else np.isnan(found)


def test_a_scaler_refuses_infinity_but_not_nan():
    reject_infinity(np.array([[np.nan, 1]]), None)
    with pytest.raises(ValueError, match="infinity at row 0, column 1"):
        reject_infinity(np.array([[np.nan, np.inf]]), None)


def test_vectors_and_weights_are_float64():
    assert_array_equal(check_vector(np.float32([1, 2]), "v"), np.array([1.0, 2]), strict=True)
    assert_array_equal(check_weights(2, 3), np.full(3, 2.0), strict=True)
    assert check_weights(None, 3) is None
    with pytest.raises(ValueError, match="v must have one dimension"):
        check_vector(ROWS, "v")


@pytest.mark.parametrize(
    "wrap", [np.asarray, memoryview, lambda rows: np.broadcast_to(rows, (2, 2))]
)
def test_later_writes_do_not_reach_a_private_copy(wrap):
    rows = np.eye(2)
    source = wrap(rows)
    kept = private_copy(check_rows(source), source)
    rows.fill(9)
    assert_array_equal(kept, ROWS)


def test_a_read_only_memory_map_is_borrowed(tmp_path):
    np.save(tmp_path / "rows.npy", np.eye(2))
    source = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert np.shares_memory(private_copy(check_rows(source), source), source)
