from fastml._core.types import Floats, Indices

def measure(
    X: Floats,
    ends: Indices,
    p: float,
    final: int,
    own: Floats,
    other: Floats,
    start: int,
    stop: int,
) -> None:
    """Store each row's total distance within its cluster, and its least mean one to another."""
