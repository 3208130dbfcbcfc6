"""Scores for a clustering: how tight it is, how well separated, and how like another."""

from typing import Any

import numpy as np

from fastml._core.clusters import ClusterSums, safe_unit, safe_weights
from fastml._core.matrices import Pairs
from fastml._core.metric import Metric, MetricLike, Precomputed, check_distances, is_precomputed
from fastml._core.parameters import Seed, check_integer, check_random_state
from fastml._core.targets import check_labels, encode_labels, order_by_class
from fastml._core.threads import LONGEST_CHUNK, check_cancelled, run, run_chunks, split
from fastml._core.types import Array, Data, Floats, Indices
from fastml._core.validation import check_rows, check_weights, largest_magnitude
from fastml._kernels import PANEL, silhouette

_FEWEST_PARTNERS = 12  # that repay packing a panel again
_SLAB_VALUES = 1 << 20  # in the sums of the clusters that are taken together
_MOST_SLABS = 64  # since each reads every label


def variability(X: Data, labels: Data, *, sample_weight: Data = None) -> Floats:
    """Each cluster's sum of squared distances to its mean, in the order of the sorted labels.

    `labels` holds the cluster of each row of X, and a `sample_weight` counts as repeats of its row.

    Examples
    --------
    >>> variability([[0], [2], [10], [16]], ["b", "b", "a", "a"])
    array([18.,  2.])
    """
    rows = check_rows(X)
    names, codes = encode_labels(check_labels(labels, len(rows), "labels"))
    weights, weight_unit = safe_weights(check_weights(sample_weight, len(rows)))
    scatters = _scatters(rows, weights, codes, len(names))
    lost = ~np.isfinite(scatters)
    with np.errstate(over="ignore"):
        scatters *= weight_unit
        if lost.any():  # only these take a larger unit, in which the others could underflow
            unit = safe_unit(largest_magnitude(rows), rows.dtype)
            scaled = _scatters(rows / unit, weights, codes, len(names))
            scatters[lost] = scaled[lost] * (unit * weight_unit) * unit
    return scatters


def dissimilarity(X: Data, labels: Data, *, sample_weight: Data = None) -> float:
    """The total of `variability` for the same arguments, which k-means tries to make small."""
    return float(variability(X, labels, sample_weight=sample_weight).sum())


def silhouette_samples(
    X: Data,
    labels: Data,
    *,
    metric: MetricLike = "euclidean",
    n_jobs: int | None = None,
    **kwds: Any,
) -> Floats:
    """How well each row sits in its cluster, from -1 to 1. No n x n matrix is formed.

    That is (b - a) / max(a, b), where a is the row's mean distance to the rest of its cluster and
    b its mean distance to the nearest other cluster. A row alone in its cluster scores 0.

    Parameters
    ----------
    X : array of shape (n, d), or (n, n) with `metric="precomputed"`
    labels : array of shape (n,)
        The cluster of each row. There must be from 2 to n - 1 clusters.
    metric, n_jobs, **kwds
        As for `pairwise_distances`.

    Examples
    --------
    >>> silhouette_samples([[0], [1], [5]], [0, 0, 1])
    array([0.8 , 0.75, 0.  ])
    """
    pairs = Pairs(X, None, metric, kwds, n_jobs)
    pairs.check_finite()
    count = len(pairs.X)
    codes = encode_labels(check_labels(labels, count, "labels"))[1]
    sizes = np.bincount(codes)
    if not 1 < len(sizes) < count:
        raise ValueError(
            f"Number of labels is {len(sizes)}. Valid values are 2 to n_samples - 1 (inclusive)."
        )
    if isinstance(pairs.metric, Metric):
        own, other = _from_rows(pairs.X, pairs.metric, codes, sizes, n_jobs)
    else:
        own, other = _from_strips(pairs, codes, sizes)
    if not np.isfinite(own + other).all():
        raise ValueError("The distances between the rows of X overflow. Use smaller units.")
    others = sizes[codes] - 1
    own /= np.maximum(others, 1)
    larger = np.maximum(own, other)
    scores = np.divide(other - own, larger, out=np.zeros(count), where=(others > 0) & (larger > 0))
    return scores.astype(pairs.dtype, copy=False)


def silhouette_score(
    X: Data,
    labels: Data,
    *,
    metric: MetricLike = "euclidean",
    sample_size: int | None = None,
    random_state: Seed = None,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`.

    Parameters
    ----------
    X, labels, metric, **kwds
        As for `silhouette_samples`. `kwds` may hold `n_jobs`.
    sample_size : int, at least 3, optional
        Score only so many random rows, among themselves. The time grows with its square.
    random_state : int, RandomState, Generator or None
        The source of that sample.
    """
    if sample_size is not None:
        rows = check_rows(X)
        labels = check_labels(labels, len(rows), "labels")
        chosen = draw_rows(len(rows), sample_size, random_state)
        X, labels = rows[chosen], labels[chosen]
        if is_precomputed(metric):
            X = check_distances(X, "X", len(rows))[:, chosen]
    return float(silhouette_samples(X, labels, metric=metric, **kwds).mean(dtype=np.float64))


def adjusted_rand_score(labels_true: Data, labels_pred: Data) -> float:
    """How alike two clusterings are: 1 if they differ only in names, and about 0 by chance.

    `labels_true` and `labels_pred` each hold the cluster of every sample, and may change places.

    Examples
    --------
    >>> adjusted_rand_score([0, 0, 1, 1], ["y", "y", "x", "x"])
    1.0
    """
    _, first = encode_labels(check_labels(labels_true, None, "labels_true"))
    names, second = encode_labels(check_labels(labels_pred, len(first), "labels_pred"))
    both = encode_labels(first * len(names) + second)[1]
    in_first, in_second, in_both = map(_pairs_together, (first, second, both))
    pairs = len(first) * (len(first) - 1) // 2
    if in_first == in_second == in_both:
        return 1.0
    chance = in_first * in_second
    return 2 * (in_both * pairs - chance) / ((in_first + in_second) * pairs - 2 * chance)


def draw_rows(count: int, sample_size: int, random_state: Seed) -> Indices:
    """The rows that a sampled silhouette scores."""
    size = check_integer("sample_size", sample_size, minimum=3)
    return check_random_state(random_state).permutation(count)[:size]


def _scatters(rows: Floats, weights: Floats | None, codes: Indices, k: int) -> Floats:
    """Very many clusters go a slab at a time, or Ctrl-C would wait for one huge table of sums."""
    parts = min(k * (rows.shape[1] + 5) // _SLAB_VALUES, _MOST_SLABS)
    if parts < 2:
        return _slab_scatters(rows, weights, codes, k)
    labels = codes.astype(np.int32)

    def scatters(slab: tuple[int, int]) -> Floats:
        start, stop = slab
        inside = np.flatnonzero((start <= labels) & (labels < stop))
        shares = None if weights is None else weights[inside]
        return _slab_scatters(rows.take(inside, 0), shares, labels[inside] - start, stop - start)

    return np.concatenate(run(scatters, split(0, k, parts)))


def _slab_scatters(rows: Floats, weights: Floats | None, codes: Array, k: int) -> Floats:
    members = np.empty(k, np.intp)
    members[codes] = np.arange(len(rows))
    sums = ClusterSums(rows, weights, codes.astype(np.int32), rows[members], None)
    sums.update(len(rows))
    sums.recompute()
    scatters = np.empty(k)
    sums.kernel.scatters(scatters)
    return scatters


def _pairs_together(codes: Indices) -> int:
    sizes = np.bincount(codes)
    return int((sizes * (sizes - 1) // 2).sum())


def _from_rows(
    rows: Floats, metric: Metric, codes: Indices, sizes: Array, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """Each row's total distance within its cluster, and its least mean distance to another."""
    count, order, ends = len(rows), order_by_class(codes), sizes.cumsum()
    rows, state, cost = rows.take(order, 0), np.zeros((3, count)), count * metric.cost(rows)
    state[1] = np.inf
    # Even one panel against all rows can keep Ctrl-C waiting, so it meets them a run at a time.
    partners = split(0, count, int(PANEL * cost / LONGEST_CHUNK) + 1, _FEWEST_PARTNERS)

    def measure(start: int, stop: int) -> None:
        for some in partners:
            check_cancelled()
            silhouette.measure(rows, ends, metric.p, metric.final, state, (start, stop, *some))

    run_chunks(measure, count, cost, n_jobs, PANEL)
    own, other = np.empty((2, count))
    own[order], other[order] = state[:2]
    return own, other


def _from_strips(pairs: Pairs, codes: Indices, sizes: Array) -> tuple[Floats, Floats]:
    """As `_from_rows`, for distances that are given or that a Python function computes."""
    count = len(codes)
    if (
        isinstance(pairs.metric, Precomputed)
        and pairs.X.diagonal().max() > 100 * np.finfo(pairs.dtype).eps
    ):
        raise ValueError(
            "X has a non-zero diagonal, so it holds no distances. Use np.fill_diagonal(X, 0)."
        )
    order, starts = order_by_class(codes), sizes.cumsum() - sizes
    own, other = np.empty(count), np.empty(count)
    for start, strip in pairs.strips(2**17 // count + 1):
        totals = np.add.reduceat(strip.take(order, axis=1), starts, axis=1, dtype=np.float64)
        rows = slice(start, start + len(strip))
        cells = np.arange(len(strip)), codes[rows]
        own[rows] = totals[cells]
        totals[cells] = np.inf
        other[rows] = (totals / sizes).min(axis=1)
    return own, other
