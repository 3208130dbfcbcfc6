"""The one thread runner: the standard library's threads over kernels that release the GIL.

A job is cut into chunks by its size alone and the results come back in order, so nothing that is
computed depends on the number of threads. Costs are rough nanoseconds on one core.
"""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from fastml._core.cores import usable_cores
from fastml._core.parameters import check_integer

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
    if check_integer("n_jobs", n_jobs) == 0:
        raise ValueError("n_jobs=0 means no threads. Use None or -1 for all, or a positive count.")
    return min(n_jobs, available) if n_jobs > 0 else max(1, available + 1 + n_jobs)


def chunks(count: int, cost: float, multiple: int = 1) -> list[tuple[int, int]]:
    """Ranges that cover `count` items of `cost` each, and start at multiples of `multiple`."""
    total = count * cost
    if total < 2 * SHORTEST_CHUNK:
        return [(0, count)]
    parts = max(min(total // SHORTEST_CHUNK, USUAL_CHUNKS), total // LONGEST_CHUNK)
    step = -(-count // (int(parts) * multiple)) * multiple
    return [(start, min(start + step, count)) for start in range(0, count, step)]


def run_chunks(
    task: Callable[[int, int], Result],
    count: int,
    cost: float,
    n_jobs: int | None = None,
    multiple: int = 1,
) -> list[Result]:
    """`task(start, stop)` for each of `chunks(count, cost, multiple)`."""
    if n_jobs is None and count * cost < 2 * SHORTEST_CHUNK:
        return [task(0, count)]
    return run(lambda chunk: task(*chunk), chunks(count, cost, multiple), n_jobs)


def run(
    task: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None = None
) -> list[Result]:
    """`[task(item) for item in items]`, on this thread and as many others as `n_jobs` allows."""
    helpers = min(thread_count(n_jobs), len(items)) - 1
    if helpers < 1:
        return [task(item) for item in items]
    job = _Job(task, items)
    try:
        _pool.invite(job, helpers)
        job.work()
    finally:
        job.close()
    if job.errors:
        raise job.errors.pop()
    return job.results


class _Job:
    """Items that any number of threads take one at a time."""

    def __init__(self, task: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.task: Callable[[Any], Any] | None = task
        self.results: list[Any] = [None] * len(items)
        self.errors: list[BaseException] = []
        self._waiting = list(enumerate(items))[::-1]
        self._helpers: list[threading.Lock] = []

    def work(self) -> None:
        while (task := self.task) is not None:
            try:
                position, item = self._waiting.pop()
            except IndexError:
                return
            self.results[position] = task(item)

    def help(self) -> None:
        with (busy := threading.Lock()):
            self._helpers.append(busy)
            try:
                self.work()
            except BaseException as error:
                self.errors.append(error)
                self.task = None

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
        self._invitations: SimpleQueue[_Job] = SimpleQueue()
        self._size = 0

    def invite(self, job: _Job, helpers: int) -> None:
        while self._size < helpers:
            try:
                threading.Thread(target=self._serve, name="fastml", daemon=True).start()
            except RuntimeError:  # the system has no more threads, or Python is shutting down
                break
            self._size += 1
        for _ in range(min(helpers, self._size)):
            self._invitations.put(job)

    def _serve(self) -> None:
        while True:
            self._invitations.get().help()


_pool = _Pool()
os.register_at_fork(after_in_child=_pool.reset)
os.register_at_fork(after_in_child=_default_threads.cache_clear)
