"""The sums of each cluster's rows, kept up to date on all threads."""

import math

import numpy as np

from fastml._core.columns import power_of_two
from fastml._core.threads import chunk_count, run, split
from fastml._core.types import Array, Floats
from fastml._kernels import sums

MEMBERS, WEIGHT, SQUARES = range(3)  # columns of `Sums.table`
GAPS = slice(5, None)
_MOST_RETRIES = 50  # each brings a far anchor some 15 digits closer
_LEAST_WEIGHT = 1e-290  # of the largest; one over a cluster's weight must not overflow


class ClusterSums:
    """Follows int32 `labels` as they change in place. See _kernels/sums.pyx."""

    def __init__(
        self,
        rows: Floats,
        weights: Floats | None,
        labels: Array,
        anchors: Floats,
        n_jobs: int | None,
    ) -> None:
        self.kernel = sums.Sums(rows, weights, labels, anchors)
        self._count, self._k, self._n_jobs = len(rows), len(anchors), n_jobs
        self._row_cost = 4 + rows.shape[1] / 2

    def update(self, moved: int) -> None:
        """Take in the labels, of which about `moved` are new."""
        for _ in range(_MOST_RETRIES):
            self.tally(moved)
            moved = self.kernel.drop(False)
            if not moved:
                return
        self.tally(moved)

    def recompute(self) -> None:
        """Sum every cluster afresh, about its mean."""
        self.update(self.kernel.drop(True))

    def tally(self, moved: int) -> None:
        """`update`, but staying with the anchors that were given."""
        kernel, count = self.kernel, self._count
        # Each part has a table of its own, which only enough rows repay.
        parts = min(
            chunk_count(moved * self._row_cost + count / 2), (moved + count // 16) // (8 * self._k)
        )
        if parts < 2:
            kernel.tally(kernel.table, 0, count)
            return

        def tally_part(bounds: tuple[int, int]) -> Floats:
            table = kernel.new_table()
            kernel.tally(table, *bounds)
            return table

        with np.errstate(all="ignore"):  # what overflows about a far anchor is summed again
            for table in run(tally_part, split(0, count, min(parts, 16)), self._n_jobs):
                kernel.table[...] += table


def safe_unit(largest: float, dtype: np.dtype[np.floating]) -> float:
    """1 for ordinary data; otherwise a power of two, to divide by, that keeps squares in range."""
    exponent, top = math.frexp(largest)[1], 48 if dtype == np.float32 else 400
    if -top // 4 <= exponent <= top:
        return 1.0
    return math.ldexp(1, exponent - top if exponent > 0 else exponent)


def safe_weights(weights: Floats | None) -> tuple[Floats | None, float]:
    """Weights under 2 whose sums are in range, and the power of two that they were divided by."""
    if weights is None:
        return None, 1.0
    unit = float(power_of_two(weights.max()))
    return np.maximum(weights / unit, _LEAST_WEIGHT) * (weights > 0), unit
