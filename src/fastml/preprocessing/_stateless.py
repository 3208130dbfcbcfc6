"""Transformers that map each row by itself, and so work without `fit`."""

from abc import ABC, abstractmethod
from functools import partial
from math import inf
from typing import Any, Self

import numpy as np

from fastml._core.base import Transformer
from fastml._core.parameters import check_choice, check_flag, check_number
from fastml._core.threads import run_chunks
from fastml._core.types import Data, Floats
from fastml._core.validation import check_rows, not_finite_error
from fastml._kernels import columns

_ORDERS = {"l1": 1.0, "l2": 2.0, "max": inf}


class _Stateless(Transformer, ABC):
    copy: bool

    def fit(self, X: Data, y: Data = None) -> Self:
        """Remember the columns of X, which `transform` then insists on."""
        self._setting()
        return self._set_fitted(X, check_rows(X).shape[1])

    def transform(self, X: Data, copy: bool | None = None) -> Any:
        """A transformed copy of X, whatever `copy` is."""
        if self.__sklearn_is_fitted__():
            return self._output(self._apply(X, self._check_new_rows(X, finite=False)), X)
        return self.__sklearn_clone__().fit_transform(X)

    def fit_transform(self, X: Data, y: Data = None) -> Any:  # type: ignore[override]
        """`fit(X).transform(X)`, reading X only once."""
        result = self._apply(X, check_rows(X, finite=False))
        return self._set_fitted(X, result.shape[1])._output(result, X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    @abstractmethod
    def _setting(self) -> float:
        """The one number that the map depends on, checked."""

    @abstractmethod
    def _map(self, rows: Floats, setting: float, out: Floats, start: int, stop: int) -> bool:
        """Fill a range of `out`, and tell whether those rows were finite."""

    def _apply(self, X: Data, rows: Floats) -> Floats:
        check_flag("copy", self.copy)
        out = np.empty_like(rows)
        task = partial(self._map, rows, self._setting(), out)
        if not all(run_chunks(task, len(rows), 3 + rows.shape[1])):
            raise not_finite_error(rows, "X", X)
        return out


class Normalizer(_Stateless):
    """Divides each row by its norm. A row of zeros stays as it is.

    Parameters
    ----------
    norm : "l1", "l2" or "max"
    copy : bool
        Accepted for scikit-learn's sake. X is never modified.

    Examples
    --------
    >>> Normalizer().transform([[3, 4], [3e200, -4e200]])
    array([[ 0.6,  0.8],
           [ 0.6, -0.8]])
    """

    def __init__(self, norm: str = "l2", *, copy: bool = True) -> None:
        self.norm = norm
        self.copy = copy

    def _setting(self) -> float:
        return _ORDERS[check_choice("norm", self.norm, _ORDERS)]

    def _map(self, rows: Floats, setting: float, out: Floats, start: int, stop: int) -> bool:
        return columns.normalize(rows, setting, out, start, stop)


class Binarizer(_Stateless):
    """Gives 1 for each value above `threshold`, and 0 for the others.

    Parameters
    ----------
    threshold : float
        Rounded to the type of X, so that a float32 0.1 is not above 0.1.
    copy : bool
        Accepted for scikit-learn's sake. X is never modified.

    Examples
    --------
    >>> Binarizer(threshold=2).transform([[0, 2, 4]])
    array([[0., 0., 1.]])
    """

    def __init__(self, *, threshold: float = 0.0, copy: bool = True) -> None:
        self.threshold = threshold
        self.copy = copy

    def _setting(self) -> float:
        return check_number("threshold", self.threshold)

    def _map(self, rows: Floats, setting: float, out: Floats, start: int, stop: int) -> bool:
        with np.errstate(over="ignore"):  # a threshold beyond float32 compares as infinity
            out[start:stop] = rows[start:stop] > setting
        return bool(np.isfinite(rows[start:stop]).all())
