import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastml._core.targets import (
    check_classes,
    check_labels,
    check_targets,
    distinct_labels,
    group_by_class,
)
from fastml.exceptions import DataConversionWarning

DAYS = [datetime.date(2020, 1, day) for day in (3, 1, 3)]


@pytest.mark.parametrize(
    "y",
    [
        [3, -1, 3, 7],
        [2.0, 0.0, 2.0],
        [True, False, True],
        [5],
        ["b", "", "a", "b"],
        [b"b", b"a"],
        [10**30, 1, 10**30],
        DAYS,
        np.array(DAYS, "M8[D]"),
        np.array([127, -128, 0], np.int8),
        np.array([2**64 - 1, 2**64 - 2], np.uint64),
        np.array([2**53, 2**53 - 1, -(2**53)]),
        np.array([1, 0, 2], ">i4"),
        np.array([3, 1], object),
        np.array(["y", "x"], np.dtypes.StringDType()),
        pd.Series(["b", "a", "b"], index=[5, 6, 7]),
        pd.Series(["b", "a", "b"], dtype="category"),
        pd.Series([4, 2], dtype="Int64"),
        pl.Series(["b", "a", "b"]),
    ],
    ids=lambda y: " ".join(repr(y).split())[:40],
)
def test_labels_of_any_type_are_encoded_in_order(y):
    classes, codes = check_classes(y, len(y))
    labels = np.asarray(y).tolist()
    assert classes.tolist() == sorted(set(labels))
    assert classes[codes].tolist() == labels
    assert codes.dtype == np.intp
    assert distinct_labels(check_labels(y)).tolist() == classes.tolist()
    assert not np.may_share_memory(codes, np.asarray(y))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([0, 1], "y has 2, not 3"),
        ([0, 0.5, 1], r"continuous. y\[1\] is 0.5"),
        ([0, np.nan, 1], "NaN at index 1"),
        (["a", None, "b"], r"missing label \(None\) at index 1"),
        (["a", "b", np.nan], r"missing label \(nan\) at index 2"),
        (pd.Series(["a", pd.NA, "b"], dtype="string"), "missing label .* at index 1"),
        (np.array(["2020", "NaT", "2021"], "M8[Y]"), "missing label .* at index 1"),
        (["1", 1, 2], "int and str"),
        ([1j, 2j, 3j], "Complex"),
        (np.eye(3), "one label for each sample"),
    ],
)
def test_bad_labels_are_explained(y, message):
    with pytest.raises(ValueError, match=message):
        check_labels(y, 3)


def test_a_column_of_labels_is_flattened_with_a_warning():
    with pytest.warns(DataConversionWarning):
        assert check_classes([[7], [5]], 2)[1].tolist() == [1, 0]


def test_rows_are_grouped_in_order():
    codes = np.random.default_rng(0).permutation(np.arange(900) % 300)
    np.testing.assert_equal(group_by_class(codes), [np.flatnonzero(codes == c) for c in range(300)])


def test_targets_keep_their_shape_and_precision():
    assert check_targets(np.ones((2, 1), np.float32), 2).dtype == np.float32
    assert check_targets([[1, 2], [3, 4]], 2).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([], "empty"),
        (5, "a value or a row"),
        (["1", "2"], "text '1'"),
        (pd.DataFrame({"price": [1, np.inf]}), "infinity at row 1, column 'price'"),
    ],
)
def test_bad_targets_are_explained(y, message):
    with pytest.raises(ValueError, match=message):
        check_targets(y)
