"""Summaries of all rows, with the same bits whether the rows are in memory or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TypeAlias, TypeVar

import numpy as np

from fastml._core.types import Floats

Part = TypeVar("Part")

_FAN_IN = 16
_BLOCK_VALUES = 1 << 21
_FEW_VALUES = 100_000  # merging costs more than so small a copy


class RemoteRows(ABC):
    """Finite rows that other machines hold."""

    shape: tuple[int, int]
    dtype: np.dtype[np.floating]

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def __getitem__(self, rows: slice) -> Floats:
        """Fetch a few rows."""

    @abstractmethod
    def total(
        self, measure: Callable[[Floats], Part], merge: Callable[[Part, Part], Part], height: int
    ) -> Part:
        """`measure` of each block of `height` rows, merged as `merge_groups` orders it."""


Samples: TypeAlias = Sequence[Floats | RemoteRows]


def total(
    samples: Samples,
    measure: Callable[[Floats], Part],
    merge: Callable[[Part, Part], Part],
    least_height: int = 1,
) -> Part:
    """`measure` of all the samples' rows together. Their shapes alone decide the order of work."""
    width = samples[0].shape[1]
    if sum(map(len, samples)) * width < _FEW_VALUES:
        return measure(np.concatenate([rows[:] for rows in samples]))
    height = max(_BLOCK_VALUES // width, least_height)

    def total_of(rows: Floats | RemoteRows) -> Part:
        if isinstance(rows, RemoteRows):
            return rows.total(measure, merge, height)
        parts = [measure(rows[start : start + height]) for start in range(0, len(rows), height)]
        return reduce(merge, merge_groups(partial(reduce, merge), parts))

    return reduce(merge, map(total_of, samples))


def merge_groups(merge: Callable[[list[Part]], Part], parts: list[Part]) -> list[Part]:
    """Merge runs of neighbouring parts, level by level, until one run is left."""
    while len(parts) > _FAN_IN:
        parts = [merge(parts[start : start + _FAN_IN]) for start in range(0, len(parts), _FAN_IN)]
    return parts
