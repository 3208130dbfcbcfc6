"""Cholesky factors that know how far they can be trusted."""

from typing import NamedTuple, Self

import numpy as np

from fastml._core.types import Floats

_DIRECT = 48  # numpy has no triangular solver, and up to this size its general one is as quick


class Cholesky(NamedTuple):
    """`lower @ lower.T` is the matrix, but with 1 for each 0 on its diagonal.

    `condition` estimates the norm of the inverse once the diagonal is scaled to 1, so it does not
    depend on units. It is the factor by which a solution magnifies rounding.
    """

    lower: Floats
    condition: float

    @classmethod
    def of(cls, matrix: Floats, worst_condition: float, shift: float = 0.0) -> Self | None:
        """The factor of `matrix + shift * identity`, unless it is worse conditioned than that."""
        diagonal = matrix.diagonal() + shift
        diagonal[diagonal == 0] = 1
        shifted = matrix.copy()
        np.fill_diagonal(shifted, diagonal)
        try:
            lower = np.linalg.cholesky(shifted.T)  # LAPACK's order makes numpy's copy a plain one
        except np.linalg.LinAlgError:
            return None
        # Half a step of the power method, on the inverse.
        scales = np.sqrt(diagonal)[:, None]
        with np.errstate(all="ignore"):
            half = substitute(lower, scales * probes(len(lower), 4))
            whole = scales * substitute(lower, half, transposed=True)
            condition = float(np.square(whole).sum() / np.square(half).sum())
        return cls(lower, condition) if condition <= worst_condition else None

    def solve(self, right: Floats) -> Floats:
        return substitute(self.lower, substitute(self.lower, right), transposed=True)


def substitute(lower: Floats, right: Floats, *, transposed: bool = False) -> Floats:
    """The solution of `lower @ x = right`, or of `lower.T @ x = right`."""
    if len(lower) <= _DIRECT:
        # An upper triangle needs no pivoting, which would mix rows of different units.
        if transposed:
            return np.linalg.solve(lower.T, right)
        return np.linalg.solve(lower[::-1, ::-1], right[::-1])[::-1].copy()
    half = len(lower) // 2
    top, corner, bottom = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    if transposed:
        tail = substitute(bottom, right[half:], transposed=True)
        head = substitute(top, right[:half] - corner.T @ tail, transposed=True)
    else:
        head = substitute(top, right[:half])
        tail = substitute(bottom, right[half:] - corner @ head)
    return np.concatenate([head, tail])


def probes(length: int, count: int) -> Floats:
    """Columns in general position, the same at every call."""
    return np.random.default_rng(0).standard_normal((length, count))
