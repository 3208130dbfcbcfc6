"""Checks of scalar parameters. Each returns the value, or raises an error that names it."""

import math
import sys
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar, Union

import numpy as np

Choice = TypeVar("Choice")
Random: TypeAlias = Union["np.random.RandomState", "np.random.Generator"]
Seed: TypeAlias = int | Random | None


def check_integer(
    name: str, value: Any, minimum: float = -math.inf, maximum: float = sys.maxsize
) -> int:
    """A Python integer, which by default a kernel can take as a size."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    number = int(value)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {number}.")
    if number > maximum:
        raise ValueError(f"{name} must be at most {maximum}, not {number}.")
    return number


def check_integers(name: str, values: Any, minimum: float) -> list[int]:
    """One or more integers, from any iterable or a lone one."""
    items = values if is_several(values) else [values]
    numbers = [check_integer(name, item, minimum) for item in items]
    if not numbers:
        raise ValueError(f"{name} is empty. Give at least one value to try.")
    return numbers


def check_list(name: str, values: Any) -> list[Any]:
    if not is_several(values):
        raise TypeError(f"{name} must be a list, not {values!r}.")
    return list(values)


def is_several(value: Any) -> bool:
    """Whether it can be iterated, and is not text."""
    return np.iterable(value) and not isinstance(value, str | bytes)


def check_keywords(name: str, value: Any) -> Mapping[str, Any]:
    """Arguments by name, of which None holds none."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict or None, not {value!r}.")
    return value


def check_number(
    name: str,
    value: Any,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    *,
    exclusive: bool = False,
    infinite: bool = False,
) -> float:
    """A finite number within the bounds; `exclusive` leaves them out, `infinite` admits inf."""
    if type(value) not in (float, int) and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for a float.") from None
    if infinite and number == math.inf:
        return number
    if not math.isfinite(number):
        raise ValueError(f"{name} must be a finite number, not {number}.")
    if number < minimum or (exclusive and number == minimum):
        raise ValueError(
            f"{name} must be {'above' if exclusive else 'at least'} {minimum}, not {value}."
        )
    if number > maximum or (exclusive and number == maximum):
        raise ValueError(
            f"{name} must be {'below' if exclusive else 'at most'} {maximum}, not {value}."
        )
    return number


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_choice(name: str, value: Choice, choices: Collection[Any]) -> Choice:
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def is_word(value: Any, word: str) -> bool:
    """`value == word`, which an array would answer cell by cell."""
    return isinstance(value, str) and value == word


def check_random_state(seed: Seed) -> Random:
    """As in scikit-learn, None is numpy's global state and an integer seeds a `RandomState`."""
    if seed is None:
        return np.random.mtrand._rand
    if isinstance(seed, np.random.RandomState | np.random.Generator):
        return seed
    if check_integer("random_state", seed, 0, math.inf) >= 2**32:
        raise ValueError(f"random_state must be under 2**32, not {seed}. Or pass a Generator.")
    return np.random.RandomState(seed)
