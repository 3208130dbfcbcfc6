"""The largest eigenvalues of a matrix of cross-products, with their vectors."""

import numpy as np

from fastml._core.cholesky import probes
from fastml._core.types import Floats

_WIDTH = 3  # narrower blocks need fewer vectors in all, and wider ones read the matrix less often
_RESIDUAL = 1e-13  # of the largest eigenvalue: about what LAPACK's own rounding leaves
_EQUAL = 1e-10  # of the largest eigenvalue: Lanczos may not tell closer values apart
_SMALL = 250  # LAPACK finds all the pairs of a smaller matrix in 3 ms


def leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """At least `count` eigenvalues, from the largest down, and their vectors as columns."""
    # Lanczos seldom converges with under 4 vectors for each pair, or pays with over half of all.
    most = len(matrix) // 2
    if len(matrix) > _SMALL and 4 * count + 32 <= most and (pairs := _lanczos(matrix, count, most)):
        return pairs
    values, vectors = np.linalg.eigh(matrix.T)
    return values[::-1], vectors[:, ::-1].copy()


def _lanczos(matrix: Floats, count: int, most: int) -> tuple[Floats, Floats] | None:
    """The pairs by block Lanczos, if they converge within a space of `most` vectors."""
    basis, images = np.empty((2, most - most % _WIDTH, len(matrix)))
    block, next_check = probes(len(matrix), _WIDTH).T, 2 * count + 16
    for size in range(_WIDTH, len(basis) + 1, _WIDTH):
        known = basis[: size - _WIDTH]
        for _ in range(2):  # the first pass may leave nothing but rounding
            overlap = block @ known.T
            block = np.linalg.qr((block - overlap @ known).T)[0].T
        if np.square(overlap).sum() > 0.99 and len(known):
            return None  # even the rounding was in the space already
        basis[size - _WIDTH : size] = block
        images[size - _WIDTH : size] = block = block @ matrix
        if size >= min(next_check, len(basis)):
            next_check = size + size // 3
            values, mixing = np.linalg.eigh(basis[:size] @ images[:size].T)
            values, mixing = values[::-1][:count], mixing[:, ::-1][:, :count].copy()
            vectors = basis[:size].T @ mixing
            residuals = (images[:size].T @ mixing - vectors * values) / (values[0] or 1)
            if np.linalg.norm(residuals, axis=0).max() <= _RESIDUAL:
                return None if _may_hide_copies(values) else (values, vectors)
    return None


def _may_hide_copies(values: Floats) -> bool:
    """Blocks find no more copies of a repeated value than they have vectors."""
    firsts, lasts = values[: 1 - _WIDTH], values[_WIDTH - 1 :]
    return bool(((firsts - lasts <= _EQUAL * values[0]) & (lasts > _RESIDUAL * values[0])).any())
