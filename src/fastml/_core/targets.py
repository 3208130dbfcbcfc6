"""Validators for y: real targets, and class labels of any type."""

from math import isnan
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastml._core.types import Array, Data, Floats, Indices
from fastml._core.validation import as_array, as_floats, largest_magnitude, not_finite_error
from fastml._core.warn import warn
from fastml.exceptions import DataConversionWarning

_SMALL_TABLE = 1024  # a table of this many cells costs less than any sort


def check_targets(y: Data, count: int | None = None, name: str = "y") -> Floats:
    """Finite numbers as `as_floats` gives them, of shape (count,) or (count, targets)."""
    targets = as_floats(_required(y, name), name)
    if targets.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have a value or a row for each sample, but has shape {targets.shape}."
        )
    _check_length(targets, count, name)
    if isnan(largest_magnitude(targets)):
        raise not_finite_error(targets, name, y)
    return targets


def check_classes(y: Data, count: int) -> tuple[Array, Indices]:
    """For a classifier's `fit`: the sorted classes, and each sample's position among them."""
    labels = check_labels(y, count)
    if as_array(y, "y").ndim == 2:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warn(DataConversionWarning(message))
    return encode_labels(labels)


def check_labels(y: Data, count: int | None = None, name: str = "y") -> Array:
    """One label for each sample: all text, all whole numbers or all dates, and none missing."""
    labels = as_array(_required(y, name), name)
    if labels.dtype.kind in "US" and isinstance(y, list | tuple):
        # numpy turns every label of a list into text if one is, so look at them as they were.
        _check_objects(np.array(y, dtype=object).ravel(), name)
    elif labels.dtype.kind == "f" and isinstance(y, list | tuple) and (labels >= 2.0**63).any():
        labels = np.array(y, dtype=object)  # it also rounds integers that no one type holds
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(
            f"{name} must have one label for each sample, but has shape {labels.shape}. "
            "Several labels for a sample are not supported; undo a one-hot code with argmax."
        )
    _check_length(labels, count, name)
    if labels.dtype.kind == "O":
        labels = _check_objects(labels, name)
    if labels.dtype.kind == "f":
        _check_whole(labels, name)
    elif labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold class labels.")
    elif labels.dtype.kind in "mM" and np.isnat(labels).any():
        raise _missing_error(name, "NaT", np.isnat(labels).argmax())
    return labels


def holds_labels(y: Data) -> bool:
    try:
        check_labels(y)
    except ValueError:
        return False
    return True


def check_label_list(labels: Data, true: Array) -> Array:
    """A `labels` argument: distinct, and of the kind of the true labels."""
    listed = check_labels(labels, name="labels")
    check_same_kind(true, listed, "labels")
    if len(set(listed.tolist())) < len(listed):
        raise ValueError("labels must be unique, but lists a label twice.")
    return listed


def check_same_kind(true: Array, other: Array, name: str) -> None:
    """No text equals a number, so a score of the two would be a silent zero."""
    if _kind(true) != _kind(other):
        raise ValueError(
            f"y_true holds {_kind(true)} but {name} holds {_kind(other)}. Use one kind of label."
        )


def find_pos_label(pos_label: Any, classes: Array) -> int | None:
    """Its position among the classes. It may be absent only from a sample of one class."""
    seen = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    if pos_label in seen:
        return seen.index(pos_label)
    if len(seen) > 1:
        raise ValueError(
            f"pos_label={pos_label!r} is not a valid label. Set it to one of {seen[:10]}."
        )
    return None


def positions(labels: Array, listed: Array) -> Indices:
    """Where each of `labels` is in `listed`, or `len(listed)`."""
    if labels.dtype.kind in "mM":  # `tolist` makes dates, times or integers of them, by their unit
        labels, listed = np.split(np.concatenate([labels, listed]), [len(labels)])
    places = {label: place for place, label in enumerate(listed.tolist())}
    return np.array([places.get(label, len(listed)) for label in labels.tolist()], np.intp)


def encode_labels(labels: Array) -> tuple[Array, Indices]:
    """The sorted distinct labels, and each label's position among them, in a new array."""
    if (span := integer_span(labels)) and len(span) <= max(len(labels), _SMALL_TABLE):
        offsets = np.subtract(labels, span.start, dtype=np.intp, casting="unsafe")
        present = np.bincount(offsets) > 0
        classes = (np.flatnonzero(present) + span.start).astype(labels.dtype)
        return classes, offsets if present.all() else (present.cumsum() - 1)[offsets]
    if labels.dtype.kind in "OUST":  # hashing text is several times faster than sorting it
        items = labels.tolist()
        position = {label: code for code, label in enumerate(sorted(set(items)))}
        codes = np.fromiter(map(position.__getitem__, items), np.intp, len(items))
        return np.fromiter(position, labels.dtype if labels.dtype.kind != "T" else object), codes
    return np.unique(labels, return_inverse=True)


def distinct_labels(labels: Array) -> Array:
    """The first result of `encode_labels`, which two adjacent numbers give at a glance."""
    if (span := integer_span(labels)) and len(span) <= 2:
        return np.array(span).astype(labels.dtype)
    return encode_labels(labels)[0]


def order_by_class(codes: Indices) -> Indices:
    """The rows of the first class, then those of the next, and so on."""
    return codes.astype(np.min_scalar_type(codes.max())).argsort(kind="stable")  # a radix sort


def group_by_class(codes: Indices) -> list[Indices]:
    """The rows of each class, in order."""
    return np.split(order_by_class(codes), np.bincount(codes).cumsum()[:-1])


def integer_span(labels: Array) -> range | None:
    """The range from the least label to the greatest, if they are numbers of under 54 bits."""
    if labels.dtype.kind not in "biuf":
        return None
    least, greatest = int(labels.min()), int(labels.max())
    return range(least, greatest + 1) if max(-least, greatest) <= 2**53 else None


def _required(y: Data, name: str) -> Data:
    if y is None:
        raise ValueError(f"This call requires {name} to be passed, but the target {name} is None.")
    return y


def _check_length(values: Array, count: int | None, name: str) -> None:
    if count not in (None, len(values)):
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {len(values)}, not {count}."
        )
    if not values.size:
        raise ValueError(f"{name} is empty (shape={values.shape}). At least 1 sample is required.")


def _check_whole(labels: Array, name: str) -> None:
    if not np.isfinite(labels).all():
        raise not_finite_error(labels, name)
    fractional = labels != np.rint(labels)
    if fractional.any():
        place = fractional.argmax()
        raise ValueError(
            f"Unknown label type: continuous. {name}[{place}] is {labels[place]}, but class "
            "labels must be whole numbers or text."
        )


def _check_objects(labels: Array, name: str) -> Array:
    """Python objects of one kind. Numbers come back in an array of numbers, if one holds them."""
    items = labels.tolist()
    types = set(map(type, items))
    if all(issubclass(kind, str) for kind in types):
        return labels
    if all(issubclass(kind, Real | np.bool_) for kind in types):
        numbers = np.array(items)
        rounded = numbers.dtype.kind == "f" and all(issubclass(kind, Integral) for kind in types)
        return np.array(list(map(int, items)), object) if rounded else numbers
    try:
        distinct = set(items)
        if any(map(_is_missing, distinct)):
            place = next(place for place, item in enumerate(items) if _is_missing(item))
            raise _missing_error(name, items[place], place)
        sorted(distinct)
    except TypeError:
        kinds = " and ".join(sorted(kind.__name__ for kind in types))
        raise ValueError(
            f"Unknown label type: {name} holds {kinds} values, which cannot be put in order. "
            "Use all text or all numbers."
        ) from None
    return labels


def _kind(labels: Array) -> str:
    if labels.dtype.kind in "mM":
        return f"{labels.dtype.type.__name__} values"
    if isinstance(labels[0], str | bytes):
        return "text" if isinstance(labels[0], str) else "bytes"
    return "numbers" if labels.dtype.kind in "biuf" or isinstance(labels[0], int) else "objects"


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def _missing_error(name: str, value: Any, place: Any) -> ValueError:
    return ValueError(
        f"{name} contains a missing label ({value}) at index {place}. Drop or fill it in first."
    )
