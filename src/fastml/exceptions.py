"""The errors and warnings that are fastml's own.

Once scikit-learn is loaded, each is also an instance of its class of the same name, so either
class catches or filters it.
"""

import sys
from functools import cache
from typing import Any

__all__ = [
    "ConvergenceWarning",
    "DataConversionWarning",
    "NotFittedError",
    "UndefinedMetricWarning",
]


class _SharedWithScikitLearn(Exception):
    def __new__(cls, *args: Any) -> Any:
        theirs = getattr(sys.modules.get("sklearn.exceptions"), cls.__name__, None)
        kind: type = cls
        if theirs is not None and not issubclass(kind, theirs):
            kind = _class_of_both(kind, theirs)
        return super().__new__(kind, *args)


@cache
def _class_of_both(ours: type, theirs: type) -> type:
    # pickle finds a class by its name, and this one has none of its own.
    members = {"__module__": ours.__module__, "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)


class NotFittedError(_SharedWithScikitLearn, ValueError, AttributeError):
    """An estimator was used before `fit`."""


class ConvergenceWarning(_SharedWithScikitLearn, UserWarning):
    """A fit ended without reaching what was asked of it."""


class DataConversionWarning(_SharedWithScikitLearn, UserWarning):
    """An input had to be read in a shape other than its own."""


class UndefinedMetricWarning(_SharedWithScikitLearn, UserWarning):
    """A score has no value on this data, such as a precision with nothing predicted."""
