import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

import fastml
from fastml._core.threads import check_cancelled, run, run_alone, run_chunks, split, thread_count
from fastml.distance import pdist
from fastml.neighbors import NearestNeighbors

HANG = 60  # seconds


@given(st.integers(0, 99), st.integers(0, 999), st.integers(1, 70), st.integers(1, 64))
def test_split_covers_the_range_once(start, size, parts, multiple):
    ranges = split(start, start + size, parts, multiple)
    assert [at for pair in ranges for at in range(*pair)] == list(range(start, start + size))
    assert len(ranges) <= parts
    assert all((stop - first) % multiple == 0 for first, stop in ranges[:-1])


def test_chunks_and_their_order_depend_on_the_size_alone(threads):
    results = []
    for count in (1, 2, 8):
        threads(count)
        results.append(run_chunks(range, 1000, 1e4))
    assert len(results[0]) > 8
    assert results[0] == results[1] == results[2]
    assert [at for chunk in results[0] for at in chunk] == list(range(1000))


def test_a_small_job_stays_on_the_calling_thread(threads):
    threads(4)
    assert run_chunks(lambda *_: threading.get_ident(), 100, 1) == [threading.get_ident()]


@pytest.mark.parametrize(
    ("n_jobs", "count"), [(None, 5), (-1, 5), (-2, 4), (-9, 1), (3, 3), (9, 5)]
)
def test_n_jobs_caps_the_threads_that_work_at_once(n_jobs, count, threads):
    threads(5)
    assert thread_count(n_jobs) == count
    barrier = threading.Barrier(count, timeout=HANG)

    def meet(_):
        barrier.wait()
        return threading.get_ident()

    assert len(set(run(meet, range(4 * count), n_jobs))) == count


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)])
def test_a_bad_count_changes_nothing(count, error, threads):
    threads(7)
    with pytest.raises(error, match="count must be"):
        threads(count)
    assert fastml.get_num_threads() == 7


def test_a_run_inside_a_task_stays_on_its_thread(threads):
    def outer(_):
        return set(run(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}

    threads(3)
    assert all(run(outer, range(9)))


def test_run_alone_keeps_runs_on_the_calling_thread_until_it_returns(threads):
    threads(2)
    pair = threading.Barrier(2)

    def meet(timeout):
        return run(lambda _: pair.wait(timeout), range(2))

    with pytest.raises(threading.BrokenBarrierError):
        run_alone(lambda: meet(0.2))
    pair.reset()
    assert sorted(meet(HANG)) == [0, 1]


def test_an_error_stops_the_other_tasks_and_reaches_the_caller(threads):
    threads(2)
    barrier, started = threading.Barrier(2, timeout=HANG), []

    def task(item):
        started.append(item)
        barrier.wait()
        if item != 0:
            raise KeyError(item)
        for _ in range(1000 * HANG):
            check_cancelled()
            threading.Event().wait(0.001)
        started.append("not cancelled")

    with pytest.raises(KeyError):
        run(task, range(50))
    assert set(started) == {0, 25}  # the first of each thread's share
    assert run(abs, [-1, -2, -3]) == [1, 2, 3]


def test_the_pool_keeps_no_result_alive(threads):
    threads(4)
    references = [weakref.ref(result) for result in run(np.zeros, range(1, 20))]
    assert not any(reference() is not None for reference in references)


@pytest.mark.kernel
def test_eight_threads_get_the_results_of_one(rng, threads):
    X = rng.normal(size=(2000, 20))
    model = NearestNeighbors().fit(X)

    def work(start):
        rows = X[start : start + 400]
        return *model.kneighbors(rows), pdist(rows)

    threads(1)
    expected = list(map(work, range(16)))
    threads(3)
    with ThreadPoolExecutor(8) as callers:
        assert_equal(list(callers.map(work, range(16), timeout=HANG)), expected)


FORK = """
import os, signal, threading
import numpy as np, fastml
from fastml.cluster import KMeans

fastml.set_num_threads(3)
X = np.random.default_rng(0).normal(size=(40_000, 8))
fit = lambda: KMeans(16, max_iter=3, random_state=0).fit(X).cluster_centers_.tobytes()
before = fit()
if not os.fork():
    signal.alarm(50)
    print(fit() == before, threading.active_count(), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_forked_child_starts_its_own_threads(python):
    assert python(FORK).stdout.split() == ["True", "3"]


INTERRUPT = """
import os, signal, threading, time
import numpy as np, fastml
from fastml.distance import cdist

signal.signal(signal.SIGINT, signal.default_int_handler)
fastml.set_num_threads({count})
X, out = np.random.default_rng(0).random((3000, 1000)), np.zeros((3000, 3000))

def interrupt():
    while not out[::50].any():
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=interrupt, daemon=True).start()
try:
    cdist(X, X.copy(), "minkowski", p=2.7, out=out)
except KeyboardInterrupt:
    done = np.count_nonzero(out)
    print(done < out.size / 4, cdist(X[:300], X[:300]).any(), np.count_nonzero(out) == done)
"""


@pytest.mark.parametrize("count", [1, 3])
def test_ctrl_c_abandons_the_work_and_leaves_the_library_usable(count, python):
    assert python(INTERRUPT.format(count=count)).stdout.split() == ["True"] * 3


def test_omp_num_threads_sets_the_default(python):
    result = python("import fastml; fastml.show_config()", OMP_NUM_THREADS="1")
    assert "threads: 1\n" in result.stdout


@pytest.mark.parametrize("count", [2, 3, 7])
@pytest.mark.parametrize("size", [2, 3, 8, 1000])
def test_each_item_is_done_once_and_reported_in_its_place(size, count, threads):
    threads(count)
    done = []

    def task(item):
        done.append(item)
        return -item

    assert run(task, range(size)) == [-item for item in range(size)]
    assert sorted(done) == list(range(size))


@pytest.mark.parametrize("held", [0, 5])
def test_a_thread_does_its_own_share_and_then_the_others_from_the_end(held, threads):
    threads(2)
    barrier, finished, done = threading.Barrier(2, timeout=HANG), threading.Event(), []

    def task(item):
        if item in (0, 5):
            barrier.wait()
        if item == held:
            assert finished.wait(HANG)
        done.append(item)
        if len(done) == 9:
            finished.set()

    run(task, range(10))
    assert done == ([0, 1, 2, 3, 4, 9, 8, 7, 6, 5] if held else [5, 6, 7, 8, 9, 4, 3, 2, 1, 0])


def test_a_caller_does_the_shares_of_helpers_that_are_busy_elsewhere(threads):
    threads(3)
    barrier = threading.Barrier(4, timeout=HANG)
    with ThreadPoolExecutor(1) as caller:
        other = caller.submit(run, lambda _: (barrier.wait(), barrier.wait()), range(3))
        barrier.wait()
        workers = run(lambda _: threading.get_ident(), range(10))
        barrier.wait()
        other.result(HANG)
    assert workers == [threading.get_ident()] * 10


SMALL_STACKS = """
import threading
import numpy as np, fastml
from concurrent.futures import ThreadPoolExecutor
from fastml.cluster import KMeans
from fastml.neighbors import NearestNeighbors

def work():
    rng = np.random.default_rng(0)
    deep = np.tile(2 ** np.linspace(-250, 250, 20_000)[:, None], 2)  # a tree of many levels
    found = [NearestNeighbors().fit(X).kneighbors()[1] for X in (deep, rng.random((2000, 200)))]
    return np.vstack(found).tobytes(), KMeans(40, max_iter=2, random_state=0).fit(deep).inertia_

threading.stack_size(256 * 1024)
fastml.set_num_threads(2)
print(ThreadPoolExecutor().submit(work).result() == work())
"""


def test_threads_need_little_stack(python):
    assert python(SMALL_STACKS).stdout.split() == ["True"]
