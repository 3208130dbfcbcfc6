"""Progress bars, drawn by a thread that looks at the caller several times a second.

The caller's stack shows which call it is in, even one that spends its time in BLAS or in a single
kernel. The thread runner counts how far the call's current job has come. So the calls themselves
neither draw nor wait for a terminal.
"""

import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any, TypeVar

from fastml._core.extras import needs_extra
from fastml._core.parameters import check_number

Item = TypeVar("Item")
Result = TypeVar("Result")

_GLANCE = 0.1  # seconds between two looks
_CLOCK = "{desc}"
_BAR = "{desc} {percentage:3.0f}%|{bar}| {remaining} left in this stage"
_STEPS = "{desc} {percentage:3.0f}%|{bar}| step {n} of at most {total}"


@contextmanager
def progress(delay: float = 0.5) -> Iterator[None]:
    """Within this block, show each long call that this thread makes, on standard error.

    A call that has run for `delay` seconds shows its name and a clock. While one of its stages
    takes that long too, such as filling a matrix or searching, a bar shows how much of the stage
    is left, and otherwise it counts the steps of k-means or of a lasso path. The line is erased
    when the call ends. It needs the extra `progress`.

    Examples
    --------
    >>> from fastml.distance import pdist
    >>> with progress():
    ...     pdist([[0, 0], [3, 4]])
    array([5.])
    """
    delay = check_number("delay", delay, 0)
    with needs_extra("progress"):
        from tqdm import tqdm
    with ExitStack() as cleanup:
        if not watched.watch:
            cleanup.callback(setattr, watched, "watch", None)
            watched.watch = Watch(tqdm, delay)
            watched.watch.start()
            cleanup.callback(watched.watch.stop)
        yield


class Stage:
    """One job of the thread runner, or a loop of steps that may end early."""

    def __init__(self, total: int, layout: str) -> None:
        self.total, self.layout, self.start = total, layout, time.monotonic()
        self.finished = 0


class Watch(threading.Thread):
    """Shows the calls of the thread that made it."""

    def __init__(self, tqdm: Any, delay: float) -> None:
        super().__init__(name="fastml progress", daemon=True)
        self.stage: Stage | None = None
        self.loop: Stage | None = None
        self._tqdm, self._delay = tqdm, delay
        self._caller, self._ended = threading.get_ident(), threading.Event()
        self._bar: Any = None
        self._shown: Stage | None = None

    @contextmanager
    def counting(
        self, task: Callable[[Item], Result], total: int
    ) -> Iterator[Callable[[Item], Result]]:
        """Make the block a stage, which ends after `total` calls of the task that it is given."""
        stage, counter = Stage(total, _BAR), itertools.count(1)  # which threads may share

        def counted(item: Item) -> Result:
            result = task(item)
            stage.finished = next(counter)
            return result

        try:
            self.stage = stage
            yield counted
        finally:
            self.stage = None

    def stepping(self, numbers: range) -> Iterator[int]:
        """The numbers, which are shown as steps whenever no single stage is long."""
        self.loop = loop = Stage(numbers.stop - numbers.start, _STEPS)
        try:
            for number in numbers:
                yield number
                loop.finished += 1
        finally:
            self.loop = None

    def stop(self) -> None:
        self._ended.set()
        self.join()

    def run(self) -> None:
        # Holding the frame tells one long call from many short ones, which reuse an address.
        call, start = None, 0.0
        while not self._ended.wait(_GLANCE):
            if (latest := _outermost_call(self._caller)) is not call:
                call, start = latest, time.monotonic()
                self._erase()
            elif call and (seconds := time.monotonic() - start + _GLANCE) >= self._delay:
                self._draw(f"{_name_of(call)} [{self._tqdm.format_interval(seconds)}]")
        self._erase()

    def _draw(self, title: str) -> None:
        early = time.monotonic() - max(self._delay, _GLANCE)
        stage = next((one for one in (self.stage, self.loop) if one and one.start <= early), None)
        if self._bar is None or stage is not self._shown:
            self._erase()
            self._bar, self._shown = self._open(title, stage), stage
        else:
            self._bar.n = stage.finished if stage else 0
            self._bar.set_description_str(title)

    def _open(self, title: str, stage: Stage | None) -> Any:
        done, total, layout = (
            (stage.finished, stage.total, stage.layout) if stage else (0, 0, _CLOCK)
        )
        return self._tqdm(desc=title, initial=done, total=total, bar_format=layout, leave=False)

    def _erase(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _outermost_call(thread: int) -> FrameType | None:
    """The frame by which the thread entered fastml, if it is there now."""
    frame, call = sys._current_frames().get(thread), None
    while frame:
        if frame.f_globals.get("__name__", "").startswith("fastml."):
            call = frame
        frame = frame.f_back
    return call


def _name_of(call: FrameType) -> str:
    """A method goes under its estimator's name, and not under that of the base that defines it."""
    name, owner = call.f_code.co_name, call.f_locals.get("self")
    return name if owner is None else f"{type(owner).__name__}.{name}"


class _Watched(threading.local):
    watch: Watch | None = None


watched = _Watched()
