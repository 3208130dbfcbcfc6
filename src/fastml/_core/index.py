"""Exact search among fixed rows: shares the queries or the rows among threads, and merges."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from fastml._core.machine import allocate, usable_memory
from fastml._core.methods import Method, Methods
from fastml._core.metric import AnyMetric, Final, Metric, PythonMetric, check_distances
from fastml._core.threads import (
    LONGEST_CHUNK,
    SHORTEST_CHUNK,
    check_cancelled,
    chunk_count,
    run,
    run_chunks,
    split,
    thread_count,
)
from fastml._core.tree import spatial_order
from fastml._core.types import Array, Floats, Indices
from fastml._kernels import assignment, search

Result = TypeVar("Result")

MOST_ROWS = {4: 2**31 - 2, 8: 2**63 - 2}  # by item size: a row's number is as wide as a float
_MOST_HELD = 1 << 19  # results in a batch
_MOST_GIVEN = 1 << 22  # distances that a Python metric computes for a batch
_TILE_ROWS = 6
DENSE = 1
_TOO_LARGE = "Pass fewer queries at a time."


class Neighbourhoods(NamedTuple):
    """Query i has the `counts[i]` results from `starts[i]` on, nearest first."""

    starts: Indices
    counts: Indices
    distances: Floats
    neighbours: Indices


class _Request(NamedTuple):
    queries: Floats
    k: int  # 0 for a search within radii
    radii: Floats | None
    allowed: Array | None
    leave_out: bool
    n_jobs: int | None


class Index:
    """Finite rows that nobody changes, ready to be searched under a metric.

    Queries are finite rows of the same type, or None for the rows themselves, each leaving itself
    out. `allowed` is a mask of the rows that may be reported. Any number of threads may search.
    """

    def __init__(
        self,
        rows: Floats,
        metric: AnyMetric,
        algorithm: str = "auto",
        k: int = 1,
        queries: float = math.inf,
        n_jobs: int | None = None,
        names: Indices | None = None,
    ) -> None:
        if len(rows) > MOST_ROWS[rows.itemsize]:
            raise ValueError(f"A search takes {MOST_ROWS[4]:,} float32 rows at most. Use float64.")
        self.metric, self.algorithm, self.dtype = metric, algorithm, rows.dtype
        self.methods: Methods | None = None
        self._quick: dict[tuple[int, int], Method] = {}
        if isinstance(metric, Metric):
            self.rows = rows = metric.prepare(rows, "X", n_jobs)
            self.methods = built = Methods(rows, metric, algorithm, k, queries, n_jobs)
            self._kernel = search.Rows(rows, metric.p, metric.final, built.tree, built.codes, names)
        else:
            self.rows = rows
            self._kernel = search.Rows(rows, 1, Final.ROOT, None, None, None)

    def nearest(
        self,
        queries: Floats | None,
        k: int,
        allowed: Array | None = None,
        n_jobs: int | None = None,
    ) -> tuple[Floats, Indices]:
        """The distances and numbers of each query's k nearest rows. There must be that many."""
        prepared = self._prepare(queries, n_jobs)
        found = None
        if queries is not None and allowed is None and self.methods:
            found = self._shortcut(self.methods, prepared, k, n_jobs)
        if found is None:
            index, request = self._narrow(
                _Request(prepared, k, None, allowed, queries is None, n_jobs)
            )
            found = index._nearest(request)
        return found if prepared.dtype is self.dtype else (found[0].astype(self.dtype), found[1])

    def within(
        self,
        queries: Floats | None,
        radii: Floats,
        allowed: Array | None = None,
        n_jobs: int | None = None,
    ) -> Neighbourhoods:
        """The rows whose reported distance from each query is at most its radius."""
        prepared = self._prepare(queries, n_jobs)
        with np.errstate(over="ignore"):
            radii = radii.astype(self.dtype)
        if prepared.dtype != self.dtype:  # take all that will round to the radius
            radii = (radii.astype(np.float64) + np.nextafter(radii, np.inf)) / 2
        index, request = self._narrow(
            _Request(prepared, 0, radii, allowed, queries is None, n_jobs)
        )
        total = 0

        def gather(found: search.Search, numbers: Indices) -> tuple[Array, ...]:
            nonlocal total
            counts, distances, neighbours = found.neighbourhoods()
            total += len(distances)
            if 32 * total > 1 << 28 and 32 * total > usable_memory():
                raise MemoryError(
                    f"Over {total:,} rows are within the radius, which is more than memory holds. "
                    f"Use a smaller radius. {_TOO_LARGE}"
                )
            return numbers, counts, distances, neighbours

        parts = index._search(request, None, gather)
        doubtful = np.concatenate([numbers[counts < 0] for numbers, counts, _, _ in parts])
        if len(doubtful):
            parts += index._search(request, doubtful, gather)
        numbers, counts, distances, neighbours = map(np.concatenate, zip(*parts, strict=True))
        numbers, counts = numbers[counts >= 0], counts[counts >= 0]
        position = np.empty_like(numbers)
        position[numbers] = np.arange(len(numbers))
        starts = (counts.cumsum() - counts)[position]
        distances = distances.astype(self.dtype, copy=False)
        return Neighbourhoods(starts, counts[position], distances, neighbours)

    def _prepare(self, queries: Floats | None, n_jobs: int | None) -> Floats:
        if queries is None:
            return self.rows
        if isinstance(self.metric, Metric):
            return self.metric.prepare(queries, "X", n_jobs)
        if isinstance(self.metric, PythonMetric):
            return queries
        return check_distances(queries, "X", len(self.rows))

    def _shortcut(
        self, methods: Methods, queries: Floats, k: int, n_jobs: int | None
    ) -> tuple[Floats, Indices] | None:
        """The results of a job too small to share, or of one neighbour among few rows."""
        count, metric = len(queries), methods.metric
        if (method := self._quick.get((k, count))) is None:
            cost, method = methods.best(k, count)
            if k == 1 and count >= 16 and (each := methods.assignment_cost()) < cost:
                found = np.empty((count, 1), queries.dtype), np.empty((count, 1), np.intp)
                arguments = self.rows, metric.p, metric.final, methods.careful, *found
                run_chunks(
                    partial(assignment.nearest, queries, *arguments), count, each, n_jobs, 64
                )
                return found
            if cost * count > 2 * SHORTEST_CHUNK:
                return None
            if count < 8 and k < 128:  # working it out takes longer than such a job
                self._quick[k, count] = method
        return self._kernel.nearest(queries, k, method, methods.careful)

    def _narrow(self, request: _Request) -> tuple[Index, _Request]:
        """An index of the allowed rows alone, if that costs less than stepping over the others."""
        if request.allowed is None or self.methods is None:
            return self, request
        (total, width), count, k = self.rows.shape, len(request.queries), request.k or 10
        kept = np.count_nonzero(request.allowed)
        stepping = count * self.methods.best(k * total // max(kept, 1), count)[0]
        if not kept or stepping < 20_000 + total + 2 * kept * (width + 10):
            return self, request
        names = np.flatnonzero(request.allowed)
        metric = self.methods.metric._replace(transform=None)
        index = Index(
            self.rows.take(names, 0), metric, self.algorithm, k, count, request.n_jobs, names
        )
        return index, request._replace(allowed=None)

    def _nearest(self, request: _Request) -> tuple[Floats, Indices]:
        shape = len(request.queries), request.k
        distances = allocate(shape, request.queries.dtype, _TOO_LARGE)
        neighbours = allocate(shape, np.dtype(np.intp), _TOO_LARGE)

        def report(found: search.Search, _: Indices) -> list[int]:
            return found.report(distances, neighbours)

        doubtful = [number for some in self._search(request, None, report) for number in some]
        if doubtful:
            self._search(request, np.array(doubtful), report)
        return distances, neighbours

    def _search(
        self,
        request: _Request,
        doubtful: Indices | None,
        conclude: Callable[[search.Search, Indices], Result],
    ) -> list[Result]:
        """Search for all queries, or carefully for the doubtful, and conclude each batch."""
        queries, k, radii, allowed, leave_out, n_jobs = request
        total, count = len(self.rows), len(queries if doubtful is None else doubtful)
        cost, method, careful = self._plan(k or 10, count, doubtful is not None)
        order = doubtful
        dense = order is None and count > 500 and count * (k + 4) > DENSE * total and self.rows.shape[1] <= 4
        spills = count > 2000 and self.rows.nbytes > 1 << 20
        if order is None and method is Method.TREE and (dense or spills):
            # Close queries share leaves in the cache. Costlier ones repay a finer order.
            order = spatial_order(queries, max(8, int(60_000 / cost)), n_jobs)
        failures: list[search.Search] = []

        def collect(numbers: Indices, first: int, stop: int) -> search.Search:
            batch = (
                queries[numbers[0] : numbers[-1] + 1] if order is None else queries.take(numbers, 0)
            )
            if isinstance(self.metric, PythonMetric):
                batch = np.stack([self.metric.between(query, self.rows) for query in batch])
            found = search.Search(
                batch, self._kernel, numbers, k, radii, careful, allowed, leave_out
            )
            if method is Method.TREE:  # a walk may cost thousands of times its estimate
                if dense:
                    found.allow_flocks()
                while not found.walk_tree():
                    check_cancelled()
                return found
            steps = int(cost * len(batch) // (4 * LONGEST_CHUNK)) + 1
            for rows in split(first, stop, steps, 64):
                check_cancelled()
                found.run(Method.SCAN if failures else method, *rows)
                if found.screen_failed:  # these queries defeat the screen, and so will the rest
                    failures[:] = [found]
            return found

        numbers = np.arange(count) if order is None else order
        threads = 1 if isinstance(self.metric, PythonMetric) else thread_count(n_jobs)
        parts = chunk_count(cost * count)
        if method is Method.SCREEN and count > 100 and total > 8192:
            collect(numbers[:_TILE_ROWS], 0, 1024)  # if the screen is to fail, let it be on a few
        few = count < 48 * threads and count * 64 < total and count * k <= _MOST_HELD
        if few and method is not Method.TREE:  # each thread takes some rows, for all the queries
            ranges = split(0, total, min(parts, threads), 64)
            found, *others = run(lambda rows: collect(numbers, *rows), ranges, threads)
            for other in others:
                found.absorb(other)
            return [conclude(found, numbers)]
        if method in (Method.SCAN, Method.SCREEN):  # each batch reads all rows, so keep them few
            parts = min(parts, threads * -(-count // (threads * 240)))
        held = k or min(total, 4096)  # results that a query may hold, to bound a batch's memory
        parts = max(parts, count * (held + 64) // _MOST_HELD)
        if method is Method.GIVEN:
            parts = max(parts, count * total // _MOST_GIVEN)
        height = _TILE_ROWS if held < 10_000 else 1
        batches = [numbers[start:stop] for start, stop in split(0, count, parts, height)]
        return run(lambda batch: conclude(collect(batch, 0, total), batch), batches, threads)

    def _plan(self, k: int, count: int, doubtful: bool) -> tuple[float, Method, bool]:
        """The cost of a query, the method, and whether to rank by distances and not sums."""
        methods = self.methods
        if methods is None:
            return len(self.rows), Method.GIVEN, False
        cost, method = methods.best(k, count)
        if not doubtful:
            return cost, method, methods.careful
        if method is Method.TREE and methods.metric.final is Final.ROOT:
            return 10 * cost, method, True
        return 10 * methods.cost(Method.SCAN, k, count), Method.SCAN, True
