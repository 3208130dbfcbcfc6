"""Tall data, reduced to a square that has the same cross-products."""

from typing import Any, NamedTuple

import numpy as np

from fastml._core.centred import Centred, Products, check_side
from fastml._core.cholesky import Cholesky, substitute
from fastml._core.spectrum import EPSILON
from fastml._core.types import Floats

WORST_CONDITION = 1e6  # cross-products then still give every singular value to 10 digits
_ROUNDING = 4 * EPSILON  # that each column of unit norm may leave in a combination


class Reduction(NamedTuple):
    """Columns and targets in an orthonormal basis of at most as many vectors as there are columns.

    `condition` is that of the cross-products from which they came, or None if they did not.
    """

    columns: Floats
    targets: Floats
    condition: float | None = None


def reduce_rows(data: Centred, *, leverages: bool = False) -> Reduction:
    """From cross-products where their condition allows, and otherwise by Householder's QR.

    With `leverages`, one that is within rounding of 1 must be told from 1.
    """
    features = data.features
    check_side(min(data.count, features), "rows and columns")
    if data.is_wide:
        whole = data.whole()
        return Reduction(whole[:, :features], whole[:, features:])
    if products := data.products:
        if cholesky := Cholesky.of(products.gram, WORST_CONDITION):
            columns = cholesky.lower.T * (products.gram.diagonal() > 0)
            targets = substitute(cholesky.lower, products.moments)
            return Reduction(columns, targets, cholesky.condition)
        if reduction := _reduce_in_two_passes(data, products, leverages):
            return reduction
    return _reduce_by_reflections(data)


def _reduce_in_two_passes(data: Centred, products: Products, leverages: bool) -> Reduction | None:
    """For columns that are well conditioned but for some relations, as one-hot columns are.

    Cross-products resolve the strong directions. A second pass measures the rows along the weak
    ones. What the strong do not explain of that must be mere rounding, or well conditioned itself.
    """
    features, norms = data.features, np.sqrt(products.gram.diagonal())
    units = np.where(norms > 0, norms, 1)[:, None]
    squares, vectors = np.linalg.eigh(products.gram / units / units.T)
    count = np.count_nonzero(squares <= 1 / WORST_CONDITION)
    weak, strong, roots = vectors[:, :count].T, vectors[:, count:].T, np.sqrt(squares[count:, None])
    across, within = data.mixed_products(
        np.pad(weak.T / units, ((0, data.width - features), (0, 0)))
    )
    overlap = strong @ (across[:features] / units) / roots

    rest, turn = np.linalg.eigh(within - overlap.T @ overlap)
    rounding = _ROUNDING**2 * features
    is_real, doubt = rest > rounding, EPSILON * np.sqrt(data.count) * within.trace()
    if is_real.any() and (leverages or rest[is_real][0] * WORST_CONDITION < within.trace()):
        return None
    if doubt > rounding and not is_real.all():
        return None

    lengths, turn = np.sqrt(rest[is_real, None]), turn[:, is_real].T
    targets = strong @ (products.moments / units) / roots
    weak_targets = turn @ (across[features:].T - overlap.T @ targets) / lengths
    columns = np.vstack([roots * strong + overlap @ weak, lengths * turn @ weak]) * norms
    square = ((0, features - len(columns)), (0, 0))
    targets = np.vstack([targets, weak_targets])
    return Reduction(np.pad(columns, square), np.pad(targets, square), WORST_CONDITION)


def _reduce_by_reflections(data: Centred) -> Reduction:
    features = data.features
    reduced: Any = np.empty((0, data.width))
    for _, block in data.blocks(data.product_height):
        stack = np.concatenate([reduced, block])
        if data.has_few_targets:
            reduced = np.linalg.qr(stack, mode="r")
        else:
            basis, triangle = np.linalg.qr(stack[:, :features])
            reduced = np.hstack([triangle, basis.T @ stack[:, features:]])
    return Reduction(reduced[:features, :features], reduced[:features, features:])
