import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest


def uneven(X):
    """With a chunk of one row, and empty ones at the start, in the middle and at the end."""
    third = len(X) // 3
    return da.from_array(X, ((0, 1, third, 0, len(X) - third - 1, 0), -1))


def of_unknown_size(X):
    padded = da.from_array(np.repeat(X, 2, axis=0), (len(X) // 2 + 1, -1))
    return padded[da.arange(len(padded), chunks=padded.chunks[:1]) % 2 == 0]


LAYOUTS = {
    "whole": lambda X: da.from_array(X, -1),
    "many": lambda X: da.from_array(X, (len(X) // 20 + 1, -1)),  # for two levels of merging
    "uneven": uneven,
    "unknown": of_unknown_size,
    "columns": lambda X: da.from_array(X, (len(X) // 2 + 1, X.shape[1] // 2 or 1)),
    "frame": lambda X: dd.from_pandas(pd.DataFrame(X), npartitions=3),
}


@pytest.fixture(params=LAYOUTS)
def spread(request):
    """Each way to put a matrix on Dask."""
    return lambda X: LAYOUTS[request.param](np.asarray(X))


@pytest.fixture(autouse=True)
def _quick_scheduler():
    """On tiny chunks threads only wait for each other. test_schedulers.py runs the others."""
    with dask.config.set(scheduler="synchronous"):
        yield
