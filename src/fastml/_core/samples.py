"""Counting and picking the samples of any container, without converting it."""

from typing import Any

import numpy as np

from fastml._core.types import Data, Indices


def count_samples(**named: Data) -> int:
    """The length that all of the arguments share, but for those that are None."""
    counts = {name: _length(data, name) for name, data in named.items() if data is not None}
    if not counts:
        raise ValueError(f"{next(iter(named))} is None, but must hold the samples.")
    if len(set(counts.values())) > 1:
        lengths = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(f"Found inconsistent numbers of samples: {lengths}.")
    return next(iter(counts.values()))


def take_samples(data: Data, rows: Indices) -> Any:
    """The samples at these positions, in the same kind of container."""
    if data is None:
        return None
    if isinstance(data, np.ndarray):
        # `take` copies whole rows at a time, but first copies all of an array in another order.
        return data.take(rows, axis=0) if data.flags.c_contiguous else data[rows]
    if hasattr(data, "iloc") or hasattr(data, "num_rows"):  # pandas, or an Arrow table
        return data.take(rows)
    if hasattr(data, "tocsr"):
        return data.tocsr()[rows]
    if hasattr(data, "shape"):
        return data[rows]
    if hasattr(data, "__getitem__"):
        return [data[row] for row in rows.tolist()]
    return np.asarray(data)[rows]


def _length(data: Data, name: str) -> int:
    if shape := getattr(data, "shape", None):
        return int(shape[0])
    if shape is None and not isinstance(data, str | dict):
        if hasattr(data, "__len__") and hasattr(data, "__getitem__"):
            return len(data)
        if hasattr(data, "__array__"):
            return len(np.asarray(data))
    raise TypeError(f"{name} must be an array, a list or a frame, not {type(data).__name__}.")
