"""k-means, neighbours, scaling and distances for Dask arrays and frames, on any scheduler."""

from fastml._core.extras import needs_extra

with needs_extra("dask"):
    from fastml.distributed._kmeans import KMeans
    from fastml.distributed._neighbors import NearestNeighbors
    from fastml.distributed._pairwise import pairwise_distances
    from fastml.distributed._scaler import StandardScaler

__all__ = ["KMeans", "NearestNeighbors", "StandardScaler", "pairwise_distances"]
