"""Pictures of clusters, models and scores. They need the extra `plot`.

Each function draws on the matplotlib axes `ax`, or in a new figure, and returns the axes.
"""

from fastml._core.extras import needs_extra

with needs_extra("plot"):
    from fastml.plot._curves import precision_recall_curve, regularization_path, roc_curve, sweep
    from fastml.plot._matrices import confusion_matrix, distance_matrix
    from fastml.plot._points import clusters, decision_regions

__all__ = [
    "clusters",
    "confusion_matrix",
    "decision_regions",
    "distance_matrix",
    "precision_recall_curve",
    "regularization_path",
    "roc_curve",
    "sweep",
]
