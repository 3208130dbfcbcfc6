"""Lloyd's algorithm: label each row by its nearest centre, move each centre to its mean, repeat."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastml._core.clusters import ClusterSums, SlabSums
from fastml._core.codes import encode_panels
from fastml._core.costs import labelling_cost
from fastml._core.index import Index
from fastml._core.machine import aligned
from fastml._core.matrices import Pairs
from fastml._core.metric import Metric
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Floats, Indices
from fastml._kernels import assignment
from fastml.cluster._base import inertia_of, nearest_centres
from fastml.cluster._descent import Descent
from fastml.cluster._far_rows import CANDIDATES, distinct, highest, remoteness
from fastml.cluster._sample import Sample
from fastml.cluster._screening import encode_rows, screen_cost

_DISTRICT = 16


class Run(NamedTuple):
    centres: Floats  # in the sample's units
    labels: Array
    inertia: float  # in the user's units
    squares: float  # the same in the sample's, to rank runs whose inertia is out of range
    steps: int
    empty: int  # clusters, which only too few distinct rows leave


class Lloyd:
    """What all runs on one sample share."""

    def __init__(self, sample: Sample, k: int, max_iter: int, tol: float, verbose: bool) -> None:
        self.sample, self.descent = sample, Descent(sample, max_iter, tol, verbose)
        rows = sample.rows
        self.row_cost = labelling_cost(rows, k, Metric(2))
        # Districts hold 16 copies of the centres, and in many dimensions they rule nothing out.
        self.districts = rows.shape[1] <= 6 and 2 * _DISTRICT <= k <= len(rows) / 32
        screens = not (self.districts or sample.is_crowded(k, 3))
        screens = screens and screen_cost(rows, k) < 0.8 * self.row_cost
        self.codes = encode_rows(rows, sample.n_jobs) if screens else None

    def run(self, start: Callable[[], Floats]) -> Run:
        """Run from the centres that `start` makes."""
        state = _State(self, _on_cache_lines(start()) if self.codes else start())
        return self._result(state, self.descent.run(state))

    def _result(self, state: "_State", steps: int) -> Run:
        sample = self.sample
        labels, inertia = state.labels, sample.export_inertia(state.inertia)
        if sample.unit != 1:  # a change of unit can round the centres, and lose small squares
            centres = sample.export_centres(state.centres)
            distances, labels = nearest_centres(sample.given, centres, Metric(2), sample.n_jobs)
            inertia = inertia_of(distances, sample.weights) * sample.weight_unit
        return Run(state.centres, labels, inertia, state.inertia, steps, state.empty)


class _State:
    """A `Clustering` of rows in memory."""

    def __init__(self, lloyd: Lloyd, centres: Floats) -> None:
        self.sample = sample = lloyd.sample
        self.centres, self.codes, self.row_cost = centres, lloyd.codes, lloyd.row_cost
        self.labels = np.zeros(len(sample.rows), np.int32)
        self.moves = np.empty(len(centres))
        self.assignment = assignment.Assignment(sample.rows, centres, self.labels, self._spacing())
        if self.codes:
            self.order = _neighbourly_order(centres, sample.n_jobs)
            self.assignment.start_screening(self.codes.codes, self.codes.unit, self.order)
        self.sums = (SlabSums if sample.is_crowded(len(centres), 10) else ClusterSums)(
            sample.rows, sample.weights, self.labels, centres, sample.n_jobs
        )
        self.examined = len(sample.rows)
        self.districts = False  # which need labels
        self._assign()
        self.changed = len(sample.rows)
        self.districts = lloyd.districts

    def move(self) -> None:
        self.sums.move(self.centres, self.sample.spherical, self.moves)
        self.assignment.drift(self.moves)
        self._assign()

    def recompute(self) -> None:
        self.sums.recompute()

    def adopt_far_rows(self) -> None:
        empty, far = self._far_rows()
        self.labels[far] = empty
        self._forget()
        self.changed += len(far)
        self.sums.update(len(far))
        self._review()

    def jump_to_far_rows(self) -> bool:
        empty, far = self._far_rows()
        for cluster, row in zip(empty, far, strict=True):  # without a copy of so many rows
            self.centres[cluster] = self.sample.rows[row]
        self._forget()
        self._assign()
        return len(far) > 0

    def _forget(self) -> None:
        """Labels or centres have changed behind the margins' back."""
        self.assignment.forget()
        self.examined = len(self.labels)

    def _spacing(self) -> float:
        """A typical distance between close centres, if comparing all pairs each step is cheap."""
        k = len(self.centres)
        if not 2 < k < len(self.labels) / 400 or k * (self.centres.size + 40 * k) > 2e8:
            return 0
        few = self.centres[:: k // 32 + 1]
        gaps = Pairs(few, self.centres, "euclidean", {}, self.sample.n_jobs).matrix()
        spacing = float(np.median(np.partition(gaps, 1, axis=1)[:, 1]))
        limit = float(np.finfo(gaps.dtype).max) ** 0.9
        return spacing if 1 / limit < spacing < limit else 0

    def _review(self) -> None:
        review = self.sums.review(self.centres, self.sample.spherical)
        self.inertia, self.inertia_at_means, self.shift, self.empty = review

    def _assign(self) -> None:
        count, n_jobs = len(self.labels), self.sample.n_jobs
        if self.codes:
            _, centre, unit = self.codes
            self.assignment.take_codes(
                encode_panels(self.centres, centre, unit, n_jobs, self.order)
            )
        elif self.districts:
            index = Index(self.centres, Metric(2), n_jobs=n_jobs)
            self.assignment.draw_districts(
                *index.nearest(self.centres, _DISTRICT + 1, None, n_jobs)
            )
        cost = 1 + self.row_cost * max(self.examined / count, 0.2)
        self.changed = self.examined = tiled = 0
        for changed, examined, by_tile in self.sums.relabel(self.assignment.assign, cost):
            self.changed += changed
            self.examined += examined
            tiled += by_tile
        if (self.codes or self.districts) and 2 * tiled > self.examined > count / 4:
            self.codes, self.districts = None, False  # they settle too few rows to pay
            self.assignment.drop_shortcuts()
        self._review()

    def _far_rows(self) -> tuple[Indices, Indices]:
        """Empty clusters, and for each a distinct row among the farthest from their centres."""
        rows, weights = self.sample.rows, self.sample.weights
        empty = np.flatnonzero(self.sums.members() == 0)
        few, spherical = CANDIDATES * len(empty), self.sample.spherical

        def measure(start: int, stop: int) -> tuple[Indices, Floats]:
            part = slice(start, stop)
            shares = None if weights is None else weights[part]
            distances = remoteness(rows[part], shares, self.centres, self.labels[part], spherical)
            far = highest(distances, few)
            return start + far, distances[far]

        parts = run_chunks(measure, len(rows), 3 + rows.shape[1] / 2, self.sample.n_jobs)
        places, distances = map(np.concatenate, zip(*parts, strict=True))
        far = distinct(rows, places[highest(distances, few)], len(empty))
        return empty[: len(far)], far


def _on_cache_lines(centres: Floats) -> Floats:
    copy = aligned(centres.shape, centres.dtype)
    copy[...] = centres
    return copy


def _neighbourly_order(centres: Floats, n_jobs: int | None) -> Indices:
    """Centres by their nearest of some pivots, and those in the order of a spanning tree."""
    if len(centres) <= 128:
        return np.arange(len(centres))
    pivots = centres[:: max(6, len(centres) // 200)].copy()
    gaps = Pairs(pivots, None, "euclidean", {}, n_jobs).matrix()
    ranks, reach = np.zeros(len(pivots), np.intp), gaps[0].copy()
    waiting = np.arange(len(pivots)) > 0
    for rank in range(1, len(pivots)):
        pivot = np.where(waiting, reach, np.inf).argmin()
        ranks[pivot], waiting[pivot] = rank, False
        np.minimum(reach, gaps[pivot], out=reach)
    return ranks.take(nearest_centres(centres, pivots, Metric(2), n_jobs)[1]).argsort(kind="stable")
