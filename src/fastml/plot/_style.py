"""What all pictures share: axes, text, colours and legends."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.lines import Line2D

from fastml._core.parameters import check_list
from fastml._core.types import Data, Floats

_LONGEST_TEXT = 25  # characters
_MOST_INSIDE = 5  # entries of a legend; a longer one goes beside the axes
_MOST_ENTRIES = 13
# Of hue, saturation and value. Multiples of these irrational steps stay far from the earlier ones.
_STEPS = np.array([(5**0.5 - 1) / 2, 2**0.5, 3**0.5])


def axes(ax: Axes | None) -> Axes:
    """`ax`, or new ones. Only those load pyplot, which servers and windowed programs avoid."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, not {type(ax).__name__}.")
    return ax


def literal(value: Any) -> str:
    """A user's label on one short line, in a form that matplotlib shows as it is.

    It would take text between dollars for a formula, and leave a label that starts with an
    underscore out of a legend.
    """
    text = " ".join(str(value).split())
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-(_LONGEST_TEXT // 2) :]}"
    if matplotlib.rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") or not text else text


def check_names(names: Data, count: int, name: str) -> list[Any]:
    """`count` names. By default they are numbers from 0."""
    if names is None:
        return list(range(count))
    if len(listed := check_list(name, names)) != count:
        raise ValueError(f"{name} must have {count} names, but has {len(listed)}.")
    return listed


def palette(count: int) -> Floats:
    """Distinct rows of red, green and blue: the style's own colours if it has enough."""
    cycle = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if count <= len(cycle):
        return to_rgba_array(cycle)[:count, :3]
    shares = (np.outer(range(count), _STEPS) + 0.6) % 1
    return hsv_to_rgb(shares * (1, 0.55, 0.4) + (0, 0.45, 0.55))


def legend(ax: Axes, corner: Any, handles: Sequence[Artist] | None = None) -> None:
    """A legend of `handles`, or of all that has a label, with a count of what does not fit."""
    entries = list(ax.get_legend_handles_labels()[0] if handles is None else handles)
    if len(entries) > _MOST_ENTRIES:
        rest = f"and {len(entries) - _MOST_ENTRIES + 1:,} more"
        entries[_MOST_ENTRIES - 1 :] = [Line2D([], [], linestyle="", label=rest)]
    if len(entries) > _MOST_INSIDE:
        beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        ax.legend(handles=entries, fontsize="small", **beside)
    elif entries:
        ax.legend(handles=entries, fontsize="small", loc=corner)
