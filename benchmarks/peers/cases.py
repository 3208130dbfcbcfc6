"""What is timed, including the jobs in which fastml only draws level."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.data import Rows, blobs, embeddings, noise
from benchmarks.peers.jobs import PCA, Job, KMeans, LeastSquares, Matrix, Search, Silhouette


class Case(NamedTuple):
    task: str
    job: Job
    generator: Callable[[int, int, str], Rows]
    height: int
    width: int
    dtype: str

    @property
    def data(self) -> str:
        return f"{self.generator.__name__}, {self.height:,} x {self.width}, {self.dtype}"

    @property
    def title(self) -> str:
        return f"{self.task}: {self.data}"

    @property
    def libraries(self) -> list[str]:
        return ["fastml", *self.job.peers(self.width, self.dtype)]


CASES = [
    Case("Euclidean matrix", Matrix(2), blobs, 7_000, 3, "float64"),
    Case("Euclidean matrix", Matrix(2), blobs, 7_000, 48, "float32"),
    Case("Euclidean matrix", Matrix(2), embeddings, 5_000, 768, "float32"),
    Case("Manhattan matrix", Matrix(1), blobs, 5_000, 48, "float32"),
    Case("Minkowski matrix, p = 3", Matrix(3), blobs, 2_500, 24, "float64"),
    Case("Search, 100,000 queries", Search(100_000, 10), blobs, 600_000, 3, "float64"),
    Case("Search, 10,000 queries", Search(10_000, 10), noise, 110_000, 8, "float32"),
    Case("Search, 2,000 queries", Search(2_000, 10), noise, 102_000, 96, "float32"),
    Case("Search, 2,000 queries", Search(2_000, 10), embeddings, 52_000, 768, "float32"),
    Case("Search, 2,000 queries", Search(2_000, 10), noise, 22_000, 768, "float32"),
    Case("Manhattan search, 1,000 queries", Search(1_000, 10, 1), blobs, 51_000, 48, "float32"),
    Case("k-means, k = 32", KMeans(32, 20), blobs, 500_000, 3, "float64"),
    Case("k-means, k = 100", KMeans(100, 20), blobs, 100_000, 48, "float64"),
    Case("k-means, k = 500", KMeans(500, 10), embeddings, 50_000, 256, "float32"),
    Case("Silhouette", Silhouette(), blobs, 12_000, 24, "float64"),
    Case("Least squares", LeastSquares(), blobs, 100_000, 200, "float64"),
    Case("PCA, 10 components", PCA(10), embeddings, 50_000, 384, "float32"),
]
