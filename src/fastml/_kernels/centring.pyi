from fastml._core.types import Floats

class Rows:
    """`([X, targets] - origin - remainder) * roots`, worked out in the type of `origin`.

    `targets` and `roots` are float64.
    """

    def __init__(
        self, origin: Floats, remainder: Floats, X: Floats, targets: Floats, roots: Floats | None
    ) -> None: ...
    def fill(self, out: Floats, start: int) -> None:
        """Store as many rows from `start` on as `out` has."""

    def add_sums(self, out: Floats, start: int, stop: int) -> None:
        """Add a range of rows, each times its root again, to float64 sums."""

    def add_products(self, mixing: Floats, table: Floats, start: int, stop: int) -> None:
        """Add the lower triangle of B'B to a float64 table, with B = [rows, rows @ mixing', roots].

        If `mixing` has any rows, the table starts at the first mixed column. Both are padded with
        zeros to a multiple of 16 columns, and the table to a multiple of 12 rows.
        """
