"""The rows and weights that k-means works on, when they are on Dask."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastml._core.clusters import safe_unit, safe_weights
from fastml._core.columns import Moments
from fastml._core.totals import Part
from fastml._core.validation import largest_magnitude, not_finite_error
from fastml.cluster._sample import Units, counted_moments, directions, require_direction
from fastml.distributed._chunks import Chunks
from fastml.distributed._tasks import Chunk


class Extent(NamedTuple):
    largest: float  # magnitude
    heaviest: float  # weight
    aside: float  # the weight of rows of zeros

    def merge(self, other: "Extent") -> "Extent":
        largest, heaviest = max(self.largest, other.largest), max(self.heaviest, other.heaviest)
        return Extent(largest, heaviest, self.aside + other.aside)


class ChunkedSample(Units):
    """Hands tasks their chunks of what a `Sample` of all the rows would hold."""

    def __init__(self, chunks: Chunks, spherical: bool) -> None:
        self.chunks, self.spherical = chunks, spherical
        (self.count, self.width), self.dtype = chunks.shape, chunks.dtype
        largest, self._heaviest, self.aside = chunks.reduce(
            partial(_extent, spherical), Extent.merge
        )
        if spherical:
            require_direction(self._heaviest)
        else:
            self.unit = safe_unit(largest, self.dtype)
        self.weight_unit = safe_weights(np.array([self._heaviest]))[1]

    def reduce(
        self, task: Callable[[Chunk], Part | None], merge: Callable[[Part, Part], Part]
    ) -> Part:
        """`Chunks.reduce`, in our units."""
        return self.chunks.reduce(
            partial(_in_units, task, self.spherical, self.unit, self._heaviest), merge
        )

    def _moments(self) -> Moments:
        return self.reduce(_moments, Moments.merge)


def _extent(spherical: bool, chunk: Chunk) -> Extent:
    if math.isnan(largest := largest_magnitude(chunk.rows)):
        raise not_finite_error(chunk.rows, "X", chunk)
    weights, aside = chunk.weights, 0.0
    if spherical:
        _, weights, aside = directions(chunk.rows, weights, None)
    return Extent(largest, 1 if weights is None else weights.max(), aside)


def _in_units(
    task: Callable[[Chunk], Part], spherical: bool, unit: float, heaviest: float, chunk: Chunk
) -> Part:
    rows, weights = chunk.rows, chunk.weights
    if spherical:
        rows, weights, _ = directions(rows, weights, None)
    elif unit != 1:
        rows = rows / unit
    return task(replace(chunk, rows=rows, weights=safe_weights(weights, heaviest)[0]))


def _moments(chunk: Chunk) -> Moments | None:
    return None if chunk.weightless else counted_moments(chunk.rows, chunk.weights)
