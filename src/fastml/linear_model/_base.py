"""What the linear models share: their input, their intercept and their predictions."""

from typing import Any, Self

import numpy as np

from fastml._core.base import Regressor
from fastml._core.centred import Centred
from fastml._core.parameters import check_flag
from fastml._core.projection import project
from fastml._core.targets import check_targets
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_rows, check_vector, check_weights
from fastml._core.warn import warn
from fastml.exceptions import DataConversionWarning

_FAR = 16  # terms this many times the targets' spread lose over a digit as they cancel


class LinearModel(Regressor):
    """A regressor that predicts `X @ coef_.T + intercept_`."""

    fit_intercept: bool
    coef_: Floats
    intercept_: Any

    _several_targets = True
    _origin: Floats | None = None  # a point in the data, if that lies far from zero
    _terms: Floats  # the fitted weights' sum of terms there
    _lost: Floats  # what rounding those weights and the intercept loses there

    def predict(self, X: Data) -> Any:
        """One value for each row of X, or a row of them for several targets."""
        return self._predict(self._check_new_rows(X, finite=False, columns=True), X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags

    def _predict(self, rows: Floats, X: Data) -> Floats:
        origin, offsets = self._origin, self.intercept_
        if origin is not None:
            terms = self._terms_at(origin)
            offsets = terms + offsets
            if np.array_equal(terms, self._terms):  # users may assign their own weights
                offsets = offsets + self._lost
        return project(rows, origin, self.coef_, offsets, X)

    def _terms_at(self, point: Floats) -> Any:
        """`coef_ @ point`, with a rounding that is the same on every machine."""
        return (self.coef_ * point.astype(np.float64)).cumsum(axis=-1)[..., -1]

    def _check_data(self, X: Data, y: Data, sample_weight: Data) -> tuple[Centred, bool]:
        """The training data, and whether y is a table of targets rather than one vector."""
        centre = check_flag("fit_intercept", self.fit_intercept)
        data, is_table = training_data(X, y, sample_weight, centre)
        if is_table and not self._several_targets:
            if (count := data.targets.shape[1]) > 1:
                raise ValueError(
                    f"{type(self).__name__} takes one target, but y has {count} columns. "
                    "Fit a model to each."
                )
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            warn(DataConversionWarning(message))
        return data, is_table and self._several_targets

    def _set_model(
        self, X: Data, data: Centred, coef: Floats, is_table: bool, /, **fitted: Any
    ) -> Self:
        """End a fit that found `coef`, which has a column for each target."""
        features, dtype = data.features, data.rows.dtype
        if not (np.abs(coef) <= np.finfo(dtype).max).all():
            raise ValueError(f"The weights are too large for {dtype}. Rescale X or y.")
        coef = coef.astype(dtype)
        origin, target_origin = data.origin[:features], data.origin[features:]
        rise = data.remainder[features:] - data.remainder[:features] @ coef
        intercept = (target_origin - origin @ coef + rise).astype(dtype)
        self._set_fitted(
            X,
            features,
            coef_=coef.T.copy() if self._keeps_rows(coef.shape[1], is_table) else coef[:, 0],
            intercept_=(intercept if is_table else intercept[0]) if data.centre else 0.0,
            _origin=None,
            **fitted,
        )
        if (np.abs(origin) @ np.abs(coef) / _FAR > np.ptp(data.targets[:256], axis=0)).any():
            self._origin, self._terms = origin.astype(dtype), self._terms_at(origin)
            self._lost = target_origin - (self._terms + self.intercept_) + rise
        return self

    def _keeps_rows(self, targets: int, is_table: bool) -> bool:
        """Whether `coef_` has a row for each target."""
        return targets > 1


def training_data(X: Data, y: Data, sample_weight: Data, centre: bool) -> tuple[Centred, bool]:
    """The checked input of a fit, and whether y has two dimensions."""
    rows = check_rows(X, finite=False)
    targets = check_targets(y, len(rows))
    table = np.ascontiguousarray(targets.reshape(len(rows), -1), np.float64)
    weights = check_weights(sample_weight, len(rows))
    return Centred(rows, table, weights, centre=centre, source=X), targets.ndim == 2


def check_penalties(name: str, values: Data) -> Floats:
    """One or more numbers that are not negative, as a new vector."""
    penalties = check_vector(np.atleast_1d(values), name).copy()
    if not len(penalties) or penalties.min() < 0:
        raise ValueError(f"{name} must hold one or more numbers of at least 0, not {values!r}.")
    return penalties


def one_or_each(values: Array, each: bool) -> Any:
    """A value or a row for each target, or that of the only one."""
    if each:
        return values
    return values[0] if values.ndim > 1 else values.item()
