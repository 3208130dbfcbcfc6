"""Exact nearest neighbours, and the models built on them."""

from fastml.neighbors._models import KNeighborsClassifier, KNeighborsRegressor
from fastml.neighbors._tuning import KNeighborsClassifierCV, KNeighborsRegressorCV
from fastml.neighbors._unsupervised import (
    KNeighborsTransformer,
    NearestNeighbors,
    kneighbors_graph,
    radius_neighbors_graph,
)

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
