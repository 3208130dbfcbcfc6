"""The precisions of the noise and of the prior that make the data most probable (MacKay, 1992)."""

from typing import NamedTuple

import numpy as np

from fastml._core.types import Floats
from fastml.linear_model._squares import Decomposition

_LARGEST = 1e60  # the precisions and their products with squares stay in range
_WEAKEST = 1e-200  # prior to start from; the squares of the weights that it allows stay in range
_ROUNDING = 1e-13  # huge weights never settle further than this share


class Precision(NamedTuple):
    """The Gamma prior on a precision, unless its value is `fixed`."""

    shape: float
    rate: float
    fixed: float | None

    def update(self, count: float, square: float) -> float:
        """The best value, given so many normal terms with this sum of squares."""
        return self.fixed or max(count + 2 * self.shape, 1e-300) / max(
            square + 2 * self.rate, 1e-150
        )

    def log_density(self, value: float) -> float:
        return 0.0 if self.fixed else float(self.shape * np.log(value) - self.rate * value)


class Ascent(NamedTuple):
    noise: float
    prior: float
    scores: list[float]  # at the start, and after each step
    converged: bool


class Evidence:
    """The log probability of the targets, as a function of the two precisions."""

    def __init__(self, problem: Decomposition, noise: Precision, prior: Precision) -> None:
        self._problem, self._noise, self._prior = problem, noise, prior
        sizes = np.concatenate([problem.values, np.abs(problem.coordinates[:, 0]), problem.misfit])
        if sizes.max() > _LARGEST:
            raise ValueError(
                f"BayesianRidge needs X and y to vary by under {_LARGEST}. Rescale them."
            )
        self._squares, self._coordinates = np.square(problem.values), problem.coordinates[:, 0]
        self._misfit_square, self._rows = problem.misfit[0] ** 2, problem.data.total_weight

    def maximise(
        self, noise: float | None, prior: float | None, max_iter: int, tol: float
    ) -> Ascent:
        """Climb from the given precisions, or from the variance of y and a prior precision of 1."""
        data = self._problem.data
        y = data.targets[:, 0] - data.origin[-1]
        variance = np.average((y - np.average(y, weights=data.weights)) ** 2, weights=data.weights)
        noise = noise or 1 / (variance or np.finfo(float).eps)
        ascent = self._climb(noise, prior or 1.0, max_iter, tol)
        # A prior of 1 can hide a column whose unit calls for a huge weight, and nothing uphill from
        # there reveals it. So also start from a prior that hides nothing, unless that would fit
        # every row, where the evidence grows without bound.
        weak = noise * self._squares.min(initial=np.inf)
        if prior is None and _WEAKEST < weak < 1 and len(self._squares) < data.freedom:
            other = self._climb(noise, weak, max_iter, tol)
            if other.scores[-1] > ascent.scores[-1] + 1:
                return other
        return ascent

    def _climb(self, noise: float, prior: float, max_iter: int, tol: float) -> Ascent:
        scores, previous, converged = [], None, False
        while True:
            position, residual_square = self._fit(noise, prior)
            scores.append(self._score(noise, prior, position, residual_square))
            if converged or len(scores) > max_iter:
                return Ascent(noise, prior, scores, converged)
            if previous is not None:
                converged = self._has_settled(position, previous, noise, prior, tol)
            previous = position
            determined = float((self._squares / (self._squares + prior / noise)).sum())
            prior = self._prior.update(determined, float(position @ position))
            noise = self._noise.update(self._rows - determined, residual_square)

    def _has_settled(
        self, position: Floats, previous: Floats, noise: float, prior: float, tol: float
    ) -> bool:
        """Whether the weights moved by under `tol`, both in their own units and relatively."""
        step = position - previous
        sizes = np.abs(position) + self.deviations(noise, prior)
        if (np.abs(step) > tol * sizes).any():
            return False
        moved = np.abs(self._problem.spectrum.expand(step)).sum()
        return bool(moved <= max(tol, _ROUNDING * np.abs(position).sum()))

    def deviations(self, noise: float, prior: float) -> Floats:
        """The posterior's standard deviations along the right vectors."""
        return (noise * self._squares + prior) ** -0.5

    def _fit(self, noise: float, prior: float) -> tuple[Floats, float]:
        """The posterior mean along the right vectors, and its sum of squared residuals."""
        scaled = self._coordinates / (self._squares + prior / noise)
        shrunk = scaled * (prior / noise)
        return scaled * self._problem.values, float(self._misfit_square + shrunk @ shrunk)

    def _score(self, noise: float, prior: float, position: Floats, residual_square: float) -> float:
        deviance = (
            self._rows * np.log(2 * np.pi / noise)
            + np.log1p(self._squares * (noise / prior)).sum()
            + noise * residual_square
            + prior * (position @ position)
        )
        return float(self._noise.log_density(noise) + self._prior.log_density(prior) - deviance / 2)
