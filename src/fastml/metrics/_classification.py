"""Scores for predicted labels, all read off one count of the confusion matrix."""

from numbers import Real
from typing import Any

import numpy as np

from fastml._core.confusion import Confusion, accuracy
from fastml._core.parameters import check_choice, check_flag, check_number, is_word
from fastml._core.targets import find_pos_label
from fastml._core.types import Array, Data, Floats
from fastml._core.warn import warn
from fastml.exceptions import UndefinedMetricWarning

MOST_LABELS = 20_000  # their matrix takes 3.2 GB
_AVERAGES = ("binary", "micro", "macro", "weighted", None)
_AXES = {"true": 1, "pred": 0, "all": None}


def accuracy_score(
    y_true: Data, y_pred: Data, *, normalize: bool = True, sample_weight: Data = None
) -> float:
    """The share of labels that are predicted correctly, or their number if not `normalize`.

    >>> accuracy_score(["cat", "dog", "dog", "owl"], ["cat", "dog", "cat", "owl"])
    0.75
    """
    return accuracy(y_true, y_pred, sample_weight, check_flag("normalize", normalize))


def confusion_matrix(
    y_true: Data,
    y_pred: Data,
    *,
    labels: Data = None,
    sample_weight: Data = None,
    normalize: str | None = None,
) -> Array:
    """The count of samples for each true label (a row) and predicted label (a column).

    `labels` picks and orders them, and defaults to all that occur, sorted; at most 20,000.
    `normalize` divides by the sum over each "true" label, each "pred" label or "all".

    >>> confusion_matrix([0, 0, 1, 1, 1], [0, 1, 1, 1, 0])
    array([[1, 1],
           [1, 2]])
    """
    check_choice("normalize", normalize, (*_AXES, None))
    cells = Confusion(y_true, y_pred, sample_weight, labels)
    size = len(cells.labels)
    if size > MOST_LABELS:
        raise ValueError(
            f"A confusion matrix may have {MOST_LABELS:,} labels, not {size:,}. Pick some with "
            "`labels`, or use precision_recall_fscore_support, which has no limit."
        )
    if cells.true.min() == size:
        raise ValueError("At least one label in labels must occur in y_true.")
    whole = sample_weight is None or np.asarray(sample_weight).dtype.kind in "biu"
    exact = whole and not normalize and cells.counts.sum() <= 2**53
    matrix: Array = np.zeros((size, size), np.int64 if exact else np.float64)
    listed = np.maximum(cells.true, cells.predicted) < size
    places = (cells.true * size + cells.predicted)[listed]
    np.add.at(matrix.reshape(-1), places, cells.counts[listed].astype(matrix.dtype))
    if normalize is not None:
        totals = matrix.sum(axis=_AXES[normalize], keepdims=True)
        matrix /= np.where(totals > 0, totals, 1)
    return matrix


def precision_recall_fscore_support(
    y_true: Data,
    y_pred: Data,
    *,
    beta: float = 1.0,
    labels: Data = None,
    pos_label: Any = 1,
    average: str | None = None,
    sample_weight: Data = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Array | None]:
    """Precision, recall, F-score and, unless they are averaged, each label's true samples.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n_samples,)
    beta : float
        How many times more recall counts than precision.
    labels : list
        The labels to score, in order. By default all that occur, sorted.
    pos_label : label
        The one that `average="binary"` scores.
    average : "binary", "micro", "macro", "weighted" or None
        "micro" pools the labels' counts, "macro" averages their scores, "weighted" does so by
        their true samples, and None gives an array.
    sample_weight : array of shape (n_samples,)
    zero_division : "warn", 0, 1 or NaN
        The score for 0 / 0. "warn" gives 0 and a warning; NaN is left out of averages.

    Examples
    --------
    >>> precision_recall_fscore_support([0, 1, 1, 1], [0, 0, 0, 1], average="binary")
    (1.0, 0.333..., 0.5, None)
    """
    margins = _margins(y_true, y_pred, labels, pos_label, average, sample_weight)
    precision, recall, f = (f_score(margins, b, average, zero_division) for b in (0, np.inf, beta))
    support = margins[2].astype(np.int64) if sample_weight is None else margins[2]
    return precision, recall, f, None if average else support


def precision_score(
    y_true: Data,
    y_pred: Data,
    *,
    labels: Data = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Data = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of a label's predictions that are right.

    The parameters are those of `precision_recall_fscore_support`.

    >>> precision_score([0, 1, 1, 1], [1, 1, 0, 0])
    0.5
    """
    margins = _margins(y_true, y_pred, labels, pos_label, average, sample_weight)
    return f_score(margins, 0, average, zero_division)


def recall_score(
    y_true: Data,
    y_pred: Data,
    *,
    labels: Data = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Data = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of a label's true samples that are found.

    The parameters are those of `precision_recall_fscore_support`.

    >>> recall_score([1, 1, 1, 1, 0], [1, 0, 0, 0, 0])
    0.25
    """
    margins = _margins(y_true, y_pred, labels, pos_label, average, sample_weight)
    return f_score(margins, np.inf, average, zero_division)


def f1_score(
    y_true: Data,
    y_pred: Data,
    *,
    labels: Data = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Data = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    The parameters are those of `precision_recall_fscore_support`.

    >>> f1_score(["a", "b", "b", "b"], ["a", "a", "a", "b"], average="macro")
    0.5
    """
    margins = _margins(y_true, y_pred, labels, pos_label, average, sample_weight)
    return f_score(margins, 1, average, zero_division)


def fbeta_score(
    y_true: Data,
    y_pred: Data,
    *,
    beta: float,
    labels: Data = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Data = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of precision and recall, with recall weighted by `beta` squared.

    The parameters are those of `precision_recall_fscore_support`.

    >>> fbeta_score([0, 0, 0, 0, 0, 1], [1, 1, 1, 1, 1, 1], beta=2)
    0.5
    """
    margins = _margins(y_true, y_pred, labels, pos_label, average, sample_weight)
    return f_score(margins, beta, average, zero_division)


def f_score(margins: Floats, beta: float, average: str | None, zero_division: Any) -> Any:
    """The F-score from `Confusion.margins`. A beta of 0 gives precision, and inf gives recall."""
    beta = check_number("beta", beta, minimum=0, infinite=True)
    fallback = _check_zero_division(zero_division)
    right, predicted, true = margins.sum(axis=1, keepdims=True) if average == "micro" else margins
    of_precision, of_recall = (1, beta**2) if beta <= 1 else (beta**-2, 1)
    total = of_precision * predicted + of_recall * true
    scores = np.full(len(total), fallback)
    np.divide((of_precision + of_recall) * right, total, out=scores, where=total > 0)
    if zero_division == "warn" and not total.all():
        name, lacking = {0: ("Precision", "predicted"), np.inf: ("Recall", "true")}.get(
            beta, ("F-score", "true or predicted")
        )
        problem = f"{name} is ill-defined for a label with no {lacking} samples, and counts as 0."
        warn(UndefinedMetricWarning(f"{problem} Set zero_division to choose its value."))
    if average is None:
        return scores
    defined = ~np.isnan(scores)
    weights = true * defined if average == "weighted" and true[defined].any() else defined
    return float((scores * weights)[defined].sum() / weights.sum()) if defined.any() else np.nan


def _margins(
    y_true: Data, y_pred: Data, labels: Data, pos_label: Any, average: str | None, weights: Data
) -> Floats:
    if check_choice("average", average, _AVERAGES) != "binary":
        if pos_label not in (None, 1):
            problem = f"pos_label={pos_label!r} counts only with average='binary'"
            warn(UserWarning(f"{problem}. To score one label, pass labels=[{pos_label!r}]."))
        return Confusion(y_true, y_pred, weights, labels).margins()
    cells = Confusion(y_true, y_pred, weights)
    if len(cells.seen) > 2:
        raise ValueError(
            f"average='binary' needs two classes, but there are {len(cells.seen)}. "
            "Set average to 'micro', 'macro', 'weighted' or None."
        )
    positive = find_pos_label(pos_label, cells.seen)
    return np.zeros((3, 1)) if positive is None else cells.margins()[:, [positive]]


def _check_zero_division(value: Any) -> float:
    if is_word(value, "warn"):
        return 0.0
    if isinstance(value, Real) and (value in (0, 1) or value != value):
        return float(value)
    raise ValueError(f"zero_division must be 'warn', 0, 1 or NaN, not {value!r}.")
