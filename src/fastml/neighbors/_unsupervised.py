"""Search on its own, and the graphs that it gives."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from fastml._core.base import Transformer
from fastml._core.frames import global_container
from fastml._core.index import Neighbourhoods
from fastml._core.metric import MetricLike
from fastml._core.parameters import check_flag, check_integer, check_number, is_word
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import as_floats, check_rows
from fastml.neighbors._base import NeighborsModel, check_mode


class NearestNeighbors(NeighborsModel):
    """Finds the fitted rows that are nearest to a query, exactly.

    `fit` copies X unless it is read-only. Every algorithm gives the same results, to the last bit.

    Parameters
    ----------
    n_neighbors : int
        The default for `kneighbors`.
    radius : float
        The default for `radius_neighbors`.
    algorithm : str
        "auto" chooses from the data. "kd_tree" and "ball_tree" use the tree (for p >= 1), "screen"
        screens in bytes (for metrics of order 2), "scan" measures every row, and "brute" chooses
        between the last two.
    leaf_size : int
        Accepted as in scikit-learn. It cannot change the result, so it has no effect.
    metric : str or callable
        As for `fastml.metrics.pairwise_distances`. With "precomputed", `fit` takes the square
        matrix of distances, and a query is its distances to the fitted rows.
    p : float
        The order of "minkowski".
    metric_params : dict, optional
        The metric's other parameters.
    n_jobs : int, optional
        The most threads to use. The default is `fastml.get_num_threads()`.

    Attributes
    ----------
    n_samples_fit_ : int
        The number of fitted rows.
    effective_metric_, effective_metric_params_
        The metric in use and its parameters: "minkowski" with p = 2 becomes "euclidean", say.

    Examples
    --------
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [0, 1]])
    >>> model.kneighbors([[3, 1]])
    (array([[3., 3.]]), array([[1, 2]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data = None) -> Self:
        """Index the rows of X."""
        if self.radius is not None:
            check_number("radius", self.radius, 0, infinite=True)
        return self._fit_rows(X, check_rows(X), self.n_neighbors)

    def radius_neighbors(
        self,
        X: Data = None,
        radius: Data = None,
        return_distance: bool = True,
        sort_results: bool = False,
        *,
        where: Data = None,
    ) -> Any:
        """The fitted rows whose distance from each row of X is at most the radius.

        `radius` is one number or one for each query, and defaults to the model's. X and `where` are
        as for `kneighbors`, and so is the order of the results, whatever `sort_results` is.

        Returns
        -------
        distances : object array of m arrays, unless `return_distance` is false
        indices : object array of m arrays

        Examples
        --------
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> model.radius_neighbors([[2], [9]], [2, 4], return_distance=False).tolist()
        [array([1, 0]), array([2])]
        """
        found = self._within(X, radius, where)
        parts = list(map(slice, found.starts.tolist(), (found.starts + found.counts).tolist()))

        def ragged(values: Array) -> Array:
            return np.fromiter(map(values.__getitem__, parts), object, len(parts))

        indices = ragged(found.neighbours)
        return (ragged(found.distances), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Data = None,
        radius: Data = None,
        mode: str = "connectivity",
        sort_results: bool = False,
        *,
        where: Data = None,
    ) -> Any:
        """`radius_neighbors` as a SciPy CSR matrix of shape (m, n_samples_fit_).

        `mode` is as for `kneighbors_graph`. The other parameters are those of `radius_neighbors`.
        """
        check_mode(mode)
        found = self._within(X, radius, where)
        starts = np.append(0, found.counts.cumsum())
        order: Any = slice(None)
        if (offsets := found.starts - starts[:-1]).any():
            order = offsets.repeat(found.counts) + np.arange(starts[-1])
        return self._graph(mode, found.distances[order], found.neighbours[order], starts)

    def _within(self, X: Data, radius: Data, where: Data) -> Neighbourhoods:
        index, queries, allowed = self._search_for(X, where)
        count = self.n_samples_fit_ if queries is None else len(queries)
        radii: Floats = as_floats(self.radius if radius is None else radius, "radius")
        if radii.shape not in ((), (count,)):
            raise ValueError(
                f"radius must be one number or one for each of the {count} queries, "
                f"but has shape {radii.shape}."
            )
        if not radii.min() >= 0:
            raise ValueError(f"radius must be at least 0, not {radii.min()}.")
        return index.within(queries, np.broadcast_to(radii, count), allowed, self.n_jobs)


class KNeighborsTransformer(NeighborsModel, Transformer):
    """Turns rows into the graph of their nearest fitted rows, for TSNE, Isomap and their like.

    Parameters
    ----------
    mode : "distance" or "connectivity"
        Whether the graph holds distances or ones. A graph of distances has one more neighbour,
        since each fitted row is its own nearest.
    n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    n_samples_fit_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data = None) -> Self:
        """Index the rows of X."""
        check_mode(self.mode)
        return self._fit_rows(X, check_rows(X), self.n_neighbors)

    def transform(self, X: Data) -> Any:
        """A SciPy CSR matrix of shape (len(X), n_samples_fit_)."""
        k = check_integer("n_neighbors", self.n_neighbors, minimum=1) + (self.mode == "distance")
        return self._output(self.kneighbors_graph(self._check_new_rows(X), k, self.mode), X)

    def _output(self, result: Any, X: Data) -> Any:
        if (container := self._container or global_container()) != "default":
            raise ValueError(
                f"{container.capitalize()} output does not support sparse data. "
                "To get the graph, call set_output(transform='default') on this step."
            )
        return result

    def _output_names(self, names: list[str]) -> list[str]:
        return self._numbered_names(self.n_samples_fit_)


def kneighbors_graph(
    X: Data,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    include_self: bool | str = False,
    **params: Any,
) -> Any:
    """The graph from each row of X to its nearest rows, as a SciPy CSR matrix of shape (n, n).

    Parameters
    ----------
    X : array of shape (n, d)
    n_neighbors : int
        The entries in each row of the graph.
    mode : "connectivity" or "distance"
        Whether the entries are ones or distances.
    include_self : bool or "auto"
        Whether a row may be its own neighbour. "auto" means only for "connectivity".
    **params
        Those of `NearestNeighbors`, such as `metric`, `p`, `metric_params` and `n_jobs`.
    """
    model = NearestNeighbors(n_neighbors=n_neighbors, **params).fit(X)
    return model.kneighbors_graph(_queries(X, mode, include_self), mode=mode)


def radius_neighbors_graph(
    X: Data,
    radius: float,
    *,
    mode: str = "connectivity",
    include_self: bool | str = False,
    **params: Any,
) -> Any:
    """The graph from each row of X to the rows near it, as a SciPy CSR matrix of shape (n, n).

    Parameters
    ----------
    X : array of shape (n, d)
    radius : float, or array of shape (n,)
        The greatest distance of a neighbour.
    mode, include_self, **params
        As for `kneighbors_graph`.
    """
    model = NearestNeighbors(**params).fit(X)
    return model.radius_neighbors_graph(_queries(X, mode, include_self), radius, mode)


def _queries(X: Data, mode: str, include_self: bool | str) -> Data:
    if is_word(include_self, "auto"):
        include_self = mode == "connectivity"
    return X if check_flag("include_self", include_self) else None
