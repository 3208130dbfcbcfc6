"""The rows and weights that k-means works on, prepared once for all restarts."""

import math
from abc import ABC, abstractmethod

import numpy as np

from fastml._core.clusters import safe_unit, safe_weights
from fastml._core.codes import Codes, build_codes, byte_speedup
from fastml._core.columns import Moments, column_moments
from fastml._core.lazy import cached_property
from fastml._core.metric import cosine
from fastml._core.types import Data, Floats
from fastml._core.validation import check_rows, check_weights, largest_magnitude, not_finite_error


class Units(ABC):
    """What k-means knows of all its rows together, and the way to and from its own units."""

    count: int
    width: int  # of a row as it was given
    dtype: np.dtype[np.floating]
    spherical: bool
    unit = 1.0
    weight_unit: float
    aside = 0.0  # the weight of rows of zeros

    def require_rows(self, k: int) -> None:
        if self.count < k:
            raise ValueError(
                f"n_samples={self.count} should be >= n_clusters={k}. Ask for fewer clusters."
            )

    @cached_property
    def variance(self) -> float:
        """The mean variance of the features, which gives `tol` its scale."""
        return float(self._moments().variance.sum() / self.width)

    def import_centres(self, centres: Data, k: int) -> Floats:
        """A user's centres, in a new array and in our units."""
        given = check_rows(centres, "init")
        if given.shape != (shape := (k, self.width)):
            raise ValueError(
                f"The shape of the initial centers {given.shape} does not match the number of "
                f"clusters and of features, {shape}."
            )
        if self.spherical:
            given = cosine([given]).prepare(given, "init")
            if given[:, -1].any():
                raise ValueError("init has a row of zeros, which has no direction.")
        # As good as any farther place, and the rows' gaps from it add up without overflow.
        limit = float(np.finfo(self.dtype).max) / 8 / self.count
        if self.unit != 1:
            with np.errstate(over="ignore"):
                given = np.divide(given, self.unit, dtype=np.float64)
        out = np.empty(given.shape, self.dtype)
        return np.clip(given, np.float64(-limit), np.float64(limit), out=out)

    def export_centres(self, centres: Floats) -> Floats:
        return centres[:, : self.width] * self.unit

    def export_inertia(self, squares: float) -> float:
        """The inertia that a user sees, from the weighted squares between our rows and centres."""
        if self.spherical:
            return squares * self.weight_unit / 2 + self.aside
        return squares * self.unit * self.unit * self.weight_unit

    @abstractmethod
    def _moments(self) -> Moments:
        """`counted_moments` of all the rows."""


class Sample(Units):
    """Finite rows whose squared distances are in range, with weights of at most 2.

    If `spherical`, the rows are unit vectors with the extra column of the cosine metric, and rows
    of zeros, which are equally far from every centre, have no weight. `beside` holds centres
    from earlier rows, which the type and the unit must suit as well.
    """

    def __init__(
        self,
        X: Data,
        sample_weight: Data,
        spherical: bool = False,
        n_jobs: int | None = None,
        beside: Floats | None = None,
    ) -> None:
        rows = check_rows(X, finite=False)
        if math.isnan(largest := largest_magnitude(rows)):
            raise not_finite_error(rows, "X", X)
        if beside is not None:
            rows = rows.astype(np.result_type(rows, beside), copy=False)
            largest = max(largest, largest_magnitude(beside))
        self.given = self.rows = rows
        (self.count, self.width), self.dtype = rows.shape, rows.dtype
        self.spherical, self.n_jobs = spherical, n_jobs
        weights = check_weights(sample_weight, len(rows))
        self._codes: Codes | None = None
        if spherical:
            self.rows, weights, self.aside = directions(rows, weights, n_jobs)
            if weights is not None:
                require_direction(weights.max())
        elif (unit := safe_unit(largest, rows.dtype)) != 1:
            self.unit, self.rows = unit, rows / unit
        self.weights, self.weight_unit = safe_weights(weights)

    def is_crowded(self, k: int, rows_each: int) -> bool:
        """Whether clusters have so few rows that tables by cluster compete with X for memory."""
        return k * rows_each > self.count and k * self.width > 50_000

    def seeding_codes(self, k: int) -> Codes | None:
        """Byte codes for k-means++, if there are enough steps and the rows are slow to read."""
        rows = self.rows
        worthwhile = k >= 16 and rows[0].nbytes >= 128 and len(rows) >= 2048
        if self._codes is None and worthwhile and byte_speedup(rows) and not self.is_crowded(k, 3):
            self._codes = build_codes(rows, self.n_jobs)
        return self._codes

    def _moments(self) -> Moments:
        return counted_moments(self.rows, self.weights)


def directions(
    rows: Floats, weights: Floats | None, n_jobs: int | None
) -> tuple[Floats, Floats | None, float]:
    """Unit vectors, their weights, and the weight that rows of zeros have lost."""
    rows = cosine([rows]).prepare(rows, "X", n_jobs)
    if not (zero := rows[:, -1] != 0).any():
        return rows, weights, 0.0
    weights = np.ones(len(rows)) if weights is None else weights
    return rows, weights * ~zero, float(weights[zero].sum())


def direction_blur(width: int, dtype: type[np.floating] = np.float64) -> float:
    """How far apart rounding can put two unit vectors of one direction. Lengths are float64."""
    return float(4 * np.finfo(dtype).eps + width * np.finfo(np.float64).eps / 2)


def require_direction(heaviest: float) -> None:
    if not heaviest:
        raise ValueError("X has only rows of zeros, which have no direction to cluster.")


def counted_moments(rows: Floats, weights: Floats | None) -> Moments:
    """Those of the rows that have any weight, each counting once."""
    return column_moments(rows, None if weights is None else np.sign(weights))
