"""The validator's paths for large arrays and for frames of mixed types."""

import datetime

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fastml._core.validation import as_floats, check_rows


@pytest.mark.parametrize(
    "shape",
    [
        (150_001,),
        (50_001, 3),
        (3, 50_001),
        (401, 399),
        (8195, 17),
        (7, 3, 6000),
        (2050, 7),
        (769, 15),
    ],
)
@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, np.flip, lambda X: np.asfortranarray(X)[1:]]
)
@pytest.mark.parametrize("given", ["i8", "f4", "f8", ">f8"])
@pytest.mark.kernel
def test_a_large_array_is_converted_whole(shape, layout, given):
    data = layout(np.arange(np.prod(shape), dtype=given).reshape(shape))
    converted = as_floats(data, "X")
    assert converted.flags.c_contiguous
    assert_array_equal(converted, data.astype("f4" if given == "f4" else "f8"), strict=True)


@pytest.mark.parametrize(("number", "result"), [("float32", "float32"), ("Int64", "float64")])
def test_a_frame_may_mix_flags_and_numbers(number, result):
    frame = pd.DataFrame({"flag": [True, False], "number": pd.Series([3, None], dtype=number)})
    expected = np.array([[1, 3], [0, np.nan]], result)
    assert_array_equal(check_rows(frame, finite=False), expected, strict=True)
    with pytest.raises(ValueError, match="NaN at row 1, column 'number'"):
        check_rows(frame)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_dates_is_named(frame):
    with pytest.raises(TypeError, match="column 'day'"):
        check_rows(frame({"size": [1.5], "day": [datetime.datetime(2020, 1, 1)]}))


def test_python_numbers_are_converted_unless_too_large():
    assert check_rows(np.array([[1, 2.5, True]], object)).tolist() == [[1, 2.5, 1]]
    with pytest.raises(TypeError, match="row 0, column 1"):
        check_rows([[1, 10**400]])


ROWS = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    ("data", "remedy"),
    [
        (pd.Series(list(ROWS)), r"sequence at index 0.*np\.stack"),
        (pl.DataFrame({"vector": ROWS.tolist()}), r"row 0, column 'vector'.*np\.stack"),
        (pl.from_numpy(ROWS).lazy(), "not LazyFrame.*collect"),
        (iter(ROWS), "not iterator"),
    ],
)
def test_data_that_is_not_yet_a_matrix_gets_its_remedy(data, remedy):
    with pytest.raises(TypeError, match=remedy):
        check_rows(data)


def test_a_dask_frame_is_computed():
    frame = dask.dataframe.from_pandas(pd.DataFrame(ROWS, columns=["a", "b"]), npartitions=2)
    assert_array_equal(check_rows(frame), ROWS)


@pytest.mark.parametrize("copies", [1, 3000])
@pytest.mark.parametrize(("other", "grades"), [([31, 45, 28], [1, 2]), ([True] * 3, [False, True])])
def test_a_missing_category_is_named(copies, other, grades):
    grade = pd.Categorical([grades[0], None, grades[1]] * copies)
    with pytest.raises(ValueError, match="NaN at row 1, column 'grade'"):
        check_rows(pd.DataFrame({"other": other * copies, "grade": grade}))
