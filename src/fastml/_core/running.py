"""The mean and variance of a stream of equally shaped values."""

from typing import Any

import numpy as np

from fastml._core.types import Floats


class RunningMoments:
    """Welford's running sums in float64, which do not cancel however large the mean."""

    def __init__(self) -> None:
        self.mean: Any = np.float64(0)
        self._count = 0
        self._squares: Any = 0.0

    def add(self, value: Floats) -> None:
        if self._count and value.shape != self.mean.shape:
            raise ValueError(
                f"A result has shape {value.shape}, but the first had {self.mean.shape}."
            )
        self._count += 1
        gap = value - self.mean
        self.mean = self.mean + gap / self._count
        self._squares = self._squares + gap * (value - self.mean)

    @property
    def variance(self) -> Any:
        """The mean squared distance from `mean`."""
        return self._squares / self._count
