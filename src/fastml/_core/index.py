"""Exact search among fixed rows, for the k nearest or for all within a radius."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastml._core.batches import Batches, Plan, Request, Result
from fastml._core.machine import allocate, usable_memory
from fastml._core.methods import Methods
from fastml._core.metric import AnyMetric, Final, Metric, PythonMetric, check_distances
from fastml._core.threads import SHORTEST_CHUNK, run_chunks
from fastml._core.trials import Method
from fastml._core.types import Array, Floats, Indices
from fastml._kernels import PANEL, assignment, search

MOST_ROWS = {4: 2**31 - 2, 8: 2**63 - 2}  # by item size: a row's number is as wide as a float
_TOO_LARGE = "Pass fewer queries at a time."


class Neighbourhoods(NamedTuple):
    """Query i has the `counts[i]` results from `starts[i]` on, nearest first."""

    starts: Indices
    counts: Indices
    distances: Floats
    neighbours: Indices


class Index:
    """Finite rows that nobody changes, ready to be searched under a metric.

    Queries are finite rows of the same type, or None for the rows themselves, each leaving itself
    out. `allowed` is a mask of the rows that may be reported. Any number of threads may search.
    An index of some of another's rows takes their `names` there, and whether that is `careful`.
    """

    def __init__(
        self,
        rows: Floats,
        metric: AnyMetric,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        names: Indices | None = None,
        careful: bool | None = None,
    ) -> None:
        if len(rows) > MOST_ROWS[rows.itemsize]:
            raise ValueError(f"A search takes {MOST_ROWS[4]:,} float32 rows at most. Use float64.")
        self.metric, self.algorithm, self.dtype = metric, algorithm, rows.dtype
        self.methods: Methods | None = None
        self._quick: dict[tuple[int, tuple[int, ...]], Method] = {}
        self._takes_rows_as_given = isinstance(metric, Metric) and not metric.transform
        if isinstance(metric, Metric):
            self.rows = rows = metric.prepare(rows, "X", n_jobs)
            self.methods = Methods(rows, metric, algorithm, n_jobs, names, careful)
            self._kernel = self.methods.kernel
        else:
            self.rows = rows
            self._kernel = search.Rows(rows, 1, Final.ROOT, None)

    def nearest(
        self,
        queries: Floats | None,
        k: int,
        allowed: Array | None = None,
        n_jobs: int | None = None,
    ) -> tuple[Floats, Indices]:
        """The distances and numbers of each query's k nearest rows. There must be that many."""
        prepared = self._prepare(queries, n_jobs)
        if queries is not None and allowed is None and self.methods:
            found = self._shortcut(self.methods, prepared, k, n_jobs)
            found = found or self._nearest(Request(prepared, k, None, None, False, n_jobs))
        else:
            request = Request(prepared, k, None, allowed, queries is None, n_jobs)
            index, request = self._make_ready(request)
            found = index._nearest(request)
        return found if prepared.dtype is self.dtype else (found[0].astype(self.dtype), found[1])

    def repeat(self, queries: Array, k: int) -> tuple[Floats, Indices] | None:
        """`nearest` for unchecked queries, if they are clean and a job like it was small before."""
        method = self._quick.get((k, queries.shape))
        if method is None or not self._takes_rows_as_given or self.methods is None:
            return None
        return self._kernel.nearest(queries, k, method, self.methods.careful)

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
        index, request = self._make_ready(
            Request(prepared, 0, radii, allowed, queries is None, n_jobs)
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
        """The results of a job too small to share, or of one neighbour among few rows.

        Otherwise None, once the index is ready for the job.
        """
        count, metric = len(queries), methods.metric
        if (method := self._quick.get((k, queries.shape))) is None:
            each = methods.labelling_cost(count) if k == 1 else math.inf
            settled = methods.invest(k, count, n_jobs, each)
            cost, method = methods.best(k, count)
            if each < cost:
                found = np.empty((count, 1), queries.dtype), np.empty((count, 1), np.intp)
                arguments = self.rows, metric.p, metric.final, methods.careful, *found
                run_chunks(
                    partial(assignment.nearest, queries, *arguments), count, each, n_jobs, PANEL
                )
                return found
            if cost * count > 2 * SHORTEST_CHUNK:
                return None
            if settled and count < 8 and k < 128:  # working it out takes longer than such a job
                self._quick[k, queries.shape] = method
        return self._kernel.nearest(queries, k, method, methods.careful)

    def _make_ready(self, request: Request) -> tuple[Index, Request]:
        index, request = self._narrow(request)
        if index.methods:
            index.methods.invest(request.k or 10, len(request.queries), request.n_jobs)
        return index, request

    def _narrow(self, request: Request) -> tuple[Index, Request]:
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
        rows, careful = self.rows.take(names, 0), self.methods.careful
        index = Index(rows, metric, self.algorithm, request.n_jobs, names, careful)
        return index, request._replace(allowed=None)

    def _nearest(self, request: Request) -> tuple[Floats, Indices]:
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
        request: Request,
        doubtful: Indices | None,
        conclude: Callable[[search.Search, Indices], Result],
    ) -> list[Result]:
        """Search for all queries, or carefully for the doubtful, and conclude each batch."""
        count = len(request.queries if doubtful is None else doubtful)
        plan = self._plan(request.k or 10, count, doubtful is not None)
        function = self.metric if isinstance(self.metric, PythonMetric) else None
        return Batches(self._kernel, self.rows, function, request, plan, doubtful).run(conclude)

    def _plan(self, k: int, count: int, doubtful: bool) -> Plan:
        methods = self.methods
        if methods is None:
            return Plan(len(self.rows), Method.GIVEN, False)
        (cost, method), costs = methods.best(k, count), methods.costs
        if doubtful and method is Method.TREE and methods.metric.final is Final.ROOT:
            return Plan(10 * cost, method, True)
        if doubtful:
            return Plan(10 * costs.of(Method.SCAN, k, count), Method.SCAN, True)
        if method is Method.TREE:
            together = costs.team_size(k, count), costs.may_flock(k, count)
            return Plan(cost, method, methods.careful, *together)
        return Plan(cost, method, methods.careful)
