"""Exact search on Dask: the best k of each chunk for each block of queries, merged in a tree."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from fastml._core.index import Index
from fastml._core.matrices import Pairs
from fastml._core.metric import AnyMetric, Final, Metric
from fastml._core.types import Array, Floats, Indices
from fastml._core.validation import as_floats
from fastml.distributed._layout import Lazy
from fastml.distributed._tasks import Task

# Neighbours are in the order of these fields. `rank` parts the rows at one rounded distance.
_NEIGHBOUR = np.dtype([("distance", np.float64), ("rank", np.float64), ("index", np.intp)])
_FAN_IN = 8
MERGED_VALUES = _FAN_IN * _NEIGHBOUR.itemsize // 8  # that a merge holds for each result


def nearest(queries: Lazy, rows: Lazy, metric: AnyMetric, algorithm: str, k: int) -> Lazy:
    """Each prepared query's k nearest prepared rows, as records of `distance` and `index`."""
    heights = rows.chunks[0]
    plain = metric._replace(transform=None) if isinstance(metric, Metric) else metric
    found = da.blockwise(
        Task(_search, plain, algorithm, k),
        "ij",
        *(queries, "ia", rows, "jb", da.arange(len(rows), chunks=(heights,)), "j"),
        token="search",
        concatenate=True,
        adjust_chunks={"j": tuple(min(k, height) for height in heights)},
        meta=np.empty((0, 0), _NEIGHBOUR),
    )
    return da.reduction(
        found,
        chunk=_unchanged,
        aggregate=partial(_best, k),
        axis=1,
        keepdims=True,
        dtype=_NEIGHBOUR,
        split_every=_FAN_IN,
        output_size=k,
        name="nearest",
        meta=found._meta,
    )


def without_self(found: Lazy) -> Lazy:
    """From each row's k + 1 nearest, the k that are not the row itself."""
    heights, k = found.chunks[0], found.shape[1] - 1
    numbers = da.arange(len(found), chunks=(heights,))[:, None]
    return da.map_blocks(_drop_own, found, numbers, chunks=(heights, k), meta=found._meta)


def _search(
    metric: AnyMetric, algorithm: str, k: int, queries: Floats, rows: Floats, numbers: Indices
) -> Array:
    queries, rows = as_floats(queries, "X"), as_floats(rows, "X")  # they may arrive unaligned
    k = min(k, len(rows))
    distances, places = Index(rows, metric, algorithm).nearest(queries, k)
    found = np.zeros(places.shape, _NEIGHBOUR)
    found["distance"], found["index"] = distances, numbers[places]
    if isinstance(metric, Metric) and metric.p == 2 and metric.final in (Final.ROOT, Final.ARC):
        for column in range(k):
            found["rank"][:, column] = _sums_of_squares(queries, rows[places[:, column]])
    return found


def _sums_of_squares(queries: Floats, partners: Floats) -> Floats:
    """The sums by which the tile ranked these pairs. Those out of range all count as equal."""
    limits, width = np.finfo(queries.dtype), queries.shape[1]
    with np.errstate(over="ignore"):
        gaps = (queries - partners).clip(limits.min, limits.max)
    sums = Pairs(gaps, np.zeros((1, width), gaps.dtype), Metric(2, Final.RANK), {}).matrix()
    floor: float = limits.tiny / limits.eps * width
    return np.maximum(sums.ravel(), floor)


def _unchanged(found: Array, **_: Any) -> Array:
    return found


def _best(k: int, found: Array, **_: Any) -> Array:
    order = np.lexsort([found["index"], found["rank"], found["distance"]])
    return np.take_along_axis(found, order[:, :k], axis=1)


def _drop_own(found: Array, numbers: Indices) -> Array:
    dropped = found["index"] == numbers
    dropped[:, -1] |= ~dropped.any(axis=1)  # the row comes after more than k copies of itself
    others: Array = found[~dropped]
    return others.reshape(len(found), -1)
