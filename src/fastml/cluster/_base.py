"""What a model can do once it has centres."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np

from fastml._core.base import Clusterer, Transformer
from fastml._core.index import Index
from fastml._core.matrices import Pairs
from fastml._core.metric import Final, Metric, cosine
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_rows, check_weights
from fastml._kernels import matrix


class CentresModel(Clusterer, Transformer, ABC):
    cluster_centers_: Floats
    labels_: Array
    inertia_: float
    n_iter_: int
    n_jobs: int | None
    _spherical = False

    @abstractmethod
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self: ...

    def fit_predict(self, X: Data, y: Data = None, sample_weight: Data = None) -> Array:
        """`fit(X).predict(X)`, which is `labels_` if the fit leaves them."""
        self.fit(X, y, sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Any:  # type: ignore[override]
        """`fit(X).transform(X)`."""
        return self.fit(X, y, sample_weight).transform(X)

    def predict(self, X: Data) -> Array:
        """The nearest centre of each row; of several equally near, the first."""
        rows = self._check_new_rows(X)
        return nearest_labels(rows, self.cluster_centers_, self._spherical, self.n_jobs)

    def transform(self, X: Data) -> Any:
        """The distance from each row to each centre, of shape (n, n_clusters)."""
        rows = self._check_new_rows(X)
        sides = _comparable(rows, self.cluster_centers_, self._spherical, self.n_jobs)
        return self._output(Pairs(*sides, {}, self.n_jobs).matrix(), X)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Minus the inertia of X about the centres, so that higher is better."""
        rows = self._check_new_rows(X)
        weights = check_weights(sample_weight, len(rows))
        return -inertia_about(rows, weights, self.cluster_centers_, self._spherical, self.n_jobs)

    def _output_names(self, names: list[str]) -> list[str]:
        return self._numbered_names(len(self.cluster_centers_))


def nearest_labels(rows: Floats, centres: Data, spherical: bool, n_jobs: int | None) -> Array:
    return nearest_centres(*_comparable(rows, centres, spherical, n_jobs), n_jobs)[1]


def inertia_about(
    rows: Floats, weights: Floats | None, centres: Data, spherical: bool, n_jobs: int | None
) -> float:
    distances = nearest_centres(*_comparable(rows, centres, spherical, n_jobs), n_jobs)[0]
    return inertia_of(distances, weights, 1 if spherical else 2)


def _comparable(
    rows: Floats, centres: Data, spherical: bool, n_jobs: int | None
) -> tuple[Floats, Floats, Metric]:
    """The rows and centres in one type and ready for the kernels, and the metric between them."""
    centres = check_rows(centres, "cluster_centers_")  # users may assign their own
    if centres.shape[1] != rows.shape[1]:
        raise ValueError(f"cluster_centers_ has {centres.shape[1]} columns, not {rows.shape[1]}.")
    if rows.dtype != centres.dtype:
        rows, centres = rows.astype(np.float64, copy=False), centres.astype(np.float64)
    if not spherical:
        return rows, centres, Metric(2)
    # The centres are unit vectors already, and rounding them again could change a label.
    centres = np.pad(centres, ((0, 0), (0, 1)))
    return cosine([rows]).prepare(rows, "X", n_jobs), centres, Metric(2, Final.HALF)


def nearest_centres(
    rows: Floats, centres: Floats, metric: Metric, n_jobs: int | None
) -> tuple[Floats, Array]:
    index = Index(centres, metric, n_jobs=n_jobs)
    distances, labels = index.nearest(rows, 1, n_jobs=n_jobs)
    return distances.ravel(), labels.ravel().astype(np.int32)


def distances_to_centres(
    rows: Floats, centres: Floats, labels: Array, n_jobs: int | None
) -> Floats:
    out = np.empty(len(rows), rows.dtype)
    task = partial(matrix.paired, rows, centres, labels, 2, Final.ROOT, out)
    run_chunks(task, len(rows), 3 + rows[0].nbytes / 16, n_jobs)
    return out


def inertia_of(distances: Floats, weights: Floats | None, power: int = 2) -> float:
    if weights is not None:
        distances, weights = distances[weights > 0], weights[weights > 0]
    with np.errstate(over="ignore"):
        terms = distances.astype(np.float64) ** power
        return float((terms if weights is None else terms * weights).sum())
