from fastml._core.types import Floats, Indices

def split(
    X: Floats,
    order: Indices,
    firsts: Indices,
    counts: Indices,
    leaf_size: int,
    sizes: Indices,
    start: int,
    stop: int,
) -> None:
    """Sort each node's part of `order` into 16 cells, and add their sizes to its row of `sizes`.

    Equal rows share a cell. Unless all its rows are equal, a node fills at least two.
    """

def lanes(X: Floats) -> int:
    """The rows in a packed group."""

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
