from fastml._core.types import Floats

def stretch(X: Floats, centre: Floats, factors: Floats, out: Floats, start: int, stop: int) -> bool:
    """`(X - centre) * factors`."""

def project(X: Floats, centre: Floats, matrix: Floats, out: Floats, start: int, stop: int) -> bool:
    """`(X - centre) @ matrix`, where `matrix` has `out`'s columns, padded to a multiple of 16."""

def directions(
    X: Floats, shares: Floats | None, factors: Floats | None, out: Floats, start: int, stop: int
) -> bool:
    """Unit vectors along `(x - x @ shares) * factors`, and a last column that marks zero rows."""

def cosines(X: Floats, unit: Floats, out: Floats, start: int, stop: int) -> bool:
    """Cosine distances from one result of `directions`, without storing the rows' own."""

def sphere(X: Floats, out: Floats, start: int, stop: int) -> bool:
    """Unit vectors in three dimensions, from latitudes and longitudes in radians."""
