"""What a task on a worker sees: one chunk of rows, and one thread."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastml._core.threads import Result, run_alone
from fastml._core.types import Floats

_ROW_NUMBER = re.compile(r"(?:(?<= at row )|(?<= at index )|(?<=^sample_weight\[))\d+")


@dataclass
class Chunk:
    """Consecutive rows, which may hold NaN. It passes for a frame, so errors name its columns."""

    rows: Floats
    weights: Floats | None
    start: int  # the number of its first row in the whole
    columns: list[Any] | None

    @property
    def weightless(self) -> bool:
        return self.weights is not None and not self.weights.any()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.rows, dtype, copy=copy)


def alone(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call the function without threads of our own, since Dask runs a task on every core."""
    return run_alone(partial(function, *arguments))


@contextmanager
def rows_from(start: int) -> Iterator[None]:
    """Make an error in the block count rows from `start`, and so name its place in the whole."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if _ROW_NUMBER.search(message := str(error)):
            error.args = (_ROW_NUMBER.sub(lambda row: str(start + int(row[0])), message),)
        raise
