"""The one way to warn."""

import inspect
import warnings


def warn(warning: Warning) -> None:
    """Emit `warning` from the line that called into fastml.

    It takes an instance, because that is what scikit-learn's filters match: see `exceptions`.
    """
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("fastml."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
