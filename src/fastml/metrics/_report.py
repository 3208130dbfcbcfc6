"""The table of each label's precision, recall and F1."""

from collections import Counter
from typing import Any, TypeAlias

import numpy as np

from fastml._core.confusion import Confusion
from fastml._core.parameters import check_flag, check_integer, check_list
from fastml._core.types import Data, Floats
from fastml.metrics._classification import f_score

Line: TypeAlias = tuple[str, Any, Any, float, float]  # a name, then a value for each heading

_HEADINGS = ("precision", "recall", "f1-score", "support")


def classification_report(
    y_true: Data,
    y_pred: Data,
    *,
    labels: Data = None,
    target_names: Data = None,
    sample_weight: Data = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """Each label's precision, recall, F1 and true samples, and their averages.

    `target_names` names the labels, in order. The result is text with `digits` decimals, or nested
    dictionaries if `output_dict`. See `precision_recall_fscore_support` for the other parameters.

    >>> print(classification_report(["cat", "dog", "dog"], ["cat", "cat", "dog"]))
                  precision    recall  f1-score   support
    <BLANKLINE>
             cat       0.50      1.00      0.67         1
             dog       1.00      0.50      0.67         2
    <BLANKLINE>
        accuracy                           0.67         3
       macro avg       0.75      0.75      0.67         3
    weighted avg       0.83      0.67      0.67         3
    <BLANKLINE>
    """
    digits = check_integer("digits", digits, minimum=0, maximum=100)
    cells = Confusion(y_true, y_pred, sample_weight, labels)
    named = cells.labels if target_names is None else check_list("target_names", target_names)
    names = [str(name) for name in named]
    if len(names) != len(cells.labels):
        raise ValueError(
            f"target_names has {len(names)} names for {len(cells.labels)} labels. "
            "Give one for each of `labels`, which by default are all that occur."
        )
    margins = cells.margins()
    support = margins[2].astype(np.int64) if sample_weight is None else margins[2]
    scores = _scores(margins, None, zero_division)
    lines = list(zip(names, *(column.tolist() for column in (*scores, support)), strict=True))
    quiet = 0 if zero_division == "warn" else zero_division  # the lines above have warned
    averages: list[Any] = [
        (f"{average} avg", *_scores(margins, average, quiet), support.sum().item())
        for average in ("micro", "macro", "weighted")
    ]
    if cells.lists_all():  # then each micro score is the accuracy
        averages[0] = ("accuracy", None, None, *averages[0][3:])
    if check_flag("output_dict", output_dict):
        return _as_dict(lines + averages)
    return _as_text(lines, averages, digits)


def _scores(margins: Floats, average: str | None, zero_division: str | float) -> list[Any]:
    return [f_score(margins, beta, average, zero_division) for beta in (0, np.inf, 1)]


def _as_dict(lines: list[Line]) -> dict[str, Any]:
    name, uses = Counter(line[0] for line in lines).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"Two entries would be named {name!r}. Rename one with target_names.")
    return {
        name: values[2]
        if values[0] is None
        else dict(zip(_HEADINGS, map(float, values), strict=True))
        for name, *values in lines
    }


def _as_text(lines: list[Line], averages: list[Line], digits: int) -> str:
    width = max(digits, *(len(line[0]) for line in lines + averages))

    def row(name: str, *cells: str) -> str:
        return f"{name.rjust(width)}  {' '.join(cell.rjust(9) for cell in cells)}\n"

    def numbers(line: Line) -> str:
        scores = ("" if score is None else f"{score:.{digits}f}" for score in line[1:4])
        return row(line[0], *scores, str(round(line[4], digits)))

    blocks = row("", *_HEADINGS), "".join(map(numbers, lines)), "".join(map(numbers, averages))
    return "\n".join(blocks)
