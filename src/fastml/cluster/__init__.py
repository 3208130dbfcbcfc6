"""k-means, its seeding, and the choice of k."""

from fastml.cluster._kmeans import KMeans
from fastml.cluster._mini_batch import MiniBatchKMeans
from fastml.cluster._seeding import kmeans_plusplus
from fastml.cluster._sweep import Sweep, sweep_k

__all__ = ["KMeans", "MiniBatchKMeans", "Sweep", "kmeans_plusplus", "sweep_k"]
