"""Scores and weights as lines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from fastml import metrics
from fastml._core.parameters import check_number
from fastml._core.targets import check_labels, encode_labels, find_pos_label
from fastml._core.types import Data
from fastml._core.validation import check_rows, check_vector
from fastml.cluster import Sweep
from fastml.metrics._sweep import check_scores
from fastml.plot._style import axes, check_names, legend, literal, palette

_MOST_NAMED = 10  # features of a path
_GUIDE: dict[str, Any] = {"color": "gray", "linestyle": "--", "linewidth": 1}
_SHARES = (-0.02, 1.02)  # limits that leave a line at 0 or 1 in sight


def sweep(result: Sweep, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `sweep_k`: the inertia on `ax`, and the silhouette on a twin at the right.

    A dashed line marks the k of the highest silhouette.

    Examples
    --------
    >>> from fastml.cluster import sweep_k
    >>> ax = sweep(sweep_k([[0], [1], [10], [11], [20], [21]], range(1, 5), random_state=0))
    >>> ax.lines[0].get_ydata()
    array([401.5, 101.5,   1.5,   1. ])
    """
    if not isinstance(result, Sweep):
        raise TypeError(f"result must come from sweep_k, but is {type(result).__name__}.")
    ax, order = axes(ax), result.ks.argsort()
    twin = ax.twinx()
    curves = ("inertia", result.dissimilarity, "C0"), ("silhouette", result.silhouette, "C1")
    for side, (name, values, colour) in zip((ax, twin), curves, strict=True):
        side.plot(result.ks[order], values[order], "o-", markersize=4, color=colour)
        side.set_ylabel(name, color=colour)
        side.tick_params(axis="y", labelcolor=colour)
    if not np.isnan(result.silhouette).all():
        best = result.best.n_clusters
        legend(twin, "best", [twin.axvline(best, label=f"best: k = {best}", **_GUIDE)])
    ax.set(xlabel="clusters (k)", ylim=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def roc_curve(
    y_true: Data,
    y_score: Data,
    *,
    pos_label: Any = None,
    sample_weight: Data = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC curve, with its area in the legend. Draw on one `ax` again to compare models.

    Parameters
    ----------
    y_true : array of shape (n,)
    y_score : array of shape (n,) or (n, classes)
        The score of `pos_label`. A column for each class, in sorted order as from `predict_proba`,
        gives a curve for each against the rest, or only for `pos_label` if that is set.
    pos_label, sample_weight
        As for `fastml.metrics.roc_curve`.
    label : str, optional
        The model's name in the legend.

    Examples
    --------
    >>> ax = roc_curve([0, 0, 1, 1], [0.2, 0.6, 0.6, 0.9], label="k-NN")
    >>> ax.get_legend().get_texts()[0].get_text()
    'k-NN (AUC 0.875)'
    """
    lines = []
    for name, truth in _against_rest(y_true, y_score, pos_label, label):
        false, true, _ = metrics.roc_curve(**truth, sample_weight=sample_weight)
        area = metrics.auc(false, true) if np.isfinite(false + true).all() else np.nan
        lines.append((false, true, _entry(name, f"AUC {area:.3f}")))
    ax = axes(ax)
    if not ax.lines:
        ax.plot([0, 1], [0, 1], **_GUIDE)
    _draw_shares(ax, lines, "default", "lower right")
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    return ax


def precision_recall_curve(
    y_true: Data,
    y_score: Data,
    *,
    pos_label: Any = None,
    sample_weight: Data = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw precision against recall, in steps whose area is the average precision (AP).

    The parameters are those of `roc_curve`.

    Examples
    --------
    >>> ax = precision_recall_curve([0, 1, 1], [0.2, 0.2, 0.9])
    >>> ax.get_legend().get_texts()[0].get_text()
    'AP 0.833'
    """
    lines = []
    for name, truth in _against_rest(y_true, y_score, pos_label, label):
        precision, recall, _ = metrics.precision_recall_curve(
            **truth, sample_weight=sample_weight, drop_intermediate=True
        )
        area = (recall[:-1] - recall[1:]) @ precision[:-1]
        lines.append((recall, precision, _entry(name, f"AP {area:.3f}")))
    ax = axes(ax)
    _draw_shares(ax, lines, "steps-post", "lower left")
    ax.set(xlabel="recall", ylabel="precision")
    return ax


def regularization_path(
    alphas: Data,
    coefs: Data,
    names: Data = None,
    *,
    chosen: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each feature's weight against the penalty. The ten largest are coloured and named.

    Parameters
    ----------
    alphas : array of shape (alphas,)
        The axis is logarithmic, and if an alpha is 0, linear below the next.
    coefs : array of shape (features, alphas)
        As from `lasso_path`.
    names : list with a name for each feature, optional
    chosen : float, optional
        An alpha to mark, such as `LassoCV.alpha_`.

    Examples
    --------
    >>> from fastml.linear_model import lasso_path
    >>> alphas, coefs, _ = lasso_path([[-1, -1], [-1, 1], [1, -1], [1, 1]], [-5, -3, 3, 5])
    >>> regularization_path(alphas, coefs, ["age", "height"]).get_xscale()
    'log'
    """
    weights = check_rows(coefs, "coefs")
    penalties = check_vector(alphas, "alphas", weights.shape[1])
    check_number("The least of alphas", penalties.min(), 0)
    features = check_names(names, len(weights), "names")
    marked = [] if chosen is None else [check_number("chosen", chosen, 0)]
    order = penalties.argsort()
    penalties, weights = penalties[order], weights[:, order]
    ranked = np.argsort(-np.abs(weights).max(axis=1), kind="stable")
    named, others = ranked[:_MOST_NAMED], weights[ranked[_MOST_NAMED:]]

    ax = axes(ax)
    _scale_for(ax, [*penalties, *marked])
    paths = [np.column_stack([penalties, path]) for path in others]
    ax.add_collection(LineCollection(paths, colors="silver", linewidths=0.7, zorder=1))
    for feature, colour in zip(named, palette(len(named)), strict=True):
        ax.plot(penalties, weights[feature], color=colour, label=literal(features[feature]))
    if paths:
        ax.plot([], [], color="silver", linewidth=0.7, label=f"{len(paths):,} more")
    for alpha in marked:
        ax.axvline(alpha, label=f"alpha = {alpha:.3g}", **_GUIDE)
    legend(ax, "best")
    ax.set(xlabel="alpha", ylabel="weight")
    return ax


def _against_rest(
    y_true: Data, y_score: Data, pos_label: Any, label: str | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name of each curve, and the arguments that compute it."""
    labels = check_labels(y_true, name="y_true")
    scores, model = check_scores(y_score, len(labels)), [] if label is None else [literal(label)]
    if scores.ndim == 1:
        yield "".join(model), {"y_true": labels, "y_score": scores, "pos_label": pos_label}
        return
    classes, codes = encode_labels(labels)
    if scores.shape[1] != len(classes):
        raise ValueError(
            f"y_score must have a column for each of the {len(classes)} classes in y_true, but "
            f"has shape {scores.shape}."
        )
    only = None if pos_label is None else find_pos_label(pos_label, classes)
    for column in range(len(classes)) if only is None else [only]:
        name = ": ".join([*model, literal(classes[column])])
        yield name, {"y_true": codes == column, "y_score": scores[:, column]}


def _entry(name: str, area: str) -> str:
    return f"{name} ({area})" if name else area


def _draw_shares(ax: Axes, lines: list[tuple[Data, Data, str]], steps: str, corner: str) -> None:
    """Add lines within the unit square, in colours that those already there do not have."""
    earlier = len(ax.get_legend_handles_labels()[0])
    for (x, y, label), colour in zip(lines, palette(earlier + len(lines))[earlier:], strict=True):
        ax.plot(x, y, drawstyle=steps, color=colour, label=label)
    ax.set(xlim=_SHARES, ylim=_SHARES)
    legend(ax, corner)


def _scale_for(ax: Axes, alphas: list[float]) -> None:
    if min(alphas) > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(filter(None, alphas), default=1))
