"""Scalers. Each finds an interval in every column, and maps it to a fixed one."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from fastml._core.base import Transformer
from fastml._core.columns import (
    Interval,
    Moments,
    check_span,
    column_extremes,
    column_moments,
    column_quantiles,
    rescale,
)
from fastml._core.parameters import check_flag, check_number
from fastml._core.types import Data, Floats
from fastml._core.validation import as_array, check_rows, check_weights


class _Scaler(Transformer, ABC):
    """NaN is skipped in `fit` and kept in `transform`. The passes themselves look for infinity."""

    copy: bool
    _limits: tuple[float, float] | None = None  # what `transform` clips to

    def fit(self, X: Data, y: Data = None) -> Self:
        """Measure the columns of X, of shape (n_samples, n_features)."""
        return self._fit(X, self._check_batch(X))

    def transform(self, X: Data, copy: bool | None = None) -> Any:
        """A scaled copy of X, whatever `copy` is."""
        return self._transform(X, self._check_new_rows(X, finite=False))

    def fit_transform(self, X: Data, y: Data = None, **fit_params: Any) -> Any:
        """`fit(X).transform(X)`, converting X only once."""
        rows = self._check_batch(X)
        return self._fit(X, rows, **fit_params)._transform(X, rows)

    def inverse_transform(self, X: Data, copy: bool | None = None) -> Floats:
        """A copy of the scaled X in the original units."""
        rows = self._check_new_rows(X, finite=False)
        original, scaled = self._intervals()
        return rescale(rows, scaled, original, X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _measure(self, X: Data, rows: Floats) -> dict[str, Any]:
        """Check the parameters, and return the fitted attributes."""

    @abstractmethod
    def _intervals(self) -> tuple[Interval, Interval]:
        """The interval in the original units, and the one that it becomes."""

    def _fit(self, X: Data, rows: Floats, **options: Any) -> Self:
        return self._set_fitted(X, rows.shape[1], **self._measure(X, rows, **options))

    def _partial_fit(self, X: Data, **options: Any) -> Self:
        if not self.__sklearn_is_fitted__():
            return self._fit(X, self._check_batch(X), **options)
        options["resume"] = True
        vars(self).update(self._measure(X, self._check_new_rows(X, finite=False), **options))
        return self

    def _check_batch(self, X: Data) -> Floats:
        check_flag("copy", self.copy)
        return check_rows(X, finite=False)

    def _transform(self, X: Data, rows: Floats) -> Any:
        scaled = rescale(rows, *self._intervals(), X)
        if self._limits is not None:
            scaled.clip(*self._limits, out=scaled)
        return self._output(scaled, X)


class StandardScaler(_Scaler):
    """Gives each column a mean of 0 and a variance of 1. A constant column becomes exactly 0.

    Parameters
    ----------
    copy : bool
        Accepted for scikit-learn's sake, here and in every scaler. X is never modified.
    with_mean, with_std : bool
        Whether to subtract the mean, and whether to divide by the standard deviation.

    Attributes
    ----------
    mean_, var_, scale_ : float64 arrays of shape (n_features,), or None where not needed
        `scale_` is the standard deviation, or 1 where that is 0.
    n_samples_seen_ : number, or an array if NaN makes the columns differ
        The number of rows, or their total weight.

    Examples
    --------
    >>> StandardScaler().fit_transform([[1e15, 7], [1e15 + 2, 7]])
    array([[-1.,  0.],
           [ 1.,  0.]])
    """

    mean_: Floats | None
    var_: Floats | None
    scale_: Floats | None
    n_samples_seen_: Any
    _moments: Floats
    _centred: bool

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self.copy = copy
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Measure the columns of X, of shape (n_samples, n_features)."""
        return self._fit(X, self._check_batch(X), sample_weight=sample_weight)

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add the rows of X to those measured so far."""
        return self._partial_fit(X, sample_weight=sample_weight)

    def _measure(
        self, X: Data, rows: Floats, resume: bool = False, sample_weight: Data = None
    ) -> dict[str, Any]:
        moments = column_moments(rows, check_weights(sample_weight, len(rows)), X)
        return self._describe(X, moments, sample_weight is not None, resume)

    def _describe(self, X: Data, moments: Moments, weighted: bool, resume: bool) -> dict[str, Any]:
        """The fitted attributes, from the moments of X."""
        with_mean = check_flag("with_mean", self.with_mean)
        with_std = check_flag("with_std", self.with_std)
        if resume:
            moments = Moments(*self._moments).merge(moments, X)
        seen: Any = moments.weight
        if not weighted and (seen == np.rint(seen)).all():
            seen = seen.astype(np.int64)
        return {
            "mean_": moments.mean if with_mean or with_std else None,
            "var_": moments.variance if with_std else None,
            "scale_": _one_for_zero(moments.deviation) if with_std else None,
            "n_samples_seen_": seen[0] if seen.min() == seen.max() else seen,
            "_moments": np.array(moments),
            "_centred": with_mean,
        }

    def _intervals(self) -> tuple[Interval, Interval]:
        mean = self.mean_ if self._centred else None
        return _centring(mean, Moments(*self._moments).remainder, self.scale_)


class MinMaxScaler(_Scaler):
    """Maps each column's least and greatest value to the ends of `feature_range`.

    A constant column goes to the lower end.

    Parameters
    ----------
    feature_range : (low, high)
    copy : bool
    clip : bool
        Whether `transform` brings values beyond the fitted extremes into the range.

    Attributes
    ----------
    data_min_, data_max_, data_range_ : float64 arrays of shape (n_features,)
    scale_, min_ : float64 arrays of shape (n_features,)
        The same map as `X * scale_ + min_`, a form that loses digits far from 0.
    n_samples_seen_ : int

    Examples
    --------
    >>> MinMaxScaler().fit_transform([[2, 10], [4, 50], [10, 30]])
    array([[0.  , 0.  ],
           [0.25, 1.  ],
           [1.  , 0.5 ]])
    """

    data_min_: Floats
    data_max_: Floats
    data_range_: Floats
    scale_: Floats
    min_: Floats
    n_samples_seen_: int
    _target: tuple[float, float]

    def __init__(
        self, feature_range: tuple[float, float] = (0, 1), *, copy: bool = True, clip: bool = False
    ) -> None:
        self.feature_range = feature_range
        self.copy = copy
        self.clip = clip

    def partial_fit(self, X: Data, y: Data = None) -> Self:
        """Add the rows of X to those measured so far."""
        return self._partial_fit(X)

    def _measure(self, X: Data, rows: Floats, resume: bool = False) -> dict[str, Any]:
        low, high = _check_range("feature_range", self.feature_range)
        least, greatest = column_extremes(rows, X)
        if resume:
            least, greatest = np.fmin(least, self.data_min_), np.fmax(greatest, self.data_max_)
        check_span(least, greatest, X)
        with np.errstate(over="ignore", invalid="ignore"):
            scale = (high - low) / _one_for_zero(greatest - least)
            offset = low - least * scale
        # If rounding would carry the greatest value past the range, let it fall just short.
        span = high - low if low + (high - low) <= high else np.nextafter(high - low, 0)
        return {
            "data_min_": least,
            "data_max_": greatest,
            "data_range_": greatest - least,
            "scale_": scale,
            "min_": offset,
            "n_samples_seen_": len(rows) + (self.n_samples_seen_ if resume else 0),
            "_target": (low, span),
            "_limits": (low, high) if check_flag("clip", self.clip) else None,
        }

    def _intervals(self) -> tuple[Interval, Interval]:
        return (self.data_min_, _one_for_zero(self.data_range_)), self._target


class MaxAbsScaler(_Scaler):
    """Divides each column by its largest magnitude, so that zeros stay zeros.

    Parameters
    ----------
    copy : bool
    clip : bool
        Whether `transform` brings values beyond the fitted magnitude into [-1, 1].

    Attributes
    ----------
    max_abs_, scale_ : float64 arrays of shape (n_features,)
        `scale_` is `max_abs_`, or 1 where that is 0.
    n_samples_seen_ : int

    Examples
    --------
    >>> MaxAbsScaler().fit_transform([[-4, 0], [1, 5]])
    array([[-1.  ,  0.  ],
           [ 0.25,  1.  ]])
    """

    max_abs_: Floats
    scale_: Floats
    n_samples_seen_: int

    def __init__(self, *, copy: bool = True, clip: bool = False) -> None:
        self.copy = copy
        self.clip = clip

    def partial_fit(self, X: Data, y: Data = None) -> Self:
        """Add the rows of X to those measured so far."""
        return self._partial_fit(X)

    def _measure(self, X: Data, rows: Floats, resume: bool = False) -> dict[str, Any]:
        largest = np.abs(column_extremes(rows, X)).max(axis=0)
        if resume:
            largest = np.fmax(largest, self.max_abs_)
        return {
            "max_abs_": largest,
            "scale_": _one_for_zero(largest),
            "n_samples_seen_": len(rows) + (self.n_samples_seen_ if resume else 0),
            "_limits": (-1.0, 1.0) if check_flag("clip", self.clip) else None,
        }

    def _intervals(self) -> tuple[Interval, Interval]:
        return (0.0, self.scale_), (0.0, 1.0)


class RobustScaler(_Scaler):
    """Subtracts each column's median and divides by its interquartile range.

    Parameters
    ----------
    with_centering, with_scaling : bool
        Whether to subtract, and whether to divide.
    quantile_range : (low, high)
        The percentiles whose difference is the scale.
    copy : bool
    unit_variance : bool
        Whether to adjust the scale so that a normal column gets a variance of 1.

    Attributes
    ----------
    center_, scale_ : float64 arrays of shape (n_features,), or None where not needed
        `scale_` is 1 where the two percentiles are equal.

    Examples
    --------
    >>> RobustScaler().fit_transform([[1], [2], [3], [4], [103]]).ravel()
    array([-1. , -0.5,  0. ,  0.5, 50. ])
    """

    center_: Floats | None
    scale_: Floats | None
    _remainder: Floats

    def __init__(
        self,
        *,
        with_centering: bool = True,
        with_scaling: bool = True,
        quantile_range: tuple[float, float] = (25.0, 75.0),
        copy: bool = True,
        unit_variance: bool = False,
    ) -> None:
        self.with_centering = with_centering
        self.with_scaling = with_scaling
        self.quantile_range = quantile_range
        self.copy = copy
        self.unit_variance = unit_variance

    def _measure(self, X: Data, rows: Floats) -> dict[str, Any]:
        unit_variance = check_flag("unit_variance", self.unit_variance)
        low, high = _check_range(
            "quantile_range", self.quantile_range, 0, 100, exclusive=unit_variance
        )
        quantiles, remainders = column_quantiles(rows, np.array([low, 50, high]) / 100, X)
        scale = _one_for_zero((quantiles[2] - quantiles[0]) + (remainders[2] - remainders[0]))
        if unit_variance:
            from statistics import NormalDist  # slow to import

            scale /= NormalDist().inv_cdf(high / 100) - NormalDist().inv_cdf(low / 100)
        return {
            "center_": quantiles[1] if check_flag("with_centering", self.with_centering) else None,
            "scale_": scale if check_flag("with_scaling", self.with_scaling) else None,
            "_remainder": remainders[1],
        }

    def _intervals(self) -> tuple[Interval, Interval]:
        return _centring(self.center_, self._remainder, self.scale_)


def _centring(
    centre: Floats | None, remainder: Floats, scale: Floats | None
) -> tuple[Interval, Interval]:
    """The intervals that subtract `centre + remainder` and divide by `scale`."""
    span = 1.0 if scale is None else scale
    if centre is None:
        return (0.0, span), (0.0, 1.0)
    return (centre, span), (0.0 - remainder / span, 1.0)


def _one_for_zero(spans: Floats) -> Floats:
    return np.where(spans == 0, 1.0, spans)


def _check_range(
    name: str, pair: Any, *bounds: float, exclusive: bool = False
) -> tuple[float, float]:
    if as_array(pair, name).shape != (2,):
        raise TypeError(f"{name} must be a pair (low, high), not {pair!r}.")
    low, high = (check_number(f"Each end of {name}", x, *bounds, exclusive=exclusive) for x in pair)
    if not 0 < high - low < np.inf:
        raise ValueError(f"{name} must run from a lower number to a higher one, not {pair!r}.")
    return low, high
