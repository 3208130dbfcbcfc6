"""The oracle for every fast path: plain numpy in float64, written to be obviously right."""

import numpy as np

TOLERANCE = {np.float32: 2e-6, np.float64: 1e-13}  # the promised relative error of a distance


def minkowski(X, Y, p=2):
    """Gaps are scaled by a power of two for small p, so that sums of small integers stay exact."""
    gaps = np.abs(np.asarray(X, float)[:, None] - np.asarray(Y, float))
    largest = gaps.max(axis=2, keepdims=True)
    if p == np.inf:
        return largest[..., 0]
    unit = np.ldexp(0.5, np.frexp(largest)[1]) if p < 100 else np.where(largest > 0, largest, 1)
    return ((gaps / unit) ** p).sum(axis=2) ** (1 / p) * unit[..., 0]


def nearest(distances, k):
    """The k least of each row and their places, with ties to the lowest index."""
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, axis=1), order


def assign(X, centres):
    return minkowski(X, centres).argmin(axis=1)


def lloyd_step(X, centres, weights=None):
    """The means of the rows nearest to each centre. No cluster may be empty."""
    X, labels = np.asarray(X, float), assign(X, centres)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    means = []
    for label in range(len(centres)):
        rows, shares = X[labels == label], weights[labels == label]
        origin = np.median(rows[shares > 0], axis=0)
        means.append(origin + np.average(rows - origin, axis=0, weights=shares))
    return np.array(means)
