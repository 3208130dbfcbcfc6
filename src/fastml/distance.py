"""Distances under the names and signatures of `scipy.spatial.distance`."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastml._core.machine import allocate
from fastml._core.matrices import Pairs, small_matrix
from fastml._core.metric import MetricLike
from fastml._core.parameters import check_choice
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import as_array, as_floats
from fastml._kernels import condensed

__all__ = ["cdist", "minkowski", "pdist", "squareform"]


def cdist(
    XA: Data,
    XB: Data,
    metric: MetricLike = "euclidean",
    *,
    out: Floats | None = None,
    **kwargs: Any,
) -> Floats:
    """The distance from each row of XA to each row of XB.

    Parameters
    ----------
    XA, XB : arrays of shape (n, d) and (m, d)
    metric : str or callable
        As for `fastml.metrics.pairwise_distances`, with its parameters in `kwargs`.
    out : C-ordered array of shape (n, m), optional
        Receives the result. A memory map may be larger than memory. With a float64 `out`,
        float32 rows are measured in float64.

    Returns
    -------
    array of shape (n, m): float32 if both inputs are, and otherwise float64.

    Examples
    --------
    >>> cdist([[0, 0]], [[0, 3], [2, 2]], "minkowski", p=1)
    array([[3., 4.]])
    """
    if XB is None:
        raise TypeError("XB must be an array of rows, not None. For XA against itself, use pdist.")
    if out is None and (small := small_matrix(XA, XB, metric, kwargs)) is not None:
        return small
    if XB is XA and str(metric).lower() in ("seuclidean", "mahalanobis") and not kwargs:
        XB = as_array(XB, "XB")[...]  # a view: SciPy's default V and VI count these rows twice
    dtype = getattr(out, "dtype", None)
    return Pairs(XA, XB, metric, kwargs, None, ("XA", "XB"), dtype).matrix(out)


def pdist(
    X: Data, metric: MetricLike = "euclidean", *, out: Floats | None = None, **kwargs: Any
) -> Floats:
    """The n (n - 1) / 2 distances between the rows of X: (0, 1), (0, 2), ..., (1, 2), ...

    The other parameters are as for `cdist`.

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    """
    return Pairs(X, None, metric, kwargs, dtype=getattr(out, "dtype", None)).condensed(out)


def minkowski(u: Data, v: Data, p: float = 2, w: Data = None) -> np.floating[Any]:
    """`sum(w * abs(u - v) ** p) ** (1 / p)` for two vectors, for any p > 0 up to infinity.

    Examples
    --------
    >>> print(minkowski([0, 0], [3e200, 4e200], p=1))
    7e+200
    """
    first, second = as_floats(u, "u"), as_floats(v, "v")
    if first.ndim != 1 or second.ndim != 1:
        raise ValueError(f"u and v must be 1-D, but have shapes {first.shape} and {second.shape}.")
    params = {"p": p} if w is None else {"p": p, "w": w}
    rows = first[None], second[None]
    if (matrix := small_matrix(*rows, "minkowski", params)) is None:
        matrix = Pairs(*rows, "minkowski", params, names=("u", "v")).matrix()
    distance: np.floating[Any] = matrix[0, 0]
    return distance


def squareform(X: Data, force: str = "no", checks: bool = True) -> Array:
    """A square matrix from the vector that `pdist` returns, or that vector from a square matrix.

    Parameters
    ----------
    force : "no", "tomatrix" or "tovector"
        Insist on one direction.
    checks : bool
        Whether to insist that a matrix is symmetric with a zero diagonal.

    Examples
    --------
    >>> squareform([5, 10, 5])
    array([[ 0,  5, 10],
           [ 5,  0,  5],
           [10,  5,  0]])
    """
    array = as_array(X, "X")
    allowed = {"no": (1, 2), "tomatrix": (1,), "tovector": (2,)}
    if array.ndim not in allowed[check_choice("force", str(force).lower(), allowed)]:
        raise ValueError(f"X has shape {array.shape}, which force={force!r} cannot convert.")
    return _to_matrix(array) if array.ndim == 1 else _to_vector(array, checks)


_STRIP = 128  # rows whose transpose stays in the cache


def _to_matrix(vector: Array) -> Array:
    count = (1 + math.isqrt(1 + 8 * len(vector))) // 2
    if count * (count - 1) // 2 != len(vector):
        raise ValueError(f"X has {len(vector)} values, which is not n (n - 1) / 2 for any n.")
    words = _as_words(vector)
    square = allocate((count, count), words.dtype, "Keep the distances as a vector.")
    run_chunks(partial(condensed.unfold, words, square), count, count / 2, multiple=16)
    return _from_words(square, vector.dtype)


def _to_vector(square: Array, checks: bool) -> Array:
    count = len(square)
    if square.shape != (count, count):
        raise ValueError(f"X must be square, but has shape {square.shape}.")
    if checks and square.diagonal().any():
        raise ValueError("X has a nonzero diagonal. Pass checks=False to ignore it.")
    for start in range(0, count if checks else 0, _STRIP):
        strip = slice(start, start + _STRIP)
        if not np.array_equal(square[start:, strip], square[strip, start:].T):
            raise ValueError("X is not symmetric. Pass checks=False to take its upper triangle.")
    words = _as_words(square)
    vector = np.empty(count * (count - 1) // 2, words.dtype)
    run_chunks(partial(condensed.fold, words, vector), count, count / 4)
    return _from_words(vector, square.dtype)


def _as_words(array: Array) -> Floats:
    """Any numbers as floats that hold the same bits, padded for short types."""
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        return as_floats(array, "X")
    if array.itemsize < 4:
        return array.view(f"u{array.itemsize}").astype(np.uint32, order="C").view(np.float32)
    return np.require(array, requirements=["C", "A"]).view(
        np.float32 if array.itemsize == 4 else np.float64
    )


def _from_words(words: Floats, dtype: np.dtype[Any]) -> Array:
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        return words
    if dtype.itemsize < 4:
        return words.view(np.uint32).astype(f"u{dtype.itemsize}").view(dtype)
    return words.view(dtype)
