"""True labels against predicted ones."""

from functools import reduce

import numpy as np

from fastml._core.targets import (
    check_label_list,
    check_labels,
    check_same_kind,
    encode_labels,
    integer_span,
    positions,
)
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_weights

_FEW_LABELS = 64  # a table of all their pairs is small beside a chunk of samples
_MOST_WEIGHT = 1e307  # in all; scores add up a few such totals


class Confusion:
    """A confusion matrix as a list of cells, so that its size never exceeds the data's.

    Cell i adds `counts[i]` at `true[i]`, `predicted[i]`. Those are positions in `labels`, or
    `len(labels)` for a label that the caller's list leaves out. `seen` is every label in the data.
    """

    def __init__(
        self, y_true: Data, y_pred: Data, sample_weight: Data, labels: Data = None
    ) -> None:
        checked = _check_predictions(y_true, y_pred, sample_weight)
        true, predicted, self.counts = _merge_pairs(*checked)
        signs_differ = {true.dtype.kind, predicted.dtype.kind} == {"i", "u"}
        rounds = signs_differ and np.result_type(true, predicted) == np.float64  # with uint64
        both = np.concatenate([true, predicted], dtype=object if rounds else None)
        self.seen, codes = encode_labels(both)
        self.labels = self.seen
        if labels is not None:
            self.labels = check_label_list(labels, true)
            codes = positions(self.seen, self.labels)[codes]
        self.true, self.predicted = codes[: len(true)], codes[len(true) :]

    def lists_all(self) -> bool:
        """Whether `labels` holds every label in the data."""
        return bool(max(self.true.max(), self.predicted.max()) < len(self.labels))

    def margins(self) -> Floats:
        """Three rows, for each label: right predictions, all predictions, and true samples."""
        size = len(self.labels)
        right = np.where(self.true == self.predicted, self.true, size)
        every = right, self.predicted, self.true
        return np.array([np.bincount(codes, self.counts, size + 1)[:size] for codes in every])


def accuracy(y_true: Data, y_pred: Data, sample_weight: Data, normalize: bool = True) -> float:
    """The weight of the samples whose two labels agree, as a share of all if `normalize`."""
    true, predicted, weights = _check_predictions(y_true, y_pred, sample_weight)
    right = true == predicted
    if weights is None:
        return int(np.count_nonzero(right)) / (len(right) if normalize else 1)
    return float((weights * right).sum() / (weights.sum() if normalize else 1))


def _check_predictions(
    y_true: Data, y_pred: Data, sample_weight: Data
) -> tuple[Array, Array, Floats | None]:
    """Labels that can be compared with each other, and their weights."""
    true = check_labels(y_true, name="y_true")
    predicted = check_labels(y_pred, len(true), "y_pred")
    check_same_kind(true, predicted, "y_pred")
    weights = check_weights(sample_weight, len(true))
    if weights is not None and float(weights.max()) * len(weights) > _MOST_WEIGHT:
        raise ValueError("The total of sample_weight may overflow. Use smaller weights.")
    return true, predicted, weights


def _merge_pairs(
    true: Array, predicted: Array, weights: Floats | None
) -> tuple[Array, Array, Floats]:
    """The distinct pairs and their total weights if the labels are a few numbers, or else all."""
    spans = [span for span in map(integer_span, (true, predicted)) if span]
    if len(spans) < 2 or max(map(len, spans)) > _FEW_LABELS:
        return true, predicted, np.ones(len(true)) if weights is None else weights
    rows, columns = spans

    def count(start: int, stop: int) -> Array:
        cells = np.multiply(true[start:stop], len(columns), dtype=np.intp, casting="unsafe")
        np.add(cells, predicted[start:stop], cells, dtype=np.intp, casting="unsafe")
        cells -= rows.start * len(columns) + columns.start
        kinds = [None] if weights is None else [None, weights[start:stop]]
        return np.array([np.bincount(cells, kind, len(rows) * len(columns)) for kind in kinds])

    table = reduce(np.add, run_chunks(count, len(true), 2))
    present = np.flatnonzero(table[0])  # a label is present even if its weight is 0
    row, column = np.divmod(present, len(columns))
    return (
        (row + rows.start).astype(true.dtype),
        (column + columns.start).astype(predicted.dtype),
        table[-1, present].astype(np.float64),
    )
