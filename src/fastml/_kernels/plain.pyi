from fastml._core.types import Floats

def routines(X: Floats) -> object:
    """A capsule that points to the `Routines` of job.pxd for rows of X's type."""
