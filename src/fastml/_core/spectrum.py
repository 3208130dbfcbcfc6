"""A singular value decomposition that is accurate whatever the units of the columns.

LAPACK's errs by a rounding of the largest column, which can be all there is of a small one. This
one errs in each column by that column's own noise.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from fastml._core.dependence import factor_relations, find_relations
from fastml._core.eigen import leading_eigenpairs
from fastml._core.types import Floats, Indices

EPSILON = float(np.finfo(np.float64).eps)
SPAN = 2.0**-18  # an eigenvalue this far under the largest still has 10 digits
_SAFE = 1e60  # the squares of numbers within this factor of 1, and their squares, are in range
_LARGE_COLUMN = 1e8  # times the damping: such a column keeps 10 digits beside LAPACK's error
_TINY = float(np.finfo(np.float64).tiny)  # smaller numbers lose digits, and are noise beside others
_OUT_OF_RANGE = "The singular values of the data are outside the range of float64. Rescale it."


class Spectrum(NamedTuple):
    """`(left * values) @ right()`, with orthonormal vectors and positive values, largest first.

    With `mixing`, the right vectors are `mixing.T @ rows`, which is costly to form for wide data
    and seldom needed. Without it they are `rows`.
    """

    left: Floats
    values: Floats
    rows: Floats
    mixing: Floats | None = None

    def right(self, count: int | None = None) -> Floats:
        """The first right vectors, as rows."""
        return self.rows[:count] if self.mixing is None else self.mixing[:, :count].T @ self.rows

    def expand(self, coordinates: Floats) -> Floats:
        """`right().T @ coordinates`."""
        return self.rows.T @ (coordinates if self.mixing is None else self.mixing @ coordinates)


def decompose(matrix: Floats, noise: Floats, count: int) -> Spectrum:
    """The first `count` singular triplets, or all that stand above the noise if they are fewer.

    `matrix` has no more rows than columns. `noise` bounds the norm of each column's error.
    """
    spectrum = _peel(matrix, noise, count)
    if is_clear_of_noise(spectrum, noise) and not _mixes_relations(matrix, noise, spectrum, count):
        return spectrum
    live = _live_columns(noise)
    spectrum = _peel_without_noise(matrix[:, live], noise[live], count)
    right = np.zeros((len(spectrum.values), len(noise)))
    right[:, live] = spectrum.right()
    return Spectrum(spectrum.left, spectrum.values, right)


def decompose_balanced(matrix: Floats, noise: Floats) -> Spectrum:
    """That of `matrix / noise`, down to values of 1, with right vectors divided by `noise` too.

    Those are not orthonormal, but give the solution that is smallest in units of the noise.
    """
    units = np.where(noise > _TINY, noise, inf)
    left, values, right = np.linalg.svd(matrix / units, full_matrices=False)
    kept = values > 1
    return Spectrum(left[:, kept], values[kept], right[kept] / units)


def decompose_damped(
    matrix: Floats, units: Floats, damping: float, count: int, empty: Floats | None
) -> Spectrum:
    """Likewise that of `matrix / units`, for a penalty whose root, `damping`, exceeds its noise.

    LAPACK is the more accurate where large columns cancel, so it first makes those orthogonal.
    Its rounding is kept off `empty`, a unit vector along which the columns have no part.
    """
    scaled = matrix / units
    is_large = column_norms(scaled) > _LARGE_COLUMN * damping
    left, values, turn = np.linalg.svd(scaled[:, is_large], full_matrices=False)
    values[values < 2 * EPSILON * values.max(initial=0)] = 0
    turned = np.hstack([left * values, scaled[:, ~is_large]])
    if empty is not None:
        turned -= np.outer(empty, empty @ turned)
    spectrum = decompose(turned, arithmetic_noise(column_norms(turned), len(turned)), count)
    right = np.empty((len(spectrum.values), len(units)))
    along_large, right[:, ~is_large] = np.hsplit(spectrum.right(), [len(values)])
    right[:, is_large] = along_large @ turn
    return Spectrum(spectrum.left, spectrum.values, right / units)


def column_relations(matrix: Floats, noise: Floats) -> tuple[Indices, Floats]:
    """Independent columns, and `relations` such that `matrix[:, them] @ relations` is all of it."""
    live = _live_columns(noise)
    matrix = matrix[:, live]
    signal, rank = _above_noise(matrix, noise[live])
    basic, found = find_relations(
        signal.right(rank), signal.values[:rank], column_norms(matrix), noise[live]
    )
    relations = np.zeros((rank, len(noise)))
    relations[:, live] = found
    return live[basic], relations


def arithmetic_noise(norms: Floats, rows: int) -> Floats:
    """What factoring so many rows may leave in columns of these norms."""
    return norms * (8 * EPSILON * (sqrt(rows) + sqrt(len(norms))))


def column_norms(matrix: Floats) -> Floats:
    """Norms that neither overflow nor underflow."""
    norms: Floats = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    unsafe = (norms < 1 / _SAFE) | (norms > _SAFE)
    norms[unsafe] = np.hypot.reduce(matrix[:, unsafe], initial=0)
    return norms


def is_clear_of_noise(spectrum: Spectrum, noise: Floats) -> bool:
    """Whether no errors of these sizes could bring a value down to 0."""
    if spectrum.values.min(initial=np.inf) > noise.max():
        return True
    with np.errstate(over="ignore"):
        return bool(np.linalg.norm(spectrum.right() * noise / spectrum.values[:, None]) < 1)


def _mixes_relations(matrix: Floats, noise: Floats, spectrum: Spectrum, count: int) -> bool:
    """Whether some columns depend on others, and noise blurs how.

    It does if the columns differ much in size, or if others nearly depend on each other.
    """
    live = int(np.count_nonzero(noise))
    if len(spectrum.values) >= min(count, live) or len(matrix) < live:
        return False
    norms = column_norms(matrix)[noise > 0]
    smallest = min(norms.min(), 300 * spectrum.values.min(initial=np.inf))
    return bool(noise.max() / smallest > 1e-9 * (smallest / norms.max()))


def _live_columns(noise: Floats) -> Indices:
    return np.flatnonzero(noise > 1e-290 * noise.max())  # their ratios must stay in range


def _above_noise(matrix: Floats, noise: Floats) -> tuple[Spectrum, int]:
    """The spectrum in units of the noise, and the rank: the number of its values above 1."""
    scaled = _peel(matrix / noise, np.ones(len(noise)), min(matrix.shape))
    return scaled, int(np.count_nonzero(scaled.values > 1))


def _peel_without_noise(matrix: Floats, noise: Floats, count: int) -> Spectrum:
    """Settle the rank first."""
    if len(matrix) < len(noise):
        scaled, rank = _above_noise(matrix, noise)
        signal = scaled.left[:, :rank]
        spectrum = _peel(signal.T @ matrix, noise, count)
        return spectrum._replace(left=signal @ spectrum.left)
    basic, relations = column_relations(matrix, noise)
    lower, axes = factor_relations(relations)
    spectrum = _peel(matrix[:, basic] @ lower, noise[basic], min(count, len(basic)))
    return Spectrum(spectrum.left, spectrum.values, spectrum.right() @ axes)


def _peel(matrix: Floats, noise: Floats, count: int) -> Spectrum:
    """Take the triplets that cross-products resolve, remove them, and do the same with the rest.

    A column that is used up is set to zero, or its noise would bury the smaller columns.
    """
    left, values, right = np.empty((len(matrix), 0)), np.empty(0), np.empty((0, len(noise)))
    rest, basis = matrix, None
    while len(values) < count and rest.size:
        scaled, unit, gram = _row_products(rest)
        if not gram.diagonal().any() or (unit < _TINY and len(values)):
            break
        if not unit < inf:
            raise ValueError(_OUT_OF_RANGE)
        squares, vectors = leading_eigenpairs(gram, count - len(values))
        taken = np.count_nonzero(squares[: count - len(values)] > SPAN * squares[0])
        roots = np.sqrt(squares[:taken])
        if not 0 < unit * float(roots[-1]) <= unit * float(roots[0]) < inf:
            raise ValueError(_OUT_OF_RANGE)
        if taken == count:
            return Spectrum(vectors[:, :taken], unit * roots, scaled, vectors[:, :taken] / roots)
        if vectors.shape[1] < len(vectors):
            vectors = np.linalg.qr(vectors, mode="complete")[0]
        rest = vectors.T @ rest
        basis = vectors if basis is None else basis @ vectors
        left = np.hstack([left, basis[:, :taken]])
        values = np.concatenate([values, unit * roots])
        right = np.vstack([right, rest[:taken] / (unit * roots)[:, None]])
        rest, basis = rest[taken:], basis[:, taken:]
        rest -= (rest @ right.T) @ right
        rest[:, column_norms(rest) <= noise] = 0
        # `right` is orthonormal to 10 digits only, and large values magnify what one pass leaves.
        for _ in range(2):
            rest -= (rest @ right.T) @ right
    return Spectrum(left, values, right)


def _row_products(matrix: Floats) -> tuple[Floats, float, Floats]:
    """The matrix in a unit in which it can be squared, that unit, and the products of its rows."""
    with np.errstate(all="ignore"):
        gram = matrix @ matrix.T
    if _SAFE**-2 < gram.diagonal().max() < _SAFE**2:
        return matrix, 1.0, gram
    unit = float(np.abs(matrix).max()) or 1.0
    scaled = matrix / unit
    return scaled, unit, scaled @ scaled.T
