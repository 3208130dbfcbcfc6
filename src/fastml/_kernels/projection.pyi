from fastml._core.types import Floats

def project(
    X: Floats,
    by_column: bool,
    origin: Floats,
    weights: Floats,
    offsets: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> bool:
    """Store a range of rows of `(X - origin) @ weights.T + offsets`; X is transposed `by_column`.

    Returns False if those rows of X may not be finite.
    """
