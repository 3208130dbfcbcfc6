"""The rows and weights that k-means works on, prepared once for all restarts."""

import math
from functools import cached_property

import numpy as np

from fastml._core.clusters import safe_unit, safe_weights
from fastml._core.codes import Codes, build_codes, byte_speedup
from fastml._core.columns import column_moments
from fastml._core.metric import cosine
from fastml._core.types import Data, Floats
from fastml._core.validation import check_rows, check_weights, largest_magnitude, not_finite_error


class Sample:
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
        self.spherical, self.n_jobs = spherical, n_jobs
        weights = check_weights(sample_weight, len(rows))
        self.unit = 1.0
        self._codes: Codes | None = None
        self._aside = 0.0  # the weight of rows of zeros
        if spherical:
            self.rows = cosine([rows]).prepare(rows, "X", n_jobs)
            if (zero := self.rows[:, -1] != 0).any():
                weights = np.ones(len(rows)) if weights is None else weights
                self._aside, weights = float(weights[zero].sum()), weights * ~zero
                if not weights.any():
                    raise ValueError(
                        "X has only rows of zeros, which have no direction to cluster."
                    )
        elif (unit := safe_unit(largest, rows.dtype)) != 1:
            self.unit, self.rows = unit, rows / unit
        self.weights, self.weight_unit = safe_weights(weights)

    def require_rows(self, k: int) -> None:
        if len(self.rows) < k:
            raise ValueError(
                f"n_samples={len(self.rows)} should be >= n_clusters={k}. Ask for fewer clusters."
            )

    @cached_property
    def variance(self) -> float:
        """The mean variance of the features, which gives `tol` its scale."""
        counted = None if self.weights is None else np.sign(self.weights)
        return float(column_moments(self.rows, counted).variance.sum() / self.given.shape[1])

    def seeding_codes(self, k: int) -> Codes | None:
        """Byte codes for k-means++, if there are enough steps and the rows are slow to read."""
        rows = self.rows
        worthwhile = k >= 16 and rows[0].nbytes >= 128 and len(rows) >= 2048
        if self._codes is None and worthwhile and byte_speedup(rows):
            self._codes = build_codes(rows, self.n_jobs)
        return self._codes

    def import_centres(self, centres: Data, k: int) -> Floats:
        """A user's centres, in a new array and in our units."""
        given = check_rows(centres, "init")
        if given.shape != (shape := (k, self.given.shape[1])):
            raise ValueError(
                f"The shape of the initial centers {given.shape} does not match the number of "
                f"clusters and of features, {shape}."
            )
        if self.spherical:
            given = cosine([given]).prepare(given, "init")
            if given[:, -1].any():
                raise ValueError("init has a row of zeros, which has no direction.")
        # As good as any farther place, and the rows' gaps from it add up without overflow.
        limit = float(np.finfo(self.rows.dtype).max) / 8 / len(self.rows)
        with np.errstate(over="ignore"):
            scaled = given.astype(np.float64) / self.unit
        return np.minimum(np.maximum(scaled, -limit), limit).astype(self.rows.dtype)

    def export_centres(self, centres: Floats) -> Floats:
        return centres[:, : self.given.shape[1]] * self.unit

    def export_inertia(self, squares: float) -> float:
        """The inertia that a user sees, from the weighted squares between our rows and centres."""
        if self.spherical:
            return squares * self.weight_unit / 2 + self._aside
        return squares * self.unit * self.unit * self.weight_unit
