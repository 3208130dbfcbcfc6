"""Ridge regression's error on each row when fitted to all the others, without fitting again.

That error is the row's residual over 1 less its leverage. Each of the two is written as what least
squares leaves plus what the penalty adds, so that neither is a difference of near equals.

Where columns nearly cancel, least squares is mostly rounding. If the penalty damps such a direction
anyway, least squares leaves it out, and what the ridge fits of it is taken off instead.
"""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

import numpy as np

from fastml._core.centred import Centred, block_height, row_squares, spans
from fastml._core.spectrum import EPSILON, Spectrum, column_norms
from fastml._core.types import Array, Floats, Indices
from fastml.linear_model._squares import Decomposition, residuals

_LITTLE_SLACK = 1e-4  # with less, finding it by subtraction loses over 4 digits
_NO_SLACK = 1e-20  # the square of the error in the basis
_WEAK = 1e4  # columns this much larger than their combination cost it 4 digits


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


class _LeastSquares:
    """The fit without a penalty, along the directions that are `used`."""

    def __init__(self, problem: Decomposition, spectrum: Spectrum, alphas: Floats) -> None:
        self.data, self._left, self._targets = problem.data, spectrum.left, problem.reduced.targets
        self.coordinates = self._left.T @ self._targets
        self.height = max(256, block_height(max(self.data.width, len(alphas))))
        self.used = np.ones(len(spectrum.values), bool)
        if self.data.is_wide:  # it was not reduced, so the left vectors are its own
            return
        self._to_basis = spectrum.right().T / spectrum.values
        cancelling = column_norms(self._to_basis * problem.norms[:, None])
        self.used = (cancelling < _WEAK) | (spectrum.values > sqrt(alphas.min()))
        if self.used.all():
            self._coef = problem.solve_with(spectrum, 0.0)
        else:
            self._coef = self._to_basis[:, self.used] @ self.coordinates[self.used]

    def blocks(self) -> Iterator[_Rows]:
        for span, basis, leftover in self._projections():
            used = basis if self.used.all() else basis[:, self.used]
            leverage = row_squares(used) + np.square(self.data.constant[span])
            yield _Rows(np.arange(span.start, span.stop), basis, leftover, 1 - leverage)

    def _projections(self) -> Iterator[tuple[slice, Floats, Floats]]:
        data = self.data
        if data.is_wide:
            for span in spans(data.count, self.height):
                basis = self._left[span]
                yield span, basis, self._targets[span] - basis @ self.coordinates
        else:
            for span, block in data.blocks(self.height):
                yield span, block[:, : data.features] @ self._to_basis, residuals(block, self._coef)


def leave_one_out(
    problem: Decomposition, alphas: Floats
) -> Iterator[tuple[Indices, slice, slice, Floats]]:
    """Some rows, targets and alphas, and their errors times the roots of the weights."""
    together = len(alphas) if problem.withstands_errors(alphas.min()) else 1
    for span in spans(len(alphas), together):
        spectrum = problem.spectrum_for(alphas[span].min())
        for rows, targets, errors in _errors(problem, spectrum, alphas[span]):
            yield rows, targets, span, errors


def _errors(
    problem: Decomposition, spectrum: Spectrum, alphas: Floats
) -> Iterator[tuple[Indices, slice, Floats]]:
    fit = _LeastSquares(problem, spectrum, alphas)
    values, coordinates = spectrum.values[:, None], fit.coordinates
    damping = np.where(fit.used[:, None], alphas / values, -values) / (values + alphas / values)
    # The basis' own rounding adds to each slack, and must stay a small part of it.
    blur = 1e7 * EPSILON * (problem.reduced.condition or 1) * np.abs(damping).max(axis=0, initial=0)
    for rows in _all_rows(fit):
        slack = np.square(rows.basis) @ damping + rows.slack[:, None]
        is_lost = (slack < blur).any(axis=1)
        if is_lost.any():
            for row in rows.indices[is_lost]:
                yield row[None], slice(None), _refit(problem.data, row, alphas)
            rows, slack = rows.pick(~is_lost), slack[~is_lost]
        for targets in spans(coordinates.shape[1], block_height(fit.height * len(alphas))):
            errors = np.tensordot(rows.basis, coordinates[:, targets, None] * damping[:, None], 1)
            errors += rows.residuals[:, targets, None]
            errors /= slack[:, None]
            yield rows.indices, targets, errors


def _refit(data: Centred, row: int, alphas: Floats) -> Floats:
    """The errors of a row that alone decides a weight which the penalty hardly touches."""
    others = data.subset(np.delete(np.arange(data.count), row))
    gaps = np.append(data.rows[row], data.targets[row]) - others.origin - others.remainder
    problem, block = Decomposition(others), gaps[None] * data.roots[row]
    return np.stack([residuals(block, problem.solve(alpha)) for alpha in alphas], axis=2)


def _all_rows(fit: _LeastSquares) -> Iterator[_Rows]:
    if fit.used.sum() == fit.data.freedom:  # least squares passes through every row that counts
        for rows in fit.blocks():
            no_weight = fit.data.roots[rows.indices] == 0
            yield rows._replace(residuals=np.zeros_like(rows.residuals), slack=1.0 * no_weight)
        return
    tight = []
    for rows in fit.blocks():
        if (is_tight := rows.slack < _LITTLE_SLACK).any():
            tight.append(rows.pick(is_tight))
            rows = rows.pick(~is_tight)
        yield rows
    if tight:
        yield _measure_again(fit, _Rows(*map(np.concatenate, zip(*tight, strict=True))))


def _measure_again(fit: _LeastSquares, tight: _Rows) -> _Rows:
    """Rows that nearly decide their own fit, such as an outlier or the only one of a category.

    The matrix that maps targets to residuals is its own square, so the slack is also the sum of the
    squares in the row's column of it, and that sum does not cancel.
    """
    slack, leftover = np.zeros_like(tight.slack), np.zeros_like(tight.residuals)
    basis, constant = tight.basis * fit.used, fit.data.constant[tight.indices]
    for rows in fit.blocks():
        columns = (rows.indices[:, None] == tight.indices) - rows.basis @ basis.T
        columns -= np.outer(fit.data.constant[rows.indices], constant)
        slack += np.square(columns).sum(axis=0)
        leftover += columns.T @ rows.residuals
    is_real = slack > _NO_SLACK
    return tight._replace(residuals=leftover * is_real[:, None], slack=slack * is_real)
