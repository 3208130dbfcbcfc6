"""Distances between rows, and scores for models."""

from fastml.metrics._classification import (
    accuracy_score,
    confusion_matrix,
    f1_score,
    fbeta_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from fastml.metrics._clustering import (
    adjusted_rand_score,
    dissimilarity,
    silhouette_samples,
    silhouette_score,
    variability,
)
from fastml.metrics._cost import best_threshold, expected_cost
from fastml.metrics._ranking import (
    auc,
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from fastml.metrics._regression import (
    mean_absolute_error,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from fastml.metrics._report import classification_report
from fastml.metrics.pairwise import (
    cosine_distances,
    euclidean_distances,
    manhattan_distances,
    paired_distances,
    pairwise_distances,
    pairwise_distances_argmin,
    pairwise_distances_argmin_min,
    pairwise_distances_chunked,
)

__all__ = [
    "accuracy_score",
    "adjusted_rand_score",
    "auc",
    "average_precision_score",
    "best_threshold",
    "classification_report",
    "confusion_matrix",
    "cosine_distances",
    "dissimilarity",
    "euclidean_distances",
    "expected_cost",
    "f1_score",
    "fbeta_score",
    "manhattan_distances",
    "mean_absolute_error",
    "mean_squared_error",
    "paired_distances",
    "pairwise_distances",
    "pairwise_distances_argmin",
    "pairwise_distances_argmin_min",
    "pairwise_distances_chunked",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "silhouette_samples",
    "silhouette_score",
    "variability",
]
