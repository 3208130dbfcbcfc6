"""The lasso's solver: centred data in the form that the kernel wants, and paths through it."""

from numbers import Integral
from typing import NamedTuple, Self

import numpy as np

from fastml._core.centred import LARGEST_SIDE, Centred, row_squares
from fastml._core.lazy import cached_property
from fastml._core.parameters import check_integer, check_number
from fastml._core.reduction import Reduction, reduce_rows
from fastml._core.threads import check_cancelled, steps
from fastml._core.types import Array, Data, Floats
from fastml._core.warn import warn
from fastml._kernels import lasso
from fastml.exceptions import ConvergenceWarning
from fastml.linear_model._active_set import finish
from fastml.linear_model._base import check_penalties

_FEW_FEATURES = 400  # X'X then costs no more than a transposed copy and a few sweeps do
_FEW_WEIGHTS = 100
_MOST_ALPHAS = 1_000_000
_HARMLESS = 1e-8  # share of the objective that rounding may hide, however small tol is
_OUT_OF_RANGE = (
    "The lasso needs each column of X and y to be constant, or to vary by between 1e-120 and "
    "1e120 once times the root of sample_weight. Rescale them first."
)


class Stopping(NamedTuple):
    max_iter: int
    tol: float

    @classmethod
    def check(cls, max_iter: int, tol: float) -> Self:
        return cls(check_integer("max_iter", max_iter, minimum=1), check_number("tol", tol, 0))


class Path(NamedTuple):
    """The solutions for one target, as a row or a value for each alpha."""

    coefs: Floats
    gaps: Floats
    sweeps: Array
    allowed_gap: float

    @property
    def shortfall(self) -> tuple[float, float]:
        """The largest gap and the one allowed, or zeros if the path converged."""
        gap = float(self.gaps.max())
        return (gap, self.allowed_gap) if gap > self.allowed_gap else (0.0, 0.0)


class LassoProblem:
    """|y - Xw|² / (2 * total weight) + alpha * |w|₁, for each target."""

    def __init__(self, data: Centred, *, many_alphas: bool) -> None:
        features = data.features
        most_features = LARGEST_SIDE if many_alphas else _FEW_FEATURES
        self._data, self.total_weight = data, data.total_weight
        self._from_products = not data.is_wide and features <= most_features
        if not self._from_products:
            table = data.whole(by_column=True).T
            self._vectors, self._origins = table[:features], table[features:]
            squares = row_squares(table)
            if not data.can_square(squares):
                raise ValueError(_OUT_OF_RANGE)
        elif data.products:
            self._vectors, moments, squares = data.products
            self._origins = moments.T
        else:
            raise ValueError(_OUT_OF_RANGE)
        self._column_squares, self._target_squares = squares[:features], squares[features:]

    def choose_alphas(self, alphas: Data, eps: float) -> Floats:
        """The given alphas from the largest down, or so many from the least that zeroes all."""
        eps = check_number("eps", eps, 0, exclusive=True)
        if not isinstance(alphas, Integral):
            return -np.sort(-check_penalties("alphas", alphas))
        correlations = self._origins if self._from_products else self._vectors @ self._origins.T
        largest = np.abs(correlations).max() / self.total_weight or np.finfo(float).resolution
        return largest * np.geomspace(1, eps, check_integer("alphas", alphas, 1, _MOST_ALPHAS))

    def solve(
        self, alphas: Floats, stopping: Stopping, target: int = 0, start: Floats | None = None
    ) -> Path:
        """The solution for each alpha in turn, each starting from the last."""
        coef = np.zeros(len(self._vectors)) if start is None else start.astype(np.float64)
        target_square = self._target_squares[target]
        if not target_square:  # no gap is then allowed, and only zeros close it
            coef[:] = 0
        descent = lasso.Descent(
            self._vectors,
            self._origins[target],
            self._column_squares,
            target_square,
            self._from_products,
            coef,
            check_cancelled,
        )
        tolerance, weight = stopping.tol * target_square, self.total_weight
        epsilon = float(np.finfo(self._data.rows.dtype).eps)
        coefs = np.empty((len(alphas), len(coef)))
        gaps, sweeps = np.empty(len(alphas)), np.empty(len(alphas), np.intp)
        for step in steps(range(len(alphas))):
            penalty = min(float(alphas[step]) * weight, 1e300)  # infinity times 0 would be NaN
            gaps[step], sweeps[step] = descent.solve(penalty, tolerance, stopping.max_iter)
            coefs[step] = coef
            # A descent that ran out of sweeps says so, and with many weights QR is no quicker.
            if gaps[step] > tolerance and np.count_nonzero(coef) > _FEW_WEIGHTS:
                continue
            if descent.doubt(penalty, epsilon) > max(tolerance, _HARMLESS * target_square):
                columns, targets = self._reduced.columns, self._reduced.targets[:, target]
                coefs[step], gaps[step] = finish(
                    columns, targets, penalty, coef, epsilon, tolerance, stopping.max_iter
                )
        return Path(coefs, gaps / weight, sweeps, tolerance / weight)

    @cached_property
    def _reduced(self) -> Reduction:
        return reduce_rows(self._data)


def warn_unless_converged(shortfalls: list[tuple[float, float]], stopping: Stopping) -> None:
    gap, allowed = max(shortfalls)
    if gap:
        message = (
            f"The lasso did not converge in max_iter={stopping.max_iter} sweeps: its duality gap "
            f"is {gap:.3g}, and tol allows {allowed:.3g}. Raise max_iter, tol or alpha."
        )
        warn(ConvergenceWarning(message))
