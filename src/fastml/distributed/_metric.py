"""A metric's view of rows on Dask: checked, and transformed once for each chunk."""

from functools import partial

import numpy as np

from fastml._core.metric import AnyMetric, Final, Metric, Precomputed, check_distances
from fastml._core.types import Floats
from fastml._core.validation import check_rows
from fastml.distributed._chunks import Chunks
from fastml.distributed._layout import Lazy
from fastml.distributed._tasks import Chunk


def prepared(chunks: Chunks, metric: AnyMetric) -> Lazy:
    """The rows as the kernels take them."""
    dtype, width = chunks.dtype, chunks.shape[1]
    if isinstance(metric, Metric) and metric.transform:
        width = metric.transform.width
        dtype = np.dtype(np.float64) if metric.final is Final.ARC else dtype
    return chunks.map(partial(prepare, metric, chunks.name), dtype, width)


def prepare(metric: AnyMetric, name: str, chunk: Chunk) -> Floats:
    rows = check_rows(chunk, name)
    if isinstance(metric, Precomputed):
        return check_distances(rows, name, rows.shape[1])
    return metric.prepare(rows, name) if isinstance(metric, Metric) else rows
