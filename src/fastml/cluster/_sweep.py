"""Choosing k by trying several."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastml._core.parameters import check_integers
from fastml._core.types import Data, Floats, Indices
from fastml._core.validation import check_rows
from fastml.cluster._kmeans import KMeans
from fastml.metrics._clustering import draw_rows, silhouette_score


class Sweep(NamedTuple):
    """The results of `sweep_k`, each with an entry for every k.

    Attributes
    ----------
    ks : array
        The numbers of clusters, in the order given.
    models : list of fitted `KMeans`
    dissimilarity : array
        Each model's inertia, which always favours more clusters.
    silhouette : array
        Each model's `silhouette_score`. It is NaN if the rows scored are all in one cluster, or
        each in its own.
    """

    ks: Indices
    models: list[KMeans]
    dissimilarity: Floats
    silhouette: Floats

    @property
    def best(self) -> KMeans:
        """The model with the highest silhouette."""
        if np.isnan(self.silhouette).all():
            raise ValueError("No k has a silhouette. Sweep over some k from 2 to n - 1.")
        return self.models[np.nanargmax(self.silhouette)]


def sweep_k(X: Data, ks: Iterable[int], *, sample_size: int | None = None, **params: Any) -> Sweep:
    """Fit `KMeans(k, **params)` for each k in `ks`, and score it.

    The silhouette takes time in the square of the rows. `sample_size` limits it to so many, the
    same for every k.

    Examples
    --------
    >>> sweep = sweep_k([[0], [1], [10], [11], [20], [21]], range(1, 5), random_state=0)
    >>> sweep.dissimilarity
    array([401.5, 101.5,   1.5,   1. ])
    >>> sweep.best.n_clusters
    3
    """
    counts, rows = check_integers("ks", ks, minimum=1), check_rows(X)
    scored = slice(None) if sample_size is None else draw_rows(len(rows), sample_size, 0)
    rows = rows[scored]
    models = [KMeans(k, **params).fit(X) for k in counts]

    def silhouette(model: KMeans) -> float:
        labels = model.labels_[scored]
        if not 1 < np.count_nonzero(np.bincount(labels)) < len(labels):
            return math.nan
        return silhouette_score(rows, labels, metric=model.metric, n_jobs=model.n_jobs)

    inertias = np.array([model.inertia_ for model in models])
    return Sweep(np.array(counts), models, inertias, np.array(list(map(silhouette, models))))
