"""The lasso by QR, for a penalty so small that coordinate descent cannot tell it from rounding.

Descent sees the columns through their products, which hide a combination under 1e-8 of their size.
This solves for the weights in use, drops one that would change sign, and else takes one more in.
"""

import numpy as np

from fastml._core.cholesky import substitute
from fastml._core.spectrum import EPSILON, column_norms
from fastml._core.threads import steps
from fastml._core.types import Floats


def finish(
    columns: Floats,
    target: Floats,
    penalty: float,
    start: Floats,
    epsilon: float,
    tolerance: float,
    most_steps: int,
) -> tuple[Floats, float]:
    """Minimise |target - columns @ w|² / 2 + penalty * |w|₁. Returns w and its duality gap.

    `epsilon` is that of the type to which w will be rounded.
    """
    norms = column_norms(columns)
    units = np.where(norms > 0, norms, 1)
    columns, weights = columns / units, start * units
    # With less of a penalty than this, huge weights on dependent columns would fit their rounding.
    rounding = max(8 * EPSILON, epsilon / 2) * float(np.linalg.norm(target))
    penalties = np.maximum(penalty / units, rounding)
    if np.count_nonzero(weights) > len(columns):  # dropping them one by one would take longer
        weights[:] = 0
    signs, gap = np.sign(weights), float(target @ target) / 2
    for _ in steps(range(most_steps)):
        used = np.flatnonzero(signs)
        best, residual = _solve_with_signs(columns[:, used], target, (penalties * signs)[used])
        if (turns := best * signs[used] < 0).any():
            distances = weights[used][turns] / (weights[used] - best)[turns]
            weights[used] += distances.min() * (best - weights[used])
            dropped = used[turns][distances.argmin()]
            weights[dropped] = signs[dropped] = 0
            continue
        weights[used] = best
        correlations = columns.T @ residual
        excess = np.where(signs, 0, np.abs(correlations) - penalties - rounding).clip(0)
        shrinkage = (excess / (excess + penalties)).max()
        gap = shrinkage * (shrinkage * (residual @ residual) / 2 + penalties @ np.abs(weights))
        if gap <= tolerance:
            break
        signs[excess.argmax()] = np.sign(correlations[excess.argmax()])

    def objective(coef: Floats) -> float:
        misfit = np.square(target - columns @ coef).sum() + np.square(epsilon * coef).sum()
        return float(misfit / 2 + penalties @ np.abs(coef))

    if gap > tolerance and objective(start * units) < objective(weights):  # out of steps
        return start, gap
    return weights / units, gap


def _solve_with_signs(columns: Floats, target: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """The w that minimises |target - columns @ w|² / 2 + slopes @ w, and its residual."""
    rows, count = columns.shape
    basis, triangle = np.linalg.qr(np.vstack([columns, EPSILON * np.eye(count)]))  # never singular
    fit = target @ basis[:rows] - substitute(triangle.T, slopes)
    return substitute(triangle.T, fit, transposed=True), target - basis[:rows] @ fit
