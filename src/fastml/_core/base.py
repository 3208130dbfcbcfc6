"""The estimator bases: scikit-learn's protocol, without importing it."""

import copy
import inspect
from collections.abc import Iterable
from functools import cache
from typing import Any, Self

import numpy as np

from fastml._core.confusion import accuracy
from fastml._core.frames import (
    CONTAINERS,
    as_frame,
    column_mismatch,
    feature_names,
    global_container,
)
from fastml._core.parameters import check_choice, check_list
from fastml._core.residuals import Residuals
from fastml._core.routing import Routed
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_rows
from fastml.exceptions import NotFittedError

PICKLE_FORMAT = 1
_SETTINGS = ("_container", "_requests")  # what a clone keeps beside the parameters


class Estimator(Routed):
    """Parameters, fitted state and pickling.

    A constructor only stores its arguments. `fit` checks them, works on local variables and ends
    with `_set_fitted`, so that a fit that fails leaves the model as it was.
    """

    n_features_in_: int
    feature_names_in_: Array

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name. None is an estimator, so `deep` has no effect."""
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

    def __sklearn_clone__(self) -> Self:
        fresh = type(self)(**{name: clone(value) for name, value in self.get_params(False).items()})
        vars(fresh).update({name: vars(self)[name] for name in vars(self).keys() & _SETTINGS})
        return fresh

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        parameters = inspect.signature(cls).parameters
        named = (name for name, each in parameters.items() if each.kind is not each.VAR_KEYWORD)
        return {name: parameters[name].default for name in sorted(named)}

    def _set_fitted(self, X: Data, n_features: int, /, **fitted: Any) -> Self:
        """Replace the results of any earlier fit with `fitted`, and remember X's columns."""
        names = feature_names(X)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        vars(self).update(fitted, n_features_in_=n_features)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_new_rows(self, X: Data, *, finite: bool = True, columns: bool = False) -> Floats:
        """`check_rows`, for a fitted model: X must have the columns that `fit` saw."""
        self._require_fit()
        if type(X) is not np.ndarray and hasattr(self, "feature_names_in_"):
            names, fitted = feature_names(X), self.feature_names_in_.tolist()
            if names is not None and names != fitted:
                raise ValueError(column_mismatch(names, fitted))
        rows = check_rows(X, finite=finite, columns=columns)
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return rows


class Classifier(Estimator):
    """An estimator whose `predict` gives labels from `classes_`."""

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The share of rows whose label is predicted correctly."""
        return accuracy(y, self.predict(X), sample_weight)  # type: ignore[attr-defined]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags()
        tags.target_tags.required = True
        return tags


class Regressor(Estimator):
    """An estimator whose `predict` gives one or several real targets."""

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R², averaged over the targets."""
        predicted = self.predict(X)  # type: ignore[attr-defined]
        return float(Residuals(y, predicted, sample_weight).r2()[0].mean())

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor"
        tags.regressor_tags = RegressorTags()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        return tags


class Clusterer(Estimator):
    """An estimator whose `fit` gives `labels_`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags


class Transformer(Estimator):
    """An estimator with `fit` and `transform`.

    `transform` returns through `_output`. One that changes the columns overrides `_output_names`.
    """

    _container: str | None = None

    def fit_transform(self, X: Data, y: Data = None, **fit_params: Any) -> Any:
        """`fit(X, y).transform(X)`."""
        return self.fit(X, y, **fit_params).transform(X)  # type: ignore[attr-defined]

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" frame, or the "default" array."""
        if transform is not None:
            self._container = check_choice("transform", transform, CONTAINERS)
        return self

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> Array:
        """The names of the columns that `transform` returns.

        `input_features` names those that it takes: by default as in `fit`, or else x0, x1, ...
        """
        self._require_fit()
        fitted = getattr(self, "feature_names_in_", None)
        given = fitted if input_features is None else input_features
        if given is None:
            given = (f"x{i}" for i in range(self.n_features_in_))
        names = check_list("input_features", given)
        if fitted is not None and names != fitted.tolist():
            raise ValueError(f"input_features is not equal to feature_names_in_, {fitted}.")
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to the {self.n_features_in_} columns "
                f"that fit saw, not {len(names)}."
            )
        return np.array(self._output_names(names), dtype=object)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return tags

    def _output_names(self, names: list[str]) -> list[str]:
        """The names of the output's columns, given those of the input's."""
        return names

    def _numbered_names(self, count: int) -> list[str]:
        """Names for columns that are new: kmeans0, kmeans1, ..."""
        return [f"{type(self).__name__.lower()}{i}" for i in range(count)]

    def _output(self, result: Array, X: Data) -> Any:
        """`result`, computed from X, in the container that `set_output` asked for."""
        container = self._container or global_container()
        if container == "default":
            return result
        return as_frame(container, result, self.get_feature_names_out().tolist(), X)


def changed_error(names: str) -> ValueError:
    """The error for a fitted size that a user has assigned to."""
    return ValueError(f"{names} was changed after fit, and no longer matches the model. Fit again.")


def clone(value: Any) -> Any:
    """An unfitted copy of any library's estimator, or a deep copy of anything else."""
    if not isinstance(value, type):
        if hasattr(value, "__sklearn_clone__"):
            return value.__sklearn_clone__()
        if hasattr(value, "get_params"):
            parameters = value.get_params(deep=False)
            return type(value)(**{name: clone(item) for name, item in parameters.items()})
    return copy.deepcopy(value)
