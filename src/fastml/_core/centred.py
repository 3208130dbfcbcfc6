"""The centring that linear models and PCA share, one block of rows at a time."""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastml._core.lazy import cached_property
from fastml._core.machine import aligned
from fastml._core.products import WIDEST, narrow_products
from fastml._core.threads import run_chunks
from fastml._core.types import Data, Floats, Indices
from fastml._core.validation import not_finite_error
from fastml._kernels import centring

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
    def roots(self) -> Floats:
        return np.ones(self.count) if self.weights is None else np.sqrt(self.weights)

    @cached_property
    def constant(self) -> Floats:
        """The unit vector that centring takes out of each column, or zeros without centring."""
        return self.roots * (self.centre / sqrt(self.total_weight))

    @cached_property
    def remainder(self) -> Floats:
        """The means of the columns and of the targets, less `origin`."""
        # Shares of the total weight keep their digits even where the weights have underflowed.
        roots = None if self.weights is None else self.roots / sqrt(self.total_weight)
        rows = centring.Rows(self.origin, np.zeros(self.width), self.rows, self.targets, roots)

        def add_up(start: int, stop: int) -> Floats:
            rows.add_sums(sums := np.zeros(self.width), start, stop)
            return sums

        with np.errstate(all="ignore"):
            sums: Floats = np.sum(run_chunks(add_up, self.count, self._row_cost), axis=0)
        if not self._are_finite(sums):
            raise ValueError("The sums of the data overflow. Divide it by a constant first.")
        return sums * self.centre / (self.count if roots is None else 1)

    @property
    def mean(self) -> Floats:
        return self.origin + self.remainder

    def blocks(self, height: int | None = None) -> Iterator[tuple[slice, Floats]]:
        """The columns and targets side by side, in float64. Each block overwrites the last."""
        return self._blocks(np.float64, self.remainder, height or block_height(self.width))

    def whole(self, dtype: DTypeLike = np.float64, *, by_column: bool = False) -> Floats:
        """All the blocks in one new array, which is in Fortran's order if `by_column`."""
        rows, shape = self._kernel(dtype, self.remainder), (self.count, self.width)
        whole = aligned(shape[::-1] if by_column else shape, np.dtype(dtype))
        if not by_column:
            return self._fill(rows, whole, 0)
        height = max(block_height(self.width), _TRANSPOSED_ROWS)

        def fill_columns(start: int, stop: int) -> None:
            buffer = np.empty((height, self.width), dtype)
            for first in range(start, stop, height):
                rows.fill(block := buffer[: stop - first], first)
                whole[:, first : first + len(block)] = block.T

        run_chunks(fill_columns, self.count, self._row_cost, multiple=height)
        return whole.T

    @cached_property
    def products(self) -> Products | None:
        """Those of `whole()`, or None if squares overflow or underflow."""
        return self.products_in(np.float64)

    def products_in(self, dtype: DTypeLike) -> Products | None:
        """`products`, from a single pass. Each block's are formed in `dtype`."""
        check_side(features := self.features, "columns")
        with np.errstate(all="ignore"):
            table, squares, sums = self._raw_products(dtype)
            if not (self._are_finite(sums) and self.can_square(squares, dtype)):
                return None
        self.remainder = sums * self.centre / self.total_weight
        excess = self.remainder * np.sqrt(self.total_weight)
        table = table - np.outer(excess, excess[:features])
        return Products(table[:features], table[features:].T, squares - np.square(excess))

    def mixed_products(self, mixing: Floats) -> tuple[Floats, Floats]:
        """B'Z and Z'Z, for B = `whole()` and Z = `B @ mixing`, with digits that B'B has lost."""
        width, mixed = mixing.shape
        if 8 * width <= WIDEST and mixed <= 16:
            table = narrow_products(self._kernel(np.float64, self.remainder), self.count, mixing)
            return table[:-1, :width].T, table[:-1, width:-1]
        across, within = np.zeros((width, mixed)), np.zeros((mixed, mixed))
        for _, block in self.blocks(max(block_height(width), 4 * mixed)):
            columns = block @ mixing
            across += block.T @ columns
            within += columns.T @ columns
        return across, within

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

    @property
    def _row_cost(self) -> float:
        return float(4 + self.width / 2)

    def _kernel(self, dtype: DTypeLike, remainder: Floats) -> centring.Rows:
        roots = None if self.weights is None else self.roots
        origin, remainder = self.origin.astype(dtype), remainder.astype(dtype)
        return centring.Rows(origin, remainder, self.rows, self.targets, roots)

    def _blocks(
        self, dtype: DTypeLike, remainder: Floats, height: int
    ) -> Iterator[tuple[slice, Floats]]:
        rows = self._kernel(dtype, remainder)
        buffer = np.empty((min(height, self.count), self.width), dtype)
        for span in spans(self.count, height):
            yield span, self._fill(rows, buffer[: span.stop - span.start], span.start)

    def _fill(self, rows: centring.Rows, out: Floats, first: int) -> Floats:
        def fill(start: int, stop: int) -> None:
            rows.fill(out[start:stop], first + start)

        run_chunks(fill, len(out), self._row_cost)
        return out

    def _raw_products(self, dtype: DTypeLike) -> tuple[Floats, Floats, Floats]:
        """About `origin`: the products with the columns, the squares, and the weighted sums."""
        features, zeros = self.features, np.zeros(self.width)
        if self.has_few_targets and self.width * np.dtype(dtype).itemsize <= WIDEST:
            unmixed = np.empty((self.width, 0), dtype)
            table = narrow_products(self._kernel(dtype, zeros), self.count, unmixed)
            return table[:-1, :features], table.diagonal()[:-1], table[-1, :-1]
        table, (squares, sums) = np.zeros((self.width, features)), np.zeros((2, self.width))
        for span, block in self._blocks(dtype, zeros, self.product_height):
            if self.has_few_targets:
                product = block.T @ block
                table += product[:, :features]
                squares += product.diagonal()
            else:
                table += block.T @ block[:, :features]
                squares += np.einsum("ij,ij->j", block, block)
            sums += self.roots[span].astype(dtype, copy=False) @ block
        return table, squares, sums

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


def row_squares(rows: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", rows, rows)
    return squares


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
