from fastml._core.types import Array, Floats

def largest(array: Floats, start: int, stop: int) -> float:
    """The largest magnitude in `array.flat[start:stop]`, or NaN if any value is not finite."""

def aligned_bytes(X: Floats, size: int) -> Array:
    """Bytes that start on a cache line, and if they are many, on a huge page."""
