"""The one estimator base: scikit-learn's protocol, without importing it."""

import inspect
from functools import cache
from typing import Any, Self

import numpy as np

from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_rows, column_names
from fastml.exceptions import NotFittedError

PICKLE_FORMAT = 1


class Estimator:
    """Parameters, fitted state and pickling.

    A constructor only stores its arguments. `fit` checks them, works on local variables and ends
    with `_set_fitted`, so that a fit that fails leaves the model as it was.
    """

    n_features_in_: int
    feature_names_in_: Array

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments, for the next `fit`."""
        known = self._defaults()
        for name in params.keys() - known:
            raise ValueError(
                f"Invalid parameter {name!r} for {type(self).__name__}, "
                f"which takes: {', '.join(known)}."
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = [f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (found := state.pop("_format")) > PICKLE_FORMAT:
            raise ValueError(
                f"This model was saved in format {found}, and this fastml reads up to format "
                f"{PICKLE_FORMAT}. Upgrade fastml to load it."
            )
        vars(self).update(state)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        parameters = inspect.signature(cls).parameters
        return {name: parameters[name].default for name in sorted(parameters)}

    def _set_fitted(self, X: Data, n_features: int, /, **fitted: Any) -> Self:
        """Replace the results of any earlier fit with `fitted`, and remember X's columns."""
        names = _feature_names(X)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        vars(self).update(fitted, n_features_in_=n_features)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_new_rows(self, X: Data, *, finite: bool = True) -> Floats:
        """`check_rows`, for a fitted model: X must have the columns that `fit` saw."""
        self._require_fit()
        if type(X) is not np.ndarray and hasattr(self, "feature_names_in_"):
            names = _feature_names(X)
            if names is not None and names != list(self.feature_names_in_):
                raise ValueError(
                    f"X has the columns {names}, but the model was fitted on "
                    f"{list(self.feature_names_in_)}. Pass those, in that order."
                )
        rows = check_rows(X, finite=finite)
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return rows


class Transformer(Estimator):
    """An estimator with `fit` and `transform`."""

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return tags


def _feature_names(X: Data) -> list[str] | None:
    names = column_names(X)
    return names if names and all(isinstance(name, str) for name in names) else None
