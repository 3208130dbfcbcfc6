"""What is built on first use, among threads, after a failure and across a fork."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_equal

from fastml._core import methods
from fastml._core.index import Index
from fastml._core.metric import Metric
from fastml._core.trials import Method
from fastml.neighbors import NearestNeighbors, _base

HANG = 60  # seconds
PAUSE = 0.1  # in which a second thread would get ahead, if nothing held it


@pytest.fixture
def rows(rng):
    """Too few for `fit` to build a tree, which a search for all of them repays."""
    return rng.random((4000, 2))


def during_first_call(monkeypatch, module, name, first, second):
    """Start `second` while `first` is in the named function, and count the calls to that."""
    function, calls = getattr(module, name), []
    entered, ended = threading.Event(), threading.Event()

    def slow(*arguments, **options):
        calls.append(None)
        if len(calls) == 1:
            entered.set()
            ended.wait(PAUSE)
        return function(*arguments, **options)

    monkeypatch.setattr(module, name, slow)
    with ThreadPoolExecutor(1) as other:
        begun = other.submit(first)
        assert entered.wait(HANG)
        second()
        ended.set()
        begun.result(HANG)
    return len(calls)


def test_a_query_during_a_build_does_not_settle_for_the_scan(rows, monkeypatch):
    index = Index(rows, Metric(2))
    searches = (lambda: index.nearest(rows, 5)), (lambda: index.nearest(rows[:2], 5))
    assert during_first_call(monkeypatch, methods, "build_tree", *searches) == 1
    assert index._quick[5, rows[:2].shape] is Method.TREE


def test_threads_share_the_index_that_follows_a_pickle(rows, monkeypatch):
    model = pickle.loads(pickle.dumps(NearestNeighbors().fit(rows)))
    searches = [lambda: model.kneighbors(rows[:1])] * 2
    assert during_first_call(monkeypatch, _base, "Index", *searches) == 1


def failing(error):
    def build(*_):
        raise error

    return build


def test_an_interrupted_build_starts_again(rows, monkeypatch):
    index = Index(rows, Metric(2))
    with monkeypatch.context() as patch:
        patch.setattr(methods, "build_tree", failing(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            index.nearest(rows, 5)
    index.nearest(rows, 5)
    assert Method.TREE in index.methods.available


def test_a_search_does_without_what_memory_cannot_hold(rows, monkeypatch):
    monkeypatch.setattr(methods, "build_tree", failing(MemoryError))
    monkeypatch.setattr(methods, "build_codes", failing(MemoryError))
    found = Index(rows, Metric(2)).nearest(rows, 5)
    assert_equal(found, Index(rows, Metric(2), "scan").nearest(rows, 5))


FORK = """
import os, signal, threading
import numpy as np
from fastml._core import methods
from fastml.cluster import KMeans, _sample
from fastml.neighbors import NearestNeighbors

X = np.random.default_rng(0).random((4000, 2))
model, entered = NearestNeighbors().fit(X), threading.Semaphore(0)

def use():
    model.kneighbors(X)
    return methods.Method.TREE in model._indexes[X.dtype].methods.available

def cluster():
    return KMeans(2).fit(X).n_iter_ > 0

def stall(*_):
    entered.release()
    threading.Event().wait()

originals = methods.build_tree, _sample.counted_moments
methods.build_tree = _sample.counted_moments = stall
for task in use, cluster:
    threading.Thread(target=task, daemon=True).start()
    assert entered.acquire(timeout=50)
methods.build_tree, _sample.counted_moments = originals
if not os.fork():
    signal.alarm(20)
    print(use(), cluster(), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_forked_child_does_not_wait_for_its_parents_threads(python):
    assert python(FORK).stdout.split() == ["True", "True"]
