"""Distances between rows, under the names of `sklearn.metrics.pairwise`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fastml._core.index import Index
from fastml._core.matrices import Pairs, small_matrix
from fastml._core.metric import Metric, MetricLike, Precomputed
from fastml._core.parameters import check_integer, check_keywords, check_number, is_several
from fastml._core.types import Data, Floats, Indices

__all__ = [
    "cosine_distances",
    "euclidean_distances",
    "haversine_distances",
    "manhattan_distances",
    "paired_distances",
    "pairwise_distances",
    "pairwise_distances_argmin",
    "pairwise_distances_argmin_min",
    "pairwise_distances_chunked",
]


def pairwise_distances(
    X: Data,
    Y: Data = None,
    metric: MetricLike = "euclidean",
    *,
    n_jobs: int | None = None,
    **kwds: Any,
) -> Floats:
    """The distance from each row of X to each row of Y.

    Parameters
    ----------
    X : array of shape (n, d)
    Y : array of shape (m, d), optional
        Defaults to X. A named metric is then exactly symmetric, and takes half the arithmetic.
    metric : str or callable
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine" or "correlation", each with
        optional column weights `w`; "minkowski" with `p` and `w`; "seuclidean" with variances `V`;
        "mahalanobis" with a positive semi-definite `VI`; "haversine" for (latitude, longitude) in
        radians; "precomputed" if X holds the distances; or a function of two rows.
    n_jobs : int, optional
        The most threads to use. The default is `fastml.get_num_threads()`.
    **kwds
        The metric's parameters.

    Returns
    -------
    array of shape (n, m): float32 if both inputs are, and otherwise float64.

    Examples
    --------
    >>> pairwise_distances([[0, 0]], [[0, 3], [2, 2]]).round(2)
    array([[3.  , 2.83]])
    >>> pairwise_distances([[0, 0]], [[0, 3], [2, 2]], metric="minkowski", p=1)
    array([[3., 4.]])
    """
    small = small_matrix(X, X if Y is None else Y, metric, kwds) if n_jobs is None else None
    return Pairs(X, Y, metric, kwds, n_jobs).matrix() if small is None else small


def euclidean_distances(
    X: Data,
    Y: Data = None,
    *,
    Y_norm_squared: Data = None,
    squared: bool = False,
    X_norm_squared: Data = None,
) -> Floats:
    """`pairwise_distances` for p = 2.

    Parameters
    ----------
    X, Y : arrays of shape (n, d) and (m, d)
        Y defaults to X.
    squared : bool
        Whether to give the squares of the distances.
    X_norm_squared, Y_norm_squared
        Accepted as in scikit-learn. Distances come from differences, so these have no effect.
    """
    return pairwise_distances(X, Y, squared=squared)


def manhattan_distances(X: Data, Y: Data = None) -> Floats:
    """`pairwise_distances` for p = 1."""
    return pairwise_distances(X, Y, "manhattan")


def cosine_distances(X: Data, Y: Data = None) -> Floats:
    """One minus the cosine between rows. A row of zeros is at 1 from any row that is not."""
    return pairwise_distances(X, Y, "cosine")


def haversine_distances(X: Data, Y: Data = None) -> Floats:
    """The angles between points on a sphere, given as (latitude, longitude) in radians."""
    return pairwise_distances(X, Y, "haversine")


def paired_distances(X: Data, Y: Data, *, metric: MetricLike = "euclidean", **kwds: Any) -> Floats:
    """The distance from each row of X to the same row of Y.

    `metric` and `kwds` are as for `pairwise_distances`.

    Examples
    --------
    >>> paired_distances([[0, 0], [1, 1]], [[3, 4], [1, 1]])
    array([5., 0.])
    """
    return Pairs(X, _required(Y), metric, kwds).paired()


def pairwise_distances_argmin_min(
    X: Data,
    Y: Data,
    *,
    axis: int = 1,
    metric: MetricLike = "euclidean",
    metric_kwargs: Mapping[str, Any] | None = None,
) -> tuple[Indices, Floats]:
    """For each row of X, the nearest row of Y (the first, of equals) and its distance.

    No matrix is formed.

    Parameters
    ----------
    X, Y : arrays of shape (n, d) and (m, d)
    axis : 1 or 0
        With 0, X and Y change places.
    metric : str or callable
        As for `pairwise_distances`.
    metric_kwargs : dict, optional
        The metric's parameters.

    Returns
    -------
    indices : array of shape (n,)
    distances : array of shape (n,)

    Examples
    --------
    >>> pairwise_distances_argmin_min([[0], [9]], [[7], [1], [-1]])
    (array([1, 0]), array([1., 2.]))
    """
    if check_integer("axis", axis) not in (0, 1):
        raise ValueError(f"axis must be 0 or 1, not {axis}.")
    pairs = Pairs(X, _required(Y), metric, check_keywords("metric_kwargs", metric_kwargs))
    pairs.check_finite()
    if isinstance(pairs.metric, Precomputed):
        return pairs.X.argmin(axis), pairs.X.min(axis)
    queries, rows = (pairs.X, pairs.Y) if axis else (pairs.Y, pairs.X)
    plain = (
        pairs.metric._replace(transform=None) if isinstance(pairs.metric, Metric) else pairs.metric
    )
    distances, nearest = Index(rows, plain).nearest(queries, 1)
    return nearest.ravel(), distances.ravel().astype(pairs.dtype, copy=False)


def pairwise_distances_argmin(
    X: Data,
    Y: Data,
    *,
    axis: int = 1,
    metric: MetricLike = "euclidean",
    metric_kwargs: Mapping[str, Any] | None = None,
) -> Indices:
    """The first result of `pairwise_distances_argmin_min`, for the same arguments."""
    return pairwise_distances_argmin_min(
        X, Y, axis=axis, metric=metric, metric_kwargs=metric_kwargs
    )[0]


def pairwise_distances_chunked(
    X: Data,
    Y: Data = None,
    *,
    reduce_func: Callable[[Floats, int], Any] | None = None,
    metric: MetricLike = "euclidean",
    n_jobs: int | None = None,
    working_memory: float | None = None,
    **kwds: Any,
) -> Iterator[Any]:
    """The rows of `pairwise_distances(X, Y)`, a strip at a time.

    Parameters
    ----------
    X, Y, metric, n_jobs, **kwds
        As for `pairwise_distances`.
    reduce_func : callable, optional
        `reduce_func(strip, start)` is yielded in place of each strip. It returns None, or one or
        a tuple of sequences with an entry for each row of the strip.
    working_memory : float, default 1024
        The size of a strip in MiB. A strip has at least one row.

    Examples
    --------
    >>> def count_close(strip, start):
    ...     return (strip < 2).sum(axis=1)
    >>> list(pairwise_distances_chunked([[0], [1], [5]], reduce_func=count_close))
    [array([2, 2, 1])]
    """
    size = 1024 if working_memory is None else check_number("working_memory", working_memory, 0)
    if not (reduce_func is None or callable(reduce_func)):
        raise TypeError(f"reduce_func must be a function or None, not {reduce_func!r}.")
    pairs = Pairs(X, Y, metric, kwds, n_jobs)
    pairs.check_finite()  # now, and not after the caller has used some strips
    height = size * 2**20 / (pairs.shape[1] * pairs.dtype.itemsize)
    strips = pairs.strips(int(min(max(height, 1), pairs.shape[0])))
    return (_reduced(reduce_func, strip, start) for start, strip in strips)


def _required(Y: Data) -> Data:
    if Y is None:
        raise TypeError("Y must be an array of rows, not None.")
    return Y


def _reduced(reduce_func: Callable[[Floats, int], Any] | None, strip: Floats, start: int) -> Any:
    if reduce_func is None:
        return strip
    result = reduce_func(strip, start)
    for part in () if result is None else result if isinstance(result, tuple) else (result,):
        if isinstance(part, tuple) or not is_several(part):
            raise TypeError(f"reduce_func returned {result!r}, and not one or more sequences.")
        length = part.shape[0] if hasattr(part, "shape") else len(part)
        if length != len(strip):
            raise ValueError(f"reduce_func returned {length} entries for {len(strip)} rows.")
    return result
