from typing import TypeAlias

from fastml._core.types import Floats, Indices

Bounds: TypeAlias = tuple[int, int, int, int]  # the tile X[top:bottom, left:right]

def extremes(X: Floats, bounds: Bounds, out: Floats) -> None:
    """Two float64 rows: the least and greatest in each column of the tile, or inf and -inf."""

def sums(X: Floats, weights: Floats | None, centres: Floats, bounds: Bounds, out: Floats) -> None:
    """Four float64 rows: with g = x - centre, the tile's column sums of w, wg, wg² and abs(g)."""

def rescale(X: Floats, constants: Floats, bounds: Bounds, out: Floats) -> bool:
    """`(X - origin) / span * new_span + new_origin`, and whether the tile is free of infinity.

    The float64 rows of `constants` are origin, span, new_origin and new_span.
    """

def normalize(X: Floats, p: float, out: Floats, start: int, stop: int) -> bool:
    """Rows divided by their norms of order 1, 2 or inf, and whether all were finite."""

def products(X: Floats, runs: Indices, bias: bool, out: Floats, start: int, stop: int) -> None:
    """For each row x: a 1 if `bias`, then `x[first:] * prod(x[factors])` for each run.

    A run is a row of `runs` that holds first, the factors and at least one -1.
    """
