"""From neighbours to predictions: their weights, and the weighted vote."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fastml._core.parameters import check_choice
from fastml._core.types import Floats, Indices
from fastml._core.validation import as_floats

Weighting: TypeAlias = str | Callable[[Floats], Any] | None

_POWERS = {"uniform": 0, "distance": 1, "inverse_square": 2, None: 0}


def check_weighting(weights: Weighting) -> Weighting:
    return weights if callable(weights) else check_choice("weights", weights, _POWERS)


def weigh(distances: Floats, weighting: Weighting) -> Floats | None:
    """Each neighbour's weight, or None if all are equal. Infinite weights share everything."""
    weights: Floats
    if callable(weighting):
        weights = _check_result(weighting(distances.copy()), distances.shape)
        largest = weights.max(axis=1, keepdims=True)
        weights = np.where(np.isinf(largest), np.isinf(weights), _in_units_of(largest, weights))
        return weights
    if not (power := _POWERS[check_choice("weights", weighting, _POWERS)]):
        return None
    distances = np.minimum(distances, np.finfo(np.float64).max, dtype=np.float64)
    least = distances[:, :1]
    if (closest := least.min()) < 0:
        raise ValueError(f"metric gave {closest}, but weights={weighting!r} needs 0 or more.")
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / _in_units_of(least, distances) ** power
    if not closest:
        weights = np.where(least == 0, distances == 0, weights)
    return weights


def tally(codes: Indices, weights: Floats | None, classes: int) -> Floats:
    """The weight that each row of `codes` gives to each class."""
    cells = codes + np.arange(0, len(codes) * classes, classes)[:, None]
    votes = np.bincount(
        cells.ravel(), None if weights is None else weights.ravel(), len(codes) * classes
    )
    return votes.reshape(len(codes), classes)  # type: ignore[return-value]


def elect(codes: Indices, weights: Floats | None, classes: int) -> Indices:
    """The class with the most weight in each row, and of equals the first."""
    k = codes.shape[1]
    if classes <= 4 * k:
        winners: Indices = tally(codes, weights, classes).argmax(axis=1)
        return winners
    # A row has at most k classes, so number those afresh.
    order = codes.argsort(axis=1, kind="stable")
    codes = np.take_along_axis(codes, order, axis=1)
    local = (np.diff(codes, axis=1, prepend=codes[:, :1]) != 0).cumsum(axis=1)
    winners = elect(local, None if weights is None else np.take_along_axis(weights, order, 1), k)
    places = (local == winners[:, None]).argmax(axis=1, keepdims=True)
    return np.take_along_axis(codes, places, axis=1)[:, 0]


def _in_units_of(unit: Floats, values: Floats) -> Floats:
    """Divide by a power of two near the unit, which changes no vote and keeps sums in range."""
    scaled: Floats = np.ldexp(values, -np.frexp(unit)[1])
    return scaled


def _check_result(result: Any, shape: tuple[int, ...]) -> Floats:
    weights = as_floats(result, "The result of weights").astype(np.float64, copy=False)
    if weights.shape != shape:
        raise ValueError(f"weights must return an array of shape {shape}, not {weights.shape}.")
    if not weights.min() >= 0:
        raise ValueError(f"weights returned {weights.min()}, but a weight must be at least 0.")
    if not (counted := weights.any(axis=1)).all():
        raise ValueError(
            f"weights gave 0 to every neighbour of row {counted.argmin()}, which leaves no "
            "prediction. Use a function that stays above 0."
        )
    return weights
