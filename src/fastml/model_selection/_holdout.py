"""One split into a training and a test set. A seed gives the same split as in scikit-learn."""

from math import ceil, floor
from numbers import Integral
from typing import Any

import numpy as np

from fastml._core.parameters import (
    Random,
    Seed,
    check_flag,
    check_integer,
    check_number,
    check_random_state,
)
from fastml._core.samples import count_samples, take_samples
from fastml._core.targets import check_labels, encode_labels, group_by_class
from fastml._core.types import Array, Data, Indices
from fastml._core.validation import as_array


def train_test_split(
    *arrays: Data,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Seed = None,
    shuffle: bool = True,
    stratify: Data = None,
) -> list[Any]:
    """The training part and then the test part of each array, list or frame, in its own type.

    Parameters
    ----------
    *arrays : arrays, lists or frames of one length
    test_size, train_size : a share between 0 and 1, or a number of rows
        One defaults to what the other leaves, and with neither the test set is a quarter.
    random_state : int, RandomState, Generator or None
    shuffle : bool
        If false, the first rows train and the next test.
    stratify : labels, or several columns of them
        Both parts get each class in proportion to its size.

    Examples
    --------
    >>> train_test_split(["a", "b", "c", "d"], [1, 2, 3, 4], shuffle=False)
    [['a', 'b', 'c'], ['d'], [1, 2, 3], [4]]
    """
    if not arrays:
        raise ValueError("train_test_split needs at least one array.")
    named = {f"array {place}": array for place, array in enumerate(arrays)}
    count = count_samples(**named, stratify=stratify)
    n_train, n_test = _sizes(count, train_size, test_size)
    if not check_flag("shuffle", shuffle):
        if stratify is not None:
            raise ValueError("stratify needs shuffle=True.")
        train, test = np.arange(n_train), np.arange(n_train, n_train + n_test)
    elif stratify is None:
        order = check_random_state(random_state).permutation(count)
        train, test = order[n_test : n_test + n_train], order[:n_test]
    else:
        train, test = _stratified(stratify, n_train, n_test, check_random_state(random_state))
    return [take_samples(array, rows) for array in arrays for rows in (train, test)]


def _sizes(count: int, train_size: Any, test_size: Any) -> tuple[int, int]:
    def rows(name: str, size: Any, rounding: Any) -> int:
        if isinstance(size, Integral):
            return check_integer(name, size, minimum=1)
        check_number(f"{name}, as a share,", size, 0, 1, exclusive=True)
        return int(rounding(size * count))

    if train_size is None:
        n_test = rows("test_size", 0.25 if test_size is None else test_size, ceil)
        n_train = count - n_test
    else:
        n_train = rows("train_size", train_size, floor)
        n_test = count - n_train if test_size is None else rows("test_size", test_size, ceil)
    shares = [size for size in (train_size, test_size) if size is not None and size < 1]
    if sum(shares) > 1:
        raise ValueError(f"train_size={train_size} and test_size={test_size} add up to over 1.")
    if min(n_train, n_test) < 1 or n_train + n_test > count:
        raise ValueError(
            f"train_size={train_size} and test_size={test_size} ask for {max(n_train, 0)} and "
            f"{max(n_test, 0)} of n_samples={count}. Each part needs a row, and both must fit."
        )
    return n_train, n_test


def _stratified(labels: Data, n_train: int, n_test: int, random: Random) -> tuple[Indices, Indices]:
    members = group_by_class(_strata(labels))
    sizes = np.array([len(rows) for rows in members])
    if sizes.min() < 2:
        raise ValueError(
            f"Row {members[sizes.argmin()][0]} is the only one of its class in stratify, and a "
            "class needs 2 to be split. Drop or merge such classes."
        )
    if min(n_train, n_test) < len(sizes):
        raise ValueError(
            f"Parts of {n_train} and {n_test} rows cannot both hold the {len(sizes)} classes of "
            "stratify. Change test_size or train_size."
        )
    in_train = _apportion(n_train, sizes, random)
    in_test = _apportion(n_test, sizes - in_train, random)
    train, test = [], []
    for rows, first, second in zip(members, in_train, in_test, strict=True):
        random.shuffle(rows)
        train.append(rows[:first])
        test.append(rows[first : first + second])
    return random.permutation(np.concatenate(train)), random.permutation(np.concatenate(test))


def _strata(labels: Data) -> Indices:
    """A code for each row's label, or for its combination of labels.

    Their order fixes what a seed draws, and scikit-learn orders the rows of a matrix as text.
    """
    table = as_array(labels, "stratify")
    if table.ndim == 2 and table.shape[1] > 1:
        labels = [" ".join(row) for row in table.astype(str).tolist()]
    if table.dtype.kind == "f" and table.size == len(table) and np.isfinite(table).all():
        classes, codes = np.unique(table.ravel(), return_inverse=True)  # such as ratings of 3.5
    else:
        classes, codes = encode_labels(check_labels(labels, name="stratify"))
    return codes if table.ndim == 1 else encode_labels(classes.astype(str))[1][codes]


def _apportion(seats: int, sizes: Array, random: Random) -> Array:
    """Share out seats by the method of largest remainders, drawing lots among equal ones."""
    remainders, whole = np.modf(sizes / sizes.sum() * seats)
    shares: Indices = whole.astype(np.intp)
    for tied in reversed(group_by_class(np.unique(remainders, return_inverse=True)[1])):
        if (left := seats - shares.sum()) <= 0:
            break
        shares[random.permutation(tied)[:left]] += 1
    return shares
