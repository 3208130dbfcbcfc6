"""Columns that are combinations of others, with the noise taken out of the combinations.

If two large columns are equal but for rounding, a tiny third one can explain that rounding. Left
in, that false relation would let huge weights on the first two stand in for the third's.
"""

import numpy as np

from fastml._core.types import Floats, Indices


def find_relations(inverse: Floats, norms: Floats, noise: Floats) -> tuple[Indices, Floats]:
    """Independent columns, largest first, and `relations` such that `X[:, them] @ relations` is X.

    `inverse` holds the right singular vectors of `X / noise` over their values, as rows.
    """
    rank, count = inverse.shape
    null = np.linalg.qr(inverse.T, mode="complete")[0][:, rank:].T
    dependent = _choose_dependent(null, np.linalg.norm(inverse, axis=0), noise)
    null = np.linalg.solve(null[:, dependent], null)
    null[np.abs(null) * (norms / noise) <= np.linalg.norm(null, axis=1, keepdims=True)] = 0
    basic = np.setdiff1d(np.arange(count), dependent)
    basic = basic[np.argsort(-norms[basic])]
    relations = np.zeros((rank, count))
    relations[np.arange(rank), basic] = 1
    relations[:, dependent] = -(null[:, basic] * noise[dependent, None] / noise[basic]).T
    return basic, relations


def _choose_dependent(null: Floats, doubt: Floats, noise: Floats) -> list[int]:
    """Pivot on the entries that are largest in X's own units, so that no relation is large."""
    chosen = []
    for _ in range(len(null)):
        shares = np.linalg.norm(null, axis=0)
        is_real = shares >= np.minimum(doubt, shares.max())
        chosen.append(pivot := int(np.argmax(is_real * shares / noise)))
        direction = null[:, pivot] / shares[pivot]
        null = null - np.outer(direction, direction @ null)
    return chosen
