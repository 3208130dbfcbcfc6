"""Scores and decisions for when mistakes differ in cost."""

from typing import Any

import numpy as np

from fastml._core.columns import power_of_two
from fastml._core.confusion import Confusion
from fastml._core.targets import check_labels, distinct_labels
from fastml._core.types import Data, Floats
from fastml._core.validation import as_array, check_rows
from fastml.metrics._sweep import binary_sweep


def expected_cost(
    y_true: Data, y_pred: Data, cost: Data, *, labels: Data = None, sample_weight: Data = None
) -> float:
    """The mean cost of a prediction, where `cost[i][j]` is that of predicting j for a true i.

    `labels` names the rows and columns of `cost`. By default they are the labels that occur,
    sorted, or 0, 1, 2, ... if some of those do not occur. A negative cost is a gain.

    >>> cost = [[0, 1], [10, 0]]  # a miss costs ten false alarms
    >>> expected_cost([0, 0, 1, 1], [1, 0, 0, 1], cost)
    2.75
    """
    costs = _check_cost(cost)
    size = len(costs)
    cells = Confusion(y_true, y_pred, sample_weight, labels)
    true, predicted, count = cells.true, cells.predicted, len(cells.labels)
    if labels is None and count < size and set(cells.seen.tolist()) <= set(range(size)):
        numbers = cells.seen.astype(np.intp)
        true, predicted = numbers[true], numbers[predicted]
    elif count != size:
        raise ValueError(
            f"cost is for {size} labels, but there are {count}. "
            "Pass `labels` with a label for each of its rows."
        )
    elif not cells.lists_all():
        unlisted = sorted(set(cells.seen.tolist()) - set(cells.labels.tolist()))
        raise ValueError(f"The label {unlisted[0]!r} has no cost. Add it to labels and to cost.")
    counts = cells.counts / power_of_two(cells.counts.sum()) / 2  # so that no sum overflows
    return float((costs[true, predicted] * counts).sum() / counts.sum())


def best_threshold(
    y_true: Data, scores: Data, cost: Data, *, pos_label: Any = None, sample_weight: Data = None
) -> float:
    """The threshold at which predicting `scores >= threshold` as positive costs least.

    It is one of the scores, or inf if it is best to predict no positives; of equally good ones,
    the highest. `cost` is as in `expected_cost`, with the negative class first. `pos_label`
    defaults to the greater label.

    >>> y, scores = [0, 1, 0, 0, 1], [0.1, 0.3, 0.5, 0.7, 0.9]
    >>> best_threshold(y, scores, [[0, 1], [1, 0]]), best_threshold(y, scores, [[0, 1], [10, 0]])
    (0.9, 0.3)
    """
    costs = _check_cost(cost)
    labels = check_labels(y_true, name="y_true")
    classes = distinct_labels(labels)
    if len(costs) != 2 or (len(classes) > 2 and pos_label is None):
        raise ValueError(
            f"A threshold parts two classes, but cost is for {len(costs)} and y_true holds "
            f"{len(classes)}. Pass a 2 x 2 cost, and pos_label to set one class against the rest."
        )
    if pos_label is None and len(classes) == 2:
        pos_label = classes[1]
    thresholds, negatives, positives = binary_sweep(labels, scores, pos_label, sample_weight)
    costs = costs / power_of_two(np.abs(costs).max())
    alarm, catch = costs[:, 1] - costs[:, 0]  # what calling a sample positive adds
    best = int((negatives * alarm + positives * catch).argmin())
    return thresholds[best - 1].item() if best else np.inf


def _check_cost(cost: Data) -> Floats:
    if len(shape := as_array(cost, "cost").shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"cost must be a square matrix, with a row for each true label and a column for each "
            f"predicted one, but has shape {shape}."
        )
    return check_rows(cost, "cost").astype(np.float64, copy=False)
