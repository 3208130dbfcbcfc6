"""Fast, exact distance matrices, nearest neighbours and k-means under scikit-learn's names."""

from fastml._core.progress import progress
from fastml._core.threads import get_num_threads, set_num_threads
from fastml._kernels import SUPPORTED as _SUPPORTED
from fastml._kernels import TARGET as _TARGET

__version__ = "0.1.0"
__all__ = ["get_num_threads", "progress", "set_num_threads", "show_config"]


def show_config() -> None:
    """Print the version, the CPU target in use and the number of threads."""
    print(f"fastml {__version__}")
    print(f"target: {_TARGET} (this CPU runs {', '.join(_SUPPORTED)})")
    print(f"threads: {get_num_threads()}")
