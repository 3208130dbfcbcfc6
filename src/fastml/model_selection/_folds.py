"""Cross-validation folds. A seed gives the folds that it gives in scikit-learn."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, Protocol, TypeAlias

import numpy as np

from fastml._core.parameters import (
    Random,
    Seed,
    check_flag,
    check_integer,
    check_random_state,
    is_several,
)
from fastml._core.samples import count_samples
from fastml._core.targets import check_labels, encode_labels, group_by_class, holds_labels
from fastml._core.types import Array, Data, Indices
from fastml._core.validation import as_array
from fastml._core.warn import warn

Split: TypeAlias = tuple[Indices, Indices]  # the rows to train on, and the rows to test on


class Splitter(Protocol):
    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[Split]: ...
    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int: ...


class KFold:
    """Cuts the rows into `n_splits` runs, and tests on each in turn.

    Parameters
    ----------
    n_splits : int, at least 2
    shuffle : bool
        Whether to shuffle the rows before cutting.
    random_state : int, RandomState, Generator or None
        The source of the shuffle. An integer gives the same folds at every `split`.

    Examples
    --------
    >>> [test.tolist() for train, test in KFold(3).split(range(7))]
    [[0, 1, 2], [3, 4], [5, 6]]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Seed = None
    ) -> None:
        self.n_splits = check_integer("n_splits", n_splits, minimum=2)
        self.shuffle = check_flag("shuffle", shuffle)
        self.random_state = random_state
        if random_state is not None and not shuffle:
            raise ValueError("random_state has no effect unless shuffle=True. Set both or neither.")

    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[Split]:
        """The sorted indices of the training rows and of the test rows, for each fold.

        y counts only in `StratifiedKFold`. `groups` has no effect, and brings a warning.
        """
        count = count_samples(X=X, y=y, groups=groups)
        if self.n_splits > count:
            raise ValueError(f"n_splits={self.n_splits} is more than n_samples={count}. Lower it.")
        if groups is not None:
            warn(UserWarning(f"{type(self).__name__} does not keep groups together."))
        random = check_random_state(self.random_state) if self.shuffle else None
        folds = self._folds(count, y, random)
        tests = (folds == fold for fold in range(self.n_splits))
        return ((np.flatnonzero(~test), np.flatnonzero(test)) for test in tests)

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        """The number of folds, whatever the arguments."""
        return self.n_splits

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(n_splits={self.n_splits}, "
            f"random_state={self.random_state!r}, shuffle={self.shuffle})"
        )

    def _folds(self, count: int, y: Data, random: Random | None) -> Array:
        """The fold that tests each row."""
        runs = self._deal(0, count)
        if random is None:
            return runs
        folds = np.empty_like(runs)
        folds[random.permutation(count)] = runs
        return folds

    def _deal(self, start: int, stop: int) -> Array:
        """The folds of cards `start` to `stop` when a deck is dealt round them, sorted."""
        folds = np.arange(self.n_splits)
        shares = (stop - 1 - folds) // self.n_splits - (start - 1 - folds) // self.n_splits
        return folds.astype(np.min_scalar_type(self.n_splits)).repeat(shares)


class StratifiedKFold(KFold):
    """`KFold` in which every fold has the same share of each class of y, to within one row.

    The parameters are those of `KFold`.

    Examples
    --------
    >>> y = ["a", "a", "a", "a", "b", "b"]
    >>> [test.tolist() for train, test in StratifiedKFold(2).split(y, y)]
    [[0, 1, 4], [2, 3, 5]]
    """

    def _folds(self, count: int, y: Data, random: Random | None) -> Array:
        members = group_by_class(encode_labels(check_labels(y))[1])
        sizes = list(map(len, members))
        if max(sizes) < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {max(sizes)} rows of the largest "
                "class. Lower it, or use KFold."
            )
        if min(sizes) < self.n_splits:
            problem = f"The least populated class has only {min(sizes)} rows"
            warn(UserWarning(f"{problem}, so some of the {self.n_splits} folds test none of it."))
        folds = np.empty(count, np.min_scalar_type(self.n_splits))
        dealt = 0
        for rows in sorted(members, key=lambda rows: rows[0]):
            hand = self._deal(dealt, dealt + len(rows))
            folds[rows] = hand if random is None else hand[random.permutation(len(rows))]
            dealt += len(rows)
        return folds


class _GivenSplits:
    """Splits that the user has listed, as indices or as masks."""

    def __init__(self, splits: Iterable[Any]) -> None:
        self._splits = list(map(_as_pair, splits))
        if not self._splits:
            raise ValueError("cv holds no splits. A generator is empty after one use: list it.")

    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[Split]:
        return _as_indices(self._splits, count_samples(X=X, y=y))

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        return len(self._splits)


def check_cv(cv: Any = 5, y: Data = None, *, classifier: bool = False) -> Splitter:
    """A splitter from `cv`: a number of folds (None is 5), a splitter, or (train, test) pairs.

    A number gives stratified folds if `classifier` is true and y holds class labels.

    >>> check_cv(3, [0, 1, 1], classifier=True)
    StratifiedKFold(n_splits=3, random_state=None, shuffle=False)
    """
    if cv is None or isinstance(cv, Integral):
        n_splits = 5 if cv is None else check_integer("cv", cv, minimum=2)
        return StratifiedKFold(n_splits) if classifier and holds_labels(y) else KFold(n_splits)
    if isinstance(cv, str | bytes | type) or not (hasattr(cv, "split") or is_several(cv)):
        raise ValueError(
            f"cv must be a number of folds, a splitter or (train, test) pairs, not {cv!r}."
        )
    splitter: Splitter = cv if hasattr(cv, "split") else _GivenSplits(cv)
    return splitter


def checked_splits(splitter: Splitter, X: Data, y: Data, groups: Data) -> Iterator[Split]:
    """One or more splits as indices of X's rows, whoever wrote the splitter."""
    splits = splitter.split(X, y, groups)
    if type(splitter) in (KFold, StratifiedKFold, _GivenSplits):
        return splits
    return _as_indices(map(_as_pair, splits), count_samples(X=X, y=y))


def _as_pair(split: Any) -> tuple[Array, Array]:
    parts = [as_array(part, "cv") for part in split] if is_several(split) else []
    if [part.ndim for part in parts] != [1, 1]:
        raise ValueError(f"Each split of cv must be a pair of lists, (train, test), not {split!r}.")
    return parts[0], parts[1]


def _as_indices(splits: Iterable[tuple[Array, Array]], count: int) -> Iterator[Split]:
    rows, indices = np.arange(count), None
    for train, test in splits:
        try:
            indices = rows[train], rows[test]
        except IndexError as error:
            raise ValueError(f"cv must hold indices of the rows of X: {error}") from None
        yield indices
    if indices is None:
        raise ValueError("cv gave no splits, so there is nothing to score.")
