"""Scores for single features, and transformers that keep the best."""

from collections.abc import Callable
from functools import reduce
from itertools import compress
from typing import Any, Self

import numpy as np

from fastml._core.base import Transformer
from fastml._core.columns import Moments, column_moments
from fastml._core.parameters import check_choice, check_integer, check_number, is_word
from fastml._core.targets import (
    check_labels,
    check_targets,
    encode_labels,
    group_by_class,
    holds_labels,
)
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Data, Floats, Indices
from fastml._core.validation import as_array, as_floats, check_rows, reject_infinity
from fastml._core.warn import warn

__all__ = ["SelectKBest", "VarianceThreshold", "signal_to_noise"]


def signal_to_noise(X: Data, y: Data, *, target: str = "auto") -> Floats:
    """Each feature's variance that y explains, over the variance that it leaves.

    For classes that is the variance between them over the variance within them, and for a real y
    it is r² / (1 - r²). A constant feature scores 0, and one that is constant within classes inf.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    target : "classes", "real" or "auto"
        "auto" takes text and whole numbers for classes, but not numbers that rarely repeat: all
        distinct, or over 20 values with under 3 rows for each on average.

    Examples
    --------
    >>> signal_to_noise([[0, 5], [2, 9], [6, 5], [8, 9]], ["a", "a", "b", "b"]).round(9)
    array([9., 0.])
    """
    check_choice("target", target, ("auto", "classes", "real"))
    rows = check_rows(X)
    moments = column_moments(rows, source=X)
    codes = _class_codes(y, len(rows), target)
    if codes is None:
        signal, noise = _variances_along_line(rows, moments, check_targets(y, len(rows)))
    else:
        signal, noise = _variances_among_classes(rows, moments, codes)
    with np.errstate(all="ignore"):
        return np.where(signal > 0, signal / noise, 0.0)


class _Selector(Transformer):
    _support: Array

    def get_support(self, indices: bool = False) -> Array:
        """A mask of the features that are kept, or their indices."""
        self._require_fit()
        return np.flatnonzero(self._support) if indices else self._support.copy()

    def transform(self, X: Data) -> Any:
        """The kept columns of X, in their original order."""
        rows, kept = self._check_values(X), self.get_support(indices=True)
        out = np.empty((len(rows), len(kept)), rows.dtype)
        # Any mode but "raise" writes straight to `out`.
        run_chunks(lambda i, j: rows[i:j].take(kept, 1, out[i:j], "clip"), len(rows), 2 * len(kept))
        return self._output(out, X)

    def inverse_transform(self, X: Data) -> Floats:
        """X with columns of zeros in place of the dropped features."""
        kept, rows = self.get_support(indices=True), check_rows(X, finite=False)
        if rows.shape[1] != len(kept):
            raise ValueError(f"X has {rows.shape[1]} features, but {len(kept)} were selected.")
        restored = np.zeros((len(rows), self.n_features_in_), rows.dtype)
        restored[:, kept] = rows
        return restored

    def _check_values(self, X: Data) -> Floats:
        return self._check_new_rows(X)

    def _output_names(self, names: list[str]) -> list[str]:
        return list(compress(names, self._support))


class SelectKBest(_Selector):
    """Keeps the k features with the highest scores. Ties go to the first, and NaN ranks last.

    Parameters
    ----------
    score_func : function of X and y
        Returns a score for each feature, or a pair of scores and p-values.
    k : int or "all"
        More than there are keeps all, with a warning.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
    pvalues_ : array of shape (n_features,), or None

    Examples
    --------
    >>> X, y = [[5, 0], [9, 2], [5, 6], [9, 8]], [0, 0, 1, 1]
    >>> SelectKBest(k=1).fit(X, y).get_support()
    array([False,  True])
    """

    scores_: Floats
    pvalues_: Floats | None

    def __init__(
        self, score_func: Callable[[Any, Any], Any] = signal_to_noise, *, k: int | str = 10
    ) -> None:
        self.score_func = score_func
        self.k = k

    def fit(self, X: Data, y: Data = None) -> Self:
        """Score the columns of X, of shape (n_samples, n_features), against y."""
        if not callable(self.score_func):
            raise TypeError(f"score_func must be a function of X and y, not {self.score_func!r}.")
        rows = check_rows(X)
        width = rows.shape[1]
        k = width if is_word(self.k, "all") else check_integer("k", self.k, minimum=0)
        result = self.score_func(rows, None if y is None else as_array(y, "y"))
        is_pair = isinstance(result, tuple | list) and len(result) == 2 and np.ndim(result[0]) == 1
        scores, pvalues = result if is_pair else (result, None)
        scores = as_floats(scores, "The result of score_func").astype(np.float64, copy=False)
        if scores.shape != (width,):
            raise ValueError(f"score_func must return {width} scores, not shape {scores.shape}.")
        if k > width:
            warn(UserWarning(f"k={k} is greater than n_features={width}, so all are kept."))
        support = np.zeros(width, dtype=bool)
        support[np.argsort(-scores, kind="stable")[:k]] = True
        pvalues = None if pvalues is None else np.asarray(pvalues)
        return self._set_fitted(X, width, scores_=scores, pvalues_=pvalues, _support=support)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class VarianceThreshold(_Selector):
    """Keeps the features whose variance is above `threshold`. NaN is skipped and passed through.

    Attributes
    ----------
    variances_ : float64 array of shape (n_features,)
        Exactly 0 for a constant feature.

    Examples
    --------
    >>> VarianceThreshold().fit_transform([[0.1, 1], [0.1, 2], [0.1, 4]]).ravel()
    array([1., 2., 4.])
    """

    variances_: Floats

    def __init__(self, threshold: float = 0.0) -> None:
        self.threshold = threshold

    def fit(self, X: Data, y: Data = None) -> Self:
        """Measure the columns of X, of shape (n_samples, n_features)."""
        threshold = check_number("threshold", self.threshold, minimum=0)
        rows = check_rows(X, finite=False)
        moments = column_moments(rows, source=X)
        support = moments.variance > threshold if threshold else moments.scaled_variance > 0
        if not support.any():
            raise ValueError(
                f"No feature of X has a variance above threshold={threshold} in its "
                f"{len(rows)} sample(s). Lower the threshold, or pass more varied rows."
            )
        return self._set_fitted(X, len(support), variances_=moments.variance, _support=support)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_values(self, X: Data) -> Floats:
        rows = self._check_new_rows(X, finite=False)
        reject_infinity(rows, X)
        return rows


def _class_codes(y: Data, count: int, target: str) -> Indices | None:
    """None if y is to be taken for real numbers."""
    if target == "real" or (target == "auto" and _is_real(y)):
        return None
    classes, codes = encode_labels(check_labels(y, count))
    rarely_repeat = len(classes) == count or len(classes) > max(20, count / 3)
    return None if target == "auto" and classes.dtype.kind in "iuf" and rarely_repeat else codes


def _is_real(y: Data) -> bool:
    """Not labels, and not meant as labels: text with a gap should be reported as that."""
    values = as_array(y, "y")
    text = values.dtype.kind in "OU" and any(isinstance(value, str) for value in values.flat)
    return not text and not holds_labels(y)


def _variances_among_classes(rows: Floats, whole: Moments, codes: Indices) -> tuple[Floats, Floats]:
    """Sums of squares between and within the classes, in units of each feature's variance."""
    unit = np.where(whole.deviation > 0, whole.deviation, 1)
    between, within = np.zeros((2, len(unit)))
    for members in group_by_class(codes):
        part = column_moments(rows.take(members, axis=0))
        between += len(members) * (whole.gap_to(part) / unit) ** 2
        within += len(members) * (part.deviation / unit) ** 2
    return between, within


def _variances_along_line(rows: Floats, moments: Moments, y: Floats) -> tuple[Floats, Floats]:
    """The shares of each feature's variance that a line in y explains and leaves."""
    if y.size != len(y):
        raise ValueError(f"y must have one value for each sample, but has shape {y.shape}.")
    y = y.reshape(-1, 1)
    scaled_y = _standardized(y, column_moments(y))

    def mean(terms: Callable[[Floats, Floats], Floats]) -> Floats:
        def total(start: int, stop: int) -> Floats:
            return terms(_standardized(rows[start:stop], moments), scaled_y[start:stop])

        return reduce(np.add, run_chunks(total, len(rows), 3 * rows.shape[1])) / len(rows)

    r = mean(lambda x, y: np.einsum("ij,i->j", x, y[:, 0]))
    if np.abs(r).max() < 0.999:
        return r * r, 1 - r * r
    return r * r, mean(lambda x, y: np.square(x - r * y).sum(axis=0))  # 1 - r² would cancel


def _standardized(rows: Floats, moments: Moments) -> Floats:
    centred = rows - moments.mean
    centred -= moments.remainder
    centred /= np.where(moments.deviation > 0, moments.deviation, 1)
    return centred
