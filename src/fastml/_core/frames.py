"""Column names of pandas and polars frames, on the way in and on the way out."""

import sys
from collections.abc import Sequence
from typing import Any

from fastml._core.parameters import check_choice
from fastml._core.types import Array, Data
from fastml._core.validation import column_names

CONTAINERS = ("default", "pandas", "polars")
_MOST_LISTED = 10


def feature_names(X: Data) -> list[str] | None:
    """A frame's column names, if all are text."""
    names = column_names(X)
    return names if names and all(isinstance(name, str) for name in names) else None


def column_mismatch(names: list[str], fitted: list[str]) -> str:
    """What is wrong with `names`, under the headings that scikit-learn's checks look for."""
    unseen, missing = sorted(set(names) - set(fitted)), sorted(set(fitted) - set(names))
    lines = ["The feature names should match those that were passed during fit."]
    if unseen:
        lines += ["Feature names unseen at fit time:", *_bullets(unseen)]
    if missing:
        lines += ["Feature names seen at fit time, yet now missing:", *_bullets(missing)]
    if not unseen and not missing:
        pairs = enumerate(zip(names, fitted, strict=False))
        moved = [f"column {i} is {name!r}, not {was!r}" for i, (name, was) in pairs if name != was]
        lines += ["Feature names must be in the same order as they were in fit.", *_bullets(moved)]
    return "\n".join([*lines, "Pass X[model.feature_names_in_]."])


def global_container() -> str:
    """What `sklearn.set_config(transform_output=...)` has asked for."""
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    chosen: str = get_config()["transform_output"] if get_config else "default"
    return check_choice("transform_output", chosen, CONTAINERS)


def as_frame(container: str, result: Array, names: Sequence[str], source: Data) -> Any:
    """`result` as a pandas or polars frame. pandas keeps the index of `source`."""
    if container == "polars":
        import polars

        return polars.DataFrame(result, schema=names, orient="row")
    import pandas

    index = source.index if isinstance(source, pandas.DataFrame) else None
    return pandas.DataFrame(result, index=index, columns=names, copy=False)


def _bullets(items: list[str]) -> list[str]:
    more = [f"and {len(items) - _MOST_LISTED} more"] * (len(items) > _MOST_LISTED)
    return [f"- {item}" for item in items[:_MOST_LISTED] + more]
