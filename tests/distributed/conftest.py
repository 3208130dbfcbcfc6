import pickle
from functools import partial

import cloudpickle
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


def send(message):
    buffers = []
    return cloudpickle.dumps(message, protocol=5, buffer_callback=buffers.append), buffers


def receive(message):
    """As from a socket: arrays are read-only views of a buffer, at any offset."""
    pickled, buffers = message
    return pickle.loads(pickled, buffers=[memoryview(b"." + part.raw())[1:] for part in buffers])


@pytest.fixture(autouse=True)
def _over_a_wire():
    """Run tasks one by one, with all that they take and give in transit as on a cluster."""
    with dask.config.set(scheduler=partial(dask.get, dumps=send, loads=receive)):
        yield
