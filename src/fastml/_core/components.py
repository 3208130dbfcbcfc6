"""The principal axes of centred data, exactly or by random projection."""

from typing import NamedTuple

import numpy as np

from fastml._core.centred import Centred, block_height, check_side, spans
from fastml._core.cholesky import probes
from fastml._core.eigen import leading_eigenpairs
from fastml._core.parameters import Random
from fastml._core.reduction import reduce_rows
from fastml._core.spectrum import SPAN, arithmetic_noise, column_norms, decompose
from fastml._core.types import Floats

_SINGLE_SPAN = 2.0**-9  # products in float32 resolve this share of their terms to 5 digits
_LONG_SPAN = 2.0**-3  # and this share, where a whole long row is summed in float32


class Components(NamedTuple):
    axes: Floats  # orthonormal rows
    values: Floats  # the singular values, largest first
    rest: float  # the norm of what the axes leave of the data


def exact_components(data: Centred, wanted: int | float) -> Components:
    """A count of components, or the fewest that hold more than a share of the variance."""
    # The last values of nearly square data are seldom large enough for products to resolve.
    is_tall = data.count > data.features * (1.08 if wanted == data.features else 1)
    if is_tall and (found := _from_products(data, wanted)):
        return found
    is_single_and_wide = data.is_wide and data.rows.dtype == np.float32
    if is_single_and_wide and wanted < data.freedom and (found := _from_single_rows(data, wanted)):
        return found
    matrix = reduce_rows(data).columns
    norms = column_norms(matrix)
    total, noise = _norm(norms), arithmetic_noise(norms, data.count)
    if isinstance(wanted, int) and wanted < data.largest_rank:
        spectrum = decompose(matrix, noise, wanted)
        if _is_resolved(rest := _rest(spectrum.values, total), total, SPAN):
            return Components(spectrum.right(), spectrum.values, rest)
    # What is left is too small to find by subtraction, or it takes every value to know the count.
    spectrum = decompose(matrix, noise, data.largest_rank)
    count = _count(spectrum.values, wanted)
    return _complete(spectrum.right(count), spectrum.values, count, _norm(spectrum.values[count:]))


def random_components(
    data: Centred, count: int, width: int, iterations: int, random: Random
) -> Components:
    """Subspace iteration on `width` vectors (Halko, Martinsson and Tropp, 2011)."""
    short_side = min(data.count, data.features)
    if short_side <= min(4 * (iterations + 1) * width, max(data.rows.shape) / 10):
        return exact_components(data, count)  # it costs less
    rows, unit = data.whole(data.rows.dtype), 1.0
    if not _can_square(total := _frobenius(rows)):
        rows /= (unit := float(np.abs(rows).max()) or 1.0)
        total = _frobenius(rows)
    matrix = rows if data.is_wide else rows.T
    # Only the short side is made orthogonal, which costs next to nothing.
    image = random.standard_normal((width, matrix.shape[1])).astype(rows.dtype)
    for _ in range(iterations + 1):
        basis = np.linalg.qr(matrix @ image.T)[0]
        image = basis.T @ matrix
    image = image.astype(np.float64, copy=False)
    spectrum = decompose(image, arithmetic_noise(column_norms(image), width), count)
    axes = spectrum.right() if data.is_wide else spectrum.left.T @ basis.T
    span = _SINGLE_SPAN if rows.dtype == np.float32 else SPAN
    if not _is_resolved(rest := _rest(spectrum.values, total), total, span):
        rest = _measure_rest(rows, axes.astype(rows.dtype))
    return _complete(axes, unit * spectrum.values, count, unit * rest)


def _from_products(data: Centred, wanted: int | float) -> Components | None:
    """The components from the columns' products in the data's own type, if those resolve them."""
    is_single = data.rows.dtype == np.float32
    products = data.products_in(np.float32) if is_single else data.products
    if not products:
        return None
    return _from_gram(products.gram, wanted, _SINGLE_SPAN if is_single else 0)


def _from_single_rows(data: Centred, wanted: int | float) -> Components | None:
    """The same from the products of float32 rows. `decompose` starts from those in float64."""
    check_side(data.count, "rows and columns")
    if not _can_square(_frobenius(rows := data.whole(np.float32))):
        return None
    if not (found := _from_gram((rows @ rows.T).astype(np.float64), wanted, _LONG_SPAN)):
        return None
    return found._replace(axes=(found.axes / found.values[:, None]).astype(np.float32) @ rows)


def _from_gram(gram: Floats, wanted: int | float, single_span: float) -> Components | None:
    """The leading eigenvectors, if resolved. `single_span` is 0 for products formed in float64."""
    squares, vectors = leading_eigenpairs(gram, wanted if isinstance(wanted, int) else len(gram))
    values, total = np.sqrt(squares.clip(0)), np.sqrt(gram.trace())
    count = _count(values, wanted)
    axes, rest = vectors[:, :count].T, _rest(values[:count], total)
    least = single_span * (np.square(axes) @ gram.diagonal())
    if (squares[:count] <= np.maximum(least, SPAN * squares[0])).any():
        return None
    if count == len(gram):
        return Components(axes, values, 0.0)
    is_resolved = _is_resolved(rest, total, single_span or SPAN)
    return Components(axes, values[:count], rest) if is_resolved else None


def _count(values: Floats, wanted: int | float) -> int:
    if isinstance(wanted, int):
        return wanted
    if not values.any():
        return 1
    held = np.square(values / values[0]).cumsum()
    # A share that equals the wanted one but for rounding is not more than it.
    return 1 + int(np.searchsorted(held[:-1], wanted * held[-1] * (1 + 1e-14)))


def _complete(axes: Floats, values: Floats, count: int, rest: float) -> Components:
    """Make up the count with axes along which the data does not vary."""
    if missing := count - len(axes):
        extra = probes(axes.shape[1], missing)
        for _ in range(2):
            extra = np.linalg.qr(extra - axes.T @ (axes @ extra))[0]
        axes = np.vstack([axes, extra.T])
    return Components(axes, np.pad(values[:count], (0, missing)), rest)


def _rest(values: Floats, total: float) -> float:
    """The norm that is left of `total` without these singular values."""
    return total * float(np.sqrt(max(0, 1 - (_norm(values) / (total or 1)) ** 2)))


def _is_resolved(rest: float, total: float, span: float) -> bool:
    """Whether subtracting squares that resolve this share left enough digits in `_rest`."""
    return bool(rest > total * np.sqrt(span))


def _measure_rest(rows: Floats, axes: Floats) -> float:
    """The norm of what the axes leave of the rows."""
    blocks = (rows[span] for span in spans(len(rows), max(64, block_height(rows.shape[1]))))
    return _norm(np.array([_frobenius(block - block @ axes.T @ axes) for block in blocks]))


def _can_square(norm: float) -> bool:
    """Whether the products of rows with this norm in all are well inside float32's range."""
    return 1e-8 < norm < 1e12


def _frobenius(rows: Floats) -> float:
    with np.errstate(all="ignore"):
        return float(np.sqrt(np.vecdot(rows, rows).sum(dtype=np.float64)))


def _norm(vector: Floats) -> float:
    return float(column_norms(vector[:, None])[0])
