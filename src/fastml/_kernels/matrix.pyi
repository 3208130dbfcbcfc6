from fastml._core.types import Array, Floats

def fill(
    X: Floats,
    Y: Floats,
    p: float,
    final: int,
    steady: bool,
    layout: int,
    out: Floats,
    block: tuple[int, int, int, int],
) -> bool:
    """Store the distances from `X[a:b]` to `Y[c:d]`, where `a, b, c, d = block`.

    Y may be in Fortran's order.
    With `steady`, even a few long rows take the tile, so a pair has the same bits in any matrix.
    Returns False, with the block unfinished, if those rows hold NaN or infinity.
    """

def small(X: Floats, Y: Array, p: float, final: int) -> Floats | None:
    """The whole matrix, or None unless it is small and the input finite, valid and alike."""

def paired(
    X: Floats,
    Y: Floats,
    partners: Array | None,
    p: float,
    final: int,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Store the distance from `X[i]` to `Y[i]`, or `Y[partners[i]]`, for each i in the range."""
