"""The ways in which each library can do a job, and what is compared of their results.

A job's `ways(library, X)` imports that library alone, and gives calls that do the whole job,
building any index included. Where a setting matters there are several, and the fastest counts.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks import plain_numpy
from benchmarks.data import Rows, targets

Way = Callable[[], Any]

_METRICS = {1: "cityblock", 2: "euclidean"}
_TREE_WIDTH = 16  # columns; with more, a peer's tree takes many times as long as its scan


class Job(ABC):
    @abstractmethod
    def peers(self, width: int, dtype: str) -> list[str]:
        """The libraries that can do it on such rows."""

    @abstractmethod
    def ways(self, library: str, X: Rows) -> list[Way]: ...

    def answer(self, result: Any, X: Rows) -> Any:
        """The numbers that must agree, from the result of any way."""
        return result

    def tolerance(self, dtype: str) -> float:
        """Relative to the largest number. A matrix product keeps about half the digits."""
        return float(np.finfo(dtype).eps ** 0.5)


@dataclass(frozen=True)
class Matrix(Job):
    """The distances between the two halves of X."""

    p: float

    def peers(self, width: int, dtype: str) -> list[str]:
        return ["scipy", "sklearn", *_faiss_for(dtype)]

    def ways(self, library: str, X: Rows) -> list[Way]:
        halves = np.split(X, 2)
        if library == "faiss":
            return [partial(self._faiss, import_module("faiss"), *halves)]
        named = self.p in _METRICS
        metric = (
            {"metric": _METRICS[int(self.p)]} if named else {"metric": "minkowski", "p": self.p}
        )
        if library == "scipy":
            return [partial(import_module("scipy.spatial.distance").cdist, *halves, **metric)]
        way = partial(import_module(f"{library}.metrics").pairwise_distances, *halves, **metric)
        return [way, partial(way, n_jobs=-1)] if library == "sklearn" else [way]

    def _faiss(self, faiss: Any, X: Rows, Y: Rows) -> Any:
        powers = faiss.pairwise_distances(X, Y, _faiss_metric(faiss, self.p), self.p)
        if self.p != 1:
            powers **= 1 / self.p
        return powers


@dataclass(frozen=True)
class Search(Job):
    """The k nearest of the other rows for each of the last rows of X."""

    queries: int
    k: int
    p: int = 2

    def peers(self, width: int, dtype: str) -> list[str]:
        if width > _TREE_WIDTH:
            return ["sklearn", *_faiss_for(dtype)]
        return ["scipy", "sklearn", *["pykdtree"] * (self.p == 2)]

    def ways(self, library: str, X: Rows) -> list[Way]:
        rows, queries = np.split(X, [-self.queries])
        if library == "faiss":
            faiss = import_module("faiss")
            return [partial(faiss.knn, queries, rows, self.k, _faiss_metric(faiss, self.p))]
        if library == "pykdtree":
            tree = import_module("pykdtree.kdtree").KDTree
            return [lambda: tree(rows).query(queries, self.k)]
        if library == "scipy":  # a tree of midpoints is the faster to build
            spatial = import_module("scipy.spatial")
            tree = partial(spatial.KDTree, balanced_tree=False, compact_nodes=False)
            return [lambda: tree(rows).query(queries, self.k, p=self.p, workers=_threads())]
        neighbors = import_module(f"{library}.neighbors")
        model = neighbors.NearestNeighbors(n_neighbors=self.k, p=self.p, n_jobs=-1)
        return [lambda: model.fit(rows).kneighbors(queries)]

    def answer(self, result: Any, X: Rows) -> Any:
        """The true distances to the rows that were found, which ties do not change."""
        found = result[1].reshape(self.queries, self.k)
        gaps = X[found] - X[-self.queries :, None].astype(np.float64)
        return np.linalg.norm(gaps, self.p, axis=2)


@dataclass(frozen=True)
class KMeans(Job):
    """Lloyd's steps from the first k rows, and then each row's label."""

    k: int
    steps: int

    def peers(self, width: int, dtype: str) -> list[str]:
        return ["scipy", "sklearn", *_faiss_for(dtype)]

    def ways(self, library: str, X: Rows) -> list[Way]:
        if library == "faiss":
            return [partial(self._faiss, import_module("faiss"), X)]
        if library == "scipy":
            vq = import_module("scipy.cluster.vq")
            return [lambda: vq.kmeans2(X, X[: self.k], self.steps, minit="matrix")[0]]
        kind = import_module(f"{library}.cluster").KMeans

        def fit(algorithm: str) -> Any:
            model = kind(self.k, init=X[: self.k], max_iter=self.steps, tol=0, algorithm=algorithm)
            return model.fit(X).cluster_centers_

        algorithms = ["lloyd", "elkan"] if library == "sklearn" else ["lloyd"]
        return [partial(fit, algorithm) for algorithm in algorithms]

    def answer(self, result: Any, X: Rows) -> Any:
        """The inertia. In float32, rounding moves a few rows, so the centres themselves differ."""
        rows, centres = X.astype(np.float64), result.astype(np.float64)
        return np.square(rows - centres[plain_numpy.assign(rows, centres)]).sum()

    def tolerance(self, dtype: str) -> float:
        """In float32, rounding makes about 2e-5 of difference, and the last step 4e-4."""
        return super().tolerance(dtype) / 3

    def _faiss(self, faiss: Any, X: Rows) -> Any:
        model = faiss.Kmeans(X.shape[1], self.k, niter=self.steps, max_points_per_centroid=len(X))
        model.train(X, init_centroids=X[: self.k])
        model.assign(X)
        return model.centroids


class Silhouette(Job):
    """Each row's silhouette, with the signs of the first three columns as its cluster."""

    def peers(self, width: int, dtype: str) -> list[str]:
        return ["sklearn"]

    def ways(self, library: str, X: Rows) -> list[Way]:
        labels = (X[:, :3] > 0) @ [1, 2, 4]
        way = partial(import_module(f"{library}.metrics").silhouette_samples, X, labels)
        return [way, partial(way, n_jobs=-1)] if library == "sklearn" else [way]


class LeastSquares(Job):
    """The weights of a linear fit without an intercept."""

    def peers(self, width: int, dtype: str) -> list[str]:
        return ["scipy", "sklearn"]

    def ways(self, library: str, X: Rows) -> list[Way]:
        y = targets(X)
        if library == "scipy":  # the normal equations are fastest, and accurate on this data
            linalg = import_module("scipy.linalg")
            return [lambda: linalg.solve(X.T @ X, X.T @ y, assume_a="pos")]
        model = import_module(f"{library}.linear_model").LinearRegression(fit_intercept=False)
        return [lambda: model.fit(X, y).coef_]


@dataclass(frozen=True)
class PCA(Job):
    """The variances along the leading axes."""

    components: int

    def peers(self, width: int, dtype: str) -> list[str]:
        return ["sklearn"]

    def ways(self, library: str, X: Rows) -> list[Way]:
        model = import_module(f"{library}.decomposition").PCA(self.components)
        return [lambda: model.fit(X).explained_variance_]


def _faiss_for(dtype: str) -> list[str]:
    """faiss would round float64 rows, and so do an easier job."""
    return ["faiss"] if dtype == "float32" else []


def _faiss_metric(faiss: Any, p: float) -> Any:
    return faiss.METRIC_L1 if p == 1 else faiss.METRIC_L2 if p == 2 else faiss.METRIC_Lp


def _threads() -> int:
    return int(os.environ["OMP_NUM_THREADS"])
