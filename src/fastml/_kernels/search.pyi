from fastml._core.codes import Codes
from fastml._core.tree import Tree
from fastml._core.types import Array, Floats, Indices

class Rows:
    """With `names`, which ascend, row i is reported as `names[i]`."""

    def __init__(self, X: Floats, p: float, final: int, names: Indices | None) -> None: ...
    def take_tree(self, tree: Tree) -> None:
        """From now on, searches may walk it."""

    def take_codes(self, codes: Codes) -> None:
        """From now on, searches may screen."""

    def nearest(
        self, queries: Floats, k: int, method: int, careful: bool
    ) -> tuple[Floats, Indices] | None:
        """A whole `Search` in one call, or None if any query is doubtful or not clean."""

class Search:
    """The k nearest rows of each query, or if k is 0, those within `radii[number]`.

    A search that is not `careful` ranks by sums, and names the queries for which that is doubtful.
    With `leave_out`, a query never reports the row that has its number.
    """

    work: int  # the rows and boxes that walks of the tree measured
    screen_failed: bool

    def __init__(
        self,
        queries: Floats,
        rows: Rows,
        numbers: Indices | None,
        k: int,
        radii: Floats | None,
        careful: bool,
        allowed: Array | None,
        leave_out: bool,
    ) -> None: ...
    def run(self, method: int, first: int, stop: int) -> None:
        """Search a range of rows that starts at a multiple of 64. A tree takes them all."""

    def walk_tree(self) -> bool:
        """Take the next queries through the tree for a short while, and return whether all are."""

    def allow_flocks(self) -> bool:
        """The queries are dense and in spatial order. Returns whether they will walk in flocks."""

    def allow_teams(self, size: int) -> None:
        """Up to so many queries in a row may walk the tree together."""

    def absorb(self, other: Search) -> None:
        """Take in what the same queries found among other rows."""

    def report(self, distances: Floats, neighbours: Indices) -> list[int]:
        """Store each query's results in the row of its number; return the doubtful numbers."""

    def neighbourhoods(self) -> tuple[Indices, Floats, Indices]:
        """Each query's count of results (-1 if doubtful), then all their distances and rows."""
