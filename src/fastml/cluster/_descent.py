"""The order of Lloyd's steps and the rule that ends them, wherever the rows are."""

from typing import Protocol

from fastml._core.threads import check_cancelled, steps
from fastml._core.types import Floats
from fastml.cluster._sample import Units, direction_blur

_LEAST_INERTIA = 1e-290  # a smaller one may have underflowed, and cannot show a run's progress


class Clustering(Protocol):
    """One run's centres, with labels and sums that always match them."""

    inertia: float
    inertia_at_means: float
    shift: float  # the squared length of the next move
    empty: int  # clusters
    changed: int  # whether any label has, since before the last move

    @property
    def centres(self) -> Floats: ...

    def move(self) -> None:
        """One step: move the centres to their means, and follow them."""

    def recompute(self) -> None:
        """Sum every cluster afresh, about its mean."""

    def adopt_far_rows(self) -> None:
        """Before a move, give each empty cluster one row, to which its centre will go."""

    def jump_to_far_rows(self) -> bool:
        """After the last move, put empty clusters' centres on rows, if any row is off a centre."""


class Descent:
    def __init__(self, units: Units, max_iter: int, tol: float, verbose: bool) -> None:
        self.units, self.max_iter, self.verbose = units, max_iter, verbose
        self.least_shift = tol and tol * units.variance
        self.least_gain = max(1e-3, 10 * tol)  # of the inertia; a larger one never ends a run

    def run(self, state: Clustering) -> int:
        """Take a run to its end, and return the number of steps."""
        # Moves that only round unit centres anew can pass rows of one direction around for ever.
        jitter = len(state.centres) * direction_blur(self.units.width) ** 2 * self.units.spherical
        for step in steps(range(1, self.max_iter + 1)):
            if self.verbose:
                print(f"Iteration {step - 1}, inertia {self.units.export_inertia(state.inertia)}.")
            if state.empty:
                state.adopt_far_rows()
            settled, enough = not state.changed, state.inertia * (1 - self.least_gain)
            slow = state.shift <= self.least_shift and state.inertia_at_means >= enough
            slow = slow and enough > _LEAST_INERTIA
            still, empty = 0 < state.shift <= jitter, state.empty
            if settled or slow or still or step == self.max_iter:  # this may be the last move
                state.recompute()
            state.move()
            if (
                (settled and not state.changed)
                or (slow and state.inertia >= enough and not state.empty)
                or (still and state.empty <= empty)
            ):
                if self.verbose:
                    print(f"Converged at iteration {step - 1}.")
                break
        while state.empty and state.jump_to_far_rows():
            check_cancelled()
        return step
