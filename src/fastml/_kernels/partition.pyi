from fastml._core.types import Floats, Indices

def split(
    X: Floats,
    order: Indices,
    firsts: Indices,
    counts: Indices,
    cell_size: int,
    into_leaves: bool,
    sizes: Indices,
    start: int,
    stop: int,
) -> None:
    """Sort each node's part of `order` into 16 cells, and add their sizes to its row of `sizes`.

    Cuts aim at cells of `cell_size`, now or on a later level, and keep equal rows together. Unless
    all its rows are equal, a node fills at least two. With `into_leaves`, a node of at most 16
    leaves of 64 rows is cut into full ones instead.
    """

class Root:
    def __init__(self, X: Floats, cell_size: int) -> None: ...
    def classify(self, sizes: Indices, start: int, stop: int) -> None:
        """Store how many of these rows fall in each cell."""

    def deal(self, starts: Indices, order: Indices, start: int, stop: int) -> None:
        """List these rows in `order`, each cell's from its start."""

def pack_leaves(
    X: Floats,
    order: Indices,
    children: Indices,
    boxes: Floats,
    groups: Floats,
    start: int,
    stop: int,
) -> None:
    """For each leaf in this range of children, store its packed rows, box and `uniform` flag."""
