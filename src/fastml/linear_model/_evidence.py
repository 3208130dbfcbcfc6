"""The precisions of the noise and of the prior that make the data most probable (MacKay, 1992)."""

from typing import NamedTuple

import numpy as np

from fastml._core.spectrum import Spectrum
from fastml._core.types import Floats
from fastml.linear_model._squares import Decomposition

_LARGEST = 1e60  # the precisions and their products with squares stay in range
_WEAKEST = 1e-200  # prior to start from; the squares of the weights that it allows stay in range
_ROUNDING = 1e-13  # huge weights never settle further than this share


class Precision(NamedTuple):
    """The Gamma prior on a precision, unless its value is `fixed`, and where its search starts."""

    shape: float
    rate: float
    fixed: float | None
    start: float | None

    def update(self, count: float, square: float) -> float:
        """The best value, given so many normal terms with this sum of squares."""
        count, square = count + 2 * self.shape, square + 2 * self.rate
        return self.fixed or max(count, 1e-300) / max(square, 1e-150)

    def log_density(self, value: float) -> float:
        return 0.0 if self.fixed else float(self.shape * np.log(value) - self.rate * value)


class Ascent(NamedTuple):
    noise: float
    prior: float
    scores: list[float]  # at the start, and after each step
    converged: bool


def maximise_evidence(
    problem: Decomposition, noise: Precision, prior: Precision, max_iter: int, tol: float
) -> Ascent:
    """Climb from the given precisions, or from the variance of y and a prior precision of 1."""
    sizes = np.concatenate([problem.values, np.abs(problem.coordinates[:, 0]), problem.misfit])
    if sizes.max() > _LARGEST:
        raise ValueError(f"BayesianRidge needs X and y to vary by under {_LARGEST}. Rescale them.")
    data = problem.data
    y = data.targets[:, 0] - data.origin[-1]
    variance = np.average((y - np.average(y, weights=data.weights)) ** 2, weights=data.weights)
    start = noise.start or 1 / (variance or np.finfo(float).eps)
    evidence = _Evidence(problem, noise, prior, max_iter, tol)
    ascent = evidence.climb(start, prior.start or 1.0)
    # A prior of 1 can hide a column whose unit calls for a huge weight, and nothing uphill from
    # there reveals it. So also start from a prior that hides nothing, unless that would fit
    # every row, where the evidence grows without bound.
    weak = start * problem.values.min(initial=np.inf) ** 2
    if prior.start is None and _WEAKEST < weak < 1 and len(problem.values) < data.freedom:
        other = evidence.climb(start, weak)
        if other.scores[-1] > ascent.scores[-1] + 1:
            return other
    return ascent


class _Evidence:
    """The log probability of the targets, as a function of the two precisions."""

    def __init__(
        self, problem: Decomposition, noise: Precision, prior: Precision, max_iter: int, tol: float
    ) -> None:
        self._problem, self._noise, self._prior = problem, noise, prior
        self._max_iter, self._tol = max_iter, tol
        self._misfit_square, self._rows = problem.misfit[0] ** 2, problem.data.total_weight
        self._alpha = np.nan  # for which the spectrum was chosen
        self._adopt(problem.spectrum)

    def climb(self, noise: float, prior: float) -> Ascent:
        scores, previous, converged = [], None, False
        while True:
            if self._follow(prior / noise):
                previous = None  # it lies along other vectors
            position, residual_square = self._fit(prior / noise)
            scores.append(self._score(noise, prior, position, residual_square))
            if converged or len(scores) > self._max_iter:
                return Ascent(noise, prior, scores, converged)
            if previous is not None:
                converged = self._has_settled(position, position - previous, noise, prior)
            previous = position
            determined = float((self._squares / (self._squares + prior / noise)).sum())
            prior = self._prior.update(determined, float(position @ position))
            noise = self._noise.update(self._rows - determined, residual_square)

    def _follow(self, alpha: float) -> bool:
        """Keep to the spectrum for about this alpha. Returns whether that is a new one."""
        if self._alpha / 4 < alpha < self._alpha * 4:
            return False
        self._alpha, spectrum = alpha, self._problem.spectrum_for(alpha)
        if is_new := spectrum is not self._spectrum:
            self._adopt(spectrum)
        return is_new

    def _adopt(self, spectrum: Spectrum) -> None:
        self._spectrum, self._squares = spectrum, np.square(spectrum.values)
        self._coordinates = self._problem.reduced.targets[:, 0] @ spectrum.left

    def _has_settled(self, position: Floats, step: Floats, noise: float, prior: float) -> bool:
        """Whether the weights moved by under `tol`, both in their own units and relatively."""
        deviations = (noise * self._squares + prior) ** -0.5
        if (np.abs(step) > self._tol * (np.abs(position) + deviations)).any():
            return False
        moved = np.abs(self._spectrum.expand(step)).sum()
        return bool(moved <= max(self._tol, _ROUNDING * np.abs(position).sum()))

    def _fit(self, alpha: float) -> tuple[Floats, float]:
        """The posterior mean along the right vectors, and its sum of squared residuals."""
        scaled = self._coordinates / (self._squares + alpha)
        shrunk = scaled * alpha
        return scaled * self._spectrum.values, float(self._misfit_square + shrunk @ shrunk)

    def _score(self, noise: float, prior: float, position: Floats, residual_square: float) -> float:
        deviance = (
            self._rows * np.log(2 * np.pi / noise)
            + np.log1p(self._squares * (noise / prior)).sum()
            + noise * residual_square
            + prior * (position @ position)
        )
        return float(self._noise.log_density(noise) + self._prior.log_density(prior) - deviance / 2)
