"""The process in which one library runs one case. It reads and writes a folder of files."""

import pickle
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks.peers.jobs import Way


def time_way(way: Way, patience: float) -> tuple[float, Any]:
    """The best time and a result. A first call is cold, so only a very slow one stands alone."""
    times: list[float] = []
    while sum(times) <= (patience if len(times) > 1 else 3 * patience):
        result = None  # free the last one before the clock starts
        start = time.perf_counter()
        result = way()
        times.append(time.perf_counter() - start)
    return min(times), result


def main(folder: Path, library: str, patience: float) -> None:
    job, X = pickle.loads((folder / "case").read_bytes())
    timed = [time_way(way, patience) for way in job.ways(library, X)]
    seconds, result = min(timed, key=lambda pair: pair[0])
    kernels = {pool["architecture"] for pool in threadpool_info() if pool.get("architecture")}
    np.savez(folder / "entry", seconds=seconds, answer=job.answer(result, X), kernels=[*kernels])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]))
