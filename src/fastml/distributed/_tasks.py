"""What a task on a worker sees: one chunk of rows, and one thread."""

import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

import cloudpickle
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


class Task(Generic[Result]):
    """A function and its first arguments, fit to run on a worker."""

    def __init__(self, function: Callable[..., Result], *arguments: Any) -> None:
        self._call = partial(function, *arguments)

    def __call__(self, *arguments: Any) -> Result:
        """Run without threads of our own, since Dask has a task on every core."""
        return run_alone(partial(self._call, *arguments))

    def __getstate__(self) -> Any:
        """Protocol 5 leaves an array wherever it lay in a message, and kernels need it aligned."""
        return cloudpickle.dumps(self._call, protocol=4)

    def __setstate__(self, pickled: bytes) -> None:
        self._call = pickle.loads(pickled)


@contextmanager
def rows_from(start: int) -> Iterator[None]:
    """Make an error in the block count rows from `start`, and so name its place in the whole."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if _ROW_NUMBER.search(message := str(error)):
            error.args = (_ROW_NUMBER.sub(lambda row: str(start + int(row[0])), message),)
        raise


def attempt(task: Callable[..., Result], *arguments: Any, **options: Any) -> Result | Exception:
    """Return a fault in the data, since Dask would raise the quickest and not the first."""
    try:
        return task(*arguments, **options)
    except (TypeError, ValueError) as fault:
        return fault
