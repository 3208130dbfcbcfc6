"""Scores for predicted labels, all read off one count of the confusion matrix."""

from fastml._core.confusion import accuracy
from fastml._core.parameters import check_flag
from fastml._core.types import Data


def accuracy_score(
    y_true: Data, y_pred: Data, *, normalize: bool = True, sample_weight: Data = None
) -> float:
    """The share of labels that are predicted correctly, or their number if not `normalize`.

    >>> accuracy_score(["cat", "dog", "dog", "owl"], ["cat", "dog", "cat", "owl"])
    0.75
    """
    return accuracy(y_true, y_pred, sample_weight, check_flag("normalize", normalize))
