"""The methods of search, and small trials that tell how each would fare on some rows."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fastml._core.codes import build_codes
from fastml._core.metric import Final, Metric
from fastml._core.threads import check_cancelled
from fastml._core.tree import Tree, build_tree
from fastml._core.types import Floats
from fastml._kernels import search

_PROBES = 12
_LARGE = 8192  # rows; of fewer, a sample would save little


class Method(IntEnum):
    SCAN = 0
    TREE = 1
    SCREEN = 2
    LADDERS = 3  # a scan with the queries in the lanes
    GIVEN = 4  # a query is its distances to the rows


class Work(NamedTuple):
    rows: float  # and boxes, that a query measures in a tree
    k: int  # of that query


def measure_work(rows: Floats, tree: Tree, metric: Metric, careful: bool, k: int) -> Work:
    k = min(k, len(rows) - 1)
    queries = rows[len(rows) // (2 * _PROBES) :: len(rows) // _PROBES].copy()
    indexed = search.Rows(rows, metric.p, Final.ROOT, None)
    indexed.take_tree(tree)
    trial = search.Search(queries, indexed, None, k + 1, None, careful, None, False)
    while not trial.walk_tree():
        check_cancelled()
    return Work(trial.work / len(queries), k)


def foresee_work(
    rows: Floats, metric: Metric, careful: bool, k: int, n_jobs: int | None
) -> Work | None:
    """A low estimate from the tree of a sample, or None if the whole tree is as good a trial."""
    if rows.shape[1] <= 8 or len(rows) <= _LARGE or _spread_columns(rows) < 6:
        return None
    size = max(2048, len(rows) // 16) if rows[0].nbytes <= 1024 else max(512, len(rows) // 64)
    sample = rows[:: len(rows) // size].copy()
    work, k = measure_work(sample, build_tree(sample, n_jobs), metric, careful, k)
    # The larger the share of its rows that a query reads, the faster its work grows with them.
    return Work(work * (len(rows) / len(sample)) ** (0.7 * min(1, work / len(sample))), k)


def screen_works(rows: Floats) -> bool:
    """Whether bytes tell the rows of a sample apart. A search also watches for itself."""
    if len(rows) < _LARGE:
        return True
    sample = rows[:: len(rows) // 1024].copy()
    indexed = search.Rows(sample, 2, Final.ROOT, None)
    indexed.take_codes(build_codes(sample, 1))
    trial = search.Search(sample[::200].copy(), indexed, None, 2, None, False, None, False)
    trial.run(Method.SCREEN, 0, len(sample))
    return not trial.screen_failed


def is_extreme(rows: Floats, metric: Metric) -> bool:
    """Whether typical squared distances are out of range, so that sums would prune nothing."""
    if len(rows) < 1000 or metric.p != 2 or metric.final is not Final.ROOT:
        return False
    halves = rows[:: len(rows) // 8] / 2
    gap = float(np.sort(np.abs(halves[1:] - halves[:-1]).max(axis=1))[len(halves) // 2])
    limit = math.sqrt(np.finfo(rows.dtype).max) / 100
    return gap > limit or 0 < gap < 1e6 / limit


def _spread_columns(rows: Floats) -> float:
    """About how many columns hold the rows' spread."""
    sample = np.sort(rows[:: len(rows) // 32], axis=0) / 2
    spreads = sample[-len(sample) // 4] - sample[len(sample) // 4]
    return float((spreads / spreads.max()).sum()) if spreads.any() else math.inf
