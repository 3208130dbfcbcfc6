"""The neighbour model for rows on Dask."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np

from fastml._core.base import Estimator
from fastml._core.methods import ALGORITHMS
from fastml._core.metric import (
    AnyMetric,
    MetricLike,
    Precomputed,
    check_distance_shape,
    resolve_metric,
)
from fastml._core.parameters import check_choice, check_integer
from fastml._core.types import Data
from fastml.distributed._base import new_chunks
from fastml.distributed._chunks import Chunks
from fastml.distributed._layout import Lazy, chunk_values, is_lazy, require_lazy
from fastml.distributed._metric import prepare, prepared
from fastml.distributed._search import MERGED_VALUES, nearest, without_self
from fastml.distributed._tasks import Chunk
from fastml.neighbors._base import check_neighbour_count, chosen_metric, effective_metric


class NearestNeighbors(Estimator):
    """Finds the rows of a Dask array or frame that are nearest to a query, exactly.

    The results are those of `fastml.neighbors.NearestNeighbors`, ties included, however the rows
    are chunked. The model keeps X as a Dask collection, and each search reads all of it.

    Parameters
    ----------
    n_neighbors, algorithm, metric, p, metric_params
        As for `fastml.neighbors.NearestNeighbors`. `algorithm` is the method within a chunk.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array([[0, 0], [3, 4], [0, 1]], chunks=1)
    >>> NearestNeighbors(n_neighbors=2).fit(X).kneighbors([[3, 1]])
    (array([[3., 3.]]), array([[1, 2]]))
    """

    n_samples_fit_: int
    effective_metric_: MetricLike
    effective_metric_params_: dict[str, Any]
    _chunks: Chunks
    _fit_algorithm: str
    _metrics: dict[np.dtype[Any], AnyMetric]  # by the type that a search works in

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        algorithm: str = "auto",
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.metric = metric
        self.p = p
        self.metric_params = metric_params

    def fit(self, X: Data, y: Data = None) -> Self:
        """Check the rows of X, a Dask array or frame, and take the metric's defaults from them."""
        check_integer("n_neighbors", self.n_neighbors, minimum=1)
        algorithm = check_choice("algorithm", self.algorithm, ALGORITHMS)
        name, params = chosen_metric(self.metric, self.p, self.metric_params)
        require_lazy(X, "neighbors")
        chunks = Chunks(X)
        metric = resolve_metric(name, params, [chunks])
        if isinstance(metric, Precomputed):
            check_distance_shape(chunks.shape, "X", len(chunks))
        chunks.reduce(partial(_is_valid, metric), min)
        name, params = effective_metric(name, params)
        return self._set_fitted(
            X,
            chunks.shape[1],
            n_samples_fit_=len(chunks),
            effective_metric_=name,
            effective_metric_params_=params,
            _chunks=chunks,
            _fit_algorithm=algorithm,
            _metrics={chunks.dtype: metric},
        )

    def kneighbors(
        self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The nearest fitted rows of each row of X: nearest first, and of equals the lowest index.

        Without X, the fitted rows are the queries, and each leaves itself out.

        Returns
        -------
        distances : array of shape (m, n_neighbors), unless `return_distance` is false
        indices : array of shape (m, n_neighbors)
            Both are numpy arrays for queries in memory, and otherwise lazy Dask arrays. Compute
            those together, or each does the whole search.
        """
        self._require_fit()
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        k = check_neighbour_count(k, self.n_samples_fit_, X is None, None)
        queries = self._chunks if X is None else new_chunks(self, X)
        dtype = np.promote_types(queries.dtype, self._chunks.dtype)
        found = self._search(queries.astype(dtype), k + (X is None))
        if X is None:
            found = without_self(found)
        elif not is_lazy(X):
            found = found.compute()
        indices = found["index"].copy()
        return (found["distance"].astype(dtype), indices) if return_distance else indices

    def _search(self, queries: Chunks, k: int) -> Lazy:
        fitted = self._chunks.astype(queries.dtype)
        if fitted.dtype not in self._metrics:
            name, params = self.effective_metric_, self.effective_metric_params_
            self._metrics[fitted.dtype] = resolve_metric(name, params, [fitted])
        metric = self._metrics[fitted.dtype]
        if isinstance(metric, Precomputed):  # the queries hold all but the number of the rows
            rows = da.zeros((len(fitted), 1), dtype=fitted.dtype, chunks=-1)
        else:
            rows = prepared(fitted, metric)
        blocks = queries.no_taller(chunk_values() // (k * MERGED_VALUES))
        return nearest(prepared(blocks, metric), rows, metric, self._fit_algorithm, k)


def _is_valid(metric: AnyMetric, chunk: Chunk) -> bool:
    """True, unless the chunk raises an error."""
    prepare(metric, "X", chunk)
    return True
