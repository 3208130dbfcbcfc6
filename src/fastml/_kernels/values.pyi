from fastml._core.types import Floats

def lanes(X: Floats) -> int:
    """The rows in a packed group."""

def largest(array: Floats, start: int, stop: int) -> float:
    """The largest magnitude in `array.flat[start:stop]`, or NaN if any value is not finite."""

def turn(columns: Floats, out: Floats, start: int) -> None:
    """Fill `out` with the rows of `columns.T` from `start` on."""
