"""The first centres. A seed is consumed as scikit-learn consumes it, so it picks the same rows."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fastml._core.codes import Codes
from fastml._core.parameters import Random, Seed, check_choice, check_integer, check_random_state
from fastml._core.threads import run_chunks, steps
from fastml._core.types import Data, Floats, Indices
from fastml._core.validation import check_vector
from fastml._core.warn import warn
from fastml._kernels import seeding
from fastml.cluster._sample import Sample

Init: TypeAlias = str | Callable[..., Data] | Any  # or an array of centres

_MOST_TRIALS = 1000


def kmeans_plusplus(
    X: Data,
    n_clusters: int,
    *,
    sample_weight: Data = None,
    x_squared_norms: Data = None,
    random_state: Seed = None,
    n_local_trials: int | None = None,
) -> tuple[Floats, Indices]:
    """Choose rows that are far apart, as first centres for k-means.

    Each centre is the best of `n_local_trials` rows (by default 2 + ln k, and at most 1,000),
    drawn with a chance that grows with their weight and squared distance from the centres so far.
    `x_squared_norms` is accepted, but not needed.

    Returns
    -------
    centers : array of shape (n_clusters, d)
    indices : array of shape (n_clusters,), the rows of X that they are

    Examples
    --------
    >>> kmeans_plusplus([[0], [1], [50], [51]], 2, random_state=0)[1]
    array([2, 1])
    """
    k = check_integer("n_clusters", n_clusters, minimum=1)
    trials = n_local_trials
    if trials is not None and check_integer("n_local_trials", trials, minimum=1) > _MOST_TRIALS:
        raise ValueError(f"n_local_trials must be at most {_MOST_TRIALS}, not {trials}.")
    sample = Sample(X, sample_weight)
    sample.require_rows(k)
    if x_squared_norms is not None:
        check_vector(x_squared_norms, "x_squared_norms", len(sample.rows))
    uniforms = _draw_uniforms(check_random_state(random_state), k, trials)
    chosen = _spread_rows(sample.rows, sample.weights, *uniforms, sample.seeding_codes(k), None)
    return sample.given[chosen], chosen


def count_restarts(init: Init, n_init: int | str, usual: int, spread: str = "k-means++") -> int:
    """How many times to start. `usual` is what "auto" means for an `init` that needs luck.

    `spread` is the name of the `init` that does not.
    """
    if isinstance(init, str):
        check_choice("init", init, (spread, "random"))
    fixed = not (isinstance(init, str) or callable(init))
    if isinstance(n_init, str):
        check_choice("n_init", n_init, ("auto",))
        return 1 if fixed or init == spread else usual
    if check_integer("n_init", n_init, minimum=1) > 1 and fixed:
        warn(RuntimeWarning(f"init is an array of centres, so there is one run, not {n_init}."))
        return 1
    return int(n_init)


def plan_start(
    sample: Sample, init: Init, k: int, random: Random, subset: Indices | None = None
) -> Callable[[], Floats]:
    """Take the random numbers for one start now, and return the work that turns them to centres.

    So restarts can run side by side and still follow the seed. `subset` limits the rows to use.
    """
    rows, weights = sample.rows, sample.weights
    if subset is not None and (weights is None or weights[subset].any()):
        rows, weights = rows[subset], None if weights is None else weights[subset]
    if not isinstance(init, str):
        if callable(init):
            init = init(sample.export_centres(rows), k, random_state=random)
        centres = sample.import_centres(init, k)
        return lambda: centres
    if init == "random":
        shares = np.ones(len(rows)) if weights is None else weights
        size = min(k, int(np.count_nonzero(shares)))
        chosen = random.choice(len(rows), size, replace=False, p=shares / shares.sum())
        return lambda: rows[np.resize(chosen, k)]
    uniforms = _draw_uniforms(random, k, None)
    codes = sample.seeding_codes(k) if rows is sample.rows else None
    return lambda: rows[_spread_rows(rows, weights, *uniforms, codes, sample.n_jobs)]


def pick_rows(count: int, cumulative_weights: Floats | None, uniforms: Any) -> Any:
    """The rows that `RandomState.choice` takes for these uniform numbers."""
    if cumulative_weights is None:
        return np.intp(uniforms * count)
    return cumulative_weights.searchsorted(uniforms * cumulative_weights[-1], side="right")


def _draw_uniforms(random: Random, k: int, trials: int | None) -> tuple[float, Floats]:
    return random.random(), random.random((k - 1, trials or 2 + int(math.log(k))))


def _spread_rows(
    rows: Floats,
    weights: Floats | None,
    first: float,
    uniforms: Floats,
    codes: Codes | None,
    n_jobs: int | None,
) -> Indices:
    draws, trials = uniforms.shape
    chosen = np.empty(draws + 1, np.intp)
    chosen[0] = pick_rows(len(rows), None if weights is None else weights.cumsum(), first)
    state = seeding.Seeding(rows, weights, chosen, trials, codes)
    cost = 3 + rows[0].nbytes * (trials + 6) / 400
    for _ in steps(range(len(chosen))):
        run_chunks(state.try_candidates, len(rows), cost, n_jobs, multiple=512)
        state.advance(uniforms)
    return chosen
