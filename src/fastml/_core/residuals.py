"""True targets against predicted ones: float64 means that neither overflow nor underflow."""

from collections.abc import Callable

import numpy as np

from fastml._core.targets import check_targets
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_weights
from fastml._core.warn import warn
from fastml.exceptions import UndefinedMetricWarning

_LEAST_SAFE_SQUARE = 1e-280  # above this, the squares that underflowed do not count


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
        self._weights = weights = check_weights(sample_weight, count)
        if weights is not None and not weights.all():  # such a row must not even set a unit
            kept = weights > 0
            self._true, self._predicted = self._true[kept], self._predicted[kept]
            self._weights = weights[kept]

    def mean_absolute(self) -> Floats:
        return self._mean(lambda rows: np.abs(errors := self._errors(rows), out=errors))

    def mean_square(self) -> tuple[Floats, Floats]:
        """`squares` and `unit`, for a mean of squares * unit**2."""
        return self._mean_square(self._errors)

    def r2(self, force_finite: bool = True) -> tuple[Floats, Floats]:
        """R², and weights in proportion to the variances of the true targets."""
        if self._count < 2:
            warn(UndefinedMetricWarning("R² needs at least two samples, so it is NaN."))
            return np.full(self._true.shape[1], np.nan), np.ones(self._true.shape[1])

        # Measured from its first value, a constant column has a variance of exactly 0.
        def shifted(rows: slice) -> Array:
            return _difference(self._true[rows], self._true[:1])

        mean = self._mean(shifted)
        total, total_unit = self._mean_square(lambda rows: shifted(rows) - mean)
        error, error_unit = self.mean_square()
        with np.errstate(all="ignore"):
            scores = 1 - error / total * (error_unit / total_unit) ** 2
        if force_finite:
            scores = np.where(total > 0, scores, error == 0)
        return scores, total * (total_unit / total_unit.max()) ** 2

    def _errors(self, rows: slice) -> Array:
        return _difference(self._true[rows], self._predicted[rows])

    def _mean_square(self, terms: Callable[[slice], Array]) -> tuple[Floats, Floats]:
        squares = self._mean(lambda rows: np.square(part := terms(rows), out=part))
        if squares.min() > _LEAST_SAFE_SQUARE and squares.max() < np.inf:
            return squares, np.ones(len(squares))
        largest = np.abs(terms(slice(None))).max(axis=0)
        unit = np.ldexp(0.5, np.frexp(np.maximum(largest, np.finfo(float).tiny))[1])
        return self._mean(lambda rows: np.square(terms(rows) / unit)), unit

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


def _difference(left: Floats, right: Floats) -> Array:
    return np.subtract(left, right, dtype=np.float64)
