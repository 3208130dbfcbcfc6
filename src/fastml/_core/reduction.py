"""Tall data, reduced to a triangle that has the same cross-products."""

from typing import Any, NamedTuple

import numpy as np

from fastml._core.centred import Centred, check_side
from fastml._core.cholesky import Cholesky, substitute
from fastml._core.types import Floats

WORST_CONDITION = 1e6  # cross-products then still give every singular value to 10 digits


class Reduction(NamedTuple):
    """Columns and targets in an orthonormal basis of at most as many vectors as there are columns.

    `cholesky` is None unless they came from cross-products, which square the condition.
    """

    columns: Floats
    targets: Floats
    cholesky: Cholesky | None = None


def reduce_rows(data: Centred) -> Reduction:
    """From cross-products where their condition allows, and otherwise by Householder's QR."""
    features = data.features
    check_side(min(data.count, features), "rows and columns")
    if data.is_wide:
        whole = data.whole()
        return Reduction(whole[:, :features], whole[:, features:])
    if (products := data.products) and (cholesky := Cholesky.of(products.gram, WORST_CONDITION)):
        columns = cholesky.lower.T * (products.gram.diagonal() > 0)
        return Reduction(columns, substitute(cholesky.lower, products.moments), cholesky)
    reduced: Any = np.empty((0, data.width))
    for _, block in data.blocks(data.product_height):
        stack = np.concatenate([reduced, block])
        if data.has_few_targets:
            reduced = np.linalg.qr(stack, mode="r")
        else:
            basis, triangle = np.linalg.qr(stack[:, :features])
            reduced = np.hstack([triangle, basis.T @ stack[:, features:]])
    return Reduction(reduced[:features, :features], reduced[:features, features:])
