"""The one sort behind every curve: what each threshold on a score lets through."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastml._core.clusters import safe_weights
from fastml._core.targets import check_labels, check_targets, distinct_labels, find_pos_label
from fastml._core.threads import run
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import as_array, check_weights

_LONG = 20_000  # scores that two threads sort faster than one


class Sweep(NamedTuple):
    """The weight of the negatives and of the positives that score at least each threshold.

    The thresholds are the distinct scores, falling. The counts have a leading 0, for a threshold
    above them all, and so are longer by one. Their unit is one that keeps them in range.
    """

    thresholds: Array
    negatives: Floats
    positives: Floats


def sweep(positive: Array, scores: Array, weights: Floats | None) -> Sweep:
    if weights is None:
        # Sorting values is several times faster than sorting indices, and the stable sort that
        # follows only has to merge two runs.
        sort = partial(_sorted_part, scores)
        masks = [~positive, positive]
        parts = run(sort, masks) if len(scores) > _LONG else list(map(sort, masks))
        scores = np.concatenate(parts)
        order = scores.argsort(kind="stable")[::-1]
        positive = order >= len(parts[0])
    else:
        if not weights.all():
            positive, scores, weights = (each[weights > 0] for each in (positive, scores, weights))
        order = scores.argsort()[::-1]
        positive, weights = positive[order], safe_weights(weights[order])[0]
    scores = scores[order]
    counts = np.zeros((2, len(scores) + 1))
    for count, members in zip(counts, (~positive, positive), strict=True):
        count[1:] = members if weights is None else members * weights
        count.cumsum(out=count)
    ends = np.concatenate([[True], scores[1:] != scores[:-1], [True]])
    if not ends.all():
        scores, counts = scores[ends[1:]], counts.compress(ends, axis=1)
    return Sweep(scores, *counts)


def binary_sweep(y_true: Data, y_score: Data, pos_label: Any, sample_weight: Data) -> Sweep:
    """The sweep of `pos_label` against the rest. None stands for 1, among 0 and 1 or -1 and 1."""
    labels = check_labels(y_true, name="y_true")
    classes = distinct_labels(labels)
    if pos_label is None:
        seen = classes.tolist()
        if not (set(seen) <= {0, 1} or set(seen) <= {-1, 1}):
            raise ValueError(
                f"y_true holds {seen[:10]}, and pos_label is not specified. "
                "Set it to the label that a high score stands for."
            )
        pos_label = 1
    place = find_pos_label(pos_label, classes)
    positive = np.zeros(len(labels), bool) if place is None else labels == classes[place]
    scores = check_scores(y_score, len(labels))
    if scores.ndim != 1:
        raise ValueError(
            f"y_score must have one score for each sample, but has shape {scores.shape}. "
            "Pass the column of the positive class, such as y_score[:, 1]."
        )
    return sweep(positive, scores, check_weights(sample_weight, len(labels)))


def check_scores(y_score: Data, count: int) -> Array:
    """Finite scores, with a lone column flattened. Integers stay, as floats could tie them."""
    scores = as_array(y_score, "y_score")
    floats = check_targets(scores if scores.dtype.kind in "biuf" else y_score, count, "y_score")
    scores = scores if scores.dtype.kind in "iu" else floats
    return scores.reshape(count) if scores.size == count else scores


def _sorted_part(scores: Array, mask: Array) -> Array:
    part = scores.compress(mask)
    part.sort()
    return part
