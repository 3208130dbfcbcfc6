"""The Gaussian posterior over a linear model's weights."""

from typing import NamedTuple

import numpy as np

from fastml._core.centred import check_side, shifted_blocks
from fastml._core.parameters import Random
from fastml._core.types import Floats


class Spread(NamedTuple):
    """A covariance in factors, so that wide data never needs a matrix of features by features.

    The standard deviation is `deviations` along the orthonormal rows of `axes`, and the prior's
    along all the directions that the data does not reach.
    """

    axes: Floats
    deviations: Floats
    prior_deviation: float

    def covariance(self) -> Floats:
        features = self.axes.shape[1]
        check_side(features, "columns")
        scaled = self.axes * self.deviations[:, None]
        covariance = scaled.T @ scaled
        if len(self.axes) < features:
            # Projecting twice squares the rounding, which could exceed a large column's variance.
            covariance += (
                self._unreached(self._unreached(np.eye(features)).T) * self.prior_deviation**2
            )
        return covariance

    def variances(self, rows: Floats, origin: Floats) -> Floats:
        """The variance of `(row - origin) @ weights`, for each row."""
        variances = np.empty(len(rows))
        for span, block in shifted_blocks(rows, origin):
            variances[span] = np.square(block @ self.axes.T) @ np.square(self.deviations)
            if len(self.axes) < len(origin):
                variances[span] += np.square(self._unreached(block) * self.prior_deviation).sum(1)
        return variances

    def draw(self, count: int, random: Random) -> Floats:
        """Departures of the weights from their mean, as rows."""
        normal = random.standard_normal((count, self.axes.shape[1]))
        draws: Floats = (normal @ self.axes.T * self.deviations) @ self.axes
        if len(self.axes) < normal.shape[1]:
            draws += self._unreached(self._unreached(normal)) * self.prior_deviation
        return draws

    def _unreached(self, rows: Floats) -> Floats:
        return rows - (rows @ self.axes.T) @ self.axes
