"""k-means with restarts."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np

from fastml._core.parameters import (
    Random,
    Seed,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_random_state,
)
from fastml._core.threads import SHORTEST_CHUNK, run, thread_count
from fastml._core.types import Array, Data, Floats
from fastml._core.warn import warn
from fastml.cluster._base import CentresModel
from fastml.cluster._lloyd import Lloyd, Run
from fastml.cluster._sample import Sample, Units
from fastml.cluster._seeding import Init, count_restarts, plan_start
from fastml.exceptions import ConvergenceWarning


class KMeans(CentresModel):
    """Splits rows into k clusters, so that they are close to their cluster's mean.

    The result is exactly that of Lloyd's algorithm. No cluster is empty if X has k distinct rows of
    positive weight, and `labels_` equals `predict(X)`. X is never changed, and is not kept.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", array of shape (n_clusters, d) or callable
        The first centres. A callable is called as `init(X, n_clusters, random_state=...)`.
    n_init : int or "auto"
        How many times to start; the lowest inertia wins. "auto" is 10 for "random" and a callable,
        and otherwise 1.
    max_iter : int
        The most steps in one run.
    tol : float
        A run ends when the centres' squared moves add up to at most `tol` times the features' mean
        variance, unless that step still cut the inertia by more than 0.1% (or `10 * tol`, if that
        is larger). With 0 it ends when no centre moves.
    verbose : int
        If not 0, print the inertia at each step.
    random_state : int, RandomState, Generator or None
        An integer or a RandomState picks the first centres that it picks in scikit-learn.
    copy_x, algorithm
        Accepted as in scikit-learn. They cannot change the result, so they have no effect.
    metric : "euclidean" or "cosine"
        With "cosine", only directions count: the centres are unit vectors, and the inertia is the
        sum of cosine distances.
    n_jobs : int, optional
        The most threads to use.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, d)
    labels_ : array of shape (n,)
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    restart_inertias_ : array of shape (n_init,)
        The inertia of each run. A wide spread means that more restarts may help.
    n_iter_ : int
        The steps of the best run.

    Examples
    --------
    >>> X = [[0, 0], [0, 2], [1, 1], [9, 0], [9, 2], [12, 1]]
    >>> model = KMeans(2, random_state=0).fit(X)
    >>> model.cluster_centers_.round(2)
    array([[10.  ,  1.  ],
           [ 0.33,  1.  ]])
    >>> model.predict([[8, 8]])
    array([0], dtype=int32)
    """

    restart_inertias_: Floats

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Cluster the rows of X. A row of weight 0 gets a label and has no other effect."""
        check_flag("copy_x", self.copy_x)
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        k, max_iter, tol, spherical, restarts, random = check_settings(self, "k-means++")
        threads = thread_count(self.n_jobs)
        sample = Sample(X, sample_weight, spherical, self.n_jobs)
        sample.require_rows(k)

        lloyd = Lloyd(sample, k, max_iter, tol, bool(self.verbose))
        starts = (plan_start(sample, self.init, k, random) for _ in range(restarts))
        runs: Iterable[Run] = map(lloyd.run, starts)
        # Side by side where one step is too short to share well, but long enough to free the GIL.
        step_cost = len(sample.rows) * lloyd.row_cost
        middling = SHORTEST_CHUNK / 2 < step_cost < 8 * SHORTEST_CHUNK * min(restarts, threads)
        if middling and restarts > 1 and not (self.verbose or sample.is_crowded(k, 10)):
            runs = _side_by_side(lloyd, starts, threads)
        return self._set_fitted(X, sample.width, **best_of(runs, same_clusters, sample))


def check_settings(model: Any, default_init: str) -> tuple[int, int, float, bool, int, Random]:
    """k, max_iter, tol, whether the metric is the cosine, the restarts and their source of luck."""
    return (
        check_integer("n_clusters", model.n_clusters, minimum=1),
        check_integer("max_iter", model.max_iter, minimum=1),
        check_number("tol", model.tol, 0),
        check_choice("metric", model.metric, ("euclidean", "cosine")) == "cosine",
        count_restarts(model.init, model.n_init, usual=10, spread=default_init),
        check_random_state(model.random_state),
    )


def _side_by_side(
    lloyd: Lloyd, starts: Iterator[Callable[[], Floats]], threads: int
) -> Iterator[Run]:
    """The runs, in order. They go in waves, since each holds a label for every row."""
    while wave := list(islice(starts, max(12, threads))):
        yield from run(lloyd.run, wave, threads)


def best_of(
    runs: Iterable[Run], same: Callable[[Array, Array], bool], units: Units
) -> dict[str, Any]:
    """The fitted attributes of the first run of least inertia. Finding it again is a draw."""
    runs = iter(runs)
    best = next(runs)
    inertias = [best.inertia]
    for other in runs:
        lower = (other.inertia, other.squares) < (best.inertia, best.squares)
        if lower and not same(other.labels, best.labels):
            best = other
        inertias.append(max(other.inertia, best.inertia))
        del other  # or its centres would outlive the next run
    if best.empty:
        k = len(best.centres)
        warn(
            ConvergenceWarning(
                f"X has only {k - best.empty} distinct rows of positive weight, so "
                f"{best.empty} of the n_clusters={k} are empty. Ask for fewer clusters."
            )
        )
    return {
        "cluster_centers_": units.export_centres(best.centres),
        "labels_": best.labels,
        "inertia_": best.inertia,
        "restart_inertias_": np.array(inertias),
        "n_iter_": best.steps,
        "_spherical": units.spherical,
    }


def same_clusters(labels: Array, others: Array) -> bool:
    """Whether renaming the labels gives the others."""
    renamed = np.empty(labels.max() + 1, others.dtype)
    renamed[labels] = others
    return bool((renamed[labels] == others).all())
