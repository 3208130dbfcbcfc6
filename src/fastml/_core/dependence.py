"""Columns that are combinations of others, with the noise taken out of the combinations.

If two large columns are equal but for rounding, a tiny third one can explain that rounding. Left
in, that false relation would let huge weights on the first two stand in for the third's.
"""

import numpy as np

from fastml._core.cholesky import substitute
from fastml._core.types import Floats, Indices


def find_relations(inverse: Floats, norms: Floats, noise: Floats) -> tuple[Indices, Floats]:
    """Independent columns, largest first, and `relations` such that `X[:, them] @ relations` is X.

    `inverse` holds the right singular vectors of `X / noise` over their values, as rows.
    """
    rank, count = inverse.shape
    null = np.linalg.qr(inverse.T, mode="complete")[0][:, rank:].T
    dependent = _choose_dependent(null, np.linalg.norm(inverse, axis=0), noise)
    null = np.linalg.solve(null[:, dependent], null)
    null[:, dependent] = np.eye(len(null))
    _drop_cancelling_terms(null, inverse - inverse[:, dependent] @ null, norms / noise)
    null[np.abs(null) * (norms / noise) <= np.linalg.norm(null, axis=1, keepdims=True)] = 0
    basic = np.setdiff1d(np.arange(count), dependent)
    basic = basic[np.argsort(-norms[basic])]
    relations = np.zeros((rank, count))
    relations[np.arange(rank), basic] = 1
    relations[:, dependent] = -(null[:, basic] * noise[dependent, None] / noise[basic]).T
    return basic, relations


def _drop_cancelling_terms(null: Floats, response: Floats, sizes: Floats) -> None:
    """Zero false terms on correlated columns, which cancel and so can be far above the noise.

    They go together, the other terms make up for them, and the relation must still hold.
    `response` is that of each term to unit noise.
    """
    noise, doubt = np.linalg.norm(null, axis=1, keepdims=True), np.linalg.norm(response, axis=0)
    if doubt.max() > 0.25:  # the values trail off into the noise, so no relation is sharp
        return
    is_doubtful = np.abs(null) <= noise * doubt
    is_doubtful &= (is_doubtful & (np.abs(null) * sizes > noise)).any(axis=0)
    for terms in np.unique(is_doubtful[is_doubtful.any(axis=1)], axis=0):
        rows = np.flatnonzero((is_doubtful == terms).all(axis=1))
        basis, triangle = np.linalg.qr(response[:, terms])
        errors = substitute(triangle.T, null[rows][:, terms].T).T
        holds = np.linalg.norm(errors, axis=1) <= noise[rows, 0]
        null[rows[holds]] = (null[rows[holds]] - errors[holds] @ basis.T @ response) * ~terms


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
