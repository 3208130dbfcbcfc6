"""The distance matrix, a block for each pair of chunks."""

import math
from typing import Any

import dask.array as da
import numpy as np

from fastml._core.matrices import Pairs
from fastml._core.metric import (
    Metric,
    MetricLike,
    Precomputed,
    PythonMetric,
    check_distance_shape,
    is_precomputed,
    resolve_metric,
)
from fastml._core.types import Data, Floats
from fastml.distributed._chunks import Chunks
from fastml.distributed._layout import Lazy, chunk_values
from fastml.distributed._metric import prepared
from fastml.distributed._tasks import Task


def pairwise_distances(
    X: Data, Y: Data = None, metric: MetricLike = "euclidean", **kwds: Any
) -> Lazy:
    """`fastml.metrics.pairwise_distances`, as a lazy Dask array.

    X and Y may each be a Dask array or frame, or data in memory. No block of the result is larger
    than Dask's setting `array.chunk-size`. Bad values raise their error when a block is computed.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array([[0, 0], [3, 4], [6, 8]], chunks=2)
    >>> pairwise_distances(X, [[0, 0]]).compute().ravel()
    array([ 0.,  5., 10.])
    """
    sides = [Chunks(X)] if Y is None or Y is X else [Chunks(X), Chunks(Y, "Y")]
    dtype = np.result_type(*(side.dtype for side in sides))
    sides = [side.astype(dtype) for side in sides]
    left, right = sides[0], sides[-1]
    if not is_precomputed(metric):
        Pairs(left.header, right.header, "euclidean", {})  # checks that the columns match
    resolved = resolve_metric(metric, kwds, sides)
    if isinstance(resolved, Precomputed):
        check_distance_shape(left.shape, "X", len(right))
        return prepared(left, resolved)
    height, width = _block_shape(max(left.array.chunks[0]), max(right.array.chunks[0]))
    return da.blockwise(
        Task(_block, resolved, dtype),
        "ij",
        *(prepared(left.no_taller(height), resolved), "ia"),
        *(prepared(right.no_taller(width), resolved), "jb"),
        token="distances",
        concatenate=True,
        meta=np.empty((0, 0), dtype),
    )


def _block_shape(height: int, width: int) -> tuple[int, int]:
    """The limits that cut too large a block down, along its longer side first."""
    cells = chunk_values()
    width = min(width, max(math.isqrt(cells), cells // height))
    return cells // width, width


def _block(metric: Metric | PythonMetric, dtype: np.dtype[Any], X: Floats, Y: Floats) -> Floats:
    plain = metric._replace(transform=None) if isinstance(metric, Metric) else metric.function
    return Pairs(X, Y, plain, {}).matrix().astype(dtype, copy=False)
