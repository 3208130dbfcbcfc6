from fastml._core.types import Array, Floats, Indices

def nearest(
    X: Floats,
    centres: Floats,
    p: float,
    final: int,
    careful: bool,
    distances: Floats,
    labels: Indices,
    start: int,
    stop: int,
) -> None:
    """Store the nearest centre of each row in the range, and its distance."""

def code_words(X: Floats) -> int:
    """The int32s that hold one row's codes."""

def encode_rows(
    X: Floats, centre: Floats, unit: float, out: Array, start: int, stop: int
) -> None: ...

class Assignment:
    """Keeps int32 `labels`, which start as zeros, up to date as `centres` changes in place."""

    def __init__(self, X: Floats, centres: Floats, labels: Array) -> None: ...
    def drift(self, moves: Floats) -> None:
        """Each centre has moved this far."""

    def forget(self) -> None:
        """The centres have moved by unknown amounts."""

    def screen_with(self, row_codes: Array | None, centre_codes: Array | None, unit: float) -> None:
        """Use these codes, from one frame and the present centres, or stop screening if None."""

    def assign(self, start: int, stop: int) -> tuple[int, int, int]:
        """Update a range of labels. Count those that changed, were examined, and took the tile."""
