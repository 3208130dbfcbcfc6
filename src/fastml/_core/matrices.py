"""Distance matrices: checks a pair of inputs, cuts the work into blocks and runs the kernel."""

import math
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from fastml._core.lazy import cached_property
from fastml._core.machine import allocate
from fastml._core.metric import (
    DEFINITIONS,
    Final,
    Metric,
    MetricLike,
    Precomputed,
    PythonMetric,
    check_distances,
    check_metric,
    is_precomputed,
    resolve_metric,
)
from fastml._core.threads import LONGEST_CHUNK, chunk_count, run, run_chunks, split
from fastml._core.types import Data, Floats
from fastml._core.validation import (
    as_floats,
    check_rows,
    column_names,
    largest_magnitude,
    not_finite_error,
)
from fastml._kernels import BATCH, FLOAT_TYPES, PANEL, matrix, transform

_TOO_LARGE = (
    "Take it in pieces with fastml.metrics.pairwise_distances_chunked, "
    "or give fastml.distance.cdist or pdist a memory map as out=."
)
_THIN = 16  # rows, against which the other side is transformed a piece at a time
_FEW = 100  # rows, which fill the lanes badly
_SMALL_VALUES = 50_000
_PIECE_BYTES = 1 << 21  # with less, threads would spend their time waiting for the GIL
# The kernels check these metrics' rows while they are in the cache. Others need that done first.
_SELF_CHECKING = DEFINITIONS.keys() - {"seuclidean", "mahalanobis", "haversine", "precomputed"}
_AS_THEY_ARE = {  # the metrics that, without parameters, are an order and a final map
    name: (metric.p, int(metric.final))
    for name in _SELF_CHECKING
    if isinstance(metric := DEFINITIONS[name]([np.empty((0, 1))]), Metric) and not metric.transform
}


class Layout(IntEnum):
    """Where the kernel stores the distance from row i to row j."""

    DIRECT = 0  # at [i, j]
    TRANSPOSED = 1  # at [j, i]
    SYMMETRIC = 2  # at both, computing it once
    CONDENSED = 3  # for i < j, row after row


def small_matrix(X: Data, Y: Data, metric: MetricLike, params: Mapping[str, Any]) -> Floats | None:
    """The matrix in one call if it is small and of plain arrays, and otherwise None."""
    if type(metric) is not str or type(X) is not np.ndarray or type(Y) is not np.ndarray:
        return None
    if X.dtype not in FLOAT_TYPES:
        if X.dtype.kind not in "iu" or X.size > _SMALL_VALUES:
            return None
        X = X.astype(np.float64, order="C")
    if not params and (plain := _AS_THEY_ARE.get(metric)):
        return matrix.small(X, Y, *plain)
    if metric == "minkowski" and len(params) == 1 and type(params.get("p")) in (int, float):
        return matrix.small(X, Y, params["p"], Final.ROOT) if abs(params["p"]) < 1e300 else None
    return None


class Pairs:
    """The rows of X against those of Y, or against each other if Y is None, under one metric."""

    def __init__(
        self,
        X: Data,
        Y: Data,
        metric: MetricLike | Metric,
        params: Mapping[str, Any],
        n_jobs: int | None = None,
        names: tuple[str, str] = ("X", "Y"),
        dtype: np.dtype[Any] | None = None,
    ) -> None:
        self.n_jobs, self._names = n_jobs, names
        self._given = (X,) if Y is None or Y is X else (X, Y)
        plain = type(metric) is str and metric in _SELF_CHECKING
        if not plain:
            check_metric(metric)
        samples = [check_rows(X, names[0], finite=not plain, columns=plain)]
        if len(self._given) == 2:
            samples.append(check_rows(Y, names[1], finite=not plain, columns=plain))
        if dtype == np.float64 or samples[0].dtype != samples[-1].dtype:
            samples = [rows.astype(np.float64, copy=False) for rows in samples]
        self.dtype = samples[0].dtype
        self.shape = len(samples[0]), len(samples[-1])
        if plain or not is_precomputed(metric):
            self._check_columns(samples[0], samples[-1])
        self.metric = resolve_metric(metric, params, samples)
        if isinstance(self.metric, Precomputed):
            check_distances(samples[0], names[0], self.shape[1])
        self._samples = samples
        self._is_plain_cosine = plain and metric == "cosine" and not params
        self._steady = isinstance(metric, Metric)  # a fitted model's, with one value for a pair

    @cached_property
    def X(self) -> Floats:
        """X as the kernels take it."""
        return self._prepared(self._samples[0], 0)

    @cached_property
    def Y(self) -> Floats:
        return self.X if len(self._samples) == 1 else self._prepared(self._samples[1], 1)

    def matrix(self, out: Floats | None = None) -> Floats:
        """All the distances."""
        out, metric = self._result(self.shape, out), self.metric
        few, many = sorted(self.shape)
        side = int(self.shape[0] < self.shape[1])  # the longer one
        if self._is_plain_cosine and few == 1 < many:
            return self._cosines(side, out)
        if isinstance(metric, Metric) and metric.transform:
            if few <= _THIN < many // 64 and metric.final != Final.ARC:
                return self._thin(metric, side, out)
        elif isinstance(metric, Metric) and few < _FEW < many and self._samples[side].flags.fnc:
            return self._against_columns(metric, side, out)
        return self._rows(self.X, out)

    def strips(self, height: int) -> Iterator[tuple[int, Floats]]:
        """`(start, matrix[start : start + height])` for each strip of the matrix."""
        for start in range(0, len(self.X), height):
            rows = self.X[start : start + height]
            yield start, self._rows(rows, self._result((len(rows), self.shape[1]), None))

    def condensed(self, out: Floats | None = None) -> Floats:
        """The distances above the diagonal, row after row."""
        count = len(self.X)
        out = self._result((count * (count - 1) // 2,), out)
        if isinstance(self.metric, Metric) and out.dtype == self.X.dtype:
            self._fill(self.metric, self.X, self.X, Layout.CONDENSED, out)
            return out
        stop = 0
        for index in range(count - 1):
            start, stop = stop, stop + count - 1 - index
            out[start:stop] = self._one_row(self.X[index], index + 1)
        return out

    def paired(self) -> Floats:
        """The distance from each row of X to the same row of Y."""
        (count, other), metric = self.shape, self.metric
        if count != other:
            first, second = self._names
            raise ValueError(f"{first} has {count} rows and {second} {other}: they must pair up.")
        if isinstance(metric, Precomputed):
            return self.X.diagonal().copy()
        if isinstance(metric, PythonMetric):
            pairs = zip(self.X, self.Y, strict=True)
            return np.concatenate([metric.between(x, y[None]) for x, y in pairs])
        out, X, Y = np.empty(count, self.dtype), self._samples[0], self._samples[-1]

        def measure(start: int, stop: int) -> None:
            for piece in _pieces(X, start, stop):
                x, y = (self._prepared(rows, side, piece) for side, rows in enumerate((X, Y)))
                if math.isnan(largest_magnitude(x) + largest_magnitude(y)):
                    self.check_finite()
                distances = np.empty(len(x), x.dtype)
                matrix.paired(x, y, None, metric.p, metric.final, distances, 0, len(x))
                out[piece] = distances

        least = max(1, _PIECE_BYTES // X[0].nbytes - PANEL)
        run_chunks(measure, count, 10 * metric.cost(X), self.n_jobs, least)
        return out

    def check_finite(self) -> None:
        """For callers that do not go through the matrix kernel."""
        for rows, data, name in zip(self._samples, self._given, self._names, strict=False):
            if math.isnan(largest_magnitude(rows if rows.flags.c_contiguous else rows.T)):
                raise not_finite_error(rows, name, data)

    def _check_columns(self, X: Floats, Y: Floats) -> None:
        first, second = self._names
        if X.shape[1] != Y.shape[1]:
            raise ValueError(
                f"{first} has {X.shape[1]} columns and {second} has {Y.shape[1]}: they must match."
            )
        if type(self._given[0]) is not np.ndarray:
            ours, theirs = column_names(self._given[0]), column_names(self._given[-1])
            if ours and theirs and ours != theirs and set(ours) == set(theirs):
                raise ValueError(
                    f"{first} has the columns {ours} and {second} has {theirs}. "
                    "Put them in the same order."
                )

    def _by_rows(self, side: int) -> Floats:
        return as_floats(self._samples[side], self._names[side])

    def _prepared(self, rows: Floats, side: int, piece: slice = slice(None)) -> Floats:
        name = self._names[side]
        some = as_floats(rows[piece], name)
        if not isinstance(self.metric, Metric):
            return some
        try:
            return self.metric.prepare(some, name, self.n_jobs)
        except ValueError:
            self.check_finite()  # the likelier cause
            self.metric.prepare(as_floats(rows, name), name)  # to name the row among all
            raise

    def _cosines(self, side: int, out: Floats) -> Floats:
        """Fill a matrix of one row or column, in one pass over the other side."""
        many = self._by_rows(side)
        task = partial(transform.cosines, many, self.X if side else self.Y, out)
        if not all(run_chunks(task, len(many), 2 + many.shape[1] / 10, self.n_jobs)):
            self.check_finite()
        return out

    def _thin(self, metric: Metric, side: int, out: Floats) -> Floats:
        """Fill a thin matrix, whose long side takes less time to transform than to store."""
        few, many = self.X if side else self.Y, self._by_rows(side)

        def fill(start: int, stop: int) -> None:
            for piece in _pieces(many, start, stop):
                rows = self._prepared(many, side, piece)
                distances = np.empty((len(few), len(rows)), out.dtype)
                self._fill(metric, few, rows, Layout.DIRECT, distances)
                (out if side else out.T)[:, piece] = distances

        run_chunks(fill, len(many), (len(few) + 20) * metric.cost(many), self.n_jobs, PANEL)
        return out

    def _against_columns(self, metric: Metric, side: int, out: Floats) -> Floats:
        """Fill a thin matrix whose long side lies by column, which takes longer to turn."""
        few, layout = (self.X, Layout.DIRECT) if side else (self.Y, Layout.TRANSPOSED)
        self._fill(metric, few, self._samples[side], layout, out)
        return out

    def _result(self, shape: tuple[int, ...], out: Floats | None) -> Floats:
        if out is None:
            return allocate(shape, self.dtype, _TOO_LARGE)
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be a numpy array or memory map, not {type(out).__name__}.")
        if out.shape != shape or out.dtype != self.dtype or not out.flags.carray:
            raise ValueError(
                f"out must be a writable C-ordered {self.dtype} array of shape {shape}, "
                f"but is {out.dtype} of shape {out.shape}."
            )
        if any(isinstance(x, np.ndarray) and np.may_share_memory(out, x) for x in self._given):
            raise ValueError("out shares memory with the input. Pass a separate array.")
        return out

    def _rows(self, X: Floats, out: Floats) -> Floats:
        """Fill `out` with the distances from X, which is some of our rows, to all of Y."""
        Y, metric = self.Y, self.metric
        if not isinstance(metric, Metric):
            for index, row in enumerate(X):
                out[index] = self._one_row(row, 0)
        elif out.dtype != X.dtype:  # float32 results of float64 work, without holding them all
            for start, stop in split(0, len(X), out.size // 2**22 + 1):
                out[start:stop] = self._rows(X[start:stop], np.empty((stop - start, len(Y))))
        elif X is Y and metric.cost(X) > 0.07 * X.itemsize:  # or a copy costs more than a distance
            self._fill(metric, X, Y, Layout.SYMMETRIC, out)
        elif len(Y) < _FEW and len(X) > 2 * len(Y):  # too few to fill the lanes
            self._fill(metric, Y, X, Layout.TRANSPOSED, out)
        else:
            self._fill(metric, X, Y, Layout.DIRECT, out)
        return out

    def _one_row(self, row: Floats, first: int) -> Floats:
        """The distances from one row to `Y[first:]`."""
        if isinstance(self.metric, Precomputed):
            return row[first:]
        if isinstance(self.metric, PythonMetric):
            return self.metric.between(row, self.Y[first:])
        out = np.empty((1, len(self.Y) - first), row.dtype)
        self._fill(self.metric, row[None], self.Y[first:], Layout.DIRECT, out)
        return out.ravel()

    def _fill(self, metric: Metric, X: Floats, Y: Floats, layout: Layout, out: Floats) -> None:
        height, length = len(X), len(Y)
        parts = chunk_count(metric.cost(X) * (height + 10) * length)  # packing costs 10 rows
        if parts == 1 and self.n_jobs is None:
            finite = matrix.fill(
                X, Y, metric.p, metric.final, self._steady, layout, out, (0, height, 0, length)
            )
        else:
            task = partial(matrix.fill, X, Y, metric.p, metric.final, self._steady, layout, out)
            tallest = int(10 * LONGEST_CHUNK / (PANEL * metric.cost(X))) + 1  # for Ctrl-C
            blocks = _blocks(height, length, X.shape[1], parts, layout >= Layout.SYMMETRIC, tallest)
            finite = all(run(task, blocks, self.n_jobs))
        if not finite:
            self.check_finite()


def _pieces(rows: Floats, start: int, stop: int) -> list[slice]:
    """A range of the rows, in parts that stay in the cache once transformed."""
    parts = rows[start:stop].nbytes // _PIECE_BYTES + 1
    return [slice(*ends) for ends in split(start, stop, parts, PANEL)]


def _blocks(
    height: int, length: int, width: int, parts: int, upper: bool, tallest: int
) -> list[tuple[int, int, int, int]]:
    """About `parts` blocks that cover a matrix, or its upper triangle.

    Each block packs its own columns, which for long rows only a tall block repays. None has more
    than `tallest` rows.
    """
    strips = split(0, height, min(parts, height // min(BATCH + 4 * width, 1000) + 1), BATCH)
    if strips[0][1] > tallest:
        strips = split(0, height, -(-height // tallest))
    across = -(-parts // len(strips))
    return [
        (start, stop, first, last)
        for start, stop in reversed(strips)  # a mirrored block then lands on pages already in use
        for first, last in split(start * upper, length, across, PANEL)
    ]
