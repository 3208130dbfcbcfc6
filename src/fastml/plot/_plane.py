"""The plane in which rows of any width are drawn."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes

from fastml._core.parameters import is_several
from fastml._core.types import Data, Floats
from fastml._core.validation import column_names
from fastml.decomposition import PCA
from fastml.plot._style import literal


class Plane(NamedTuple):
    """Two directions through the rows' mean. For rows of one column, the second is all zeros."""

    origin: Floats  # the row that is drawn at (0, 0)
    directions: Floats
    titles: list[str]

    @classmethod
    def through(cls, rows: Floats, source: Data, columns: Sequence[Any] | None) -> Self:
        """The plane of `columns`, of the only columns, or else of the most variance."""
        width, names = rows.shape[1], column_names(source)
        if columns is None and width > 2 and len(rows) > 1:
            pca = PCA(2).fit(rows)
            shares = enumerate(np.nan_to_num(pca.explained_variance_ratio_), start=1)
            titles = [f"component {number} ({share:.0%} of variance)" for number, share in shares]
            return cls(pca.mean_.astype(np.float64), pca.components_.astype(np.float64), titles)
        chosen = list(range(width)[:2]) if columns is None else _positions(columns, names, width)
        origin, directions = rows.mean(axis=0, dtype=np.float64), np.zeros((2, width))
        origin[chosen], directions[range(len(chosen)), chosen] = 0, 1
        titles = [literal(names[column]) if names else f"column {column}" for column in chosen]
        return cls(origin, directions, titles)

    def project(self, rows: Floats) -> Floats:
        points: Floats = np.einsum("ij,kj->ik", rows, self.directions)  # with no float64 copy
        return points - self.directions @ self.origin

    def lift(self, points: Floats) -> Floats:
        """The rows that lie in the plane at these points."""
        return self.origin + points @ self.directions

    def title(self, ax: Axes) -> None:
        ax.set_xlabel(self.titles[0])
        if len(self.titles) == 2:
            ax.set_ylabel(self.titles[1])
        else:
            ax.set_yticks([])


def _positions(columns: Any, names: list[Any] | None, width: int) -> list[int]:
    """The places of two columns, each given by its name or else by its place."""

    def position(column: Any) -> int:
        if names and column in names:
            return names.index(column)
        if isinstance(column, Integral) and -width <= int(column) < width:
            return int(column) % width
        raise ValueError(f"columns holds {column!r}, which is none of the {width} columns of X.")

    positions = list(map(position, columns)) if is_several(columns) else []
    if len(positions) != 2 or positions[0] == positions[1]:
        raise ValueError(f"columns must be two different columns of X, not {columns!r}.")
    return positions
