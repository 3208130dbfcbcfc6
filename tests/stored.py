"""Pickles of fitted estimators that every later version must load. Run this to write missing ones.

Each file holds a model, the rows and targets that it was fitted to, and its answers for them.
"""

import pickle
from pathlib import Path
from typing import Any

import dask.array as da

from public import ESTIMATORS, Example, answers, estimators, exports

FOLDER = Path(__file__).with_name("pickles")
ON_DASK = estimators(exports("fastml.distributed"))
del ON_DASK["distributed.NearestNeighbors"]  # its graph suits only one version of Dask
STORED = ESTIMATORS | ON_DASK


def path_of(name: str) -> Path:
    return FOLDER / f"{name}.pickle"


def rows_for(name: str, X: Any) -> Any:
    return da.from_array(X, chunks=(10, -1)) if name in ON_DASK else X


def record(name: str) -> bytes:
    example = Example()
    X, y = example.X, example.y
    model = example.bound(name, STORED[name])().fit(rows_for(name, X), y)
    contents = {"model": model, "X": X, "y": y, "answers": answers(model, rows_for(name, X), y)}
    return pickle.dumps(contents, protocol=5)


if __name__ == "__main__":
    for name in STORED:
        if not path_of(name).exists():
            path_of(name).write_bytes(record(name))
            print("Wrote", path_of(name))
