"""Statistics of a matrix's columns, and the map that rescales them.

Results are float64. NaN is skipped, and a column with nothing else has NaN statistics. Infinity
raises an error, which names its place in `source`, the data as the user gave it.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from fastml._core.threads import chunks, run, run_chunks
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import column_names, copy_as, reject_infinity
from fastml._kernels import columns

Bounds: TypeAlias = tuple[int, int, int, int]  # top, bottom, left, right
Interval: TypeAlias = tuple[Floats | float, Floats | float]  # each column's origin and span

_PASS_COST = 0.4  # nanoseconds for a value
_PILOT_ROWS = 64
_MOST_PASSES = 50  # each gains some 13 digits of the mean, so over 3 takes extreme weights


class Moments(NamedTuple):
    """Each column's weight, mean and variance, in forms that neither round off nor overflow."""

    weight: Floats
    mean: Floats
    remainder: Floats  # what rounding took from the mean
    scaled_variance: Floats  # the variance over unit**2
    unit: Floats  # a power of two

    @property
    def variance(self) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return self.scaled_variance * self.unit * self.unit

    @property
    def deviation(self) -> Floats:
        return np.sqrt(self.scaled_variance) * self.unit

    def gap_to(self, other: "Moments") -> Floats:
        """The other mean minus this one."""
        return (other.mean - self.mean) + (other.remainder - self.remainder)

    def merge(self, other: "Moments", source: Data = None) -> "Moments":
        """The moments of both sets of rows together."""
        check_span(np.fmin(self.mean, other.mean), np.fmax(self.mean, other.mean), source)
        with np.errstate(all="ignore"):
            weight = self.weight + other.weight
            mine, theirs, gap = self.weight / weight, other.weight / weight, self.gap_to(other)
            unit = power_of_two(np.max([self.deviation, other.deviation, np.abs(gap)], axis=0))
            variance = mine * theirs * (gap / unit) ** 2
            for share, part in (mine, self), (theirs, other):
                ratio = np.where(part.scaled_variance > 0, part.unit / unit, 0)
                variance += share * part.scaled_variance * ratio * ratio
            both = (weight, *_add(self.mean, self.remainder + theirs * gap), variance, unit)
        return Moments(*np.where(other.weight == 0, self, np.where(self.weight == 0, other, both)))


def column_moments(rows: Floats, weights: Floats | None = None, source: Data = None) -> Moments:
    """A constant column has its value as its mean, and a variance of exactly 0."""
    weight_unit = 1.0
    if weights is not None:
        weights = weights / (weight_unit := float(power_of_two(weights.max())))
        if not weights.all():
            reject_infinity(rows, source)
            rows, weights = rows[weights > 0], weights[weights > 0]
    with np.errstate(all="ignore"):
        moments, unsafe = _centred_moments(rows, weights)
        unit = moments.unit
        if unsafe.any():
            least, greatest = column_extremes(rows, source)
            check_span(least, greatest, source)
            unit = np.where(unsafe, power_of_two(np.fmax(-least, greatest)), 1)
            moments, _ = _centred_moments(rows / unit, weights)
        weight, mean, remainder, variance, _ = moments
        return Moments(weight * weight_unit, mean * unit, remainder * unit, variance, unit)


def column_extremes(rows: Floats, source: Data = None) -> tuple[Floats, Floats]:
    """Each column's least and greatest value."""
    parts = _summarise(partial(columns.extremes, rows), rows, 2)
    least = reduce(np.minimum, [part[0] for part in parts])
    greatest = reduce(np.maximum, [part[1] for part in parts])
    if least.min() == -np.inf or greatest.max() == np.inf:
        reject_infinity(rows, source)
    empty = least > greatest
    least[empty] = greatest[empty] = np.nan
    return least, greatest


def column_quantiles(rows: Floats, shares: Floats, source: Data = None) -> tuple[Floats, Floats]:
    """Linearly interpolated quantiles, a row for each share, and what rounding took from them."""
    check_span(*column_extremes(rows, source), source)
    ordered = copy_as(rows.T, rows.dtype)
    last = np.empty(len(ordered))

    def sort(start: int, stop: int) -> None:
        ordered[start:stop].sort()  # NaN goes to the end
        last[start:stop] = len(rows) - 1
        if np.isnan(ordered[start:stop, -1]).any():
            last[start:stop] -= np.isnan(ordered[start:stop]).sum(axis=1)

    run_chunks(sort, len(ordered), 8 * len(rows))
    places, each = np.outer(shares, np.maximum(last, 0)), np.arange(len(ordered))
    below = ordered[each, np.floor(places).astype(np.intp)].astype(np.float64)
    above = ordered[each, np.ceil(places).astype(np.intp)]
    return _add(below, (above - below) * (places % 1))


def rescale(rows: Floats, old: Interval, new: Interval, source: Data = None) -> Floats:
    """A new matrix, in which each column's `old` interval has become its `new` one."""
    constants = np.empty((4, rows.shape[1]))
    constants[0], constants[1], constants[2], constants[3] = *old, *new
    out = np.empty_like(rows)
    if not all(run(lambda tile: columns.rescale(rows, constants, tile, out), _tiles(rows))):
        reject_infinity(rows, source)
    return out


def check_span(least: Floats, greatest: Floats, source: Data) -> None:
    """Refuse a column that holds two values whose difference overflows."""
    for column in np.flatnonzero(greatest / 2 - least / 2 > np.finfo(np.float64).max / 2):
        names = column_names(source)
        raise ValueError(
            f"Column {repr(names[column]) if names else column} of X runs from {least[column]} to "
            f"{greatest[column]}, a span that float64 cannot hold. Divide it by 2 first."
        )


def is_safe_square(means: Floats) -> Array:
    """Whether a mean of squares is finite, and too large for those that underflowed to count."""
    return (means > 1e-280) & (means < np.inf)


def power_of_two(sizes: Floats) -> Floats:
    """A normal float that divides exactly, and brings each size under 2."""
    return np.ldexp(0.5, np.frexp(np.fmax(sizes, np.finfo(np.float64).tiny))[1])


def _centred_moments(rows: Floats, weights: Floats | None) -> tuple[Moments, Array]:
    """The moments, and a mask of the columns whose squares overflowed or vanished.

    Sums are taken about a guess at the mean. Their difference loses digits only if the guess is
    many deviations off, and then the pass is repeated from the mean that it found.
    """

    def sums_about(centres: Floats, part: Floats) -> Floats:
        return reduce(np.add, _summarise(partial(columns.sums, part, weights, centres), part, 4))

    centres = _finite_or_zero(rows[0])
    if len(rows) > 4 * _PILOT_ROWS:
        weight, gaps, *_ = sums_about(centres, rows[:_PILOT_ROWS])
        centres = _finite_or_zero(centres + gaps / weight)
    for _ in range(_MOST_PASSES):
        weight, gaps, squares, sizes = sums_about(centres, rows)
        shift, mean_square = gaps / weight, squares / weight
        mean, remainder = _add(centres, shift)
        unsafe = (sizes > 0) & ~is_safe_square(mean_square)
        far = (shift * shift > 0.99 * mean_square) & (mean != centres) & ~unsafe
        if not far.any():
            break
        centres = np.where(far, mean, centres)
    variance = np.maximum(mean_square - shift * shift, 0)
    return Moments(weight, mean, remainder, variance, np.ones(len(mean))), unsafe


def _summarise(kernel: Callable[[Bounds, Floats], None], rows: Floats, height: int) -> list[Floats]:
    """The kernel's results for every column: one table for each range of rows, in order."""

    def summary(tile: Bounds) -> Floats:
        out = np.empty((height, tile[3] - tile[2]))
        kernel(tile, out)
        return out

    parts = run(summary, _tiles(rows))
    return parts if parts[0].shape[1] == rows.shape[1] else [np.hstack(parts)]


def _tiles(rows: Floats) -> list[Bounds]:
    """Cuts across the longer side, so that partial results stay small beside the data."""
    height, width = rows.shape
    if height >= width:
        return [(top, bottom, 0, width) for top, bottom in chunks(height, width * _PASS_COST)]
    return [(0, height, left, right) for left, right in chunks(width, height * _PASS_COST, 512)]


def _add(large: Floats, small: Floats) -> tuple[Floats, Floats]:
    """The rounded sum, and what rounding took from it."""
    total = large + small
    return total, (large - total) + small


def _finite_or_zero(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.float64(0))
