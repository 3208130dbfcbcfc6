"""Rows as points, coloured by their labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fastml._core.frames import as_frame, feature_names
from fastml._core.parameters import check_integer
from fastml._core.targets import check_labels, distinct_labels, encode_labels, positions
from fastml._core.threads import split
from fastml._core.types import Array, Data, Floats, Indices
from fastml._core.validation import check_rows
from fastml.plot._plane import Plane
from fastml.plot._style import axes, legend, literal, palette

_MANY = 20_000  # rows; of more, only one is drawn in each cell of a grid
_CELLS = 400  # along each side of that grid, so that a cell is smaller than a dot
_MOST_VALUES = 1 << 22  # in the rows that a model is asked about at once


def clusters(
    X: Data,
    labels: Data,
    centers: Data = None,
    *,
    columns: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows of X in the colours of their clusters, with a cross at each centre.

    Parameters
    ----------
    X : array of shape (n, d)
        Over two columns are projected on their first two principal components.
    labels : array of shape (n,)
    centers : array of shape (k, d), optional
        Defaults to the clusters' means.
    columns : two names or positions, optional
        The columns to draw, in place of the components.

    Examples
    --------
    >>> ax = clusters([[0, 0], [0, 1], [8, 0], [8, 1]], ["west", "west", "east", "east"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['centres', 'east', 'west']
    """
    rows = check_rows(X)
    classes, codes = encode_labels(check_labels(labels, len(rows), "labels"))
    plane = Plane.through(rows, X, columns)
    points = plane.project(rows)
    crosses: Floats
    if centers is None:
        sizes = np.bincount(codes)
        crosses = np.column_stack([np.bincount(codes, side) / sizes for side in points.T])
    else:
        crosses = plane.project(_check_centres(centers, rows.shape[1]))

    ax = axes(ax)
    keys = _scatter(ax, points, codes, classes)
    area = np.clip(2000 / len(crosses), 12, 80)
    outlined: dict[str, Any] = {"marker": "X", "edgecolors": "white", "linewidths": area / 100}
    marks = ax.scatter(crosses[:, 0], crosses[:, 1], area, c="black", label="centres", **outlined)
    legend(ax, "best", [marks, *keys])
    plane.title(ax)
    return ax


def decision_regions(
    model: Any,
    X: Data,
    y: Data = None,
    *,
    columns: Sequence[Any] | None = None,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Shade the plane by the label that a model predicts, under the rows of X.

    Parameters
    ----------
    model : fitted classifier or clusterer
        Anything whose `predict` gives labels, such as `KNeighborsClassifier` or `KMeans`.
    X : array of shape (n, d)
        With over two columns, the regions are a slice through the rows' mean, along their first two
        principal components. A row off that slice may be drawn over another label's region.
    y : array of shape (n,), optional
        The rows' labels. Defaults to the model's predictions.
    columns : two names or positions, optional
        The columns to vary, in place of the components. The others stay at their means.
    resolution : int
        The predictions along each side.

    Examples
    --------
    >>> from fastml.neighbors import KNeighborsClassifier
    >>> X, y = [[0, 0], [1, 1], [2, 0]], ["ant", "bee", "ant"]
    >>> decision_regions(KNeighborsClassifier(1).fit(X, y), X, y).get_xlabel()
    'column 0'
    """
    if not hasattr(model, "predict"):
        raise TypeError(f"model must have a predict method, but {type(model).__name__} has none.")
    resolution = check_integer("resolution", resolution, minimum=2)
    rows = check_rows(X)
    labels = _predict(model, X) if y is None else check_labels(y, len(rows))
    plane = Plane.through(rows, X, columns)
    points = plane.project(rows)
    (left, right), (bottom, top) = spans = [_span(side) for side in points.T]
    regions = _predict_in(plane, _grid(spans, resolution), model, X, rows.dtype)
    classes = _classes_of(labels, regions)

    ax = axes(ax)
    shades = palette(len(classes))[_codes(regions, classes)].reshape(resolution, resolution, 3)
    placed: dict[str, Any] = {"extent": (left, right, bottom, top), "origin": "lower"}
    ax.imshow(shades, alpha=0.3, aspect="auto", interpolation="nearest", **placed)
    legend(ax, "best", _scatter(ax, points, _codes(labels, classes), classes))
    plane.title(ax)
    return ax


def _check_centres(centers: Data, width: int) -> Floats:
    centres = check_rows(centers, "centers")
    if centres.shape[1] != width:
        raise ValueError(f"centers has {centres.shape[1]} columns, but X has {width}.")
    return centres


def _scatter(ax: Axes, points: Floats, codes: Indices, classes: Array) -> list[Line2D]:
    """Draw the points, and return a key for each class."""
    colours, drawn = palette(len(classes)), _visible(points)
    area, dense = np.clip(16_000 / len(drawn), 3, 24), len(drawn) > _MANY / 4
    across, up = points[drawn].T
    ax.scatter(across, up, area, c=colours[codes[drawn]], linewidths=0, rasterized=dense)
    return [
        Line2D([], [], linestyle="", marker="o", color=colour, label=literal(name))
        for name, colour in zip(classes, colours, strict=True)
    ]


def _visible(points: Floats) -> Indices:
    """The points to draw, shuffled so that no class covers another. An outlier is never lost."""
    order = np.random.default_rng(0).permutation(len(points))
    if len(points) <= _MANY:
        return order
    cells = np.zeros(len(points), np.intp)
    for side in points.T:
        low, high = _span(side)
        cells = cells * _CELLS + ((side - low) / (high - low) * _CELLS).astype(np.intp)
    first = np.full(_CELLS**2, len(points))
    np.minimum.at(first, cells[order], np.arange(len(points)))
    return order.take(np.sort(first[first < len(points)]))


def _span(values: Floats) -> tuple[float, float]:
    """A range that holds the values, with a margin."""
    low, high = float(values.min()), float(values.max())
    margin = max((high - low) / 20, abs(high) * 1e-12) if low < high else abs(high) / 20 or 1
    return low - margin, high + margin


def _grid(spans: list[tuple[float, float]], resolution: int) -> Floats:
    """The middle of each pixel, line by line from the bottom."""
    middles = [np.linspace(*span, 2 * resolution + 1)[1::2] for span in spans]
    return np.stack(np.meshgrid(*middles), axis=-1).reshape(-1, 2)


def _predict_in(plane: Plane, points: Floats, model: Any, X: Data, dtype: np.dtype[Any]) -> Array:
    """The labels of points in the plane. The model gets rows of X's own type, frame or array."""
    names, container = feature_names(X), "pandas" if hasattr(X, "iloc") else "polars"

    def predict(start: int, stop: int) -> Array:
        rows = plane.lift(points[start:stop]).astype(dtype, copy=False)
        return _predict(model, as_frame(container, rows, names, None) if names else rows)

    parts = len(points) * len(plane.origin) // _MOST_VALUES + 1
    return np.concatenate([predict(*part) for part in split(0, len(points), parts)])


def _predict(model: Any, X: Data) -> Array:
    return check_labels(model.predict(X), len(X), "model.predict(X)")


def _classes_of(labels: Array, regions: Array) -> Array:
    """The labels of either, which must not be text in one and numbers in the other."""
    both = [*distinct_labels(labels), *distinct_labels(regions)]
    return distinct_labels(check_labels(both, name="y, with the model's predictions,"))


def _codes(labels: Array, classes: Array) -> Indices:
    """Each label's position among the classes."""
    present, codes = encode_labels(labels)
    return positions(present, classes)[codes]
