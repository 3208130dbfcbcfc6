"""The rows that empty clusters take: distinct ones, among the farthest from their centres."""

import hashlib

import numpy as np

from fastml._core.types import Array, Floats, Indices
from fastml.cluster._base import distances_to_centres
from fastml.cluster._sample import direction_blur

CANDIDATES = 64  # far rows to look at for each empty cluster, since some may be equal


def remoteness(
    rows: Floats, weights: Floats | None, centres: Floats, labels: Array, spherical: bool
) -> Floats:
    """Each row's distance from its centre, or 0 if no cluster should take it."""
    distances = distances_to_centres(rows, centres, labels, 1)
    if weights is not None:
        distances[weights == 0] = 0
    if spherical:  # a unit centre is this far even from the one direction that it holds
        distances[distances <= direction_blur(rows.shape[1], rows.dtype.type)] = 0
    return distances


def highest(scores: Floats, count: int) -> Indices:
    """The places of up to `count` positive scores: the highest first, and of equals the first."""
    count = min(len(scores), count)
    limit = np.partition(scores, -count)[-count] if count else 0
    places = np.flatnonzero((scores >= limit) & (scores > 0))
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def distinct(rows: Floats, places: Indices, count: int) -> Indices:
    """The first `count` places whose rows differ from those at all earlier places."""
    firsts: dict[bytes, int] = {}  # by digest, as the places may cover nearly all the rows
    for place in places:
        if len(firsts) == count:
            break
        row = rows[place] + 0.0  # -0.0 is not another value
        firsts.setdefault(hashlib.sha256(row.data).digest(), place)
    return np.fromiter(firsts.values(), np.intp)
