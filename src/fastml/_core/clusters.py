"""The sums of each cluster's rows, kept up to date on all threads."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fastml._core.columns import power_of_two
from fastml._core.machine import aligned
from fastml._core.threads import LONGEST_CHUNK, check_cancelled, chunk_count, run, run_chunks, split
from fastml._core.types import Array, Floats
from fastml._kernels import PANEL, sums

Counts: TypeAlias = tuple[int, ...]

MEMBERS, WEIGHT, SQUARES = 0, 1, 2  # columns of `Sums.table`
_MOST_PARTS = 16
_SLABS = 32
_STRETCH = 1 << 16  # rows, between which Ctrl-C is noticed
_NO_TABLES = np.empty(0)
MOST_RETRIES = 50  # each brings a far anchor some 15 digits closer
_LEAST_WEIGHT = 1e-290  # of the largest; one over a cluster's weight must not overflow


class ClusterSums:
    """Follows int32 `labels` as they change in place. See _kernels/sums.pyx."""

    def __init__(
        self,
        rows: Floats,
        weights: Floats | None,
        labels: Array,
        anchors: Floats,
        n_jobs: int | None,
    ) -> None:
        self.kernel = sums.Sums(rows, weights, labels, anchors)
        self._count, self._k, self._n_jobs = len(rows), len(anchors), n_jobs
        self._row_cost = 4 + rows.shape[1] / 2
        self._tables = _NO_TABLES

    def relabel(self, task: Callable[[int, int], Counts], cost: float) -> list[Counts]:
        """Run a task over ranges of rows, and take in the labels that it changed and counts first.

        If tables are small, each range is summed at once, while its rows are in the cache.
        """
        count, total = self._count, cost * self._count
        parts = min(chunk_count(total), _MOST_PARTS)
        if parts == 1:
            results = [task(0, count)]
            self.kernel.tally(self.kernel.table, 0, count)
        elif total < parts * LONGEST_CHUNK and 64 * parts * self._k < count:
            results = self._tally_parts(parts, task)
        else:
            results = run_chunks(task, count, cost, self._n_jobs, multiple=PANEL)
            self.tally(sum(counts[0] for counts in results))
        self._refresh()
        return results

    def update(self, moved: int) -> None:
        """Take in the labels, of which about `moved` are new."""
        self.tally(moved)
        self._refresh()

    def recompute(self) -> None:
        """Sum every cluster afresh, about its mean."""
        self.update(self.kernel.drop(True))

    def review(self, centres: Floats, spherical: bool) -> tuple[float, float, float, int]:
        return self.kernel.review(centres, spherical)

    def move(self, centres: Floats, spherical: bool, moves: Floats) -> None:
        self.kernel.move(centres, spherical, moves)

    def members(self) -> Floats:
        return self.kernel.table[:, MEMBERS]

    def tally(self, moved: int) -> None:
        """`update`, but staying with the anchors that were given."""
        # Each part has a table of its own, which only enough rows repay.
        repaid = (moved + self._count // 16) // (16 * self._k)
        parts = min(chunk_count(moved * self._row_cost + self._count / 4), repaid, _MOST_PARTS)
        if parts > 1:
            self._tally_parts(parts, lambda start, stop: ())
            return
        for start in range(0, self._count, _STRETCH):
            check_cancelled()
            self.kernel.tally(self.kernel.table, start, min(start + _STRETCH, self._count))

    def _refresh(self) -> None:
        """Sum again the clusters that have lost digits."""
        for _ in range(MOST_RETRIES):
            if not (members := self.kernel.drop(False)):
                return
            self.tally(members)

    def _tally_parts(self, parts: int, first: Callable[[int, int], Counts]) -> list[Counts]:
        kernel, count = self.kernel, self._count
        if len(self._tables) < parts:
            self._tables = aligned((parts, *kernel.table.shape), kernel.table.dtype)

        def tally_part(part: int) -> Counts:
            start, stop = count * part // parts, count * (part + 1) // parts
            table = self._tables[part]
            counts = first(start, stop)
            table.fill(0)
            kernel.tally(table, start, stop)
            return counts

        results = run(tally_part, range(parts), self._n_jobs)
        with np.errstate(all="ignore"):  # what overflows about a far anchor is summed again
            kernel.table[...] += self._tables[:parts].sum(axis=0)
        return results


class SlabSums:
    """Stands in for `ClusterSums` where nearly as many clusters as rows would make it too large.

    It keeps nothing, and sums a slab of clusters at a time whenever it is asked. Beside labelling
    the rows among so many centres, that costs little.
    """

    def __init__(
        self,
        rows: Floats,
        weights: Floats | None,
        labels: Array,
        centres: Floats,
        n_jobs: int | None,
    ) -> None:
        self._rows, self._weights, self._labels = rows, weights, labels
        self._centres, self._n_jobs = centres, n_jobs

    def relabel(self, task: Callable[[int, int], Counts], cost: float) -> list[Counts]:
        return run_chunks(task, len(self._rows), cost, self._n_jobs, multiple=PANEL)

    def update(self, moved: int) -> None:
        """Sums are always taken from the labels as they are."""

    def recompute(self) -> None:
        """Every move sums afresh."""

    def review(self, centres: Floats, spherical: bool) -> tuple[float, float, float, int]:
        parts = [self._sums(slab).review(centres[slab], spherical) for slab in self._slabs()]
        inertia, at_means, shift, empty = map(sum, zip(*parts, strict=True))
        return inertia, at_means, shift, empty

    def move(self, centres: Floats, spherical: bool, moves: Floats) -> None:
        for slab in self._slabs():
            self._sums(slab, about_means=True).move(centres[slab], spherical, moves[slab])

    def members(self) -> Floats:
        counted = None if self._weights is None else self._weights > 0
        return np.bincount(self._labels, counted, len(self._centres)).astype(np.float64)

    def _slabs(self) -> list[slice]:
        return [slice(*ends) for ends in split(0, len(self._centres), _SLABS)]

    def _sums(self, slab: slice, about_means: bool = False) -> ClusterSums:
        inside = (slab.start <= self._labels) & (self._labels < slab.stop)
        labels = np.where(inside, self._labels - slab.start, -1)  # which the kernel leaves out
        sums = ClusterSums(self._rows, self._weights, labels, self._centres[slab], 1)
        sums.update(0)
        if about_means:
            sums.recompute()
        return sums


def safe_unit(largest: float, dtype: np.dtype[np.floating]) -> float:
    """1 for ordinary data; otherwise a power of two, to divide by, that keeps squares in range."""
    exponent, top = math.frexp(largest)[1], 48 if dtype == np.float32 else 400
    if -top // 4 <= exponent <= top:
        return 1.0
    return math.ldexp(1, exponent - top if exponent > 0 else exponent)


def safe_weights(weights: Floats | None, heaviest: float = 0) -> tuple[Floats | None, float]:
    """Weights under 2 whose sums are in range, and the power of two that they were divided by.

    If they are a part of more weights, `heaviest` is the largest of all.
    """
    if weights is None:
        return None, 1.0
    unit = float(power_of_two(weights.max(initial=heaviest)))
    return np.maximum(weights / unit, _LEAST_WEIGHT) * (weights > 0), unit
