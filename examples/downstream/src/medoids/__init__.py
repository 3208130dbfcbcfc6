"""k-medoids: k-means whose centres are rows of the data, under any Minkowski distance."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medoids._steps import nearest_medoids, total_distances


def k_medoids(
    X: ArrayLike, start: ArrayLike, p: float = 2, max_steps: int = 100
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The row numbers of the medoids, improved from those in `start`, and each row's label."""
    rows, medoids = np.ascontiguousarray(X, np.float64), np.array(start, np.intp)
    labels = nearest_medoids(rows, rows[medoids], p)
    for _ in range(max_steps):
        previous = medoids.copy()
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            medoids[label] = members[total_distances(rows[members], p).argmin()]
        if np.array_equal(medoids, previous):
            break
        labels = nearest_medoids(rows, rows[medoids], p)
    return medoids, labels
