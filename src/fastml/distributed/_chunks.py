"""The two ways to visit a matrix on Dask: a lazy map over its chunks, and a pass that sums up."""

import copy
import uuid
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from fastml._core.totals import Part, RemoteRows, merge_groups
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import as_floats, check_rows, check_weights, column_names
from fastml.distributed._layout import Lazy, by_rows, is_lazy, no_taller, sized
from fastml.distributed._tasks import Chunk, Task, attempt, rows_from


class Chunks(RemoteRows):
    """A matrix and its rows' weights. Tasks keep no state, so Dask may repeat any of them."""

    def __init__(self, data: Data, name: str = "X", sample_weight: Data = None) -> None:
        self.array = by_rows(data, name)
        self.name, self.columns = name, column_names(data)
        self.shape = self.array.shape
        self.dtype = as_floats(np.empty(0, self.array.dtype), name).dtype
        self.weights = None if sample_weight is None else _weights_for(self.array, sample_weight)

    @property
    def header(self) -> Chunk:
        """One row of zeros, which stands for the matrix where only its columns matter."""
        return Chunk(np.zeros((1, self.shape[1]), self.dtype), None, 0, self.columns)

    def astype(self, dtype: np.dtype[np.floating]) -> Self:
        other = copy.copy(self)
        other.dtype = dtype
        return other

    def no_taller(self, height: int) -> Self:
        return self._rechunked(no_taller(self.array, height))

    def map(self, task: Callable[[Chunk], Array], dtype: DTypeLike, *width: int) -> Lazy:
        """The results of all chunks as one lazy vector, or with a width, as one matrix."""
        return self._blocks(
            partial(_visit, self._reading(task)),
            chunks=(self.array.chunks[0], *width),
            drop_axis=[] if width else [1],
            meta=np.empty((0, *width), dtype),
        )

    def reduce(
        self, task: Callable[[Chunk], Part | None], merge: Callable[[Part, Part], Part]
    ) -> Part:
        """Compute the task for all chunks, and merge what is not None, in the order of the rows.

        Of several faults in the data, the first is raised, whichever worker is quickest.
        """
        visit = partial(_attempt, self._reading(task))
        parts = self._blocks(visit, chunks=(1, 1), meta=np.empty((0, 0), object))
        merge_all = partial(_merge_all, merge)
        last = merge_groups(dask.delayed(merge_all, pure=False), list(parts.to_delayed().flat))
        merged: Part = merge_all(dask.compute(*last))
        if isinstance(merged, Exception):
            raise merged
        return merged

    def __getitem__(self, rows: slice) -> Floats:
        return self.reduce(partial(_pick, range(len(self))[rows], self.name), _stack)

    def total(
        self, measure: Callable[[Floats], Part], merge: Callable[[Part, Part], Part], height: int
    ) -> Part:
        blocks = self._rechunked(self.array.rechunk({0: height}, method="tasks"))
        return blocks.reduce(partial(_measure, measure, self.name), merge)

    def _rechunked(self, array: Lazy) -> Self:
        other = copy.copy(self)
        other.array = array
        if self.weights is not None:
            other.weights = self.weights.rechunk({0: array.chunks[0]}, method="tasks")
        return other

    def _reading(self, task: Callable[[Chunk], Part]) -> Task[Part]:
        return Task(_read, task, self.name, self.header)

    def _blocks(self, visit: Callable[..., Any], **layout: Any) -> Lazy:
        name = f"fastml-{uuid.uuid4().hex}"  # or Dask would hash all that the task holds
        return da.map_blocks(visit, self.array, self.weights, name=name, **layout)


def _visit(task: Task[Part], *blocks: Array | None, block_info: Any) -> Part:
    start = block_info[0]["array-location"][0][0]
    with rows_from(start):
        return task(start, *blocks)


def _attempt(task: Task[Part], *blocks: Array | None, block_info: Any) -> Part | Exception:
    return attempt(_visit, task, *blocks, block_info=block_info)


def _read(
    task: Callable[[Chunk], Part],
    name: str,
    header: Chunk,
    start: int,
    block: Array,
    weights: Array | None,
) -> Part:
    rows = as_floats(block, name).astype(header.rows.dtype, copy=False)
    if weights is not None:
        weights = as_floats(weights, "sample_weight").astype(np.float64, copy=False).ravel()
    return task(Chunk(rows, weights, start, header.columns))


def _merge_all(merge: Callable[[Any, Any], Any], parts: Sequence[Any]) -> Any:
    present = [part for part in parts if part is not None]
    faults = [part for part in present if isinstance(part, Exception)]
    return faults[0] if faults else reduce(merge, present) if present else None


def _pick(wanted: range, name: str, chunk: Chunk) -> Floats:
    numbers = np.array(wanted, np.intp) - chunk.start
    return check_rows(chunk, name)[numbers[(numbers >= 0) & (numbers < len(chunk.rows))]]


def _stack(upper: Floats, lower: Floats) -> Floats:
    return np.vstack([upper, lower])


def _measure(measure: Callable[[Floats], Part], name: str, chunk: Chunk) -> Part:
    return measure(check_rows(chunk, name))


def _weights_for(array: Lazy, weights: Data) -> Lazy:
    """The checked weights as a column, in chunks that match the array's."""
    count, chunks = len(array), (array.chunks[0], 1)
    if np.isscalar(weights):
        check_weights(weights, 1)
        return da.full((count, 1), weights, chunks=chunks)
    if not is_lazy(weights):
        checked: Any = check_weights(weights, count)
        return da.from_array(checked[:, None], chunks, name=False)
    vector = sized(weights, "sample_weight")
    if vector.shape != (count,):
        raise ValueError(f"sample_weight must have shape ({count},), but has shape {vector.shape}.")
    column = vector.rechunk((array.chunks[0],), method="tasks")[:, None]
    check_weights(Chunks(column, "sample_weight").reduce(_heaviest, max), 1)
    return column


def _heaviest(chunk: Chunk) -> float:
    """A chunk's weights may all be zero, as long as another's are not."""
    weights = chunk.rows.ravel()
    if weights.any():
        check_weights(weights, len(weights))
    return float(weights.max())
