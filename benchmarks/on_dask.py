"""k-means on a LocalCluster: beside dask-ml's, and on a file larger than the workers' memory.

Run `python benchmarks/on_dask.py`. It needs the extra `dask` and the package dask-ml.
"""

import argparse
import logging
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import fastml.cluster
from fastml.distributed import KMeans

STEPS = 10
CHUNK_BYTES = 32 << 20
JOBS = [  # rows, columns, type, k
    (8_000_000, 3, "float64", 16),
    (2_000_000, 32, "float64", 64),
    (1_000_000, 128, "float32", 256),
]


@contextmanager
def local_client(workers, memory_limit):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def blobs(count, width, dtype, k):
    """k Gaussian clusters that overlap, so that no run ends early."""
    means = np.random.default_rng(0).normal(0, 3 / width**0.5, (k, width)).astype(dtype)
    height = CHUNK_BYTES // means[0].nbytes
    noise = da.random.default_rng(0).standard_normal((count, width), (height, -1), dtype=dtype)
    return noise.map_blocks(lambda block: block + np.resize(means, block.shape), meta=noise._meta)


def best_time(fit, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        model = fit()
        times.append(time.perf_counter() - start)
    return min(times), model


def inertia(X, centres):
    """In plain numpy and float64, so that both libraries' centres meet the same judge."""
    centres = centres.astype(float)

    def least_squares(rows):
        products = (centres**2).sum(axis=1) - 2 * rows @ centres.T
        return products.min(axis=1) + (rows**2).sum(axis=1)

    return X.astype(float).map_blocks(least_squares, drop_axis=1, dtype=float).sum().compute()


def compare(X, k, repeats):
    """Seconds for both libraries from one start, and then each with its own k-means||."""
    import dask_ml.cluster  # here, so that the workers of `beyond_memory` do not load it

    def race(repeats, **params):
        models = (kind(k, tol=0, **params) for kind in (KMeans, dask_ml.cluster.KMeans))
        return zip(*(best_time(partial(model.fit, X), repeats) for model in models), strict=True)

    start = X[:k].compute()
    _, (ours, theirs) = race(1, init=start, max_iter=1)  # which also warms up the workers
    assert (ours.labels_ == theirs.labels_).mean().compute() > 0.99

    times, (ours, theirs) = race(repeats, init=start, max_iter=STEPS)
    assert ours.n_iter_ == theirs.n_iter_ == STEPS
    np.testing.assert_allclose(ours.inertia_, inertia(X, theirs.cluster_centers_), rtol=1e-3)
    if X.dtype == np.float64:  # in float32 dask-ml mislabels a few rows, and the runs drift apart
        np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    yield "Given centres", times

    times, (ours, theirs) = race(1, init="k-means||", max_iter=STEPS, random_state=0)
    assert ours.inertia_ < 1.02 * inertia(X, theirs.cluster_centers_)
    yield r"k-means\|\|", times


def beside_dask_ml(workers, scale, repeats):
    print("| Start | Rows x columns | Type | k | fastml, s | dask-ml, s | Ratio |")
    print("|---|---|---|---:|---:|---:|---:|")
    with local_client(workers, memory_limit=0):
        for count, width, dtype, k in JOBS:
            wait(X := blobs(int(count * scale), width, dtype, k).persist())
            for start, (ours, theirs) in compare(X, k, repeats):
                job = f"{start} | {len(X):,} x {width} | {dtype} | {k}"
                print(f"| {job} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} |", flush=True)


def mapped(path, height):
    """Each task maps its own rows of the file, and unmaps them when it ends."""
    whole = np.load(path, mmap_mode="r")
    chunks = da.core.normalize_chunks((height, -1), whole.shape)

    def read(block_info):
        start, stop = block_info[None]["array-location"][0]
        return np.load(path, mmap_mode="r")[start:stop]

    return da.map_blocks(read, chunks=chunks, meta=np.empty((0, 0), whole.dtype))


def peak_memory():
    """Of this process, in bytes."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def beyond_memory(workers, scale, folder, limit=400e6, width=32, k=64):
    path, count = Path(folder, "rows.npy"), int(5 * scale * workers * limit / (4 * width))
    with local_client(workers, int(limit)) as client:
        source = blobs(count, width, "float32", k)
        rows = np.lib.format.open_memmap(path, "w+", source.dtype, source.shape)
        source.store(rows, lock=False, scheduler="threads")
        start, X = np.array(rows[:k]), mapped(path, source.chunksize[0])
        params = {"n_clusters": k, "init": start, "max_iter": STEPS, "tol": 0}
        processes = client.run(peak_memory).keys()
        seconds, model = best_time(partial(KMeans(**params).fit, X), 1)
        peaks = client.run(peak_memory)
    assert peaks.keys() == processes, "A worker was replaced."
    assert max(peaks.values()) < limit
    expected = fastml.cluster.KMeans(**params).fit(rows)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-3)
    print(
        f"A file of {X.nbytes / 1e9:.1f} GB ({count:,} x {width} float32), k = {k}, on {workers} "
        f"workers limited to {limit / 1e6:.0f} MB each: {model.n_iter_} steps in {seconds:.1f} s. "
        f"No worker used over {max(peaks.values()) / 1e6:.0f} MB."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=fastml.get_num_threads())
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        beyond_memory(options.workers, options.scale, folder)
    beside_dask_ml(options.workers, options.scale, options.repeats)
