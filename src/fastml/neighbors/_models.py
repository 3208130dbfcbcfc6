"""Prediction from the k nearest rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from fastml._core.base import Classifier, Regressor
from fastml._core.machine import allocate
from fastml._core.metric import MetricLike
from fastml._core.targets import check_classes, check_targets
from fastml._core.types import Array, Data, Floats, Indices
from fastml._core.validation import check_rows
from fastml.neighbors._base import NeighborsModel
from fastml.neighbors._voting import Weighting, check_weighting, elect, tally, weigh


class NeighborsPredictor(NeighborsModel, ABC):
    _y: Array  # the targets, or each row's position in `classes_`

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricLike = "minkowski",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data) -> Self:
        """Index the rows of X, and keep their y."""
        check_weighting(self.weights)
        rows = check_rows(X)
        return self._fit_rows(X, rows, self.n_neighbors, **self._learn(y, len(rows)))

    @abstractmethod
    def _learn(self, y: Data, count: int) -> dict[str, Any]:
        """The fitted attributes that come from y."""

    def _voters(self, X: Data) -> tuple[Array, Floats | None]:
        """The `_y` and the weight of each row's neighbours."""
        return self._voters_among(*self.kneighbors(X))

    def _voters_among(self, distances: Floats, indices: Indices) -> tuple[Array, Floats | None]:
        return self._y.take(indices, axis=0), weigh(distances, self.weights)


class KNeighborsClassifier(NeighborsPredictor, Classifier):
    """Predicts the class that has the most weight among the k nearest rows.

    Labels may be of any one type. A tied vote goes to the first of `classes_`.

    Parameters
    ----------
    weights : "uniform", "distance", "inverse_square" or callable
        1, 1/d, 1/d², or a function from the array of distances to one of weights. Under 1/d and
        1/d², exact matches take all the weight.
    n_neighbors, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    classes_ : array
        The distinct labels, sorted.
    n_samples_fit_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.

    Examples
    --------
    >>> model = KNeighborsClassifier(3, weights="distance").fit([[0], [3], [4]], ["a", "b", "b"])
    >>> model.predict([[1], [2]])
    array(['a', 'b'], dtype='<U1')
    >>> model.predict_proba([[2]])
    array([[0.25, 0.75]])
    """

    classes_: Array

    def predict(self, X: Data) -> Array:
        """The class of each row. With None, that of each fitted row from the others."""
        codes, weights = self._voters(X)
        return self.classes_[elect(codes, weights, len(self.classes_))]

    def predict_proba(self, X: Data) -> Floats:
        """Each class's share of the weight, in the order of `classes_`."""
        codes, weights = self._voters(X)
        shape = len(codes), len(self.classes_)
        shares = allocate(shape, np.dtype(np.float64), "Pass fewer rows at a time, or use predict.")
        total = codes.shape[1] if weights is None else weights.sum(axis=1, keepdims=True)
        np.divide(tally(codes, weights, shape[1]), total, out=shares)
        return np.minimum(shares, 1, out=shares)

    def _learn(self, y: Data, count: int) -> dict[str, Any]:
        classes, codes = check_classes(y, count)
        return {"classes_": classes, "_y": codes}


class KNeighborsRegressor(NeighborsPredictor, Regressor):
    """Predicts the weighted mean of the k nearest rows' targets, of which there may be several.

    The parameters are those of `KNeighborsClassifier`.

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[2]])
    array([15.])
    """

    def predict(self, X: Data) -> Floats:
        """The targets of each row. With None, those of each fitted row from the others."""
        targets, weights = self._voters(X)
        if weights is None:
            means = targets.mean(axis=1, dtype=np.float64)
        else:
            shares = weights / weights.sum(axis=1, keepdims=True)
            means = np.einsum("ij,ij...->i...", shares, targets)
        predictions: Floats = means.astype(self._y.dtype, copy=False)
        return predictions

    def _learn(self, y: Data, count: int) -> dict[str, Any]:
        return {"_y": check_targets(y, count).copy()}
