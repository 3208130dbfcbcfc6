"""True targets against predicted ones: float64 means that neither overflow nor underflow."""

from collections.abc import Callable

import numpy as np

from fastml._core.columns import column_moments, is_safe_square, power_of_two
from fastml._core.targets import check_targets
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_weights
from fastml._core.warn import warn
from fastml.exceptions import UndefinedMetricWarning


class Residuals:
    """Each method gives one value for each column of targets."""

    def __init__(self, y_true: Data, y_pred: Data, sample_weight: Data) -> None:
        true = check_targets(y_true, name="y_true")
        self._count = count = len(true)
        self._true = true.reshape(count, -1)
        self._predicted = check_targets(y_pred, count, "y_pred").reshape(count, -1)
        if self._true.shape != self._predicted.shape:
            raise ValueError(
                f"y_true has {self._true.shape[1]} columns but y_pred has "
                f"{self._predicted.shape[1]}. They must have the same."
            )
        self._weights = check_weights(sample_weight, count)
        if self._weights is not None:
            self._weights = self._weights / power_of_two(self._weights.max())
            if not (kept := self._weights > 0).all():  # such a row must not even set a unit
                self._true, self._predicted = self._true[kept], self._predicted[kept]
                self._weights = self._weights[kept]

    def mean_absolute(self) -> Floats:
        means = self._mean(lambda rows: np.abs(errors := self._errors(rows), out=errors))
        if np.isfinite(means).all():
            return means
        unit = power_of_two(np.array(8.0 * self._count))  # in which no error or total overflows
        again = self._mean(lambda rows: abs(self._true[rows] / unit - self._predicted[rows] / unit))
        return np.where(np.isfinite(means), means, again * unit)

    def mean_square(self) -> tuple[Floats, Floats]:
        """`squares` and `unit`, for a mean of squares * unit**2."""
        squares = self._mean(lambda rows: np.square(errors := self._errors(rows), out=errors))
        if is_safe_square(squares).all():
            return squares, np.ones(len(squares))
        unit = power_of_two(np.abs(self._errors(slice(None))).max(axis=0))
        return self._mean(lambda rows: np.square(self._errors(rows) / unit)), unit

    def r2(self, force_finite: bool = True) -> tuple[Floats, Floats]:
        """R², and weights in proportion to the variances of the true targets."""
        if self._count < 2:
            warn(UndefinedMetricWarning("R² needs at least two samples, so it is NaN."))
            return np.full(self._true.shape[1], np.nan), np.ones(self._true.shape[1])

        error, error_unit = self.mean_square()
        *_, total, total_unit = column_moments(self._true, self._weights)
        with np.errstate(all="ignore"):
            scores = 1 - error / total * (error_unit / total_unit) ** 2
            variances = np.where(total > 0, total * (total_unit / total_unit.max()) ** 2, 0)
        exact, inexact = (1.0, 0.0) if force_finite else (np.nan, -np.inf)
        return np.where(total > 0, scores, np.where(error > 0, inexact, exact)), variances

    def _errors(self, rows: slice) -> Array:
        return np.subtract(self._true[rows], self._predicted[rows], dtype=np.float64)

    def _mean(self, terms: Callable[[slice], Array]) -> Floats:
        """The weighted mean of `terms(rows)`, taken over chunks that stay in the cache."""
        weights, (count, width) = self._weights, self._true.shape

        def total(start: int, stop: int) -> Array:
            with np.errstate(over="ignore", under="ignore"):
                part = terms(slice(start, stop))
            if weights is None:
                return np.einsum("ij->j", part)  # type: ignore[no-any-return]
            return np.einsum("ij,i->j", part, weights[start:stop])  # type: ignore[no-any-return]

        first, *others = run_chunks(total, count, width)
        return sum(others, first) / (count if weights is None else weights.sum())
