import io
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import fastml
from fastml._core.threads import run
from fastml.cluster import KMeans
from fastml.distance import cdist
from fastml.model_selection import cross_val_score
from fastml.neighbors import KNeighborsRegressor

HANG = 60  # seconds
LOOKS = 0.5  # seconds in which the watch looks several times


class Screen(io.StringIO):
    """Standard error. A task waits for its text, so that no test depends on a call's speed."""

    def wait_for(self, text):
        deadline = time.monotonic() + HANG
        while text not in self.line:
            assert time.monotonic() < deadline, f"no {text!r} in {self.getvalue()!r}"
            time.sleep(0.01)

    @property
    def line(self):
        """What a terminal would show."""
        shown = ""
        for part in self.getvalue().split("\r"):
            shown = part + shown[len(part) :]
        return shown.strip()


@pytest.fixture
def screen(monkeypatch):
    """pytest resets `sys.stderr` after the fixtures, so tqdm gets a `sys` of its own."""
    screen = Screen()
    monkeypatch.setattr("tqdm.std.sys", SimpleNamespace(stderr=screen, stdout=sys.stdout))
    return screen


def watches():
    return [thread for thread in threading.enumerate() if thread.name == "fastml progress"]


@pytest.mark.parametrize("count", [1, 3])
def test_the_bar_counts_the_items_of_all_threads_and_is_erased(count, screen, threads):
    def task(item):
        if item == 19:
            screen.wait_for(" 95%|")
        return -item

    threads(count)
    with fastml.progress(delay=0):
        assert run(task, range(20)) == [-item for item in range(20)]
    assert screen.getvalue()
    assert not screen.line
    assert not watches()


def test_a_call_outside_the_runner_shows_its_public_name_and_a_running_clock(screen):
    def weights(distances):
        screen.wait_for("KNeighborsRegressor.score [00:01]")
        assert "%" not in screen.line
        return np.ones_like(distances)

    model = KNeighborsRegressor(1, weights=weights).fit([[0], [1]], [0, 1])
    with fastml.progress():
        assert model.score([[0], [1]], [0, 1]) == 1


def test_k_means_shows_its_steps(screen, monkeypatch):
    def pause(text):
        if text.startswith("Iteration 1,"):
            screen.wait_for("| step 1 of at most 70")

    monkeypatch.setattr("builtins.print", pause)
    with fastml.progress(delay=0):
        for _ in range(2):  # the first loop ends early
            assert KMeans(2, max_iter=70, verbose=1).fit([[0], [1], [5]]).n_iter_ == 2
    assert not screen.line


def test_many_short_jobs_show_a_clock_and_no_bar(screen, rng):
    X = rng.normal(size=(20_000, 8))

    def init(rows, k, random_state):
        if screen.line:
            raise InterruptedError
        return rows[:k]

    with pytest.raises(InterruptedError), fastml.progress(delay=1):
        KMeans(8, init=init, n_init=20_000, max_iter=30).fit(X)
    assert "KMeans.fit [" in screen.getvalue()
    assert "%" not in screen.getvalue()


def test_short_calls_show_nothing_however_long_they_go_on(screen):
    def metric(one, other):
        time.sleep(0.01)
        return 1

    with fastml.progress(delay=1):
        for _ in range(150):
            cdist([[0]], [[1]], metric)
    assert not screen.getvalue()


def test_the_line_goes_when_the_call_ends_and_not_only_with_the_block(screen):
    with fastml.progress(delay=0):
        run(screen.wait_for, ["run [", "run ["], n_jobs=1)
        deadline = time.monotonic() + HANG
        while screen.line and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not screen.line


def test_a_run_inside_another_leaves_the_bar_to_the_outer_one(screen):
    def outer(item):
        return run(lambda _: screen.wait_for(f" {50 * item}%|"), range(7))

    with fastml.progress(delay=0):
        assert len(run(outer, range(2), n_jobs=1)) == 2


def test_a_fold_shows_its_stages_under_the_outer_name(screen):
    def scorer(model, X, y):
        run(screen.wait_for, ["cross_val_score [", " 50%|"], n_jobs=1)
        return 7

    X, y = np.eye(4), np.arange(4)
    with fastml.progress(delay=0):
        scores = cross_val_score(KNeighborsRegressor(1), X, y, cv=2, scoring=scorer)
    assert scores.tolist() == [7, 7]


def test_another_thread_shows_only_in_a_block_of_its_own(screen):
    def watched_run():
        with fastml.progress(delay=0):
            run(screen.wait_for, ["  0%|", " 50%|"], n_jobs=1)

    with fastml.progress(delay=0), ThreadPoolExecutor(1) as other:
        other.submit(run, time.sleep, [LOOKS, 0]).result()
        assert not screen.getvalue()
        other.submit(watched_run).result()


def test_a_block_inside_another_has_no_effect(screen):
    with fastml.progress(delay=0):
        with fastml.progress():
            assert len(watches()) == 1
        run(screen.wait_for, ["", " 50%|"], n_jobs=1)


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_error_passes_and_spoils_neither_the_next_bar_nor_the_screen(error, screen):
    def fail(_):
        screen.wait_for("  0%|")
        raise error

    def fail_twice():
        with pytest.raises(error):
            run(fail, range(3))
        run(screen.wait_for, ["", " 50%|"], n_jobs=1)
        run(fail, range(3))

    with pytest.raises(error), fastml.progress(delay=0):
        fail_twice()
    assert not screen.line
    assert not watches()


@pytest.mark.parametrize(("delay", "error"), [(-1, ValueError), ("1", TypeError)])
def test_a_bad_delay_is_refused(delay, error):
    with pytest.raises(error, match="delay must be"), fastml.progress(delay):
        pass


def test_only_the_block_imports_tqdm(python):
    assert python("import sys, fastml; print('tqdm' in sys.modules)").stdout == "False\n"


def test_without_tqdm_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    with pytest.raises(ModuleNotFoundError, match=r"tqdm.*\.\[progress\]"), fastml.progress():
        pass
