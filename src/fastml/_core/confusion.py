"""True labels against predicted ones."""

import numpy as np

from fastml._core.targets import check_labels
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_weights


def accuracy(y_true: Data, y_pred: Data, sample_weight: Data, normalize: bool = True) -> float:
    """The weight of the samples whose two labels agree, as a share of all if `normalize`."""
    true, predicted, weights = check_predictions(y_true, y_pred, sample_weight)
    right = true == predicted
    if weights is None:
        return int(np.count_nonzero(right)) / (len(right) if normalize else 1)
    return float((weights * right).sum() / (weights.sum() if normalize else 1))


def check_predictions(
    y_true: Data, y_pred: Data, sample_weight: Data
) -> tuple[Array, Array, Floats | None]:
    """Labels that can be compared with each other, and their weights."""
    true = check_labels(y_true, name="y_true")
    predicted = check_labels(y_pred, len(true), "y_pred")
    check_same_kind(true, predicted, "y_pred")
    return true, predicted, check_weights(sample_weight, len(true))


def check_same_kind(true: Array, other: Array, name: str) -> None:
    """No text equals a number, so a score of the two would be a silent zero."""
    if _kind(true) != _kind(other):
        raise ValueError(
            f"y_true holds {_kind(true)} but {name} holds {_kind(other)}. Use one kind of label."
        )


def _kind(labels: Array) -> str:
    if isinstance(labels[0], str | bytes):
        return "text" if isinstance(labels[0], str) else "bytes"
    return "numbers" if labels.dtype.kind in "biuf" or isinstance(labels[0], int) else "objects"
