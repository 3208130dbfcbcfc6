from fastml._core.types import Floats, Indices

def measure(
    X: Floats, ends: Indices, p: float, final: int, state: Floats, block: tuple[int, int, int, int]
) -> None:
    """Take in the distances from the rows `X[a:b]` to their partners `X[c:d]`, for a block a to d.

    The three float64 rows of `state` hold, for each row of X, its total distance within its
    cluster, its least mean distance to another, and a sum that waits for more partners. They start
    at 0, inf and 0. A row must meet its partners in order, and where they are cut changes no bit.
    """
