"""What every estimator accepts and refuses."""

import dask
import dask.array as da
import dask.bag
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastml.distributed import KMeans, NearestNeighbors, StandardScaler
from fastml.distributed._layout import by_rows

every_estimator = pytest.mark.parametrize("kind", [KMeans, NearestNeighbors, StandardScaler])


@pytest.mark.parametrize("kind", [KMeans, NearestNeighbors])
def test_the_first_nan_is_named_by_its_row_in_the_whole(kind, spread):
    X = np.ones((60, 3))
    X[37, 2] = X[59, 0] = np.nan
    with pytest.raises(ValueError, match="X contains NaN at row 37, column 2"):
        kind().fit(spread(X))


def test_a_frames_columns_are_named_checked_and_converted():
    table = pd.DataFrame(
        {"flag": [True, False] * 3, "count": pd.array([1, 2, 3, 4, None, 6], "Int64"), "size": 2.5}
    )
    frame = dd.from_pandas(table, npartitions=3)
    scaler = StandardScaler().fit(frame)
    assert scaler.mean_.tolist() == [0.5, 3.2, 2.5]
    assert scaler.feature_names_in_.tolist() == ["flag", "count", "size"]
    with pytest.raises(ValueError, match="must be in the same order"):
        scaler.transform(frame[["size", "count", "flag"]])
    with pytest.raises(ValueError, match="NaN at row 4, column 'count'"):
        KMeans(2).fit(frame)
    with pytest.raises(ValueError, match="NaN at row 4, column 'count'"):
        KMeans(2, random_state=0).fit(frame.dropna()).predict(frame).compute()
    table["size"] = [None, None, None, "large", None, None]
    with pytest.raises(ValueError, match="the text 'large' at row 3, column 'size'"):
        StandardScaler().fit(dd.from_pandas(table, npartitions=3))


@every_estimator
def test_the_first_text_of_a_frame_is_named(kind):
    frame = dd.from_pandas(pd.DataFrame({"size": 1.0, "name": list("abcdefghijkl")}), 12)
    with pytest.raises(ValueError, match="the text 'a' at row 0, column 'name'"):
        kind().fit(frame)


@every_estimator
@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones((9, 2)), TypeError, "must be a Dask array or frame, not ndarray. For data in"),
        (dask.bag.from_sequence([[1, 2]]), TypeError, "must be a Dask array or frame, not Bag"),
        (dask.delayed([[1, 2]]), TypeError, "must be a Dask array or frame, not Delayed"),
        (da.ones(9), ValueError, r"must be a 2D array .* shape \(9,\)"),
        (da.ones((0, 2)), ValueError, r"0 sample\(s\)"),
        (da.ones((9, 2))[da.ones(9) > 1], ValueError, r"0 sample\(s\)"),
        (da.ones((9, 2), dtype=complex), ValueError, "Complex data not supported"),
        (da.ma.masked_equal(da.eye(9), 1), ValueError, "has masked values"),
    ],
    ids=["numpy", "bag", "delayed", "flat", "empty", "filtered", "complex", "masked"],
)
def test_unfit_data(kind, X, error, message):
    with pytest.raises(error, match=message):
        kind().fit(X)


@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda values: da.from_array(np.float32(values), 3),
        lambda values: da.from_array([9, *values], 2)[da.arange(5, chunks=2) > 0],
        lambda values: dd.from_pandas(pd.Series(values), npartitions=3),
    ],
    ids=["list", "array", "unknown", "series"],
)
def test_weights_in_any_container(container):
    def mean(weights):
        X = da.arange(4, chunks=2)[:, None]
        return StandardScaler().fit(X, sample_weight=container(weights)).mean_

    assert mean([0, 0, 1, 3]) == 2.75
    for weights, message in [
        ([1, 1, 1, -1], r"sample_weight\[3\] is -1"),
        ([1, 1, 0, np.nan], "sample_weight contains NaN at index 3"),
        ([0, 0, 0, 0], "Every weight in sample_weight is zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            mean(weights)


def test_one_weight_for_all_and_too_few_weights():
    X = da.ones((4, 1), chunks=3)
    assert StandardScaler().fit(X, sample_weight=2.5).n_samples_seen_ == 10
    for weights in [1, 1], da.ones(2):
        with pytest.raises(ValueError, match=r"must have shape \(4,\), but has shape \(2,\)"):
            StandardScaler().fit(X, sample_weight=weights)


def test_joining_columns_does_not_make_one_chunk_of_everything():
    X = np.arange(1000.0).reshape(100, 10)
    with dask.config.set({"array.chunk-size": "2000B"}):
        rows = by_rows(da.from_array(X, (100, 1)), "X")
    assert rows.chunksize == (25, 10)
    assert_array_equal(rows, X)


def test_sizing_leaves_the_users_array_alone():
    X = da.ones((4, 1), chunks=2)[da.arange(4, chunks=2) > 0]
    assert StandardScaler().fit(X).n_samples_seen_ == 3
    assert np.isnan(X.shape[0])


def test_without_dask_the_error_names_the_extra(python):
    code = "import sys; sys.modules['dask'] = None; import fastml.distributed"
    assert "fastml's extra 'dask'" in python(code, check=False).stderr
