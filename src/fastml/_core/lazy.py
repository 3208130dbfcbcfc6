"""Work that is put off until it is needed, by any of several threads or in a forked child."""

import functools
import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

Value = TypeVar("Value")


class Turns:
    """A lock for each process, since a thread that holds one does not survive a fork to free it."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def take(self) -> "threading.RLock":
        return self._locks.setdefault(os.getpid(), threading.RLock())


class cached_property(functools.cached_property[Value]):
    """As in Python 3.12. That of 3.11 has one lock for all instances, on which a child can hang."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()
