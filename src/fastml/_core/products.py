"""The products of centred columns with each other, summed over all rows in float64."""

import numpy as np

from fastml._core.machine import aligned
from fastml._core.threads import LONGEST_CHUNK, check_cancelled, chunk_count, run, split
from fastml._core.types import Floats
from fastml._kernels import centring

WIDEST = 4096  # bytes in a row; beyond, a thread's table leaves the cache and BLAS is faster

_MOST_PARTS = 32


def narrow_products(rows: centring.Rows, count: int, mixing: Floats) -> Floats:
    """B'B, where B holds the rows, the columns `rows @ mixing`, and the roots of the weights.

    If there are such mixed columns, only the products' rows from the first of them on are formed.
    """
    width, mixed = mixing.shape
    total = width + mixed + 1
    first = width if mixed else 0
    factors = np.zeros((mixed, width + -width % 16), mixing.dtype)
    factors[:, :width] = mixing.T
    height = total - first
    row_cost = 4 + total * (0.3 + (height + 4 * mixed) * mixing.itemsize / 1000)
    step = max(1024, int(LONGEST_CHUNK / row_cost))

    def add_up(part: tuple[int, int]) -> Floats:
        table = aligned((height + -height % 12, total + -total % 16), np.dtype(np.float64))
        table.fill(0)
        for start in range(*part, step):
            check_cancelled()
            rows.add_products(factors, table, start, min(start + step, part[1]))
        return table

    # Each part has a table of its own, which only enough rows repay.
    parts = min(chunk_count(count * row_cost), 2 + count // (32 * height) * 2, _MOST_PARTS)
    table, *others = run(add_up, split(0, count, parts))
    for other in others:
        table += other
    table = table[:height, :total]
    lower = table[:, first:]
    table[:, first:] = np.where(np.tri(height, dtype=bool), lower, lower.T)
    return table
