from fastml._core.types import Array, Floats

class Sums:
    """Follows int32 `labels` as they change in place. The anchors are guesses at the means."""

    # By cluster: members, weight, squares, the churn of the last two, and each feature's gaps.
    table: Floats

    def __init__(
        self, X: Floats, weights: Floats | None, labels: Array, anchors: Floats
    ) -> None: ...
    def tally(self, table: Floats, start: int, stop: int) -> None:
        """Enter the range's changes of label in `self.table`, or in one to be added to it."""

    def drop(self, everything: bool) -> int:
        """Empty the sums that have lost digits, for `tally` to refill; count their members."""

    def scatters(self, out: Floats) -> None:
        """Store each cluster's weighted squares about its mean."""

    def review(self, centres: Floats, spherical: bool) -> tuple[float, float, float, int]:
        """The inertia before and after `move`, its squared length, and the empty clusters."""

    def move(self, centres: Floats, spherical: bool, moves: Floats) -> None:
        """Put each centre at its mean, or its mean direction, and store how far it went."""

    def blend(self, means: Floats, weights: Floats, unit: float) -> float:
        """Merge into running float64 means of these weights, ours being in `unit`s.

        Returns the means' squared moves.
        """
