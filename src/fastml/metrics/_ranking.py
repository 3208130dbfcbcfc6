"""Curves and areas that judge how well scores rank the classes."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from fastml._core.parameters import check_choice, check_flag, check_number
from fastml._core.targets import (
    check_label_list,
    check_labels,
    distinct_labels,
    encode_labels,
    group_by_class,
    positions,
)
from fastml._core.types import Array, Data, Floats, Indices
from fastml._core.validation import as_array, check_vector, check_weights
from fastml._core.warn import warn
from fastml.exceptions import UndefinedMetricWarning
from fastml.metrics._sweep import Sweep, binary_sweep, check_scores, sweep

_AVERAGES = ("micro", "macro", "weighted", None)


def roc_curve(
    y_true: Data,
    y_score: Data,
    *,
    pos_label: Any = None,
    sample_weight: Data = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """The false and true positive rates of `y_score >= threshold`, and the falling thresholds.

    The first threshold is inf. `pos_label` may be left out for labels 0 and 1, or -1 and 1.
    `drop_intermediate` leaves out each point that lies midway between its neighbours.

    >>> roc_curve([0, 0, 1, 1], [0.2, 0.6, 0.6, 0.9])
    (array([0. , 0. , 0.5, 1. ]), array([0. , 0.5, 1. , 1. ]), array([inf, 0.9, 0.6, 0.2]))
    """
    thresholds, negatives, positives = binary_sweep(y_true, y_score, pos_label, sample_weight)
    thresholds = np.concatenate([[np.inf], thresholds])
    if check_flag("drop_intermediate", drop_intermediate):
        kept = np.ones(len(thresholds), dtype=bool)
        kept[2:-1] = (np.diff(negatives[1:], 2) != 0) | (np.diff(positives[1:], 2) != 0)
        thresholds, negatives, positives = map(
            partial(np.compress, kept), (thresholds, negatives, positives)
        )
    return _rates(negatives, "negative"), _rates(positives, "positive"), thresholds


def precision_recall_curve(
    y_true: Data,
    y_score: Data,
    *,
    pos_label: Any = None,
    sample_weight: Data = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Array]:
    """The precision and recall of `y_score >= threshold`, and the rising thresholds.

    A last point, of precision 1 and recall 0, has no threshold. `pos_label` is as in `roc_curve`.
    `drop_intermediate` leaves out each point whose two neighbours have its recall.

    >>> precision, recall, thresholds = precision_recall_curve([0, 1, 1], [0.5, 0.2, 0.9])
    >>> precision.round(2), recall, thresholds
    (array([0.67, 0.5 , 1.  , 1.  ]), array([1. , 0.5, 0.5, 0. ]), array([0.2, 0.5, 0.9]))
    """
    thresholds, negatives, positives = binary_sweep(y_true, y_score, pos_label, sample_weight)
    if check_flag("drop_intermediate", drop_intermediate):
        kept = np.ones(len(positives), dtype=bool)
        kept[2:-1] = positives[1:-2] != positives[3:]
        thresholds, negatives, positives = thresholds[kept[1:]], negatives[kept], positives[kept]
    precision = np.concatenate([[1], _precisions(negatives, positives)])
    recall = _rates(positives, "positive", fallback=1)
    recall[0] = 0
    return precision[::-1], recall[::-1], thresholds[::-1]


def auc(x: Data, y: Data) -> float:
    """The area under the line through the points (x, y). x must only rise or only fall.

    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    widths = np.diff(x := check_vector(x, "x"))
    y = check_vector(y, "y", len(x))
    if len(x) < 2:
        raise ValueError(f"An area needs at least 2 points, but x has {len(x)}.")
    if widths.min() < 0 < widths.max():
        raise ValueError("x is neither increasing nor decreasing. Sort the points by x first.")
    return float(np.einsum("i,i", np.abs(widths), y[1:] + y[:-1])) / 2


def roc_auc_score(
    y_true: Data,
    y_score: Data,
    *,
    average: str | None = "macro",
    sample_weight: Data = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Data = None,
) -> Any:
    """The area under the ROC curve: the chance that a positive outscores a negative.

    A tie counts half. With only one class the area is NaN, with a warning.

    Parameters
    ----------
    y_true : labels, or a 0/1 matrix with a column for each class
    y_score : array of shape (n_samples,) or (n_samples, n_classes)
        For two classes, the score of the greater label.
    average : "macro", "weighted", "micro" or None
        How the classes' areas are combined: see `precision_recall_fscore_support`.
    sample_weight : array of shape (n_samples,)
    max_fpr : float in (0, 1]
        Take the area up to this false positive rate, rescaled so that chance is 0.5 and the best 1.
    multi_class : "ovr", "ovo" or "raise"
        For over two classes: set each against the rest, or each against each other one.
    labels : list
        The class of each column of `y_score`. By default those of `y_true`, sorted.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.2, 0.6, 0.6, 0.9])
    0.875
    """
    check_choice("average", average, _AVERAGES)
    check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    limit = 1.0 if max_fpr is None else check_number("max_fpr", max_fpr, 0, 1)
    if limit == 0:
        raise ValueError("max_fpr must be above 0.")
    area = partial(_roc_area, limit=limit)
    if _is_indicator(y_true):
        return _against_rest(area, *_check_indicator(y_true, y_score, sample_weight), average)
    true = check_labels(y_true, name="y_true")
    classes, scores = distinct_labels(true), check_scores(y_score, len(true))
    if len(classes) <= 2 and (scores.ndim == 1 or scores.shape[1] == 2):
        return area(binary_sweep(true, scores, classes[-1], sample_weight))
    if multi_class == "raise":
        raise ValueError("For over two classes, multi_class must be 'ovr' or 'ovo'.")
    codes, weights = _column_codes(true, scores, labels), check_weights(sample_weight, len(true))
    if multi_class == "ovo":
        return _in_pairs(area, codes, scores, weights, average)
    return _against_rest(area, _one_hot(codes, scores), scores, weights, average)


def average_precision_score(
    y_true: Data,
    y_score: Data,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Data = None,
) -> Any:
    """The mean, over the positives, of the precision at the threshold that first admits each.

    For two classes `y_score` is the score of `pos_label`. For more it has a column for each, and
    each is set against the rest. The other parameters are as in `roc_auc_score`.

    >>> average_precision_score([0, 1, 1], [0.2, 0.2, 0.9])
    0.833...
    """
    check_choice("average", average, _AVERAGES)
    if _is_indicator(y_true):
        truth, scores, weights = _check_indicator(y_true, y_score, sample_weight)
    else:
        true = check_labels(y_true, name="y_true")
        if len(distinct_labels(true)) <= 2:
            return _average_precision(binary_sweep(true, y_score, pos_label, sample_weight))
        scores, weights = check_scores(y_score, len(true)), check_weights(sample_weight, len(true))
        truth = _one_hot(_column_codes(true, scores, None), scores)
    if pos_label != 1:
        raise ValueError("pos_label has no meaning when every class is scored. Leave it out.")
    return _against_rest(_average_precision, truth, scores, weights, average)


def _rates(counts: Floats, kind: str, fallback: float = np.nan) -> Floats:
    if counts[-1] > 0:
        return counts / float(counts[-1])
    warn(UndefinedMetricWarning(f"No {kind} samples in y_true, so their rate is {fallback}."))
    return np.full(len(counts), float(fallback))


def _precisions(negatives: Floats, positives: Floats) -> Floats:
    return positives[1:] / (positives[1:] + negatives[1:])


def _average_precision(counts: Sweep) -> float:
    _, negatives, positives = counts
    if not positives[-1]:
        warn(UndefinedMetricWarning("No positive samples in y_true, so average precision is 0."))
        return 0.0
    total = (np.diff(positives) * _precisions(negatives, positives)).sum()
    return min(float(total / positives[-1]), 1.0)


def _roc_area(counts: Sweep, limit: float) -> float:
    _, x, y = counts
    width, height = float(x[-1]), float(y[-1])
    if not (width and height):
        warn(UndefinedMetricWarning("Only one class is present in y_true, so ROC AUC is NaN."))
        return np.nan
    if (inside := x.searchsorted(limit * width, "right")) < len(x):
        edge = np.interp(limit * width, x[inside - 1 : inside + 1], y[inside - 1 : inside + 1])
        x, y = np.append(x[:inside], limit * width), np.append(y[:inside], edge)
    heights = y[1:] + y[:-1]
    heights /= 2 * height
    heights *= np.diff(x)
    area, chance = min(float(heights.sum()) / width, limit), limit * limit / 2
    return area if limit == 1 else (1 + (area - chance) / (limit - chance)) / 2


def _against_rest(
    measure: Callable[[Sweep], float],
    truth: Array,
    scores: Array,
    weights: Floats | None,
    average: str | None,
) -> Any:
    """`measure` of each column of scores against its column of truth values, averaged."""
    if average == "micro":
        repeated = None if weights is None else weights.repeat(truth.shape[1])
        return measure(sweep(truth.ravel(), scores.ravel(), repeated))
    shares = np.ones(truth.shape[1])
    if average == "weighted":
        shares = truth.sum(axis=0) if weights is None else np.einsum("i,ij->j", weights, truth)
    columns = np.flatnonzero(shares)
    values = np.array([measure(sweep(truth[:, c], scores[:, c], weights)) for c in columns])
    if average is None:
        return values
    return float(np.average(values, weights=shares[columns])) if len(columns) else 0.0


def _in_pairs(
    area: Callable[[Sweep], float],
    codes: Indices,
    scores: Array,
    weights: Floats | None,
    average: str | None,
) -> float:
    """The mean over pairs of classes of the two areas among their rows."""
    check_choice("With multi_class='ovo', average", average, ("macro", "weighted"))
    members, sizes = group_by_class(codes), np.bincount(codes, weights)
    if np.count_nonzero(sizes) < 2:
        return area(sweep(sizes[codes] > 0, scores[:, 0], weights))
    values, shares = [], []
    for pair in combinations(np.flatnonzero(sizes), 2):
        rows = np.concatenate([members[column] for column in pair])
        for column in pair:
            part = None if weights is None else weights[rows]
            values.append(area(sweep(codes[rows] == column, scores[rows, column], part)))
            shares.append(sizes[list(pair)].sum() if average == "weighted" else 1)
    return float(np.average(values, weights=shares))


def _column_codes(true: Array, scores: Array, labels: Data) -> Indices:
    """The column of scores for each sample's class."""
    classes, codes = encode_labels(true)
    listed = classes if labels is None else check_label_list(labels, true)
    if scores.shape[1:] != (len(listed),):
        raise ValueError(
            f"y_score must have a column for each of the {len(listed)} classes, but has shape "
            f"{scores.shape}."
        )
    columns = positions(classes, listed)
    if columns.max() == len(listed):
        raise ValueError(
            f"y_true holds {classes.tolist()[columns.argmax()]!r}, but labels does not."
        )
    return columns[codes]


def _one_hot(codes: Indices, scores: Array) -> Array:
    truth: Array = np.arange(scores.shape[1])[:, None] == codes
    return truth.T


def _is_indicator(y_true: Data) -> bool:
    shape = as_array(y_true, "y_true").shape
    return len(shape) == 2 and shape[1] > 1


def _check_indicator(
    y_true: Data, y_score: Data, sample_weight: Data
) -> tuple[Array, Array, Floats | None]:
    given = as_array(y_true, "y_true")
    truth, scores = given == 1, check_scores(y_score, len(given))
    if not (truth | (given == 0)).all() or scores.shape != truth.shape:
        raise ValueError(
            f"A y_true of shape {truth.shape} must hold only 0 and 1, and y_score (of shape "
            f"{scores.shape}) must have the same shape."
        )
    return truth, scores, check_weights(sample_weight, len(truth))
