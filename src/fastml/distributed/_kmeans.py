"""k-means for rows on Dask."""

from functools import partial
from operator import add
from typing import Any, Self

import dask.array as da
import numpy as np

from fastml._core.parameters import Seed
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_rows
from fastml.cluster._base import CentresModel, inertia_about, nearest_labels
from fastml.cluster._descent import Descent
from fastml.cluster._kmeans import best_of, check_settings, same_clusters
from fastml.cluster._lloyd import Run
from fastml.cluster._seeding import Init
from fastml.distributed._base import each_chunk, new_chunks, require_array_output
from fastml.distributed._chunks import Chunks
from fastml.distributed._layout import Lazy, chunk_values, is_lazy, require_lazy
from fastml.distributed._lloyd import ChunkedState
from fastml.distributed._sample import ChunkedSample
from fastml.distributed._seeding import first_centres
from fastml.distributed._tasks import Chunk


class KMeans(CentresModel):
    """Splits the rows of a Dask array or frame into k clusters, by Lloyd's algorithm exactly.

    From the same first centres, it takes the steps of `fastml.cluster.KMeans`. Each step is a pass
    over X, so persist X if the cluster can hold it. `predict` and `transform` give a lazy Dask
    array for a Dask collection, and a numpy array for other data.

    Parameters
    ----------
    init : "k-means||", "random", array of shape (n_clusters, d) or callable
        The first centres. A callable is called as `init(X, n_clusters, random_state=...)`, with X
        as a Dask array.
    n_init : int or "auto"
        How many times to start; the lowest inertia wins. "auto" is 10 for "random" and a callable,
        and otherwise 1.
    random_state : int, RandomState, Generator or None
        A seed draws the same rows however X is chunked.
    n_clusters, max_iter, tol, verbose, metric
        As for `fastml.cluster.KMeans`.

    Attributes
    ----------
    labels_ : lazy Dask array of shape (n,)
        It refers to X, so a pickle leaves it out.
    cluster_centers_, inertia_, restart_inertias_, n_iter_
        As for `fastml.cluster.KMeans`.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array([[0, 0], [0, 2], [9, 0], [9, 2]], chunks=(3, 2))
    >>> model = KMeans(2, init=[[0, 0], [9, 0]]).fit(X)
    >>> model.cluster_centers_
    array([[0., 1.],
           [9., 1.]])
    >>> model.labels_.compute()
    array([0, 0, 1, 1], dtype=int32)
    """

    restart_inertias_: Floats
    n_jobs = None

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means||",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Seed = None,
        metric: str = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.metric = metric

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Cluster the rows of X. A row of weight 0 gets a label and has no other effect."""
        k, max_iter, tol, spherical, restarts, random = check_settings(self, "k-means||")
        require_lazy(X, "cluster")
        sample = ChunkedSample(Chunks(X, "X", sample_weight), spherical)
        sample.require_rows(k)

        descent = Descent(sample, max_iter, tol, bool(self.verbose))
        starts = (first_centres(sample, self.init, k, random) for _ in range(restarts))
        runs = (_run(sample, descent, start) for start in starts)
        fitted = best_of(runs, partial(_same_clusters, k), sample)
        return self._set_fitted(X, sample.width, **fitted)

    def predict(self, X: Data) -> Any:
        """The nearest centre of each row; of several equally near, the first."""
        if not is_lazy(X):
            return super().predict(X)
        return each_chunk(self, CentresModel.predict, new_chunks(self, X))

    def transform(self, X: Data) -> Any:
        """The distance from each row to each centre, of shape (n, n_clusters)."""
        if not is_lazy(X):
            return super().transform(X)
        require_array_output(self)
        chunks = new_chunks(self, X).no_taller(chunk_values() // len(self.cluster_centers_))
        return each_chunk(self, CentresModel.transform, chunks)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Minus the inertia of X about the centres, so that higher is better."""
        if not is_lazy(X):
            return super().score(X, y, sample_weight)
        return -_inertia(new_chunks(self, X, sample_weight), self.cluster_centers_, self._spherical)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "labels_"}


def _run(sample: ChunkedSample, descent: Descent, start: Floats) -> Run:
    state = ChunkedState(sample, start)
    steps = descent.run(state)
    centres, inertia = sample.export_centres(state.centres), sample.export_inertia(state.inertia)
    if sample.unit != 1:  # a change of unit can round the centres, and lose small squares
        inertia = _inertia(sample.chunks, centres, sample.spherical)
    labels = sample.chunks.map(partial(_labels, centres, sample.spherical), np.int32)
    return Run(state.centres, labels, inertia, state.inertia, steps, state.empty)


def _same_clusters(k: int, labels: Lazy, others: Lazy) -> bool:
    pairs = da.unique(labels.astype(np.int64) * k + others).compute()
    return same_clusters(*np.divmod(pairs, k))


def _labels(centres: Floats, spherical: bool, chunk: Chunk) -> Array:
    return nearest_labels(check_rows(chunk), centres, spherical, None)


def _inertia(chunks: Chunks, centres: Floats, spherical: bool) -> float:
    return float(chunks.reduce(partial(_chunk_inertia, centres, spherical), add))


def _chunk_inertia(centres: Floats, spherical: bool, chunk: Chunk) -> float:
    return inertia_about(check_rows(chunk), chunk.weights, centres, spherical, None)
