from collections.abc import Callable

from fastml._core.types import Floats

class Descent:
    """Minimises |y - Xw|² / 2 + penalty * |w|₁ over `weights`, in place, for penalty after penalty.

    `vectors` and `origin` are X'X and X'y if `from_products`, and otherwise X' and y. `squares` are
    the columns' sums of squares, and `target_square` is y's. `checkpoint` is called every few
    milliseconds, which lets Python handle Ctrl-C, and what it raises ends the descent.
    """

    def __init__(
        self,
        vectors: Floats,
        origin: Floats,
        squares: Floats,
        target_square: float,
        from_products: bool,
        weights: Floats,
        checkpoint: Callable[[], None],
        /,
    ) -> None: ...
    def solve(self, penalty: float, tolerance: float, most_sweeps: int) -> tuple[float, int]:
        """Sweep until the duality gap is within `tolerance`. Returns the gap and the sweeps."""

    def doubt(self, penalty: float, epsilon: float) -> float:
        """What rounding may hide from the latest gap, plus the cost of rounding the weights.

        `epsilon` is that of the type to which they will be rounded.
        """
