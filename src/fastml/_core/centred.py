"""The centring that linear models and PCA share, one block of rows at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastml._core.types import Data, Floats, Indices
from fastml._core.validation import not_finite_error

LARGEST_SIDE = 2**15  # a square matrix of float64 with this side takes 8 GiB

_BLOCK_VALUES = 2**16  # these stay in the cache between being centred and being used
_PRODUCT_ROWS = 4096  # with fewer, adding up the blocks' products slows BLAS by over 5%
_TRANSPOSED_ROWS = 32  # transposing is quick only in runs of several cache lines
_NARROW = 16  # numpy walks rows shorter than this several times slower than it walks columns


class Products(NamedTuple):
    gram: Floats  # X'X
    moments: Floats  # X'Y
    squares: Floats  # of each column, and then of each target


class Centred:
    """Rows and their targets, less their weighted means and times the roots of their weights.

    Nothing is copied until it is asked for. A mean is held in two parts, a first guess and a small
    remainder, because one float cannot hold it well enough when the data lies far from zero.

    `rows` may hold NaN or infinity. The first pass notices, and names the place in `source`.
    """

    def __init__(
        self,
        rows: Floats,
        targets: Floats | None = None,
        weights: Floats | None = None,
        *,
        centre: bool = True,
        source: Data = None,
    ) -> None:
        self.rows, self.weights, self.centre, self._source = rows, weights, centre, source
        self.count, self.features = rows.shape
        self.targets = np.empty((self.count, 0)) if targets is None else targets
        self.width = self.features + self.targets.shape[1]
        self.roots = np.ones(self.count) if weights is None else np.sqrt(weights)
        self.total_weight = float(self.count if weights is None else weights.sum())
        self.freedom = (self.count if weights is None else int(np.count_nonzero(weights))) - centre
        self.largest_rank = min(self.freedom, self.features)
        self.is_wide = self.count <= self.features
        # A few targets can pass for columns. With many, their products with each other would cost.
        self.has_few_targets = self.targets.shape[1] <= 4 + self.features // 3
        self.origin = np.zeros(self.width)
        if centre:
            self.origin[: self.features] = _rough_mean(rows, weights)
            self.origin[self.features :] = _rough_mean(self.targets, weights)

    def subset(self, indices: Indices) -> "Centred":
        """Some of the rows, about their own mean."""
        weights = None if self.weights is None else self.weights[indices]
        if not len(rows := self.rows[indices]) or (weights is not None and not weights.any()):
            raise ValueError("A fold has no rows with any weight. Use fewer folds, or shuffle.")
        return Centred(rows, self.targets[indices], weights, centre=self.centre)

    @cached_property
    def remainder(self) -> Floats:
        """The means of the columns and of the targets, less `origin`."""
        return self._mean_of(self._shifted(np.float64, block_height(self.width)))

    @property
    def mean(self) -> Floats:
        return self.origin + self.remainder

    def blocks(self, height: int | None = None) -> Iterator[tuple[slice, Floats]]:
        """The columns and targets side by side, in float64. Each block overwrites the last."""
        remainder = self.remainder
        for span, block in self._shifted(np.float64, height or block_height(self.width)):
            yield span, self._take_off(remainder, span, block)

    def whole(self, dtype: DTypeLike = np.float64, *, by_column: bool = False) -> Floats:
        """All the blocks in one new array, which is in Fortran's order if `by_column`."""
        whole = np.empty((self.count, self.width), dtype, order="F" if by_column else "C")
        height = max(block_height(self.width), _TRANSPOSED_ROWS * by_column)
        self.remainder = self._mean_of(self._shifted(dtype, height, whole))
        for span in spans(self.count, self.count if self.weights is None else height):
            self._take_off(self.remainder.astype(dtype), span, whole[span])
        return whole

    @cached_property
    def products(self) -> Products | None:
        """Those of `whole()`, or None if squares overflow or underflow."""
        return self.products_in(np.float64)

    def products_in(self, dtype: DTypeLike) -> Products | None:
        """`products`, from a single pass. Each block's are formed in `dtype`."""
        check_side(features := self.features, "columns")
        table, (squares, sums) = np.zeros((self.width, features)), np.zeros((2, self.width))
        with np.errstate(all="ignore"):
            for span, block in self._shifted(dtype, self.product_height):
                if self.has_few_targets:
                    product = block.T @ block
                    table += product[:, :features]
                    squares += product.diagonal()
                else:
                    table += block.T @ block[:, :features]
                    squares += np.einsum("ij,ij->j", block, block)
                sums += self._sum(span, block)
            if not (self._are_finite(sums) and self.can_square(squares, dtype)):
                return None
        self.remainder = sums * (self.centre / self.total_weight)
        excess = self.remainder * np.sqrt(self.total_weight)
        table -= np.outer(excess, excess[:features])
        return Products(table[:features], table[features:].T, squares - np.square(excess))

    @property
    def product_height(self) -> int:
        """Enough rows that a block's product with itself outweighs handling the result."""
        return max(block_height(self.width), _PRODUCT_ROWS, 4 * self.features)

    def can_square(self, squares: Floats, dtype: DTypeLike = np.float64) -> bool:
        """Whether these sums of squares of the columns and targets are far inside the range."""
        limit = np.finfo(np.dtype(dtype).name).max ** 0.8
        if not (squares < limit).all():
            return False
        # Too small a sum is right if the column is constant.
        small = np.flatnonzero(squares < 1 / limit)
        columns, targets = small[small < self.features], small[small >= self.features]
        for span in spans(self.count, block_height(len(small))) if len(small) else ():
            picked = [self.rows[span, columns], self.targets[span, targets - self.features]]
            if self.roots[span] @ (np.hstack(picked) != self.origin[small]).any(axis=1):
                return False
        return True

    def _shifted(
        self, dtype: DTypeLike, height: int, whole: Floats | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """`blocks`, measured from `origin` rather than from the mean, and kept in `whole`."""
        features, origin = self.features, self.origin.astype(dtype)
        buffer = _buffer(min(height, self.count), self.width, dtype)
        for span in spans(self.count, height):
            if whole is not None and whole.flags.c_contiguous:
                block = whole[span]
            else:
                block = buffer[: span.stop - span.start]
            np.subtract(self.rows[span], origin[:features], out=block[:, :features])
            np.subtract(self.targets[span], origin[features:], out=block[:, features:])
            if self.weights is not None:
                block *= self.roots[span, None]
            if whole is not None:
                whole[span] = block  # numpy skips this if they are the same memory
            yield span, block

    def _take_off(self, remainder: Floats, span: slice, block: Floats) -> Floats:
        block -= remainder if self.weights is None else self.roots[span, None] * remainder
        return block

    def _mean_of(self, blocks: Iterator[tuple[slice, Floats]]) -> Floats:
        sums = np.zeros(self.width)
        with np.errstate(all="ignore"):
            for span, block in blocks:
                sums += self._sum(span, block)
        if not self._are_finite(sums):
            raise ValueError("The sums of the data overflow. Divide it by a constant first.")
        return sums * (self.centre / self.total_weight)

    def _sum(self, span: slice, block: Floats) -> Floats:
        return self.roots[span].astype(block.dtype, copy=False) @ block

    def _are_finite(self, sums: Floats) -> bool:
        """False if the sums overflowed. Raises an error if it is the rows that are not finite."""
        if np.isfinite(sums).all():
            return True
        if np.isfinite(self.rows).all():
            return False
        raise not_finite_error(self.rows, "X", self._source)


def shifted_blocks(rows: Floats, origin: Floats) -> Iterator[tuple[slice, Floats]]:
    """`rows - origin`, in pieces. Each overwrites the last."""
    count, width = rows.shape
    height = max(block_height(width), 256)  # fewer would read a large right-hand side too often
    buffer = _buffer(min(height, count), width, np.result_type(rows, origin))
    for span in spans(count, height):
        yield span, np.subtract(rows[span], origin, out=buffer[: span.stop - span.start])


def shifted_product(rows: Floats, origin: Floats, matrix: Floats) -> Floats:
    """`(rows - origin) @ matrix`, without a copy of the rows."""
    product = np.empty((len(rows), *matrix.shape[1:]), np.result_type(rows, origin, matrix))
    for span, block in shifted_blocks(rows, origin):
        np.matmul(block, matrix, out=product[span])
    return product


def spans(count: int, height: int) -> Iterator[slice]:
    return (slice(start, min(start + height, count)) for start in range(0, count, height))


def block_height(width: int) -> int:
    return max(1, _BLOCK_VALUES // max(1, width))


def check_side(side: int, name: str) -> None:
    if side > LARGEST_SIDE:
        raise ValueError(
            f"With {side:,} {name} this needs a square matrix of {side**2 / 2**27:,.0f} GiB, and "
            f"the limit is {LARGEST_SIDE:,}. Use fewer, or reduce the data first with "
            "PCA(svd_solver='randomized')."
        )


def _rough_mean(rows: Floats, weights: Floats | None) -> Floats:
    """A point near the mean, in the rows' own type. For a constant column it is that constant.

    The mean of every 64th row is within 8 standard deviations, so correcting products for the rest
    of the way loses 6 bits at worst. Weights allow no such bound, so then every row counts.
    """
    if weights is None:
        rows = rows[:: max(1, min(len(rows) // 64, 64))]
        weights = np.ones(len(rows))
    anchor, shares = rows[weights.argmax()].astype(np.float64), weights / weights.sum()
    with np.errstate(all="ignore"):
        offset = sum(shares[span] @ block for span, block in shifted_blocks(rows, anchor))
        mean: Floats = anchor + offset
        return mean.astype(rows.dtype)


def _buffer(height: int, width: int, dtype: DTypeLike) -> Floats:
    return np.empty((height, width), dtype, order="F" if width < _NARROW else "C")
