"""Failed allocations and leaks. Each check runs this file as a script, in a process of its own."""

import ctypes
import gc
import pickle
import platform
import resource
import sys
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import fastml
from fastml.cluster import KMeans
from fastml.distance import cdist
from fastml.neighbors import NearestNeighbors

from public import CALLS, Example, finish

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="asks glibc's malloc")

LARGE = 1 << 17  # bytes; malloc maps such a block afresh, so it counts against the cap at once
CAPPED = [
    "cluster.KMeans",
    "cluster.MiniBatchKMeans",
    "cluster.kmeans_plusplus",
    "decomposition.PCA",
    "linear_model.Lasso",
    "linear_model.Ridge",
    "metrics.pairwise_distances_argmin_min",
    "metrics.variability",
    "neighbors.KNeighborsClassifier",
    "preprocessing.PolynomialFeatures",
    "preprocessing.RobustScaler",
]


@pytest.fixture
def script(python):
    def run(function, **variables):
        start = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})"
        code = f"{start}; import test_memory; test_memory.{function.__name__}()"
        return python(code, OPENBLAS_NUM_THREADS="1", **variables).stdout.splitlines()

    return run


def searches(X, queries):
    """Every method of search, for a few neighbours, for many, and within a radius."""

    def search(algorithm, k):
        model = NearestNeighbors(algorithm=algorithm).fit(X)
        return model.kneighbors(queries, k) if k else model.radius_neighbors(queries, 0.6)

    methods = "scan", "screen", "kd_tree"
    return {f"{name} {k}": partial(search, name, k) for name in methods for k in (5, 200, 0)}


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def raise_the_cap_until_each_call_fits():
    """Print what went wrong."""
    fastml.set_num_threads(2)
    example = Example(20_000, 4)
    calls = {name: example.call(name) for name in CAPPED} | searches(example.X, example.X[:120])
    calls["cdist"] = partial(cdist, example.X, example.X[:20], "cosine")
    ran_out = 0
    for name, call in calls.items():
        expected = pickle.dumps(finish(call()))
        # Python and numpy do not survive every small failure, so leave gaps for small blocks.
        pinned = [bytearray(LARGE - 4096) for _ in range(200)][::2]
        for step in range(99):
            with room_for(int(LARGE * (1.3**step - 1))), suppress(MemoryError):
                found = finish(call())
                break
        if pickle.dumps(found) != expected:
            print(name, "differs")
        ran_out += step > 0  # unless gaps in the heap happened to hold all that it needs
        del pinned
    print("most ran out:", 2 * ran_out > len(calls))


def test_a_failed_allocation_is_a_memory_error_and_the_next_call_is_right(script):
    tuning = {"MALLOC_MMAP_THRESHOLD_": str(LARGE), "MALLOC_ARENA_MAX": "1"}
    assert script(raise_the_cap_until_each_call_fits, **tuning) == ["most ran out: True"]


class MallocInfo(ctypes.Structure):
    names = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = [(name, ctypes.c_int) for name in names.split()]


def bytes_in_use(mallinfo):
    gc.collect()
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # of attributes' names
    info = mallinfo()
    return info.uordblks + info.hblkhd


def leaks(call, repeats, mallinfo):
    """Whether every round loses a block for each call. A cache grows only in the first few."""
    finish(call())
    for _ in range(10):
        before = bytes_in_use(mallinfo)
        for _ in range(repeats):
            finish(call())
        if bytes_in_use(mallinfo) - before < 16 * repeats:
            return False
    return True


def refused(call):
    with pytest.raises(ValueError, match="NaN"):
        call()


def repeat_each_call():
    """Print those that leak, of which two do so on purpose."""
    fastml.set_num_threads(1)
    libc = ctypes.CDLL(None)
    libc.mallinfo.restype = MallocInfo
    small, X = Example(), Example(1200, 8).X
    model, kept = NearestNeighbors().fit(X), []
    calls = {name: small.call(name) for name in CALLS} | searches(X, X[:120])
    calls["lloyd"] = partial(KMeans(32, max_iter=3, random_state=0).fit, X[:, :3])
    calls["refused"] = partial(refused, partial(cdist, X[:9], X[:9] * np.nan))
    calls["an object"], calls["a block"] = lambda: kept.append([]), partial(libc.malloc, 1)
    quickest = {"cdist": partial(cdist, X[:2], X[:9]), "query": partial(model.kneighbors, X[:1])}
    gc.freeze()
    references = sys.getrefcount(small.X)
    for repeats, group in (10, calls), (50_000, quickest):
        for name, call in group.items():
            if leaks(call, repeats, libc.mallinfo):
                print(name)
    print("references gained:", sys.getrefcount(small.X) - references)


def test_no_call_leaks(script):
    """All memory comes from malloc here, without the cache whose free blocks count as used."""
    tuning = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    leaking = script(repeat_each_call, PYTHONHASHSEED="0", **tuning)
    assert leaking == ["an object", "a block", "references gained: 0"]
