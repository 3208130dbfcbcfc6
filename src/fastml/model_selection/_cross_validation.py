"""Scores of any library's estimator on rows that it was not fitted on."""

from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from fastml._core.base import Classifier, Estimator, clone
from fastml._core.metric import is_precomputed
from fastml._core.parameters import check_keywords, is_word
from fastml._core.samples import count_samples, take_samples
from fastml._core.threads import run, thread_count
from fastml._core.types import Data, Floats, Indices
from fastml._core.validation import as_array
from fastml._core.warn import warn
from fastml.model_selection._folds import Split, check_cv, checked_splits
from fastml.model_selection._scoring import Scorer, check_scoring


def cross_val_score(
    estimator: Any,
    X: Data,
    y: Data = None,
    *,
    groups: Data = None,
    scoring: str | Scorer | None = None,
    cv: Any = None,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
    error_score: str | float = "raise",
) -> Floats:
    """For each fold, the score on its test rows of a clone fitted on the others.

    Parameters
    ----------
    estimator : any object with scikit-learn's interface
    X, y, groups : arrays, lists or frames
        `groups` goes to the splitter.
    scoring : str, function of (model, X, y), or None for the estimator's `score`
    cv : int, splitter or (train, test) pairs
        As in `check_cv`: 5 folds by default, stratified for a classifier.
    n_jobs : int
        How many folds run at once, on threads. By default one, since a fit has threads of its own.
    params : dict
        Arguments for `fit`. Those with a value for each sample are split with X.
    error_score : "raise" or a number
        The score, given with a warning, of a fold that fails.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> cross_val_score(DummyClassifier(), [[0]] * 8, ["a"] * 6 + ["b"] * 2, cv=2)
    array([0.75, 0.75])
    """
    if not (isinstance(error_score, Real) or is_word(error_score, "raise")):
        raise ValueError(f"error_score must be 'raise' or a number, not {error_score!r}.")
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise TypeError(f"estimator must be an instance with a fit method, not {estimator!r}.")
    count, scorer = count_samples(X=X, y=y, groups=groups), check_scoring(scoring)
    if y is None and isinstance(scoring, str):
        raise ValueError(f"scoring={scoring!r} compares with y, which is None. Pass y.")
    fit_params = check_keywords("params", params)
    classifier, pairwise = _traits(estimator)
    if pairwise and np.shape(X) != (count, count):
        raise ValueError(f"A precomputed X must be square, but has shape {np.shape(X)}.")

    def part(rows: Indices, train: Indices) -> list[Data]:
        features = take_samples(X, rows)
        if pairwise:
            features = take_samples(as_array(features, "X").T, train).T
        return [features] if y is None else [features, take_samples(y, rows)]

    def score(split: Split) -> float:
        train, test = split
        arguments = {
            name: take_samples(value, train) if _is_per_sample(value, count) else value
            for name, value in fit_params.items()
        }
        try:
            model = clone(estimator)
            model.fit(*part(train, train), **arguments)
            return float(scorer(model, *part(test, train)))
        except Exception as error:
            if error_score == "raise":
                raise
            warn(UserWarning(f"A fold scores {error_score}, because it raised {error!r}."))
            return float(error_score)

    splits = checked_splits(check_cv(cv, y, classifier=classifier), X, y, groups)
    at_once = 1 if n_jobs is None else thread_count(n_jobs)
    scores: list[float] = []
    while batch := list(islice(splits, at_once)):  # all of leave-one-out would take n² memory
        scores += run(score, batch)
    return np.array(scores)


def _traits(estimator: Any) -> tuple[bool, bool]:
    """Whether it is a classifier, and whether the columns of its X are samples too."""
    if isinstance(estimator, Estimator) or not hasattr(estimator, "__sklearn_tags__"):
        declared = getattr(estimator, "_estimator_type", None) == "classifier"
        precomputed = is_precomputed(getattr(estimator, "metric", None))
        return declared or isinstance(estimator, Classifier), precomputed
    tags = estimator.__sklearn_tags__()
    return tags.estimator_type == "classifier", tags.input_tags.pairwise


def _is_per_sample(value: Any, count: int) -> bool:
    if hasattr(value, "shape"):
        return bool(value.shape[:1] == (count,))
    return isinstance(value, list | tuple) and len(value) == count
