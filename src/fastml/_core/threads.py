"""The one thread runner: the standard library's threads over kernels that release the GIL.

A job is cut into chunks by its size alone and the results come back in order, so nothing that is
computed depends on the number of threads. Costs are rough nanoseconds on one core.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from fastml._core.machine import usable_cores
from fastml._core.parameters import check_integer
from fastml._core.progress import watched

Item = TypeVar("Item")
Result = TypeVar("Result")

SHORTEST_CHUNK = 60_000  # waking a thread costs about a third of this
LONGEST_CHUNK = 10_000_000  # Ctrl-C waits for a chunk, and an estimate may be 30 times too low
USUAL_CHUNKS = 64  # enough to balance the load on many cores

_default_threads = cache(usable_cores)
_chosen_threads: int | None = None


def get_num_threads() -> int:
    """The number of threads that a call uses unless its `n_jobs` is lower."""
    return _chosen_threads or _default_threads()


def set_num_threads(count: int | None) -> None:
    """Set the number of threads for the whole process. It may exceed the number of cores.

    `None` restores the default: the cores that the CPU affinity, the container's quota and
    `OMP_NUM_THREADS` allow.
    """
    global _chosen_threads
    _chosen_threads = None if count is None else check_integer("count", count, minimum=1)
    _default_threads.cache_clear()


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` allows: None and -1 mean all, -2 all but one, and so on."""
    available = get_num_threads()
    if n_jobs is None:
        return available
    if (wanted := check_integer("n_jobs", n_jobs)) == 0:
        raise ValueError("n_jobs=0 means no threads. Use None or -1 for all, or a positive count.")
    return min(wanted, available) if wanted > 0 else max(1, available + 1 + wanted)


def chunk_count(cost: float) -> int:
    """Into how many chunks to cut a job of this cost."""
    if cost < 2 * SHORTEST_CHUNK:
        return 1
    return int(max(min(cost // SHORTEST_CHUNK, USUAL_CHUNKS), cost // LONGEST_CHUNK))


def split(start: int, stop: int, parts: int, multiple: int = 1) -> list[tuple[int, int]]:
    """At most `parts` ranges, all but the last of one length, which `multiple` divides."""
    step = max(1, -(-(stop - start) // (parts * multiple))) * multiple
    return [(first, min(first + step, stop)) for first in range(start, stop, step)]


def run_chunks(
    task: Callable[[int, int], Result],
    count: int,
    cost: float,
    n_jobs: int | None = None,
    multiple: int = 1,
) -> list[Result]:
    """`task(start, stop)` over ranges that cover `count` items of `cost` each."""
    parts = chunk_count(count * cost)
    if n_jobs is None and parts == 1:
        return [task(0, count)]
    chunks = split(0, count, parts, multiple)
    return run(lambda chunk: task(*chunk), chunks, n_jobs)


def run(
    task: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None = None
) -> list[Result]:
    """`[task(item) for item in items]`, on this thread and as many others as `n_jobs` allows.

    A run within another's task stays on that task's thread.
    """
    if (watch := watched.watch) and not watch.stage and len(items) > 1:
        with watch.counting(task, len(items)) as counted:
            return run(counted, items, n_jobs)
    helpers = min(thread_count(n_jobs), len(items)) - 1
    if helpers < 1 or _current.job:
        results = []
        for item in items:
            check_cancelled()
            results.append(task(item))
        return results
    job = _Job(task, items, helpers + 1)
    try:
        _pool.invite(job, helpers)
        job.work(0)
        job.close()
        if job.errors:
            raise job.errors[0]
        return job.results
    finally:  # stop the helpers after Ctrl-C, and let no late invitation keep arrays alive
        job.errors = [InterruptedError()]
        job.close()
        job.results = []


def run_alone(task: Callable[[], Result]) -> Result:
    """`task()`, with every run in it kept on this thread, for a caller that has its own threads."""
    outer, _current.job = _current.job, _current.job or _Job(lambda _: None, [], 1)
    try:
        return task()
    finally:
        _current.job = outer


def steps(numbers: range) -> Iterator[int]:
    """A loop on this thread, which can be watched and cancelled as a run can."""
    watch = watched.watch
    for step in watch.stepping(numbers) if watch and not (watch.stage or watch.loop) else numbers:
        check_cancelled()
        yield step


def check_cancelled() -> None:
    """A long task calls this now and then, to stop once its job has failed or been interrupted."""
    if _current.job and _current.job.errors:
        raise InterruptedError


class _Job:
    """Items in one share for each thread. A thread that has done its own takes from the others.

    Repeated jobs thus find their data in the cache of the core that had it last.
    """

    def __init__(self, task: Callable[[Any], Any], items: Sequence[Any], threads: int) -> None:
        self.task: Callable[[Any], Any] | None = task
        self.results: list[Any] = [None] * len(items)
        self.errors: list[BaseException] = []
        numbered = list(enumerate(items))
        self._shares = [
            deque(numbered[len(items) * seat // threads : len(items) * (seat + 1) // threads])
            for seat in range(threads)
        ]
        self._helpers: list[threading.Lock] = []

    def work(self, seat: int) -> None:
        own, *others = self._shares[seat:] + self._shares[:seat]
        try:
            _current.job = self
            for take in (own.popleft, *(share.pop for share in others if share)):
                while (task := self.task) and not self.errors:
                    try:
                        position, item = take()
                    except IndexError:
                        break
                    self.results[position] = task(item)
        except BaseException as error:
            self.errors.append(error)
        finally:
            _current.job = None

    def help(self, seat: int) -> None:
        with (busy := threading.Lock()):
            self._helpers.append(busy)
            self.work(seat)

    def close(self) -> None:
        """Hand out no more items, and wait for those under way.

        A helper that arrives later finds nothing to do, so nobody waits for a busy pool.
        """
        self.task = None
        for busy in self._helpers:
            with busy:
                pass


class _Pool:
    """Daemon threads, started when first needed."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._inboxes: list[SimpleQueue[tuple[_Job, int]]] = []

    def invite(self, job: _Job, helpers: int) -> None:
        while len(self._inboxes) < helpers:
            inbox: SimpleQueue[tuple[_Job, int]] = SimpleQueue()
            try:
                threading.Thread(target=_serve, args=[inbox], name="fastml", daemon=True).start()
            except RuntimeError:  # the system has no more threads, or Python is shutting down
                break
            self._inboxes.append(inbox)
        for seat, inbox in enumerate(self._inboxes[:helpers], start=1):
            inbox.put((job, seat))


def _serve(inbox: SimpleQueue[tuple[_Job, int]]) -> None:
    while True:
        _Job.help(*inbox.get())


class _Current(threading.local):
    job: _Job | None = None


_current = _Current()
_pool = _Pool()
os.register_at_fork(after_in_child=_pool.reset)
os.register_at_fork(after_in_child=_default_threads.cache_clear)
