"""Matrices as shaded cells."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from fastml import metrics
from fastml._core.confusion import Confusion
from fastml._core.types import Array, Data
from fastml._core.validation import as_array, check_rows, column_names
from fastml.plot._style import axes, check_names, literal

_MOST_PIXELS = 1000  # along a side; matplotlib would make several copies of a larger matrix
_LEAST_TYPE, _USUAL_TYPE = 6, 10  # points
_DIGIT_WIDTH = 0.65  # of the type's size
_KEPT = 0.75  # the share of the axes that is left after the labels and the colour bar
_LUMINANCE = (0.3, 0.59, 0.11, 0)


def confusion_matrix(
    y_true: Data,
    y_pred: Data,
    *,
    labels: Data = None,
    sample_weight: Data = None,
    normalize: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `fastml.metrics.confusion_matrix` of the same arguments, with numbers where they fit.

    Examples
    --------
    >>> ax = confusion_matrix(["ant", "bee", "bee"], ["ant", "ant", "bee"])
    >>> [text.get_text() for text in ax.texts]
    ['1', '0', '1', '1']
    """
    matrix = metrics.confusion_matrix(
        y_true, y_pred, labels=labels, sample_weight=sample_weight, normalize=normalize
    )
    names = list(Confusion(y_true, y_pred, None, labels).labels)
    ax = axes(ax)
    _draw(ax, matrix, names, names, "Blues", "share" if normalize else "samples")
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def distance_matrix(
    distances: Data, labels: Data = None, column_labels: Data = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a matrix of distances, with numbers where they fit.

    Parameters
    ----------
    distances : array of shape (n, m)
        As from `pairwise_distances`, `cdist` or `squareform`.
    labels : list of n names, optional
        Defaults to a pandas frame's index, or to numbers.
    column_labels : list of m names, optional
        Defaults to `labels` if the matrix is square, or else to a frame's columns.

    Examples
    --------
    >>> from fastml.metrics import pairwise_distances
    >>> ax = distance_matrix(pairwise_distances([[0, 0], [3, 4]]), ["home", "work"])
    >>> [text.get_text() for text in ax.texts]
    ['0', '5', '5', '0']
    """
    if as_array(distances, "distances").ndim == 1:
        raise ValueError("distances must be a matrix. For pdist's, pass squareform(distances).")
    matrix = check_rows(distances, "distances")
    height, width = matrix.shape
    index = distances.index if hasattr(distances, "iloc") else None
    rows = check_names(index if labels is None else labels, height, "labels")
    if column_labels is None:
        column_labels = rows if labels is not None and height == width else column_names(distances)
    columns = check_names(column_labels, width, "column_labels")
    ax = axes(ax)
    _draw(ax, matrix, rows, columns, "viridis", "distance")
    return ax


def _draw(
    ax: Axes, matrix: Array, rows: Sequence[Any], columns: Sequence[Any], shades: str, unit: str
) -> None:
    height, width = matrix.shape
    box, points = ax.get_window_extent(), _KEPT * 72 / ax.figure.dpi
    cell_width, cell_height = box.width * points / width, box.height * points / height
    pixels = _shrunk(matrix)
    limits: dict[str, Any] = {"vmin": min(pixels.min(), 0), "vmax": pixels.max() or 1}
    edges = (-0.5, width - 0.5, height - 0.5, -0.5)
    image = ax.imshow(pixels, shades, aspect="auto", origin="upper", extent=edges, **limits)
    whole = pixels.dtype.kind == "i"
    ax.figure.colorbar(image, ax=ax, label=unit, ticks=MaxNLocator(5, integer=whole))
    _name(ax.yaxis, rows, cell_height)
    if _name(ax.xaxis, columns, cell_width):
        for text in ax.get_xticklabels():
            text.set(rotation=50, rotation_mode="anchor", ha="right", va="center")
    _write_values(ax, image, matrix, cell_width, cell_height)


def _shrunk(matrix: Array) -> Array:
    """The means of nearly equal blocks, where the matrix is too long to draw whole."""
    for _ in matrix.shape:
        if len(matrix) > _MOST_PIXELS:
            blocks = np.split(matrix, np.arange(1, _MOST_PIXELS) * len(matrix) // _MOST_PIXELS)
            matrix = np.array([block.mean(axis=0) for block in blocks])
        matrix = matrix.T
    return matrix


def _name(axis: Axis, names: Sequence[Any], cell: float) -> bool:
    """Put as many names as fit along the axis. Returns whether one is longer than its place."""
    step = math.ceil(1.2 * _LEAST_TYPE / cell)
    if step > 1:  # only some fit, so they may as well be easy to read
        step = math.ceil(2 * _USUAL_TYPE / cell)
    size, texts = min(step * cell / 1.2, _USUAL_TYPE), list(map(literal, names[::step]))
    axis.set_ticks(range(0, len(names), step), texts, fontsize=size)
    return max(map(len, texts)) * _DIGIT_WIDTH * size > step * cell


def _write_values(ax: Axes, image: AxesImage, matrix: Array, width: float, height: float) -> None:
    """Write each value in its cell, if all fit."""
    if min(width, height) < _LEAST_TYPE:
        return
    texts = list(map(_number, matrix.flat))
    size = min(width / (_DIGIT_WIDTH * max(map(len, texts))), height, _USUAL_TYPE)
    if size < _LEAST_TYPE:
        return
    light = np.asarray(image.to_rgba(matrix)) @ _LUMINANCE > 0.5
    for (row, column), text in zip(np.ndindex(matrix.shape), texts, strict=True):
        ink = "black" if light[row, column] else "white"
        ax.text(column, row, text, color=ink, size=size, ha="center", va="center", in_layout=False)


def _number(value: float) -> str:
    """Three digits, or all of those before the point."""
    if 100 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.2g}" if abs(value) < 1 else f"{value:.3g}"
