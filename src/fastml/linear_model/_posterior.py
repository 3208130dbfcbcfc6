"""The covariance of a linear model's weights, in factors, so that wide data needs no large square.

The data reaches some directions, and the prior's variance remains along all the others.
"""

from math import sqrt
from typing import NamedTuple, Self

import numpy as np

from fastml._core.centred import row_squares, shifted_blocks
from fastml._core.cholesky import substitute
from fastml._core.dependence import factor_relations
from fastml._core.spectrum import EPSILON, column_relations
from fastml._core.types import Floats, Indices
from fastml.linear_model._squares import Decomposition

_SLIGHT = 1e-6  # noise this far under the root of alpha leaves a `Spread` 8 digits
_INFLATION = 1e3  # of a weight's variance by the others; its root is the cancellation
_HOLDS = 1e-13  # a row keeps a relation if it misses it by under this share of its terms


class Spread(NamedTuple):
    """The weights times `units` have `deviations` along the orthonormal rows of `axes`."""

    axes: Floats
    deviations: Floats
    prior_deviation: float
    units: Floats | float = 1.0

    def covariance(self) -> Floats:
        rank, features = self.axes.shape
        factor = self._factor()
        covariance = factor.T @ factor
        if rank < features:
            covariance += self._unreached(self._unreached(np.eye(features)).T)
        return covariance

    def variances(self, rows: Floats, origin: Floats) -> Floats:
        """The variance of `(row - origin) @ weights`, for each row."""
        factor = self._factor()
        if rows.dtype == np.float32 and len(rows) > len(factor) and self._suits_float32(factor):
            with np.errstate(over="ignore", invalid="ignore"):
                variances = self._variances(rows, origin, factor.astype(np.float32))
            if np.isfinite(variances).all():
                return variances
        return self._variances(rows, origin, factor)

    def departures(self, normal: Floats) -> Floats:
        """A draw of the weights less their mean, for each row of standard normal numbers."""
        draws: Floats = normal @ self.axes.T @ self._factor()
        if len(self.axes) < normal.shape[1]:
            draws += self._unreached(_across(normal, self.axes))
        return draws

    def _variances(self, rows: Floats, origin: Floats, factor: Floats) -> Floats:
        variances, rounded = np.empty(len(rows)), origin.astype(factor.dtype)
        for span, block in shifted_blocks(rows, rounded):
            if factor.dtype != origin.dtype:
                block -= (origin - rounded).astype(factor.dtype)
            variances[span] = row_squares(np.dot(factor, block.T).T)
            if len(self.axes) < len(origin):
                rest = _across(block * (self.prior_deviation / self.units), self.axes)
                if np.ndim(self.units):  # the block is then so large that one pass leaves too much
                    rest = _across(rest, self.axes)
                variances[span] += row_squares(rest)
        return variances

    def _factor(self) -> Floats:
        return self.axes * self.deviations[:, None] / self.units

    def _suits_float32(self, factor: Floats) -> bool:
        """Whether products with `factor` stay in range, and cancel too little to lose 2 digits."""
        if len(factor) < factor.shape[1] or np.ndim(self.units):
            return False
        if not 1e-15 < self.deviations.min() <= self.deviations.max() < 1e15:
            return False
        precisions = self.deviations**-2 @ np.square(self.axes)
        return bool((row_squares(factor.T) * precisions).max() < _INFLATION)

    def _unreached(self, rows: Floats) -> Floats:
        return _across(rows, self.axes) * (self.prior_deviation / self.units)


class RelatedSpread(NamedTuple):
    """The same for dependent columns so large that the rounding of `Spread.axes` would show.

    X is `X[:, basic] @ relations`, so the data sees only `relations @ weights`. The zeros of the
    relations are exact, and keep the prior's variance away from the columns that they leave out.
    """

    basic: Indices
    relations: Floats
    axes: Floats  # orthonormal rows with the same span
    inverse: Floats  # the relations' pseudo-inverse, transposed
    root: Floats  # `root.T @ root` is the covariance of what the data sees
    prior_deviation: float
    errors: Floats  # of a centred value, in each column

    @classmethod
    def of(cls, problem: Decomposition, noise: float, prior: float) -> Self:
        data, columns = problem.data, problem.reduced.columns
        basic, relations = column_relations(columns, problem.noise)
        (lower, axes), identity = factor_relations(relations), np.eye(len(basic))
        stack = [sqrt(noise) * columns[:, basic], sqrt(prior) * substitute(lower, identity)]
        root = substitute(np.transpose(np.linalg.qr(np.vstack(stack), mode="r")), identity)
        errors = problem.noise / sqrt(data.total_weight)
        errors += EPSILON * np.abs(data.mean[: data.features])
        inverse = substitute(lower, axes, transposed=True)
        return cls(basic, relations, axes, inverse, root, prior**-0.5, errors)

    def covariance(self) -> Floats:
        factor, identity = self.root @ self.inverse, np.eye(len(self.errors))
        return factor.T @ factor + self._unreached(self._unreached(identity).T)

    def variances(self, rows: Floats, origin: Floats) -> Floats:
        variances = np.empty(len(rows))
        for span, block in shifted_blocks(rows, origin):
            seen, errors = block[:, self.basic], _HOLDS * np.abs(block) + self.errors
            block -= seen @ self.relations
            block[np.abs(block) <= errors + errors[:, self.basic] @ np.abs(self.relations)] = 0
            variances[span] = row_squares((seen + block @ self.inverse.T) @ self.root.T)
            variances[span] += row_squares(self._unreached(block))
        return variances

    def departures(self, normal: Floats) -> Floats:
        return normal @ self.axes.T @ self.root @ self.inverse + self._unreached(normal)

    def _unreached(self, rows: Floats) -> Floats:
        rest = _across(rows, self.axes) * self.prior_deviation
        rest[:, self.basic] = 0  # the relations give these entries to their own last digits
        rest[:, self.basic] = -(rest @ self.relations.T)
        return rest


def find_spread(problem: Decomposition, noise: float, prior: float) -> Spread | RelatedSpread:
    """That of the posterior, given the precisions of the noise and of the prior."""
    alpha = prior / noise
    spectrum = problem.spectrum_for(alpha)
    deviations = (noise * np.square(spectrum.values) + prior) ** -0.5
    if spectrum is not problem.spectrum:
        units = problem.units(alpha)
        return Spread(spectrum.right() * units, deviations, prior**-0.5, units)
    if len(deviations) == problem.data.features or problem.noise.max() <= _SLIGHT * sqrt(alpha):
        return Spread(spectrum.right(), deviations, prior**-0.5)
    return RelatedSpread.of(problem, noise, prior)


def _across(rows: Floats, axes: Floats) -> Floats:
    """What is left of the rows without their parts along these orthonormal axes."""
    return rows - (rows @ axes.T) @ axes
