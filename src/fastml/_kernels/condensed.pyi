from fastml._core.types import Floats

def unfold(vector: Floats, out: Floats, start: int, stop: int) -> None:
    """Fill a range of the square matrix's rows."""

def fold(matrix: Floats, out: Floats, start: int, stop: int) -> None:
    """Copy the upper part of a range of rows to the vector."""
