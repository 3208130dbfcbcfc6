"""Work that is put off until it is needed, by any of several threads or in a forked child."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

Value = TypeVar("Value")


class Turns:
    """A lock for each process, since a thread that holds one does not survive a fork to free it."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def take(self) -> "threading.RLock":
        return self._locks.setdefault(os.getpid(), threading.RLock())


class cached_property(Generic[Value]):
    """As in Python 3.12. That of 3.11 has one lock for all instances, on which a child can hang."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return cast(Value, self)
        value = instance.__dict__[self._function.__name__] = self._function(instance)
        return value
