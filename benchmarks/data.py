"""The data of every benchmark. A generator gives the same rows in every process."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

Rows = NDArray[np.floating]


def blobs(count: int, width: int, dtype: DTypeLike) -> Rows:
    """20 Gaussian clusters."""
    rng = np.random.default_rng(0)
    centres = 2 * rng.standard_normal((20, width))
    return (centres[rng.integers(20, size=count)] + rng.normal(size=(count, width))).astype(dtype)


def noise(count: int, width: int, dtype: DTypeLike) -> Rows:
    """One Gaussian, so that no structure helps a search."""
    return np.random.default_rng(0).standard_normal((count, width)).astype(dtype)


def embeddings(count: int, width: int, dtype: DTypeLike) -> Rows:
    """Unit vectors whose variance falls off over mixed directions, as a text model's does."""
    rng = np.random.default_rng(1)
    mixing = rng.standard_normal((width, width)) / np.arange(1, width + 1)[:, None] ** 0.5
    rows = blobs(count, width, np.float64) @ mixing
    unit: Rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit.astype(dtype)


def targets(X: Rows) -> Rows:
    """A noisy linear function of the first ten columns."""
    rng = np.random.default_rng(2)
    used = X[:, :10]
    y: Rows = used @ rng.standard_normal(used.shape[1]) + rng.standard_normal(len(X))
    return y.astype(X.dtype)
