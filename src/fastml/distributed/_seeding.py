"""The first centres, by k-means|| (Bahmani and others, 2012) or at random.

Rows are drawn by a race: each waits for an exponential time over its chance, and the first few win.
That draws without replacement, in one pass, with no total of the chances. A row's time depends on
the seed and its own number, so the chunking does not change the winners.
"""

from functools import partial
from operator import attrgetter

import numpy as np

from fastml._core.metric import Metric
from fastml._core.parameters import Random
from fastml._core.types import Floats, Indices
from fastml.cluster._base import nearest_centres
from fastml.cluster._far_rows import distinct, highest
from fastml.cluster._lloyd import Lloyd
from fastml.cluster._sample import Sample
from fastml.cluster._seeding import Init, plan_start
from fastml.distributed._lloyd import ChunkedState
from fastml.distributed._sample import ChunkedSample
from fastml.distributed._shortlist import shortlist
from fastml.distributed._tasks import Chunk

_ROUNDS, _OVERSAMPLING = 5, 2  # each round draws this many times k candidates
_RESTARTS = 3  # of k-means on the candidates


def first_centres(sample: ChunkedSample, init: Init, k: int, random: Random) -> Floats:
    if callable(init):
        init = init(sample.chunks.array, k, random_state=random)
    elif isinstance(init, str):
        rows = _draw(sample, k, random) if init == "random" else _candidates(sample, k, random)
        if len(rows) <= k:
            return np.resize(rows, (k, rows.shape[1]))
        return _recluster(sample, rows, k, random)
    return sample.import_centres(init, k)


def _candidates(sample: ChunkedSample, k: int, random: Random) -> Floats:
    """Distinct rows that are spread over the data: at least k, if there are that many."""
    found, rounds = _draw(sample, 1, random), 0
    while rounds < _ROUNDS or len(found) < k:
        new = _draw(sample, _OVERSAMPLING * k, random, found)
        if not len(new):
            break
        new = new[distinct(new, np.arange(len(new)), len(new))]
        found, rounds = np.vstack([found, new]), rounds + 1
    return found


def _draw(sample: ChunkedSample, size: int, random: Random, taken: Floats | None = None) -> Floats:
    """Rows whose chance is their weight, times their squared distance from any that are taken."""
    seed = int(random.random() * 2**53)
    score = partial(_luck, seed) if taken is None else partial(_far_and_lucky, seed, taken, size)
    return shortlist(sample, score, size).rows


def _luck(seed: int, chunk: Chunk) -> Floats:
    """The root of each row's weight over its time. With roots, no distance has to be squared."""
    uniforms = np.random.Generator(np.random.PCG64(seed).advance(chunk.start))
    with np.errstate(divide="ignore"):
        times = -np.log(uniforms.random(len(chunk.rows)))
    luck: Floats = np.sqrt((1 if chunk.weights is None else chunk.weights) / times)
    return luck


def _far_and_lucky(seed: int, taken: Floats, size: int, chunk: Chunk) -> Floats:
    """Luck times the distance from the nearest taken row, or 0 where that cannot win."""
    rows, luck = chunk.rows, _luck(seed, chunk)

    def scores(places: slice | Indices, centres: Floats) -> Floats:
        return luck[places] * nearest_centres(rows[places], centres, Metric(2), None)[0]

    ceilings, found = scores(slice(None), taken[:1]), np.zeros(len(rows))
    if len(favourites := highest(ceilings, 16 * size)):
        enough = np.sort(scores(favourites, taken))[-size:][0]
        hopeful = np.flatnonzero(ceilings >= enough)
        found[hopeful] = scores(hopeful, taken)
    return found


def _recluster(sample: ChunkedSample, candidates: Floats, k: int, random: Random) -> Floats:
    """k-means on the means of the candidates' rows, which are less noisy than the candidates."""
    few = Sample(*ChunkedState(sample, candidates).clusters(), sample.spherical)
    lloyd = Lloyd(few, k, max_iter=100, tol=1e-4, verbose=False)
    runs = (lloyd.run(plan_start(few, "k-means++", k, random)) for _ in range(_RESTARTS))
    return few.export_centres(min(runs, key=attrgetter("squares")).centres)
