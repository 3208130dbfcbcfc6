"""Ridge regression's error on each row when fitted to all the others, without fitting again.

That error is the row's residual over 1 less its leverage. Each of the two is written as what least
squares leaves plus what the penalty adds, so that neither is a difference of near equals.
"""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

import numpy as np

from fastml._core.centred import block_height, spans
from fastml._core.types import Array, Floats, Indices
from fastml.linear_model._squares import Decomposition, residuals

_LITTLE_SLACK = 1e-4  # with less, finding it by subtraction loses over 4 digits
_NO_LEVERAGE = 1e-14  # a direction that the penalty leaves less would add only its noise
_NO_SLACK = 1e-20  # the square of the error in the basis


class _Rows(NamedTuple):
    """Some rows, as least squares sees them."""

    indices: Indices
    basis: Floats  # their part of the left singular vectors
    residuals: Floats
    slack: Floats  # 1 less the leverage

    def pick(self, chosen: Array) -> "_Rows":
        return _Rows(
            self.indices[chosen], self.basis[chosen], self.residuals[chosen], self.slack[chosen]
        )


def leave_one_out(
    problem: Decomposition, alphas: Floats
) -> Iterator[tuple[Indices, slice, Floats]]:
    """Some rows, some targets, and their errors for each alpha, times the roots of the weights."""
    problem = problem.above(sqrt(_NO_LEVERAGE * alphas.min()))
    values, coordinates = problem.values[:, None], problem.coordinates
    damping = (alphas / values) / (values + alphas / values)
    height = max(256, block_height(max(problem.data.width, len(alphas))))
    for rows in _all_rows(problem, height):
        slack = np.square(rows.basis) @ damping + rows.slack[:, None]
        for targets in spans(coordinates.shape[1], block_height(height * len(alphas))):
            errors = np.tensordot(rows.basis, coordinates[:, targets, None] * damping[:, None], 1)
            errors += rows.residuals[:, targets, None]
            errors /= slack[:, None]
            yield rows.indices, targets, errors


def _all_rows(problem: Decomposition, height: int) -> Iterator[_Rows]:
    data = problem.data
    if len(problem.values) == data.freedom:  # least squares passes through every row that counts
        for rows in _blocks(problem, height):
            no_weight = data.roots[rows.indices] == 0
            yield rows._replace(residuals=np.zeros_like(rows.residuals), slack=1.0 * no_weight)
        return
    tight = []
    for rows in _blocks(problem, height):
        if (is_tight := rows.slack < _LITTLE_SLACK).any():
            tight.append(rows.pick(is_tight))
            rows = rows.pick(~is_tight)
        yield rows
    if tight:
        yield _measure_again(problem, _Rows(*map(np.concatenate, zip(*tight, strict=True))), height)


def _blocks(problem: Decomposition, height: int) -> Iterator[_Rows]:
    for span, basis, leftover in _projections(problem, height):
        leverage = np.einsum("ij,ij->i", basis, basis) + np.square(_constant(problem, span))
        yield _Rows(np.arange(span.start, span.stop), basis, leftover, 1 - leverage)


def _projections(problem: Decomposition, height: int) -> Iterator[tuple[slice, Floats, Floats]]:
    data, spectrum = problem.data, problem.spectrum
    if data.is_wide:  # it was not reduced, so the left vectors are its own
        for span in spans(data.count, height):
            basis = spectrum.left[span]
            yield span, basis, problem.reduced.targets[span] - basis @ problem.coordinates
    else:
        to_basis, coef = spectrum.right().T / spectrum.values, problem.least_squares
        for span, block in data.blocks(height):
            yield span, block[:, : data.features] @ to_basis, residuals(block, coef)


def _constant(problem: Decomposition, rows: slice | Indices) -> Floats:
    """These rows' part of the unit vector that the intercept fits."""
    data = problem.data
    return data.roots[rows] * (data.centre / sqrt(data.total_weight))


def _measure_again(problem: Decomposition, tight: _Rows, height: int) -> _Rows:
    """Rows that nearly decide their own fit, such as an outlier or the only one of a category.

    The matrix that maps targets to residuals is its own square, so the slack is also the sum of the
    squares in the row's column of it, and that sum does not cancel.
    """
    slack, leftover = np.zeros_like(tight.slack), np.zeros_like(tight.residuals)
    constant = _constant(problem, tight.indices)
    for rows in _blocks(problem, height):
        columns = (rows.indices[:, None] == tight.indices) - rows.basis @ tight.basis.T
        columns -= np.outer(_constant(problem, rows.indices), constant)
        slack += np.square(columns).sum(axis=0)
        leftover += columns.T @ rows.residuals
    is_real = slack > _NO_SLACK
    return tight._replace(residuals=leftover * is_real[:, None], slack=slack * is_real)
