"""Lloyd's steps on Dask. Chunks label and sum their rows, and the client moves the centres."""

import hashlib
from functools import partial
from typing import NamedTuple

import numpy as np

from fastml._core.clusters import MEMBERS, MOST_RETRIES, WEIGHT, ClusterSums
from fastml._core.types import Array, Floats, Indices
from fastml._kernels import sums
from fastml.cluster._far_rows import CANDIDATES, distinct, remoteness
from fastml.cluster._screening import label_batch
from fastml.distributed._sample import ChunkedSample
from fastml.distributed._shortlist import shortlist
from fastml.distributed._tasks import Chunk

_NONE = np.empty(0, np.intp)


class Labelling(NamedTuple):
    """Each row has its nearest centre's label, but for a few that empty clusters have adopted."""

    centres: Floats
    adopted: Indices = _NONE
    adopters: Indices = _NONE

    def labels(self, chunk: Chunk) -> Array:
        labels = label_batch(chunk.rows, self.centres, None)
        places = self.adopted - chunk.start
        here = (places >= 0) & (places < len(labels))
        labels[places[here]] = self.adopters[here]
        return labels


class Tally(NamedTuple):
    table: Floats  # as `Sums.table`
    digest: bytes  # of the labels, which shows a change though nobody keeps them

    def merge(self, other: "Tally") -> "Tally":
        with np.errstate(all="ignore"):  # what overflows about a far anchor is summed again
            return Tally(self.table + other.table, self.digest + other.digest)


class ChunkedState:
    """A `Clustering` of rows on Dask.

    Its anchors move when one machine's would. So where the sums are exact, as with whole numbers,
    the centres have one machine's bits, and a row midway between two gets the same label.
    """

    def __init__(self, sample: ChunkedSample, centres: Floats) -> None:
        self.sample, self.labelling, self.anchors = sample, Labelling(centres), centres
        self.digest = b""
        self._follow(self.labelling)

    @property
    def centres(self) -> Floats:
        return self.labelling.centres

    def clusters(self) -> tuple[Floats, Floats]:
        """Each one's mean and weight."""
        return self._means(self.centres, self.sample.spherical), self.sums.table[:, WEIGHT]

    def move(self) -> None:
        means = self._means(self.centres, self.sample.spherical)
        if len(self.labelling.adopted) or not np.array_equal(means, self.centres):
            self._follow(Labelling(means))
        else:  # a pass would find the same labels
            self.changed = 0
            self._review()

    def recompute(self) -> None:
        self._drop(everything=True)
        self._sum()

    def adopt_far_rows(self) -> None:
        empty, numbers, _ = self._far_rows()
        if len(empty):
            self._follow(Labelling(self.centres, numbers, empty))

    def jump_to_far_rows(self) -> bool:
        empty, _, rows = self._far_rows()
        if len(empty):
            centres = self.centres.copy()
            centres[empty] = rows
            self._follow(Labelling(centres))
        return len(empty) > 0

    def _follow(self, labelling: Labelling) -> None:
        self.labelling, before = labelling, self.digest
        self._sum()
        self.changed = int(self.digest != before)
        self._review()

    def _review(self) -> None:
        review = self.sums.review(self.centres, self.sample.spherical)
        self.inertia, self.inertia_at_means, self.shift, self.empty = review

    def _sum(self) -> None:
        """Sum the clusters, and again from nearer anchors while any has lost digits."""
        self._tally()
        for _ in range(MOST_RETRIES):
            if not self._drop(everything=False):
                return
            self._tally()

    def _tally(self) -> None:
        task = partial(_tally, self.labelling, self.anchors)
        table, self.digest = self.sample.reduce(task, Tally.merge)
        self.sums = sums.Sums(self.anchors[:0], None, np.empty(0, np.int32), self.anchors)
        self.sums.table[...] = table

    def _drop(self, everything: bool) -> int:
        """`Sums.drop`, with our anchors following its own to the means."""
        means = self._means(self.anchors, spherical=False)
        members = self.sums.drop(everything)
        self.anchors = np.where(self.sums.table[:, [MEMBERS]] == 0, means, self.anchors)
        return members

    def _means(self, otherwise: Floats, spherical: bool) -> Floats:
        means = otherwise.copy()
        self.sums.move(means, spherical, np.empty(len(means)))
        return means

    def _far_rows(self) -> tuple[Indices, Indices, Floats]:
        """Empty clusters, and for each the number and the values of a distinct far row."""
        empty = np.flatnonzero(self.sums.table[:, MEMBERS] == 0)
        score = partial(_remoteness, self.labelling, self.sample.spherical)
        _, numbers, rows = shortlist(self.sample, score, CANDIDATES * len(empty))
        far = distinct(rows, np.arange(len(rows)), len(empty))
        return empty[: len(far)], numbers[far], rows[far]


def _tally(labelling: Labelling, anchors: Floats, chunk: Chunk) -> Tally:
    labels = labelling.labels(chunk)
    totals = ClusterSums(chunk.rows, chunk.weights, labels, anchors, None)
    totals.tally(len(labels))
    short = labels.astype(np.min_scalar_type(len(anchors)))
    return Tally(totals.kernel.table, hashlib.sha256(short.data).digest())


def _remoteness(labelling: Labelling, spherical: bool, chunk: Chunk) -> Floats:
    labels = labelling.labels(chunk)
    return remoteness(chunk.rows, chunk.weights, labelling.centres, labels, spherical)
