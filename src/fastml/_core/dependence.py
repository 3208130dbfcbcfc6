"""Columns that are combinations of others, with the noise taken out of the combinations.

If two large columns are equal but for rounding, a tiny third one can explain that rounding. Left
in, that false relation would let huge weights on the first two stand in for the third's.
"""

import numpy as np

from fastml._core.cholesky import substitute
from fastml._core.types import Floats, Indices

_LARGE_RELATION = 1e3  # its square would cost the axes 6 digits


def find_relations(
    axes: Floats, values: Floats, norms: Floats, noise: Floats
) -> tuple[Indices, Floats]:
    """Independent columns, largest first, and `relations` such that `X[:, them] @ relations` is X.

    `axes` and `values` are the right singular vectors and the values above 1 of `X / noise`.
    """
    rank, count = axes.shape
    if 2 * rank < count:
        basic = _choose_basic(axes * values[:, None], noise)
    else:
        basic = np.delete(np.arange(count), _choose_dependent(axes, values, noise))
    basic = basic[np.argsort(-norms[basic])]
    terms = np.linalg.solve(axes[:, basic], axes).T  # a row for each column, in units of the noise
    terms[basic] = 0
    sizes, response = (norms / noise)[basic], np.linalg.inv(axes[:, basic]).T / values[:, None]
    _drop_cancelling_terms(terms, response, sizes)
    terms[np.abs(terms) * sizes <= _noise_of(terms)] = 0
    terms[basic] = np.eye(rank)
    return basic, (terms * noise[:, None] / noise[basic]).T


def factor_relations(relations: Floats) -> tuple[Floats, Floats]:
    """A lower triangle and orthonormal rows whose product is `relations`."""
    if np.abs(relations).max(initial=0) < _LARGE_RELATION:  # this keeps their zeros exact
        lower = np.linalg.cholesky(relations @ relations.T)
        return lower, substitute(lower, relations)
    axes, upper = np.linalg.qr(relations.T)
    return upper.T, axes.T


def _noise_of(terms: Floats) -> Floats:
    """That of each relation: its own column's, and that of its terms."""
    noise: Floats = np.hypot(1, np.linalg.norm(terms, axis=1, keepdims=True))
    return noise


def _drop_cancelling_terms(terms: Floats, response: Floats, sizes: Floats) -> None:
    """Zero false terms on correlated columns, which cancel and so can be far above the noise.

    They go together, the other terms make up for them, and the relation must still hold.
    `response` is that of each term to unit noise.
    """
    noise, doubt = _noise_of(terms), np.linalg.norm(response, axis=0)
    if (doubt > 0.25).any():  # the values trail off into the noise, so no relation is sharp
        return
    is_doubtful = np.abs(terms) <= noise * doubt
    is_doubtful &= (is_doubtful & (np.abs(terms) * sizes > noise)).any(axis=1, keepdims=True)
    for group in np.unique(is_doubtful[is_doubtful.any(axis=1)], axis=0):
        rows = np.flatnonzero((is_doubtful == group).all(axis=1))
        basis, triangle = np.linalg.qr(response[:, group])
        errors = substitute(triangle.T, terms[rows][:, group].T).T
        holds = np.linalg.norm(errors, axis=1) <= noise[rows, 0]
        terms[rows[holds]] = (terms[rows[holds]] - errors[holds] @ basis.T @ response) * ~group


def _choose_basic(rest: Floats, noise: Floats) -> Indices:
    """Pivot on the remainders that are largest in X's own units, so that no relation is large."""
    chosen, terms = [], np.zeros_like(rest)
    for step in range(len(rest)):
        lengths = np.linalg.norm(rest, axis=0)
        clearance = lengths / _noise_of(terms[:step].T)[:, 0]
        is_real = clearance >= min(1, clearance.max())
        chosen.append(pivot := int(np.argmax(is_real * lengths * noise)))
        terms[step] = rest[:, pivot] @ rest / lengths[pivot] ** 2
        terms[:step] -= np.outer(terms[:step, pivot], terms[step])
        rest -= np.outer(rest[:, pivot], terms[step])
        rest[:, pivot] = 0
    return np.array(chosen, np.intp)


def _choose_dependent(axes: Floats, values: Floats, noise: Floats) -> list[int]:
    """The same choice from the null space, which takes fewer steps if the rank is high."""
    null = np.linalg.qr(axes.T, mode="complete")[0][:, len(axes) :].T
    chosen, doubt = [], np.linalg.norm(axes / values[:, None], axis=0)
    for _ in range(len(null)):
        shares = np.linalg.norm(null, axis=0)
        is_real = shares >= np.minimum(doubt, shares.max())
        chosen.append(pivot := int(np.argmax(is_real * shares / noise)))
        direction = null[:, pivot] / shares[pivot]
        null = null - np.outer(direction, direction @ null)
    return chosen
