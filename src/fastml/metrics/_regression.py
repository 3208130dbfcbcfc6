"""Scores for real targets."""

from typing import Any

import numpy as np

from fastml._core.parameters import check_choice, check_flag
from fastml._core.residuals import Residuals
from fastml._core.types import Data, Floats
from fastml._core.validation import check_weights


def mean_absolute_error(
    y_true: Data, y_pred: Data, *, sample_weight: Data = None, multioutput: Data = "uniform_average"
) -> Any:
    """The mean of `abs(y_true - y_pred)`.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n_samples,) or (n_samples, n_targets)
    sample_weight : array of shape (n_samples,), optional
    multioutput : "uniform_average", "raw_values" or array of shape (n_targets,)
        Whether to give the mean of the targets' scores, an array of them, or their mean with these
        weights.

    Examples
    --------
    >>> mean_absolute_error([1, 2, 6], [1, 4, 2])
    2.0
    """
    return _combine(Residuals(y_true, y_pred, sample_weight).mean_absolute(), multioutput)


def mean_squared_error(
    y_true: Data, y_pred: Data, *, sample_weight: Data = None, multioutput: Data = "uniform_average"
) -> Any:
    """The mean of `(y_true - y_pred) ** 2`.

    The parameters are those of `mean_absolute_error`.

    >>> mean_squared_error([1, 2], [2, 5])
    5.0
    """
    squares, unit = Residuals(y_true, y_pred, sample_weight).mean_square()
    return _combine(squares * unit * unit, multioutput)


def root_mean_squared_error(
    y_true: Data, y_pred: Data, *, sample_weight: Data = None, multioutput: Data = "uniform_average"
) -> Any:
    """The square root of each target's mean squared error, even where that would overflow.

    The parameters are those of `mean_absolute_error`.

    >>> root_mean_squared_error([0, 0], [1, 7])
    5.0
    """
    squares, unit = Residuals(y_true, y_pred, sample_weight).mean_square()
    return _combine(np.sqrt(squares) * unit, multioutput)


def r2_score(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    multioutput: Data = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The share of the variance of `y_true` that `y_pred` explains: 1 at best, 0 for the mean.

    A constant `y_true` scores 1 if it is predicted exactly and otherwise 0, or NaN and -inf with
    `force_finite=False`. The other parameters are those of `mean_absolute_error`, and `multioutput`
    may also be "variance_weighted", which weighs each target by its variance.

    >>> r2_score([0, 2, 4], [1, 2, 3])
    0.75
    """
    residuals = Residuals(y_true, y_pred, sample_weight)
    scores, variances = residuals.r2(check_flag("force_finite", force_finite))
    return _combine(scores, multioutput, variance_weighted=variances if variances.any() else None)


def _combine(scores: Floats, multioutput: Data, **other_averages: Floats | None) -> Any:
    if isinstance(multioutput, str):
        averages = {"raw_values": None, "uniform_average": None, **other_averages}
        weights = averages[check_choice("multioutput", multioutput, averages)]
        if multioutput == "raw_values":
            return scores
    else:
        weights = check_weights(multioutput, len(scores), "multioutput")
    if weights is None:
        return float(scores.sum() / len(scores))
    with np.errstate(invalid="ignore"):  # -inf with no weight
        return float((scores * weights).sum() / weights.sum())
