"""Runs one search on all threads: orders the queries, and shares them or the rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from fastml._core.costs import TEAM
from fastml._core.metric import PythonMetric
from fastml._core.threads import (
    LONGEST_CHUNK,
    check_cancelled,
    chunk_count,
    run,
    split,
    thread_count,
)
from fastml._core.tree import spatial_order
from fastml._core.trials import Method
from fastml._core.types import Array, Floats, Indices
from fastml._kernels import PANEL, search

Result = TypeVar("Result")

_MOST_HELD = 1 << 19  # results in a batch
_MOST_GIVEN = 1 << 22  # distances that a Python metric computes for a batch
_TILE_ROWS = 6


class Request(NamedTuple):
    queries: Floats
    k: int  # 0 for a search within radii
    radii: Floats | None
    allowed: Array | None
    leave_out: bool
    n_jobs: int | None


class Plan(NamedTuple):
    cost: float  # of a query
    method: Method
    careful: bool  # whether to rank by distances and not sums
    team: int = 0  # how many queries may walk the tree together
    flocks: bool = False  # whether they are dense enough to share whole walks


class Batches:
    """A request for the chosen queries, or for all. Results do not depend on how it is cut."""

    def __init__(
        self,
        kernel: search.Rows,
        rows: Floats,
        function: PythonMetric | None,
        request: Request,
        plan: Plan,
        chosen: Indices | None,
    ) -> None:
        self._kernel, self._rows, self._function = kernel, rows, function
        self._request, self._order = request, chosen
        self._cost, self._method, self._careful, self._team, self._flocks = plan
        self._threads = 1 if function else thread_count(request.n_jobs)
        count = len(request.queries)
        share_leaves = plan.method is Method.TREE and count > 2 * TEAM and rows.nbytes > 1 << 20
        if chosen is None and (share_leaves or plan.flocks):  # flocks and teams refine the order
            self._order = spatial_order(request.queries, TEAM // 2, request.n_jobs)
        self._numbers = np.arange(count) if self._order is None else self._order

    def run(self, conclude: Callable[[search.Search, Indices], Result]) -> list[Result]:
        """What `conclude` makes of each batch's finished search and its queries' numbers."""
        numbers, total = self._numbers, len(self._rows)
        count = len(numbers)
        if self._method is Method.SCREEN and count > 100 and total > 8192:
            self._collect(numbers[:_TILE_ROWS], 0, 1024)  # if the screen is to fail, then on a few
        few = count < min(48 * self._threads, total / 64) and count * self._request.k <= _MOST_HELD
        if few and self._method not in (Method.TREE, Method.LADDERS):
            return [conclude(self._share_rows(), numbers)]

        def task(batch: Indices) -> Result:
            return conclude(self._collect(batch, 0, total), batch)

        return run(task, self._batches(), self._threads)

    def _share_rows(self) -> search.Search:
        """Each thread takes some of the rows, for all of the queries."""
        parts = min(chunk_count(self._cost * len(self._numbers)), self._threads)
        parts = min(parts, len(self._rows) // (16 * self._request.k + 1) + 1)  # each collects k
        ranges = split(0, len(self._rows), parts, PANEL)
        found, *others = run(lambda rows: self._collect(self._numbers, *rows), ranges, parts)
        for other in others:
            found.absorb(other)
        return found

    def _batches(self) -> list[Indices]:
        count, total = len(self._numbers), len(self._rows)
        parts = chunk_count(self._cost * count)
        if self._method in (Method.SCAN, Method.SCREEN):  # each reads all rows, so keep them few
            parts = min(parts, self._threads * -(-count // (self._threads * 240)))
        elif self._team:
            parts = min(parts, max(4 * self._threads, count // self._team))
        held = self._request.k or min(total, 4096)  # results that a query may hold
        parts = max(parts, count * (held + 64) // _MOST_HELD)
        if self._method is Method.GIVEN:
            parts = max(parts, count * total // _MOST_GIVEN)
        in_lanes = self._flocks or self._method is Method.LADDERS
        height = PANEL if in_lanes else 1 if held >= 10_000 else _TILE_ROWS
        return [self._numbers[start:stop] for start, stop in split(0, count, parts, height)]

    def _collect(self, numbers: Indices, first: int, stop: int) -> search.Search:
        queries, k, radii, allowed, leave_out, _ = self._request
        in_order = self._order is None
        batch = queries[numbers[0] : numbers[-1] + 1] if in_order else queries.take(numbers, 0)
        if self._function:
            batch = np.stack([self._function.between(query, self._rows) for query in batch])
        found = search.Search(
            batch, self._kernel, numbers, k, radii, self._careful, allowed, leave_out
        )
        if self._method is Method.TREE:  # a walk may cost thousands of times its estimate
            if not (self._flocks and found.allow_flocks()) and self._team:
                found.allow_teams(self._team)
            while not found.walk_tree():
                check_cancelled()
            return found
        steps = int(self._cost * len(batch) // (4 * LONGEST_CHUNK)) + 1
        for rows in split(first, stop, steps, PANEL):
            check_cancelled()
            found.run(self._method, *rows)
            if found.screen_failed:  # these queries defeat the screen, and so will the rest
                self._method = Method.SCAN
        return found
