import numpy as np
from numpy.typing import NDArray

def nearest_medoids(
    X: NDArray[np.float64], medoids: NDArray[np.float64], p: float
) -> NDArray[np.intp]:
    """The number of each row's nearest medoid."""

def total_distances(X: NDArray[np.float64], p: float) -> NDArray[np.float64]:
    """The sum of each row's distances to all the rows."""
