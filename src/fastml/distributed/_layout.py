"""Brings whatever a user holds into one form: a Dask array whose chunks are runs of whole rows."""

import math
from itertools import accumulate
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np

from fastml._core.threads import split
from fastml._core.types import Data, Floats
from fastml._core.validation import as_floats, check_rows, shape_problem
from fastml.distributed._tasks import Task, attempt, rows_from

Lazy: TypeAlias = Any  # a Dask array


def is_lazy(data: Data) -> bool:
    return bool(dask.is_dask_collection(data))


def require_lazy(X: Data, module: str) -> None:
    if not is_lazy(X):
        raise TypeError(
            f"X must be a Dask array or frame, not {type(X).__name__}. "
            f"For data in memory, use the class of the same name in fastml.{module}."
        )


def by_rows(data: Data, name: str) -> Lazy:
    """A matrix whose chunks have known sizes, at least one row, and every column."""
    if not is_lazy(data):
        return da.from_array(check_rows(data, name, finite=False), ("auto", -1), name=False)
    array = sized(data, name)
    if array.ndim != 2 or not array.size:
        raise ValueError(shape_problem(array, name))
    if 0 in array.chunks[0]:
        array = array.blocks[np.flatnonzero(array.chunks[0])]
    if array.numblocks[1] > 1:
        array = no_taller(array, chunk_values() // array.shape[1]).rechunk({1: -1}, method="tasks")
    return array


def sized(data: Data, name: str) -> Lazy:
    """A Dask array, frame or series as a new array, whose sizes are computed if unknown."""
    if hasattr(type(data), "to_dask_array"):
        return _from_frame(data, name)
    if not isinstance(data, da.Array):
        raise TypeError(f"{name} must be a Dask array or frame, not {type(data).__name__}.")
    array: Lazy = data.copy()  # since assigning to a Dask array, or sizing it, changes it in place
    return array.compute_chunk_sizes() if math.isnan(array.size) else array


def no_taller(array: Lazy, height: int) -> Lazy:
    """The array with each chunk of more rows than `height` cut into equal parts."""
    parts = (split(0, size, -(-size // max(height, 1))) for size in array.chunks[0])
    heights = tuple(stop - start for ranges in parts for start, stop in ranges)
    return array.rechunk({0: heights}, method="tasks")


def chunk_values() -> int:
    """How many float64 values fit the size of chunk that Dask is set to aim for."""
    size: int = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    return max(size // 8, 1)


def _from_frame(frame: Data, name: str) -> Lazy:
    """Dask's own conversion would make an object of each cell, if any column is of flags."""
    empty, parts = as_floats(frame._meta, name), frame.to_delayed()
    heights = dask.compute(*map(dask.delayed(len), parts))
    placed = list(zip(parts, accumulate(heights, initial=0), strict=False))
    if any(dtype.kind not in "biuf" for dtype in np.atleast_1d(frame.dtypes)):
        faults = dask.compute(*(dask.delayed(_fault_in)(*place, name) for place in placed))
        if first := next(filter(None, faults), None):
            raise first
    convert = dask.delayed(_partition_values, pure=True)
    blocks = [
        da.from_delayed(convert(*place, name), (height, *empty.shape[1:]), empty.dtype)
        for place, height in zip(placed, heights, strict=True)
    ]
    return da.concatenate(blocks)


def _fault_in(partition: Data, start: int, name: str) -> Exception | None:
    values = attempt(_partition_values, partition, start, name)
    return values if isinstance(values, Exception) else None


def _partition_values(partition: Data, start: int, name: str) -> Floats:
    with rows_from(start):
        return Task(as_floats)(partition, name)
