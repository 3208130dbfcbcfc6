"""The few rows with the highest scores, from all chunks."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastml._core.types import Array, Floats, Indices
from fastml.cluster._far_rows import highest
from fastml.distributed._sample import ChunkedSample
from fastml.distributed._tasks import Chunk


class Shortlist(NamedTuple):
    """The highest score first, and of equals the first row."""

    scores: Floats
    numbers: Indices
    rows: Floats


def shortlist(sample: ChunkedSample, score: Callable[[Chunk], Floats], size: int) -> Shortlist:
    """Up to `size` rows, whose scores are positive."""
    best: Shortlist = sample.reduce(partial(_of_chunk, score, size), partial(_merge, size))
    return best


def _of_chunk(score: Callable[[Chunk], Floats], size: int, chunk: Chunk) -> Shortlist:
    scores = score(chunk)
    best = highest(scores, size)
    return Shortlist(scores[best], chunk.start + best, chunk.rows[best])


def _merge(size: int, earlier: Shortlist, later: Shortlist) -> Shortlist:
    best = highest(np.concatenate([earlier.scores, later.scores]), size)
    both: Iterable[Array] = map(np.concatenate, zip(earlier, later, strict=True))
    return Shortlist(*(field[best] for field in both))
