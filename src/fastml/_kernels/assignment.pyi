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

class Assignment:
    """Keeps int32 `labels`, which start as zeros, up to date as `centres` changes in place."""

    def __init__(self, X: Floats, centres: Floats, labels: Array, spacing: float) -> None:
        """`spacing` is a typical distance between close centres, or 0 for margins of one tier."""

    def drift(self, moves: Floats) -> None:
        """Each centre has moved this far."""

    def forget(self) -> None:
        """The centres have moved by unknown amounts."""

    def start_screening(self, row_codes: Array, unit: float, order: Indices) -> None:
        """`order` lists the centres so that close ones are together."""

    def drop_shortcuts(self) -> None:
        """Stop screening, or using districts."""

    def draw_districts(self, distances: Floats, neighbours: Indices) -> None:
        """From the 17 nearest centres of each centre, as they are now."""

    def take_codes(self, panels: Array) -> None:
        """The codes of `centres[order]` as they are now, in the frame of the rows' codes."""

    def assign(self, start: int, stop: int) -> tuple[int, int, int]:
        """Update a range of labels. Count those that changed, were examined, and took the tile."""
