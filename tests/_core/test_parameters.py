import math

import numpy as np
import pytest
from sklearn.utils import check_random_state as theirs

from fastml._core.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_integers,
    check_number,
    check_random_state,
)


@pytest.mark.parametrize(
    ("check", "value", "options", "expected"),
    [
        (check_integer, np.int8(3), {"minimum": 3}, 3),
        (check_integers, np.arange(1, 3), {"minimum": 1}, [1, 2]),
        (check_integers, 4, {"minimum": 1}, [4]),
        (check_number, 1, {"minimum": 1, "maximum": 1}, 1.0),
        (check_number, np.float32(0.5), {}, 0.5),
        (check_number, math.inf, {"infinite": True, "exclusive": True}, math.inf),
        (check_flag, np.True_, {}, True),
        (check_choice, None, {"choices": ("a", None)}, None),
    ],
)
def test_good_values_come_back_as_plain_python(check, value, options, expected):
    found = check("knob", value, **options)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("check", "value", "options", "error", "message"),
    [
        (check_integer, 2.0, {}, TypeError, "must be an integer, not 2.0"),
        (check_integer, True, {}, TypeError, "must be an integer"),
        (check_integer, 0, {"minimum": 1}, ValueError, "must be at least 1, not 0"),
        (check_integers, [], {"minimum": 1}, ValueError, "is empty"),
        (check_integers, "12", {"minimum": 1}, TypeError, "must be an integer, not '12'"),
        (check_number, "1", {}, TypeError, "must be a number"),
        (check_number, False, {}, TypeError, "must be a number"),
        (check_number, math.inf, {}, ValueError, "must be a finite number"),
        (check_number, math.nan, {"infinite": True}, ValueError, "must be a finite number"),
        (check_number, -math.inf, {"infinite": True}, ValueError, "must be a finite number"),
        (check_number, -1, {"minimum": 0}, ValueError, "must be at least 0"),
        (check_number, 0, {"minimum": 0, "exclusive": True}, ValueError, "must be above 0"),
        (check_number, 2, {"maximum": 1}, ValueError, "must be at most 1"),
        (check_number, 1, {"maximum": 1, "exclusive": True}, ValueError, "must be below 1"),
        (check_flag, 1, {}, TypeError, "must be True or False"),
        (
            check_choice,
            "c",
            {"choices": ("a", "b")},
            ValueError,
            "must be one of 'a', 'b', not 'c'",
        ),
        (check_choice, np.eye(2), {"choices": ("a",)}, ValueError, "must be one of"),
    ],
)
def test_bad_values_are_named(check, value, options, error, message):
    with pytest.raises(error, match=f"knob {message}"):
        check("knob", value, **options)


def test_seeds_mean_what_they_do_in_scikit_learn(rng):
    assert check_random_state(5).random() == theirs(5).random()
    assert check_random_state(None) is theirs(None)
    assert check_random_state(rng) is rng
    with pytest.raises(ValueError, match="random_state must be at least 0"):
        check_random_state(-1)


def test_numbers_past_every_limit_are_named():
    with pytest.raises(ValueError, match="p is too large"):
        check_number("p", 10**400)
    with pytest.raises(ValueError, match="random_state must be under"):
        check_random_state(2**40)
