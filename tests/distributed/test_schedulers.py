"""On threads, and on a real cluster of two worker processes that listens on loopback alone."""

import logging
import os
import threading

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from fastml import cluster, metrics, neighbors, preprocessing
from fastml._core import threads as runner
from fastml.distributed import KMeans, NearestNeighbors, StandardScaler, pairwise_distances


@pytest.fixture(autouse=True)
def _over_a_wire():
    """Turned off here, since a new worker inherits Dask's settings and could not import it."""


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its HTTP port: any free one
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as workers,
        Client(workers, timeout=120) as client,
    ):
        yield client


@pytest.fixture
def X(rng):
    return rng.integers(20, size=(3000, 3)).astype(float)


def use_everything(X, rows):
    """Each result on Dask, beside one machine's."""
    weighted = {"metric": "minkowski", "p": 2, "metric_params": {"w": np.arange(1, X.shape[1] + 1)}}
    steps = {"n_clusters": 5, "init": X[:5], "max_iter": 3}
    found = NearestNeighbors(**weighted).fit(rows).kneighbors(rows[:40])
    return [
        (KMeans(**steps).fit(rows).labels_, cluster.KMeans(**steps).fit(X).labels_),
        *zip(found, neighbors.NearestNeighbors(**weighted).fit(X).kneighbors(X[:40]), strict=True),
        (pairwise_distances(rows, X[:3], "cosine"), metrics.pairwise_distances(X, X[:3], "cosine")),
        (StandardScaler().fit_transform(rows), preprocessing.StandardScaler().fit_transform(X)),
    ]


@pytest.mark.parametrize("scheduler", ["threads", "distributed"])
def test_results_are_one_machines(scheduler, client, X):
    with dask.config.set(scheduler=scheduler):
        *exact, (scaled, expected) = use_everything(X, da.from_array(X, (170, -1)))
        for ours, theirs in exact:
            assert_array_equal(ours.compute(), theirs, strict=True)
        assert_allclose(scaled.compute(), expected, atol=1e-14)


def test_a_workers_error_names_the_row_in_the_whole(client, X):
    with dask.config.set(scheduler="distributed"):
        model = KMeans(2, max_iter=1, random_state=0).fit(da.from_array(X, (2000, -1)))
        X[2345, 1] = np.nan
        for call in model.fit, lambda rows: model.predict(rows).compute():
            with pytest.raises(ValueError, match="NaN at row 2345, column 1"):
                call(da.from_array(X, (2000, -1)))


def test_a_fit_survives_the_loss_of_a_worker(client, X, tmp_path):
    """In the fourth step a worker dies, with a task under way and with persisted chunks."""
    visits = tmp_path / "visits"

    def tripwire(block, block_id=None):
        if block_id[0] == 0:
            with visits.open("a") as log:
                print(os.getpid(), file=log)
            if len(visits.read_text().split()) == 6:  # two passes come before the first step
                os._exit(1)
        return block

    with dask.config.set(scheduler="distributed"):
        rows = client.persist(da.from_array(X, (500, -1)))
        model = KMeans(7, init=X[:7]).fit(rows.map_blocks(tripwire, meta=rows._meta))
        labels = model.labels_.compute()
    client.wait_for_workers(2, timeout=120)  # its replacement
    expected = cluster.KMeans(7, init=X[:7]).fit(X)
    processes = visits.read_text().split()
    assert len(processes) > 7
    assert processes[5] not in processes[6:]
    assert model.n_iter_ == expected.n_iter_
    assert_array_equal(labels, expected.labels_)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, 1e-14)


def test_tasks_start_no_threads_of_their_own(rng, threads, monkeypatch):
    X, inviters = rng.random((60_000, 32)), set()
    monkeypatch.setattr(runner._pool, "invite", lambda *_: inviters.add(threading.get_ident()))
    threads(4)
    with dask.config.set(scheduler="threads"):
        dask.compute(*(ours for ours, _ in use_everything(X, da.from_array(X, (30_000, -1)))))
    assert inviters == {threading.get_ident()}  # one machine's fits, which do use threads


def test_no_task_and_no_fetch_holds_more_than_a_few_chunks():
    rows = da.random.default_rng(0).random((400_000, 16), chunks=(20_000, -1), dtype=np.float32)
    sizes, fetched = [], []

    def get(graph, keys, **options):
        results = dask.get(graph, keys, **options)
        fetched.append(sizeof(results))
        return results

    watch = Callback(posttask=lambda key, result, *_: sizes.append(sizeof(result)))
    with dask.config.set(scheduler=get), watch:
        KMeans(4, max_iter=1, random_state=0).fit(rows)
        StandardScaler().fit(rows)
        NearestNeighbors(metric="mahalanobis").fit(rows).kneighbors(np.zeros((9, 16), np.float32))
    assert rows.nbytes / 20 <= max(sizes) < rows.nbytes / 3
    assert max(fetched) < rows.nbytes / 100
