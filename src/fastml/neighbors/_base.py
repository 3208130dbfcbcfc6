"""What all neighbour models share: fitting an index, and searching it."""

import copy
import math
from collections.abc import Mapping
from typing import Any, Literal, Self, overload

import numpy as np

from fastml._core.base import Estimator, changed_error
from fastml._core.index import Index
from fastml._core.lazy import Turns
from fastml._core.methods import ALGORITHMS
from fastml._core.metric import (
    MetricLike,
    check_distances,
    check_metric,
    is_precomputed,
    resolve_metric,
)
from fastml._core.parameters import check_choice, check_integer, check_keywords
from fastml._core.threads import thread_count
from fastml._core.types import Array, Data, Floats, Indices
from fastml._core.validation import as_array, check_rows, private_copy

_ORDER_NAMES = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_REBUILDING = Turns()  # or each of a server's threads would build its own index


class NeighborsModel(Estimator):
    """Keeps a copy of the fitted rows. Its indexes depend on the CPU, so a pickle omits them."""

    n_neighbors: Any
    algorithm: str
    leaf_size: int
    metric: MetricLike
    p: float | None
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None

    n_samples_fit_: int
    effective_metric_: MetricLike
    effective_metric_params_: dict[str, Any]
    _fit_X: Floats
    _fit_algorithm: str
    _indexes: dict[np.dtype[Any], Index]

    @overload
    def kneighbors(
        self,
        X: Data = ...,
        n_neighbors: int | None = ...,
        return_distance: Literal[True] = ...,
        *,
        where: Data = ...,
    ) -> tuple[Floats, Indices]: ...

    @overload
    def kneighbors(
        self,
        X: Data = ...,
        n_neighbors: int | None = ...,
        return_distance: bool = ...,
        *,
        where: Data = ...,
    ) -> Any: ...

    def kneighbors(
        self,
        X: Data = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        where: Data = None,
    ) -> Any:
        """The nearest fitted rows of each row of X: nearest first, and of equals the lowest index.

        Parameters
        ----------
        X : array of shape (m, d), optional
            Without it, the fitted rows are the queries, and each leaves itself out.
        n_neighbors : int, optional
            Defaults to the model's.
        where : boolean array of shape (n_samples_fit_,), optional
            Only the fitted rows that it marks are found.

        Returns
        -------
        distances : array of shape (m, n_neighbors), unless `return_distance` is false
        indices : array of shape (m, n_neighbors)
        """
        self._require_fit()
        k = self._usual_k() if n_neighbors is None else n_neighbors
        plain = type(X) is np.ndarray and type(k) is int and where is None
        index = self._indexes.get(X.dtype) if plain else None
        if not (found := index and index.repeat(X, k)):
            index, queries, allowed = self._search_for(X, where)
            k = check_neighbour_count(k, self.n_samples_fit_, X is None, allowed)
            found = index.nearest(queries, k, allowed, self.n_jobs)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self,
        X: Data = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
        *,
        where: Data = None,
    ) -> Any:
        """`kneighbors` as a SciPy CSR matrix of shape (m, n_samples_fit_).

        Its entries are ones if `mode` is "connectivity", and distances if it is "distance". The
        other parameters are those of `kneighbors`.
        """
        check_mode(mode)
        distances, indices = self.kneighbors(X, n_neighbors, where=where)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(mode, distances.ravel(), indices.ravel(), starts)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_indexes": {}} if "_indexes" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed(self.metric)
        return tags

    def _usual_k(self) -> Any:
        return self.n_neighbors

    def _fit_rows(self, X: Data, rows: Floats, k: int | None, **fitted: Any) -> Self:
        """Check the usual k, index `rows`, which `check_rows` made from X, and end the fit."""
        if k is not None:
            check_integer("n_neighbors", k, minimum=1)
        algorithm = check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_integer("leaf_size", self.leaf_size, minimum=1)
        thread_count(self.n_jobs)
        name, params = chosen_metric(self.metric, self.p, self.metric_params)
        if name == "precomputed":
            check_distances(rows, "X", len(rows))
        rows = private_copy(rows, X)
        index = Index(rows, resolve_metric(name, params, [rows]), algorithm, self.n_jobs)
        name, params = effective_metric(name, params)
        return self._set_fitted(
            X,
            rows.shape[1],
            n_samples_fit_=len(rows),
            effective_metric_=name,
            effective_metric_params_=params,
            _fit_X=rows,
            _fit_algorithm=algorithm,
            _indexes={rows.dtype: index},
            **fitted,
        )

    def _search_for(self, X: Data, where: Data) -> tuple[Index, Floats | None, Array | None]:
        """The index that suits X, the checked queries, and the checked mask."""
        if X is None:
            self._require_fit()
            queries, dtype = None, self._fit_X.dtype
        else:
            queries = self._check_new_rows(X)
            dtype = queries.dtype
        if self._fit_X.shape != (self.n_samples_fit_, self.n_features_in_):  # kernels trust them
            raise changed_error("n_samples_fit_ or n_features_in_")
        if (index := self._indexes.get(dtype)) is None:
            with _REBUILDING.take():
                index = self._indexes[dtype] = self._index_for(dtype)
        if queries is not None and index.dtype is not dtype:
            queries = queries.astype(index.dtype, copy=False)
        return index, queries, None if where is None else self._check_where(where)

    def _index_for(self, dtype: np.dtype[Any]) -> Index:
        """After unpickling, or so that float64 queries among float32 rows are not rounded."""
        dtype = np.promote_types(dtype, self._fit_X.dtype)
        if dtype not in self._indexes:
            rows = check_rows(self._fit_X).astype(dtype, copy=False)
            metric = resolve_metric(self.effective_metric_, self.effective_metric_params_, [rows])
            self._indexes[dtype] = Index(rows, metric, self._fit_algorithm, self.n_jobs)
        return self._indexes[dtype]

    def _check_where(self, where: Data) -> Array:
        mask = as_array(where, "where")
        if mask.dtype != bool or mask.shape != (self.n_samples_fit_,):
            raise ValueError(
                f"where must hold True or False for each of the {self.n_samples_fit_} fitted rows, "
                f"but is {mask.dtype} of shape {mask.shape}."
            )
        return np.ascontiguousarray(mask)

    def _graph(self, mode: str, distances: Floats, indices: Indices, starts: Indices) -> Any:
        from scipy.sparse import csr_matrix

        values = distances if mode == "distance" else np.ones_like(distances)
        return csr_matrix((values, indices, starts), shape=(len(starts) - 1, self.n_samples_fit_))


def chosen_metric(
    metric: MetricLike, p: float | None, metric_params: Mapping[str, Any] | None
) -> tuple[MetricLike, dict[str, Any]]:
    """A model's metric, with a copy of all its parameters."""
    check_metric(metric)
    name = metric.lower() if isinstance(metric, str) else metric
    params = copy.deepcopy(dict(check_keywords("metric_params", metric_params)))
    if name in ("minkowski", "p"):
        params.setdefault("p", p)
    return name, params


def effective_metric(name: MetricLike, params: dict[str, Any]) -> tuple[MetricLike, dict[str, Any]]:
    """A valid metric under its simplest name."""
    if name in ("minkowski", "p") and params["p"] in _ORDER_NAMES and params.get("w") is None:
        return _ORDER_NAMES[params["p"]], {}
    return name, params


def check_neighbour_count(k: Any, fitted: int, leave_out: bool, allowed: Array | None) -> int:
    count = check_integer("n_neighbors", k, minimum=1)
    rows = fitted if allowed is None else np.count_nonzero(allowed)
    if count > rows - leave_out:
        raise ValueError(
            f"Expected n_neighbors {'<' if leave_out else '<='} n_samples_fit, but "
            f"n_neighbors = {count} and n_samples_fit = {rows}"
            f"{'' if allowed is None else ', counting the rows in where'}. Ask for fewer."
        )
    return count


def check_mode(mode: str) -> str:
    return check_choice("mode", mode, ("connectivity", "distance"))
