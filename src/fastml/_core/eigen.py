"""The largest eigenvalues of a matrix of cross-products, with their vectors."""

import numpy as np

from fastml._core.cholesky import probes
from fastml._core.types import Floats

_RESIDUAL = 1e-13  # of the largest eigenvalue: about what LAPACK's own rounding leaves
_SHARE = 0.4  # of the whole space, beyond which a Krylov space costs more than all the pairs do
_FEWEST_BLOCKS = 16  # a smaller Krylov space seldom converges
_SMALL = 400  # LAPACK finds all the pairs of a smaller matrix in 10 ms


def leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """At least `count` eigenvalues, from the largest down, and their vectors as columns."""
    size, width = len(matrix), count + 2
    blocks = int(_SHARE * size) // width
    if size > _SMALL and blocks >= _FEWEST_BLOCKS and (pairs := _lanczos(matrix, width, blocks)):
        return pairs
    values, vectors = np.linalg.eigh(matrix.T)
    return values[::-1], vectors[:, ::-1].copy()


def _lanczos(matrix: Floats, width: int, blocks: int) -> tuple[Floats, Floats] | None:
    """All but 2 of `width` pairs by block Lanczos, if they converge within so many blocks.

    A block is wider than the count that is wanted, so no copy of a repeated value is missed.
    """
    basis, images = np.empty((2, blocks * width, len(matrix)))
    block, next_check = probes(len(matrix), width).T, 4 * width
    for size in range(width, len(basis) + 1, width):
        known = basis[: size - width]
        for _ in range(2):  # the first pass may leave nothing but rounding
            block = np.linalg.qr((block - (block @ known.T) @ known).T)[0].T
        if np.abs(block @ known.T).max(initial=0) > _RESIDUAL:
            return None
        basis[size - width : size] = block
        images[size - width : size] = block = block @ matrix
        if size >= min(next_check, len(basis)):
            next_check = size + size // 3
            values, mixing = np.linalg.eigh(basis[:size] @ images[:size].T)
            values, mixing = values[: 1 - width : -1], mixing[:, : 1 - width : -1].copy()
            vectors = basis[:size].T @ mixing
            residuals = (images[:size].T @ mixing - vectors * values) / (values[0] or 1)
            if np.linalg.norm(residuals, axis=0).max() <= _RESIDUAL:
                return values, vectors
    return None
